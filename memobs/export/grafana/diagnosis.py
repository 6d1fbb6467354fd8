"""The Diagnosis dashboard: why a curve moved, and whether memobs itself is keeping up."""

from __future__ import annotations

from memobs.export.grafana.layout import (
    EACH_SYSTEM,
    Heading,
    Json,
    Query,
    Strip,
    coloured,
    dashboard,
    stat,
    timeseries,
)
from memobs.export.grafana.queries import (
    DAY,
    STEP,
    count,
    level,
    mean,
    once,
    per_hour,
    quantile,
    share,
    weighted,
)
from memobs.export.metrics.health import DATABASE_UP

_FLAGGED, _SKEW = "memobs_flagged_traces_total", "same_top|passed_over"
_STATUS_COLOURS = {"ok": "green", "error": "red", "cancelled": "orange", "pending": "blue", "unknown": "gray"}


def diagnosis() -> Json:
    return dashboard(
        "memobs-diagnosis",
        "Diagnosis",
        "What lies behind the five curves, and the health of memobs itself.",
        "7d",
        [],
        EACH_SYSTEM,
        Strip(_by_release()),
        Strip(_writes()),
        Strip(_recalls()),
        Strip(_ranking()),
        Strip(_contents()),
        Strip(_books()),
        Strip(_cost()),
        Strip(_evaluations()),
        Heading("memobs itself"),
        Strip(_pipeline(), widths=(4, 5, 5, 5, 5)),
    )


def _by_release() -> list[Json]:
    advice = (
        "Over the last day, for each value of the tag `release`. If one stands apart, run "
        "`memobs compare --by release`. It is empty unless events have that tag."
    )
    return [
        timeseries(
            f"{title} by release",
            advice,
            unit,
            Query(mean(f"memobs_release_{name}", "release"), "{{release}}"),
        )
        for title, name, unit in (
            ("NOOP ratio", "noop_ratio", "percentunit"),
            ("Recall tokens", "recall_tokens", "short"),
            ("Task success", "success_ratio", "percentunit"),
        )
    ]


def _writes() -> list[Json]:
    return [
        timeseries(
            "NOOP causes, per hour",
            "Why facts were turned down. If `duplicate` falls away, check the deduplicator and the embedder. "
            "If `empty` takes over, check the extraction prompt and its model.",
            "short",
            Query(per_hour("memobs_noops_total", "cause"), "{{cause}}"),
            stacking="normal",
        ),
        _statuses(
            "Write statuses, per hour",
            "Only `ok` counts in the decision mix. For errors, read the message with `memobs why turn ID`. "
            "For `unknown`, memobs cannot read the write's result: run `memobs doctor`.",
            "memobs_decision_statuses_total",
        ),
        _latency("write", "A write that suddenly gets faster has often stopped calling its model"),
    ]


def _cost() -> list[Json]:
    turns = count("memobs_traces_total", over=DAY, parts=("status",))

    def spent(where: str, *by: str) -> str:
        return count("memobs_cost_total", *by, where=where, over=DAY, parts=() if by else ("part",))

    writes, stored = spent('part!="recall"'), spent('part="stored"')
    known = spent('part="duplicate"')
    copies, unused = (mean(f"memobs_{name}_ratio") for name in ("duplicate", "never_recalled"))
    return [
        timeseries(
            "Tokens for each turn",
            "Over the last day. Writes count only where their tokens are seen, or stated.",
            "short",
            Query(
                share(count("memobs_write_tokens_total", "direction", over=DAY), turns), "write {{direction}}"
            ),
            Query(share(count("memobs_recall_tokens_sum", over=DAY), turns), "recall"),
            stacking="normal",
        ),
        timeseries(
            "Cost of 1,000 turns",
            "Over the last day, in the currency of `[prices]` in memobs.toml. Without that, it is empty.",
            "short",
            Query(f"1000 * {share(writes, turns)}", "writes"),
            Query("1000 * " + share(spent('part="recall"'), turns), "recalls"),
            stacking="normal",
        ),
        timeseries(
            "Write cost that bought nothing",
            "Estimates, which overlap. For duplicates, skip the LLM for messages that hold nothing new. For "
            "entries that are never recalled, make the extraction stricter. It needs `[prices]`.",
            "percentunit",
            Query(share(f"({known} + {stored} * {copies})", writes), "duplicates"),
            Query(share(f"{stored} * {unused}", writes), "never recalled"),
        ),
    ]


