"""What people have said of write decisions."""

from __future__ import annotations

from sqlalchemy import Index

from memobs.store.schema.tables.base import Table, flag, moment, text


class AuditMark(Table, table=True):
    """One decision, marked right or wrong. It holds no text, and outlives the decision's row."""

    __tablename__ = "audit_marks"
    __table_args__ = (Index("audit_marks_by_owner", "owner"),)

    system: str = text("The memory system", primary_key=True)
    event_id: str = text("memory_decisions.event_id", primary_key=True)
    owner: str | None = text("Whose write it was")
    occurred_at: int = moment("When the write ended")
    op: str = text("ADD, UPDATE, DELETE or NOOP")
    correct: bool = flag("Whether the decision was right")
    marked_at: int = moment("When it was marked")
