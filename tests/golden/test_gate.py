from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from memobs import MemobsError
from memobs.gates import Gate
from memobs.golden.baseline import SetBaseline
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.contents import read_contents
from memobs.golden.gate import SetVerdict
from memobs.golden.reports import as_json, as_junit, as_markdown
from memobs.golden.runner import Runner
from memobs.targets.loading import Target

CASES = [Case(f"q{i}", f"c{i}", expected=(f"m{i}",), forbidden=("old",)) for i in range(10)]


def memories(*ids):
    return [{"id": id, "text": f"text of {id.removeprefix('new-')}"} for id in ids]


STORE = memories(*(f"{kind}{i}" for kind in "mx" for i in range(10)))


def judge(answers=None, *, listing=None, cases=CASES, k=3, baseline=None, **limits):
    """Unless *answers* has a list of ids or a function for its number, query i gets mi and then xi."""

    def search(query, owner, k):
        i = int(query[1:])
        answer = (answers or {}).get(i, [f"m{i}", f"x{i}"])
        return memories(*(answer() if callable(answer) else answer))[:k]

    runner = Runner(Target(search, listing and (lambda owner: listing)), k)
    contents = read_contents(cases, runner)
    run = runner.run(GoldenSet.of("set", cases))
    return SetVerdict(run, Gate(baseline=baseline, **limits), runner, contents), contents


def against_baseline(answers=None, *, before=None, listing=None, **options):
    verdict, contents = judge(before, listing=listing and STORE)
    SetBaseline.of(verdict.run, contents).write(Path("baseline.json"))
    return judge(answers, listing=listing, baseline=SetBaseline.read(Path("baseline.json")), **options)[0]


def causes(verdict):
    return [remedy.cause for remedy in verdict.remedies]


def test_an_unchanged_run_passes_with_its_known_misses():
    verdict = against_baseline({0: []}, before={0: []})
    assert (verdict.passed, verdict.remedies) == (True, [])
    assert "text of" not in Path("baseline.json").read_text()


def test_a_lost_case_fails_even_when_another_makes_up_for_it():
    verdict = against_baseline({1: []}, before={0: []})
    assert not verdict.passed
    assert (verdict.regression.flips.lost, verdict.regression.flips.gained) == (["c1"], ["c0"])
    assert "could be chance" in verdict.notes[-1]


def test_allowed_flips_do_not_fail_through_the_means():
    assert against_baseline({0: [], 1: []}, max_flips=2).passed
    assert not against_baseline({0: [], 1: [], 2: []}, max_flips=2).passed


def test_a_case_that_passes_when_asked_again_is_noise():
    verdict = against_baseline({0: iter([[], ["m0"]]).__next__})
    assert (verdict.passed, verdict.regression.unstable) == (True, ["c0"])


def test_a_forbidden_memory_gets_no_second_chance_and_no_allowance():
    verdict = against_baseline({0: iter([["m0", "old"], ["m0"]]).__next__}, max_flips=5)
    assert (verdict.passed, causes(verdict)) == (False, ["stale"])


def test_a_new_or_edited_case_must_pass_and_is_no_regression():
    cases = [replace(CASES[0], expected=("other",)), *CASES[2:], Case("q11", "new", expected=("none",))]
    verdict = against_baseline(cases=cases)
    (failure,) = verdict.failures
    assert failure.startswith("2 of those added or edited since the baseline failed")
    assert against_baseline(cases=[*CASES[1:], replace(CASES[0], id="new")]).passed
    assert "1 added, 1 removed, 1 edited" in verdict.notes[-1]
    assert "changed entirely" in against_baseline(cases=cases[:1]).failures[0]


@pytest.mark.parametrize("k", [2, 4])
def test_a_changed_k_fails_whatever_the_scores(k):
    assert against_baseline(k=k).failures == [
        f"k has changed from 3 at the baseline to {k}; restore it, or --update-baseline."
    ]


def test_an_error_fails_the_gate_and_is_neither_a_flip_nor_a_removal():
    verdict = against_baseline({0: lambda: 1 / 0})
    assert verdict.failures == ["The target failed on 1 of 10 cases."]
    assert verdict.regression.flips[1:] == ([],) * 5


def test_each_miss_is_explained():
    answers = {0: ["x0", "x1", "x2", "x3", "m0"], 1: [], 2: [], 3: ["new-m3"]}
    listing = [memory for memory in STORE if memory["id"] != "m2"]
    misses = against_baseline(answers, listing=listing).misses
    assert [miss.stage for miss in misses.values()] == [
        "ranked_too_low",
        "ranked_too_low",
        "not_in_store",
        "id_changed",
    ]
    assert "rank 5" in misses["c0"].detail
    assert against_baseline(answers).misses["c2"].stage == "unknown"


