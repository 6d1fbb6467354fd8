"""Passing or failing a run: on errors, on absolute floors, and against a baseline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from memobs.evaluation.common.comparison import ROUNDING
from memobs.evaluation.common.defaults import DEFAULT_TOLERANCE
from memobs.evaluation.golden import diagnosis, validation
from memobs.evaluation.golden.baseline import Baseline
from memobs.evaluation.golden.contents import Contents
from memobs.evaluation.golden.diagnosis import Cause, Miss, Remedy
from memobs.evaluation.golden.regression import Regression
from memobs.evaluation.golden.runner import Runner
from memobs.evaluation.golden.runs import TITLES, Result, Run

MAX_EXPLAINED = 100
"""Misses that get a deeper search. Beyond this many, the cause is plain from the first."""

_SIGNIFICANT = 0.05


class Limits(NamedTuple):
    floors: Mapping[str, float] = {}
    max_forbidden_rate: float | None = None
    max_flips: int = 0
    tolerance: float = DEFAULT_TOLERANCE
    """The share of its baseline value that a mean may lose."""


@dataclass
class Verdict:
    run: Run
    gated: bool
    """Whether the run was held to anything but having no errors."""
    notes: list[str]
    failures: list[str] = field(default_factory=list)
    regression: Regression | None = None
    misses: dict[str, Miss] = field(default_factory=dict)
    remedies: list[Remedy] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.failures

    def reason(self, result: Result) -> str | None:
        """Why a case failed, in as much detail as is known."""
        miss = self.misses.get(result.case.id)
        if miss is None:
            return result.failure
        return f"{result.failure}; {miss.detail}" if result.forbidden else miss.detail


@dataclass(frozen=True)
class Gate:
    """It asks the target again about cases that count against a run, to confirm them and to say why."""

    runner: Runner
    contents: Contents
    limits: Limits
    baseline: Baseline | None = None

    def judge(self, run: Run) -> Verdict:
        gated = bool(self.baseline or self.limits.floors or self.limits.max_forbidden_rate is not None)
        verdict = Verdict(run, gated, validation.caveats(run, self.contents))
        if run.summary.errors:
            verdict.failures.append(
                f"The target failed on {run.summary.errors} of {run.summary.cases} cases."
            )
        if self.baseline is not None:
            self._hold_to_baseline(verdict, self.baseline)
        self._hold_to_floors(verdict)
        self._hold_to_ceiling(verdict)
        return verdict

    def _hold_to_floors(self, verdict: Verdict) -> None:
        metrics, below = verdict.run.summary.metrics, []
        for name, floor in self.limits.floors.items():
            value = metrics[name]
            if value is None:
                verdict.failures.append(f"{TITLES[name]} has a floor, but no case was scored.")
            elif value < floor - ROUNDING:
                verdict.failures.append(f"{TITLES[name]} is {value:.3f}, below the floor of {floor:g}.")
                below.append(name)
        if below and not verdict.remedies:
            self._explain(verdict, verdict.run.results)
            held = (metrics["hit_rate"] or 0) >= self.limits.floors.get("hit_rate", 1) - ROUNDING
            verdict.remedies.append(diagnosis.remedy_for_floors(below, held, verdict.misses.values()))

    def _hold_to_ceiling(self, verdict: Verdict) -> None:
        rate, ceiling = verdict.run.summary.metrics["forbidden_rate"], self.limits.max_forbidden_rate
        leaked = verdict.regression.leaked if verdict.regression else []
        if leaked:
            verdict.failures.append(f"A forbidden memory is new in {len(leaked)} of the cases compared.")
        if rate is not None and ceiling is not None and rate > ceiling + ROUNDING:
            verdict.failures.append(f"The forbidden rate is {rate:.3f}, above the ceiling of {ceiling:g}.")
            leaked = [result.case.id for result in verdict.run.results if result.forbidden]
        if leaked:
            verdict.remedies.append(Remedy(Cause.STALE, f"see the case {leaked[0]}"))

    def _hold_to_baseline(self, verdict: Verdict, before: Baseline) -> None:
        regression = Regression(before, verdict.run, self.contents, self.runner)
        failures = list(self._regressions(regression))
        verdict.regression = regression
        verdict.failures += [*_incomparable(regression), *failures]
        verdict.notes += self._notices(regression)
        self._explain(verdict, (verdict.run.by_id[id] for id in regression.flips.lost))
        # A higher k lowers precision by itself, and nothing needs mending.
        if failures and regression.worse and verdict.run.k <= before.k:
            verdict.remedies.append(diagnosis.remedy_for_regression(regression, verdict.misses.values()))

    def _regressions(self, regression: Regression) -> Iterator[str]:
        lost, tolerance = regression.flips.lost, self.limits.tolerance
        too_many = len(lost) > self.limits.max_flips
        if too_many:
            yield f"{len(lost)} of {len(regression.pairs)} cases passed at the baseline and fail now."
        # Flips that are allowed must not fail the gate through the means that they lower.
        if fallen := regression.fallen(tolerance, without=() if too_many else {*lost}):
            falls = ", ".join(f"{TITLES[name]} {old:.3f} → {new:.3f}" for name, (old, new) in fallen.items())
            yield f"More than {tolerance * 100:g}% below the baseline: {falls}."

    def _notices(self, regression: Regression) -> Iterator[str]:
        flips = regression.flips
        if flips.added or flips.removed or flips.edited:
            yield (
                f"The set has changed since the baseline: {len(flips.added)} added, "
                f"{len(flips.removed)} removed, {len(flips.edited)} edited. Only the other "
                f"{len(flips.shared)} are compared until --update-baseline."
            )
        if regression.unstable:
            yield f"Not counted, since they passed when asked again: {', '.join(regression.unstable)}."
        if len(flips.lost) > self.limits.max_flips and flips.chance > _SIGNIFICANT and not regression.leaked:
            yield (
                f"{len(flips.lost)} lost against {len(flips.gained)} gained could be chance "
                f"(p = {flips.chance:.2f}) if your store differs from build to build; "
                "--max-flips allows for that."
            )

    def _explain(self, verdict: Verdict, results: Iterable[Result]) -> None:
        pairs = verdict.regression.pairs if verdict.regression else {}
        unexplained = (result for result in results if result.missed and result.case.id not in verdict.misses)
        for result in islice(unexplained, MAX_EXPLAINED):
            before = pairs[result.case.id][0] if result.case.id in pairs else None
            verdict.misses[result.case.id] = diagnosis.explain_miss(
                result, self.runner, self.contents, before
            )


def _incomparable(regression: Regression) -> Iterator[str]:
    before, after = regression.before, regression.after
    if after.k != before.k:
        yield f"k has changed from {before.k} at the baseline to {after.k}; restore it, or --update-baseline."
    if after.cases and not regression.flips.shared:
        yield "The set has changed entirely since the baseline; write a new one with --update-baseline."
