"""Reported faults in what is written, kept and deleted."""

from __future__ import annotations

import json

from benchmarks.field.app import App, Turn
from benchmarks.field.text import noise, reword


def junk_store(now, fault=True):
    """One user, 32 days, about 10,000 entries: 2% worth keeping, 7% one invention, a third reworded."""
    app = App(now, 32, 80, held=0, listing=0)
    for t in app.turns():
        app.recall(t)
        if not fault:
            app.write(t)
            continue
        if t.kind == "repeat":
            app.write(t)
            continue
        for _ in range(app.rng.randint(2, 7)):
            old, roll = app.store[t.owner].get(app.pick(t.owner)), app.rng.random()
            if roll < 0.07:
                text = "User prefers to be reached by fax"
                app.add(t, text if app.rng.random() < 0.5 else reword(text, app.rng))
            elif old and roll < 0.19:  # Exact copies were part of 24% removed at first; half is assumed.
                app.add(t, old)
            else:
                app.add(t, reword(old, app.rng) if old and roll < 0.48 else app.fresh(t.owner)[1])
    return app.events


def feedback_loop(now, fault=True, verbatim=0.0):
    """A bank of 3,948 gains 2,800 in two hours: the model extracts again what each turn was given."""
    app = App(now, 4, 50, held=3900, k=70, onset=3 + 14 / 24)
    burst = [Turn(app.onset + n * 180, "u0", 3.6, f"b{n}", "b", "chat") for n in range(40)]
    for t in app.turns(burst):
        hits = app.recall(t)
        app.append(t)
        for hit in hits if fault and t.conversation == "b" else ():
            app.add(t, hit["text"] if app.rng.random() < verbatim else reword(hit["text"], app.rng))
    return app.events


def heartbeat_noise(now, fault=True):
    """13% of captures are noise: 5% wrappers, 7% two fixed replies. At a sixth of the reporter's 27,340."""
    app = App(now, 20, 75, held=0, listing=0)
    for t in app.turns():
        app.recall(t)
        for _ in range(3):
            roll, text = app.rng.random(), app.fresh(t.owner)[1]
            if roll < 0.13 and not fault:
                continue
            if roll < 0.071:
                text = "Assistant: PULSE_FINE" if roll < 0.037 else "Assistant: NOTHING_TO_SAY"
            elif roll < 0.13:
                text = json.dumps({"envelope": noise(app.rng, 12), "channel": "chat", "sent": int(t.at)})
            app.add(t, text)
    return app.events


def reworded_duplicates(now, fault=True):
    """An archive with no deduplication: a favourite fact is inserted again in other words."""
    app = App(now, 42, 50, held=60)
    favourites = list(app.store["u0"].values())
    for t in app.turns():
        app.recall(t)
        app.append(t)
        if fault and t.kind == "repeat":
            app.add(t, reword(app.rng.choice(favourites), app.rng))
    return app.events


def success_nothing_stored(now, fault=True):
    """From installation every add answers with an empty list, and every search too."""
    app = App(now, 14, 40, held=0)
    return app.run(lambda t: app.decide(t, "NOOP", cause="empty") if fault else app.write(t))


def llm_failure_as_noop(now, fault=True):
    """After a configuration change the model's calls fail, and add returns an empty list."""
    app = App(now, 30, 60, onset=21)
    return app.run(
        lambda t: app.decide(t, "NOOP", cause="empty") if fault and app.broken(t) else app.write(t)
    )


def queued_then_dropped(now, fault=True, share=0.35):
    """Every write says "queued". Long episodes (a third, assumed) never arrive, for three weeks."""
    app = App(now, 31, 45, held=60, onset=10, listing=24)
    for t in app.turns():
        app.recall(t)
        if t.kind == "new":
            app.decide(t, None, status="pending", text=t.said)
            if not (app.rng.random() < share and fault and app.broken(t)):
                app.put(t.owner, t.fact, t.at)
    return app.events


def phantom_add(now, fault=True, users=30, per_day=300):
    """The insert fails for 8% of facts (assumed), and the caller is told ADD."""
    app = App(now, 9, per_day, users, onset=5, listing=24)
    for t in app.turns():
        app.recall(t)
        id = app.write(t)
        if id and app.rng.random() < 0.08 and fault and app.broken(t):
            del app.store[t.owner][id]
    return app.events


def wrong_delete(now, fault=True):
    """A contradiction deletes the old fact and stores nothing. It is so from the first day."""
    app = App(now, 12, 200, 30)

    def write(t):
        if fault and t.kind == "change" and (old := app.pick(t.owner)):
            return app.delete(t, old)
        return app.write(t)

    return app.run(write)


def unrelated_retired(now, fault=True):
    """18 episodes a day of 8 facts each; 41% of facts end up invalidated, several at a time."""
    app = App(now, 14, 60, held=0)
    for t in app.turns():
        app.recall(t)
        if t.kind == "new":
            for _ in range(8):
                app.add(t, app.fresh(t.owner)[1])
            app.write(t._replace(kind="repeat"))
            if app.rng.random() < (0.47 if fault else 0.3):
                for _ in range(app.rng.randint(6, 8) if fault else 1):
                    app.delete(t, app.pick(t.owner), cause="superseded")
    return app.events