def _recalls() -> list[Json]:
    answered = count("memobs_traces_total", where='status="ok"')
    return [
        timeseries(
            "Empty, stale and suspect recalls",
            "The share of recalls with each sign. `empty`: check the embedder and the filters. `stale`: "
            "deletes are not reaching the index. `cross_owner`: treat it as a leak. `flat_scores`: check the "
            "distance metric. `not_injected`: check the prompt template and the token budget.",
            "percentunit",
            Query(share(count(_FLAGGED, "flag", where=f'flag!~"{_SKEW}"'), answered), "{{flag}}"),
        ),
        _statuses(
            "Recall statuses, per hour",
            "A failed search is no empty recall, and observes no tokens. For errors, read the message with "
            "`memobs why turn ID`.",
            "memobs_traces_total",
        ),
        _latency("recall", "If it grows with the entries, check the store's index"),
    ]


def _ranking() -> list[Json]:
    answered = count("memobs_traces_total", where='status="ok"')
    return [
        timeseries(
            "Scores",
            "The last day's mean score of the first hit (`top`), and its gap to the last (`spread`). If "
            "either "
            "jumps, check that queries and entries use one embedder, and the distance metric.",
            "none",
            Query(mean("memobs_last_day_score", "of"), "{{of}}"),
        ),
        timeseries(
            "Skewed recalls",
            "The share of recalls with each sign. `same_top`: one entry tops unrelated searches, so read it. "
            "`passed_over`: an entry is always retrieved and never injected, so check the token budget.",
            "percentunit",
            Query(share(count(_FLAGGED, "flag", where=f'flag=~"{_SKEW}"'), answered), "{{flag}}"),
        ),
    ]


def _books() -> list[Json]:
    return [
        timeseries(
            "Discrepancies, per hour",
            "`text_loss`: check the update prompt and the size of the store's column. `left_behind`: "
            "repeat the "
            "bulk delete. `orphans` and `unread`: check that writes and searches use the same owner.",
            "short",
            Query(per_hour("memobs_discrepancies_total", "kind"), "{{kind}}"),
        ),
        timeseries(
            "Where decisions are made, per hour",
            "A job's decisions are `background`, or `after_recall` if it searches first. They can move the "
            "NOOP "
            "ratio without paging. If they appear unexpectedly, check what was scheduled.",
            "short",
            Query(per_hour("memobs_decision_places_total", "place"), "{{place}}"),
            stacking="normal",
        ),
    ]


def _contents() -> list[Json]:
    def of_entries(title: str, metric: str, description: str) -> Json:
        query = Query(weighted(metric, "memobs_entries", "scope", "kind"), "share of entries")
        return timeseries(title, description, "percentunit", query)

    return [
        of_entries(
            "Duplicates",
            "memobs_duplicate_ratio",
            "Live entries that repeat another, in any words. If it climbs, check the deduplicator, then run "
            "`memobs scan --cleanup FILE` for the ids to delete.",
        ),
        of_entries(
            "Contradictions",
            "memobs_contradiction_ratio",
            "Live entries that a newer one contradicts, as a scan estimates. If it climbs, check that new "
            "facts "
            "replace old ones. With no data, run `memobs scan` to see what it lacks.",
        ),
        timeseries(
            "Unreachable entries",
            "Entries of a watched Markdown folder that its agent does not load. Above zero, run "
            "`memobs scan FOLDER`, then shorten the file or complete its index.",
            "short",
            Query(level("memobs_unreachable_entries"), "entries"),
        ),
        timeseries(
            "Age of injected memories",
            "Estimated from buckets. If it climbs by a day each day, new entries are not coming back: "
            "check the "
            "index. If it falls to hours, check whether old entries were lost.",
            "s",
            *(Query(quantile(q, "memobs_injected_age_seconds", ""), f"p{q * 100:.0f}") for q in (0.5, 0.95)),
        ),
    ]


