"""List everything public in ``tests/surface.txt``: ``python -m tools.surface``.

It only ever adds lines, since nothing that has been released may go.
"""

from __future__ import annotations

import inspect
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import typer
from typer.testing import CliRunner

import memobs
from memobs import analysis
from memobs.cli.app import app
from memobs.core import events, protocol
from memobs.core.discovery import modules_in
from memobs.core.settings import Settings
from memobs.export.catalogue import catalogue
from memobs.files import config_file
from memobs.health.check import all_checks
from memobs.server.web.pages import PAGES
from memobs.store.archive.views import VIEWS
from memobs.store.schema.tables import metadata
from tools import fixture

ROOT = Path(__file__).resolve().parents[1]
FILE = ROOT / "tests" / "surface.txt"

_MODULES = ("memobs", "memobs.analysis", "memobs.integrations", "memobs.integrations.conformance")
_CLASSES = (
    "memobs.capture.turns.Turn",
    "memobs.integrations.Adapter",
    "memobs.store.StoredDecision",
    "memobs.store.StoredEntry",
    "memobs.store.StoredHit",
    "memobs.store.StoredOutcome",
    "memobs.store.StoredTrace",
    "memobs.testing.Recorded",
)
_BOOKKEEPING = {"found", "passed_over", "vanished_as"}
_TABLES = ("assemble_traces", "memory_decisions", "memory_entries", "golden_runs", "golden_results")
_AGENT = f"--memory {ROOT}/examples/task_agent.py:Updating"
_REPORTS = {
    "compare": "--by release",
    "damage": "--since 1d",
    "status": "",
    "check": "",
    "doctor": "",
    "why turn": "new-ann --expect Rome",
    "why memory": "home --owner ann",
    "why write": "new-ann",
    "scan": "store.json --judge words",
    "turns": "",
    "memories": "",
    "audit sample": "",
    "audit report": "",
    "golden run": f"golden.jsonl --target {ROOT}/examples/task_agent.py:Updating",
    "golden validate": "golden.jsonl",
    "golden mine": "golden.jsonl",
    "eval run": f"starter-en {_AGENT} --answer {ROOT}/examples/task_agent.py:answer",
    "eval retrieval": f"starter-en {_AGENT}",
    "eval validate": "starter-en",
    "import": "events.jsonl",
    "prune": "--older-than 1d",
    "erase": "--owner ann --yes",
}
_KEYED_BY_DATA = (
    "by_category",
    "by_op",
    "evidence",
    "not_judged",
    "not_looked_for",
    "repairs",
    "rows",
    "segment",
    "stages",
    "tags",
)


def surface() -> set[str]:
    modules_in("memobs.cli.commands")
    return {*_python(), *_commands(typer.main.get_command(app), "memobs"), *_names(), *_json()}


def recorded() -> set[str]:
    return set(FILE.read_text().splitlines()) if FILE.exists() else set()


def _python() -> Iterator[str]:
    names = [f"{module}.{name}" for module in _MODULES for name in resolve_name(module).__all__]
    names += ["memobs.testing.capture", "memobs.testing.Recorded", "memobs.export.prometheus.Collector"]
    for name in names:
        yield from _callable(name, resolve_name(name))
    for kind in map(resolve_name, _CLASSES):
        for name in vars(kind).keys() | getattr(kind, "__annotations__", {}).keys():
            if not name.startswith("_"):
                yield from _callable(f"{kind.__name__}.{name}", getattr(kind, name, None))


def _callable(name: str, value: Any) -> Iterator[str]:
    yield f"python {name}"
    if inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
            yield f"python {name}({parameter.name}){f' at {place}' * positional}"
            if parameter.default is not parameter.empty:
                yield f"python {name}({parameter.name}) is optional"


def _commands(command: Any, path: str) -> Iterator[str]:
    yield f"command {path}"
    for parameter in command.params:
        yield from (f"command {path} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(below, f"{path} {name}")


def _names() -> Iterator[str]:
    yield from (f"setting {name}" for name in Settings._fields)
    yield from (f"section {name}" for name in config_file.SECTIONS)
    yield from (f"route {path}" for path in (*PAGES, protocol.EVENTS_PATH))
    for word in ("OPS", "STATUSES", "CAUSES", "EVIDENCE"):
        yield from (f"word {word.lower()} {value}" for value in getattr(events, word))
    for metric in catalogue():
        yield f"metric {metric.name} {metric.kind} ({', '.join(metric.labels)})"
    for check in all_checks():
        yield from (f"check {check.name} {key}" for key in check.limits.model_fields)
    for table in _TABLES:
        names = {column.name for column in metadata.tables[table].columns} - _BOOKKEEPING
        yield from (f"table {table} {name}" for name in names)


def _json() -> Iterator[str]:
    """The columns of the views and the keys of the reports, from a small database with a finding."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            fixture.make(Path(folder))
            memobs.record_recall("whose?", [{"id": "leaked", "owner": "bo"}], owner="ann")
            for release in ("a", "b"):
                memobs.record_decision("ADD", release, "Likes tea", owner="ann", tags={"release": release})
            memobs.shutdown()
            Path("golden.jsonl").write_text('{"query": "where?", "owner": "ann", "expected": "home"}')
            Path("events.jsonl").write_text('{"type": "outcome", "at": "2026-01-01T00:00:00Z"}')
            Path("store.json").write_text('["Likes tea", "Likes tea"]')
            for view in VIEWS:
                columns = analysis.sql(f"DESCRIBE {view}", db=fixture.NAME)
                yield from (f"view {view} {column['column_name']}" for column in columns)
            for command, options in _REPORTS.items():
                words = f"{command} {options} --json".split()
                env = {"MEMOBS_DB": fixture.NAME, "XDG_STATE_HOME": folder}
                done = CliRunner().invoke(app, words, env=env, catch_exceptions=False)
                yield from _keys(json.loads(done.stdout), f"json {command}: ")
        finally:
            os.chdir(before)


def _keys(value: Any, path: str) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield f"{path}{key}"
            if key not in _KEYED_BY_DATA:
                yield from _keys(inner, f"{path}{key}.")


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith(("MEMOBS_", "OTEL_"))]:
        del os.environ[variable]
    FILE.write_text("".join(f"{line}\n" for line in sorted(recorded() | surface())))
