"""Events on their way: from a replica to the tables, and from the tables to ClickHouse."""

from __future__ import annotations

from memobs.store.schema.tables.base import NEVER_REUSED, Table, flag, integer, moment, serial, text


class InboxRow(Table, table=True):
    """Events that an agent has accepted and prepared, and that have yet to be folded."""

    __tablename__ = "inbox"
    __table_args__ = (NEVER_REUSED,)

    pk: int = serial()
    events: int = integer("How many they are, counting each changed entry of a listing")
    received_at: int = moment("When they were accepted")
    listing: str | None = text("The same for all pieces of one listing")
    unresolved: bool = flag("Whether an earlier piece of its listing could not all be applied")
    records: str = text("The events, redacted, as JSON")


class EventStoreState(Table, table=True):
    """The ClickHouse that has this database's events. There is one row, or none."""

    __tablename__ = "event_store"

    name: str = text("Its address, with no user or password", primary_key=True)
    caught_up_at: int = moment("When it was last known to have every event")
    is_full: bool = flag("Whether too many events wait for it, so that new ones are counted and not kept")
    shipment: str | None = text("The rows that are being sent to it, and their token, as JSON")
    pruned: str | None = text("The rows that are in the archive and have yet to be deleted from it, as JSON")
