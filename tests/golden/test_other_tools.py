"""Sets as other tools save them."""

import json
from pathlib import Path

import pytest

from memobs.core.errors import MemobsError
from memobs.golden.set_file import SetFile
from tests.support import cli

ASKED, TEA = "What do I drink?", "green tea"
SAVED = {
    "ragas.csv": f"user_input,reference_contexts,reference,persona\n{ASKED},\"['{TEA}']\",Tea.,single",
    "ragas.jsonl": json.dumps(
        {"user_input": ASKED, "reference_contexts": [TEA], "retrieved_contexts": ["x"]}
    ),
    "old-ragas.csv": f"question,contexts,ground_truth\n{ASKED},\"['x']\",{TEA}",
    "deepeval.csv": f"input,actual_output,expected_output,retrieval_context,context\n{ASKED},,Tea.,x|y,{TEA}",
    "deepeval.json": json.dumps([{"input": ASKED, "expected_output": TEA, "context": None}], indent=4),
    "llama.json": json.dumps({"queries": {"q": ASKED}, "corpus": {"d": TEA}, "relevant_docs": {"q": ["d"]}}),
    "labelled.json": json.dumps(
        {"examples": [{"query": ASKED, "reference_contexts": [TEA], "reference_answer": "Tea."}]}
    ),
    "promptfoo.csv": f"question,__expected1,__expected2\n{ASKED},icontains:{TEA},not-contains:coffee",
    "langfuse.json": json.dumps([{"input": {"question": ASKED}, "expectedOutput": TEA, "metadata": None}]),
    "langfuse.csv": f'input,expectedOutput\n"[{{""role"":""user"",""content"":""{ASKED}""}}]",{TEA}',
}


@pytest.mark.parametrize("name", SAVED)
def test_each_reads_as_the_same_case(write, name):
    (case,) = SetFile(write(name, SAVED[name])).read().cases
    assert (case.query, case.expected_text) == (ASKED, (TEA,))
    assert case.forbidden_text == ("coffee",) * name.startswith("promptfoo")


def test_beir_joins_its_queries_and_its_qrels(write):
    Path("beir/qrels").mkdir(parents=True)
    qrels = write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq1\tm1\t2\nq1\tm2\t0\nq1\tm3\t1\n")
    with pytest.raises(MemobsError, match=r"holds only ids; put BEIR's queries.jsonl"):
        SetFile(qrels).read()
    queries = write("beir/queries.jsonl", [{"_id": "q1", "text": ASKED}, {"_id": "q2", "text": "Not judged"}])
    for path in (qrels, queries, Path("beir")):
        assert [(c.query, c.expected) for c in SetFile(path).read().cases] == [(ASKED, ("m1", "m3"))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.csv", f"Prompt,Gold Memory\n{ASKED},{TEA}"),
        ("set.jsonl", [{"prompt": ASKED, "goldMemory": TEA}]),
    ],
)
def test_other_columns_are_named_and_a_dead_target_never_passes(write, name, content):
    write("app.py", f"def search(query): return [{TEA!r}]\ndef dead(query): return []")

    def run(target, *columns, **more):
        named = [f"--column={column}" for column in columns]
        return cli(
            "golden", "run", write(name, content), "--no-store", "--json", "--target", target, *named, **more
        )

    assert "--column query=" in run("app:search", expect=2).stderr
    assert "'gold_memory' is ignored" in run("app:dead", "query=prompt", expect=2).stderr
    assert "has no column 'gold'" in run("app:search", "query=prompt", "expected=gold", expect=2).stderr
    report = json.loads(run("app:search", "query=prompt", "expected_text=Gold Memory").stdout)
    assert report["metrics"]["hit_rate"] == 1
    content = f"query\n{ASKED}" if name == "set.csv" else [{"query": ASKED}]
    assert "may be dead" in run("app:dead", expect=1).stdout


def test_an_assertion_that_cannot_be_run_is_refused_and_a_comma_in_an_id_gets_a_hint(write):
    with pytest.raises(MemobsError, match=r"set.csv:2: memobs cannot run the assertion 'llm-rubric'"):
        SetFile(write("set.csv", "query,__expected\ntea,llm-rubric:is polite")).read()
    (warning,) = SetFile(write("set.csv", 'query,expected\ntea,"m1, m2"')).read().warnings
    assert "a|b" in warning


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "hops.jsonl",
            json.dumps(
                {"user_input": ASKED, "reference_contexts": [f"<1-hop>\n\n{TEA}", "<2-hop>\n\nnote: hot"]}
            ),
        ),
        (
            "hops.csv",
            f"user_input,reference_contexts\n{ASKED},\"['<1-hop>\\n\\n{TEA}', '<2-hop>\\n\\nnote: hot']\"",
        ),
        ("deepeval.jsonl", json.dumps({"input": ASKED, "context": f"{TEA}|note: hot"})),
        ("promptfoo.csv", f"question,__expected1,__expected2\n{ASKED},{TEA},note: hot"),
        (
            "one-line.json",
            json.dumps({"name": "a", "cases": [{"query": ASKED, "expected_text": [TEA, "note: hot"]}]}),
        ),
    ],
)
def test_each_expected_text_is_one_that_an_entry_can_hold(write, name, content):
    assert SetFile(write(name, content)).read().cases[0].expected_text == (TEA, "note: hot")


@pytest.mark.parametrize("assertion", ["is-json", "file://check.py", "not-is-refusal", "similar(0.8):tea"])
def test_an_assertion_that_is_no_text_is_refused(write, assertion):
    with pytest.raises(MemobsError, match="cannot run the assertion"):
        SetFile(write("promptfoo.csv", f"question,__expected\n{ASKED},{assertion}")).read()
