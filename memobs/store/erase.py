"""Removing one owner from the tables and the archive. `erased` keeps them out afterwards.

Every step can be repeated, so an erasure that was interrupted is finished by running it again.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

from memobs.store.archive.engine import Duck, engine, explained, literal, load, parquet
from memobs.store.archive.files import Archive, File
from memobs.store.archive.views import MEMORY_COLUMNS
from memobs.store.database import Database, replacing
from memobs.store.entry import COLUMNS, Entry, as_row
from memobs.store.erased import EVENT_TABLES, Aliases
from memobs.store.names import stored_name
from memobs.store.tables import metadata

_OF_THEIR_ENTRY = "entry IN (FROM their_entries)"


@dataclass
class Erasure:
    rows: Counter[str] = field(default_factory=Counter)
    """Rows deleted, by table. Those of ``memory_entries`` were made placeholders."""
    archived: Counter[str] = field(default_factory=Counter)
    """Rows deleted from the archive, or hits blanked there, by view."""
    files: int = 0
    """Files of the archive that were rewritten or removed."""


def erase(db: Database, name: str) -> Erasure:
    owner, aliases, archive = stored_name(db, name) or "", Aliases(db), Archive(db)
    done = Erasure()
    with explained("the archive"), archive.changing(), engine(frugal=True) as duck:
        # From this commit on, writers add nothing of the owner's, so the rest cannot miss a row.
        with db.writing():
            aliases.remember("owner", [owner])
            _blank_entries(db, aliases, owner, done)
            db.execute("UPDATE memobs_state SET revision = revision + 1")

        files = archive.files()
        entries = db.select(["pk"], "memory_entries WHERE owner = ?", [aliases.of("owner", owner)])
        turns = _turns(db, duck, files, owner)
        load(duck, "their_entries", {"entry": "BIGINT"}, [entries])
        load(duck, "their_turns", {"turn": "VARCHAR"}, [[(turn,) for turn in turns]])
        written, replaced = _rewrite(duck, archive, files, owner, done)

        with db.writing():
            aliases.remember("turn", turns)
            _delete_rows(db, owner, turns, [pk for (pk,) in entries], done)
            archive.commit(written, replaced)
    db.purge([*owned_tables(), "memory_versions"])
    return Erasure(+done.rows, +done.archived, len(replaced))


def owned_tables() -> list[str]:
    return [name for name, table in metadata.tables.items() if "owner" in table.columns]


def _blank_entries(db: Database, aliases: Aliases, owner: str, done: Erasure) -> None:
    theirs = "memory_entries WHERE owner = ?"
    entries = [Entry(*row) for row in db.query(f"SELECT {', '.join(COLUMNS)} FROM {theirs}", [owner])]
    done.rows["memory_entries"] = len(entries)
    done.rows["memory_versions"] = db.delete("memory_versions", "entry", [entry.pk for entry in entries])
    # A hash would confirm a guess at the text. A number keeps only which entries are copies of which.
    numbers: defaultdict[int, int] = defaultdict(count(1).__next__)
    for entry in entries:
        entry.owner, entry.id = aliases.of("owner", owner), aliases.of("id", entry.id)
        entry.version = entry.changed_by = None
        entry.digest = entry.digest and numbers[entry.digest]
        entry.gist = entry.gist and numbers[entry.gist]
    db.insert("memory_entries", COLUMNS, list(map(as_row, entries)), replacing(["pk"], COLUMNS))


def _turns(db: Database, duck: Duck, files: list[File], owner: str) -> list[str]:
    """The owner's turns. An event in one of them that names nobody, such as its answer, is theirs too."""
    query = "SELECT DISTINCT turn FROM {} WHERE owner = ? AND turn IS NOT NULL".format
    rows = [row for table in EVENT_TABLES for row in db.query(query(table), [owner])]
    for file in files:
        if file.dataset != "hits":
            rows += duck.execute(query(parquet([file.path])), [owner]).fetchall()
    return list({turn for (turn,) in rows})


def _rewrite(
    duck: Duck, archive: Archive, files: list[File], owner: str, done: Erasure
) -> tuple[list[File], list[File]]:
    written, replaced = [], []
    for file in files:
        deleted = f"owner = {literal(owner)} OR (owner IS NULL AND turn IN (FROM their_turns))"
        blanked, columns = "false", "*"
        if file.dataset == "decisions":
            deleted += f" OR {_OF_THEIR_ENTRY}"
        elif file.dataset == "hits":
            # Their memory in someone else's trace keeps its rank, score and tokens, as it does when live.
            blanked = _OF_THEIR_ENTRY
            columns = f"* REPLACE ({', '.join(f'if({blanked}, NULL, {c}) AS {c}' for c in MEMORY_COLUMNS)})"
        source, kept = parquet([file.path]), f"({deleted}) IS NOT TRUE"
        counts = f"count(*) FILTER ({deleted} OR {blanked}), count(*) FILTER ({kept})"
        ((changed, left),) = duck.execute(f"SELECT {counts} FROM {source}").fetchall()
        if changed:
            done.archived[file.dataset] += changed
            replaced.append(file)
            if left:
                select = f"SELECT {columns} FROM {source} WHERE {kept}"
                written.append(archive.write(duck, file.dataset, file.day, select))
    return written, replaced


def _delete_rows(db: Database, owner: str, turns: list[str], entries: list[int], done: Erasure) -> None:
    for table in owned_tables():
        columns = metadata.tables[table].columns
        done.rows[table] += db.delete(table, "owner", [owner])
        if "turn" in columns:
            done.rows[table] += db.delete(table, "turn", turns, "owner IS NULL")
        if "entry" in columns:
            done.rows[table] += db.delete(table, "entry", entries)
