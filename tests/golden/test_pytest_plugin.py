from pathlib import Path

from memobs.golden.baseline import SetBaseline
from memobs.golden.contents import StoreContents
from memobs.golden.runner import Runner
from memobs.golden.set_file import SetFile
from memobs.targets.loading import as_target
from tests.support import python

PLUGIN = "memobs.golden.pytest_plugin"
MODULE = "memobs.golden.pytest_plugin"
TEST = """
    import pytest

    @pytest.fixture
    def search():
        return lambda query, k: {{"tea": ["m1"], "home": ["x", "y", "m2"], "pet": []}}[query][:k]

    @pytest.mark.golden_set({})
    def test_recall(golden_case, search):
        golden_case.check(search)
"""
SET = [{"id": q, "query": q, "expected": f"m{i}"} for i, q in enumerate(["tea", "home", "pet", "raises"], 1)]


def run_pytest(write, arguments, expect):
    Path("suite").mkdir(exist_ok=True)
    write("suite/set.jsonl", SET)
    write("suite/test_recall.py", TEST.format(arguments))
    options = ["-p", PLUGIN, "-v", "--strict-markers", "suite"]
    return python("-m", "pytest", *options, expect=expect, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).stdout


def test_each_case_is_a_test_and_a_baselines_misses_are_expected(write):
    golden_set = SetFile(write("set.jsonl", SET)).read()
    before = Runner(as_target(lambda query: ["m1", "m2"]), 2).run(golden_set)
    SetBaseline.of(before, StoreContents()).write(Path("baseline.json"))

    output = run_pytest(write, "'set.jsonl', k=2, baseline='../baseline.json'", expect=1)
    for outcome in ("[tea] PASSED", "[home] FAILED", "[pet] XFAIL", "[raises] FAILED"):
        assert outcome in output
    assert "set.jsonl:2: 'home': no expected memory came back\nranked too low" in output
    assert "was written at k=2" in run_pytest(write, "'set.jsonl', baseline='../baseline.json'", expect=2)


def test_a_set_that_cannot_be_read_is_one_message(write):
    output = run_pytest(write, "'gone.csv'", expect=2)
    assert "gone.csv: No such file" in output
    assert "MemobsError" not in output


def test_importing_the_plugin_loads_nothing_heavy():
    code = f"import sys, pytest, memobs; had = set(sys.modules); import {MODULE}; "
    code += "print(*sorted(set(sys.modules) - had))"
    assert python("-c", code).stdout.split() == ["memobs.golden", MODULE]
