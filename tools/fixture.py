"""Make the current format's test fixture, a small database and its archive: ``python -m tools.fixture``.

Every later version must open it, so never make it again once its format is released.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

import memobs
from memobs.core.clock import SECOND
from memobs.store import open_database
from memobs.store.admin.erasure import erase
from memobs.store.admin.retention import prune
from memobs.store.schema.upgrade import FORMAT
from memobs.store.state import golden_runs

FOLDER = Path(__file__).parent.parent / "tests" / "fixtures"
NAME = "memobs.sqlite"

_ARCHIVED_DAY, _LIVE_DAY = 1_767_225_600, 1_767_312_000  # 1 and 2 January 2026


def make(folder: Path) -> None:
    location = str(folder / NAME)
    memobs.configure(db=location)
    _record_day(_ARCHIVED_DAY, "old", "Oslo")
    _record_day(_LIVE_DAY, "new", "Rome")
    if not memobs.flush(timeout=60):
        raise SystemExit("the events were not stored")
    memobs.shutdown()
    with open_database(location) as db:
        run = golden_runs.RunSummary("run", "default", "core", _LIVE_DAY * SECOND, 5, 1, 1, 0, 1.0, 0.5)
        result = dict.fromkeys(golden_runs.StoredResult._fields) | {
            "case_id": "home",
            "fingerprint": "",
            "returned": 2,
        }
        golden_runs.save_run(
            db, run, [golden_runs.StoredResult(**result | {"passed": True, "forbidden": False})]
        )
        prune(db, _LIVE_DAY * SECOND)
        erase(db, "eve")
    for lock in folder.glob("*.lock"):
        lock.unlink()


def _record_day(at: int, name: str, city: str) -> None:
    home = {"id": "home", "text": f"lives in {city}", "score": 0.75}
    tea = {"id": "tea", "text": "喜歡喝茶", "score": 0.5}
    for owner in ("ann", "eve"):
        place = {"owner": owner, "turn": f"{name}-{owner}", "conversation": f"chat-{owner}"}
        op = "ADD" if name == "old" else "UPDATE"
        memobs.record_decision(
            op, "home", home["text"], reason="said so", event_id=place["turn"], at=at, **place
        )
        memobs.record_inventory([home, tea], owner=owner, at=at + 1)
        memobs.record_recall("where?", [home, tea], injected=["home"], tokens=4, at=at + 2, **place)
        memobs.record_outcome(True, f"In {city}.", at=at + 3, **place)


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith(("MEMOBS_", "OTEL_"))]:
        del os.environ[variable]
    target = FOLDER / f"format-{FORMAT}"
    if target.exists():
        raise SystemExit(f"{target} exists; a change to the tables needs a higher FORMAT")
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
        shutil.copytree(scratch, target)
    print(target)
