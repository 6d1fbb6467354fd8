import json
import re
from collections import Counter
from pathlib import Path

import duckdb
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from memobs.core.errors import MemobsError
from memobs.tasks.readers import memora, narrowed, read_suite
from memobs.tasks.readers.memora import Facts
from memobs.tasks.readers.predictions import read_predictions
from memobs.tasks.retrieval import golden_set
from tests.support import shared_data
from tests.support.memora import sessions

SCENARIO = """\
- id: agent
  history:
    - {date: 2025/3/2, text: My number is 007.}
    - {date: 2025-03-01, speaker: Zoë, text: no}
  memories: Planted.
  questions:
    - question: What is my number?
      answer: 007
      Must Exclude: [no, 1.10]
"""


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return name


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_scenarios_read_as_they_were_typed(encoding, newline):
    Path("s.yaml").write_bytes(SCENARIO.replace("\n", newline).encode(encoding))
    (scenario,) = read_suite("s.yaml").scenarios
    written = [message.written for message in scenario.messages]
    assert written == ["[2025-03-01] Zoë: no", "[2025-03-02] My number is 007.", "Planted."]
    assert (scenario.questions[0].answers, scenario.questions[0].must_exclude) == (("007",), ("no", "1.10"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Must Exclude", "must_exlude", "s.yaml:7: questions.0.must_exlude: this key is not known"),
        ("2025/3/2", "02/03/2025", "s.yaml:3: history.0.date: '02/03/2025' is not a date"),
        ("answer: 007", "answer: no", "'no' is both wanted and excluded"),
        ("answer: 007", "answer: 007\n      refuse: yes", "it has an answer and expects a refusal"),
        ("answer: 007\n      Must Exclude: [no, 1.10]", "id: q", "it expects nothing"),
        ("answer: 007", "evidence: m9", "'m9' is the id of none of the user's messages"),
        ("Planted.", "[" * 40 + "]" * 40, "nested deeper than the limit"),
        ("Planted.", "x" * 100_001, "at most 100000 characters"),
        (SCENARIO, SCENARIO * 2, "two scenarios have the id 'agent'"),
        (SCENARIO, "- agent", "must be a list of scenarios"),
        (SCENARIO, "id: agent", "s.yaml:1: questions"),
        (SCENARIO, "", "has no questions"),
    ],
    ids=range(12),
)
def test_a_bad_scenario_is_refused_with_its_place(old, new, message):
    with pytest.raises(MemobsError, match=re.escape(message)):
        read_suite(write("s.yaml", SCENARIO.replace(old, new)))


