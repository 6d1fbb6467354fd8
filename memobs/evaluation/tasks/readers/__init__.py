"""Reading a suite from the user's own scenarios or from a public benchmark's files. One module a format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from memobs.errors import MemobsError
from memobs.evaluation.files.rows import Row
from memobs.evaluation.tasks.readers import beam, locomo, longmemeval, memora, memoryagentbench, own, source
from memobs.evaluation.tasks.scenarios import Scenario, Suite

_STARTER = Path(__file__).parent.parent / "starter"
_STARTERS = {"starter": _STARTER, "starter-en": _STARTER / "en.yaml", "starter-zh": _STARTER / "zh.yaml"}


class _InRows(NamedTuple):
    """A format of one file, told by a *key* of its first row."""

    title: str
    key: str
    read: Callable[[list[Row], str], Suite]


class _InFolders(NamedTuple):
    """A format with a folder for each history, told by the *pattern* of its file of questions."""

    title: str
    pattern: str
    read: Callable[[list[Path]], Suite]


_FORMATS = (
    _InRows("LoCoMo", "qa", locomo.read),
    _InRows("LongMemEval", "haystack_sessions", longmemeval.read),
    _InFolders("Memora", "evaluation_questions_*.json", memora.read),
    _InRows("MemoryAgentBench", "context", memoryagentbench.read),
    _InFolders("BEAM", "probing_questions.json", beam.read),
    _InRows("memobs's own scenarios", "questions", own.read),
)


def read_suite(name: str, encoding: str | None = None) -> Suite:
    """*name* is a file, a folder or a starter suite. The format is told from the content."""
    path = _STARTERS.get(name) or Path(name)
    suite = _read_folder(path, encoding) if path.is_dir() else _read_file(path, encoding)
    _refuse_repeats([scenario.id for scenario in suite.scenarios], f"{path}: two scenarios")
    _refuse_repeats([question.id for question in suite.questions], f"{path}: two questions")
    if not suite.questions:
        raise MemobsError(f"{path} has no questions that memobs can ask")
    return replace(suite, name=name if name in _STARTERS else suite.name, repairs=+suite.repairs)


def narrowed(suite: Suite, scenarios: list[str], categories: list[str]) -> Suite:
    """Only those scenarios and categories; an empty list means all. Its name says that it is a part."""
    _refuse_unknown(scenarios, {one.id for one in suite.scenarios}, "scenario", suite)
    _refuse_unknown(categories, {one.category for one in suite.questions}, "category", suite)

    def kept(scenario: Scenario) -> Scenario:
        chosen = scenario.questions if not scenarios or scenario.id in scenarios else ()
        return replace(scenario, questions=[q for q in chosen if not categories or q.category in categories])

    parts = [[one for one in map(kept, group) if one.questions] for group in (suite.scenarios, suite.proxies)]
    if not parts[0]:
        raise MemobsError(f"no question of {suite.name} is in both those scenarios and those categories")
    name = "/".join([suite.name, *sorted(scenarios), *sorted(categories)])
    return Suite(name, parts[0], suite.repairs, parts[1])


def _read_folder(folder: Path, encoding: str | None) -> Suite:
    name, formats = folder.resolve().name, [one for one in _FORMATS if isinstance(one, _InFolders)]
    for format in formats:
        if found := sorted(folder.rglob(format.pattern)):
            return replace(format.read(found), name=name)
    if found := sorted(path for path in folder.iterdir() if source.is_yaml(path)):
        return own.read([row for path in found for row in source.rows(path, encoding)], name)
    titles = " or ".join(format.title for format in formats)
    raise MemobsError(f"the folder {folder} holds neither YAML files nor the files of {titles}")


def _read_file(path: Path, encoding: str | None) -> Suite:
    for format in _FORMATS:
        if isinstance(format, _InFolders) and path.match(format.pattern):
            return format.read([path])
    rows = source.rows(path, encoding)
    if source.is_yaml(path) or not rows:
        return own.read(rows, path.stem)
    for format in _FORMATS:
        if isinstance(format, _InRows) and format.key in rows[0].fields:
            return format.read(rows, path.stem)
    titles = ", ".join(format.title for format in _FORMATS)
    raise MemobsError(f"{path} is in no format that memobs knows; it reads {titles}")


def _refuse_repeats(ids: list[str], what: str) -> None:
    for id, count in Counter(ids).items():
        if count > 1:
            raise MemobsError(f"{what} have the id {id!r:.80}")


def _refuse_unknown(wanted: list[str], known: set[str], what: str, suite: Suite) -> None:
    for name in wanted:
        if name not in known:
            raise MemobsError(f"{suite.name} has no {what} {name!r}; it has {', '.join(sorted(known)):.300}")
