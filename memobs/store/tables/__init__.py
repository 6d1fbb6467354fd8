"""The tables, as SQLModel classes. They generate the DDL and the JSON Schemas; no query loads them.

Every module here is imported, so a new table needs only its class.
"""

from __future__ import annotations

import importlib
import pkgutil

from memobs.store.tables.base import Table

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

metadata = Table.metadata