def _evaluations() -> list[Json]:
    def by_category(title: str, metric: str, advice: str) -> Json:
        return timeseries(
            f"Golden {title} by category",
            f"The latest run of each golden set, by the category of its cases. {advice}",
            "percentunit",
            Query(mean(metric, "set", "category"), "{{set}} / {{category}}"),
        )

    return [
        by_category(
            "hit rate",
            "memobs_golden_category_hit_ratio",
            "If all fall together, check the embedder and the index. If one falls, run `memobs golden run` "
            "for the cases lost.",
        ),
        by_category(
            "precision",
            "memobs_golden_category_precision_ratio",
            "Where it falls while the hit rate holds, copies are crowding the results: check deduplication.",
        ),
        timeseries(
            "Task evaluation success",
            "The latest `memobs eval run` of each suite. If it falls, run it again to see the stage at which "
            "each question failed.",
            "percentunit",
            Query(mean("memobs_task_success_ratio", "suite"), "{{suite}}"),
        ),
        timeseries(
            "Task evaluation tokens",
            "Mean tokens per question in the same runs. If they rise and success does not, lower k.",
            "short",
            Query(mean("memobs_task_tokens", "suite"), "{{suite}}"),
        ),
    ]


def _pipeline() -> list[Json]:
    return [
        stat(
            "Exporters cut off",
            "Exporters that cannot read their database. No check can alert through them: run "
            "`memobs doctor` where they run.",
            f"sum(1 - {DATABASE_UP})",
        ),
        timeseries(
            "Events dropped, per hour",
            "While this is above zero, every count is too low. `buffer_full`: the database is slow or down. "
            "For the other reasons, read the application's `memobs` log.",
            "short",
            Query(f"3600 * {once(f'rate(memobs_events_dropped_total[{STEP}])', 'reason')}", "{{reason}}"),
            stacking="normal",
        ),
        timeseries(
            "Batch lag",
            "The longest that an event of the last batch waited to be stored. A few seconds is normal. If it "
            "grows, drops will follow: check the database's locks and disk.",
            "s",
            Query("max by (db) (memobs_batch_lag_seconds)", "database {{db}}"),
        ),
        timeseries(
            "Backlog",
            "How long the oldest event has waited inside memobs. A few seconds is normal. If `inbox` grows, "
            "add replicas; if `clickhouse` does, check that it is up.",
            "s",
            Query("max by (stage) (memobs_backlog_age_seconds)", "{{stage}}"),
        ),
        timeseries(
            "Time since the last batch",
            "It climbs while nothing is recorded. If the application is busy meanwhile, run `memobs doctor` "
            "there.",
            "s",
            Query("time() - max by (db) (memobs_last_batch_timestamp_seconds)", "database {{db}}"),
        ),
    ]


def _statuses(title: str, description: str, metric: str) -> Json:
    styles = {status: coloured(colour) for status, colour in _STATUS_COLOURS.items()}
    query = Query(per_hour(metric, "status"), "{{status}}")
    return timeseries(title, description, "short", query, stacking="normal", styles=styles)


def _latency(call: str, advice: str) -> Json:
    return timeseries(
        f"{call.title()} latency",
        f"The time that a {call} takes, estimated from buckets. {advice}; check what was deployed then.",
        "s",
        *(
            Query(quantile(q, "memobs_call_duration_seconds", f'call="{call}"'), f"p{q * 100:.0f}")
            for q in (0.5, 0.95, 0.99)
        ),
    )
