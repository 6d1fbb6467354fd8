import itertools
import re
import sys
from types import SimpleNamespace

import pytest

import memobs
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.server.jobs import probe
from memobs.store.schema.measures import Measure
from tests.support.llm import ScriptedLLM, prompt_of
from tests.support.mem0 import extracted, new_mem0


class Shelf:
    """It ignores owners, as a store with a broken filter would."""

    def __init__(self):
        self.entries, self._ids = {"theirs": "My boat is named Skylark."}, itertools.count()

    @memobs.decision
    def write(self, text, owner):
        self.entries[id := str(next(self._ids))] = text
        return {"op": "ADD", "id": id}

    async def recall(self, query, owner, k):
        return self.list(owner)

    def list(self, owner):
        return [{"id": id, "text": text} for id, text in self.entries.items()]

    def delete(self, id, owner):
        del self.entries[id]


@pytest.fixture
def job_for(monkeypatch):
    def job(memory, timeout="0.3s"):
        monkeypatch.setitem(sys.modules, "my_app", SimpleNamespace(memory=memory))
        (made,) = probe.jobs(Config(tables={"canary": {"target": "my_app:memory", "timeout": timeout}}))
        return made

    return job


def found(store, later=0):
    return [finding.check for finding in findings.current(store.db, Config(), clock.now() + later).findings]


def test_a_working_store_passes_and_is_left_as_it_was(any_store, job_for):
    shelf = Shelf()
    shelf.entries["left over"] = "My boat is named Canary0123abcd."
    job_for(shelf, "5s").run(any_store.db)
    assert any_store.totals().by_labels(Measure.PROBES) == {("passed",): 1}
    assert list(shelf.entries) == ["theirs"]
    assert any_store.decisions == []
    assert found(any_store) == []


@pytest.mark.parametrize(
    ("method", "broken", "check"),
    [
        ("write", lambda text, owner: {"op": "ADD", "id": "x"}, "lost_writes"),
        ("write", lambda text, owner: 1 / 0, "write_failures"),
        ("delete", lambda id, owner: "Deleted", "stale_recall"),
    ],
)
def test_false_success_is_named_until_the_store_works_again(
    store, job_for, monkeypatch, method, broken, check
):
    shelf = Shelf()
    setattr(shelf, method, broken)
    job_for(shelf).run(store.db)
    assert found(store) == [check]

    later = clock.now() + clock.HOUR
    monkeypatch.setattr(clock, "now", lambda: later)
    job_for(Shelf, "5s").run(store.db)
    assert found(store) == []


def test_one_miss_is_no_finding(store, job_for):
    shelf = Shelf()
    shelf.write = lambda text, owner: vars(shelf).pop("write")
    job_for(shelf).run(store.db)
    assert store.totals().by_labels(Measure.PROBES) == {("passed",): 1}


def test_it_catches_a_mem0_whose_inserts_do_nothing(store, job_for, tmp_path):
    def extract(request):
        return extracted(f"Has a boat named {re.findall('Canary[0-9a-f]{8}', prompt_of(request))[-1]}")

    with ScriptedLLM(extract) as llm:
        native = new_mem0(llm, tmp_path)
        job = job_for(memobs.instrument(native), "2s")
        job.run(store.db)
        assert store.totals().by_labels(Measure.PROBES) == {("passed",): 1}
        native.vector_store.insert = lambda *arguments, **options: None
        job.run(store.db)
    assert found(store) == ["lost_writes"]
    assert store.decisions == store.traces == []


def test_with_no_name_it_joins_the_only_system(store, job_for):
    memobs.record_decision("NOOP", system="support")
    assert memobs.flush()
    job_for(Shelf(), "5s").run(store.db)
    assert store.totals("support").by_labels(Measure.PROBES) == {("passed",): 1}


def test_a_target_that_cannot_delete_is_refused(job_for):
    with pytest.raises(MemobsError, match=r"canary\.target: my_app:memory must be a memory system"):
        job_for(SimpleNamespace(write=print, recall=print, list=print))
