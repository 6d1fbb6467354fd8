"""The second format. It only adds tables and an index, so an upgrade rewrites no row."""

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
