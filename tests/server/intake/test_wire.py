"""Properties of the wire format: what the SDK writes fits the schema, and no line can break the agent."""

import json
import random

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memobs.core.protocol import BatchHeader
from memobs.core.settings import Settings
from memobs.delivery.encoding import encode
from memobs.records.concealing import Concealer
from memobs.records.prepare import Preparer
from memobs.server.intake.from_request import Intake
from memobs.store import Measure, rollups
from memobs.text.tokens import counter_for
from tests.support import ROOT
from tests.support.awkward import awkward_events

ODD = [
    None,
    True,
    -1,
    0,
    2**63,
    10**400,
    1e308,
    -0.5,
    float("nan"),
    "",
    "\x00",
    "\ud800",
    "9" * 30,
    "a\tb",
    [],
    {},
]
ODD += [[None], [[]], [{}], {"digest": 1}, {"keys": [], "values": []}, "text:0", "0001-01-01T00:00:00+23:59"]


def sdk_lines(seed):
    concealer = Concealer(Preparer(Settings(store_text=False), b"key", counter_for("estimate")))
    events = awkward_events(seed, turns=40)
    return [encode(event) for event in (*events, *map(concealer.conceal, events))]


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places_in(value[key])


def damaged(line, rng):
    """Give the line with one or two of its values, at any depth, made odd or taken out."""
    value = json.loads(line)
    for _ in range(rng.randint(1, 2)):
        holder, key = rng.choice(list(places_in(value)))
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(rng.choice(ODD)))
    return json.dumps(value)


def test_what_the_sdk_writes_fits_the_published_schema():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "schema/event.json").read_text()))
    lines = [json.loads(line) for line in sdk_lines(1)]
    assert {line["type"] for line in lines} == {"recall", "assemble", "write", "inventory", "outcome"}
    assert [line for line in lines if not validator.is_valid(line)] == []
    assert not validator.is_valid(lines[0] | {"at": []})


@pytest.mark.parametrize("seed", [1, 2])
def test_every_damaged_line_is_stored_or_named_and_the_counts_stay_finite(any_store, seed):
    rng, lines, intake = random.Random(seed), sdk_lines(seed), Intake(Settings(db=any_store.location))
    for number in range(1, 6):
        body = "\n".join(damaged(line, rng) for line in lines).encode()
        reply = intake.store(body, BatchHeader("fuzz", number) if number % 2 else None)
        assert reply.stored + reply.already_there + len(reply.bad) == len(lines)
        assert min(reply.stored, len(reply.bad)) > 10
    intake.close()
    totals = rollups.totals(any_store.db).values()
    assert sum(sums.of(Measure.TRACES) for sums in totals) == len(any_store.traces)
    assert 0 < any_store.metric("memobs_recall_tokens_sum") < 1e15


@settings(max_examples=100)
@given(
    st.builds(
        BatchHeader,
        st.from_regex(r"[A-Za-z0-9_.-]{1,64}", fullmatch=True),
        st.integers(0, 10**14),
        st.integers(0, 10**14),
        st.dictionaries(st.sampled_from(["invalid", "buffer_full"]), st.integers(1, 10**14)),
        st.sampled_from(["agent", "sender", "nobody"]),
        st.none() | st.just("a2a6fb6a7cf5"),
        st.none() | st.integers(1, 10**14),
    )
)
def test_a_batch_header_reads_back(header):
    assert BatchHeader.read(str(header)) == header
