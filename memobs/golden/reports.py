"""A golden run's verdict as plain tables, and as JSON, JUnit XML and Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from math import isfinite
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from memobs.gates import TITLES, UNCATEGORISED, ReportTable, number
from memobs.golden.baseline import Regression
from memobs.golden.gate import SetVerdict
from memobs.golden.runner import CaseResult, SetRun
from memobs.health.intervals import Estimate
from memobs.text.display import printable, shorten
from memobs.text.redaction import shown

_BY_CATEGORY = ("precision", "recall", "mrr", "ndcg", "forbidden_rate")
_COUNTS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
# Also what would become a link or mention someone.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.")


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


def as_json(verdict: SetVerdict) -> dict[str, Any]:
    run = verdict.run
    return {
        "set": run.golden_set.name,
        "k": run.k,
        "counter": run.counter,
        "passed": verdict.passed,
        **run.means_as_json(),
        "failures": verdict.failures,
        "remedies": [
            {"cause": r.cause, "action": r.action, "evidence": r.evidence} for r in verdict.remedies
        ],
        "notes": verdict.notes,
        "baseline": verdict.regression and _baseline(verdict.regression),
        "results": [_result(verdict, result) for result in run.results],
    }


def _baseline(regression: Regression) -> dict[str, Any]:
    return regression.flips.as_json() | {
        "compared": len(regression.pairs),
        "unstable": regression.unstable,
        "k": regression.before.k,
        "store_growth": regression.growth,
        "changes": {name: change._asdict() for name, change in regression.changes().items()},
    }


def _result(verdict: SetVerdict, result: CaseResult) -> dict[str, Any]:
    case, miss = result.case, verdict.misses.get(result.case.id)
    return {
        "id": case.id,
        "query": shown(case.query),
        "category": case.category,
        "passed": result.passed,
        "reason": verdict.reason(result),
        "why": miss and miss.stage.value,
        "error": result.error,
        "rank": result.rank,
        "scores": result.scores and result.scores._asdict(),
        "tokens": result.tokens,
        "latency": result.latency,
        "returned": [
            {
                "rank": rank,
                "id": hit.id,
                "text": shown(hit.text),
                "score": hit.score if hit.score is not None and isfinite(hit.score) else None,
                "relevant": relevant,
                "forbidden": forbidden,
            }
            for rank, hit, relevant, forbidden in result.returned
        ],
    }


def as_junit(verdict: SetVerdict) -> str:
    """JUnit XML: a test for each case, and one for the gate."""
    run, regression = verdict.run, verdict.regression
    name = run.golden_set.name
    root = Element("testsuites")
    suite = _add(root, "testsuite", name=name)
    properties = SubElement(suite, "properties")
    for key, value in {"k": run.k, **run.summary.metrics}.items():
        if value is not None:
            _add(properties, "property", name=key, value=str(value))
    # With a baseline, a miss that the gate accepts must not turn the build red.
    counted = {*regression.flips.lost, *regression.leaked} if regression and not verdict.passed else set()
    for result in run.results:
        case = result.case
        group = f"{name}.{result.category}"
        test = _add(suite, "testcase", classname=group, name=case.id, time=f"{result.latency or 0:.6f}")
        if reason := verdict.reason(result):
            counts = not regression or case.id in counted
            kind = "error" if result.error else "failure" if counts else "skipped"
            _add(test, kind, message=reason).text = _xml_text(shown(case.query) or "")
    gate = _add(suite, "testcase", classname=name, name="gate")
    if not verdict.passed:
        _add(gate, "failure", message=" ".join(verdict.failures)).text = _xml_text(
            " ".join(remedies(verdict))
        )
    suite.attrib |= {key: str(len(suite.findall(path))) for key, path in _COUNTS.items()}
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {key: _xml_text(value) for key, value in attributes.items()})


def _xml_text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def as_markdown(verdict: SetVerdict) -> str:
    """For a pull request's comment or a job's summary."""
    blocks = [f"## {'Passed' if verdict.passed else 'Failed'}: {_markdown_text(heading(verdict.run))}"]
    notes = {"Failed": verdict.failures, "Remedy": remedies(verdict), "Note": verdict.notes}
    blocks.append(
        "\n".join(f"- **{kind}:** {_markdown_text(line)}" for kind, lines in notes.items() for line in lines)
    )
    for table in tables(verdict):
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        grid = "\n".join(f"| {' | '.join(map(_markdown_text, row))} |" for row in rows)
        blocks += [table.title and f"### {table.title}", grid, table.footer]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
