"""The overview shares the server's run of the checks, and says when that was."""

import pytest

import memobs
from memobs.core import clock
from memobs.files.config_file import Config
from memobs.health import findings, recent
from memobs.health.recent import RecentChecks
from memobs.store import NO_SYSTEM, Measure
from memobs.store.write.tally import Tally
from memobs.text.times import second
from tests.support.browser import serving
from tests.support.pages import fetch, texts
from tests.support.servers import eventually, get


def recall(store, owner):
    memobs.record_recall("q", [{"id": "m", "text": "Lives in Taipei", "owner": "ann"}], owner=owner)
    memobs.flush()


def heading(store, checks):
    return texts(fetch(store.location, "/", checks=checks), ".heading")[0]


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(recent, "_QUICK", 3600)


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setattr(recent, "_QUICK", 0)
    monkeypatch.setattr(recent, "_REST", 10**9)


def test_quick_checks_are_run_for_each_visit(store, quick):
    checks = RecentChecks(Config())
    recall(store, "ann")
    assert "No open findings" in heading(store, checks)
    recall(store, "bob")
    assert "1 open incident" in heading(store, checks)


def test_slow_checks_are_shown_with_the_time_of_their_run(store, slow, monkeypatch):
    checks, ran_at = RecentChecks(Config()), clock.now()
    recall(store, "ann")
    monkeypatch.setattr(clock, "now", lambda: ran_at)
    checks.get(store.db)
    monkeypatch.setattr(clock, "now", lambda: ran_at + 30 * clock.SECOND)
    recall(store, "bob")
    shown = heading(store, checks)
    assert "No open findings" in shown
    assert shown.endswith(f"as of {second(ran_at)} UTC")
    monkeypatch.setattr(recent, "_MAX_AGE", 0)
    assert "1 open incident" in heading(store, checks)


def test_the_page_and_a_scrape_share_one_run_of_slow_checks(store, slow, monkeypatch):
    recall(store, "bob")
    runs, current = [], findings.current
    monkeypatch.setattr(findings, "current", lambda *a, **k: runs.append(a) or current(*a, **k))
    with serving(store.location) as url:
        assert "1 open incident" in eventually(lambda: get(url)).text
        assert "memobs_incident_start_timestamp_seconds{" in get(f"{url}/metrics").text
    assert len(runs) == 1


def test_frequent_requests_do_not_keep_a_findings_time_from_being_stored(store, quick, monkeypatch):
    monkeypatch.setattr(recent, "_MAX_AGE", 1)
    recall(store, "ann")
    with serving(store.location) as url:
        eventually(lambda: get(url))
        recall(store, "bob")
        eventually(lambda: get(url) and store.db.query("SELECT 1 FROM finding_changes"), timeout=30)


def test_lost_events_are_shown_when_nothing_else_has_been_recorded(store):
    with store.db.writing():
        tally = Tally(store.db)
        tally.add(NO_SYSTEM, Measure.DROPPED, clock.now(), "invalid", 500)
        tally.save()
    page = fetch(store.location, "/")
    assert texts(page, "h1") == ["Nothing has been recorded yet"]
    assert "500" in texts(page, ".finding")[0]
