"""What a run is held to, and the checks that golden runs and task runs share."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from memobs.gates.baseline_file import BaselineFile, BaselineRecord
from memobs.gates.comparison import Comparison
from memobs.gates.runs import TITLES, Summary
from memobs.targets.defaults import DEFAULT_TOLERANCE

ROUNDING = 1e-9
"""A mean within this much of its limit still meets it."""

B = TypeVar("B", bound=BaselineFile)


@dataclass(frozen=True)
class Gate(Generic[B]):
    floors: Mapping[str, float] = field(default_factory=dict)
    """The lowest mean that is allowed, by metric."""
    ceiling: float | None = None
    """The highest forbidden rate of a golden run, or the most tokens per question of a task run."""
    baseline: B | None = None
    max_flips: int = 0
    """How many results may go from pass to fail."""
    tolerance: float = DEFAULT_TOLERANCE
    """The share of its baseline value that a mean may lose."""


def has_fallen(before: float, after: float, tolerance: float) -> bool:
    """Whether a mean has lost more than the share *tolerance* of its value."""
    return after < before * (1 - tolerance) - ROUNDING


class GateVerdict(Generic[B]):
    """Why a run fails its gate, if it does, and what else a reader should know."""

    def __init__(self, gate: Gate[B], notes: Collection[str] = ()) -> None:
        self.gate = gate
        self.failures: list[str] = []
        self.notes = list(notes)

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def gated(self) -> bool:
        """Whether the run was held to anything more than having no errors."""
        return bool(self.gate.baseline or self.gate.floors or self.gate.ceiling is not None)

    def _check_floors(self, summary: Summary, unscored: str) -> list[str]:
        """Fail for each floor that is not met, and give the metrics that are below theirs."""
        below = []
        for name, floor in self.gate.floors.items():
            if (value := summary.metrics[name]) is None:
                self.failures.append(f"{TITLES[name]} has a floor, but {unscored}.")
            elif value < floor - ROUNDING:
                self.failures.append(f"{TITLES[name]} is {value:.3f}, below the floor of {floor:g}.")
                below.append(name)
        return below

    def _check_new(self, flips: Comparison, after: Mapping[str, BaselineRecord]) -> list[str]:
        """Fail if a result that the baseline does not have is a failure, and give their ids."""
        if failing := [id for id in (*flips.added, *flips.edited) if not after[id].passed]:
            named = ", ".join(failing[:5]) + ", ..." * (len(failing) > 5)
            self.failures.append(
                f"{len(failing)} of those added or edited since the baseline failed ({named}); "
                "mend the fault, or accept it with --update-baseline."
            )
        return failing

    def _check_flips(self, lost: Collection[str], compared: str) -> set[str]:
        """Fail if too many results went from pass to fail. Otherwise, give their ids.

        Those are left out of the means, or a flip that is allowed would fail the gate by lowering them.
        """
        if len(lost) <= self.gate.max_flips:
            return set(lost)
        self.failures.append(f"{len(lost)} of {compared} passed at the baseline and fail now.")
        return set()
