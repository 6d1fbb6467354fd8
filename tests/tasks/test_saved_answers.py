"""``memobs eval score`` on answers as other harnesses save them."""

import json
from pathlib import Path

import pytest

from memobs.core.errors import MemobsError
from memobs.files.rows import Columns
from memobs.tasks.readers.predictions import FIELDS, read_predictions
from tests.support import cli, shared_data

Q, GOLD, REPLY = {"question": "Which city?"}, "Tallinn", "In Tallinn."


def saved(content, name="answers.json"):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return Path(name)


def only_row(path, **options):
    suite, predictions = read_predictions(path, **options)
    (question,) = suite.questions
    return question.text, question.answers, predictions[question.id].text


@pytest.mark.parametrize(
    "content",
    [
        {"user_0": [Q | {"golden_answer": GOLD, "answer": REPLY, "grade": True}]},
        {"0": [Q | {"answer": GOLD, "response": REPLY, "evidence": ["D1:1"]}], "1": []},
        {"total": 1, "detailed_results": {"u": [Q | {"golden_answer": GOLD, "generated_answer": REPLY}]}},
        [Q | {"original_answer": GOLD, "system_answer": REPLY}],
        [Q | {"answer": GOLD, "prediction": REPLY, "reference": "a paper", "response": {"id": 1}}],
    ],
)
def test_each_layout_gives_the_same_row(content):
    assert only_row(saved(content)) == (Q["question"], (GOLD,), REPLY)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_with_columns_of_its_own(separator):
    path = saved(
        f"Run 7\nAsked,Truth,Got,tokens\nWhich city?,{GOLD},{REPLY},\nTotal,,,7\n```\n".replace(
            ",", separator
        ),
        "a.csv",
    )
    columns = Columns.parse(["question=asked", "answer=truth", "prediction=got"], FIELDS)
    assert only_row(path, columns=columns) == (Q["question"], (GOLD,), REPLY)
    with pytest.raises(MemobsError, match=r"a.csv:3: the row has no prediction among asked, truth, got"):
        only_row(path)


def test_replies_with_only_ids_are_joined_to_the_benchmark():
    path = saved({"question_id": "q1", "hypothesis": REPLY})
    with pytest.raises(MemobsError, match="--gold"):
        only_row(path)
    gold = saved([Q | {"question_id": id, "answer": GOLD} for id in ("q1", "q2_abs")], "gold.json")
    assert only_row(path, gold=gold) == (Q["question"], (GOLD,), REPLY)
    assert (
        read_predictions(saved({"question_id": "q2_abs", "hypothesis": ""}), gold=gold)[0].questions[0].refuse
    )
    with pytest.raises(MemobsError, match="no question with the id 'q3'"):
        only_row(saved({"question_id": "q3", "hypothesis": REPLY}), gold=gold)


def test_a_runaway_reply_fails_alone_and_category_5_keeps_a_real_answer():
    rows = [
        Q | {"answer": GOLD, "prediction": GOLD, "category": 5},
        Q | {"answer": GOLD, "prediction": f"{GOLD} " * 20_000},
        Q | {"answer": GOLD, "adversarial_answer": GOLD, "prediction": GOLD, "category": 5},
    ]
    report = json.loads(cli("eval", "score", saved(rows), "--no-store", "--json").stdout)
    assert [result["passed"] for result in report["results"]] == [True, False, False]


def test_zeps_own_file():
    suite, _ = read_predictions(shared_data("zep_answers/zep_locomo_grades.json"))
    assert (len(suite.questions), suite.questions[1].answers) == (762, ("2022",))


def test_a_baseline_of_another_judge_opens_and_asks_to_be_updated():
    row = Q | {"id": "q", "answer": "United States", "prediction": "USA"}
    score = ("eval", "score", saved([row]), "--no-store", "--json", "--baseline", "baseline.json")
    assert json.loads(cli(*score, "--update-baseline").stdout)["metrics"]["success"] == 1
    Path("baseline.json").write_text(Path("baseline.json").read_text().replace("strict 3", "strict 1"))
    assert "--update-baseline" in json.loads(cli(*score, expect=1).stdout)["failures"][0]
    cli(*score, "--update-baseline")
    assert json.loads(cli(*score).stdout)["passed"]
