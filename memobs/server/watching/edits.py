"""Working out which entries an edit of a folder added, changed and removed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from memobs.core.events import Decision, Hit
from memobs.integrations.hooks.diffing import with_successors
from memobs.text.words import words

_ALIKE = 0.5
_MOST_PAIRS = 40_000
_LEAST_DROPPED = 30
"""Words. A rewrite that drops fewer is not counted, however short the file."""


class Held(NamedTuple):
    """An entry as the database has it. Its text is redacted, or absent if no text is kept."""

    id: str
    digest: int | None
    text: str | None


class Edit(NamedTuple):
    decisions: list[Decision]
    entries: list[Hit]
    """All that the folder holds now, under ids that last."""
    files_gutted: int
    """How many files are still there, and have lost most of their text."""


def file_of(id: str) -> str:
    """An id is a file's path. For a part of a file, a line follows in a scan, and a hash in the database."""
    return re.sub(r"(?::\d+|#[0-9a-f]{8}\+*\d*)$", "", id)


def edit_between(
    held: Sequence[Held], found: Sequence[Hit], files: Collection[str], digest: Callable[[str], int]
) -> Edit:
    """A bullet or a paragraph keeps its id for as long as its text stays the same, or much like it."""
    old, new = defaultdict[str, list[Held]](list), defaultdict[str, list[Hit]](list)
    for entry in held:
        old[file_of(entry.id)].append(entry)
    for hit in found:
        new[file_of(hit.id or "")].append(hit)
    taken, entries, decisions = {entry.id for entry in held}, [], []
    copies = Counter[str]()
    for name in sorted(old.keys() | new.keys()):
        pairs, gone = _paired(old[name], new[name], digest)
        for hit, before in pairs:
            is_topic, text = hit.id == name, hit.text or ""
            id = before.id if before else name if is_topic else f"{name}#{digest(text) % 2**32:08x}"
            first = id
            while not before and not is_topic and id in taken:
                copies[first] += 1
                id = f"{first}+{copies[first]}"
            taken.add(id)
            entries.append(hit._replace(id=id, scope="file", kind="topic" if is_topic else "note"))
            if not before or before.digest != digest(text):
                op, kind = "UPDATE" if before else "ADD", entries[-1].kind
                decisions.append(
                    Decision(op, id, text, scope="file", kind=kind, evidence="diff", context=hit.context)
                )
        decisions += [Decision("DELETE", entry.id, before=entry.text, evidence="diff") for entry in gone]
    decisions = with_successors(decisions)
    gutted = _gutted(held, entries, decisions).intersection(files)
    # An earlier text is in the database already. Given again in its redacted form, it would be another.
    return Edit([decision._replace(before=None) for decision in decisions], entries, len(gutted))


def _paired(
    old: list[Held], new: list[Hit], digest: Callable[[str], int]
) -> tuple[list[tuple[Hit, Held | None]], list[Held]]:
    """Pair each entry of one file with what it was, if anything, and give those that are gone."""
    unused = defaultdict[object, list[Held]](list)
    for entry in reversed(old):
        unused[entry.id if file_of(entry.id) == entry.id else entry.digest].append(entry)
    same = [unused[hit.id if file_of(hit.id or "") == hit.id else digest(hit.text or "")] for hit in new]
    earlier = [each.pop() if each else None for each in same]
    gone = {entry: words(entry.text or "") for each in unused.values() for entry in each}
    changed = [n for n, hit in enumerate(new) if earlier[n] is None and file_of(hit.id or "") != hit.id]
    if len(gone) * len(changed) <= _MOST_PAIRS:
        likeness = [
            (SequenceMatcher(None, its, theirs).ratio(), n, entry)
            for n in changed
            for theirs in [words(new[n].text or "")]
            for entry, its in gone.items()
            if file_of(entry.id) != entry.id and not set(its).isdisjoint(theirs)
        ]
        for ratio, n, entry in sorted(likeness, key=lambda each: -each[0]):
            if ratio > _ALIKE and earlier[n] is None and entry in gone:
                earlier[n] = entry
                del gone[entry]
    return list(zip(new, earlier, strict=True)), list(gone)


def _gutted(held: Sequence[Held], entries: list[Hit], decisions: list[Decision]) -> set[str]:
    """The files that have lost over half of their words, leaving aside what was moved or merged."""
    living_on = {id for decision in decisions for id in decision.replaces}
    before, after = Counter[str](), Counter[str]()
    for entry in held:
        before[file_of(entry.id)] += 0 if entry.id in living_on else len(words(entry.text or ""))
    for hit in entries:
        after[file_of(hit.id or "")] += len(words(hit.text or ""))
    return {name for name, size in before.items() if size - after[name] >= max(_LEAST_DROPPED, size / 2 + 1)}
