"""Each curve described in plain words. Readings raise no alarm; the checks do that."""

from __future__ import annotations

from typing import NamedTuple

from memobs.health import curves
from memobs.health.curves import NEVER_RECALLED_CEILING, NOOP_FLOOR, Curves
from memobs.store import Measure
from memobs.text.tokens import ESTIMATE

_NOTICEABLE = 0.2
_READS_UNSEEN = "Not known: memobs watches this system's files, and does not see them being read."
_FEW_DECISIONS = 30


class Reading(NamedTuple):
    title: str
    value: str
    series: list[float | None]
    remark: str


def read(data: Curves) -> list[Reading]:
    return [_entries(data), _tokens(data), *_golden(data), _mix(data), _never_recalled(data)]


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _entries(data: Curves) -> Reading:
    series = [point.entries for point in data.points]
    count = curves.entries(data.totals)
    kinds = sorted(data.totals.by_labels(Measure.ENTRIES).items(), key=lambda item: -item[1])
    parts = [
        f"{n:,.0f} {scope}/{kind}" for (scope, kind), n in kinds[:3] if n and {scope, kind} != {"unknown"}
    ]
    remark = f"{', '.join(parts)}. " if parts else ""
    quarter = len(series) // 4
    if not count:
        remark = "No live entries."
    elif quarter < 2:
        remark += "Too little history to show a trend."
    else:
        lately, before = series[-1] - series[-1 - quarter], (series[-1 - quarter] - series[quarter - 1])
        pace = before * quarter / (len(series) - 2 * quarter)
        if lately <= 0:
            remark += "Shrinking." if lately else "Flat."
        elif pace > 0 and lately > 1.5 * pace:
            remark += (
                f"Growing {lately / pace:.1f} times as fast as before: more traffic, or weaker deduplication."
            )
        else:
            remark += "Growing steadily, which is normal." if pace > 0 else "Growing again."
    return Reading("Entries", f"{count:,}", list(series), remark)


def _tokens(data: Curves) -> Reading:
    series = [point.mean_recall_tokens for point in data.points]
    mean = curves.mean_tokens(data.last_day)
    if curves.is_only_watched(data.totals):
        return Reading("Recall tokens", "–", series, _READS_UNSEEN)
    if mean is None:
        return Reading("Recall tokens", "–", series, "No recall in the last day shown.")
    estimated = data.last_day.of(Measure.TOKENS, ESTIMATE) > 0
    remark = f"Mean per trace{', estimated' if estimated else ''}."
    earlier = [value for value in series[: len(series) // 2] if value is not None]
    if earlier and sum(earlier):
        change = mean / (sum(earlier) / len(earlier)) - 1
        trend = f"{'Up' if change > 0 else 'Down'} {abs(change):.0%} on the first half of this range"
        remark += f" {trend if abs(change) >= _NOTICEABLE else 'Steady'}."
    if (success := curves.success_ratio(data.last_day)) is not None:
        remark += f" Task success is {percent(success)}."
    return Reading("Recall tokens", f"{mean:,.0f}", series, remark)


def _golden(data: Curves) -> list[Reading]:
    if not data.latest_golden:
        return [
            Reading("Golden hit rate", "–", [], "No golden set has been run; see `memobs golden run --help`.")
        ]
    readings = []
    for last in data.latest_golden:
        runs = [run for run in data.golden_runs if run.set_name == last.set_name and run.scored]
        series: list[float | None] = [None] * len(data.points)
        for run in runs:
            series[(run.finished_at - data.start) // data.step] = run.hit_rate
        remark = f"Precision {percent(last.precision)}, over {last.scored} cases of {last.set_name}."
        if runs and (runs[0].hit_rate or 0) - (last.hit_rate or 0) >= 0.1:
            remark += f" Hit rate is down from {percent(runs[0].hit_rate)}."
        if runs and (last.precision or 0) < (runs[0].precision or 0) * (1 - _NOTICEABLE):
            remark += f" Precision is down from {percent(runs[0].precision)}."
        readings.append(Reading("Golden hit rate", percent(last.hit_rate), series, remark))
    return readings


def _mix(data: Curves) -> Reading:
    series = [point.noop_ratio for point in data.points]
    mix, ratio = curves.mix(data.last_day), curves.noop_ratio(data.last_day)
    unknown = curves.unknown_ratio(data.last_day)
    if unknown is None:
        return Reading("NOOP ratio", "–", series, "No write in the last day shown.")
    remark = ", ".join(f"{count:,} {op}" for op, count in mix.items()) + "."
    if failed := data.last_day.of(Measure.DECISIONS, "error"):
        remark += f" {failed:,.0f} failed."
    if curves.is_only_watched(data.totals):
        remark += " There is no ratio, because a decision not to write leaves no trace in a folder."
    elif unknown > curves.UNKNOWN_CEILING:
        remark += f" The outcome of {percent(unknown)} of writes is unknown, so the ratio cannot be trusted."
    elif sum(mix.values()) < _FEW_DECISIONS:
        remark += " Too few to judge."
    elif not mix["NOOP"] or (ratio or 0) < NOOP_FLOOR:
        remark += (
            f" Under {percent(NOOP_FLOOR)}: nearly everything offered is stored, which bloats the store."
        )
    elif (ratio or 0) > curves.NOOP_CEILING:
        remark += " Almost nothing is stored: extraction may be too strict."
    return Reading("NOOP ratio", percent(ratio), series, remark)


def _never_recalled(data: Curves) -> Reading:
    ratio = curves.never_recalled_ratio(data.totals)
    if ratio is None:
        remark = _READS_UNSEEN if curves.is_only_watched(data.totals) else "No live entries."
    elif ratio >= NEVER_RECALLED_CEILING:
        remark = "Most entries have never been used. Unless they are new, the write threshold is too loose."
    else:
        remark = (
            f"Of live entries; under the {percent(NEVER_RECALLED_CEILING)} that would suggest loose writes."
        )
    return Reading(
        "Never recalled", percent(ratio), [point.never_recalled_ratio for point in data.points], remark
    )
