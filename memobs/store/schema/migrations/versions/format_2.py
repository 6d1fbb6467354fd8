"""The second format. It only adds tables, indexes and empty columns, so an upgrade rewrites no row."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "finding_changes",
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("check_name", sa.Text(), nullable=False),
        sa.Column("hour_at", _BIG, nullable=False),
        sa.Column("seen_at", _BIG, nullable=False),
        sa.PrimaryKeyConstraint("system", "check_name", "hour_at"),
    )
    op.create_table(
        "latest_listings",
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("listed_at", _BIG, nullable=False),
        sa.Column("entries", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("system", "owner"),
    )
    withheld = sa.text("content IS NULL AND digest <> 0")
    op.create_index(
        "memory_versions_withheld",
        "memory_versions",
        ["pk"],
        sqlite_where=withheld,
        postgresql_where=withheld,
    )
    op.add_column("memory_entries", sa.Column("written_at", _BIG))
    op.add_column("memobs_state", sa.Column("scanned_trace", _BIG))
    op.add_column("memobs_state", sa.Column("rescan_at", _BIG))
    _add_backlog_tables()
    _add_scan_tables()
    _add_segment_tables()
    for table in ("assemble_traces", "memory_decisions", "turn_outcomes"):
        op.add_column(table, sa.Column("tags", sa.Text()))
    op.add_column("memory_decisions", sa.Column("message", sa.Text()))
    op.add_column("golden_results", sa.Column("expected", sa.Text()))
    op.add_column("golden_results", sa.Column("hits", sa.Text()))
    op.create_table(
        "golden_tunings",
        sa.Column("system", sa.Text(), primary_key=True),
        sa.Column("set_name", sa.Text(), primary_key=True),
        sa.Column("finished_at", _BIG, nullable=False),
        sa.Column("points", sa.Text(), nullable=False),
        sa.Column("recommended", _BIG, nullable=False),
    )
    op.add_column("memory_entries", sa.Column("found", sa.Boolean()))
    op.add_column("memory_entries", sa.Column("vanished_as", sa.Text()))
    op.add_column("memory_entries", sa.Column("passed_over", _BIG))
    op.add_column("posted_findings", sa.Column("checks", sa.Text()))
    op.create_table(
        "cleanup_entries",
        sa.Column("entry", _BIG, primary_key=True, autoincrement=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("listed_at", _BIG, nullable=False),
    )


def _add_backlog_tables() -> None:
    op.create_table(
        "inbox",
        sa.Column("pk", _BIG, primary_key=True),
        sa.Column("lane", _BIG, nullable=False),
        sa.Column("bucket", _BIG, nullable=False),
        sa.Column("events", _BIG, nullable=False),
        sa.Column("received_at", _BIG, nullable=False),
        sa.Column("listing", sa.Text()),
        sa.Column("unresolved", sa.Boolean(), nullable=False),
        sa.Column("records", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "event_store",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("caught_up_at", _BIG, nullable=False),
        sa.Column("is_full", sa.Boolean(), nullable=False),
        sa.Column("shipment", sa.Text()),
        sa.Column("pruned", sa.Text()),
    )


def _add_segment_tables() -> None:
    op.create_table(
        "segment_hours",
        sa.Column("system", sa.Text(), primary_key=True),
        sa.Column("segment", sa.Text(), primary_key=True),
        sa.Column("measure", sa.Text(), primary_key=True),
        sa.Column("hour_at", _BIG, primary_key=True, autoincrement=False),
        sa.Column("labels", sa.Text(), primary_key=True),
        sa.Column("amount", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tag_values",
        sa.Column("system", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), primary_key=True),
        sa.Column("first_at", _BIG, nullable=False),
        sa.Column("last_at", _BIG, nullable=False),
        sa.Column("sole_owner", _BIG),
    )
    op.create_index("tag_values_by_time", "tag_values", ["system", "last_at"])
    op.create_table(
        "owner_activity",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("system", sa.Text(), primary_key=True),
        sa.Column("first_seen_at", _BIG, nullable=False),
        sa.Column("decided_at", _BIG),
        sa.Column("turn_load", _BIG, nullable=False),
        sa.Column("background_load", _BIG, nullable=False),
        sa.Column("recalled_at", _BIG),
        sa.Column("top_version", _BIG),
        sa.Column("query_hash", _BIG),
        sa.Column("deleted_at", _BIG),
        sa.Column("deleted_count", _BIG),
        sqlite_with_rowid=False,
    )
    deleting = sa.text("deleted_at IS NOT NULL")
    op.create_index(
        "owner_activity_deleting",
        "owner_activity",
        ["deleted_at"],
        sqlite_where=deleting,
        postgresql_where=deleting,
    )


def _add_scan_tables() -> None:
    op.create_table(
        "text_vectors",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("gist", _BIG, primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text(), primary_key=True),
        sa.Column("vector", sa.Text(), nullable=False),
    )
    op.create_table(
        "pair_verdicts",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("judge", sa.Text(), primary_key=True),
        sa.Column("gist", _BIG, primary_key=True, autoincrement=False),
        sa.Column("other", _BIG, primary_key=True, autoincrement=False),
        sa.Column("verdict", sa.Text(), nullable=False),
    )
    op.create_table(
        "wrong_verdicts",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("type", sa.Text(), primary_key=True),
        sa.Column("gist", _BIG, primary_key=True, autoincrement=False),
        sa.Column("other", _BIG, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "scanned_owners",
        sa.Column("system", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("compared", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text()),
    )
    op.create_table(
        "entry_problems",
        sa.Column("entry", _BIG, primary_key=True, autoincrement=False),
        sa.Column("type", sa.Text(), primary_key=True),
        sa.Column("since", _BIG, primary_key=True, autoincrement=False),
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("version", _BIG, nullable=False),
        sa.Column("other", _BIG),
        sa.Column("ordered", sa.Boolean(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("until", _BIG),
    )
    op.create_index("entry_problems_by_owner", "entry_problems", ["owner", "system"])
    op.create_index("entry_problems_by_other", "entry_problems", ["other"])
    op.create_table(
        "flagged_traces",
        sa.Column("trace", _BIG, primary_key=True, autoincrement=False),
        sa.Column("occurred_at", _BIG, nullable=False),
        sa.Column("flags", _BIG, nullable=False),
    )
