import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs import MemobsError
from memobs.files import config_file, decoding, jsonl
from memobs.files.tables import TextTable

TEXT = '# 茶\n[prune]\nevery = "1h"\n'
UNICODE = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]


def lines_of(raw, encoding=None, buffer=2**16):
    lines = decoding.read_lines(io.BufferedReader(io.BytesIO(raw), buffer), "f", encoding)
    return [
        (line.number, line.problem or line.value) for line in jsonl.parse_json_lines(lines, "f", encoding)
    ]


@pytest.mark.parametrize(("mark", "encoding"), UNICODE)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_unicode_reads_the_same_and_is_written_back_as_it_was(tmp_path, mark, encoding, newline):
    raw = (mark + TEXT).replace("\n", newline).encode(encoding)
    (tmp_path / "a.toml").write_bytes(raw)
    assert config_file.load(tmp_path / "a.toml").tables == {"prune": {"every": "1h"}}
    assert decoding.decode(raw, "f") == TEXT
    assert decoding.encode_like(raw, TEXT + "é\n") == raw + f"é{newline}".encode(encoding)


@pytest.mark.parametrize(("mark", "encoding"), UNICODE)
@pytest.mark.parametrize("buffer", [2, 3, 5])
def test_lines_read_the_same_wherever_the_stream_is_cut(mark, encoding, buffer):
    raw = (mark + '{"a": "茶🍵"}\r\n\r\n{"b": 2}\r').encode(encoding)
    assert lines_of(raw, buffer=buffer) == [(1, {"a": "茶🍵"}), (3, {"b": 2})]


def test_a_byte_order_mark_outranks_the_named_encoding():
    assert decoding.decode(TEXT.encode("utf-8-sig"), "f", "big5") == TEXT


@pytest.mark.parametrize("encoding", ["cp950", "gb18030", "utf-16-le", "utf-32-be"])
def test_a_named_encoding_is_read_and_written_back(encoding):
    raw = '{"a": "茶 €"}\n'.encode(encoding)
    assert decoding.decode(raw, "f", encoding) == '{"a": "茶 €"}\n'
    assert lines_of(raw, encoding) == [(1, {"a": "茶 €"})]
    assert decoding.encode_like(raw, '{"a": "茶 €"}\n', encoding) == raw


@pytest.mark.parametrize(
    ("raw", "encoding", "message"),
    [
        (b"a\ncaf\xe9\n", decoding.NO_OPTION, "f:2: this is not UTF-8; save the file as UTF-8$"),
        (b"a\n" * 50_000 + b"\xe9\n", None, "f:50001: this is not UTF-8.*--encoding"),
        ("a\nb".encode("utf-16")[:-1], None, "f:2: this is not UTF-16"),
        ("茶 €".encode("gb18030"), "gbk", "f:1: this is not GBK.*gb18030"),
        (b"abc\nd\0", None, "f:2: there is a NUL byte"),
        ("ab".encode("utf-16-le"), None, "f:1: .*unmarked UTF-16"),
        ("ab".encode("utf-32"), None, "f:1: .*UTF-32"),
        ("\ufeffa".encode("utf-8-sig"), None, "f:1: it begins with two byte order marks"),
        (b"a\r\n\x1a", None, "f:2: it ends with a Ctrl-Z"),
        (b"a", "klingon", "'klingon' is not an encoding"),
        (b"a", "hex", "'hex' is not an encoding"),
    ],
    ids=range(11),
)
def test_what_does_not_decode_is_refused_with_its_line(raw, encoding, message):
    with pytest.raises(MemobsError, match=message):
        decoding.decode(raw, "f", encoding)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_lines_that_are_all_unreadable_get_one_message(encoding):
    with pytest.raises(MemobsError, match="f:1: it has NUL bytes"):
        lines_of('{"a": 1}\n{"a": 2}\n'.encode(encoding))


def test_an_invisible_character_is_named_and_the_other_lines_are_read():
    raw = bytes(100) + '{"a": 1}\r\n'.encode("utf-8-sig") * 2 + b"\x1a"
    assert lines_of(raw) == [
        (1, "not valid JSON: there is a NUL byte at column 1"),
        (2, {"a": 1}),
        (3, "not valid JSON: there is a Ctrl-Z at column 1"),
    ]


def test_a_line_past_the_limit_is_named_and_the_next_is_read():
    raw = b"x" * (decoding.MAX_LINE + 2**21) + b'\n{"a": 1}'
    assert lines_of(raw) == [(1, "longer than the limit of 64 MiB"), (2, {"a": 1})]


VALUES = st.recursive(
    st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.text(max_size=2), VALUES, max_size=3)
LAYOUTS = [{}, {"indent": 0}, {"indent": 2}, {"separators": ("\n,", "\n:")}, {"separators": (",\n", ":\n")}]


@given(
    st.lists(OBJECTS, max_size=3) | st.lists(st.lists(OBJECTS, max_size=2), max_size=1),
    st.sampled_from(LAYOUTS[:3]),
    st.sampled_from(["a.json", "a.jsonl"]),
)
def test_indenting_does_not_change_the_values_of_a_file(values, layout, name):
    text = "\n".join(json.dumps(value, **layout) for value in values)
    assert [value for _, value in jsonl.values_in(text, Path(name))] == values


@given(OBJECTS, st.sampled_from(LAYOUTS))
def test_one_value_is_never_taken_for_json_lines(value, layout):
    assert not jsonl.is_json_lines(json.dumps(value, **layout).split("\n"), Path("a.json"))


def rows_of(text):
    return [row.fields for row in TextTable.find(text, Path("a.csv"), {"id", "text"}.intersection).rows()]


def test_the_header_is_found_under_titles_and_may_be_repeated():
    text = "Notes, from Ann, in March\n" * 9 + 'id;text\n1;Tea, hot\n\n\ufeff"ID";Text\n2;Jam\n'
    assert rows_of(text) == [{"id": "1", "text": "Tea, hot"}, {"id": "2", "text": "Jam"}]


def test_a_second_header_in_another_order_is_refused():
    with pytest.raises(MemobsError, match=r"a\.csv:3: this is a second header"):
        rows_of("id,text\n1,Tea\ntext,id\nJam,2\n")
