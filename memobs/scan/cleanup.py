"""What to do with each entry of a problem: delete a proven copy, and let a person decide the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from memobs.scan.copies import survivors
from memobs.scan.problems import ProblemType, StoreProblem
from memobs.store import ScannedEntry

Action: TypeAlias = Literal["delete", "keep", "review"]


class CleanupStep(NamedTuple):
    action: Action
    entry: ScannedEntry
    problem: StoreProblem
    survivor: ScannedEntry | None = None


class Cleanup:
    """Gives each entry one action, however many problems it is in."""

    def __init__(self, problems: Sequence[StoreProblem]) -> None:
        by_system = defaultdict[str | None, set[ScannedEntry]](set)
        for problem in problems:
            by_system[problem.system].update(problem.entries)
        unreachable = {p.entries[0] for p in problems if p.type is ProblemType.UNREACHABLE}
        copies = {
            copy: survivor
            for entries in by_system.values()
            for copy, survivor in survivors(entries).items()
            if survivor not in unreachable
        }
        self._steps: dict[ScannedEntry, CleanupStep] = {}
        for problem in problems:
            for entry in problem.entries:
                step = CleanupStep(_action(problem, entry, copies), entry, problem, copies.get(entry))
                self._steps[entry] = max(self._steps.get(entry, step), step, key=_weight)
        # An entry that only stands for its own copies has nothing to be reviewed for.
        self._steps |= {
            e: s._replace(action="keep") for e in copies.values() if _is_plain(s := self._steps[e])
        }

    def steps(self) -> list[CleanupStep]:
        return list(self._steps.values())

    def action(self, entry: ScannedEntry) -> Action:
        return self._steps[entry].action


def _action(problem: StoreProblem, entry: ScannedEntry, copies: dict[ScannedEntry, ScannedEntry]) -> Action:
    if entry in copies:
        return "delete"
    is_current = problem.type is ProblemType.CONTRADICTION and entry is problem.entries[-1]
    return "keep" if problem.ordered and (entry is problem.keep or is_current) else "review"


def _weight(step: CleanupStep) -> tuple[bool, bool]:
    """Which of an entry's problems speaks for it: a doubt outweighs none, and a copy is named as one."""
    return step.action != "keep", (step.problem.type is ProblemType.DUPLICATE) == (step.action == "delete")


def _is_plain(step: CleanupStep) -> bool:
    return step.problem.type is ProblemType.DUPLICATE and step.problem.judge is None
