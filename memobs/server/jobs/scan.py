"""Scanning new entries on a schedule: the ``[scan]`` section. It runs unless that turns it off."""

from __future__ import annotations

from collections import deque

from memobs import log
from memobs.config_file import Config
from memobs.meaning.models import ModelError
from memobs.meaning.options import ScanOptions, read_options, tools_for
from memobs.meaning.recorded import scan_recorded
from memobs.meaning.scanner import Scanner
from memobs.server.scheduler import Job
from memobs.store import Database


def jobs(config: Config) -> list[Job]:
    options = read_options(config)
    if not options.enabled:
        return []
    tools_for(options)  # A bad judge or prompt stops the server from starting.
    return [Job("scan", options.every, lambda db: _run(db, options))]


def _run(db: Database, options: ScanOptions) -> None:
    tools = tools_for(options)
    try:
        deque(scan_recorded(Scanner(db, tools), changed_only=True), maxlen=0)
    except ModelError:
        # The job fails, and what needs no model is still found.
        deque(scan_recorded(Scanner(db, tools._replace(judge=None)), changed_only=True), maxlen=0)
        raise
    for note in tools.judge.notes() if tools.judge else ():
        log.warning("the scan is unfinished", reason=note, key="scan")
