"""Finding the modules of a package, so that a new command, metric, job or table is one new file."""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """Import the modules of *package*, in order of name."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [importlib.import_module(f"{package}.{name}") for name in sorted(module.name for module in found)]
