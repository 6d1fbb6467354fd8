"""A verdict as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from math import isfinite
from typing import Any, NamedTuple

from memobs.evaluation.common.intervals import Estimate
from memobs.evaluation.golden.gate import Verdict
from memobs.evaluation.golden.regression import Regression
from memobs.evaluation.golden.runs import Result, Summary
from memobs.text.redaction import shown


class Group(NamedTuple):
    """A whole run, or one of its categories."""

    estimates: Mapping[str, Estimate | None]
    counts: Mapping[str, Any]


def as_json(verdict: Verdict) -> dict[str, Any]:
    run = verdict.run
    return {
        "set": run.golden_set.name,
        "k": run.k,
        "counter": run.counter,
        "passed": verdict.passed,
        **means(_group(run.summary), {name: _group(one) for name, one in run.by_category.items()}),
        "failures": verdict.failures,
        "remedies": [
            {"cause": r.cause, "action": r.action, "evidence": r.evidence} for r in verdict.remedies
        ],
        "notes": verdict.notes,
        "baseline": verdict.regression and _baseline(verdict.regression),
        "results": [_result(verdict, result) for result in run.results],
    }


def means(whole: Group, categories: Mapping[str, Group]) -> dict[str, Any]:
    """The part that the reports of golden runs and of task runs have in common."""

    def metrics(group: Group) -> dict[str, Any]:
        return {name: estimate and estimate.value for name, estimate in group.estimates.items()}

    def details(group: Group) -> dict[str, Any]:
        intervals = {
            name: estimate and {"low": estimate.low, "high": estimate.high, "n": estimate.n}
            for name, estimate in group.estimates.items()
        }
        return {**group.counts, "intervals": intervals}

    by_category = {name: metrics(group) | details(group) for name, group in categories.items()}
    return {"metrics": metrics(whole), **details(whole), "by_category": by_category}


def _group(summary: Summary) -> Group:
    counts = summary._asdict()
    return Group(counts.pop("estimates"), counts)


def _baseline(regression: Regression) -> dict[str, Any]:
    return regression.flips.as_json() | {
        "compared": len(regression.pairs),
        "unstable": regression.unstable,
        "k": regression.before.k,
        "store_growth": regression.growth,
        "changes": {name: change._asdict() for name, change in regression.changes().items()},
    }


def _result(verdict: Verdict, result: Result) -> dict[str, Any]:
    case, miss = result.case, verdict.misses.get(result.case.id)
    return {
        "id": case.id,
        "query": shown(case.query),
        "category": case.category,
        "passed": result.passed,
        "reason": verdict.reason(result),
        "why": miss and miss.why,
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
