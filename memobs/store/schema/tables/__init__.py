"""The tables, as SQLModel classes. They generate the DDL and the JSON Schemas; no query loads them.

Every module here is imported, so a new table needs only its class.
"""

from __future__ import annotations

from memobs.discovery import modules_in
from memobs.store.schema.tables.base import Table

modules_in(__name__)

metadata = Table.metadata
