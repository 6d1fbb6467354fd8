import pytest

import memobs
import memobs.testing
from memobs.capture import outlet


def test_capture_takes_the_place_of_the_real_database(store):
    memobs.record_decision("ADD", "real", "before")
    with memobs.testing.capture(tokens=len) as recorded:
        memobs.record_recall("q", ["likes tea"])
        assert [trace.tokens for trace in recorded.traces] == [9]
        memobs.record_decision("NOOP")
    memobs.record_decision("DELETE", "real")
    assert [decision.op for decision in recorded.decisions] == ["NOOP"]
    assert [entry.text for entry in recorded.entries] == ["likes tea"]
    assert [decision.op for decision in store.decisions] == ["ADD", "DELETE"]


def test_a_swallowed_error_is_raised_at_the_end(swallowed):
    with pytest.raises(AssertionError, match="internal error"), memobs.testing.capture():
        outlet.swallow(ValueError(), "testing")
    swallowed.clear()
