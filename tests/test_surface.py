"""The names that the last release's user docs show still exist. See docs/compatibility.md."""

from tests.support import ROOT, python


def test_no_name_that_the_last_release_showed_has_gone():
    released = set((ROOT / "tests" / "surface.txt").read_text().splitlines())
    done = python("-c", "from tools.surface import surface; print(*surface(), sep='\\n')")

    assert released
    assert sorted(released - set(done.stdout.splitlines())) == [], (
        "keep these, or give the upgrade step in CHANGELOG.md and take them out of tests/surface.txt"
    )
