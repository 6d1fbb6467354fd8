"""Reading cases as other tools save them: promptfoo, Langfuse, LlamaIndex and BEIR."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from memobs.capture.shapes import text_of
from memobs.core.errors import MemobsError
from memobs.files import decoding, jsonl
from memobs.files.rows import REFERENCE, Columns, Row, field_name
from memobs.files.tables import TextTable

_ASSERTION = re.compile(
    r"(?s)(?P<no>not-)?(?P<type>(?:is|i?contains|model-graded|context|trace|trajectory|select|max)-[a-z:-]*[a-z]"
    r"|i?contains|equals|starts-with|regex|similar|javascript|python|ruby|fn|eval|grade|file|webhook|llm-rubric"
    r"|g-eval|factuality|answer-relevance|classifier|moderation|guardrails|levenshtein|rouge-n|bleu|gleu|meteor"
    r"|perplexity(?:-score)?|cost|latency|finish-reason|word-count)(?:\([\d.]+\))?(?::(?P<value>.*))?"
)
"""promptfoo's types of assertion. It takes any other cell for a plain value."""
_HOP = re.compile(r"^<\d+-hop>\s*")
"""Ragas begins each context of a multi-hop case with this."""
_TEXT_KEYS = ("query", "question", "input", "text", "answer", "output", "content")
_QRELS = ("qrels.tsv", "qrels/test.tsv", "qrels/dev.tsv", "qrels/train.tsv")
_CONTAINERS = ("cases", "examples", "items", "goldens")


def cases_in(document: Any) -> list[Any] | None:
    """The list of cases that a JSON or YAML value holds. None if it holds none, and so may be a case."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    named = {field_name(key): value for key, value in document.items()}
    if isinstance(named.get("queries"), dict) and isinstance(named.get("relevant_docs"), dict):
        return _llama_index(named["queries"], named["relevant_docs"], named.get("corpus"))
    lists = (named[key] for key in _CONTAINERS if isinstance(named.get(key), list))
    return None if "query" in named else next(lists, None)


def _llama_index(queries: dict[str, Any], relevant: dict[str, Any], corpus: Any) -> list[Any]:
    texts = corpus if isinstance(corpus, dict) else {}
    return [
        {"id": id, "query": query, "expected": ids, "expected_text": [texts.get(str(each)) for each in ids]}
        for id, query in queries.items()
        if isinstance(ids := relevant.get(id), list) and ids
    ]


def as_case(row: Row, columns: Columns) -> Row:
    """Give a row's values under the names of a case's fields."""
    fields: dict[str, Any] = {}
    for heading, name in zip(row.fields, columns.of_cases(row.fields), strict=True):
        if name in fields and name != field_name(heading):
            continue
        # Two spellings of one field are left as they are, to be refused.
        fields[heading if name in fields else name] = row.fields[heading]
    headings, contexts = set(map(field_name, row.fields)), fields.get("expected_text")
    if "context" in headings and "expected_text" not in headings and isinstance(contexts, str):
        fields["expected_text"] = contexts if contexts.startswith("[") else contexts.split("|")  # DeepEval's
    elif isinstance(contexts, list):
        fields["expected_text"] = [_HOP.sub("", text) if isinstance(text, str) else text for text in contexts]
    if REFERENCE in fields:
        fields["query"], fields["answer"] = _unwrapped(fields.get("query")), _unwrapped(fields.pop(REFERENCE))
        if not (fields.get("expected") or fields.get("expected_text")):
            fields["expected_text"] = fields["answer"]
    if not {"expected", "expected_text"} & fields.keys():
        for name in [name for name in fields if re.fullmatch(r"_expected\d*", name)]:
            field, texts = _asserted(str(fields.pop(name) or ""), row.place)
            fields[field] = [*fields.get(field, ()), *texts]
    return Row(row.place, fields)


def _unwrapped(value: Any) -> Any:
    """Langfuse keeps an input as any JSON, such as ``{"question": ...}`` or a list of messages."""
    if isinstance(value, str) and value.startswith(('{"', '[{"')):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        keys = [key for key in (*_TEXT_KEYS, "messages") if key in value] or [*value] * (len(value) == 1)
        value = value[keys[0]] if keys else value
    if isinstance(value, list) and value and isinstance(value[-1], Mapping):
        return text_of(value[-1]) or value
    return value


def _asserted(assertion: str, place: str) -> tuple[str, list[str]]:
    if not (match := _ASSERTION.fullmatch(assertion.strip())):
        return "expected_text", [assertion]
    field, value = "forbidden_text" if match["no"] else "expected_text", match["value"] or ""
    if value and match["type"] in ("contains", "icontains", "equals", "starts-with"):
        return field, [value]
    if value and re.fullmatch("i?contains-(?:any|all)", match["type"]):
        return field, value.split(",")
    raise MemobsError(f"{place}: memobs cannot run the assertion {match['type']!r}; use icontains:TEXT")


def beir_rows(path: Path, encoding: str | None) -> Iterator[Row] | None:
    """The judged queries, if *path* is a BEIR folder, its ``queries.jsonl``, or a file of its qrels."""
    folder = path if path.is_dir() else path.parent
    if path.is_dir() or path.name == "queries.jsonl":
        qrels = next((folder / name for name in _QRELS if (folder / name).is_file()), None)
        return _judged(folder / "queries.jsonl", qrels, encoding) if qrels else None
    if not path.is_file() or path.suffix.lower() not in (".tsv", ".csv", ".txt"):
        return None
    with suppress(MemobsError):
        if re.match(r"(?i)\W*query.id\W+corpus.id", decoding.read_text(path, encoding)):
            near = (each / "queries.jsonl" for each in (folder, folder.absolute().parent))
            return _judged(next(filter(Path.is_file, near), None), path, encoding)
    return None


def _qrels_columns(cells: list[str]) -> set[str]:
    return {"query_id", "corpus_id"}.intersection(map(field_name, cells))


def _judged(queries: Path | None, qrels: Path, encoding: str | None) -> Iterator[Row]:
    if queries is None:
        raise MemobsError(
            f"{qrels} holds only ids; put BEIR's queries.jsonl beside it, or in the folder above"
        )
    relevant: defaultdict[str, list[str]] = defaultdict(list)
    for place, cells in TextTable.find(decoding.read_text(qrels, encoding), qrels, _qrels_columns).rows():
        try:
            query, document, grade, *_ = map(str.strip, [*cells.values(), "1"])
            relevant[query] += [document] * (float(grade) > 0)
        except ValueError:
            raise MemobsError(f"{place}: expected a query's id, a document's id and a number") from None
    for place, fields in jsonl.object_rows(decoding.read_text(queries, encoding), queries):
        if expected := relevant.pop(str(fields.get("_id")), None):
            yield Row(place, {"id": fields["_id"], "query": fields.get("text"), "expected": expected})
    if unknown := [query for query, expected in relevant.items() if expected]:
        raise MemobsError(f"{qrels} judges the query {unknown[0]!r:.60}, which is not in {queries}")
