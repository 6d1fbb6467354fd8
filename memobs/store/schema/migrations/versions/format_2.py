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
    _add_scan_tables()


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
