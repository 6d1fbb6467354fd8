import json

import pytest

from memobs.scan import models
from tests.support.llm import ScriptedLLM

HOMES = ("Lisbon", "Porto", "Oslo", "里斯本", "波尔图")


def by_home(request):
    """Two texts that name one city are duplicates, and two that name different cities contradict."""
    texts = json.loads(request["messages"][-1]["content"]).values()
    homes = [next((home for home in HOMES if home in text), None) for text in texts]
    return {
        "verdict": "compatible" if None in homes else "duplicate" if len(set(homes)) == 1 else "contradiction"
    }


@pytest.fixture
def llm_judge(monkeypatch):
    """A scripted LLM as the default judge, on a machine with no local models."""
    monkeypatch.setattr(models, "installed", lambda: False)
    with ScriptedLLM(by_home) as llm:
        monkeypatch.setenv("MEMOBS_SCAN_JUDGE", f"scripted@{llm.url}")
        yield llm
