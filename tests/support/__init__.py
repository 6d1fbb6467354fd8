"""What the tests share. Anything that may be missing skips on a user's machine, and fails in CI."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must provide {what}", pytrace=False)
    pytest.skip(f"needs {what}", allow_module_level=True)


def shared_data(path):
    found = ROOT.parent / "shared" / "data" / path
    return found if found.exists() else missing(f"../shared/data/{path}")


def program(name):
    return shutil.which(name) or missing(f"the program {name}")


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return missing(f"the package {name}")


def python(*args, expect=0, timeout=300, env=None, **options):
    """Run a fresh interpreter to its end, and check its exit status."""
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | (env or {}),
        **options,
    )
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "internal error while" not in done.stderr, done.stderr
    return done


def cli(*args, **options):
    done = python("-m", "memobs", *args, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