KEYS = st.sampled_from(
    [
        "id",
        "history",
        "questions",
        "question",
        "answer",
        "text",
        "date",
        "qa",
        "sample_id",
        "conversation",
        "context",
    ]
)
junk = st.recursive(
    st.none() | st.integers() | st.text("ab 1", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from(["history", "memories", "questions", "category"]), junk, st.booleans())
def test_any_shape_is_read_or_refused_with_its_file(key, value, whole):
    document = value if whole else [{"id": "a", "questions": {"question": "q", "refuse": True}, key: value}]
    for name in (write("s.json", json.dumps(document)), write("s.yaml", yaml.safe_dump(document))):
        try:
            outcome = name if read_suite(name).questions else ""
        except MemobsError as error:
            outcome = str(error)
        assert outcome.startswith(name)


def test_the_starter_suite_has_each_category_in_both_languages():
    english, chinese = (
        Counter(q.category for q in read_suite(f"starter-{x}").questions) for x in ("en", "zh")
    )
    assert english == chinese
    assert len(english) == 11
    assert len(read_suite("starter").questions) == 2 * english.total()


def test_a_part_of_a_suite_has_a_name_of_its_own():
    part = narrowed(read_suite("starter"), [], ["temporal"])
    assert (part.name, [one.id for one in part.scenarios]) == (
        "starter/temporal",
        ["en-temporal", "zh-temporal"],
    )
    with pytest.raises(MemobsError, match="no category 'time'; it has adversarial"):
        narrowed(read_suite("starter"), [], ["time"])


def test_predictions_keep_their_order_and_their_repeats():
    row = {"question": "Q", "answer": 2022.0, "prediction": None, "category": 2.0}
    rows = [row, row, {"Question": "Q", "predicted_answer": "No", "category": 5, "answer": None}, row]
    suite, predictions = read_predictions(Path(write("a.jsonl", "\n".join(map(json.dumps, rows)))))
    read = [(q.answers, q.category, q.refuse, predictions[q.id].text) for q in suite.questions]
    assert read[0] == read[1] == read[3] == (("2022",), "2", False, "")
    assert (read[2], len(predictions)) == (((), "5", True, "No"), 4)


def test_all_of_locomo_loads_with_the_reference_evidence():
    suite = read_suite(str(shared_data("locomo/locomo10.json")))
    categories = {"multi-hop": 282, "temporal": 321, "open-domain": 96, "single-hop": 841, "adversarial": 446}
    assert Counter(question.category for question in suite.questions) == categories
    assert sum(question.refuse for question in suite.questions) == 444
    assert sum(len(scenario.history) for scenario in suite.scenarios) == 5882
    qrels = [line.split() for line in shared_data("reference/locomo.qrels").read_text().splitlines()]
    ours = [(case.id, id) for case in golden_set(suite).cases for id in case.expected]
    assert sorted(ours) == sorted((query, turn) for query, _, turn, _ in qrels)
    assert sorted(suite.repairs.values()) == [2, 4, 10, 16]


def test_the_refined_shape_lists_several_answers():
    turns = {f"session_{n}": [{"speaker": "Ila", "dia_id": f"D{n}:1", "text": f"Day {n}"}] for n in (10, 2)}
    qa = [{"question": "When?", "answer": [2021, "Last year"], "category": "2", "evidence": ["D2:01; D7:1"]}]
    sample = {
        "sample_id": "c",
        "conversation": turns | {"session_2_date_time": "1:05 pm on 3 May, 2022"},
        "qa": qa,
    }
    (scenario,) = read_suite(write("refined.json", [sample])).scenarios
    assert [message.written for message in scenario.history] == [
        "[2022-05-03 13:05] Ila: Day 2",
        "Ila: Day 10",
    ]
    assert (scenario.questions[0].answers, scenario.questions[0].evidence) == (
        ("2021", "Last year"),
        ("D2:1",),
    )


def test_whole_numbers_saved_with_a_point_read_the_same():
    qa = [{"question": "When?", "answer": 2021.0, "category": 2.0}, {"question": "Why?", "category": 5.0}]
    suite = read_suite(write("l.json", [{"sample_id": "c", "conversation": {}, "qa": qa}]))
    assert [(q.category, q.answers) for q in suite.questions] == [
        ("temporal", ("2021",)),
        ("adversarial", ()),
    ]


def test_longmemeval_is_sorted_and_each_type_is_judged_its_own_way():
    suite = read_suite(str(shared_data("longmemeval/longmemeval_oracle_sample_seed_42.json")))
    kinds = Counter((bool(q.answers), q.refuse, bool(q.criteria)) for q in suite.questions)
    assert kinds == {(True, False, False): 85, (False, True, False): 2, (False, False, True): 10}
    assert suite.repairs["histories out of order, sorted by date"] == 8
    for scenario in suite.scenarios:
        dates = [message.date for message in scenario.history]
        assert dates == sorted(dates)
    assert sum(len(question.answers) == 2 for question in suite.questions) == 7
    assert len(golden_set(suite).cases) == 95


def test_memoryagentbench_reads_the_same_from_json_and_parquet():
    path = shared_data("memoryagentbench/Conflict_Resolution_6k.json")
    suite = read_suite(str(path))
    assert [(len(one.history), len(one.questions)) for one in suite.scenarios] == [(455, 100)] * 2
    with duckdb.connect() as engine:
        engine.read_json(str(path)).write_parquet("rows.parquet")
    assert read_suite("rows.parquet").scenarios == suite.scenarios
    with pytest.raises(MemobsError, match="names its evidence"):
        golden_set(suite)


@pytest.mark.parametrize("period", ["weekly", "monthly"])
def test_memoras_operations_replay_into_the_reference_versions(period):
    lines = shared_data(f"memora/{period}_software_engineer/derived_facts.jsonl").read_text().splitlines()
    expected = Counter((fact["added_session"], fact["retired_session"]) for fact in map(json.loads, lines))
    facts = Facts([memora.Session(**session) for session in sessions(period)], repairs := Counter())
    assert Counter((version.added, version.retired) for version in facts.versions) == expected
    assert not repairs


def test_memora_reads_the_same_from_its_own_layout():
    folder = shared_data("memora/weekly_software_engineer")
    name = "evaluation_questions_software_engineer.json"
    write(f"data/weekly/software_engineer/{name}", (folder / name).read_text())
    for session in sessions("weekly"):
        write(f"data/weekly/software_engineer/conversations/session_{session['session_id']:04}.json", session)
    suite = read_suite("data")
    assert suite.scenarios == read_suite(str(folder / name)).scenarios
    todo = suite.proxies[0].questions[0]
    assert Counter(criterion.expected for criterion in todo.criteria) == {True: 2, False: 10}
    assert (len(todo.evidence), len(todo.outdated)) == (2, 10)


def test_beam_gives_dates_rubrics_and_evidence_of_any_shape():
    def message(id, content, **more):
        return {"role": "user", "id": id, "content": content, **more}

    turns = [[message(0, "I keep bees. ->-> 1,4", time_anchor="March-15-2024"), message(1, "Two hives.")]]
    write("100K/3/chat.json", [{"batch_number": 1, "time_anchor": None, "turns": turns}])
    probes = {
        "abstention": [{"question": "My age?", "ideal_response": "Not stated.", "rubric": ["Declines"]}],
        "information_extraction": [
            {"question": "Hives?", "answer": 2, "rubric": ["Says two"], "source_chat_ids": [[1], 9]}
        ],
        "summarization": [
            {"question": "Sum up.", "rubric": ["Bees"], "source_chat_ids": {"a": [0], "b": [1, 0]}}
        ],
        "event_ordering": [{"question": "Order?"}],
    }
    write("100K/3/probing_questions/probing_questions.json", probes)
    suite = read_suite("100K")
    written = [message.written for message in suite.scenarios[0].history]
    assert written == ["[2024-03-15] user: I keep bees.", "[2024-03-15] user: Two hives."]
    assert [(q.id, q.refuse, q.answers, len(q.criteria), q.evidence) for q in suite.questions] == [
        ("100K-3:abstention:0", True, (), 0, ()),
        ("100K-3:information_extraction:0", False, ("2",), 1, ("1",)),
        ("100K-3:summarization:0", False, (), 1, ("0", "1")),
    ]
    assert list(suite.repairs.values()) == [1, 1, 1]
