"""What was decided long ago must still hold once it has passed out of the weeks that are replayed."""

from memobs.core.clock import SECOND
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.store import Acceptance
from memobs.store import findings as stored
from tests.support.traffic import day, decisions, load, people


def open_on(store, days):
    for number in days:
        findings.save_open(store.db, Config(), day(number))
    return [finding.check for finding in findings.current(store.db, Config(), day(days[-1])).findings]


def test_the_repair_of_a_drift_of_two_months_is_no_new_drift(store):
    periods = ((0, 14, 0.65), (14, 65, 0.4), (65, 79, 0.65))
    load(store, *(decisions(first, last, 150, people(50), noop) for first, last, noop in periods))
    assert open_on(store, [20, 60]) == ["noop_drift"]
    assert open_on(store, [64, 70, 75, 79]) == []


def test_an_acceptance_that_has_lapsed_stays_lapsed(store):
    def cut(number):
        write = {"type": "decision", "at": day(number) // SECOND, "id": f"m{number}"}
        return [
            write | {"op": "ADD", "text": "word " * 400},
            write | {"op": "UPDATE", "text": "as before", "at": write["at"] + 1},
        ]

    load(store, decisions(0, 90, 20, people(5)), *map(cut, [2, *range(70, 90)]))
    stored.accept(store.db, "default", "content_loss", Acceptance(day(3), day(2)))
    assert "content_loss" in open_on(store, [72, 80, 89.5])
