"""Reading and writing baselines, of golden runs and of task runs."""

from __future__ import annotations

import json
from pathlib import Path
from typing import ClassVar, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from memobs.core.errors import MemobsError
from memobs.files import decoding, disk, jsonl
from memobs.files.config_file import describe

FORMAT: Final = 1


class BaselineRecord(BaseModel):
    """How one case or question did."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    fingerprint: str
    passed: bool


class BaselineFile(BaseModel):
    """A run that the team accepted. Its last field holds the records, by id.

    Users commit these files, so every later release must read them.
    """

    command: ClassVar[str]
    """The command that writes this kind of baseline."""

    format: Literal[1]

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            raise MemobsError(f"there is no baseline {path}; write it with --update-baseline, and commit it")
        remedy = "name another file, or remove it and run with --update-baseline"
        try:
            document = jsonl.parse_json(decoding.read_text(path), path)
        except MemobsError as error:
            raise MemobsError(f"{error}; {remedy}") from None
        format = document.get("format") if isinstance(document, dict) else None
        if isinstance(format, int) and format > FORMAT:
            raise MemobsError(
                f"{path} has baseline format {format}, and this memobs reads up to {FORMAT}; upgrade memobs"
            )
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise MemobsError(
                f"{path} is not a baseline of `{cls.command}`: {describe(error)}; {remedy}"
            ) from None

    def write(self, path: Path) -> None:
        """Write the file with one record on each line, so that a diff shows which ones changed."""
        head = self.model_dump(mode="json")
        name, records = head.popitem()
        body = ",\n".join(f"  {json.dumps(id)}: {json.dumps(records[id])}" for id in sorted(records))
        content = f'{json.dumps(head)[:-1]}, "{name}": {{\n{body}\n}}}}\n'.encode()
        if len(content) > decoding.MAX_BYTES:
            raise MemobsError(f"{path} would pass the limit of {decoding.MAX_BYTES >> 20} MiB; split the run")
        disk.write(path, content)
