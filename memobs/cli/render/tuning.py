"""The result of ``memobs golden tune``, for a terminal and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from memobs.cli.output import say
from memobs.cli.render.runs import print_report
from memobs.gates import SIGNIFICANT, Comparison, ReportTable, number
from memobs.golden.cases import GoldenSet
from memobs.golden.tuning import Tuning, frontier
from memobs.store import TuningPoint
from memobs.text.display import shorten
from memobs.text.redaction import shown

_BAR, _ROWS = 20, 14


class Tuned(NamedTuple):
    target: str
    tuning: Tuning
    point: TuningPoint


def as_json(golden_set: GoldenSet, tuned: Sequence[Tuned]) -> dict[str, Any]:
    def curve(one: Tuned) -> dict[str, Any]:
        return {
            "target": one.target,
            "points": [point._asdict() for point in one.tuning.points],
            "recommended": one.point._asdict(),
            "errors": len(one.tuning.errors),
            "notes": list(_notes(one)),
        }

    other = {"other": curve(tuned[1]), "comparison": _flips(*tuned).as_json()} if tuned[1:] else {}
    return {"set": golden_set.name, **curve(tuned[0]), **other}


def print_tuning(golden_set: GoldenSet, tuned: Sequence[Tuned], budget: float | None) -> None:
    for one in tuned:
        heading = f"{golden_set.name} on {one.target}: the settings that find more than every cheaper one"
        print_report(heading, [_curve(one)], [*golden_set.warnings, *_notes(one)])
        point, best = one.point, one.tuning.best
        threshold = "" if point.min_score is None else f" and scores of at least {point.min_score:g}"
        say(f"Recommended: k={point.k}{threshold}. It finds {_yield(point)}.", "bold")
        if point != best:
            why = "is over the budget" if budget is not None else "is not measurably better"
            say(f"The best setting finds {_yield(best)}, and {why}.")
    if tuned[1:]:
        flips, queries = _flips(*tuned), {case.id: case.query for case in golden_set.cases}
        tables = []
        for one, ids in zip(tuned, (flips.lost, flips.gained), strict=True):
            rows = [[id, shorten(shown(queries[id]) or "", 70)] for id in ids]
            tables.append(ReportTable.first_of(len(ids), f"Only {one.target} finds", ["Case", "Query"], rows))
        say("")
        print_report("Each target at its recommended setting", tables, [])
        leader, more = max(
            zip(tuned, (flips, _flips(*tuned[::-1])), strict=True), key=lambda x: len(x[1].lost)
        )
        chance = min(1, 2 * more.chance)
        verdict = f"{leader.target} finds more" if chance <= SIGNIFICANT else "The difference could be chance"
        say(f"{verdict} (p = {chance:.2f}).", "bold")


def _flips(first: Tuned, second: Tuned) -> Comparison:
    return first.tuning.compared(first.point, second.tuning, second.point)


def _curve(one: Tuned) -> ReportTable:
    points = frontier(one.tuning.points)
    kept = {*points[:: -(-len(points) // _ROWS)], points[-1], one.point}
    rows = [
        [
            *(str(p.k), "" if p.min_score is None else f"{p.min_score:g}", number("tokens", p.tokens)),
            *(
                f"{p.precision:.3f}",
                f"{p.hit_rate:.3f}",
                "█" * round(_BAR * p.hit_rate) + " ◀" * (p == one.point),
            ),
        ]
        for p in sorted(kept, key=lambda point: point.cost)
    ]
    return ReportTable("", ["k", "Min score", "Tokens", "Precision", "Hit rate", ""], rows)


def _yield(point: TuningPoint) -> str:
    return f"{point.hit_rate:.1%} for {point.cost:,.0f} {'hits' if point.tokens is None else 'tokens'}"


def _notes(one: Tuned) -> Iterator[str]:
    if errors := one.tuning.errors:
        yield f"The target failed on {len(errors):,} cases, which are left out: {errors[0]}"
    if not one.tuning.thresholds:
        yield "No threshold was tried, since the hits have no scores that fall with their rank."