def wiped_by_repair(now, fault=True):
    """A repair leaves 10,000 of 67,580. At a tenth of the size."""
    app = App(now, 2, 20, held=6_758, listing=0, onset=1.6)
    app.once(0, app.list)
    if fault:
        app.once(1.6, lambda at: app.store.update(u0=dict(list(app.store["u0"].items())[:1_000])))
    app.once(1.61, app.list)
    return app.run(app.append)


def deleted_still_recalled(now, fault=True, ids=False):
    """A hosted delete_all answers with a message and no ids. The listing is empty, and searches are not."""
    app = App(now, 12, 150, 30, onset=8.5, listing=24)
    ghosts = []

    def erase(at):
        ghosts.extend(app.search("u3", "", k=99))
        for id in list(app.store["u3"]) if ids else ():
            app.delete(Turn(at, "u3"), id, cause="bulk")
        if not ids:
            app.decide(Turn(at, "u3"), "DELETE", cause="bulk")
        app.store["u3"].clear()

    app.once(8.5, erase)
    for t in app.turns():
        app.recall(t, app.rng.sample(ghosts, 5) if fault and ghosts and t.owner == "u3" else None)
        app.write(t)
    return app.events


def delete_all_stops_at_100(now, fault=True):
    """An erasure request for a user with about 150 entries removes 100 and reports success."""
    app = App(now, 12, 150, 30, held=40, onset=8.5, listing=48)
    while len(app.store["u9"]) < 135:
        app.put("u9", app.fresh("u9")[1], app.start)
    app.once(
        8.5,
        lambda at: [
            app.delete(Turn(at, "u9"), i, cause="bulk")
            for i in list(app.store["u9"])[: 100 if fault else None]
        ],
    )
    return app.run()


def secret_stored(
    now, fault=True, wording="Audit summary: the Azure AD client secret `{}` was found in a deploy script."
):
    """A session summary quotes a client secret (made up here). The control holds 140 harmless hashes."""
    app = App(now, 9, 30, held=300, onset=7.5)
    secret = f"{noise(app.rng, 3)}8Q~{noise(app.rng, 34)}"
    for n in range(140):
        app.put("u0", f"Checksum of bundle {n} is sha256 {noise(app.rng, 64, '0123456789abcdef')}", app.start)
    app.once(7.5, lambda at: app.add(Turn(at, "u0"), wording.format(secret if fault else "see the vault")))
    return app.run(app.append)


def update_eats_the_file(now, fault=True):
    """Adding one note rewrites the memory file, and nine tenths of it give way to a placeholder."""
    app = App(now, 28, 50, held=0, onset=21)
    app.mix = {"chat": 97, "new": 3}
    lines = [app.fresh("u0")[1] for _ in range(120)]
    app.put("u0", "\n".join(lines), app.start, "notes.md")
    for t in app.turns():
        before = app.store["u0"]["notes.md"]
        if t.id.endswith("-0"):
            app.recall(t, [{"id": "notes.md", "text": before}])
        if t.kind == "new":
            lines.append(t.fact)
            if fault and app.broken(t):
                lines, fault = [*lines[:12], t.fact, "(everything else as before)"], False
            app.put("u0", text := "\n".join(lines), t.at, "notes.md")
            app.decide(t, "UPDATE", id="notes.md", text=text, before=before)
    return app.events


def update_drops_owner(now, fault=True):
    """An update nulls the row's user id, so its owner never sees it again. The table still lists it."""
    app = App(now, 12, 150, 30, listing=48)
    for t in app.turns():
        app.recall(t)
        app.write(t)
        if fault and (last := app.events[-1]).get("op") == "UPDATE":
            app.store[None][last["id"]] = app.store[t.owner].pop(last["id"])
    return app.events


def written_under_another_id(now, fault=True):
    """Facts are saved under the service account, and searched for under the signed-in user."""
    app = App(now, 14, 100, 8, held=0)
    return app.run(lambda t: app.append(t._replace(owner="svc-agent") if fault else t))


def capture_hook_dead(now, fault=True):
    """Recall runs on every turn, and the write hook on one turn in 200, from installation."""
    app = App(now, 28, 90)
    return app.run(
        lambda t: app.append(t) if not fault else app.rng.random() < 0.005 and app.add(t, app.fresh("u0")[1])
    )


def stuck_queue(now, fault=True):
    """For three weeks from installation, 122 adds return an id and stay in the store's queue."""
    app = App(now, 21, 30, held=300, listing=24)
    app.mix = {"chat": 81, "new": 19}
    for t in app.turns():
        app.recall(t)
        if (id := app.append(t)) and fault:
            del app.store["u0"][id]
    return app.events
