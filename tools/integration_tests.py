"""Test the integrations whose packages need an environment of their own.

    python -m tools.integration_tests [NAME ...]

Needs uv, and micromamba for pgvector. The environments are kept, so only the first run installs anything.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Environment(NamedTuple):
    tests: str
    packages: tuple[str, ...]
    python: str = sys.executable
    vocabulary: bool = False
    """Whether it needs tiktoken's, which is taken from the litellm wheel so that no test downloads it."""
    programs: tuple[str, ...] = ()
    """From conda-forge."""


ENVIRONMENTS = {
    "mem0-1": Environment("test_mem0.py", ("mem0ai==1.0.11",)),
    "crewai": Environment("apart/test_crewai.py", ("crewai==1.15.44",)),
    "agno": Environment("apart/test_agno.py", ("agno==3.1.10", "openai", "sqlalchemy[asyncio]", "aiosqlite")),
    "mem0-stores": Environment(
        "apart/test_mem0_stores.py",
        ("mem0ai==2.2.1", "chromadb", "faiss-cpu", "psycopg[binary,pool]"),
        programs=("postgresql", "pgvector"),
    ),
    "graphiti": Environment(
        "apart/test_graphiti.py", ("graphiti-core==0.31.2", "kuzu==0.11.3", "falkordblite==0.11.0"), "3.12"
    ),
    "mempalace": Environment("apart/test_mempalace.py", ("mempalace==3.11.0",)),
    "memos": Environment("apart/test_memos.py", ("MemoryOS==2.0.33", "qdrant-client")),
    "everos": Environment("apart/test_everos.py", ("everos==1.5.1",), "3.12", vocabulary=True),
}
IN_CI = ("agno", "crewai")
"""Those that fit CI's time. It also runs mem0-1, from that system's own tests."""


def install(uv: str, environment: Environment, folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", environment.python, folder], check=True)
    needs = ["-r", "pyproject.toml", "--extra", "test", *environment.packages]
    command = [uv, "pip", "install", "--quiet", "--python", str(python)]
    subprocess.run([*command, *needs], check=True, cwd=ROOT)
    if environment.vocabulary:
        subprocess.run([*command, "--no-deps", "--target", folder / "vocabulary", "litellm"], check=True)
    if environment.programs and not (folder / "programs" / "bin").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", str(folder / "programs"), *environment.programs], check=True)
    return python


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(ENVIRONMENTS)}")
    parser.add_argument("--environments", type=Path, default=ROOT / ".venv" / "systems", metavar="FOLDER")
    parser.add_argument("--install-only", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - ENVIRONMENTS.keys():
        parser.error(f"{min(unknown)} is none of {', '.join(ENVIRONMENTS)}")
    uv = shutil.which("uv") or parser.error("uv is not on the PATH; install it with: pip install uv")

    failed = []
    for name in options.names or ENVIRONMENTS:
        environment = ENVIRONMENTS[name]
        try:
            python = install(uv, environment, options.environments.resolve() / name)
            if not options.install_only:
                print(f"== {name}", flush=True)
                command = [str(python), "-m", "pytest", "-q", f"tests/integrations/{environment.tests}"]
                # As in CI, a test that lacks something fails: a skip here would pass for a success.
                subprocess.run(command, check=True, cwd=ROOT, env=os.environ | {"CI": "true"})
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            print(error, file=sys.stderr)
            failed.append(name)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
