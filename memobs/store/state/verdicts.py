"""What scans have worked out about texts, so that nothing is computed twice.

Nothing is stored for an owner who has been erased.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from memobs.store.engines.database import Database, Row, replacing, to_json
from memobs.store.write.erasure_filter import erased_among

TextKey: TypeAlias = tuple[str, int]
"""An owner, and the gist of a text."""
GistPair: TypeAlias = tuple[int, int]
"""The gists of two texts, the lower first."""

_PROGRESS = ("owner", "system", "judge", "compared")


class Compared(NamedTuple):
    """The texts of one owner that a judge has compared with their nearest."""

    judge: str
    gists: set[int]


def vectors(db: Database, model: str, texts: Sequence[TextKey]) -> dict[TextKey, str]:
    join = "CROSS JOIN text_vectors WHERE owner = k0 AND gist = k1 AND model = k2"
    rows = db.select_for([(*text, model) for text in texts], ["k0", "k1", "vector"], join)
    return {(owner, gist): vector for owner, gist, vector in rows}


def save_vectors(db: Database, model: str, found: Mapping[TextKey, str]) -> None:
    rows = [(*text, model, vector) for text, vector in found.items()]
    _insert(db, "text_vectors", ("owner", "gist", "model", "vector"), rows)


def of_pairs(db: Database, judges: Mapping[str, str]) -> defaultdict[str, dict[GistPair, str]]:
    """Every verdict, by owner and pair. *judges* says which judge's are wanted for each owner."""
    found: defaultdict[str, dict[GistPair, str]] = defaultdict(dict)
    join = "CROSS JOIN pair_verdicts WHERE owner = k0 AND judge = k1"
    for owner, gist, other, verdict in db.select_for(
        list(judges.items()), ["k0", "gist", "other", "verdict"], join
    ):
        found[owner][gist, other] = verdict
    return found


def save_pairs(db: Database, judge: str, judged: Iterable[tuple[str, GistPair, str]]) -> None:
    rows = [(owner, judge, *pair, str(verdict)) for owner, pair, verdict in judged]
    _insert(db, "pair_verdicts", ("owner", "judge", "gist", "other", "verdict"), rows)


def marked_wrong(db: Database, owners: Collection[str]) -> defaultdict[str, set[tuple[str, int, int]]]:
    """For each owner, the type and the gists of each verdict that was marked wrong."""
    found: defaultdict[str, set[tuple[str, int, int]]] = defaultdict(set)
    join = "CROSS JOIN wrong_verdicts WHERE owner = k0"
    for owner, type, gist, other in db.select_for(
        [(o,) for o in owners], ["k0", "type", "gist", "other"], join
    ):
        found[owner].add((type, gist, other))
    return found


def mark_wrong(db: Database, owner: str, type: str, pairs: Iterable[GistPair]) -> None:
    _insert(db, "wrong_verdicts", ("owner", "type", "gist", "other"), [(owner, str(type), *p) for p in pairs])
    with db.writing():
        db.execute("UPDATE scanned_owners SET signature = NULL WHERE owner = ?", [owner])


def compared(db: Database, system: str, owners: Collection[str]) -> dict[str, Compared]:
    join = "CROSS JOIN scanned_owners WHERE system = k0 AND owner = k1"
    rows = db.select_for([(system, owner) for owner in owners], ["k1", "judge", "compared"], join)
    return {owner: Compared(judge, set(json.loads(gists))) for owner, judge, gists in rows}


def save_compared(
    db: Database, system: str, by_owner: Mapping[str, Compared], gone: Sequence[TextKey]
) -> None:
    """Note how far each owner has been compared, and delete the vectors of texts that are *gone*."""
    rows = [(owner, system, judge, to_json(sorted(gists))) for owner, (judge, gists) in by_owner.items()]
    _insert(db, "scanned_owners", _PROGRESS, rows, replacing(["system", "owner"], _PROGRESS))
    if gone:
        with db.writing():
            for text in gone:
                db.execute("DELETE FROM text_vectors WHERE owner = ? AND gist = ?", text)


def owners_scanned(db: Database, system: str) -> list[str]:
    """Those who had any text at the last scan."""
    rows = db.select(["owner"], "scanned_owners WHERE system = ? AND compared <> '[]'", [system])
    return [owner for (owner,) in rows]


def _insert(
    db: Database,
    table: str,
    columns: Sequence[str],
    rows: Sequence[Row],
    conflict: str = "ON CONFLICT DO NOTHING",
) -> None:
    if rows:
        with db.writing():
            erased = erased_among(db, (row[0] for row in rows))
            db.insert(table, columns, [row for row in rows if row[0] not in erased], conflict)
