"""A verdict as JSON."""

from __future__ import annotations

from math import isfinite
from typing import Any

from memobs.explain.stages import Stage
from memobs.golden.baseline import Regression
from memobs.golden.gate import SetVerdict
from memobs.golden.runner import CaseResult
from memobs.text.redaction import shown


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
    reason, why = verdict.reason(result), miss.stage.value if miss else None
    if reason and why == Stage.NOT_RETRIEVED:
        # This report was released with its own name for the stage.
        reason, why = reason.replace(Stage.NOT_RETRIEVED.label, "ranked too low"), "ranked_too_low"
    return {
        "id": case.id,
        "query": shown(case.query),
        "category": case.category,
        "passed": result.passed,
        "reason": reason,
        "why": why,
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
