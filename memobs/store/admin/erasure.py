"""Removing one owner from the tables and the archive. ``write.erasure_filter`` keeps them out afterwards.

Every step can be repeated, so an erasure that was interrupted is finished by running it again.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

from memobs import clock
from memobs.errors import MemobsError
from memobs.owners import SEPARATOR, user_of
from memobs.store.archive.engine import Duck, engine, explained, literal, load, parquet
from memobs.store.archive.files import Archive, File
from memobs.store.archive.views import MEMORY_COLUMNS
from memobs.store.engines.database import Database, replacing
from memobs.store.read.names import stored_name
from memobs.store.schema.entry import COLUMNS, Entry, as_row
from memobs.store.schema.measures import Measure
from memobs.store.schema.tables import metadata
from memobs.store.write.erased_labels import LABELS, names
from memobs.store.write.erasure_filter import EVENT_TABLES, PLACEHOLDER, Aliases
from memobs.store.write.problems import end_problems_at
from memobs.store.write.tally import Tally
from memobs.tags import Segment

_OF_THEIR_ENTRY = "entry IN (FROM their_entries)"
_ROLLUPS = ("label_values", "rollup_totals", "rollup_hours", "tag_values", "segment_hours", "deploy_marks")


@dataclass
class Erasure:
    rows: Counter[str] = field(default_factory=Counter)
    """Rows deleted, by table. Those of ``memory_entries`` were made placeholders."""
    archived: Counter[str] = field(default_factory=Counter)
    """Rows deleted from the archive, or hits blanked there, by view."""
    files: int = 0
    """Files of the archive that were rewritten or removed."""
    labels: int = 0
    """Labels that named the owner, and were given an alias."""
    labels_kept: list[str] = field(default_factory=list)
    """Those that name the owner, and that other owners' memories or events carry too."""


def owners_meant(db: Database, name: str) -> list[str]:
    """The owners to erase for *name*: itself, and the one tenant's user of that name, if there is one.

    Raises `MemobsError` if several tenants have such a user.
    """
    owner = stored_name(db, name) or ""
    ending = SEPARATOR + owner
    query = "SELECT DISTINCT owner FROM {} WHERE substr(owner, length(owner) - ? + 1) = ?".format
    found = {
        full
        for table in ("memory_entries", "scanned_owners", *EVENT_TABLES)
        for (full,) in db.query(query(table), [len(ending), ending])
    }
    if len(found) > 1:
        raise MemobsError(
            f"{len(found):,} tenants have a user {name!r}; nothing was erased. "
            f"Name one of {', '.join(sorted(found)[:10])}"
        )
    return [*found, name]


def erase(db: Database, name: str) -> Erasure:
    done = Erasure()
    for owner in owners_meant(db, name):
        _erase(db, stored_name(db, owner) or "", done)
    db.purge([*owned_tables(), "memory_versions", *(_ROLLUPS if done.labels else ())])
    return replace(done, rows=+done.rows, archived=+done.archived, labels_kept=sorted(set(done.labels_kept)))


def _erase(db: Database, owner: str, done: Erasure) -> None:
    aliases, archive = Aliases(db), Archive(db)
    with explained("the archive"), archive.changing(), engine(frugal=True) as duck:
        # From this commit on, writers add nothing of the owner's, so the rest cannot miss a row.
        with db.writing():
            aliases.remember("owner", [owner])
            aliases.remember("user", {user_of(owner)} - {owner})
            _rename_labels(db, aliases, owner, done)
            _delete_segments(db, owner, done)
            _blank_entries(db, aliases, _entries(db, "owner = ?", [owner]), done)

        files = archive.files()
        turns = _turns(db, duck, files, owner)
        load(duck, "their_turns", {"turn": "VARCHAR"}, [[(turn,) for turn in turns]])
        with db.writing():
            aliases.remember("turn", turns)
            _blank_entries(db, aliases, _brought_by(db, duck, files, turns), done)
        theirs = f"memory_entries WHERE owner = ? OR owner = '' AND substr(id, 1, {len(PLACEHOLDER)}) = ?"
        entries = db.select(["pk"], theirs, [aliases.of("owner", owner), PLACEHOLDER])
        load(duck, "their_entries", {"entry": "BIGINT"}, [entries])
        written, replaced = _rewrite(duck, archive, aliases, files, owner, done)

        with db.writing():
            _delete_rows(db, owner, turns, [pk for (pk,) in entries], done)
            archive.commit(written, replaced)
    done.files += len(replaced)


def owned_tables() -> list[str]:
    return [name for name, table in metadata.tables.items() if "owner" in table.columns]


