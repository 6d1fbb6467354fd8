"""What memory costs: the tokens of its writes and its recalls, at the prices in ``memobs.toml``."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from pydantic import Field

from memobs.files.config_file import Config, Section
from memobs.health import curves
from memobs.store import Measure, Sums

Price = Annotated[float, Field(ge=0, le=10**9, strict=True)]


class Prices(Section):
    """For a million tokens."""

    input: Price
    output: Price
    cached_input: Price | None = None
    """By default half of `input`, which is the least discount that the large providers give."""
    recall: Price | None = None
    """The input price of the model that answers, if that is not the model that writes."""
    currency: Annotated[str, Field(pattern=r"^\S{1,8}$")] = "USD"

    def parts(self, flows: Sums) -> dict[str, float]:
        """The money spent on recalls, and on writes by what came of them."""
        spent = dict.fromkeys(("stored", "duplicate", "other"), 0.0)
        cached = self.input / 2 if self.cached_input is None else self.cached_input
        prices = {"input": self.input, "cached": cached, "output": self.output}
        for (direction, result), tokens in flows.by_labels(Measure.WRITE_TOKENS).items():
            spent[result] += tokens * prices[direction]
        spent["recall"] = flows.of(Measure.TOKENS) * (self.input if self.recall is None else self.recall)
        return {part: amount / 1e6 for part, amount in spent.items()}


_IN_TOKENS = Prices(input=1e6, output=1e6)


class Cost(NamedTuple):
    """Each amount is for one turn, which is taken to have one trace. Money is None without prices."""

    turns: int
    write_tokens: float | None
    """None if no write has stated any."""
    recall_tokens: float
    currency: str | None
    writes: float | None
    recalls: float | None
    nothing_stored_share: float | None
    duplicate_share: float | None
    never_recalled_share: float | None
    """Shares of what writes cost. The store's ratios stand for the fate of what was stored."""


def prices_in(config: Config) -> Prices | None:
    return config.section("prices", Prices)


def cost_of(sums: Sums, prices: Prices | None) -> Cost | None:
    """None if there was no turn."""
    if not (turns := round(sums.of(Measure.TRACES))):
        return None
    spent, written = (prices or _IN_TOKENS).parts(sums), sums.of(Measure.WRITE_TOKENS)
    recalls = spent.pop("recall")
    writes, copies = sum(spent.values()), curves.duplicate_ratio(sums) or 0
    unused = curves.never_recalled_ratio(sums)
    return Cost(
        turns,
        written / turns or None,
        sums.of(Measure.TOKENS) / turns,
        prices.currency if prices else None,
        writes / turns if prices and written else None,
        recalls / turns if prices else None,
        curves.ratio(spent["duplicate"] + spent["other"], writes),
        curves.ratio(spent["duplicate"] + copies * spent["stored"], writes),
        None if unused is None else curves.ratio(unused * spent["stored"], writes),
    )
