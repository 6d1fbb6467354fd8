import csv
import datetime
import json
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs import MemobsError
from memobs.files import decoding
from memobs.files.rows import MAX_CASES
from memobs.golden.cases import Case, read_case
from memobs.golden.set_file import SetFile
from tests.support import ROOT, module
from tools.golden_schema import json_schema

CASES = [
    Case("Tea, or 咖啡?", "007", "no", None, ("010", "1.10")),
    Case("Where now?", "c2", None, "temporal", (), ("Rome",), (), ("Paris",)),
]
OBJECTS = [case.fields() for case in CASES]
CSV = (
    "id,query,owner,category,expected,expected_text,forbidden_text\n"
    '007,"Tea, or 咖啡?",no,,010|1.10,,\n'
    "c2,Where now?,,temporal,,Rome,Paris\n"
)
SEMICOLONS = CSV.replace(",", ";").replace('"Tea; or 咖啡?"', "Tea, or 咖啡?")
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
YAML = """\
# A comment.
shared: &moved {category: temporal, expected_text: ignored}
cases:
  - id: 007
    query: Tea, or 咖啡?
    owner: no
    category: ~
    expected: [010, 1.10]
  - <<: *moved
    id: c2
    query: Where now?
    expected_text: Rome
    forbidden_text:
      - Paris
"""
TEXTS = {
    "set.jsonl": JSONL,
    "lines.json": JSONL,
    "array.jsonl": json.dumps(OBJECTS),
    "set.json": json.dumps({"cases": OBJECTS}, indent=2),
    "one-line.json": json.dumps({"name": "smoke", "cases": OBJECTS}),
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "set.yaml": YAML,
    "set.csv": CSV,
    "semicolons.CSV": SEMICOLONS,
    "sep.csv": "sep=;\n" + SEMICOLONS,
    "set.tsv": SEMICOLONS.replace(";", "\t"),
    "titled.csv": 'Query\n"Ann\'s set; March",,\n\n' + CSV.replace("\nc2", "\n,,,\n\nc2") + "\n\n",
    "headings.csv": CSV.replace("query", " QUERY ").replace("expected_text", "Expected Text"),
    "pandas.csv": CSV.replace("010|1.10", "\"['010', '1.10']\"").replace("007", '="007"'),
    "joined.csv": CSV.replace("\nc2", "\n" + CSV.partition("\n")[0] + "\nc2"),
}
NEW = Case('=SUM(1), "x"\nand more', "new", "ann", None, ("a|b", "-1"), (), ("old",))


def workbook(*sheets, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
        edit(sheet)
    book.save("set.xlsx")
    return Path("set.xlsx")


@pytest.mark.parametrize("name", TEXTS)
def test_files_as_people_save_them_read_the_same(write, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        for newline in ("\n", "\r\n", "\r"):
            path = write(name, TEXTS[name].replace("\n", newline).encode(encoding))
            assert SetFile(path).read().cases == CASES, (encoding, newline)


@pytest.mark.parametrize(
    ("encoding", "query"),
    [("windows-1252", "Où est le café’s"), ("big5", "我住在哪裡"), ("gbk", "我住在哪里")],
)
def test_a_legacy_encoding_is_refused_with_its_option_and_then_read(write, encoding, query):
    path = write("set.csv", f"query,expected\n{query},m1\n".encode(encoding))
    with pytest.raises(MemobsError, match=f"set.csv:2: this is not UTF-8.*--encoding.*{encoding}"):
        SetFile(path).read()
    assert SetFile(path, encoding).read().cases[0].query == query


def test_a_csv_file_from_pythons_writer_on_windows_reads_the_same(write):
    assert SetFile(write("set.csv", CSV.replace("\n", "\r\r\n").encode())).read().cases == CASES


def test_yaml_tags_run_nothing_and_merges_may_be_nested(write):
    text = """\
- &first {query: !!python/name:os.getcwd a, owner: ann}
- <<: &second {<<: *first, query: b}
  id: !!int 007
- *second
"""
    cases = SetFile(write("set.yaml", text)).read().cases
    assert [(case.query, case.owner) for case in cases] == [("a", "ann"), ("b", "ann"), ("b", "ann")]
    assert cases[1].id == "007"


def test_a_workbook_reads_as_it_looks():
    def edit(sheet):
        sheet["A4"].number_format = "000"
        sheet.merge_cells("C4:C5")

    header = ["ID", "Query ", "Owner", "Expected", "Reviewed"]
    rows = [["Our set"], [], header, [7, "tea?", "ann", 12.0, "=NOW()"], ["c2", "home?", None, "a|b"]]
    assert SetFile(workbook(rows, edit=edit)).read().cases == [
        Case("tea?", "007", "ann", expected=("12",)),
        Case("home?", "c2", "ann", expected=("a", "b")),
    ]


def test_two_sheets_of_cases_need_a_choice():
    path = workbook([["query"], ["one"]], [["query"], ["two"]])
    with pytest.raises(MemobsError, match="s0, s1; choose one with --sheet"):
        SetFile(path).read()
    assert SetFile(path, sheet="s1").read().cases[0].query == "two"


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (datetime.date(2026, 3, 1), "may not be how it was typed"),
        (1.1, "may not be how it was typed"),
        (1234567890123456789, "too long"),
        ("=B1", "no saved result"),
        ("#N/A", "the error #N/A"),
    ],
)
def test_a_cell_that_a_spreadsheet_may_have_changed_is_refused(cell, message):
    with pytest.raises(MemobsError, match=f"set.xlsx:2: expected .*{message}"):
        SetFile(workbook([["query", "expected"], ["q", cell]])).read()


