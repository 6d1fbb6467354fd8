"""Golden sets on disk."""

from __future__ import annotations

from pathlib import Path

from memobs.errors import MemobsError
from memobs.golden.cases import GoldenSet, read_case
from memobs.text.jsonl import read_json_lines


def read_set(path: Path) -> GoldenSet:
    cases = []
    try:
        with path.open("rb") as stream:
            for line in read_json_lines(stream, str(path)):
                if line.problem:
                    raise MemobsError(f"{path}:{line.number}: {line.problem}")
                cases.append(read_case(line.value, f"{path}:{line.number}"))
    except OSError as error:
        raise MemobsError(f"{path}: {error.strerror}") from None
    if not cases:
        raise MemobsError(f"{path} has no cases")
    return GoldenSet.of(path.stem, cases)
