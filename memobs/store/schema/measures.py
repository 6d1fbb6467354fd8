"""What the rollups count.

A new measure needs no migration. A new label on an existing one breaks its readers, which go by position.
"""

from __future__ import annotations

from enum import StrEnum

from memobs.clock import DAY

TOKEN_BUCKETS = (0, 50, 100, 250, 500, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 128_000)
LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
AGE_BUCKETS = (3_600, *(days * 86_400 for days in (1, 7, 30, 90, 180, 365, 730)))

MATURITY = 7 * DAY
"""How old an entry must be before it counts against the store for never having been recalled."""

DROP_REASONS = ("buffer_full", "internal_error", "interrupted", "invalid", "shutdown")

NO_SYSTEM = ""
"""The system under which memobs counts its own losses."""


class Measure(StrEnum):
    """Each comment lists the measure's labels. A flow counts events; a level is stored as its changes."""

    # Flows.
    DECISIONS = "decisions"  # status, op, cause; op and cause may be empty
    ECHOES = "echoes"  # ADDs that repeat a hit that had just been injected
    TRACES = "traces"  # status
    TRACE_FLAGS = "trace_flags"  # a TraceFlag
    HITS = "hits"  # retrieved or injected
    TOKENS = "tokens"  # the counter's name
    TOKEN_BUCKET = "token_bucket"  # the upper bound, or +Inf; not cumulative
    LATENCY = "latency"  # recall or write
    LATENCY_BUCKET = "latency_bucket"  # recall or write, the upper bound
    AGE = "age"  # Seconds, summed over the injected entries whose date is known.
    AGE_BUCKET = "age_bucket"  # the upper bound, or +Inf
    SCANS = "scans"  # words or meaning, by what the judge could compare
    OUTCOMES = "outcomes"  # success, failure or unknown
    INVENTORIES = "inventories"  # complete or partial
    ARRIVALS = "arrivals"  # written, or found if a search or listing named the entry first
    COPIES_ADDED = "copies_added"  # By a write: exact, near, or unnamed if the copy has no id of its own.
    SECRETS_SEEN = "secrets_seen"
    VANISHED = "vanished"  # lost if it was written and never seen in the store, else held
    UNRESOLVED = "unresolved"
    CANARY = "canary"  # a CanaryResult
    DROPPED = "dropped"  # the reason
    MISDATED = "misdated"  # future or past

    # Levels.
    ENTRIES = "entries"  # scope, kind
    NEVER_RECALLED = "never_recalled"
    # An entry is counted in advance, at the hour when it matures. So read these two at a time, not as totals.
    MATURE = "mature"
    MATURE_NEVER_RECALLED = "mature_never_recalled"
    COPIES = "copies"  # exact, near or reworded; live entries beyond the first that say the same
    OUTDATED = "outdated"  # Live entries that a newer one contradicts.
    JUNK = "junk"
    SECRETS = "secrets"


class CanaryResult(StrEnum):
    """How a run of the canary ended."""

    PASSED = "passed"
    FAILED = "failed"  # A call raised or timed out.
    LOST = "lost"  # The write returned, and what it wrote was never found.
    UNDELETED = "undeleted"  # The delete returned, and the entry still came back.


class TraceFlag(StrEnum):
    """What can be true of a trace whose status is ok."""

    EMPTY = "empty"
    EMPTY_WITH_ENTRIES = "stocked"  # It is empty, though its owner has live entries.
    OBSERVED = "observed"  # It has hits, and which were injected was seen rather than assumed.
    NOT_INJECTED = "not_injected"  # It is observed, and none was injected.
    SCORED = "scored"  # It has three or more different texts, all with scores.
    FLAT_SCORES = "flat_scores"
    STALE = "stale"
    CROSS_OWNER = "cross_owner"
    OUTDATED = (
        "outdated"  # It injected an entry that a newer one contradicts. A scan sets this, and the next.
    )
    JUNK = "junk"
