"""Decisions for the facts that Mem0's LLM extracted but that did not change the store."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from memobs.capture.shapes import text_of
from memobs.core.events import Decision, Failure, Hit
from memobs.integrations.hooks.results import EMPTY, UNKNOWN, decision_on, lost, unknown_id, unparsable

Neighbours: TypeAlias = dict[str, list[Hit]]
"""What each search inside the write found, by its query."""
Reader: TypeAlias = Callable[[list[Any], Neighbours, list[Decision]], list[Decision] | None]
"""Takes the LLM's replies, the neighbours and the changes. Gives None if they do not fit its version."""


def read_v2(replies: list[Any], neighbours: Neighbours, stored: list[Decision]) -> list[Decision] | None:
    """Read a Mem0 2.x add. One LLM call extracts facts, and each is added unless a neighbour has its text."""
    facts = list_under("memory", replies[-1])
    if len(replies) > 1 or not neighbours or (stored and not facts):
        return None
    if not facts:
        return [_bad_reply(replies[-1], "memory") if facts is None else EMPTY]
    known = {hit.text: hit for found in neighbours.values() for hit in reversed(found)}
    unclaimed = {change.text: change for change in stored}
    decisions = []
    for fact in facts:
        text = fact.get("text") if isinstance(fact, dict) else None
        if not text or not isinstance(text, str):
            decisions.append(unparsable("a fact in the LLM's reply has no text"))
        elif change := unclaimed.pop(text, None):
            if change.status == "ok":
                known[text] = Hit(change.id, text, change.owner, change.scope, change.kind)
        elif text in known:
            decisions.append(decision_on(known[text], "NOOP", cause="duplicate"))
        else:
            decisions.append(_lost("ADD", text))
    return None if unclaimed else decisions


def read_v1(replies: list[Any], neighbours: Neighbours, stored: list[Decision]) -> list[Decision] | None:
    """Read a Mem0 1.x add. One LLM call extracts facts; a second gives an event for each fact and neighbour.

    The second marks unrelated neighbours NONE too, so NOOPs are counted from the facts, not the events.
    """
    if len(replies) == 1 and not stored:
        facts = list_under("facts", replies[0])
        if facts:
            return [unparsable("no fact in the LLM's reply has a text")]
        return [_bad_reply(replies[0], "facts") if facts is None else EMPTY]
    if len(replies) != 2 or not neighbours:
        return None
    events = list_under("memory", replies[1])
    if events is None:
        return (
            None if stored else [_bad_reply(replies[1], "memory")._replace(text=fact) for fact in neighbours]
        )

    events = [event for event in events if isinstance(event, dict)]
    distinct = {hit.id: hit for found in neighbours.values() for hit in found}
    numbered = {str(number): hit for number, hit in enumerate(distinct.values())}
    errors = _not_carried_out(events, numbered, stored)
    unchanged = [event for event in events if event.get("event") == "NONE"]
    kept = {numbered[str(event.get("id"))].id for event in unchanged if str(event.get("id")) in numbered}
    declined = {text_of(event.get("text")) for event in unchanged}

    decisions = []
    for fact in _unaccounted(neighbours, stored + errors):
        matches = [hit for hit in neighbours[fact] if hit.text == fact]
        matches += [hit for hit in neighbours[fact] if hit.id in kept]
        if matches:
            decisions.append(decision_on(matches[0], "NOOP", cause="duplicate", text=fact))
        elif fact in declined:
            decisions.append(Decision("NOOP", text=fact, cause="rejected"))
        else:
            # If there were other changes, the LLM may have merged this fact into one of them.
            decisions.append(UNKNOWN._replace(text=fact) if stored else _lost(None, fact))
    return errors + decisions


READERS: dict[str, Reader] = {"1": read_v1, "2": read_v2}


def list_under(key: str, reply: Any) -> list[Any] | None:
    """The list under *key* in the JSON of an LLM's reply, which may have prose around it."""
    text = "" if isinstance(reply, Failure) else text_of(reply) or ""
    answer = text.rpartition("</think>")[2]
    for candidate in (text, *answer.split("```")[1:2], answer):
        try:
            found = json.loads(candidate[candidate.index("{") : candidate.rindex("}") + 1], strict=False)
        except (ValueError, RecursionError):
            continue
        return found[key] if isinstance(found.get(key), list) else None
    return None


def _not_carried_out(events: list[Any], numbered: dict[str, Hit], stored: list[Decision]) -> list[Decision]:
    """An error for each event that the LLM asked for and that no change to the store matches."""
    done = [change.text if change.op == "ADD" else change.id for change in stored]
    errors = []
    for event in events:
        op, text, target = event.get("event"), text_of(event.get("text")), numbered.get(str(event.get("id")))
        subject = text if op == "ADD" else target and target.id
        if op == "NONE":
            continue
        if op not in ("ADD", "UPDATE", "DELETE"):
            errors.append(unparsable("an event in the LLM's reply is of no known type")._replace(text=text))
        elif subject in done:
            done.remove(subject)
        elif op == "ADD":
            errors.append(_lost(op, text))
        elif target is None:
            errors.append(unknown_id(op, text))
        else:
            errors.append(_lost(op, text)._replace(id=target.id, owner=target.owner))
    return errors


def _unaccounted(neighbours: Neighbours, changes: list[Decision]) -> list[str]:
    """The facts that no change explains. The LLM may reword one, so a change explains the most similar."""
    facts = list(neighbours)
    for change in sorted(changes, key=lambda change: change.text not in neighbours):
        words = _words(change.text or change.before or "")
        open_facts = [f for f in facts if f == change.text or all(hit.text != f for hit in neighbours[f])]
        if open_facts:
            facts.remove(max(open_facts, key=lambda f: (f == change.text, len(words & _words(f)))))
    return facts


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+|\w", text.lower()))


def _bad_reply(reply: Any, key: str) -> Decision:
    if isinstance(reply, Failure):
        return Decision(None, status="error", error=reply)
    return unparsable(f"the LLM's reply is not JSON with a list under {key!r}")


def _lost(op: str | None, text: str | None) -> Decision:
    return lost(Decision(op, text=text), "the fact was extracted, and never reached the vector store")
