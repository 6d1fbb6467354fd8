import json
import random
from pathlib import Path

import pytest

from memobs.golden.cases import Case, GoldenSet
from memobs.golden.runner import Runner
from memobs.golden.tuning import Tuning
from memobs.targets.loading import Target
from tests.support import cli

APP = """
def search(query, k, shift=0):
    n, wanted = int(query), (int(query) % 3 if int(query) else 9) + shift
    ids = [f"m{n}" if rank == wanted else f"x{rank}" for rank in range(k)]
    return [{"id": id, "text": "word " * 10, "score": 1 - rank / 20} for rank, id in enumerate(ids)]
def worse(query, k):
    return search(query, k, 99 * (int(query) % 2))
def distances(query, k):
    return [hit | {"score": -hit["score"]} for hit in search(query, k)]
"""


@pytest.mark.parametrize("seed", range(3))
def test_every_point_equals_a_run_at_its_settings_from_one_search_for_each_case(seed):
    rng, calls = random.Random(seed), []
    rankings = [
        [
            {"id": rng.randrange(12), "text": "word " * rng.randrange(9), "score": score}
            for score in sorted((rng.random() for _ in range(rng.randrange(9))), reverse=True)
        ]
        for _ in range(25)
    ]
    cases = GoldenSet.of("set", [Case(str(n), expected=tuple(map(str, range(n % 3)))) for n in range(25)])
    target = Target(lambda query, owner, k: calls.append(query) or rankings[int(query)][:k])
    points = Tuning(cases, Runner(target, 6)).points
    assert (len(calls), len(points)) == (25, 60)
    for point in points:
        means = Runner(target, point.k, min_score=point.min_score).run(cases).summary.metrics
        assert point[2:5] == pytest.approx((means["hit_rate"], means["precision"], means["tokens"]))


@pytest.fixture
def tune(write):
    write("app.py", APP)
    write("set.jsonl", [{"query": str(n), "expected": f"m{n}"} for n in range(60)])
    return lambda *options, **more: cli("golden", "tune", "set.jsonl", *options, **more)


def test_it_recommends_the_cheapest_that_is_as_good_or_the_best_within_a_budget(tune, store):
    report = json.loads(tune("--target", "app:search", "--json", "--out", "curve.html").stdout)
    point = report["recommended"]
    assert (point["k"], point["hit_rate"], max(p["hit_rate"] for p in report["points"])) == (3, 59 / 60, 1)
    assert "k=3" in Path("curve.html").read_text()
    assert "Recommended: k=2." in tune("--target", "app:search", "--budget", point["tokens"] - 1).stdout
    assert "no setting is within" in tune("--target", "app:search", "--budget", 0, expect=2).stderr
    run = cli("golden", "run", "set.jsonl", "--target", "app:search", "--min-score", "0.95", "--json")
    assert json.loads(run.stdout)["metrics"]["hit_rate"] == 39 / 60


def test_two_targets_are_compared_case_by_case(tune):
    both = "--target", "app:search", "--target", "app:worse", "--no-store"
    flips = json.loads(tune(*both, "--json").stdout)["comparison"]
    assert (len(flips["lost"]), flips["gained"]) == (30, [])
    assert "app:search finds more" in tune(*both).stdout


def test_distances_get_no_threshold(tune):
    report = json.loads(tune("--target", "app:distances", "--no-store", "--json").stdout)
    assert {point["min_score"] for point in report["points"]} == {None}
