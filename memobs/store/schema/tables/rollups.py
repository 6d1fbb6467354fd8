"""Counts that are never pruned, and hold no owner or text."""

from __future__ import annotations

from sqlalchemy import Index

from memobs.store.schema.tables.base import Table, integer, moment, real, text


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


class SegmentRollup(Table, table=True):
    """The sum of one flow over one hour, for the events with one value of a tag."""

    __tablename__ = "segment_hours"
    __table_args__ = ({"sqlite_with_rowid": False},)

    system: str = text("The memory system's label", primary_key=True)
    segment: str = text("The tag's name and value, as in release=v2.4", primary_key=True)
    measure: str = text("What is counted", primary_key=True)
    hour_at: int = moment("The start of the hour", primary_key=True)
    labels: str = text("The measure's label values, joined by tabs", primary_key=True)
    amount: float = real("The sum")


class TagValue(Table, table=True):
    """A value of a tag that has rows in segment_hours."""

    __tablename__ = "tag_values"
    __table_args__ = (Index("tag_values_by_time", "system", "last_at"),)

    system: str = text("The memory system's label", primary_key=True)
    name: str = text("The tag", primary_key=True)
    value: str = text("Its value", primary_key=True)
    first_at: int = moment("Its first event")
    last_at: int = moment("Its latest event")
    sole_owner: int | None = integer(
        "An 8-bit hash of the owner of all its events; null if there are several, and -1 if none"
    )


class LabelValue(Table, table=True):
    """A value that has been given one of a label's limited places."""

    __tablename__ = "label_values"

    label: str = text("system, scope, kind or counter", primary_key=True)
    name: str = text("The value", primary_key=True)
