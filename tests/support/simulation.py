"""Seeded traffic with the cycles and the clustering of real conversations, as hourly counts."""

from typing import NamedTuple

from memobs.core import clock
from memobs.core.clock import HOUR
from memobs.store.schema.measures import Measure
from memobs.store.write.tally import Tally
from tests.support import module

np = module("numpy")

MONDAY = clock.parse_time("2026-01-05")
_LABELS = ("ok\tNOOP\tduplicate", "ok\tNOOP\tempty", "ok\tADD\t")


class Traffic(NamedTuple):
    """An array of each kind of decision, with an item for each hour."""

    duplicates: np.ndarray
    empties: np.ndarray
    adds: np.ndarray

    @property
    def noops(self):
        return self.duplicates + self.empties

    @property
    def decisions(self):
        return self.noops + self.adds


def simulate(seed, per_day, days, shift=lambda hours: 0, concentration=10, size=8):
    """*per_day* decisions on a weekday, from a Monday. *shift* gives what is added to each hour's NOOP rate.

    A conversation has *size* decisions on average, and a NOOP rate of its own from a beta distribution
    whose α + β is *concentration*. The mean is from 0.4 to 0.7, by the seed. Volume swings 70% either way
    over the day and halves at weekends; the rate swings 4 points either way, and moves 3 at weekends.
    """
    return simulate_tagged(seed, per_day, days, shift, concentration, size, values=0)[0]


def simulate_tagged(seed, per_day, days, shift=lambda hours: 0, concentration=10, size=8, values=20):
    """Give the same traffic, and its parts when each conversation has one of *values* of a tag.

    The values are of unequal sizes: the n-th is 1/n as common as the first.
    """
    random = np.random.default_rng([seed, per_day])
    mean, phase = random.uniform(0.4, 0.7), random.uniform(0, 2 * np.pi)
    weekend_move, duplicate_share = random.choice([-0.03, 0.03]), random.uniform(0.3, 0.9)
    hours = np.arange(days * 24)
    angle, weekend = 2 * np.pi * hours / 24, hours // 24 % 7 >= 5
    volume = per_day / 24 * (1 - 0.7 * np.cos(angle)) * np.where(weekend, 0.5, 1)
    rate = np.clip(mean + 0.04 * np.sin(angle + phase) + weekend_move * weekend + shift(hours), 0.01, 0.99)

    hour = np.repeat(hours, random.poisson(volume / size))
    decisions = 1 + random.poisson(size - 1, len(hour))
    own_rate = random.beta(rate[hour] * concentration, (1 - rate[hour]) * concentration)
    noops = random.binomial(decisions, own_rate)
    duplicates = random.binomial(noops, duplicate_share)
    kinds = (duplicates, noops - duplicates, decisions - noops)

    def total(of):
        return Traffic(*(np.bincount(hour[of], kind[of], len(hours)) for kind in kinds))

    weights = 1 / np.arange(1, values + 1)
    value = random.choice(values, len(hour), p=weights / weights.sum()) if values else None
    return total(slice(None)), [total(value == each) for each in range(values)]


def roll_up(db, traffic, system="default", start=MONDAY):
    """Store *traffic* as the writer would have counted it."""
    with db.writing():
        tally = Tally(db)
        for label, counts in zip(_LABELS, traffic, strict=True):
            for hour, count in enumerate(counts.tolist()):
                tally.add(system, Measure.DECISIONS, start + hour * HOUR, label, count)
        tally.save()


def roll_up_segment(db, traffic, name, value, system="default", start=MONDAY):
    """Store *traffic* as that of one value of a tag. `roll_up` must count it too."""
    active = start + np.flatnonzero(traffic.decisions) * HOUR
    rows = [
        (system, f"{name}={value}", str(Measure.DECISIONS), start + hour * HOUR, label, count)
        for label, counts in zip(_LABELS, traffic, strict=True)
        for hour, count in enumerate(counts.tolist())
        if count
    ]
    with db.writing():
        db.insert("segment_hours", ("system", "segment", "measure", "hour_at", "labels", "amount"), rows)
        seen = [(system, name, value, int(active[0]), int(active[-1]))] if rows else []
        db.insert("tag_values", ("system", "name", "value", "first_at", "last_at"), seen)
