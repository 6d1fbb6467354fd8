"""The files that ``memobs scan`` writes, and its exit status."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from memobs.cli.app import connect
from memobs.cli.output import complain
from memobs.cli.render.scan import cleanup_rows
from memobs.core.errors import MemobsError
from memobs.files import disk
from memobs.files.decoding import open_bytes
from memobs.scan.problems import ProblemType
from memobs.scan.report import ScanReport
from memobs.store import cleanups

_ANY = "any"
_REPORT = re.compile(rb"<!doctype html>.*memobs", re.DOTALL)
_LIST = re.compile(rb'\{"action": "(?:delete|keep|review|restore)", "id": .*"owner": .*"system": ')


def types_named(names: Sequence[str]) -> set[str]:
    """Read the values of ``--fail-on``, which may be plural or joined with commas."""
    types = {word.strip().lower().removesuffix("s") for name in names for word in name.split(",")}
    if unknown := types - {*ProblemType, _ANY}:
        raise MemobsError(
            f"--fail-on {min(unknown)!r:.40} is no type of problem; use {', '.join(ProblemType)} or any"
        )
    return types


def check_paths(out: Path | None, cleanup: Path | None) -> None:
    """Refuse a bad path before the scan rather than after it, and never write over a file of the store."""
    for option, path, start in (("--out", out, _REPORT), ("--cleanup", cleanup, _LIST)):
        if path is not None and (path.is_dir() or not _is_free(path, start)):
            raise MemobsError(
                f"{option} {path} exists, and is no earlier result of this kind; give another name"
            )


def keep_out_of(source: str | None, written: Mapping[str, Path | str | None]) -> None:
    """Refuse an output that is the source under any name, or that a scan of its folder would read."""
    places = {option: Path(os.path.realpath(path)) for option, path in written.items() if path}
    if len(set(places.values())) < len(places):
        raise MemobsError(f"two of {', '.join(places)} name the same file; give each its own")
    for option, path in places.items() if source and os.path.exists(source) else ():
        is_a_note = path.suffix.lower() == ".md" and path.is_relative_to(os.path.realpath(source or ""))
        if is_a_note or (path.exists() and path.samefile(source or "")):
            raise MemobsError(
                f"{option} {written[option]} would change the store that is scanned; give another name"
            )


def _is_free(path: Path, earlier: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return True
    with open_bytes(path) as file:
        return not (start := file.read(2**16)) or bool(earlier.match(start))


def write_files(report: ScanReport, out: Path | None, cleanup: Path | None) -> None:
    if out:
        from memobs.server.web.report import scan_page

        disk.write(out, scan_page(report).encode())
        complain(f"wrote {out}{', which holds memory text' * report.shows_text}")
    if cleanup:
        disk.write(cleanup, "".join(json.dumps(row) + "\n" for row in cleanup_rows(report)).encode())
        complain(f"wrote {cleanup}{', which holds memory text' * report.shows_text}")


def expect_cleanup(report: ScanReport, db: str | None) -> None:
    """Note the entries of a scan of the database, so that cleaning them up raises no alarm."""
    with connect(db) as database:
        cleanups.expect(
            database, [entry.pk for problem in report.problems for entry in problem.entries], report.now
        )


def fails(report: ScanReport, gated: set[str]) -> bool:
    """Whether a gated problem was found. A gate that could not have failed is an error, and no pass."""
    found = sorted({p.type for p in report.problems if p.type in gated or _ANY in gated})
    if found:
        complain(f"failed on {', '.join(found)}")
        return True
    if gated and not report.entries:
        raise MemobsError(f"--fail-on cannot pass, since {report.source} has no entries")
    for type, why in report.not_looked_for.items():
        if type in gated:
            raise MemobsError(f"--fail-on {type} cannot be checked, since {why}")
    if gated and report.skipped:
        raise MemobsError("--fail-on cannot pass, since a part of the source could not be read")
    if report.unfinished and gated & {ProblemType.DUPLICATE, ProblemType.CONTRADICTION, _ANY}:
        raise MemobsError("--fail-on cannot pass while some pairs have no verdict; scan again")
    return False
