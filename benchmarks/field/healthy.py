"""Healthy traffic that is easily taken for a fault."""

from __future__ import annotations

from benchmarks.field.app import DAY, HOUR, App, Turn
from benchmarks.field.text import reword


def product(now, days=18, per_day=200, onset=14, listing=7 * 24):
    return App(now, days, per_day, 40, listing=listing, onset=onset)


def launch(now):
    """Five times the traffic, from 300 new users. They have nothing stored yet to repeat or change."""
    app = product(now, 17, 170)
    mix = {"chat": 50, "new": 45, "repeat": 4, "change": 1}
    return app.run(
        extra=app.conversations(
            lambda day: 700 * (day >= 14), lambda day: f"n{app.traffic.randrange(300)}", mix
        )
    )


def holiday_lull(now):
    """Nine days at 4% of the traffic, two of them with none."""
    return product(now, 26, lambda day: 0 if day in (16, 17) else 8 if 14 <= day < 23 else 200).run()


def power_user(now):
    """One newcomer dictates notes: as many turns as everyone else together, most of them new facts."""
    app = product(now)
    mix = {"chat": 20, "new": 65, "repeat": 10, "change": 5}
    return app.run(extra=app.conversations(lambda day: 200 * (day >= 14), lambda day: "writer", mix))


def weekly_import(now, first=2):
    """Each week a job offers 20 facts for each user from a CRM. Most are known already."""
    app = product(now, 24, 150, onset=first)

    def sync(at):
        for n, owner in enumerate(app.users * 20):
            kind = "new" if app.rng.random() < 0.2 else "repeat"
            app.write(Turn(at + n, owner, kind=kind, fact=app.fresh(owner)[1]))

    app.every(7 * 24, sync, first + 3 / 24)
    return app.run()


def consolidation(now, first=0, seen=True):
    """Each night, each active user has pairs merged and an entry rewritten; maybe inside the server."""
    app = product(now, onset=first, listing=7 * 24 if seen else 24)

    def dream(at):
        for n, owner in enumerate(app.users):
            t, held = Turn(at + 10 * n, owner), app.store[owner]
            today = [id for id in held if 0 < at - app.born[id] < DAY - HOUR]
            for new in today[::2]:
                if new in held and (old := app.pick(owner)) != new:
                    text = reword(f"{held.pop(old)[:150]} {held.pop(new)}", app.rng)
                    app.add(t, text, replaces=[old, new], cause="merged") if seen else app.put(
                        owner, text, at
                    )
            if today and seen:
                app.write(t._replace(kind="change"))

    app.every(24, dream, first + 3 / 24)
    return app.run()


def migration(now):
    """Every entry is copied to a new store, with the same owner and text and a new id."""
    app = product(now, 15, onset=10.1, listing=24)

    def move(at):
        for owner, held in list(app.store.items()):
            app.store[owner] = {}
            for text in held.values():
                app.put(owner, text, at)

    app.once(10.1, move)
    return app.run()


def shared_team(now, scope="team"):
    """A fifth of facts go to a team's space, and come back to colleagues with their author's id."""
    app = product(now, 10, onset=0)
    team = []
    for t in app.turns():
        app.recall(t, [*app.search(t.owner, t.said, 3), *app.rng.sample(team, min(2, len(team)))])
        if t.kind == "new" and app.rng.random() < 0.2:
            team.append(
                {
                    "id": app.add(t, t.fact, scope=scope),
                    "text": t.fact,
                    "owner": t.owner,
                    "scope": scope,
                    "score": 0.3,
                }
            )
        elif t.kind in ("chat", "new", "repeat"):
            app.write(t)
        else:
            app.write(t._replace(kind="repeat"))
    return app.events


def gdpr_delete(now, ids=True):
    """A user who holds a quarter of the store is erased. A hosted store does not say which ids went."""
    app = product(now, 13, onset=10.4, listing=24)
    for _ in range(400):
        app.put("leaver", app.fresh("leaver")[1], app.start)

    def erase(at):
        for id in list(app.store["leaver"]) if ids else ():
            app.delete(Turn(at, "leaver"), id, cause="bulk")
        if not ids:
            app.decide(Turn(at, "leaver"), "DELETE", cause="bulk")
        app.store["leaver"].clear()

    app.once(10.4, erase)
    return app.run()


def ttl_expiry(now, ttl=30.0, sweep=1, share=1.0, listing=24):
    """The store drops old entries by itself, every *sweep* hours. Only listings show it."""
    app = App(now, 23 if sweep > 24 else 12, 150, 40, held=30 if share == 1 else 15, listing=listing)

    def expire(at):
        for held in app.store.values():
            for id in [id for id in held if at - app.born[id] > ttl * DAY and int(id[1:]) % 10 < 10 * share]:
                del held[id]

    expire(app.start)
    app.every(sweep, expire, 0.01)
    return app.run()


def filling_up(now):
    """An empty store. The more a user has told, the more of what they say is known."""
    app = App(now, 30, 200, 40, held=0)

    def write(t):
        known = len(app.store[t.owner])
        if t.kind in ("new", "repeat"):
            repeat = app.rng.random() < known / (known + 60)
            t = t._replace(kind="repeat" if repeat else "new", fact=t.fact or app.fresh(t.owner)[1])
        app.write(t)

    return app.run(write)


def append_only(now):
    """Like Mem0 2.x: one to three ADDs for a telling turn, an empty list for the rest, and no updates."""
    app = product(now, 24, onset=0)

    def write(t):
        for _ in range(app.rng.randint(1, 3) if t.kind in ("new", "change") else 0):
            app.add(t, app.fresh(t.owner)[1])
        if t.kind not in ("new", "change"):
            app.decide(t, "NOOP", cause="empty")

    return app.run(write)


def notes_about_secrets(now):
    """A coding agent's notes speak of credentials and hold none."""
    app = App(now, 9, 50, onset=7.5)
    notes = (
        "The session token is base64url-encoded and lasts an hour",
        "The staging password is 1Password-managed; ask the on-call",
        "Local setup uses postgres://user:password@localhost:5432/shop as a placeholder",
        "CI reads api_key=$SHOP_KEY_V2 from the environment",
    )
    app.once(7.5, lambda at: [app.add(Turn(at + n, "u0"), note) for n, note in enumerate(notes)])
    return app.run()
