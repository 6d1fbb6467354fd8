"""Passing or failing a run: on errors, on limits, and against a baseline file."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from memobs.gates import (
    FORMAT,
    BaselineFile,
    BaselineRecord,
    Comparison,
    Gate,
    GateVerdict,
    compare,
    has_fallen,
)
from memobs.tasks.runs import SuiteRun

_COSTLIER = 1.2
"""Tokens that have grown by this factor, with no question gained, are worth a note."""


class QuestionRecord(BaselineRecord):
    fama: float | None
    tokens: int | None


class SuiteBaseline(BaselineFile):
    """How each judged question did. The file is committed, so it holds no question and no reply."""

    command = "memobs eval"

    suite: str
    judge: str
    questions: dict[str, QuestionRecord]

    @classmethod
    def of(cls, run: SuiteRun) -> SuiteBaseline:
        judged = (result for result in run.results if result.passed is not None)
        questions = {r.question_id: QuestionRecord.model_validate(r, from_attributes=True) for r in judged}
        judge = f"{run.about.judge} {run.about.judge_version}"
        return cls(format=FORMAT, suite=run.about.suite, judge=judge, questions=questions)


class SuiteVerdict(GateVerdict[SuiteBaseline]):
    """Holds a run to a gate."""

    def __init__(self, run: SuiteRun, gate: Gate[SuiteBaseline]) -> None:
        super().__init__(gate)
        self.run = run
        self.flips: Comparison | None = None
        if errors := run.summary.errors:
            self.failures.append(
                f"{errors} of {run.summary.total} questions ended in an error, and are in no mean."
            )
        self._check_floors(run.summary, "no question was scored for it")
        if gate.ceiling is not None:
            self._check_tokens(run.summary.metrics["tokens"], gate.ceiling)
        if gate.baseline:
            self._check_baseline(gate.baseline, SuiteBaseline.of(run))

    def _check_tokens(self, tokens: float | None, ceiling: float) -> None:
        if tokens is None:
            self.failures.append("Tokens have a ceiling, but no question's tokens are known.")
        elif tokens > ceiling:
            self.failures.append(f"A question takes {tokens:.1f} tokens, above the ceiling of {ceiling:g}.")

    def _check_baseline(self, before: SuiteBaseline, after: SuiteBaseline) -> None:
        if before.judge != after.judge:
            problem = f"The baseline was judged by {before.judge}, and this run by {after.judge}"
            self.failures.append(
                f"{problem}. Scores compare only under one judge, so write a new one with --update-baseline."
            )
            return
        self.flips = flips = compare(before.questions, after.questions)
        if not flips.shared:
            problem = "No judged question is the same as at the baseline"
            self.failures.append(f"{problem}; write a new one with --update-baseline.")
        self._check_new(flips, after.questions)
        counted = {*flips.shared} - self._check_flips(flips.lost, f"{len(flips.shared)} questions")
        old, new = (_mean(run, "fama", counted) for run in (before, after))
        if has_fallen(old, new, self.gate.tolerance):
            percent = self.gate.tolerance * 100
            self.failures.append(f"FAMA is more than {percent:g}% below the baseline: {old:.3f} → {new:.3f}.")
        self.notes += _notices(before, after, flips)


def _notices(before: SuiteBaseline, after: SuiteBaseline, flips: Comparison) -> Iterator[str]:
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


def _mean(run: SuiteBaseline, name: str, ids: set[str]) -> float:
    return fmean([value for id in ids if (value := getattr(run.questions[id], name)) is not None] or [0])
