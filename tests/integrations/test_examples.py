import functools

from tests.support import ROOT, module, python
from tests.support.llm import ScriptedLLM, bag_of_words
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
