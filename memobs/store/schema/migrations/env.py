"""Run by Alembic, with the connection that `upgrade` opened."""

from alembic import context

from memobs.store.schema.upgrade import FORMAT_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=FORMAT_TABLE)
context.run_migrations()
