"""What memory costs, in tokens and in money."""

from __future__ import annotations

from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.health.cost import prices_in
from memobs.store import Measure


@metric("memobs_write_tokens_total", "counter", ["system", "direction"], "LLM tokens that writes cost.")
def write_tokens(snapshot: Snapshot) -> Samples:
    return [
        ((system, direction), round(sum(sums.of(Measure.WRITE_TOKENS, part) for part in parts)))
        for system, sums in snapshot.systems
        for direction, parts in (("input", ("input", "cached")), ("output", ("output",)))
    ]


@metric(
    "memobs_cost_total",
    "counter",
    ["system", "part"],
    "Money spent on recall, and on writes by result: stored, duplicate or other. It needs [prices].",
)
def cost(snapshot: Snapshot) -> Samples:
    if prices := prices_in(snapshot.config):
        for system, sums in snapshot.systems:
            yield from (((system, part), amount) for part, amount in prices.parts(sums).items())
