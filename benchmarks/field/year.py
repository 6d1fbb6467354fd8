"""How often a year of healthy traffic pages, when it mixes all the awkward cases.

python -m benchmarks.field.year [--seeds 301 302 303]
"""

from __future__ import annotations

import argparse
from collections import Counter

from benchmarks.field.app import DAY, HOUR, SEEDS, App, History, Turn, end_of_history
from benchmarks.field.replay import report_of
from benchmarks.field.text import reword

DAYS, TTL = 365, 60
NEWCOMERS = {"chat": 50, "new": 45, "repeat": 4, "change": 1}


class Year(App):
    """Forty users, a release each week, a listing every other day, and entries that expire after 60 days."""

    def __init__(self, now: float) -> None:
        super().__init__(now, DAYS, self.volume, 40, listing=48)
        self.team: list[dict] = []
        self.every(7 * 24, self.expire, 0.01)
        self.every(7 * 24, self.import_facts, 23 + 3 / 24)
        self.every(24, self.consolidate, 120 + 3 / 24)
        self.every(45 * 24, self.erase_someone, 40.4)
        self.once(170.1, self.migrate)
        self.once(230.5, self.note_credentials)
        self.once(300.4, self.clean_up)

    def volume(self, day: int) -> int:
        return 0 if day in (202, 203) else 8 if 200 <= day < 209 else 200

    def others(self) -> list[Turn]:
        """A launch whose users partly stay, a short campaign, a heavy user and a bot."""

        def launch(day: int) -> float:
            return (day >= 60) * (100 + 600 * 0.85 ** max(0, day - 60)) * self.volume(day) / 200

        return [
            *self.conversations(launch, lambda day: f"n{self.traffic.randrange(300)}", NEWCOMERS),
            *self.conversations(
                lambda day: 700 * (330 <= day < 335), lambda day: f"c{self.traffic.randrange(400)}", NEWCOMERS
            ),
            *self.conversations(
                lambda day: 200 * (140 <= day < 185),
                lambda day: "writer",
                {"chat": 20, "new": 65, "repeat": 10, "change": 5},
            ),
            *self.conversations(
                lambda day: 500 * (260 <= day < 280), lambda day: "bot", {"chat": 1}, (0, 24)
            ),
        ]

    def emit(self, type, t, after=0.0, **fields):
        super().emit(type, t, after, tags={"release": f"v{int((t.at - self.start) / DAY / 7)}"}, **fields)

    def expire(self, at: float) -> None:
        for held in self.store.values():
            for id in [id for id in held if at - self.born[id] > TTL * DAY]:
                del held[id]

    def import_facts(self, at: float) -> None:
        for n, owner in enumerate(self.users * 20):
            kind = "new" if self.rng.random() < 0.2 else "repeat"
            self.write(Turn(at + n, owner, kind=kind, fact=self.fresh(owner)[1]))

    def consolidate(self, at: float) -> None:
        """Half of the merges are recorded, and half happen inside the server."""
        for n, owner in enumerate(self.users):
            held = self.store[owner]
            for new in [id for id in held if 0 < at - self.born[id] < DAY - HOUR][::2]:
                if new in held and (old := self.pick(owner)) != new:
                    text = reword(f"{held.pop(old)[:150]} {held.pop(new)}", self.rng)
                    if n % 2:
                        self.add(Turn(at + 10 * n, owner), text, replaces=[old, new], cause="merged")
                    else:
                        self.put(owner, text, at)

    def erase_someone(self, at: float) -> None:
        owner = self.rng.choice([owner for owner in self.users[:5] if self.store[owner]])
        self.decide(Turn(at, owner), "DELETE", cause="bulk")
        self.store[owner].clear()

    def migrate(self, at: float) -> None:
        for owner, held in list(self.store.items()):
            self.store[owner] = {}
            for id, text in held.items():
                self.put(owner, text, self.born[id])

    def note_credentials(self, at: float) -> None:
        self.add(Turn(at, "u0"), "The session token is base64url-encoded and lasts an hour")

    def clean_up(self, at: float) -> None:
        """Someone deletes a tenth of each regular user's entries with a script."""
        for n, owner in enumerate(self.users):
            for id in list(self.store[owner])[::10]:
                self.delete(Turn(at + n, owner), id)

    def history(self) -> History:
        for t in self.turns(self.others()):
            self.recall(
                t, [*self.search(t.owner, t.said, 4), *self.rng.sample(self.team, min(1, len(self.team)))]
            )
            if t.kind == "new" and t.day > 90 and self.rng.random() < 0.02:
                id = self.add(t._replace(owner="team"), t.fact, scope="team")
                self.team.append({"id": id, "text": t.fact, "owner": "team", "scope": "team", "score": 0.3})
            else:
                self.write(t)
            self.team = [hit for hit in self.team if hit["id"] in self.store["team"]]
        return self.events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    print("| Seed | Events | Pages | Other incidents | Their causes |\n|---|---|---|---|---|")
    for App.seed in parser.parse_args().seeds:
        now = end_of_history(App.seed)
        events = Year(now).history()
        incidents = report_of(events, now).incidents
        pages = [
            f"{finding.check} on day {(finding.start / 1e6 - events[0]['at']) / DAY:.0f}"
            for incident in incidents
            for finding in incident.findings
            if finding.severity == "critical"
        ]
        causes = Counter(incident.checks[0] for incident in incidents if incident.severity != "critical")
        shown = ", ".join(f"{count} {check}" for check, count in causes.most_common())
        print(
            f"| {App.seed} | {len(events):,} | {', '.join(pages) or 0} | {causes.total()} | {shown} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
