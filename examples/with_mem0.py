"""Mem0 under memobs. Needs mem0ai 2.x and OPENAI_API_KEY; afterwards, run `memobs status`."""

import tempfile

from mem0 import Memory

import memobs

folder = tempfile.mkdtemp(prefix="mem0-example-")
config = {
    "vector_store": {"provider": "qdrant", "config": {"path": f"{folder}/qdrant"}},
    "history_db_path": f"{folder}/history.db",
}
memory = memobs.instrument(Memory.from_config(config), system="mem0")


@memobs.assemble
def build_prompt(query: str, user_id: str) -> str:
    found = memory.search(query, filters={"user_id": user_id}, top_k=5)["results"]
    known = "\n".join(f"- {hit['memory']}" for hit in found[:2])
    return f"What you know of the user:\n{known}\n\nUser: {query}"


# When Mem0 stores nothing, it returns an empty list. memobs records why.
for message in ("I live in Taipei.", "I am allergic to peanuts.", "I live in Taipei.", "Nice weather today!"):
    with memobs.turn(owner="ana"):
        print(message, "->", [entry["memory"] for entry in memory.add(message, user_id="ana")["results"]])

with memobs.turn(owner="ana") as turn:
    prompt = build_prompt("What am I allergic to?", user_id="ana")
    turn.outcome(success="peanuts" in prompt)
print(prompt)
