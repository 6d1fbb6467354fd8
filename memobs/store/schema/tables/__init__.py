"""The tables, as SQLModel classes, from which the DDL and the JSON Schemas are generated.

Recording never imports them. Every module here is found by itself, so a new table needs only its class.
"""

from __future__ import annotations

from memobs.core.discovery import modules_in
from memobs.store.schema.tables.base import Table

modules_in(__name__)

metadata = Table.metadata