def _entries(db: Database, condition: str, parameters: list[object]) -> list[Entry]:
    rows = db.query(f"SELECT {', '.join(COLUMNS)} FROM memory_entries WHERE {condition}", parameters)
    return [Entry(*row) for row in rows]


def _brought_by(db: Database, duck: Duck, files: list[File], turns: list[str]) -> list[Entry]:
    """The entries with no owner that these turns wrote, or that their searches were the first to find."""
    keys, in_turns = [(turn,) for turn in turns], "CROSS JOIN {} WHERE turn = k0 AND owner IS NULL".format
    wrote = "AND entry IS NOT NULL AND op <> 'NOOP'"
    written = db.select_for(keys, ["entry"], f"{in_turns('memory_decisions')} {wrote}")
    hits = db.select_for(keys, ["hits", "occurred_at"], in_turns("assemble_traces"))
    versions = [(hit[0], at) for packed, at in hits for hit in json.loads(packed) if hit[0]]
    found = db.select_for(versions, ["entry", "k1"], "CROSS JOIN memory_versions WHERE pk = k0")
    for file in files:
        source = f"{parquet([file.path])} WHERE owner IS NULL AND turn IN (FROM their_turns)"
        if file.dataset == "decisions":
            written += duck.execute(f"SELECT entry FROM {source} {wrote}").fetchall()
        elif file.dataset == "hits":
            found += duck.execute(
                f"SELECT entry, epoch_us(occurred_at) FROM {source} AND entry IS NOT NULL"
            ).fetchall()
    ownerless = "CROSS JOIN memory_entries WHERE pk = k0 AND owner = ''"
    rows = db.select_for(written, COLUMNS, ownerless)
    rows += db.select_for(found, COLUMNS, f"{ownerless} AND first_seen_at = k1")
    entries = {row[0]: Entry(*row) for row in rows}
    return [entry for entry in entries.values() if not entry.id.startswith(PLACEHOLDER)]


def _rename_labels(db: Database, aliases: Aliases, owner: str, done: Erasure) -> None:
    for label in LABELS:
        tables = [name for name, table in metadata.tables.items() if label in table.columns]
        owned = [table for table in tables if table in ("memory_entries", *EVENT_TABLES)]
        values = db.query("SELECT name FROM label_values WHERE label = ?", [label])
        for table in owned:
            values += db.query(f"SELECT DISTINCT {label} FROM {table} WHERE owner = ?", [owner])
        for value in sorted({value for (value,) in values if value and names(value, owner)}):
            others = f"{label} = ? AND owner NOT IN ('', ?, ?) AND substr(owner, 1, {len(PLACEHOLDER)}) <> ?"
            parameters = [value, owner, user_of(owner), PLACEHOLDER]
            if any(db.query(f"SELECT 1 FROM {table} WHERE {others} LIMIT 1", parameters) for table in owned):
                done.labels_kept.append(value)
                continue
            alias = aliases.of("label", value)
            aliases.remember("label", [value])
            db.execute("UPDATE label_values SET name = ? WHERE label = ? AND name = ?", [alias, label, value])
            for table in tables:
                db.execute(f"UPDATE {table} SET {label} = ? WHERE {label} = ?", [alias, value])
            if label != "system":
                _rename_in_rollups(db, LABELS.index(label) - 1, value, alias)
            done.labels += 1


def _delete_segments(db: Database, owner: str, done: Erasure) -> None:
    """Delete the counts of each tag value that names the owner and is theirs alone. The totals stay."""
    for system, name, value, sole_owner in db.select(["system", "name", "value", "sole_owner"], "tag_values"):
        if not names(value, owner):
            continue
        if sole_owner is None:
            done.labels_kept.append(value)
            continue
        db.delete("tag_values", "value", [value], "system = ? AND name = ?", [system, name])
        db.delete("segment_hours", "segment", [str(Segment(name, value))], "system = ?", [system])
        for table in ("open_findings", "finding_changes", "accepted_normals"):
            ending = f" {Segment(name, value)}"
            mentions = "substr(check_name, length(check_name) - ? + 1) = ?"
            db.execute(f"DELETE FROM {table} WHERE system = ? AND {mentions}", [system, len(ending), ending])
        db.delete("deploy_marks", "name", [value], "system = ?", [system])
        done.labels += 1


