import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st

from memobs.core.clock import DAY, HOUR
from memobs.health.signals.rates import at_least
from memobs.health.timeline import Count, Timeline
from memobs.store import open_database
from memobs.store.schema.measures import Measure
from memobs.store.write.tally import Tally

ALL, FAILED = Count(Measure.TRACES), Count(Measure.TRACES, "error")
OK = Count(Measure.TRACES, minus=(FAILED,))
HOURS = 72
hour = st.integers(0, HOURS)


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(0, HOURS - 1), st.tuples(st.integers(1, 50), st.integers(0, 50)), min_size=1),
    hour,
    hour,
    st.integers(1, 200),
)
def test_spans_agree_with_counting_by_hand(traces, a, b, wanted):
    a, b = sorted((a, b))
    with tempfile.TemporaryDirectory() as folder, open_database(f"{folder}/t.db", create=True) as db:
        with db.writing():
            tally = Tally(db)
            for at, (ok, failed) in traces.items():
                tally.add("s", Measure.TRACES, at * HOUR, "ok", ok)
                tally.add("s", Measure.TRACES, at * HOUR, "error", failed)
            tally.save()
        timeline = Timeline(db, "s", 0, HOURS * HOUR)
        span, whole = timeline.span(a * HOUR, b * HOUR), timeline.span(0, HOURS * HOUR)

        def ok_in(hours):
            return sum(traces[at][0] for at in hours if at in traces)

        assert span.of(OK) == sum(span.hourly(OK)) == ok_in(range(a, b))
        assert timeline.level(Count(Measure.TRACES, "ok"), b * HOUR) == ok_in(range(b))
        if inside := [at for at in traces if a <= at < b]:
            assert (span.first(OK), span.latest(OK)) == (min(inside) * HOUR, max(inside) * HOUR)
            assert 0 <= at_least(span, FAILED, ALL, 3) + 1e-9 <= span.per(FAILED, ALL) + 2e-9
            if span.length < DAY:
                clock_hours = {at % 24 for at in range(span.start // HOUR, b)}
                assert whole.same_hours(span, DAY).of(OK) == ok_in(
                    at for at in traces if at % 24 in clock_hours
                )
        if ok_in(range(b)) >= wanted:
            start = timeline.reach(wanted, OK, b * HOUR) // HOUR
            assert ok_in(range(start, b)) >= wanted > ok_in(range(start + 1, b))
