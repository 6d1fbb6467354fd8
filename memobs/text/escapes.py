"""Reading through the escapes of JSON, URLs, HTML and Markdown, however many times they were applied."""

from __future__ import annotations

import html
import re
from bisect import bisect_right
from urllib.parse import unquote

_ESCAPE = re.compile(
    r"\\++(?:u[0-9a-fA-F]{4}|[nrt]|[!-/:-@\[-`{-~])?|(?:%(?:25){0,3}[0-9a-fA-F]{2})++|&#?\w{2,8};"
)
_ENCODED_CHARACTER = re.compile(r"%(?:25){0,3}[0-9a-fA-F]{2}(?:%(?:25){0,3}[89abAB][0-9a-fA-F]){0,3}")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Unescaped:
    """A text with its escapes undone, which knows where each place in it came from."""

    def __init__(self, original: str) -> None:
        self._ends, self._shifts = [0], [0]
        self.text = _ESCAPE.sub(self._undo, original)

    def place_in_original(self, place: int) -> int:
        return place + self._shifts[bisect_right(self._ends, place) - 1]

    def _undo(self, match: re.Match[str]) -> str:
        escapes = _ENCODED_CHARACTER.findall(match[0]) if match[0][0] == "%" else [match[0]]
        end, characters = match.start(), []
        for escape in escapes:
            characters.append(_character(escape))
            end += len(escape)
            self._shifts.append(self._shifts[-1] + len(escape) - len(characters[-1]))
            self._ends.append(end - self._shifts[-1])
        return "".join(characters)


def _character(escape: str) -> str:
    if escape[0] == "%":
        return unquote(re.sub("%(?:25)+(?=[0-9a-fA-F]{2})", "%", escape))
    if escape[0] == "&":
        return html.unescape(escape)
    code = escape.lstrip("\\")
    return chr(int(code[1:], 16)) if len(code) == 5 else _CONTROLS.get(code, code or "\\")
