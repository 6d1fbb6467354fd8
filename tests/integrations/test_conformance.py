import uuid

import pytest

import memobs
from memobs.integrations import Partial, conformance
from tests.support.notes import AsyncNotes, LateNotes, Notes


def notes_with(**methods):
    return type("Changed", (Notes,), methods)()


def listed(change):
    return notes_with(list=lambda self, owner: change(Notes.list(self, owner)))


def recalled(change):
    return notes_with(recall=lambda self, *args: change(Notes.recall(self, *args)))


def stating(decision):
    return notes_with(write=lambda self, *args: Notes.write(self, *args) or decision)


class Settling(LateNotes):
    def settle(self, timeout):
        self.land()
        return True


@pytest.mark.parametrize(
    "adapter", [Notes(), AsyncNotes(), Settling(), listed(lambda notes: Partial(notes[:100]))]
)
def test_a_sound_adapter_passes_and_leaves_no_record(adapter, store):
    memobs.configure(inventory_interval=0)

    assert conformance.check(memobs.instrument(adapter)) == []
    assert (store.decisions, store.traces) == ([], [])


@pytest.mark.parametrize(
    ("adapter", "problem"),
    [
        (notes_with(list=lambda self, owner: Notes.list(self, None)), "it must filter by owner"),
        (listed(lambda notes: None), "list gives a value of type NoneType"),
        (listed(lambda notes: notes[:100]), "list gives 100 entries after 131 facts"),
        (listed(lambda notes: notes[:25]), "list gives 25 entries after 131 facts"),
        (listed(lambda notes: [note | {"id": uuid.uuid4()} for note in notes]), "must be stable"),
        (listed(lambda notes: [note | {"owner": None} for note in notes]), "entries with no owner"),
        (notes_with(list=lambda self, owner: Notes.list(self, owner or "?")), "leaves entries out"),
        (notes_with(write=lambda *args: None), "a written fact is not listed"),
        (notes_with(write=lambda *args: 1 / 0), "write raised ZeroDivisionError"),
        (stating("ADD"), "for a repeated fact write states ['ADD'], and list shows no change"),
        (stating([]), "for a new fact write states nothing"),
        (stating({"op": "ADD", "id": "other"}), "write states an id that list does not give"),
        (recalled(lambda hits: []), "recall does not find"),
        (recalled(lambda hits: [hit | {"id": "x"} for hit in hits]), "recall gives an id that list does not"),
        (recalled(lambda hits: [hit | {"owner": "x"} for hit in hits]), "entries would double"),
        (recalled(lambda hits: [{"id": hit["id"]} for hit in hits]), "has no text"),
        (
            notes_with(recall=lambda self, q, owner, k: Notes.recall(self, q, None, k)),
            "another owner's entry",
        ),
        (notes_with(recall=lambda self, q, owner, k: Notes.recall(self, q, owner, 9)), "more than k"),
        (notes_with(delete=lambda *args: None), "a deleted entry is still listed"),
        (LateNotes(), "settle did not return True"),
    ],
)
def test_each_broken_promise_is_named(adapter, problem):
    assert problem in "\n".join(conformance.check(adapter))


def test_what_is_no_adapter_is_refused():
    with pytest.raises(memobs.MemobsError, match="a dict is no adapter"):
        conformance.check({})
