"""A verdict as JSON."""

from __future__ import annotations

from math import isfinite
from typing import Any

from memobs.golden.gate import Verdict
from memobs.golden.regression import Regression
from memobs.golden.runs import Result, Summary
from memobs.text.redaction import redact_secrets


def as_json(verdict: Verdict) -> dict[str, Any]:
    run = verdict.run
    return {
        "set": run.golden_set.name,
        "k": run.k,
        "passed": verdict.passed,
        "metrics": run.summary.metrics,
        **_details(run.summary),
        "counter": run.counter,
        "by_category": {name: one.metrics | _details(one) for name, one in run.by_category.items()},
        "failures": verdict.failures,
        "remedies": [
            {"cause": r.cause, "action": r.action, "evidence": r.evidence} for r in verdict.remedies
        ],
        "warnings": verdict.warnings,
        "baseline": verdict.regression and _baseline(verdict.regression),
        "results": [_result(verdict, result) for result in run.results],
    }


def _details(summary: Summary) -> dict[str, Any]:
    details = summary._asdict()
    intervals = {
        name: estimate and {"low": estimate.low, "high": estimate.high, "n": estimate.n}
        for name, estimate in details.pop("estimates").items()
    }
    return details | {"intervals": intervals}


def _baseline(regression: Regression) -> dict[str, Any]:
    flips = regression.flips._asdict()
    return {
        "k": regression.before.k,
        "compared": len(flips.pop("shared")) - len(regression.unstable),
        **flips,
        "unstable": regression.unstable,
        "p_value": regression.flips.chance,
        "store_growth": regression.growth,
        "changes": {name: change._asdict() for name, change in regression.changes().items()},
    }


def _result(verdict: Verdict, result: Result) -> dict[str, Any]:
    case, miss = result.case, verdict.misses.get(result.case.id)
    return {
        "id": case.id,
        "query": redact_secrets(case.query),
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
                "text": hit.text and redact_secrets(hit.text),
                "score": hit.score if hit.score is not None and isfinite(hit.score) else None,
                "relevant": relevant,
                "forbidden": forbidden,
            }
            for rank, hit, relevant, forbidden in result.returned
        ],
    }
