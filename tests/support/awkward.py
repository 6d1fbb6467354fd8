"""An application that uses every way to record, with awkward values."""

import random
from contextlib import suppress
from datetime import UTC, datetime

import memobs
from memobs.capture import outlet

KEY = "sk-proj-4eC39HqLyjWDarjtT1zdp7dcAbCdEfGh12345678"
TEXTS = [
    "Drinks oolong every morning before the long walk to work",
    "Writes to heron@example.org about oolong",
    f"Keeps the oolong key {KEY} in a note",
    "每天早上喝乌龙茶，住在台北 oolong",
    'Says "oolong"\n\ttwice \\ \x00 \ud83d \u2028 🍵',
    "oolong " * 1_500,
    "",
]


def awkward_events(seed, turns=150):
    """Give the events that the application makes."""
    rng, events = random.Random(seed), []
    owners = ["ann", "bob", "acme::ann", 7, None]

    def memory(owner):
        n = rng.randrange(len(TEXTS))
        text = TEXTS[n] if rng.random() < 0.9 else f"{TEXTS[n]} and more oolong"
        created = rng.choice(
            ["2026-01-05T10:00:00+08:00", datetime(2026, 1, 6, tzinfo=UTC), 1767225600, None]
        )
        score = rng.choice([rng.random(), 1, None, float("nan"), float("inf")])
        return {"id": f"{owner}-{n}", "memory": text, "user_id": owner, "created_at": created, "score": score}

    def hits(owner):
        found = [memory(owner if rng.random() < 0.95 else "eve") for _ in range(rng.randrange(6))]
        return rng.choice(
            [
                {"results": found},
                [each | {"metadata": {"kind": "habit", "scope": "user"}} for each in found],
                [each["memory"] for each in found],
                [{"id": each["id"]} for each in found],
                [{"id": n, "text": each["memory"]} for n, each in enumerate(found)],
            ]
        )

    @memobs.recall
    def search(query, user_id):
        if rng.random() < 0.05:
            raise TimeoutError("no oolong today")
        return hits(user_id)

    @memobs.assemble
    def build(query, user_id):
        found = [hit for _ in range(rng.randrange(3)) for hit in _listed(search(query, user_id))]
        kept = found[::2]
        texts = [hit if isinstance(hit, str) else hit.get("memory") or hit.get("text") or "" for hit in kept]
        return rng.choice([[hit for hit in kept if isinstance(hit, dict)], "\n".join(t[:200] for t in texts)])

    @memobs.decision
    def remember(text, user_id):
        if rng.random() < 0.05:
            raise ValueError("the oolong was refused")
        one, other = memory(user_id), memory(user_id)
        choices = [
            {"op": "ADD", "id": one["id"], "text": one["memory"], "reason": "oolong is new"},
            {"op": "ADD", "text": one["memory"], "replaces": [other["memory"]]},
            {"op": "UPDATE", "id": one["id"], "text": other["memory"], "before": one["memory"]},
            {"op": "UPDATE", "text": other["memory"], "before": one["memory"]},
            {"op": "ADD", "id": one["id"], "text": one["memory"], "replaces": other["id"], "kind": "fact"},
            {"op": "DELETE", "id": one["id"], "cause": "requested"},
            {"op": "DELETE", "cause": "bulk"},
            {"op": "NOOP", "cause": "duplicate"},
            {"status": "pending"},
        ]
        return rng.sample(choices, rng.randrange(3))

    with outlet.diverted(events.append):
        for n in range(turns):
            owner, query = rng.choice(owners), rng.choice(["which oolong?", "喝什么茶 oolong", "", None])
            tags = {"variant": rng.choice("ab")}
            with memobs.turn(f"t{n}", owner=owner, tags=tags) as turn, suppress(TimeoutError, ValueError):
                rng.choice([search, build])(query, owner)
                remember("I like oolong", owner)
                turn.outcome(success=rng.choice([True, False, None]), answer="Try oolong")
            if n % 10 == 0:
                found = _listed(hits(owner))
                memobs.record_recall(query, found, found[:1], 12, 0.25, owner=owner, event_id=f"e{n % 50}")
                memobs.record_inventory(_listed(hits(owner)), n % 20 == 0, owner=owner, system="other")
    return sorted(events, key=lambda event: event.origin.at)


def _listed(result):
    return result["results"] if isinstance(result, dict) else result
