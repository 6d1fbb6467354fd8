import shutil

import pytest

from tests.support import cli


@pytest.fixture(scope="session")
def demo_db(tmp_path_factory, request):
    """What ``memobs demo`` records. Read it, or use `demo_copy`."""
    folder = tmp_path_factory.mktemp("demo")
    cli("demo", "--out", folder, cwd=request.config.rootpath)
    return folder / "memobs.db"


@pytest.fixture
def demo_copy(demo_db, tmp_path):
    return shutil.copy(demo_db, tmp_path / "demo.db")
