"""Runs the tests of each system whose own environment is in the folder that SYSTEMS_DIR names."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, missing
from tools.integration_tests import ENVIRONMENTS, IN_CI


@pytest.mark.parametrize("name", IN_CI)
def test_a_system_in_its_own_environment(name):
    python = Path(os.environ.get("SYSTEMS_DIR", "/nowhere"), name, "bin", "python")
    if not python.exists():
        missing(f"{name}: python -m tools.integration_tests {name}")
    tests = ROOT / "tests" / "integrations" / ENVIRONMENTS[name].tests
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=os.environ | {"CI": "true"})
    assert done.returncode == 0, done.stdout[-8000:]
