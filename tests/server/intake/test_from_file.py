import gzip
import io
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs.files.decoding import read_lines
from memobs.files.jsonl import parse_json_lines
from tests.support import cli
from tests.support.servers import eventually

AT = "2026-03-01T09:30:00+08:00"
EVENTS = [
    {"type": "inventory", "at": "2026-03-01", "entries": [{"id": 7, "text": "住在台北", "owner": "ann"}]},
    {"type": "decision", "at": AT, "op": "add", "id": "a", "text": "likes tea", "owner": "ann"},
    {"type": "decision", "at": AT, "op": "NOOP", "cause": "empty"},
    {"type": "decision", "at": AT, "op": "NOOP", "cause": "empty"},
    {
        "type": "recall",
        "at": AT,
        "query": "q",
        "hits": [{"id": 7}, {"id": "a"}],
        "injected": [7],
        "tokens": 12,
    },
    {"type": "outcome", "at": AT, "success": True, "turn": "t", "event_id": "o1"},
]
TEXT = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)


def load(path, content, **options):
    path.write_bytes(content)
    return cli("import", path.name, "--json", **options)


def test_identical_lines_all_count_and_a_second_import_adds_nothing(store, tmp_path):
    first = json.loads(load(tmp_path / "a.jsonl", TEXT.encode()).stdout)
    resaved = "\r\n".join(json.dumps(event, sort_keys=True) for event in [*reversed(EVENTS), EVENTS[2]])
    second = json.loads(load(tmp_path / "b.jsonl", resaved.encode("utf-16")).stdout)
    assert (first, second) == (
        {"imported": 6, "already_there": 0, "bad": 0},
        {"imported": 1, "already_there": 6, "bad": 0},
    )
    assert store.metric("memobs_decisions_total", op="NOOP") == 3
    assert store.live == {("ann", "7"): 1, ("ann", "a"): 0}
    assert (store.traces[0].tokens, store.traces[0].counter) == (12, "reported")


def test_lines_of_equal_time_keep_the_order_of_the_file(store):
    ops = [(id, op) for id in range(20) for op in ("ADD", "DELETE", "ADD")[: 2 + id % 2]]
    lines = [json.dumps({"type": "decision", "at": AT, "op": op, "id": id}) for id, op in ops]
    cli("import", "-", input="\n".join(lines))
    assert set(store.live) == {(None, str(id)) for id in range(1, 20, 2)}


def test_each_bad_line_is_named_and_the_good_ones_are_kept(store, tmp_path):
    bad = {
        b'{"type": "decision", "at"': "not valid JSON",
        b'{"type": "decision", "at": "soon", "op": "ADD"}': "at: 'soon' is not a time",
        b'{"type": "decision", "at": 1, "op": "MERGE"}': "op: 'MERGE' is not one of ADD",
        b'{"type": "decision", "at": 1}': "needs an op",
        b'{"type": "recall", "at": 1, "hits": [{"score": 1}]}': "hits.0: a memory needs an id or a text",
        b'{"type": "outcome", "at": 1, "at": 2}': "the key 'at' appears twice",
        b'{"type": "outcome", "at": 1, "answer": "caf\xe9"}': "not UTF-8",
        b'{"type": "\x1b[2J"}'.replace(b"\x1b", b"\\u001b"): "type: expected one of",
        b'{"a":' * 100_000: "nested deeper than the limit of 32",
        b"7": "not a JSON object",
    }
    done = load(tmp_path / "a.jsonl", TEXT.encode() + b"\n".join(bad), expect=2)
    for number, (line, expected) in enumerate(zip(done.stderr.splitlines(), bad.values(), strict=True), 7):
        assert line.startswith(f"memobs: a.jsonl:{number}: ")
        assert expected in line
    assert "\x1b" not in done.stderr
    assert len(store.decisions) == 3


def test_a_legacy_encoding_is_refused_with_its_option_and_then_read(store, tmp_path):
    done = load(tmp_path / "a.jsonl", TEXT.encode("cp950"), expect=2)
    assert done.stderr.startswith(
        "memobs: a.jsonl:1: not UTF-8; save the file as UTF-8, or name its encoding"
    )
    cli("import", "a.jsonl", "--encoding", "cp950")
    assert "住在台北" in [entry.text for entry in store.entries]


def test_a_misspelt_key_is_reported_once(store, tmp_path):
    done = load(tmp_path / "a.jsonl", b'{"type": "outcome", "at": 1e9, "sucess": true}\n' * 3)
    assert done.stderr == "memobs: a.jsonl:1: the key 'sucess' is not known, and is ignored\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (json.dumps(EVENTS).encode(), "is a JSON array"),
        (b"PK\x03\x04\x14\x00\xff\n\x08", "is a zip archive"),
        (gzip.compress(TEXT.encode())[:-20], "cannot be read to its end"),
    ],
)
def test_a_file_of_the_wrong_kind_gets_one_message(tmp_path, content, expected):
    (message,) = load(tmp_path / "a.jsonl", content, expect=2).stderr.splitlines()
    assert expected in message


@given(
    st.lists(st.dictionaries(st.text(max_size=3), st.text() | st.integers()), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n \n"]),
    st.sampled_from([bytes, gzip.compress]),
)
def test_files_read_the_same_however_they_were_saved(values, encoding, newline, pack):
    content = pack(newline.join(json.dumps(value, ensure_ascii=False) for value in values).encode(encoding))
    lines = list(parse_json_lines(read_lines(io.BufferedReader(io.BytesIO(content)), "f"), "f"))
    assert [(line.value, line.problem) for line in lines] == [(value, None) for value in values]


def test_a_pipe_is_stored_while_it_is_still_open(store):
    command = [sys.executable, "-m", "memobs", "import", "-", "--db", store.db.name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as importer:
        for count in (1, 2):
            importer.stdin.write(b'{"type": "decision", "at": "2026-01-01", "op": "NOOP"}\n')
            eventually(lambda count=count: len(store.decisions) == count)
    assert importer.returncode == 0
