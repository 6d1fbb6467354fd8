"""An integration loads without the packages of the other systems."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["custom", "everos", "mem0", "memos", "mempalace"])
def test_an_integration_imports_no_other(name):
    code = (
        f"import sys, memobs.integrations.{name}; from memobs.integrations.registry import KNOWN;"
        "print(*(known.module for known in KNOWN if f'memobs.integrations.{known.module}' in sys.modules))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(loaded.stdout.split()) <= {name}
