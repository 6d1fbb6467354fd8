import io

import pytest

from memobs import MemobsError, files
from memobs.files import config_file
from memobs.files.jsonl import parse_json_lines

TEXT = '# 茶\n[prune]\nevery = "1h"\n'
UNICODE = [
    (mark, encoding)
    for mark in ("", "\ufeff")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
]


def lines_of(raw):
    lines = files.read_lines(io.BufferedReader(io.BytesIO(raw)), "f")
    return [(line.number, line.problem or line.value) for line in parse_json_lines(lines, "f")]


@pytest.mark.parametrize(("mark", "encoding"), UNICODE)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_unicode_reads_the_same_and_is_written_back_as_it_was(tmp_path, mark, encoding, newline):
    raw = (mark + TEXT).replace("\n", newline).encode(encoding)
    (tmp_path / "a.toml").write_bytes(raw)
    assert config_file.load(tmp_path / "a.toml").tables == {"prune": {"every": "1h"}}
    assert files.decode(raw, "f") == TEXT
    assert files.encode_like(raw, TEXT + "é\n") == raw + f"é{newline}".encode(encoding)


def test_a_byte_order_mark_outranks_the_named_encoding():
    assert files.decode(TEXT.encode("utf-8-sig"), "f", "big5") == TEXT


@pytest.mark.parametrize(("name", "codec"), [("Big5", "cp950"), ("gbk", "gb18030")])
def test_a_legacy_name_covers_what_windows_saves_under_it(name, codec):
    assert files.decode("茶 €".encode(codec), "f", name) == "茶 €"


@pytest.mark.parametrize(
    ("raw", "encoding", "message"),
    [
        (b"a\ncaf\xe9\n", None, "f:2: this is not UTF-8; save the file as UTF-8$"),
        (b"a\n" * 50_000 + b"\xe9\n", None, "f:50001: this is not UTF-8"),
        ("a\nb".encode("utf-16")[:-1], None, "f:2: this is not UTF-16"),
        (b"abc\nd\0", None, "f:2: there is a NUL byte"),
        (b"a", "klingon", "'klingon' is not an encoding"),
        (b"a", "hex", "'hex' is not an encoding"),
    ],
    ids=range(6),
)
def test_what_does_not_decode_is_refused_with_its_line(raw, encoding, message):
    with pytest.raises(MemobsError, match=message):
        files.decode(raw, "f", encoding)


def test_files_joined_on_windows_read_whole():
    raw = '{"a": 1}\r\n'.encode("utf-8-sig") * 2 + b"\x1a"
    assert lines_of(raw) == [(1, {"a": 1}), (2, {"a": 1})]


def test_a_line_past_the_limit_is_named_and_the_next_is_read():
    raw = b"x" * (files.MAX_LINE + 2**21) + b'\n{"a": 1}'
    assert lines_of(raw) == [(1, "longer than the limit of 64 MiB"), (2, {"a": 1})]


@pytest.mark.parametrize("hole", [4, 100, 100_000])
def test_a_log_truncated_while_open_reads_from_its_first_line(hole):
    stream = io.BufferedReader(io.BytesIO(bytes(hole) + b"first\nsecond\n"))

    assert list(files.read_lines(stream, "f")) == ["first\n", "second\n"]
