"""Kills a real prune, erase or move at each of its steps: ``python -m tests.support.killing ACTION DB...``.

The Nth database's run gets SIGKILL just before its Nth commit, sync, rename or unlink.
Prints whether each was killed or finished.
"""

import os
import signal
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

from memobs.core import clock
from memobs.store import open_database
from memobs.store.admin.erasure import erase
from memobs.store.admin.move_to_clickhouse import move_to_clickhouse
from memobs.store.admin.retention import prune

ACTIONS = {
    "prune": lambda db: prune(db, clock.now()),
    "erase": lambda db: erase(db, "ann"),
    "move": lambda db: sum(move_to_clickhouse(db, f"chdb://{db.name}.events")),
}


def run(action, location, steps):
    def fatal(function, when=lambda *_: True):
        def step(*arguments, **options):
            nonlocal steps
            if when(*arguments):
                if not steps:
                    os.kill(os.getpid(), signal.SIGKILL)
                steps -= 1
            return function(*arguments, **options)

        return step

    os.environ["MEMOBS_EVENTS"] = f"chdb://{location}.events"  # It is used if events have gone there.
    with open_database(location) as db:
        writing, before_commit = db.writing, fatal(lambda: None)

        @contextmanager
        def fatal_writing(*arguments, **options):
            with writing(*arguments, **options):
                yield
                before_commit()

        db.writing = fatal_writing
        db.execute = fatal(db.execute, lambda sql, *_: sql == "VACUUM")
        os.fsync = fatal(os.fsync, lambda descriptor: not os.path.isdir(descriptor))
        Path.rename = fatal(Path.rename)
        Path.unlink = fatal(Path.unlink, Path.exists)
        ACTIONS[action](db)


if __name__ == "__main__":
    for steps, location in enumerate(sys.argv[2:]):
        if not (child := os.fork()):
            try:
                run(sys.argv[1], location, steps)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print({0: "finished", -signal.SIGKILL: "killed"}[status])
