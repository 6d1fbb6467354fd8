"""Whatever order events arrive in, the counts equal those of a plain replay in order of time."""

import tempfile
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from memobs.clock import HOUR
from memobs.events import Decision, Hit, Inventory, Origin, Recall, Write
from memobs.settings import Settings
from memobs.store import history, open_database, rollups
from memobs.store.measures import Measure
from memobs.store.prepare import Preparer
from memobs.store.writer import Writer
from memobs.text.tokens import counter_for

IDS = st.sampled_from("abc")
OWNERS = st.sampled_from(["ann", "bob"])
STEPS = st.one_of(
    st.tuples(
        st.sampled_from(["ADD", "UPDATE", "DELETE"]), OWNERS, IDS, st.sampled_from([None, "fact", "episode"])
    ),
    st.tuples(st.just("recall"), OWNERS, st.sets(IDS), st.none()),
    st.tuples(st.just("list"), st.none() | OWNERS, st.sets(st.tuples(OWNERS, IDS)), st.booleans()),
)


def event_of(index, step):
    what, owner, ids, extra = step
    origin = Origin((index + 1) * HOUR // 2, owner=owner)
    if what == "recall":
        return Recall(origin, "q", tuple(Hit(id) for id in sorted(ids)))
    if what == "list":
        return Inventory(
            origin, tuple(Hit(id, owner=o) for o, id in sorted(ids) if owner in (None, o)), extra
        )
    return Write(origin, (Decision(what, ids, f"text {index % 2}", kind=extra),))


def replay(steps):
    live, counts = {}, Counter()
    for what, owner, ids, extra in steps:
        if what == "recall":
            for id in ids:
                live.setdefault((owner, id), True)
                counts[owner, id] += 1
        elif what == "list":
            if extra:
                live |= {key: False for key in live if owner in (None, key[0])}
            live |= {key: True for key in ids if owner in (None, key[0])}
        else:
            live[owner, ids] = what != "DELETE"
    return {key: counts[key] for key, is_live in live.items() if is_live}


@settings(max_examples=300)
@given(st.lists(STEPS, max_size=12), st.data())
def test_counts_do_not_depend_on_arrival_order(steps, data):
    arrivals = data.draw(st.permutations([event_of(*each) for each in enumerate(steps)]))
    with tempfile.TemporaryDirectory() as folder, open_database(f"{folder}/m.db", create=True) as db:
        preparer = Preparer(Settings(), db.hash_key, counter_for("estimate"))
        writers = [Writer(db, 200), Writer(db, 200)]
        while arrivals:
            size = data.draw(st.integers(1, 4))
            batch, arrivals = arrivals[:size], arrivals[size:]
            writers[data.draw(st.integers(0, 1))].write(
                [preparer.prepare(e, str(e.origin.at)) for e in batch]
            )

        live = [entry for entry in history.entries(db) if entry.live]
        expected = replay(steps)
        assert {(entry.owner, entry.id): entry.recall_count for entry in live} == expected
        totals = rollups.totals(db).get("default", rollups.Sums())
        kinds = {kind: n for (_, kind), n in totals.by_labels(Measure.ENTRIES).items() if n}
        assert kinds == Counter(entry.kind or "unknown" for entry in live)
        assert totals.of(Measure.NEVER_RECALLED) == list(expected.values()).count(0)
        worded = [(entry.owner, entry.text) for entry in live if entry.text]
        assert totals.of(Measure.COPIES) == len(worded) - len(set(worded))
        levels = rollups.Hours(db, "default", 0, 9 * HOUR).level(Measure.ENTRIES)
        assert min(levels) >= 0
        assert (levels[-1], rollups.sums_between(db, "default", 0, 9 * HOUR).of(Measure.ENTRIES)) == (
            len(live),
        ) * 2
