"""Working out what CrewAI's writes did. Each of its four outcomes returns a record, so results do not say."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, text_of
from memobs.core.events import Decision, Failure, Hit
from memobs.integrations.crewai.scopes import Scopes, path_asked
from memobs.integrations.hooks.decisions import UNKNOWN, decision_on, lost, unknown_id
from memobs.integrations.hooks.listing import MAX_ENTRIES
from memobs.integrations.hooks.observing import DeducedWrite
from memobs.integrations.hooks.proxy import Hook
from memobs.integrations.hooks.spying import noting

_Plan = Mapping[str, Any]


class Encoding(DeducedWrite):
    """One batch of texts. Its ops come from its calls to the storage, and their reasons from the LLM."""

    def __init__(
        self, scopes: Scopes, site: Site, /, contents: Any = (), scope: Any = None, *rest: Any, **more: Any
    ) -> None:
        self._scopes, self._contents = scopes, [text for text in contents if isinstance(text, str)]
        root = rest[5] if len(rest) > 5 else more.get("root_scope")
        super().__init__(site, None, scopes.user_in(path_asked(root, scope)))
        self._similar: dict[str, Hit] = {}
        self._plans: dict[str, _Plan | Failure] = {}
        """What the LLM made of each text that resembled stored ones."""
        self._changes: list[Decision] = []
        self._spy_failed = False

    @property
    def spies(self) -> dict[str, Hook]:
        notes: dict[str, Callable[..., None]] = {
            "search": self._searched,
            "call": self._asked,
            "save": self._saved,
            "update": self._updated,
            "delete": self._deleted,
        }
        return {name: partial(noting, note, self._spy_has_failed) for name, note in notes.items()}

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if self._spy_failed or not (self._changes or self._plans or failure):
            return self.unexplained([failure or UNKNOWN])
        changes = list(map(self._with_reason, self._changes))
        if failure:
            return changes if any(change.cause == "lost" for change in changes) else [*changes, failure]
        added, touched = [c.text for c in changes if c.op == "ADD"], {change.id for change in changes}
        for text in self._contents:
            plan = self._plans.get(text)
            actions = plan.get("actions", ()) if isinstance(plan, Mapping) else ()
            unknown = [a for a in actions if a["action"] == "update" and a["record_id"] not in self._similar]
            changes += [unknown_id("UPDATE", action.get("new_content")) for action in unknown]
            if text in added:
                added.remove(text)
            elif not unknown and not any(
                a["action"] != "keep" and a["record_id"] in touched for a in actions
            ):
                changes.append(self._noop(text, plan if isinstance(plan, Mapping) else {}))
        return changes

    def _noop(self, text: str, plan: _Plan) -> Decision:
        """With no plan, the text repeated another of its batch."""
        kept: _Plan = next((a for a in plan.get("actions", ()) if a["record_id"] in self._similar), {})
        entry = self._similar.get(kept.get("record_id", ""), Hit())
        reason = kept.get("reason") or plan.get("insert_reason") or None
        return decision_on(entry, "NOOP", text=text, cause="duplicate", reason=reason, evidence="hook")

    def _with_reason(self, change: Decision) -> Decision:
        plan = self._plans.get(change.text or "") if change.op == "ADD" else None
        if isinstance(plan, Failure) and change.status == "ok":
            why = "the LLM failed, so it was inserted beside entries that are like it"
            return change._replace(cause="unparsable", error=plan, reason=why)
        if isinstance(plan, Mapping):
            return change._replace(reason=plan.get("insert_reason") or None)
        plans = (plan for plan in self._plans.values() if isinstance(plan, Mapping))
        actions = (a for plan in plans for a in plan.get("actions", ()) if a["record_id"] == change.id)
        return change._replace(
            reason=next((a.get("reason") for a in actions if a["action"] != "keep"), None) or None
        )

    def _spy_has_failed(self) -> None:
        self._spy_failed = True

    def _searched(self, found: Any, error: Failure | None, /, *_: Any, **__: Any) -> None:
        self._similar.update({str(record.id): self._scopes.entry(record) for record, _ in found or ()})

    def _asked(self, reply: Any, error: Failure | None, /, messages: Any, *_: Any, **__: Any) -> None:
        prompt = text_of(messages) or ""
        # Only the prompt that compares a text with stored ones quotes their ids, and the text comes first.
        places = [prompt.find(f"id={id}") for id in list(self._similar)]
        if quoted := [place for place in places if place >= 0]:
            text = max((text for text in self._contents if text in prompt[: min(quoted)]), key=len)
            self._plans[text] = error or _plan_in(reply)

    def _saved(self, _: Any, error: Failure | None, /, records: Any) -> None:
        for record in records:
            self._changed(decision_on(self._scopes.entry(record), "ADD"), error)

    def _updated(self, _: Any, error: Failure | None, /, record: Any) -> None:
        entry, before = self._scopes.entry(record), self._similar[str(record.id)].text
        same = before == entry.text
        fields = {"cause": "duplicate"} if same else {"before": before}
        self._changed(decision_on(entry, "NOOP" if same else "UPDATE", **fields), error)

    def _deleted(self, count: Any, error: Failure | None, /, record_ids: Any) -> None:
        for id in sorted(record_ids):
            known = self._similar.get(id)
            self._changed(
                decision_on(known, "DELETE", cause="superseded") if known else unknown_id("DELETE"), error
            )

    def _changed(self, decision: Decision, error: Failure | None) -> None:
        self._changes.append((lost(decision, error) if error else decision)._replace(evidence="hook"))


def _plan_in(reply: Any) -> _Plan | Failure:
    plan = import_module("crewai.memory.analyze").ConsolidationPlan
    try:
        return dict(plan.model_validate(json.loads(reply) if isinstance(reply, str) else reply).model_dump())
    except ValueError:
        return Failure("UnparsableReply", "the reply was not a plan")


class Update(DeducedWrite):
    def __init__(self, scopes: Scopes, site: Site, /, record_id: Any = None, *_: Any, **__: Any) -> None:
        super().__init__(site, None, None)
        self._scopes, self._id = scopes, name_of(record_id)
        self._old: Hit | None = None

    async def before(self) -> None:
        record = self.native._storage.get_record(self._id)
        self._old = record and self._scopes.entry(record)

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure:
            return [failure._replace(op="UPDATE", id=self._id, cause=None if self._old else "missing")]
        new, old = self._scopes.entry(self.result), self._old or Hit()
        if (new.text, new.owner) == (old.text, old.owner):
            return [decision_on(new, "NOOP", cause="rejected" if self.native.read_only else "duplicate")]
        moved = [decision_on(old, "DELETE", cause="moved")] if old.owner not in (None, new.owner) else []
        return [*moved, decision_on(new, "UPDATE", before=old.text, cause="requested")]


class Forget(DeducedWrite):
    """It returns only a number, so what it may delete is read before, and again afterwards."""

    def __init__(self, scopes: Scopes, site: Site, /, *args: Any, **options: Any) -> None:
        super().__init__(site, None, None)
        given = dict(
            zip(("scope", "categories", "older_than", "metadata_filter", "record_ids"), args, strict=False)
        )
        self._scopes, self._given = scopes, given | options
        self._by_id = self._given.get("record_ids") and not (
            self._given.get("categories") or self._given.get("metadata_filter")
        )
        self._held: list[dict[str | None, Hit]] = []

    async def before(self) -> None:
        if self._by_id:
            records = filter(None, map(self.native._storage.get_record, self._given["record_ids"]))
        else:
            records = self.native.list_records(scope=self._given.get("scope"), limit=MAX_ENTRIES)
        self._held.append({hit.id: hit for hit in map(self._scopes.entry, records)})

    after = before

    def deduce_success(self) -> list[Decision]:
        cause = "requested" if self._by_id else "evicted" if self._given.get("older_than") else "bulk"
        before, after = self._held if len(self._held) == 2 else ({}, {})
        gone = [
            decision_on(hit, "DELETE", cause=cause, evidence="diff")
            for id, hit in before.items()
            if id not in after
        ]
        if self.result > len(gone):  # Forgetting a scope also deletes the records of the root.
            self.tracked.list_again()
            return [*gone, UNKNOWN._replace(cause="bulk")]
        return gone or [Decision("NOOP", cause="missing" if self._by_id else "bulk", evidence="diff")]
