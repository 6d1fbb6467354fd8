import pytest

from memobs.capture import outlet
from memobs.integrations.hooks import inventory
from tests.support.llm import ScriptedLLM

# Each of these needs an environment of its own: python -m tools.integration_tests
collect_ignore = ["apart"]


@pytest.fixture(autouse=True)
def rested(monkeypatch):
    """The time that listing may take is the process's, and earlier tests must not have used it up."""
    monkeypatch.setattr(inventory, "_listers", {})
    monkeypatch.setattr(outlet, "pending_work", set())


@pytest.fixture
def llm():
    with ScriptedLLM() as server:
        yield server