BOMB = "a0: &a0 [xxxxxxxx]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))
BAD = [
    ("a.jsonl", '{"query": "q"}\n{"query": \n', "a.jsonl:2: not valid JSON"),
    ("a.jsonl", '{"question": "q"}', "a.jsonl:1: the case has no query; rename 'question'"),
    ("a.jsonl", '{"query": "q", "Query": "r"}', "a.jsonl:1: query is given twice"),
    ("a.jsonl", '{"query": "q", "expected": [1.10]}', "a.jsonl:1: expected is 1.1"),
    ("a.jsonl", '{"query": "q", "expected": [["a"]]}', "a.jsonl:1: expected has a list"),
    ("a.jsonl", '{"query": "\\ud800"}', "a.jsonl:1: query holds half"),
    ("a.jsonl", '{"query": "q", "expected": "a", "forbidden": "a"}', "both expected and forbidden"),
    (
        "a.jsonl",
        '{"query": "q", "id": 1}\n{"query": "r", "id": "1"}',
        "a.jsonl:2: the id '1' is taken by a.jsonl:1",
    ),
    ("a.jsonl", "\n\n", "a.jsonl has no cases"),
    ("a.json", '[\n{"query": "q"},\n?]', "a.json:3: not valid JSON"),
    ("a.json", '[{"query": "q"}, 4]', "a.json: case 2: it must be an object"),
    ("a.json", '[{"query": "q", "query": "r"}]', "appears twice"),
    ("a.json", "[" * 100_000, "nested deeper"),
    ("a.yaml", "- query: a\n- query: b: c\n", "a.yaml:2: not valid YAML"),
    ("a.yaml", "- query: a\n  query: b\n", "a.yaml:1: the key 'query' appears twice"),
    ("a.yaml", "[" * 40, "a.yaml:1: nested deeper"),
    ("a.yaml", "[" * 100_000, "a.yaml:1: .*nest"),
    ("a.yaml", "&a [*a]", "a.yaml:1: .*recursive"),
    ("a.yaml", "- query: {{ q }}", "a.yaml:1: a key must be text"),
    ("a.yaml", "- {<<: 1, query: q}", "a.yaml:1: .*merging"),
    ("a.json", json.dumps([{"query": "q", "notes": json.loads("[" * 31 + "]" * 31)}]), "limit of 32"),
    ("a.yaml", BOMB, "aliases expanded"),
    ("a.csv", "question;expected\nq;a\n", "a.csv:1: there is no query column; rename 'question'"),
    ("a.csv", "query,expected\nTea, or coffee?,a\n", "a.csv:2: the row has more cells"),
    ("a.csv", 'query,expected\n"open,a\nq,b\n', "a.csv:2: .*close each quoted cell"),
    ("a.csv", "query,expected,Expected\nq,a,b\n", "a.csv:1: there are two expected columns"),
    ("a.csv", 'query,expected\n"two\nlines",a\n,b\n', "a.csv:4: the case has no query"),
    ("a.csv", "query,expected\nq,1.23457E+11\n", "a.csv:2: .*a spreadsheet has rounded"),
    ("a.xlsx", "query\nq\n", "cannot be read as an xlsx"),
    ("a.xls", b"\xd0\xcf\x11\xe0", "save it as xlsx or CSV"),
    ("a.pdf", "query\nq\n", "must end in"),
    ("a.drafts.jsonl", '{"query": "q"}', "holds drafts"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[message for *_, message in BAD])
def test_bad_input_gets_its_place_and_cause(write, name, content, message):
    with pytest.raises(MemobsError, match=message):
        SetFile(write(name, content)).read()


def test_a_huge_file_is_refused_unread():
    with open("a.csv", "wb") as file:
        file.truncate(decoding.MAX_BYTES + 1)
    with pytest.raises(MemobsError, match="limit of 32 MiB"):
        SetFile(Path("a.csv")).read()


@given(st.sampled_from(sorted(TEXTS)), st.integers(0, 300), st.integers(0, 20), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(write, name, at, cut, junk):
    raw = TEXTS[name].encode()
    try:
        outcome = SetFile(write(name, raw[:at] + junk + raw[at + cut :])).read().cases[0].place
    except MemobsError as error:
        outcome = str(error)
    assert outcome.startswith(name)


def test_a_misspelt_column_is_warned_of_once_and_others_are_not(write):
    path = write("a.csv", "query,expcted,notes,expected_text\nq,a,x,\nr,b,y,tea\n")
    assert SetFile(path).read().warnings == ["a.csv:2: 'expcted' is ignored; did you mean expected?"]


def test_made_up_ids_survive_a_reordering(write):
    rows = [{"query": "a"}, {"query": "b"}, {"query": "a", "owner": "ann"}]
    one, other = (SetFile(write("a.jsonl", order)).read().cases for order in (rows, rows[::-1]))
    assert one == other[::-1]


@pytest.mark.parametrize("name", sorted(TEXTS.keys() - {"joined.csv"}))
def test_adding_a_case_keeps_the_rest_and_the_way_that_it_was_saved(write, name):
    path = write(name, TEXTS[name].rstrip().replace("\n", "\r\n").encode("utf-16"))
    SetFile(path).append(NEW)
    assert SetFile(path).read().cases == [*CASES, NEW]
    text = path.read_bytes().decode("utf-16")
    assert ("# A comment.\r\n" in text) == (name == "set.yaml")


PIECES = st.sampled_from([*"=+-@'\"|\\,;\t\n #:[]a0茶", "null", "['a']", "\x85", "\u2028"])
VALUES = st.lists(PIECES, min_size=1, max_size=6).map("".join).filter(str.strip)


@given(st.sampled_from(["csv", "tsv", "yaml", "json", "jsonl"]), VALUES, st.lists(VALUES, max_size=3))
def test_what_is_written_reads_back_and_is_never_a_formula(suffix, query, texts):
    path = Path(f"new.{suffix}")
    path.unlink(missing_ok=True)
    case = read_case({"id": "1", "query": query, "expected_text": texts}, "here")
    for one in (case, replace(case, id="2")):
        SetFile(path).append(one)
    assert SetFile(path).read().cases == [case, replace(case, id="2")]
    if suffix == "csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert not [
                cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@\t\r"))
            ]


@pytest.mark.parametrize(
    ("name", "content", "encoding", "message"),
    [
        ("a.yaml", b"[{query: q}]", None, 'add this: .*"query": "茶"'),
        ("a.csv", "query\ncafé".encode("cp1252"), "windows-1252", "has no '茶'"),
        ("a.xlsx", b"PK", None, "save it as CSV"),
    ],
)
def test_a_file_that_cannot_take_a_case_is_left_as_it_was(write, name, content, encoding, message):
    with pytest.raises(MemobsError, match=message):
        SetFile(write(name, content), encoding).append(Case("茶"))
    assert Path(name).read_bytes() == content


def test_the_schema_is_current():
    committed = json.loads((ROOT / "schema" / "golden_case.json").read_text())
    assert committed == json_schema(), "run: python -m tools.golden_schema > schema/golden_case.json"


SCALARS = st.sampled_from([None, True, 7, 1.5, "", " ", "a", {}])


@given(st.dictionaries(st.sampled_from(["query", "id", "expected", "notes"]), SCALARS | st.lists(SCALARS)))
def test_the_schema_accepts_what_the_reader_does(row):
    try:
        readable = bool(read_case(row, "here"))
    except MemobsError:
        readable = False
    assert module("jsonschema").Draft202012Validator(json_schema()).is_valid(row) == readable


@pytest.mark.parametrize(
    ("name", "head", "row", "broken"),
    [
        ("big.yaml", "", "- {query: q, expected: m}\n", "- [unclosed"),
        ("big.jsonl", "", '{"query": "q", "expected": "m"}\n', "{broken"),
        ("big.csv", "query,expected\n", "q,m\n", '"unclosed'),
    ],
)
def test_reading_stops_at_the_limit_of_cases(tmp_path, name, head, row, broken):
    (tmp_path / name).write_text(head + row * (MAX_CASES + 100) + broken)
    with pytest.raises(MemobsError, match="100,000"):
        SetFile(tmp_path / name).read()
