import json
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def write():
    """Write a file in the test's directory: a list becomes JSON Lines, and text is dedented."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content)
        path = Path(name)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    return write
