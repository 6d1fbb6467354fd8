import pytest

from tests.support.llm import ScriptedLLM

# Each of these needs an environment of its own: python -m tools.integration_tests
collect_ignore = ["apart"]


@pytest.fixture
def llm():
    with ScriptedLLM() as server:
        yield server
