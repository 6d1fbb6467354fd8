"""``pytest -s tests/text/test_tokens.py`` prints how close the estimate is to o200k."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import memobs
from memobs.text.tokens import estimate
from tests.support import memora, missing, module, shared_data


@pytest.fixture(scope="module")
def o200k():
    if "TIKTOKEN_CACHE_DIR" not in os.environ:
        missing("the o200k vocabulary in TIKTOKEN_CACHE_DIR")
    return module("tiktoken").get_encoding("o200k_base")


def locomo():
    return json.loads(shared_data("locomo/locomo10.json").read_text())


def chinese(variant):
    path = Path(f"/usr/share/debian-reference/debian-reference.zh-{variant}.txt.gz")
    if not path.exists():
        missing(f"Debian's package debian-reference-zh-{variant}")
    paragraphs = [
        re.sub(r"\s*\n\s*", "", p).strip() for p in gzip.decompress(path.read_bytes()).decode().split("\n\n")
    ]
    return [p for p in paragraphs if len(re.findall("[\u4e00-\u9fff]", p)) > 0.4 * len(p)]


CORPORA = {
    "English facts": lambda: [
        fact
        for s in locomo()
        for day in s["observation"].values()
        for facts in day.values()
        for fact, _ in facts
    ],
    "English chat": lambda: [
        turn["message"] for s in memora.sessions("monthly") for turn in s["conversation"]
    ],
    "Simplified Chinese": lambda: chinese("cn"),
    "Traditional Chinese": lambda: chinese("tw"),
    "JSON": lambda: [json.dumps(session["operation_details"]) for session in memora.sessions("monthly")],
    "Compact JSON": lambda: [json.dumps(qa, separators=(",", ":")) for s in locomo() for qa in s["qa"]],
}


@pytest.mark.parametrize("corpus", CORPORA)
def test_the_estimate_is_within_15_percent_of_o200k(o200k, corpus):
    texts = CORPORA[corpus]()
    error = sum(map(estimate, texts)) / sum(len(o200k.encode_ordinary(text)) for text in texts) - 1
    print(f"\n{corpus}: {error:+.1%} over {len(texts):,} texts")
    assert abs(error) <= 0.15


@given(st.text())
def test_any_text_has_a_sane_count(text):
    assert any(character.isalnum() for character in text) <= estimate(text) <= len(text)


def test_an_encoding_is_chosen_by_name(store, o200k):
    memobs.configure(tokens="o200k_base")
    text = "住在台北 <|endoftext|>"
    memobs.record_recall("q", [text])
    assert (store.traces[0].tokens, store.traces[0].counter) == (
        len(o200k.encode_ordinary(text)),
        "o200k_base",
    )


@pytest.mark.parametrize("counter", ["no_such_encoding", lambda text: 1 / 0, lambda text: -1])
def test_a_counter_that_fails_gives_way_to_the_labelled_estimate(store, caplog, counter):
    memobs.configure(tokens=counter)
    memobs.record_recall("q", ["likes tea", "has a cat"])
    assert (store.traces[0].tokens, store.traces[0].counter, len(caplog.records)) == (5, "estimate", 1)
