"""Counts that are never pruned, and hold no owner or text."""

from __future__ import annotations

from memobs.store.schema.tables.base import Table, moment, real, text


class Total(Table, table=True):
    """The sum of one measure over all time."""

    __tablename__ = "rollup_totals"

    system: str = text("The memory system's label", primary_key=True)
    measure: str = text("What is counted", primary_key=True)
    labels: str = text("The measure's label values, joined by tabs", primary_key=True)
    amount: float = real("The sum")


class HourlyRollup(Table, table=True):
    """The sum of one measure over one hour. For a level, such as live entries, it is the change."""

    __tablename__ = "rollup_hours"

    system: str = text("The memory system's label", primary_key=True)
    measure: str = text("What is counted", primary_key=True)
    hour_at: int = moment("The start of the hour", primary_key=True)
    labels: str = text("The measure's label values, joined by tabs", primary_key=True)
    amount: float = real("The sum")


class LabelValue(Table, table=True):
    """A value that has been given one of a label's limited places."""

    __tablename__ = "label_values"

    label: str = text("system, scope, kind or counter", primary_key=True)
    name: str = text("The value", primary_key=True)
