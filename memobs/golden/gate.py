"""Passing or failing a run: on errors, on absolute floors, and against a baseline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from memobs.gates import ROUNDING, SIGNIFICANT, TITLES, Gate, GateVerdict
from memobs.golden import diagnosis, validation
from memobs.golden.baseline import Regression, SetBaseline
from memobs.golden.contents import StoreContents
from memobs.golden.diagnosis import Cause, Miss, Remedy
from memobs.golden.runner import CaseResult, Runner, SetRun

MAX_EXPLAINED = 100
"""Misses that get a deeper search. Beyond this many, the cause is plain from the first."""


class SetVerdict(GateVerdict[SetBaseline]):
    """Holds a run to a gate. Failing cases are searched again, to confirm them and to say why they fail."""

    def __init__(self, run: SetRun, gate: Gate[SetBaseline], runner: Runner, contents: StoreContents) -> None:
        super().__init__(gate, validation.caveats(run, contents))
        self.run, self._runner, self._contents = run, runner, contents
        self.misses: dict[str, Miss] = {}
        self.remedies: list[Remedy] = []
        self.regression = Regression(gate.baseline, run, contents, runner) if gate.baseline else None
        if run.summary.errors:
            self.failures.append(f"The target failed on {run.summary.errors} of {run.summary.total} cases.")
        elif not any(result.case.expects or result.returned for result in run.results):
            self.failures.append(
                "Nothing came back for any case, and no case expects anything, so the target may be dead. "
                "Add a case with expected or expected_text."
            )
        if self.regression:
            self._check_comparable(self.regression)
            self._check_regression(self.regression)
        below = self._check_floors(run.summary, "no case was scored")
        if below and not self.remedies:
            self._explain(run.results)
            held = (run.summary.metrics["hit_rate"] or 0) >= gate.floors.get("hit_rate", 1) - ROUNDING
            self.remedies.append(diagnosis.remedy_for_floors(below, held, self.misses.values()))
        self._check_forbidden()

    def reason(self, result: CaseResult) -> str | None:
        """Why a case failed, in as much detail as is known."""
        miss = self.misses.get(result.case.id)
        if miss is None:
            return result.failure
        return f"{result.failure}; {miss.detail}" if result.forbidden else miss.detail

    def _check_comparable(self, regression: Regression) -> None:
        before, after = regression.before, regression.after
        if after.k != before.k:
            problem = f"k has changed from {before.k} at the baseline to {after.k}"
            self.failures.append(f"{problem}; restore it, or --update-baseline.")
        if after.cases and not regression.flips.shared:
            problem = "The set has changed entirely since the baseline"
            self.failures.append(f"{problem}; write a new one with --update-baseline.")

    def _check_regression(self, regression: Regression) -> None:
        lost, tolerance = regression.flips.lost, self.gate.tolerance
        allowed = self._check_flips(lost, f"{len(regression.pairs)} cases")
        if fallen := regression.fallen(tolerance, without=allowed):
            falls = ", ".join(f"{TITLES[name]} {old:.3f} → {new:.3f}" for name, (old, new) in fallen.items())
            self.failures.append(f"More than {tolerance * 100:g}% below the baseline: {falls}.")
        self.notes += self._notices(regression)
        new = self._check_new(regression.flips, regression.after.cases)
        self._explain(self.run.by_id[id] for id in (*lost, *new))
        regressed = fallen or len(lost) > self.gate.max_flips
        # A higher k lowers precision by itself, so it gets no remedy.
        if regressed and regression.worse and self.run.k <= regression.before.k:
            self.remedies.append(diagnosis.remedy_for_regression(regression, self.misses.values()))

    def _check_forbidden(self) -> None:
        rate, ceiling = self.run.summary.metrics["forbidden_rate"], self.gate.ceiling
        leaked = self.regression.leaked if self.regression else []
        if leaked:
            self.failures.append(f"A forbidden memory is new in {len(leaked)} of the cases compared.")
        if rate is not None and ceiling is not None and rate > ceiling + ROUNDING:
            self.failures.append(f"The forbidden rate is {rate:.3f}, above the ceiling of {ceiling:g}.")
            leaked = [result.case.id for result in self.run.results if result.forbidden]
        if leaked:
            self.remedies.append(Remedy(Cause.STALE, f"see the case {leaked[0]}"))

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
        if len(flips.lost) > self.gate.max_flips and flips.chance > SIGNIFICANT and not regression.leaked:
            yield (
                f"{len(flips.lost)} lost against {len(flips.gained)} gained could be chance "
                f"(p = {flips.chance:.2f}) if your store differs from build to build; "
                "--max-flips allows for that."
            )

    def _explain(self, results: Iterable[CaseResult]) -> None:
        pairs = self.regression.pairs if self.regression else {}
        unexplained = (result for result in results if result.missed and result.case.id not in self.misses)
        for result in islice(unexplained, MAX_EXPLAINED):
            before = pairs[result.case.id][0] if result.case.id in pairs else None
            self.misses[result.case.id] = diagnosis.explain_miss(result, self._runner, self._contents, before)
