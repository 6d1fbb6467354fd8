"""``memobs golden label``"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import typer
from rich.table import Table

from memobs.cli.options import DEFAULT_SET, Encoding, SetPath
from memobs.cli.output import console, plain, say
from memobs.core.errors import MemobsError
from memobs.text.display import shorten

if TYPE_CHECKING:
    from memobs.golden.cases import Case
    from memobs.golden.drafts import Candidate, Draft

_KEYS = (
    "1-9 expected, again forbidden, again neither · Enter save · q quit\n"
    "t type an expected text · n nothing should come back · c category · s skip"
)
_EXPECTED, _FORBIDDEN = "expected", "forbidden"
_NEXT_MARK = {"": _EXPECTED, _EXPECTED: _FORBIDDEN, _FORBIDDEN: ""}


def label(file: SetPath = DEFAULT_SET, encoding: Encoding = None) -> None:
    """Mark each draft's candidates with single keys. Each case is saved at once, so stop when you like.

    Example: `memobs golden label golden.jsonl`
    """
    from memobs.golden.drafts import DraftsFile
    from memobs.golden.set_file import SetFile

    set_file, drafts = SetFile(file, encoding), DraftsFile.beside(file)
    if not drafts.drafts:
        raise MemobsError(f"there are no drafts in {drafts.path}; `memobs golden mine` makes them")
    waiting = drafts.waiting(set_file.read_to_extend().cases)
    try:
        for number, draft in enumerate(waiting, 1):
            case = _Form(draft, f"{number} of {len(waiting)}").fill_in()
            if case is not None:
                set_file.append(case)
            draft.state = "skipped" if case is None else "labelled"
            drafts.save()
    except (EOFError, KeyboardInterrupt):
        pass
    cases = set_file.read_to_extend().cases
    say(f"Cases in {file}: {len(cases)}. Drafts left: {len(drafts.waiting(cases))}.", "bold")


class _Form:
    def __init__(self, draft: Draft, position: str) -> None:
        self._draft = draft
        self._position = position
        self._candidates = list(draft.candidates)
        self._marks = [_FORBIDDEN if candidate.stale else "" for candidate in draft.candidates]

    def fill_in(self) -> Case | None:
        """The case, or None if the draft is skipped. Quitting raises EOFError."""
        from memobs.golden.drafts import Candidate

        hint = ""
        while True:
            self._show(hint)
            key, hint = _read_key(), ""
            if key in "123456789" and int(key) <= len(self._marks):
                self._marks[int(key) - 1] = _NEXT_MARK[self._marks[int(key) - 1]]
            elif key == "t" and (text := input("Words of the expected memory: ").strip()):
                self._candidates.append(Candidate(text=text))
                self._marks.append(_EXPECTED)
            elif key == "c":
                self._draft.category = input("Category: ").strip() or None
            elif key == "\n" and any(self._marks):
                return self._draft.as_case(self._marked(_EXPECTED), self._marked(_FORBIDDEN))
            elif key == "\n":
                hint = "Nothing is marked. Press n if nothing should come back, or s to skip."
            elif key == "n":
                return self._draft.as_case()
            elif key == "s":
                return None
            elif key in ("q", "\x04"):
                raise EOFError

    def _marked(self, wanted: str) -> list[Candidate]:
        return [one for one, mark in zip(self._candidates, self._marks, strict=True) if mark == wanted]

    def _show(self, hint: str) -> None:
        draft, out = self._draft, console()
        out.clear()
        say(" · ".join(filter(None, [self._position, draft.owner, draft.category])), "dim")
        out.print(plain(shorten(draft.query, 600), "bold"), "")
        table = Table.grid(padding=(0, 2))
        for number, (one, mark) in enumerate(zip(self._candidates, self._marks, strict=True), 1):
            source = "stale" if one.stale else f"rank {one.rank}" if one.rank else "not retrieved"
            table.add_row(
                plain(number, "bold"),
                plain(mark.ljust(len(_FORBIDDEN)), "green" if mark == _EXPECTED else "red"),
                plain(shorten(one.text or f"(id {one.id}; no text is stored)", 300)),
                plain(source, "dim"),
            )
        out.print(table if self._candidates else "Nothing was retrieved.")
        out.print(f"\n{_KEYS}", style="dim")
        say(hint, "yellow")


def _read_key() -> str:
    key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
    if not key:
        raise EOFError
    # An arrow key, or a paste, arrives as several characters at once.
    return key.lower().replace("\r", "\n") if len(key) == 1 else "?"
