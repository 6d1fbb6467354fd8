"""A quick part of ``benchmarks/field``, on a seed that the defaults were not tuned on."""

import pytest

from benchmarks.field.app import App
from benchmarks.field.canary import Rollout, paged_after
from benchmarks.field.cases import CASES
from benchmarks.field.replay import run
from memobs.core.clock import SECOND
from tests.support.simulation import MONDAY

NOW = MONDAY / SECOND + 4.6 * 86_400
QUICK = (
    *("queued, then dropped", "wrong delete", "unscoped search", "frozen index", "Chinese recall"),
    *("capture hook dead", "launch", "power user", "migration", "TTL swept weekly", "notes about secrets"),
)


@pytest.mark.parametrize("name", QUICK)
def test_a_fault_is_named_and_healthy_traffic_pages_nobody(name):
    (case,) = (case for case in CASES if case.name == name)
    result = run(case, 201, NOW)
    assert result.verdict in (["named"] if case.checks else ["quiet", "warning"])
    assert {finding.check for finding in result.control} <= {"traffic_shift"}


def test_a_quiet_store_that_is_filling_pages_nobody_though_small_talk_hid_its_first_rise():
    (case,) = (case for case in CASES if case.name == "filling up")
    assert run(case, 12, MONDAY / SECOND + 5.3 * 86_400).verdict in ("quiet", "warning")


def test_a_canary_on_a_twentieth_of_the_traffic_pages_within_a_day(monkeypatch):
    monkeypatch.setattr(App, "seed", 201)
    hours, _, named = paged_after(NOW, Rollout(days_before=4, days_after=1))
    assert hours <= 24
    assert named == "release=v2.4, v2.4"
