"""The earlier states of a folder, from git."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from memobs.core.clock import SECOND

MAX_COMMITS = 500


def history(folder: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the time and the Markdown files of the folder's latest commits, oldest first."""

    @lru_cache(4_096)
    def text(blob: str) -> str:
        return _git(folder, "cat-file", "blob", blob)

    options = ("--first-parent", "--no-show-signature", f"--max-count={MAX_COMMITS}", "--format=%H %ct")
    try:
        commits = _git(folder, "log", *options, "--", ".").splitlines()
    except (OSError, subprocess.SubprocessError):
        return  # There is no git, no repository or no commit.
    for commit, seconds in map(str.split, reversed(commits)):
        rows = (row.split(None, 3) for row in _git(folder, "ls-tree", "-r", "-z", commit).split("\0") if row)
        yield (
            int(seconds) * SECOND,
            {
                name: text(blob)
                for mode, _, blob, name in rows
                if mode.startswith("100") and name.lower().endswith(".md") and "/." not in f"/{name}"
            },
        )


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(
        command, capture_output=True, check=True, timeout=60, encoding="utf-8-sig", errors="replace"
    )
    return done.stdout
