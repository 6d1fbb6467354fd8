"""Passing or failing a run: on errors, on limits, and against a baseline file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from memobs.evaluation.common.baseline_file import FORMAT, BaselineFile
from memobs.evaluation.common.comparison import ROUNDING, Comparison, compare
from memobs.evaluation.common.defaults import DEFAULT_TOLERANCE
from memobs.evaluation.tasks.runs import TITLES, Run

_COSTLIER = 1.2
"""Tokens that have grown by this factor, with no question gained, are worth a note."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    fingerprint: str
    passed: bool
    fama: float | None
    tokens: int | None


class Baseline(BaselineFile):
    """It is committed, so it holds no question and no reply."""

    command = "memobs eval"

    suite: str
    judge: str
    questions: dict[str, Record]

    @classmethod
    def of(cls, run: Run) -> Baseline:
        questions = {
            r.question_id: Record(fingerprint=r.fingerprint, passed=r.passed, fama=r.fama, tokens=r.tokens)
            for r in run.results
            if r.passed is not None
        }
        judge = f"{run.about.judge} {run.about.judge_version}"
        return cls(format=FORMAT, suite=run.about.suite, judge=judge, questions=questions)


class Outcome(NamedTuple):
    failures: list[str]
    notes: list[str]
    flips: Comparison | None = None


class Gate(NamedTuple):
    floors: Mapping[str, float] = {}
    max_tokens: float | None = None
    baseline: Baseline | None = None
    max_flips: int = 0
    tolerance: float = DEFAULT_TOLERANCE

    def hold(self, run: Run) -> Outcome:
        failures = list(self._beyond_limits(run))
        if self.baseline is None:
            return Outcome(failures, [])
        before, after = self.baseline, Baseline.of(run)
        if before.judge != after.judge:
            problem = f"The baseline was judged by {before.judge}, and this run by {after.judge}"
            return Outcome([*failures, f"{problem}; scores compare only under one judge."], [])
        flips = compare(before.questions, after.questions)
        failures += self._regressions(before, after, flips)
        return Outcome(failures, list(_notices(before, after, flips)), flips)

    def _beyond_limits(self, run: Run) -> Iterator[str]:
        summary = run.summary
        if summary.errors:
            yield f"{summary.errors} of {summary.questions} questions ended in an error, and are in no mean."
        for name, floor in self.floors.items():
            if (value := summary.metrics[name]) is None:
                yield f"{TITLES[name]} has a floor, but no question was scored for it."
            elif value < floor - ROUNDING:
                yield f"{TITLES[name]} is {value:.3f}, below the floor of {floor:g}."
        if self.max_tokens is None:
            return
        if (tokens := summary.metrics["tokens"]) is None:
            yield "Tokens have a ceiling, but no question's tokens are known."
        elif tokens > self.max_tokens:
            yield f"A question takes {tokens:.1f} tokens, above the ceiling of {self.max_tokens:g}."

    def _regressions(self, before: Baseline, after: Baseline, flips: Comparison) -> Iterator[str]:
        if not flips.shared:
            yield "No judged question is the same as at the baseline; write a new one with --update-baseline."
        too_many = len(flips.lost) > self.max_flips
        if too_many:
            yield f"{len(flips.lost)} of {len(flips.shared)} questions passed at the baseline and fail now."
        # Flips that are allowed must not fail the gate through the mean that they lower.
        counted = {*flips.shared} - (set() if too_many else {*flips.lost})
        old, new = (_mean(run, "fama", counted) for run in (before, after))
        if new < old * (1 - self.tolerance) - ROUNDING:
            yield f"FAMA is more than {self.tolerance * 100:g}% below the baseline: {old:.3f} → {new:.3f}."


def _notices(before: Baseline, after: Baseline, flips: Comparison) -> Iterator[str]:
    if flips.added or flips.removed or flips.edited:
        yield (
            f"Since the baseline, {len(flips.added)} questions were added, {len(flips.removed)} removed or "
            f"not judged, and {len(flips.edited)} edited. Only the other {len(flips.shared)} are compared."
        )
    if flips.lost and flips.gained:
        yield f"{len(flips.lost)} lost against {len(flips.gained)} gained (p = {flips.chance:.2f})."
    old, new = (_mean(run, "tokens", {*flips.shared}) for run in (before, after))
    if new > _COSTLIER * old > 0 and len(flips.gained) <= len(flips.lost):
        yield f"Tokens per question rose from {old:.0f} to {new:.0f}, and success did not rise."


def _mean(run: Baseline, name: str, ids: set[str]) -> float:
    return fmean([value for id in ids if (value := getattr(run.questions[id], name)) is not None] or [0])
