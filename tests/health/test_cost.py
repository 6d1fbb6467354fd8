import json
from pathlib import Path

import pytest

import memobs
from memobs.integrations.mem0.writes import with_usage
from memobs.store import Measure
from tests.support import cli
from tests.support.llm import ScriptedLLM, prompt_of
from tests.support.mem0 import extracted, new_mem0


def test_what_a_turn_costs_and_how_much_of_it_is_wasted(any_store, monkeypatch):
    monkeypatch.setenv("MEMOBS_DB", any_store.location)

    @memobs.decision
    def write(text):
        return [
            {"op": "ADD", "id": "b", "text": "Has a cat", "input_tokens": 2_000},
            {"op": "NOOP", "cause": "duplicate"},
        ]

    memobs.record_decision("ADD", "a", "Likes tea", input_tokens=1_000, output_tokens=500)
    write("I have a cat, and like tea")
    for _ in range(2):
        memobs.record_recall("tea", [{"id": "a", "text": "Likes tea"}], tokens=50)
    memobs.flush(60)
    assert "Writes take 1,750 tokens a turn, and recalls 50." in " ".join(cli("status").stdout.split())

    Path("memobs.toml").write_text('[prices]\ninput = 1\noutput = 4\nrecall = 10\ncurrency = "EUR"')
    cost = json.loads(cli("status", "--json").stdout)["systems"][0]["last_day"]["cost"]
    shown = cost["writes"], cost["recalls"], cost["duplicate_share"], cost["never_recalled_share"]
    assert shown == pytest.approx((0.0025, 0.0005, 0.2, 0.4))
    cli("report", "--out", "report.html")
    assert all("3.00 EUR" in text for text in (cli("status").stdout, Path("report.html").read_text()))
    lines = [
        line for line in cli("metrics").stdout.splitlines() if line.startswith("memobs_write_tokens_total")
    ]
    assert [float(line.split()[-1]) for line in lines] == [3_000, 500]


def test_a_price_that_is_no_number_is_refused(store):
    memobs.record_outcome(True)
    memobs.flush(60)
    Path("memobs.toml").write_text('[prices]\ninput = "$1"\noutput = 4')
    assert "prices.input" in cli("status", expect=2).stderr


def test_mem0s_tokens_are_those_that_its_provider_reported(store, tmp_path):
    with ScriptedLLM() as llm:
        memory = memobs.instrument(new_mem0(llm, tmp_path))
        llm.say(reply := json.dumps(extracted("Likes tea", "Has a cat")))
        memory.add("Tea for me, and milk for the cat", user_id="ana")
    spent = [store.totals().of(Measure.WRITE_TOKENS, direction) for direction in ("input", "output")]
    assert spent == [len(prompt_of(llm.requests[0]).split()), len(reply.split())]
    assert "milk for the cat" in store.decisions[0].message


def test_calls_that_store_nothing_are_waste_and_cached_tokens_cost_less(store):
    memobs.record_decision("ADD", "a", "Likes tea", input_tokens=1_000)
    memobs.record_decision("NOOP", cause="empty", input_tokens=3_000, cached_tokens=2_000)
    memobs.record_recall("tea", [])
    memobs.flush(60)
    for prices, (writes, waste) in {"": (0.003, 2 / 3), "cached_input = 0": (0.002, 0.5)}.items():
        Path("memobs.toml").write_text(f"[prices]\ninput = 1\noutput = 4\n{prices}")
        cost = json.loads(cli("status", "--json").stdout)["systems"][0]["last_day"]["cost"]
        assert (cost["writes"], cost["nothing_stored_share"]) == pytest.approx((writes, waste))
    assert store.metric("memobs_write_tokens_total", direction="input") == 4_000


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}},
        {
            "input_tokens": 30,
            "output_tokens": 7,
            "cache_read_input_tokens": 60,
            "cache_creation_input_tokens": 10,
        },
        {"prompt_token_count": 100, "candidates_token_count": 7, "cached_content_token_count": 60},
    ],
)
def test_each_provider_counts_its_cache_in_its_own_way(usage):
    class Llm:
        def generate_response(self):
            return self._parse_response({"usage": usage})

        def _parse_response(self, response):
            return "reply"

    spent = []
    assert with_usage(Llm().generate_response, lambda *tokens: spent.append(tokens))() == "reply"
    assert spent == [(100, 7, 60)]
