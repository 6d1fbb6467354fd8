"""The commands say the same of one history, whether it is in SQLite, in PostgreSQL or partly archived."""

import json
from pathlib import Path

from benchmarks.history import events, record
from memobs.core import clock
from tests.support.archive import command


def reports(db, commands):
    return {line: json.loads(command(*line.split(), "--json", "--db", db)) for line in commands}


def test_on_postgres_and_after_pruning(store, postgres, monkeypatch):
    now, url = clock.now(), postgres.new_database()
    monkeypatch.setattr(clock, "now", lambda: now)
    record(store.location, events(200, now, days=4))
    lasting = [
        "status",
        "check",
        "check --since 7d",
        "why turn turn-7",
        "why turn turn-7 --expect za",
        "memories",
    ]
    recent = ["turns", "turns --owner user-1 --outcome success", "why memory m-3", "memories never-used"]
    expected = reports(store.location, lasting + recent)
    assert all(expected.values())

    command("migrate", "--to", url)
    assert reports(url, lasting + recent) == expected
    assert "events" in command("prune", "--older-than", "1d", "--archive", "cold", "--db", url)
    assert reports(url, lasting) == {line: expected[line] for line in lasting}


def test_no_command_shows_the_password(postgres):
    url = postgres.new_database().replace("@", ":opensesame@") + "?sslpassword=opensesame"
    record(url, events(5, clock.now()))
    for line in ("doctor", "status", "metrics", "prune --older-than 1d --archive cold", "erase --owner x -y"):
        assert "opensesame" not in command(*line.split(), "--db", url)
    command("report", "--out", "report.html", "--db", url)
    assert "opensesame" not in Path("report.html").read_text()
