"""How soon a canary release that stores everything is paged for, and whether it is named.

python -m benchmarks.field.canary [--seeds 301 302 303]
"""

from __future__ import annotations

import argparse
import zlib
from itertools import product
from typing import NamedTuple

from benchmarks.field.app import HOUR, SEEDS, App, History, Turn, end_of_history
from benchmarks.field.replay import report_of
from memobs.core.clock import SECOND


class Rollout(NamedTuple):
    users: int = 200
    by: str = "conversation"
    """What the canary is given to: conversations, or owners."""
    share: float = 0.05
    per_day: int = 2_000
    days_before: int = 8
    days_after: int = 2


def canary(now: float, rollout: Rollout, fault: bool = True) -> History:
    """Each turn makes one decision. The canary begins at a time of day that depends on the seed."""
    onset = rollout.days_before + zlib.crc32(str(App.seed).encode()) % 24 / 24
    app = App(
        now, rollout.days_before + rollout.days_after + 1, rollout.per_day, rollout.users, 8, 3, 0, onset
    )
    app.someone = lambda day: app.traffic.choice(app.users)
    chosen = set(app.rng.sample(app.users, max(1, round(rollout.share * rollout.users))))

    def is_chosen(t: Turn) -> bool:
        if rollout.by == "owner":
            return t.owner in chosen
        return zlib.crc32(t.conversation.encode()) % 1000 < 1000 * rollout.share

    for t in app.turns():
        inside, first = app.broken(t) and is_chosen(t), len(app.events)
        app.recall(t)
        app.add(t, t.fact or t.said) if inside and fault else app.write(t)
        for event in app.events[first:]:
            event["tags"] = {"release": "v2.4" if inside else "v2.3", "tenant": f"t{int(t.owner[1:]) % 20}"}
    return app.events


def paged_after(now: float, rollout: Rollout) -> tuple[float, int, str] | None:
    """Give the hours until the first page, the canary's decisions until then, and what was named."""
    events = canary(now, rollout)
    for incident in report_of(events, now).incidents:
        if incident.severity == "critical":
            at = (
                min(finding.start for finding in incident.findings if finding.severity == "critical") / SECOND
            )
            seen = sum(
                e["at"] < at and e["type"] == "decision" and e["tags"]["release"] == "v2.4" for e in events
            )
            return (
                (at - events.onset) / HOUR,
                seen,
                f"{incident.segment}, {incident.deploy and incident.deploy.name}",
            )
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    seeds = parser.parse_args().seeds
    print(
        "| Users | Given to | Seed | Hours | Its decisions | Segment and deploy |\n|---|---|---|---|---|---|"
    )
    for (users, by), App.seed in product(
        [(40, "conversation"), (200, "owner"), (5_000, "conversation")], seeds
    ):
        page = paged_after(end_of_history(App.seed), Rollout(users, by))
        cells = f"{page[0]:.0f} | {page[1]} | {page[2]}" if page else "no page | |"
        print(f"| {users:,} | {by}s | {App.seed} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
