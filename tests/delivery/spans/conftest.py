from tests.export.conftest import command, receiver  # noqa: F401
