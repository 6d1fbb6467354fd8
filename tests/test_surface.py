"""The public surface only grows. docs/compatibility.md says what it holds."""

import pytest

from tests.support import ROOT, python

RECORDED = set((ROOT / "tests" / "surface.txt").read_text().splitlines())


@pytest.fixture
def surface():
    done = python("-c", "from tools.surface import surface; print(*surface(), sep='\\n')")
    return set(done.stdout.splitlines())


def test_nothing_public_has_gone_and_nothing_is_public_unrecorded(surface):
    assert sorted(RECORDED - surface) == [], "programs rely on these, so they must stay"
    assert sorted(surface - RECORDED) == [], "if these are meant to be public, run python -m tools.surface"
