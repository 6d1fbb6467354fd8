"""A memory that follows a Memora history, and a replay of it."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import memobs
from memobs.core import clock
from tests.support import shared_data


def sessions(period):
    with gzip.open(shared_data(f"memora/{period}_software_engineer/sessions.jsonl.gz"), "rt") as lines:
        return [json.loads(line) for line in lines]


def operation(session):
    if session["session_type"] == "no_memory":
        return "NOOP"
    return (session["operation_details"].get("actual_operation") or session["operation"]).upper()


def first_message(session):
    spoken = [turn for turn in session["conversation"] if turn["speaker"] == "user_agent"]
    return next((turn for turn in spoken if turn["share_memory"]), spoken[-1])["message"]


def fact_of(session):
    """The fact's key, the key that it had before, its kind and its text."""
    details, kind = session["operation_details"], session["session_type"]
    item = details["item"]
    if "content_data" in details:
        return item, item, "document", f"{item}: {json.dumps(details['content_data'])}"
    if kind == "preference":
        key, old = (f"{details['subcategory']}/{name}" for name in (item, details.get("old_item") or item))
        return key, old, kind, f"{details['preference']}s {item} ({details['subcategory']})"
    if kind == "goal":
        return (
            details["subcategory"],
            details["subcategory"],
            kind,
            f"goal for {details['subcategory']}: {item}",
        )
    name = item.get("description") or item.get("event_name")
    key = f"{name}@{item['created_at']}" if name else f"session-{session['session_id']}"
    return key, key, details["category"], f"{details['category']}: {json.dumps(item)}"


class Memory:
    """One entry per fact. A document is one entry, and deleting from it removes only elements."""

    def __init__(self):
        self.entries = {}

    def apply(self, session, user_id):
        op = operation(session)
        if op == "NOOP":
            return []
        key, old_key, kind, text = fact_of(session)
        decision = {"op": op, "id": key, "text": text, "kind": kind, "scope": "user"}
        if op == "DELETE" and kind == "document":
            decision["id"] = f"{key}#elements-{session['session_id']}"
            decision["text"] = None
            self.entries[key] = text
        elif op == "DELETE":
            del self.entries[key]
        else:
            if old_key != key:
                del self.entries[old_key]
                decision["replaces"] = [old_key]
            self.entries[key] = text
        return decision

    def search(self, query, user_id, k=3):
        asked = {word for word in query.lower().split() if len(word) > 4}
        scored = [(sum(word in text.lower() for word in asked), key) for key, text in self.entries.items()]
        best = sorted((pair for pair in scored if pair[0]), key=lambda pair: -pair[0])[:k]
        return [{"id": key, "text": self.entries[key], "score": float(score)} for score, key in best]


def replay(period, owner="engineer"):
    """Record a history under its own dates. Gives the memory, each search's hits, and the last time."""
    memory, searches = Memory(), []
    for session in sessions(period):
        at = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC) + timedelta(
            seconds=session["session_id"] * 60
        )
        context = {"owner": owner, "conversation": session["session_id"], "turn": session["session_id"]}
        searches.append(memory.search(first_message(session), owner))
        memobs.record_recall(first_message(session), searches[-1], at=at, **context)
        decision = memory.apply(session, owner) or {"op": "NOOP", "cause": "empty"}
        memobs.record_decision(**decision, at=at + timedelta(seconds=1), **context)
    return memory, searches, clock.parse_time(at)
