"""Reported faults in what is recalled and injected."""

from __future__ import annotations

import heapq

from benchmarks.field.app import App, Turn


def stale_beside_current(now, fault=True):
    """An add-only store keeps the old employer beside the new one, and ranks it first."""
    app = App(now, 35, 60)
    topics = {
        "works at": "Orbel Tavix Quenby Marlo",
        "lives in": "Graz Porto Tartu Leeds",
        "drives a": "Fiat Kia Saab Seat",
    }
    known = {topic: [app.put("u0", f"User {topic} {v.split()[0]}", app.start)] for topic, v in topics.items()}
    for t in app.turns():
        topic = app.rng.choice([*topics])
        ids, values, hits = known[topic], topics[topic].split(), app.search(t.owner, t.said)
        if app.rng.random() < 0.15:
            hits[: len(ids)] = [
                {"id": i, "text": app.store["u0"][i], "score": 0.95 - n / 99} for n, i in enumerate(ids)
            ]
        app.recall(t, hits)
        if t.kind == "change" and len(ids) < 4 and app.rng.random() < 0.1:
            text = f"User now {topic} {values[len(ids)]}"
            ids.append(app.add(t, text)) if fault else known.update({topic: [app.add(t, text, replaces=ids)]})
            for id in () if fault else ids:
                del app.store["u0"][id]
        else:
            app.append(t, noops=True)
    return app.events


def cross_user(now, fault=True):
    """An underscore in one name matches another's hyphen. Each hit carries its namespace."""
    app = App(now, 7, 150, 30)
    for t in app.turns():
        hits = [{**hit, "owner": t.owner} for hit in app.search(t.owner, t.said)]
        if fault and t.owner == "u12":
            app.events.onset = t.at if app.events.onset == app.start else app.events.onset
            hits[3:] = [{**hit, "owner": "u13"} for hit in app.search("u13", t.said, 2)]
        app.recall(t, hits)
        app.write(t)
    return app.events


def bad_scores(now, fault=True, inverted=False):
    """After an upgrade every score is 1.0; or a distance passes for a similarity, and the worst come back."""
    app = App(now, 28, 60, onset=21)
    for t in app.turns():
        hits = app.search(t.owner, t.said, 20)
        if fault and app.broken(t):
            hits = [{**h, "score": round(1 - h["score"], 3) if inverted else 1.0} for h in hits[::-1]]
        app.recall(t, hits[:5])
        app.write(t)
    return app.events


def embedding_change(now, fault=True, garbage=False):
    """Queries have 3,072 dimensions and the index has 300: nothing comes back, or chance hits do."""
    app = App(now, 30, 40, onset=21)
    for t in app.turns():
        hits = None
        if fault and app.broken(t):
            hits = (
                [{**h, "score": round(h["score"] - 0.27, 3)} for h in app.search(t.owner, "")]
                if garbage
                else []
            )
        app.recall(t, hits)
        app.write(t)
    return app.events


def always_empty(now, fault=True):
    """3,321 episodes, one more each turn, and a decay that lets none through."""
    app = App(now, 10, 60, held=3321, listing=30 * 24)
    for t in app.turns():
        app.recall(t, [] if fault else None)
        app.add(t, t.fact or app.fresh(t.owner)[1])
    return app.events


def token_blowup(now, fault=True, once=False):
    """From installation, 16,000 tokens or more in each call; or 1.4 million, once."""
    app = App(now, 21, 60, onset=18 if once else 0)
    for t in app.turns():
        tokens = app.rng.randint(600, 2000)
        if fault and app.broken(t):
            tokens, fault = (1_400_000, False) if once else (app.rng.randint(16_000, 22_000), True)
        app.recall(t, tokens=tokens)
        app.write(t)
    return app.events


def not_injected(now, fault=True, share=1.0):
    """From installation the host ignores the plugin's hook. The final prompt is observed."""
    app = App(now, 21, 50, k=10)
    for t in app.turns():
        app.recall(t, **({"injected": []} if app.rng.random() < share and fault else {}))
        app.write(t)
    return app.events


def chinese_recall(now, fault=True):
    """499 entries in two languages. A Chinese query (60%, assumed) has no tokens, from the first day."""
    app = App(now, 28, 60, held=300)
    topics = [
        "部署流程",
        "数据库备份",
        "周会安排",
        "报销规则",
        "登录问题",
        "旅行计划",
        "缓存策略",
        "发布清单",
    ]
    chinese = {
        topic: [app.put("u0", f"{topic}的第{n}条约定已经确认", app.start) for n in range(25)]
        for topic in topics
    }
    for t in app.turns():
        if app.rng.random() < 0.6:
            ids = app.rng.sample(chinese[topic := app.rng.choice(topics)], 5)
            hits = [
                {"id": id, "text": app.store["u0"][id], "score": 0.8 - n / 20} for n, id in enumerate(ids)
            ]
            app.recall(t._replace(said=f"我们之前怎么定的{topic}？"), [] if fault else hits)
        else:
            app.recall(t)
        app.append(t)
    return app.events


def file_over_200_lines(now, fault=True):
    """A memory file grows from 50 to about 221 lines in three months. Sessions load the first 200."""
    app = App(now, 90, 40, held=50, listing=7 * 24, onset=90)
    for t in app.turns():
        lines = [{"id": id, "text": text} for id, text in app.store["u0"].items()]
        if t.id.endswith("-0"):
            app.recall(t, lines, injected=[line["id"] for line in lines[: 200 if fault else None]])
        if len(lines) < 50 + t.day * 1.9:
            app.append(t)
        if len(lines) > 200:
            app.events.onset = min(app.events.onset, t.at)
    return app.events


def recall_timeouts(now, fault=True, share=0.075, onset=5):
    """140 prompts a day. After an update 7.5% of recalls time out, where none did."""
    app = App(now, 19, 140, onset=onset)
    for t in app.turns():
        if app.rng.random() < share and fault and app.broken(t):
            app.recall(t, [], status="error", latency=3.0)
        else:
            app.recall(t, latency=app.rng.uniform(0.7, 2.2))
        app.write(t)
    return app.events


def frozen_index(now, fault=True):
    """New notes are written and listed, but the index is never refreshed: only old ones come back."""
    app = App(now, 35, 60, held=300, onset=21)
    for t in app.turns():
        app.recall(t, app.search(t.owner, t.said, allow=lambda id: not fault or app.born[id] < app.onset))
        app.append(t)
    return app.events


def one_junk_hit_everywhere(now, fault=True):
    """Two copies of a three-word command top nearly every recall of three."""
    app = App(now, 28, 70, k=3, onset=14)
    junk = []
    app.once(
        14, lambda at: fault and junk.extend(app.add(Turn(at, "u0"), "Ship the probe") for _ in range(2))
    )
    for t in app.turns():
        hits = [hit for hit in app.search(t.owner, t.said) if hit["id"] not in junk]
        if app.rng.random() < 0.9:
            hits[:0] = [{"id": id, "text": "Ship the probe", "score": 0.88} for id in junk]
        app.recall(t, hits[:3])
        app.append(t)
    return app.events


def unscoped_search(now, fault=True):
    """The search ignores the user. Hits carry an id and a text, and no owner."""
    app = App(now, 10, 100, 4)
    for t in app.turns():
        pool = [hit for owner in (app.users if fault else [t.owner]) for hit in app.search(owner, t.said)]
        app.recall(t, heapq.nlargest(5, pool, key=lambda hit: hit["score"]))
        app.write(t)
    return app.events