def test_the_json_report_names_the_stage_of_each_miss():
    listing = [memory for memory in STORE if memory["id"] != "m1"]
    verdict = against_baseline({0: ["x0", "x1", "x2", "x3", "m0"], 1: []}, listing=listing)
    assert [(result["why"], result["reason"]) for result in as_json(verdict)["results"][:3]] == [
        ("ranked_too_low", "ranked too low: a deeper search has it at rank 5"),
        ("not_in_store", "not in the store"),
        (None, None),
    ]


def everywhere(*pattern):
    return {i: [id.format(i=i, other=(i + 1) % 10) for id in pattern] for i in range(10)}


JUNK = STORE + memories(*(f"j{i}" for i in range(10)))


@pytest.mark.parametrize(
    ("answers", "listing", "cause"),
    [
        (everywhere("x{i}"), None, "retrieval"),
        (everywhere("x{i}", "m{i}"), None, "retrieval"),
        (everywhere("x{other}", "x{i}"), JUNK, "retrieval"),
        (everywhere("j{i}", "x{i}"), STORE, "retrieval"),
        (everywhere("j{i}", "x{i}"), JUNK, "bloat"),
        (everywhere("j{i}", "x{i}"), None, "unknown"),
        (everywhere("m{i}", "x{i}", "j{i}"), None, "bloat"),
        (everywhere("x{i}", "new-x{i}"), None, "bloat"),
        (everywhere("x{i}"), STORE[10:], "missing"),
        (everywhere("new-m{i}", "new-x{i}"), None, "ids"),
    ],
)
def test_the_remedy_follows_the_evidence(answers, listing, cause):
    verdict = against_baseline(answers, listing=listing)
    assert (verdict.passed, causes(verdict)) == (False, [cause])


@pytest.mark.parametrize(
    ("limits", "wanted"),
    [
        ({"floors": {"hit_rate": 0.9, "precision": 0.45}, "ceiling": 0.1}, []),
        ({"floors": {"hit_rate": 0.91}}, ["retrieval"]),
        ({"floors": {"hit_rate": 0.9, "precision": 0.5}}, ["bloat"]),
        ({"floors": {"hit_rate": 1, "precision": 0.5}}, ["unknown"]),
        ({"ceiling": 0}, ["stale"]),
    ],
)
def test_floors(limits, wanted):
    verdict, _ = judge({0: ["old"]}, **limits)
    assert (verdict.passed, causes(verdict)) == (not wanted, wanted)


def test_a_floor_over_no_scored_case_fails():
    assert not judge(cases=[Case("q1")], floors={"hit_rate": 0})[0].passed


def test_a_score_that_any_ranking_would_get_is_warned_of():
    assert "k=20 covers the whole store" in judge(listing=STORE, k=20)[0].notes[0]
    assert "Every query returned the same" in " ".join(judge(everywhere("m0", "m1"))[0].notes)
    assert [note[:16] for note in judge(listing=STORE)[0].notes] == ["The set is small"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{}", "is not a baseline of `memobs golden run`"),
        ("<<<<<<< HEAD", "not valid JSON.*remove it and run with --update-baseline"),
        ('{"format": 2, "shape": "new"}', "has baseline format 2.*upgrade memobs"),
    ],
)
def test_a_baseline_that_cannot_be_read_is_refused(write, content, message):
    with pytest.raises(MemobsError, match=rf"^baseline\.json.*{message}"):
        SetBaseline.read(write("baseline.json", content))


def test_a_baseline_of_the_first_release_still_opens_and_still_matches():
    """Never write the sample again: users have committed files like it."""
    sample = SetBaseline.read(Path(__file__).with_name("baseline-1.json"))
    verdict, contents = judge({0: []}, listing=STORE, baseline=sample)
    assert (verdict.passed, len(verdict.regression.pairs)) == (True, 10)
    assert SetBaseline.of(verdict.run, contents).cases == sample.cases


def test_junit_fails_only_what_the_gate_does():
    verdict = against_baseline({0: [], 1: [], 2: lambda: 1 / 0}, before={0: []})
    suite = ElementTree.fromstring(as_junit(verdict)).find("testsuite")
    marked = {test.get("name"): test[0].tag for test in suite.iter("testcase") if len(test)}
    assert marked == {"c0": "skipped", "c1": "failure", "c2": "error", "gate": "failure"}
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["11", "2", "1", "1"]


def test_users_text_stays_text_in_reports():
    verdict, _ = judge(cases=[Case("q1", "<b>|\x1b\n[x](http://y) @ann\uffff", expected=("none",))])
    name = ElementTree.fromstring(as_junit(verdict)).find(".//testcase").get("name")
    assert name == "<b>|\\x1b\\n[x](http://y) @ann\ufffd"
    assert r"| \<b\>\|\\x1b\\n\[x\](http\://y) \@ann" in as_markdown(verdict)
