"""The JSON Schema of a case. ``python -m tools.golden_schema > schema/golden_case.json`` writes it."""

from __future__ import annotations

import json
from typing import Any

from memobs.files.rows import FIELDS, LIST_FIELDS, MAX_TEXT, MAX_VALUES

_DESCRIPTIONS = {
    "id": "Unique in the set. If it is left out, one is made from the query and the owner",
    "query": "What the target is asked",
    "owner": "Whose memory is searched",
    "category": "The group that the case is also scored in, such as temporal or adversarial",
    "expected": "Ids of the memories that should come back",
    "expected_text": "Their texts, or whole words from them; case, spacing and Unicode form aside",
    "forbidden": "Ids of memories that must not come back",
    "forbidden_text": "Texts of memories that must not come back",
}


def json_schema() -> dict[str, Any]:
    value = {"$ref": "#/$defs/value"}
    values = {"anyOf": [value, {"type": "array", "items": value, "maxItems": MAX_VALUES}]}
    properties: dict[str, dict[str, Any]] = {
        name: {"description": _DESCRIPTIONS[name], **(values if name in LIST_FIELDS else value)}
        for name in FIELDS
    }
    properties["answer"] = {"description": "The right reply, for memobs eval run"}
    properties["generated"] = {"description": "True if memobs made the case"}
    properties["query"] |= {"not": {"type": "null"}, "pattern": r"\S"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A memobs golden case",
        "description": "With nothing expected, it tests that nothing, or nothing forbidden, comes back.",
        "type": "object",
        "required": ["query"],
        "properties": properties,
        "$defs": {"value": {"type": ["string", "integer", "null"], "maxLength": MAX_TEXT}},
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
