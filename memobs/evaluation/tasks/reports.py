"""What is reported of a run: rows of plain text for people, and data for programs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memobs.evaluation.common.intervals import Estimate
from memobs.evaluation.golden import runs as golden
from memobs.evaluation.golden.reports import data
from memobs.evaluation.golden.reports.data import Group
from memobs.evaluation.golden.reports.tables import MAX_ROWS, Table, number
from memobs.evaluation.tasks.gate import Outcome
from memobs.evaluation.tasks.grading import NEEDS_LLM, NO_GOLD
from memobs.evaluation.tasks.judges import Judge
from memobs.evaluation.tasks.judges.strict import StrictJudge
from memobs.evaluation.tasks.retrieval import fama_proxy, untraced
from memobs.evaluation.tasks.runs import TITLES, Run, Summary
from memobs.evaluation.tasks.scenarios import Suite
from memobs.evaluation.tasks.stages import MEANINGS, Stage
from memobs.store import TaskResult
from memobs.text.display import shorten
from memobs.text.redaction import shown, shown_error

_ALL = "All"
_AMOUNTS = ("tokens", "latency")
_RETRIEVAL = ("hit_rate", "precision", "recall", "mrr", "ndcg", "tokens", "latency")


def heading(run: Run) -> str:
    about, summary = run.about, run.summary
    k = f" at k={about.k}" if about.k else ""
    judge = f"{about.judge} (version {about.judge_version})"
    return f"{about.suite}{k}: {summary.judged} of {summary.questions} questions judged, by {judge}"


def tables(run: Run, outcome: Outcome) -> list[Table]:
    groups = [*(run.by_category.items() if len(run.by_category) > 1 else ()), (_ALL, run.summary)]
    means = _means(
        [(name, f"{one.judged} of {one.questions}", one.estimates) for name, one in groups], TITLES
    )
    stages = [[str(count), MEANINGS[Stage(stage)]] for stage, count in run.stages.items()]
    lost = {*outcome.flips.lost} if outcome.flips else None
    failed = [r for r in run.results if r.passed is False and (lost is None or r.question_id in lost)]
    return [
        means,
        Table("Where the failures lie", [], stages),
        _listed("Errors", [result for result in run.results if result.errored]),
        _listed("Failing" if lost is None else "Worse than at the baseline", failed),
    ]


def as_json(run: Run, outcome: Outcome) -> dict[str, Any]:
    def group(summary: Summary) -> Group:
        counts = summary._asdict()
        return Group(counts.pop("estimates"), counts)

    about = run.about
    return {
        "run": about.run_id,
        "suite": about.suite,
        "judge": {"name": about.judge, "version": about.judge_version},
        "k": about.k,
        "counter": about.counter,
        "passed": not outcome.failures,
        **data.means(group(run.summary), {name: group(one) for name, one in run.by_category.items()}),
        "stages": run.stages,
        "failures": outcome.failures,
        "notes": outcome.notes,
        "baseline": outcome.flips and outcome.flips.as_json(),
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


def caveats(run: Run, suite: Suite, judge: Judge) -> Iterator[str]:
    yield from repairs(suite)
    yield from judge.notes()
    reasons = [result.reason for result in run.results if result.passed is None]
    criteria = sum(len(question.criteria) for question in suite.questions)
    if criteria and isinstance(judge, StrictJudge):
        yield (
            f"Criteria in prose need an LLM judge (--judge), and were not scored: {criteria:,}. "
            f"Questions left with no verdict: {reasons.count(NEEDS_LLM):,}."
        )
    if NO_GOLD in reasons:
        yield f"Questions with a blank gold answer, and so no verdict: {reasons.count(NO_GOLD):,}."


def retrieval_tables(run: golden.Run) -> list[Table]:
    titles = {name: golden.TITLES[name] for name in _RETRIEVAL} | {"fama_proxy": "FAMA proxy"}
    groups = [(name, f"{one.scored} of {one.cases}", means) for name, one, means in _retrieval_groups(run)]
    errors = [[result.case.id, result.error] for result in run.results if result.error]
    return [_means(groups, titles), Table(f"Errors ({len(errors)})", ["Case", "Error"], errors[:MAX_ROWS])]


def retrieval_json(run: golden.Run, notes: list[str]) -> dict[str, Any]:
    *categories, (_, whole) = [
        (name, Group(estimates, {"cases": summary.cases, "errors": summary.errors}))
        for name, summary, estimates in _retrieval_groups(run)
    ]
    about = {"suite": run.golden_set.name, "k": run.k, "counter": run.counter}
    return {**about, **data.means(whole, dict(categories)), "notes": notes}


def retrieval_caveats(run: golden.Run, suite: Suite) -> Iterator[str]:
    yield from repairs(suite)
    if _has_proxy(run):
        yield "The FAMA proxy scores which versions of facts were retrieved. It is not the FAMA of answers."
    if count := untraced(run):
        yield (
            f"Memories that could not be traced to a message, and so count as irrelevant: {count:,}. "
            "Use --verbatim, or have the adapter's write return its decisions with their ids."
        )


def _has_proxy(run: golden.Run) -> bool:
    return any(case.forbidden for case in run.golden_set.cases)


def _retrieval_groups(run: golden.Run) -> Iterator[tuple[str, golden.Summary, dict[str, Estimate | None]]]:
    groups = [(name, [r for r in run.results if r.case.category == name]) for name in run.by_category]
    for name, results in [*groups, (_ALL, run.results)]:
        summary, proxy = golden.Summary.of(results), fama_proxy(results) if _has_proxy(run) else None
        yield name, summary, {name: summary.estimates[name] for name in _RETRIEVAL} | {"fama_proxy": proxy}


def _means(
    groups: Iterable[tuple[str, str, Mapping[str, Estimate | None]]], titles: Mapping[str, str]
) -> Table:
    """The last group is the whole, whose intervals close the table."""
    *_, (_, _, whole) = groups = list(groups)
    known = {name: estimate for name in titles if (estimate := whole[name])}
    rows = [
        [label, count, *(number(name, one.value if (one := means[name]) else None) for name in known)]
        for label, count, means in groups
    ]
    shares = [f"{e.low:.2f}–{e.high:.2f}" if name not in _AMOUNTS else "" for name, e in known.items()]
    return Table(
        "", ["Category", "Scored", *map(titles.__getitem__, known)], [*rows, ["95% interval", "", *shares]]
    )


def _listed(title: str, results: list[TaskResult]) -> Table:
    def cell(text: str | None, width: int) -> str:
        return shorten(shown((text or "")[:10_000]) or "", width)

    rows = [
        [
            cell(r.question, 60) or r.question_id,
            cell(r.prediction, 60),
            ": ".join(filter(None, [r.stage, cell(r.reason, 200)])),
        ]
        for r in results[:MAX_ROWS]
    ]
    return Table.first_of(len(results), title, ["Question", "Reply", "Why"], rows)
