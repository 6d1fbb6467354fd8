"""What each layer may count on of the others, beyond what import-linter can see."""

import ast
import inspect
import pickle
from collections import Counter
from pathlib import Path

import pytest
from opentelemetry import trace

import memobs
from memobs.capture import manual, outlet
from memobs.core import events
from memobs.core.errors import StoreBusyError
from memobs.core.settings import Settings
from memobs.delivery import thread
from memobs.delivery.transport import Sent
from memobs.records.prepare import Preparer
from memobs.server.intake import wire
from memobs.text.tokens import counter_for

RAW = "zebra"
SOURCES = {path: ast.parse(path.read_text()) for path in Path(memobs.__file__).parent.rglob("*.py")}


@pytest.fixture
def captured():
    """One event of each kind, with a word in every free text that the rule for redaction matches."""

    @memobs.recall
    def search(query):
        return [{"id": 7, "text": f"keeps a {RAW}", "score": 0.5}]

    @memobs.assemble
    def build(query):
        return search(query)[0]["text"]

    found, context = [], trace.SpanContext(1, 2, False, trace.TraceFlags(1), trace.TraceState([("a", "b")]))
    with outlet.diverted(found.append), trace.use_span(trace.NonRecordingSpan(context)):
        search(RAW)
        build(RAW)
        memobs.record_decision("UPDATE", "m", RAW, before=RAW, reason=RAW, replaces=[{"text": f"a {RAW}"}])
        memobs.record_inventory([RAW])
        memobs.record_outcome(True, RAW)
    assert {type(event) for event in found} == set(events.Event.__args__)
    return found


def test_events_are_plain_data(captured):
    class OnlyEvents(pickle.Unpickler):
        def find_class(self, module, name):
            assert module == "memobs.core.events"
            assert inspect.isclass(getattr(events, name))
            return super().find_class(module, name)

    Path("events").write_bytes(pickle.dumps(captured))
    with open("events", "rb") as file:
        recall, *_ = OnlyEvents(file).load()
    assert list(recall.hits) == [events.Hit("7", f"keeps a {RAW}", score=0.5)]
    assert recall.origin.span == (1, 2, 1, "a=b")


def test_a_record_holds_no_raw_text(captured):
    preparer = Preparer(Settings(redact=(RAW,)), b"key", counter_for("estimate"))
    everything = pickle.dumps([preparer.prepare(event, "id") for event in captured])
    assert b"keeps a [REDACTED]" in everything
    assert RAW.encode() not in everything


@pytest.mark.parametrize("kind", ["recall", "decision", "inventory", "outcome"])
def test_a_line_takes_what_its_function_takes(kind):
    arguments = {
        *inspect.signature(getattr(memobs, f"record_{kind}")).parameters,
        *manual.Keywords.__annotations__,
    }
    assert arguments - {"context"} <= wire.TYPES[kind].model_fields.keys()


@pytest.mark.parametrize(
    ("field", "key"), [(field, key) for field, keys in events.HIT_KEYS.items() for key in keys]
)
def test_a_hit_is_read_alike_from_a_result_and_from_a_line(field, key):
    hit = {name: "x" for name in ("id", "text") if name != field} | {key: 1 if field == "score" else "y"}
    with outlet.diverted((found := []).append):
        memobs.record_recall("q", [hit])
    assert list(found[0].hits) == [wire.MemoryShape.model_validate(hit).hit()]
    assert getattr(found[0].hits[0], field) == hit[key]


def test_the_writer_thread_needs_only_a_transport(monkeypatch):
    batches = []

    class Busy:
        can_hang = False

        def send(self, events, lost, waiting_since):
            batches.append([event.answer for event in events])
            if len(batches) == 1:
                raise StoreBusyError("later")
            return Sent([], Counter())

        def close(self):
            batches.append("closed")

    monkeypatch.setattr(thread, "transport_for", lambda settings, writer_id: Busy())
    memobs.record_outcome(answer="a")
    memobs.shutdown()
    assert batches == [["a"], ["a"], "closed"]


def test_no_module_assigns_anothers_globals():
    found = []
    for path, tree in SOURCES.items():
        imports = [
            n for n in ast.walk(tree) if isinstance(n, ast.ImportFrom) and n.module.startswith("memobs")
        ]
        ours = {name.asname or name.name for node in imports for name in node.names}
        assigned = [
            n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
        ]
        found += [(path.name, ast.unparse(node)) for node in assigned if ast.unparse(node.value) in ours]
    assert found == []


def test_no_two_classes_share_a_name():
    names = Counter(n.name for tree in SOURCES.values() for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
