"""Taking erased owners' cases out of the sets that ``memobs serve`` generates."""

from __future__ import annotations

import json
from pathlib import Path

from memobs.files import disk
from memobs.golden.set_file import SetFile
from memobs.store import Database, erased_among, stored_name


def drop_erased(db: Database, path: Path) -> int:
    """Give the number of cases that were dropped. A file with labelled cases is the user's, and stays."""
    found = SetFile(path).read_to_extend()
    owners = {case.owner: stored_name(db, case.owner) for case in found.cases if case.owner}
    erased = erased_among(db, owners.values())
    kept = [case for case in found.cases if owners.get(case.owner or "") not in erased]
    if not found.generated or len(kept) == len(found.cases):
        return 0
    disk.write(path, "".join(json.dumps(case.fields(), ensure_ascii=False) + "\n" for case in kept).encode())
    return len(found.cases) - len(kept)
