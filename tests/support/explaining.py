"""Recording short histories minute by minute, and asking about them."""

import json

from typer.testing import CliRunner

import memobs
from memobs.cli.app import app
from memobs.core.discovery import modules_in
from memobs.explain import lookup
from memobs.explain.story import story_of
from memobs.store.engines.text_match import TextMatch

START = 1_767_225_600  # 2026-01-01T00:00:00Z

MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)"> [bold]{{ 7*7 }}[/bold] `code`'
CONTROLS = "\x1b[2J\x1b]0;title\x07\r\u202e"


def at(minute):
    return START + 60 * minute


def write(minute, op, id=None, text=None, owner="ana", **more):
    memobs.record_decision(op, id, text, owner=owner, at=at(minute), **{"event_id": f"w{minute}"} | more)


def ask(minute, hits=(), owner="ana", query="What do I like?", **more):
    """Records the turn ``t<minute>``. *hits* are texts by id."""
    shaped = [{"id": id, "text": text} for id, text in hits.items()] if isinstance(hits, dict) else hits
    memobs.record_recall(query, shaped, owner=owner, at=at(minute), **{"turn": f"t{minute}"} | more)


def verdict(store, turn, expected, owner=None):
    db = store.db
    with db.reading():
        return story_of(db, lookup.turn(db, turn, owner), TextMatch(expected), owner).verdict


def run(store, *arguments, input=None):
    """What a command prints. It runs in this process, so bad input raises `MemobsError`."""
    modules_in("memobs.cli.commands")
    assert store.db
    done = CliRunner().invoke(app, [*arguments, "--db", store.location], input, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def run_json(store, *arguments):
    return json.loads(run(store, *arguments, "--json"))
