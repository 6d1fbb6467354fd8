"""Each verdict, from one instrumented run of real Mem0. Only its LLM is scripted."""

import memobs
from tests.support.explaining import run_json
from tests.support.llm import ScriptedLLM
from tests.support.mem0 import extracted, new_mem0


def test_each_verdict(store, tmp_path):
    with ScriptedLLM() as llm:
        memory = memobs.instrument(new_mem0(llm, tmp_path))

        def tell(turn, message, *facts, owner="ana"):
            llm.say(extracted(*facts))
            with memobs.turn(id=turn, owner=owner):
                return [added["id"] for added in memory.add(message, user_id=owner)["results"]]

        @memobs.assemble
        def build_prompt(query, user_id):
            found = memory.search(query, filters={"user_id": user_id}, top_k=2)["results"]
            return f"You know: {found[0]['memory']}\nUser: {query}"

        tell("thai", "I love Thai food", "Favourite dinner food is Thai")
        tell("nuts", "No peanuts for me", "Dinner must have no peanuts")
        tell("cat", "My cat is Miso", "Owns a cat called Miso")
        (city,) = tell("city", "I live in Taipei", "Lives in Taipei")
        tell("swallowed", "By the way, I turned vegan")
        tell("other", "I play the oboe", "Plays the oboe", owner="ben")
        with memobs.turn(id="forget", owner="ana"):
            memory.delete(city)
        with memobs.turn(id="dinner", owner="ana") as turn:
            build_prompt("favourite dinner food", user_id="ana")
            turn.outcome(success=False, answer="Try a Thai satay.")
        memobs.flush(60)

        memobs.configure(db=store.location, store_text=False)
        tell("private", "I see Dr Wu", "Sees Dr Wu", owner="cy")
        with memobs.turn(id="textless", owner="cy"):
            build_prompt("Who sees Dr Wu?", user_id="cy")

    def why(expected, turn="dinner"):
        told = run_json(store, "why", "turn", turn, "--expect", expected)
        return told["verdict"], told["write"] and (told["write"]["op"], told["write"]["turn"])

    assert why("THAI") == ("injected", ("ADD", "thai"))
    assert why("peanuts") == ("not_injected", ("ADD", "nuts"))
    assert why("Miso") == ("not_retrieved", ("ADD", "cat"))
    assert why("Taipei") == ("deleted", ("DELETE", "forget"))
    assert why("vegan") == ("never_written", ("NOOP", "swallowed"))
    assert why("oboe") == ("never_written", None)
    assert why("Dr Wu", "textless") == ("unknown", None)
    (search,) = run_json(store, "why", "turn", "dinner")["traces"]
    assert [hit["used_estimate"] for hit in search["candidates"]] == [True, None]
