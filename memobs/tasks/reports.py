"""What is reported of a run: rows of plain text for people, and data for programs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from memobs.gates import MAX_ROWS, TITLES, ReportTable, Summary, number
from memobs.store import TaskResult
from memobs.tasks.gate import SuiteVerdict
from memobs.tasks.grading import NEEDS_LLM, NO_GOLD
from memobs.tasks.judges import Judge
from memobs.tasks.judges.strict import StrictJudge
from memobs.tasks.runs import SuiteRun
from memobs.tasks.scenarios import Suite
from memobs.tasks.stages import TaskStage
from memobs.text.display import shorten
from memobs.text.redaction import shown, shown_error

_AMOUNTS = ("tokens", "latency")


def heading(run: SuiteRun) -> str:
    about, summary = run.about, run.summary
    k = f" at k={about.k}" if about.k else ""
    judge = f"{about.judge} (version {about.judge_version})"
    return f"{about.suite}{k}: {summary.scored} of {summary.total} questions judged, by {judge}"


def tables(verdict: SuiteVerdict) -> list[ReportTable]:
    run, lost = verdict.run, {*verdict.flips.lost} if verdict.flips else None
    stages = {TaskStage(name): count for name, count in run.stages.items()}
    failed = [r for r in run.results if r.passed is False and (lost is None or r.question_id in lost)]
    return [
        means_table(run.by_category if len(run.by_category) > 1 else {}, run.summary),
        ReportTable("Where the failures lie", [], [[str(n), s.label, s.advice] for s, n in stages.items()]),
        _listed("Errors", [result for result in run.results if result.errored]),
        _listed("Failing" if lost is None else "Worse than at the baseline", failed),
    ]


def as_json(verdict: SuiteVerdict) -> dict[str, Any]:
    run, about = verdict.run, verdict.run.about
    return {
        "run": about.run_id,
        "suite": about.suite,
        "judge": {"name": about.judge, "version": about.judge_version},
        "k": about.k,
        "counter": about.counter,
        "passed": verdict.passed,
        **run.means_as_json(),
        "stages": run.stages,
        "failures": verdict.failures,
        "notes": verdict.notes,
        "baseline": verdict.flips and verdict.flips.as_json(),
        "results": list(map(_shown, run.results)),
    }


def _shown(result: TaskResult) -> dict[str, Any]:
    question, prediction, reason = map(shown, (result.question, result.prediction, result.reason))
    return {
        "id": result.question_id,
        "category": result.category,
        "question": question,
        "prediction": prediction,
        "passed": result.passed,
        "reason": reason,
        "error": shown_error(result.reason or "") if result.errored else None,
        **{name: getattr(result, name) for name in ("stage", "abstained", "f1", "fama", "tokens", "latency")},
    }


def repairs(suite: Suite) -> list[str]:
    return [f"In {suite.name}, {what}: {count:,}." for what, count in suite.repairs.items()]


def caveats(run: SuiteRun, suite: Suite, judge: Judge) -> Iterator[str]:
    yield from repairs(suite)
    yield from judge.notes()
    reasons = [result.reason for result in run.results if result.passed is None]
    criteria = sum(not each.stated for question in suite.questions for each in question.criteria)
    if criteria and isinstance(judge, StrictJudge):
        yield (
            f"Criteria in prose need an LLM judge (--judge), and were not scored: {criteria:,}. "
            f"Questions left with no verdict: {reasons.count(NEEDS_LLM):,}."
        )
    if NO_GOLD in reasons:
        yield f"Questions with a blank gold answer, and so no verdict: {reasons.count(NO_GOLD):,}."


def means_table(categories: Mapping[str, Summary], whole: Summary) -> ReportTable:
    """A row of means for each category, then one for the whole run, then the whole run's intervals."""
    known = {name: estimate for name, estimate in whole.estimates.items() if estimate}
    rows = [
        [label, f"{one.scored} of {one.total}", *(number(name, one.metrics[name]) for name in known)]
        for label, one in [*categories.items(), ("All", whole)]
    ]
    intervals = [f"{e.low:.2f}–{e.high:.2f}" if name not in _AMOUNTS else "" for name, e in known.items()]
    header = ["Category", "Scored", *(TITLES[name] for name in known)]
    return ReportTable("", header, [*rows, ["95% interval", "", *intervals]])


def _listed(title: str, results: list[TaskResult]) -> ReportTable:
    def cell(text: str | None, width: int) -> str:
        return shorten(shown((text or "")[:10_000]) or "", width)

    rows = [
        [
            cell(r.question, 60) or r.question_id,
            cell(r.prediction, 60),
            ": ".join(filter(None, [r.stage and TaskStage(r.stage).label, cell(r.reason, 200)])),
        ]
        for r in results[:MAX_ROWS]
    ]
    return ReportTable.first_of(len(results), title, ["Question", "Reply", "Why"], rows)
