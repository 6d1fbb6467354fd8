import functools
import re

from tests.support import ROOT, module, python
from tests.support.llm import ScriptedLLM, ToolCall, bag_of_words, prompt_of
from tests.support.mem0 import extracted


def run_example(name, store, llm, tmp_path):
    env = {"MEMOBS_DB": store.location, "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": llm.url}
    return python(ROOT / "examples" / name, env=env | {"TMPDIR": str(tmp_path)})


def test_mem0(store, tmp_path):
    module("mem0")
    with ScriptedLLM(embed=functools.partial(bag_of_words, dimensions=1536)) as llm:
        home = extracted("Lives in Taipei")
        llm.say(home, extracted("Is allergic to peanuts"), home, extracted())
        done = run_example("with_mem0.py", store, llm, tmp_path)

    assert "- Is allergic to peanuts" in done.stdout
    assert [(decision.op, decision.cause) for decision in store.decisions] == [
        ("ADD", None),
        ("ADD", None),
        ("NOOP", "duplicate"),
        ("NOOP", "empty"),
    ]
    assert store.metric("memobs_entries", system="mem0", scope="user", kind="fact") == 2
    assert store.metric("memobs_never_recalled_ratio", system="mem0") == 0.5
    assert [outcome.success for outcome in store.outcomes] == [True]


FASTAPI_CLIENT = """
import runpy, sys
from fastapi.testclient import TestClient

with TestClient(runpy.run_path(sys.argv[1])["app"]) as client:
    for message in ("I live in Taipei.", "Do I live in Taipei?"):
        reply = client.post("/chat", json={"user": "ana", "message": message}).raise_for_status().json()
    client.post("/feedback", json={"user": "ana", "turn": reply["turn"], "helpful": True}).raise_for_status()
print(reply["turn"])
"""


def test_fastapi(store, tmp_path):
    module("mem0")
    module("fastapi")
    with ScriptedLLM(embed=functools.partial(bag_of_words, dimensions=1536)) as llm:
        llm.say("Noted.", extracted("Lives in Taipei"), "You do.", extracted())
        env = {"MEMOBS_DB": store.location, "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": llm.url}
        done = python("-c", FASTAPI_CLIENT, ROOT / "examples" / "with_fastapi.py", env=env, cwd=tmp_path)

    first, second = [trace.turn for trace in store.traces]
    assert first != second == done.stdout.strip()
    assert [trace.injected for trace in store.traces] == [0, 1]
    assert [(d.turn, d.op) for d in store.decisions] == [(first, "ADD"), (second, "NOOP")]
    assert [(o.turn, o.answer, o.success) for o in store.outcomes] == [
        (first, "Noted.", None),
        (second, "You do.", None),
        (second, None, True),
    ]


def test_langgraph_with_langmem(store, tmp_path):
    module("langmem")

    def respond(request):
        prompt = prompt_of(request)
        if not request.get("tools"):
            return prompt.splitlines()[1]  # The first thing known of the user.
        if "I live in Taipei" in prompt:
            return ToolCall("Memory", {"content": "Lives in Taipei"})
        if "moved to Tokyo" not in prompt:
            return "Nothing new."
        patches = [{"op": "replace", "path": "/content", "value": "Lives in Tokyo"}]
        id = re.search(r"\b[0-9a-f]{32}\b", prompt)[0]
        return ToolCall("PatchDoc", {"json_doc_id": id, "planned_edits": "She moved.", "patches": patches})

    with ScriptedLLM(respond) as llm:
        done = run_example("with_langmem.py", store, llm, tmp_path)

    assert done.stdout.endswith("Where do I live?\n  - Lives in Tokyo\n")
    assert [(d.system, d.op, d.reason) for d in store.decisions] == [
        ("agent", "ADD", None),
        ("agent", "UPDATE", "She moved."),
        ("agent", "NOOP", None),
    ]
    assert [trace.injected for trace in store.traces] == [0, 1, 1]
    assert [trace.turn for trace in store.traces] == [decision.turn for decision in store.decisions]
    assert list(store.live.values()) == [2]


def test_adapter(store, llm, tmp_path):
    done = run_example("adapter.py", store, llm, tmp_path)

    assert done.stdout.startswith("Problems: []\n")
    assert [(d.op, d.evidence) for d in store.decisions] == [("ADD", "diff")] * 2 + [("NOOP", "diff")]
    assert store.live == {("ana", "1"): 0, ("ana", "2"): 1}
