"""Drafts: recorded queries with candidate memories, waiting beside a set for a person to label them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from memobs.core.errors import MemobsError
from memobs.files import decoding, disk, jsonl
from memobs.files.config_file import describe
from memobs.golden.cases import Case, default_id
from memobs.golden.contents import is_verbatim
from memobs.golden.set_file import DRAFTS_SUFFIX


class Candidate(BaseModel):
    id: str | None = None
    text: str | None = None
    rank: int | None = None
    """Its rank in the search. None if it is offered only because it shares the query's words."""
    stale: bool = False


class Draft(BaseModel):
    query: str
    owner: str | None = None
    category: str | None = None
    candidates: list[Candidate] = []
    state: Literal["open", "labelled", "skipped"] = "open"

    @property
    def id(self) -> str:
        return default_id(self.query, self.owner)

    def as_case(self, expected: Sequence[Candidate] = (), forbidden: Sequence[Candidate] = ()) -> Case:
        """Make the case. Entries are named by id and by text, so it survives a rebuild or a rewording."""
        ids, texts = _names(expected)
        bad_ids, bad_texts = (
            tuple(name for name in bad if name not in good)
            for bad, good in zip(_names(forbidden), (ids, texts), strict=True)
        )
        return Case(self.query, self.id, self.owner, self.category, ids, texts, bad_ids, bad_texts)


class DraftsFile(BaseModel):
    """The drafts of one set. Finished drafts stay in the file, so that mining never offers them again."""

    path: Path
    drafts: list[Draft]

    @classmethod
    def beside(cls, set_path: Path) -> Self:
        path = set_path.parent / (set_path.stem + DRAFTS_SUFFIX)
        drafts = []
        if path.exists():
            for row in jsonl.object_rows(decoding.read_text(path), path):
                try:
                    drafts.append(Draft.model_validate(row.fields))
                except ValidationError as error:
                    raise MemobsError(f"{row.place}: {describe(error)}") from None
        return cls(path=path, drafts=drafts)

    def waiting(self, cases: Iterable[Case]) -> list[Draft]:
        done = {default_id(case.query, case.owner) for case in cases}
        return [draft for draft in self.drafts if draft.state == "open" and draft.id not in done]

    def save(self) -> None:
        lines = (draft.model_dump_json(exclude_defaults=True) + "\n" for draft in self.drafts)
        disk.write(self.path, "".join(lines).encode())


def _names(candidates: Sequence[Candidate]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    ids = tuple(c.id for c in candidates if c.id)
    return ids, tuple(c.text.strip() for c in candidates if c.text and is_verbatim(c.text))
