import json
import shutil
from pathlib import Path

import pytest

from memobs.golden.set_file import SetFile
from memobs.store.state import task_runs
from tests.support import ROOT, cli
from tests.support.llm import HttpError, ScriptedLLM

FRAGILE = """
import os, signal
from agent import Updating, answer as echo

def answer(question, memories):
    print("chatter")
    with open("asked", "a+") as log:
        log.write("x")
        if log.tell() == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        if log.tell() == 6:
            raise ConnectionError("the model is away")
    return echo(question, memories)
"""
STUCK = """
import time
from concurrent.futures import ThreadPoolExecutor

class Stuck:
    write = delete = lambda *_: None
    recall = lambda *_: []

    def list(self, owner):
        ThreadPoolExecutor().submit(time.sleep, 1000).result()
"""


@pytest.fixture(autouse=True)
def agent():
    shutil.copy(ROOT / "examples" / "task_agent.py", "agent.py")


def run(memory, *options, answer="agent:answer", **how):
    return cli(
        "eval", "run", "starter-en", "--memory", f"agent:{memory}", "--answer", answer, *options, **how
    )


def write_rows(*rows):
    Path("answers.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "answers.jsonl"


def test_a_run_is_stored_and_exported(any_store):
    report = json.loads(run("AppendOnly", "--json", "--system", "notes", "--db", any_store.location).stdout)
    (stored,) = task_runs.latest_runs(any_store.db)
    assert (stored.system, stored.suite, stored.judge, stored.judge_version) == (
        "notes",
        "starter-en",
        "strict",
        "3",
    )
    assert {name: getattr(stored, name) for name in report["metrics"]} == report["metrics"]
    assert task_runs.runs_between(any_store.db, "notes", 0, stored.finished_at + 1) == [stored]
    assert task_runs.failures_by_stage(any_store.db, stored.run_id) == report["stages"]
    by_category = {one.category: one.success for one in task_runs.by_category(any_store.db, stored.run_id)}
    assert by_category == {name: one["success"] for name, one in report["by_category"].items()}
    lines = cli("metrics", "--db", any_store.location).stdout.splitlines()
    (fama,) = [line for line in lines if line.startswith("memobs_task_fama_ratio{")]
    assert 'suite="starter-en"' in fama
    assert float(fama.split()[-1]) == stored.fama


def test_a_baseline_catches_a_memory_that_stops_forgetting():
    gate = ["--baseline", "baseline.json", "--no-store"]
    run("Updating", *gate, "--update-baseline", "--min-fama", "0.7")
    shown = run("AppendOnly", *gate, expect=1).stdout
    assert "Failed: 4 of 17 questions passed at the baseline and fail now." in shown
    assert "misled: it says 'Porto'" in " ".join(shown.split())
    assert not Path("memobs.db").exists()


def test_a_run_resumes_after_a_kill_and_after_an_error(store):
    Path("fragile.py").write_text(FRAGILE)
    run("Updating", answer="fragile:answer", expect=-9)
    assert task_runs.latest_runs(store.db) == []
    second = run("Updating", "--resume", answer="fragile:answer", expect=1)
    assert "resuming after 3 of 17" in second.stderr
    assert "ConnectionError" in second.stdout
    third = json.loads(run("Updating", "--resume", "--json", answer="fragile:answer").stdout)
    assert (third["judged"], third["errors"], len(Path("asked").read_text())) == (17, 0, 17 + 2)
    assert store.db.value("SELECT count(*) FROM task_runs") == 1


def test_score_gives_each_row_in_order_and_stores_no_secret(store):
    secret = "sk-proj-" + "aB3dE5gH7j" * 5
    file = write_rows(
        {"question": "When?", "answer": "30 August 2020", "prediction": "2020", "category": 2},
        {"question": "When?", "answer": 2022, "prediction": "In 2022.", "category": 2, "tokens": 90},
        {"question": "Why?", "prediction": f"Not mentioned. {secret}", "category": 5},
        {"question": "How?", "criteria": "Is it polite?", "prediction": "Kindly."},
    )
    report = json.loads(cli("eval", "score", file, "--json").stdout)
    scores = [(result["passed"], result["f1"]) for result in report["results"]]
    assert scores == [(False, 0.5), (True, 2 / 3), (True, 1), (None, None)]
    assert (report["metrics"]["success"], report["metrics"]["tokens"]) == (2 / 3, 90)
    assert "need an LLM judge" in report["notes"][0]
    stored = [result.prediction for result in task_runs.results(store.db, report["run"])]
    assert (len(stored), secret in str(stored), secret in str(report)) == (4, False, False)


def test_what_an_llm_could_not_judge_is_in_no_mean_and_alone_is_asked_again(any_store):
    file = write_rows(
        *({"question": "Where?", "criteria": "Tallinn?", "prediction": reply} for reply in "ab")
    )
    with ScriptedLLM() as llm:
        llm.say({"verdict": "yes"}, HttpError(400), {"verdict": "no"})
        command = [
            "eval",
            "score",
            file,
            "--judge",
            "m",
            "--judge-url",
            llm.url,
            "--json",
            "--db",
            any_store.location,
        ]
        first, second = (json.loads(cli(*command, expect=status).stdout) for status in (1, 0))
    assert [(r["judged"], r["metrics"]["success"]) for r in (first, second)] == [(1, 1), (2, 0.5)]
    assert (len(llm.requests), task_runs.latest_runs(any_store.db)[0].judge) == (3, "m")


def test_a_clean_up_that_hangs_does_not_keep_the_command_alive():
    Path("stuck.py").write_text(STUCK)
    Path("s.yaml").write_text(
        "- {id: a, history: {id: m, text: tea}, questions: {question: tea, answer: tea, evidence: m}}"
    )
    done = cli(
        "eval", "retrieval", "s.yaml", "--memory", "stuck:Stuck", "--timeout", 2, "--json", timeout=120
    )
    assert "Entries remain" in json.loads(done.stdout)["notes"][0]


def test_validate_writes_a_golden_set_that_golden_reads():
    counts = json.loads(cli("eval", "validate", "starter", "--golden", "set.jsonl", "--json").stdout)
    cases = SetFile(Path("set.jsonl")).read().cases
    assert len(cases) == counts["golden_cases"] == 26
    assert any(case.forbidden_text == ("我住在成都。",) for case in cases)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--memory", "agent:DATE"], "agent:DATE gives a Pattern, which is neither"),
        (["--answer", "agent:keywords"], "must be a function like answer(question, memories)"),
        (["--judge", "gpt"], "the judge 'gpt' has no endpoint"),
        (["--baseline", "agent.py", "--update-baseline"], "agent.py:1: not valid JSON"),
    ],
)
def test_a_bad_set_up_gets_one_message(options, message):
    Path("s.yaml").write_text("- {id: a, questions: {question: Why, refuse: true}}")
    good = ["--memory", "agent:Updating", "--answer", "agent:answer"]
    (line,) = cli("eval", "run", "s.yaml", *good, *options, expect=2).stderr.splitlines()
    assert message in line
