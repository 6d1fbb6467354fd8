import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs.tasks.grading import fama, token_f1
from tests.support import shared_data


def vectors(name):
    return [json.loads(line) for line in shared_data(f"reference/{name}.jsonl").read_text().splitlines()]


def test_f1_is_what_locomos_own_scorer_gives():
    rows = vectors("locomo_f1")
    ours = [token_f1(row["prediction"], str(row["answer"]), str(row["category"])) for row in rows]
    assert len(rows) == 63
    assert ours == pytest.approx([row["f1"] for row in rows], abs=1e-12)


def test_fama_is_what_memoras_own_scorer_gives():
    def met(row, kind):
        return [n < row[f"{kind}_correct"] for n in range(row[f"{kind}_total"])]

    rows = vectors("fama")
    ours = [fama(met(row, "memory_presence"), met(row, "forgetting_absence")) for row in rows]
    assert len(rows) == 22
    assert ours == pytest.approx([row["fama"] for row in rows], abs=1e-12)


@given(st.text(), st.text())
def test_f1_is_a_symmetric_share(one, other):
    assert 0 <= token_f1(one, other) == token_f1(other, one) <= 1


@given(st.lists(st.booleans(), min_size=1), st.lists(st.booleans()))
def test_one_more_stale_fact_never_raises_fama(presence, forgetting):
    assert 0 <= fama(presence, [*forgetting, False]) <= fama(presence, [*forgetting, True]) <= 1
    assert (fama(presence, forgetting) == 1) is all(presence + forgetting)
