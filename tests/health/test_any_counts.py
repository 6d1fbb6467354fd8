"""Every check must cope with any history and any limits, since one that raises silences them all."""

import json
import random

import pytest

from memobs.clock import DAY, HOUR
from memobs.config import Config
from memobs.events import CAUSES, OPS, STATUSES
from memobs.health import findings
from memobs.health.check import all_checks
from memobs.store.measures import Measure, Probe, TraceFlag
from memobs.store.tally import Tally
from tests.support.simulation import MONDAY

DAYS = 12
STREAMS = [
    *((Measure.DECISIONS, f"{status}\t\t") for status in STATUSES if status != "ok"),
    *((Measure.DECISIONS, f"ok\t{op}\t{cause}") for op in OPS for cause in ("", *CAUSES)),
    *((Measure.TRACES, status) for status in STATUSES),
    *((Measure.CANARY, outcome) for outcome in Probe),
    (Measure.INVENTORIES, "complete"),
    (Measure.VANISHED, "lost"),
    (Measure.VANISHED, "held"),
]
WITH_A_TRACE = [
    *((Measure.TRACE_FLAGS, flag) for flag in (TraceFlag.EMPTY, TraceFlag.STALE, TraceFlag.CROSS_OWNER)),
    (Measure.TOKEN_BUCKET, "0"),
    (Measure.TOKEN_BUCKET, "+Inf"),
]


def lowest_limits():
    def lowest(name):
        return {"sigmas": 0.001, "factor": 1.001}.get(name, 0 if "share" in name or name in shares else 1)

    shares = ("min_effect", "rise", "min_drop")
    numbers = {check: [n for n in check.limits.model_fields if n != "enabled"] for check in all_checks()}
    durations = ("after", "max_age")
    tables = {
        c.name: {n: "0s" if n in durations else lowest(n) for n in names} for c, names in numbers.items()
    }
    return Config(tables={"checks": tables})


@pytest.mark.parametrize("seed", range(20, 30))
def test_every_check_gives_a_verdict(store, seed):
    rng = random.Random(seed)
    with store.db.writing():
        tally = Tally(store.db)
        for stream in rng.sample(STREAMS, rng.choice([1, 2, 5, 20])):
            first, last = sorted(rng.choices(range(DAYS * 24), k=2))
            amount, streams = rng.choice([1, 30, 5_000]), [stream]
            if stream == (Measure.TRACES, "ok"):
                streams += rng.sample(WITH_A_TRACE, 2)
            for hour in range(first, last + 1, rng.choice([1, 7, 100])):
                for measure, labels in streams:
                    tally.add("default", measure, MONDAY + hour * HOUR, labels, amount)
        tally.save()
    for config in (Config(), lowest_limits()):
        report = findings.episodes(store.db, config, MONDAY, MONDAY + DAYS * DAY)
        assert len(report.statuses) == len(all_checks())
        for finding in report.findings:
            assert finding.since <= finding.start <= (finding.end or finding.start)
            json.dumps(finding.as_json(), allow_nan=False)
