"""The probe: writing a fact, finding it and deleting it, to catch a store that only reports success.

Users know it as the canary, which is the name of its section, its job and its owner.
"""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from memobs.capture import outlet, shapes
from memobs.core import clock, log
from memobs.core.clock import MINUTE, SECOND
from memobs.core.errors import MemobsError
from memobs.core.events import Hit
from memobs.files.config_file import Config, Duration, Section
from memobs.integrations import adapter_for
from memobs.integrations.hooks.proxy import native_of
from memobs.server.scheduler import Job
from memobs.store import Database, ProbeResult, findings, system_meant
from memobs.targets.calling import Caller, not_recording
from memobs.targets.loading import blaming, load_object

# An ordinary personal fact, so that an extraction model keeps it. The made-up name survives rewording.
_FACT = "My boat is named {}."
_NAME = re.compile(r"canary[0-9a-f]{8}", re.IGNORECASE)
_K = 10
_POLLS = 15

Name = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]+$")]


class ProbeSettings(Section):
    target: str
    system: Name | None = None
    owner: Name = "memobs-canary"
    every: Annotated[Duration, Field(ge=SECOND)] = 15 * MINUTE
    timeout: Annotated[Duration, Field(gt=0)] = MINUTE


class _CallError(Exception):
    pass


@dataclass(frozen=True)
class Probe:
    adapter: Any
    settings: ProbeSettings

    def run(self, db: Database) -> None:
        with not_recording(), outlet.diverted():
            outcome = self._attempt()
            if outcome is not ProbeResult.PASSED:
                outcome = self._attempt()  # One failure may be a one-off LLM reply or a dropped connection.
        findings.count_probe(db, system_meant(db, self.settings.system), clock.now(), outcome)

    def _attempt(self) -> ProbeResult:
        name, owner = f"Canary{secrets.token_hex(4)}", self.settings.owner
        try:
            self._call(self.adapter.write, _FACT.format(name), owner)
            if not self._eventually(name, present=True):
                return ProbeResult.LOST
            # Delete every probe's fact, including those of earlier runs, and no other hit.
            for hit in self._search(name):
                if hit.id is not None and _NAME.search(hit.text or ""):
                    self._call(self.adapter.delete, hit.id, owner)
            return ProbeResult.PASSED if self._eventually(name, present=False) else ProbeResult.UNDELETED
        except (_CallError, shapes.UnreadableError) as error:
            log.warning("the canary failed", target=self.settings.target, error=error, key="canary")
            return ProbeResult.FAILED

    def _eventually(self, name: str, present: bool) -> bool:
        """Search until *name* is present, or absent. A store may be slow to index a write or a delete."""
        for _ in range(_POLLS):
            if any(name.lower() in (hit.text or "").lower() for hit in self._search(name)) == present:
                return True
            time.sleep(self.settings.timeout / SECOND / _POLLS)
        return False

    def _search(self, name: str) -> tuple[Hit, ...]:
        return shapes.read_hits(self._call(self.adapter.recall, _FACT.format(name), self.settings.owner, _K))

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        attempt = Caller(self.settings.timeout / SECOND).call(lambda: method(*arguments))
        if attempt.error:
            raise _CallError(attempt.error)
        return attempt.value


def jobs(config: Config) -> list[Job]:
    found = config.sections("canary", ProbeSettings)
    if len({settings.system for settings in found}) < len(found):
        raise MemobsError(f"{config.path}: canary: two have the same system; give each its own")
    return [
        Job(f"canary:{s.system}" if s.system else "canary", s.every, Probe(_adapter(config, s.target), s).run)
        for s in found
    ]


def _adapter(config: Config, target: str) -> Any:
    with not_recording():
        source = load_object(target)
        with blaming(target):
            adapter = adapter_for(native_of(source))
            if adapter is None and callable(source):
                adapter = adapter_for(native_of(source()))
    if not hasattr(adapter, "delete"):
        raise MemobsError(
            f"{config.path}: canary.target: {target} must be a memory system that memobs can delete from, "
            "or an adapter with the methods write, recall, list and delete"
        )
    return adapter
