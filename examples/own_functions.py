"""Observing a memory of your own with three decorators. Afterwards, run ``memobs status``."""

import memobs

notes: dict[str, dict[str, str]] = {}


@memobs.decision(scope="user", kind="fact")
def remember(text, user_id):
    own = notes.setdefault(user_id, {})
    for id, known in own.items():
        if known == text:
            return {"op": "NOOP", "id": id, "cause": "duplicate"}
    id = f"note-{len(own) + 1}"
    own[id] = text
    return {"op": "ADD", "id": id, "text": text}


@memobs.recall
def search(query, user_id, k=5):
    asked = set(query.lower().rstrip("?").split())
    hits = [
        {"id": id, "text": text, "score": len(asked & set(text.lower().split())) / len(asked)}
        for id, text in notes.get(user_id, {}).items()
    ]
    return sorted(hits, key=lambda hit: -hit["score"])[:k]


@memobs.assemble
def build_prompt(query, user_id):
    known = [hit["text"] for hit in search(query, user_id) if hit["score"] > 0.25]
    return [
        {"role": "system", "content": "What you know of the user:\n" + "\n".join(known)},
        {"role": "user", "content": query},
    ]


if __name__ == "__main__":
    for fact in ("I live in Taipei", "My cat is called Mochi", "I live in Taipei"):
        remember(fact, user_id="u-42")

    with memobs.turn(id="t-1", owner="u-42") as turn:
        prompt = build_prompt("Where do I live?", user_id="u-42")
        reply = prompt[0]["content"].splitlines()[-1]  # Your model call goes here.
        turn.outcome(success="Taipei" in reply, answer=reply)
    print(reply)