def _rename_in_rollups(db: Database, place: int, value: str, alias: str) -> None:
    """Rename a label in the rollups. Of the measures, only ``ENTRIES`` has a scope and a kind."""
    measure = str(Measure.ENTRIES)
    for (joined,) in db.query("SELECT DISTINCT labels FROM rollup_totals WHERE measure = ?", [measure]):
        labels = joined.split("\t")
        if labels[place] == value:
            labels[place] = alias
            for table in ("rollup_totals", "rollup_hours"):
                rename = f"UPDATE {table} SET labels = ? WHERE measure = ? AND labels = ?"
                db.execute(rename, ["\t".join(labels), measure, joined])


def _blank_entries(db: Database, aliases: Aliases, entries: list[Entry], done: Erasure) -> None:
    done.rows["memory_entries"] += len(entries)
    done.rows["memory_versions"] += db.delete("memory_versions", "entry", [entry.pk for entry in entries])
    db.execute("UPDATE memobs_state SET revision = revision + 1")
    _forget_scans(db, entries)
    # Replace each text's hash with a number: copies still match, and nobody can test a guess.
    numbers: defaultdict[int, int] = defaultdict(count(1).__next__)
    for entry in entries:
        entry.owner, entry.id = entry.owner and aliases.of("owner", entry.owner), aliases.of("id", entry.id)
        entry.version = entry.changed_by = None
        entry.digest = entry.digest and numbers[entry.digest]
        entry.gist = entry.gist and numbers[entry.gist]
    db.insert("memory_entries", COLUMNS, list(map(as_row, entries)), replacing(["pk"], COLUMNS))


def _forget_scans(db: Database, entries: list[Entry]) -> None:
    """End the entries' problems, and delete what scans keep of their texts under a vaguer owner or none."""
    tally = Tally(db)
    end_problems_at(db, tally, dict.fromkeys((entry.pk for entry in entries), clock.now()))
    tally.save()
    gists = [entry.gist for entry in entries if entry.gist is not None]
    for owner in {"", *(user_of(e.owner) for e in entries if user_of(e.owner) != e.owner)}:
        deleted = db.delete("text_vectors", "gist", gists, "owner = ?", [owner])
        for table in ("pair_verdicts", "wrong_verdicts"):
            deleted += sum(
                db.delete(table, column, gists, "owner = ?", [owner]) for column in ("gist", "other")
            )
        if deleted or any(entry.owner == owner for entry in entries):
            db.execute("DELETE FROM scanned_owners WHERE owner = ?", [owner])


def _turns(db: Database, duck: Duck, files: list[File], owner: str) -> list[str]:
    """The owner's turns. An event in one of them that names nobody, such as its answer, is theirs too."""
    query = "SELECT DISTINCT turn FROM {} WHERE owner = ? AND turn IS NOT NULL".format
    rows = [row for table in EVENT_TABLES for row in db.query(query(table), [owner])]
    for file in files:
        if file.dataset != "hits":
            rows += duck.execute(query(parquet([file.path])), [owner]).fetchall()
    return list({turn for (turn,) in rows})


def _rewrite(
    duck: Duck, archive: Archive, aliases: Aliases, files: list[File], owner: str, done: Erasure
) -> tuple[list[File], list[File]]:
    written, replaced = [], []
    for file in files:
        source, vague = parquet([file.path]), f"owner IS NULL OR owner = {literal(user_of(owner))}"
        deleted = f"owner = {literal(owner)} OR (({vague}) AND turn IN (FROM their_turns))"
        altered, new = ["false"], dict[str, str]()
        for label in LABELS if file.dataset in ("decisions", "hits") else LABELS[:1]:
            values = [value for (value,) in duck.execute(f"SELECT DISTINCT {label} FROM {source}").fetchall()]
            for value in aliases.remembered("label", values):
                altered.append(f"{label} = {literal(value)}")
                new[label] = (
                    f"if({altered[-1]}, {literal(aliases.of('label', value))}, {new.get(label, label)})"
                )
        if file.dataset == "decisions":
            deleted += f" OR {_OF_THEIR_ENTRY}"
        elif file.dataset == "hits":
            # A hit on their entry in another owner's trace keeps its rank, score and tokens.
            altered.append(_OF_THEIR_ENTRY)
            new |= {c: f"if({_OF_THEIR_ENTRY}, NULL, {new.get(c, c)})" for c in MEMORY_COLUMNS}
        columns = f"* REPLACE ({', '.join(f'{value} AS {c}' for c, value in new.items())})" if new else "*"
        kept = f"({deleted}) IS NOT TRUE"
        counts = f"count(*) FILTER ({' OR '.join([deleted, *altered])}), count(*) FILTER ({kept})"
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
            done.rows[table] += db.delete(
                table, "turn", turns, "(owner IS NULL OR owner = ?)", [user_of(owner)]
            )
        if "entry" in columns:
            done.rows[table] += db.delete(table, "entry", entries)
