"""A golden run's heading, tables and remedies as plain text, which every format shares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from memobs.gates import TITLES, UNCATEGORISED, ReportTable, number
from memobs.golden.gate import SetVerdict
from memobs.golden.runner import CaseResult, SetRun
from memobs.health.intervals import Estimate
from memobs.text.display import shorten
from memobs.text.redaction import shown

_BY_CATEGORY = ("precision", "recall", "mrr", "ndcg", "forbidden_rate")


def heading(run: SetRun) -> str:
    summary = run.summary
    parts = [f"{summary.scored} scored"]
    if count := summary.counts["expect_nothing"]:
        parts.append(f"{count} expecting nothing ({summary.counts['expect_nothing_passed']} passed)")
    if summary.errors:
        parts.append(f"{summary.errors} with errors")
    cases = "1 case" if summary.total == 1 else f"{summary.total} cases"
    return f"{run.golden_set.name} at k={run.k}: {cases}, {', '.join(parts)}"


def tables(verdict: SetVerdict) -> list[ReportTable]:
    return [table for table in (_means(verdict), _categories(verdict.run), *_cases(verdict)) if table.rows]


def remedies(verdict: SetVerdict) -> list[str]:
    return [f"{remedy.action} Evidence: {remedy.evidence}." for remedy in verdict.remedies]


def _means(verdict: SetVerdict) -> ReportTable:
    run = verdict.run
    changes = verdict.regression.changes() if verdict.regression else {}
    rows = []
    for name, estimate in run.summary.estimates.items():
        if estimate is not None:
            title = f"Tokens ({run.counter})" if name == "tokens" else TITLES[name]
            row = [title, number(name, estimate.value), _interval(name, estimate), str(estimate.n)]
            change = f"{changes[name].after - changes[name].before:+.3f}" if name in changes else ""
            rows.append([*row, change] if changes else row)
    return ReportTable(
        "", ["", "Mean", "95% interval", "Cases", *(["Since baseline"] if changes else [])], rows
    )


def _categories(run: SetRun) -> ReportTable:
    rows = []
    for category, summary in run.by_category.items():
        means, hits = summary.metrics, summary.estimates["hit_rate"]
        hit_rate = f"{hits.value:.3f} ({_interval('hit_rate', hits)})" if hits else "–"
        counts = f"{summary.scored} of {summary.total}"
        rows.append([category, counts, hit_rate, *(number(name, means[name]) for name in _BY_CATEGORY)])
    header = ["Category", "Scored", "Hit rate", *(TITLES[name] for name in _BY_CATEGORY)]
    return ReportTable("", header, [] if [*run.by_category] == [UNCATEGORISED] else rows)


def _cases(verdict: SetVerdict) -> Iterator[ReportTable]:
    def listed(title: str, results: Iterable[CaseResult]) -> ReportTable:
        rows = [
            [r.case.id, shorten(shown(r.case.query) or "", 60), verdict.reason(r) or _success(r)]
            for r in results
        ]
        return ReportTable.first_of(len(rows), title, ["Case", "Query", "Result"], rows)

    run, regression = verdict.run, verdict.regression
    yield listed("Errors", (result for result in run.results if result.error))
    if regression is None:
        yield listed("Failing", (result for result in run.results if not result.passed and not result.error))
    else:
        flips = regression.flips
        worse = dict.fromkeys([*flips.lost, *regression.leaked])
        yield listed("Worse than at the baseline", map(run.by_id.__getitem__, worse))
        yield listed("Passing since the baseline", map(run.by_id.__getitem__, flips.gained))
        new = map(run.by_id.__getitem__, [*flips.added, *flips.edited])
        yield listed("New or edited, and failing", (result for result in new if not result.passed))


def _success(result: CaseResult) -> str:
    return f"found at rank {result.rank}" if result.rank else "nothing unwanted came back"


def _interval(name: str, estimate: Estimate) -> str:
    return f"{number(name, estimate.low)}–{number(name, estimate.high)}"
