import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs.gates import Comparison, compare
from memobs.golden.baseline import CaseRecord
from memobs.golden.cases import Case
from memobs.golden.runner import CaseResult
from memobs.health.intervals import mean_of, percentile, share_of
from tests.support import module


@pytest.mark.parametrize(("hits", "n"), [(0, 5), (4, 5), (30, 30), (81, 263)])
def test_hits_and_misses_get_wilsons_interval(hits, n):
    wanted = module("scipy.stats").binomtest(hits, n).proportion_ci(method="wilson")
    assert share_of([1] * hits + [0] * (n - hits)) == pytest.approx((hits / n, *wanted, n))


@given(st.lists(st.floats(0, 1), min_size=1))
def test_an_interval_holds_its_mean_and_is_never_a_point(values):
    value, low, high, _ = share_of(values)
    assert 0 <= low <= value <= high <= 1
    assert low < high


@pytest.mark.parametrize("n", [10, 30, 100])
@pytest.mark.parametrize("population", [[0, 0.2, 0.2, 0.2, 0.4], [0, 0.25, 0.5, 1, 1, 1], [0] * 6 + [0.1, 1]])
def test_the_interval_of_graded_scores_covers_the_true_mean(population, n):
    chance, truth = random.Random(1), sum(population) / len(population)
    estimates = [share_of(chance.choices(population, k=n)) for _ in range(1000)]
    assert 0.92 <= sum(one.low <= truth <= one.high for one in estimates) / 1000 < 1


def test_amounts():
    assert mean_of([10, 20, 30]) == pytest.approx((20, 8.684, 31.316, 3), abs=0.001)
    assert percentile(range(1, 101), 0.95) == 95
    assert (share_of([]), mean_of([]), percentile([], 0.5)) == (None, None, None)


@pytest.mark.parametrize(("lost", "gained"), [(1, 0), (5, 0), (7, 3), (0, 2), (700, 640)])
def test_the_chance_of_the_flips_is_the_sign_tests(lost, gained):
    wanted = module("scipy.stats").binomtest(lost, lost + gained, alternative="greater").pvalue
    assert Comparison([], [""] * lost, [""] * gained, [], [], []).chance == pytest.approx(wanted)


def test_only_an_unedited_case_can_flip():
    def record(query, passed):
        return CaseRecord.of(CaseResult(Case(query), error=None if passed else "failed"))

    before = {"a": record("a", True), "b": record("b", False), "c": record("c", True), "d": record("d", True)}
    after = {
        "a": record("a", False),
        "b": record("b", True),
        "c": record("C", False),
        "e": record("e", False),
    }
    assert compare(before, after) == (["a", "b"], ["a"], ["b"], ["e"], ["d"], ["c"])
