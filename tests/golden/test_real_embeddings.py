import pytest

from tests.support import generated_sets
from tests.support.regressions import CHANGES, verdict_after


@pytest.mark.parametrize("listed", [True, False], ids=["with a listing", "search alone"])
@pytest.mark.parametrize("change", CHANGES)
def test_the_gate_names_the_right_remedy_on_locomo(change, listed):
    verdict, causes = verdict_after(change, 0, listed), CHANGES[change][2]
    assert (verdict.passed, [remedy.cause for remedy in verdict.remedies]) == (not causes, causes)
    if listed and causes:
        assert {miss.stage for miss in verdict.misses.values()} == {"ranked_too_low"}


def test_a_generated_sets_gate_agrees_with_the_labelled_one_on_locomo():
    found = generated_sets.outcomes(1)
    for kind in ("message", "keywords"):
        assert found["Nothing"][kind][0]
        assert sum(each[kind][0] != each["labelled"][0] for each in found.values()) <= 1
    assert sum(not each["labelled"][0] for each in found.values()) >= 7
