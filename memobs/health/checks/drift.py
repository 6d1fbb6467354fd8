"""Drift of the NOOP ratio in ordinary traffic."""

from __future__ import annotations

from itertools import pairwise

from memobs.core.clock import DAY, HOUR
from memobs.health.check import Band, InsufficientData, Verdict, check
from memobs.health.context import CheckContext
from memobs.health.signals import cohorts
from memobs.health.signals.cohorts import Cohorts
from memobs.health.signals.counts import JUDGED
from memobs.health.signals.drifting import (
    MIN_WINDOW,
    NOOP_RATIO,
    SIGNALS,
    Drift,
    DriftLimits,
    DriftTest,
    Signal,
    among,
    as_problem,
    tag_whose_mix_explains,
)
from memobs.health.timeline import Span


def _noop_band(context: CheckContext, limits: DriftLimits) -> Band | None:
    """Work out the range that the last day's NOOP ratio must leave to be called drift."""
    test, day = DriftTest(context, limits), context.recent(DAY)
    baseline = test.baseline(NOOP_RATIO, day.start)
    if baseline is None or day.of(JUDGED) < MIN_WINDOW:
        return None
    margin = test.daily_margin(NOOP_RATIO, baseline)
    return Band(baseline.value, max(0, baseline.value - margin), min(1, baseline.value + margin))


@check(
    "The NOOP ratio has moved from its baseline",
    "Look at what changed in the extraction prompt, the model, the embedder or the deduplicator. "
    "If the change was meant, run `memobs accept noop_drift`.",
    DriftLimits,
    severity="critical",
    learns=True,
    band=_noop_band,
    by_segment=(JUDGED,),
)
def noop_drift(context: CheckContext, limits: DriftLimits) -> Verdict:
    """Fire when ordinary traffic's NOOP ratio leaves its baseline, or its share of duplicates falls.

    Eight windows, from an hour to a week, are compared with the four weeks before them. A window needs 50
    decisions, and a baseline 3 days and `min_baseline` (500) decisions. The gap must be at least `min_effect`
    (0.06), and at least `sigmas` (3.5) standard errors plus up to 0.05 for the daily and weekly cycle. Until
    the baseline covers a week, it must be 0.08 more.

    It does not fire if the same hours of earlier days or weeks explain half of the gap, or for a rise that a
    young store's filling explains. It does not judge while over 10% of writes have an unknown outcome.
    """
    test, ordinary = DriftTest(context, limits), cohorts.ordinary(context)
    if cannot := test.cannot_judge():
        return cannot
    if context.problem_since is not None:
        return _still_drifting(context, limits, ordinary, context.problem_since)
    if test.baseline(among(NOOP_RATIO, ordinary), context.at - HOUR) is None:
        return InsufficientData(f"a baseline takes 3 days and {limits.min_baseline:,} decisions")
    day = context.recent(DAY)
    for counted in _to_judge(ordinary, context.baseline_period(day.start), day):
        for signal in SIGNALS:
            for drift in test.drifts(among(signal, counted)):
                if _affects_everyone(test, signal, drift, counted) and not _is_a_repair(
                    context, drift, counted
                ):
                    return as_problem(drift.signal, drift.baseline.value, context.since(test.onset(drift)))
    return None


def _to_judge(ordinary: Cohorts, normal: Span, lately: Span) -> list[Cohorts]:
    """Choose the cohorts to judge. A wave of newcomers must not hide what happens to everyone else."""
    return [ordinary, ordinary.established] if cohorts.wave(ordinary, normal, lately) > 0 else [ordinary]


def _affects_everyone(test: DriftTest, signal: Signal, drift: Drift, ordinary: Cohorts) -> bool:
    """Whether the drift is more than one owner, a wave of newcomers or a new mix of tenants can explain."""
    window, normal, usual = drift.window, drift.normal, drift.baseline.value
    most_by_one = ordinary.from_one_owner * (1 - usual if drift.gap > 0 else usual)
    is_canary = normal.timeline.segment is None and window.timeline.segment is not None
    # A small canary could never exceed that. There, one owner's burst is known by being brief.
    if abs(drift.gap) * window.of(drift.signal.whole) <= most_by_one and (not is_canary or _is_brief(drift)):
        return False
    established = among(signal, ordinary.established)
    in_a_wave = cohorts.wave(ordinary, normal, window) and not (
        is_canary and _newcomers_are_fine(signal, drift, ordinary)
    )
    if in_a_wave and not test.confirms(drift, established):
        return False
    if not cohorts.is_classified(normal) and not test.confirms(drift, signal):
        return False
    return tag_whose_mix_explains(drift.signal, normal, window) is None


def _is_brief(drift: Drift) -> bool:
    """Whether two hours in a row hold most of the drift."""
    hours = zip(drift.window.hourly(drift.signal.part), drift.window.hourly(drift.signal.whole), strict=True)
    excess = [(part - drift.baseline.value * whole) / drift.gap for part, whole in hours]
    return max(map(sum, pairwise([0.0, *excess]))) > sum(excess) / 2


def _newcomers_are_fine(signal: Signal, drift: Drift, ordinary: Cohorts) -> bool:
    """Whether the newcomers outside a segment have kept to the baseline, and so cannot explain its drift."""
    inside, everywhere = drift.window, drift.window.on(drift.window.timeline.whole)
    part, whole = (
        everywhere.of(everyone) - inside.of(everyone) - everywhere.of(established) + inside.of(established)
        for count in (signal.part, signal.whole)
        for everyone, established in [(ordinary.of(count), ordinary.established.of(count))]
    )
    return whole >= MIN_WINDOW and (part / whole - drift.baseline.value) / drift.gap < 1 / 3


def _is_a_repair(context: CheckContext, drift: Drift, ordinary: Cohorts) -> bool:
    """Whether the NOOP ratio has come into the normal range from a baseline that nobody accepted."""
    low, high = context.peers.limits("noop_low"), context.peers.limits("noop_high")
    ratio = among(NOOP_RATIO, ordinary)
    before, now = ratio.value(drift.normal), ratio.value(drift.window)
    name, limits = ("noop_low", low) if before < low.floor else ("noop_high", high)
    accepted = context.accepted_at or (context.peers.accepted_at(name) or context.at) < context.at
    return (
        limits.enabled
        and not accepted
        and not low.floor <= before <= high.ceiling
        and low.floor <= now <= high.ceiling
    )


def _still_drifting(context: CheckContext, limits: DriftLimits, ordinary: Cohorts, since: int) -> Verdict:
    """Judge an open finding. It ends only when the data shows that the share is back near its baseline."""
    test, incident = DriftTest(context, limits), context.since(since)
    shifts = []
    judged = _to_judge(ordinary, context.baseline_period(since), incident)
    for signal in (among(signal, counted) for counted in judged for signal in SIGNALS):
        baseline = test.baseline(signal, since)
        if baseline and incident.of(signal.whole):
            shifts.append((signal.size(signal.value(incident) - baseline.value), signal, baseline))
    if not shifts:
        return InsufficientData("there is no ordinary traffic")
    largest = max(size for size, _, _ in shifts)
    for size, signal, baseline in shifts:
        moved = size >= max(limits.min_effect, largest) / 2
        if moved and (context.now < context.at or not test.has_recovered(signal, baseline, since)):
            return as_problem(signal, baseline.value, incident)
    return None
