"""Turning events into records. This is the costly work, so it is done before the database is locked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain, compress, repeat
from math import isfinite
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from memobs.core import clock, log
from memobs.core.events import (
    DEFAULT_SYSTEM,
    Assembly,
    Concealed,
    Decision,
    Event,
    Failure,
    Hit,
    Inventory,
    Origin,
    Recall,
    Write,
    columns_of,
)
from memobs.core.owners import user_of
from memobs.core.settings import Settings
from memobs.core.tags import Tags, merged
from memobs.records.dates import read_date, written_at
from memobs.records.feedback import FeedbackDetector
from memobs.records.reaching import reached_parts
from memobs.records.scrubber import Scrubber
from memobs.records.types import (
    DecisionRecord,
    InventoryRecord,
    Memory,
    OutcomeRecord,
    Record,
    Sighting,
    Stamp,
    Text,
    TimedCall,
    TraceHit,
    TraceRecord,
    WriteRecord,
    text_id,
)
from memobs.text.tokens import ESTIMATE, TokenCounter, estimate
from memobs.text.words import gist, script_of

_CACHE_BYTES = 4 * 2**20
_CACHE_OVERHEAD = 500
_KEY, _TOKENS = attrgetter("key"), attrgetter("tokens")
_new = tuple.__new__  # Makes a named tuple without the Python call that its constructor costs.

EntryKey: TypeAlias = tuple[str, str, str]
"""A system, an owner or the empty string, and an id."""


class _Found(NamedTuple):
    """Hits, with their scores and their raw ids and texts side by side."""

    hits: list[TraceHit]
    scores: Sequence[Any]
    ids: Sequence[str | None]
    texts: Sequence[str | None]


class Preparer:
    """Makes records. Each gets *tags*, except where its event has its own value for one."""

    def __init__(self, settings: Settings, hash_key: bytes, counter: TokenCounter, tags: Tags = ()) -> None:
        self._own_tags, self._stored_tags = tags, lru_cache(1_000)(self._scrubbed_tags)
        self.scrubber = Scrubber(settings, hash_key)
        self.stores_text = settings.store_text
        self._counter = counter
        self._feedback = FeedbackDetector()
        self._label = lru_cache(1_000)(self.scrubber.label)
        self.stored_texts: Mapping[EntryKey, Text] = {}
        """The texts that the store has for some entries. A hit with that text need only be hashed."""
        self._texts: dict[str, Text] = {}
        """Other texts that were seen lately."""
        self._cached_bytes = 0

    @property
    def counter(self) -> str:
        return self._counter.name

    def entries_named(self, event: Event) -> Iterator[EntryKey]:
        """Give the likely keys of the entries that an event's searches returned."""
        for recall in (
            (event,) if isinstance(event, Recall) else event.recalls if isinstance(event, Assembly) else ()
        ):
            ids, _, owners, *_ = columns_of(recall.hits)
            system, asker = (
                recall.origin.system or event.origin.system,
                recall.origin.owner or event.origin.owner,
            )
            system = self._label(system) if system else DEFAULT_SYSTEM
            yield from zip(repeat(system), [owner or asker or "" for owner in owners], ids)

    def prepare(self, event: Event, fallback_id: str) -> Record:
        if isinstance(event, Recall):
            return self._trace(event, (event,), fallback_id)
        if isinstance(event, Assembly):
            return self._trace(event, event.recalls, fallback_id)
        stamp = self._stamp(event.origin, type(event).__name__, fallback_id)
        if isinstance(event, Write):
            ids = [f"{stamp.event_id}.{n:06}" if n else stamp.event_id for n in range(len(event.decisions))]
            decisions = [self._decision(d, stamp, id) for d, id in zip(event.decisions, ids, strict=True)]
            read = sum(decision.input_tokens for decision in event.decisions)
            written = sum(decision.output_tokens for decision in event.decisions)
            cached = sum(min(d.cached_tokens, d.input_tokens) for d in event.decisions)
            return WriteRecord(stamp, decisions, event.latency, event.request, read, written, cached)
        if isinstance(event, Inventory):
            # A listing removes what was written before it, so it must never be dated later than it was.
            stamp = stamp._replace(at=min(stamp.at, event.origin.recorded_at or clock.now()))
            complete = event.complete and (stamp.misdated != "future" or event.origin.recorded_at is not None)
            entries = list(map(self._memory, event.entries))
            return InventoryRecord(stamp, entries, complete, len(entries), (), names_owners(event))
        return OutcomeRecord(stamp, event.success, self.scrubber.text(event.answer))

    def sightings(self, inventory: Inventory) -> tuple[str, list[Sighting]]:
        """The system and the entries of a listing, with no text redacted or counted."""
        name, label = self.scrubber.name, cache(self.scrubber.label)
        digest, owner_name, (_, system, everyones, *_) = self.scrubber.digest, cache(name), inventory.origin
        found = []
        for hit in inventory.entries:
            id, text, owner, scope, kind = hit[:5]
            hashed, owner = None if text is None else digest(text), owner or everyones
            found.append(
                Sighting(
                    owner_name(owner) if owner else "",
                    name(id) if id else text_id(hashed or 0),
                    hashed,
                    scope and label(scope),
                    kind and label(kind),
                    written_at(hit),
                    read_date(hit.created_at),
                    self._context(hit),
                )
            )
        return label(system) if system else DEFAULT_SYSTEM, found

    def _stamp(self, origin: Origin, type: str, fallback_id: str) -> Stamp:
        name, event_id = self.scrubber.name, origin.event_id
        at, misdated = _believable(origin.at, origin.recorded_at or clock.now())
        system = self._label(origin.system) if origin.system else DEFAULT_SYSTEM
        return Stamp(
            at,
            name(event_id) if event_id else fallback_id,
            system,
            name(origin.owner) if origin.owner else None,
            name(origin.turn) if origin.turn else None,
            name(origin.conversation) if origin.conversation else None,
            origin.span,
            self.scrubber.fingerprint(type, system, event_id) if event_id else None,
            misdated,
            origin.remote,
            self._stored_tags(origin.tags),
        )

    def _scrubbed_tags(self, tags: Tags) -> Tags:
        return tuple((name, self.scrubber.label(value)) for name, value in merged(self._own_tags, tags))

    def _trace(self, event: Recall | Assembly, recalls: tuple[Recall, ...], fallback_id: str) -> TraceRecord:
        counter, origin, query = self._counter, event.origin, event.query
        status, error, latency = event.status, event.error, event.latency
        if isinstance(event, Assembly) and recalls:
            first = recalls[0]
            query = first.query or query
            origin = origin._replace(
                at=min(origin.at, first.origin.at),
                system=origin.system or first.origin.system,
                owner=origin.owner or first.origin.owner,
                tags=merged(first.origin.tags, origin.tags),
            )
            latency = (latency or 0) + sum(r.latency or 0 for r in recalls if r.origin.at < event.origin.at)
            if status == "ok" and all(recall.status != "ok" for recall in recalls):
                # A prompt built over a failed search is not an empty recall.
                status, error = first.status, first.error
        stamp = self._stamp(origin, "Recall", fallback_id)

        hits, scores, ids, texts = self._distinct_hits(event, recalls, stamp)
        if hits and stamp.owner and hits[0].key[1] != stamp.owner:
            stamp = stamp._replace(owner=_with_tenant(stamp.owner, hits))
        hit_tokens, reached = list(map(_TOKENS, hits)), [status == "ok"] * len(hits)
        parts = reached_parts(event, recalls, ids, texts, query) if status == "ok" else None
        for i, part in enumerate(parts or ()):
            reached[i] = bool(part)
            if part and isinstance(part, str) and part != texts[i]:
                hit_tokens[i] = part.tokens if type(part) is Concealed else self.count(part)

        told = event.concealed
        tokens, counted_by = None, self._label(told.counter) if told and told.counter else counter.name
        if status == "ok":
            counts = hit_tokens if parts is None else list(compress(hit_tokens, reached))
            tokens = sum(filter(None, counts)) if not counts or counts.count(None) < len(counts) else None
            injected = () if told else texts if parts is None else list(compress(texts, reached))
            self._feedback.injected(stamp.system, stamp.owner, stamp.at, query, injected, tokens or 0)
            if len(recalls) == 1 and recalls[0].tokens is not None:
                tokens, counted_by = recalls[0].tokens, "reported"
        if self._counter is not counter:
            return self._trace(event, recalls, fallback_id)  # The user's counter failed part-way.
        assumed = status == "ok" and parts is None
        searches = [self._timed(recall, stamp, len(recall.hits)) for recall in recalls]
        assembly = self._timed(event, stamp, len(hits)) if isinstance(event, Assembly) else None
        return TraceRecord(
            *(stamp, self.scrubber.text(query), hits, scores, hit_tokens, reached, status, latency),
            *(*self._error(error), assumed, tokens, counted_by, searches, assembly),
            script=told.script and self._label(told.script) if told else script_of(query) if query else None,
        )

    def _timed(self, call: Recall | Assembly, stamp: Stamp, found: int) -> TimedCall:
        origin, label = call.origin, self.scrubber.label
        system = label(origin.system) if origin.system and origin.system != stamp.system else stamp.system
        error_type = label(call.error.type) if call.error else None
        return TimedCall(
            origin.at, call.latency, origin.span, origin.remote, system, call.status, error_type, found
        )

    def _distinct_hits(self, event: Recall | Assembly, recalls: tuple[Recall, ...], stamp: Stamp) -> _Found:
        """Each entry once, at its best rank."""
        if not recalls and isinstance(event, Assembly):
            # The step searched by itself, so what it kept is all that is known to have been retrieved.
            recalls = (Recall(event.origin, None, event.kept or ()),)
        each = [self._search(recall, event, stamp) for recall in recalls]
        found = (
            each[0]
            if len(each) == 1
            else _Found(*(list(chain(*columns)) for columns in zip(*each, strict=True)))
        )
        if len(set(map(_KEY, found.hits))) < len(found.hits):
            first = sorted({hit.key: i for i, hit in reversed(list(enumerate(found.hits)))}.values())
            found = _Found._make([column[i] for i in first] for column in found)
        try:
            plain = isfinite(sum(found.scores))
        except (TypeError, OverflowError):
            plain = False
        return found if plain else found._replace(scores=list(map(_finite, found.scores)))

    def _search(self, recall: Recall, event: Recall | Assembly, stamp: Stamp) -> _Found:
        origin, system, asker = recall.origin, stamp.system, stamp.owner
        if origin is not event.origin:
            system = self._label(origin.system) if origin.system else system
            asker = self.scrubber.name(origin.owner) if origin.owner else asker
        found = self._hits(recall.hits, system, asker)
        if (
            found.hits
            and asker
            and found.hits[0].key[1] != asker
            and (named := _with_tenant(asker, found.hits)) != asker
        ):
            found = found._replace(hits=[TraceHit(hit.memory, system, named) for hit in found.hits])
        if recall.asked_for:
            others = {None, *map(self.scrubber.name, recall.asked_for)}
            hits = [TraceHit(h.memory, system, h.asker, h.memory.owner in others) for h in found.hits]
            found = found._replace(hits=hits)
        return found

    def _hits(self, found: Sequence[Hit], system: str, asker: str | None) -> _Found:
        columns = columns_of(found)
        stored, digest, label, hits = self.stored_texts.get, self.scrubber.digest, self._label, []
        for row in zip(*columns, strict=True):
            id, raw, owner, scope, kind, _, created, updated = row
            text = stored((system, owner or asker or "", id))
            if text is not None and raw is not None and text.digest == digest(raw):
                # The id and the owner need no redaction either, since they equal stored ones.
                scope, kind = label(scope) if scope else None, label(kind) if kind else None
                dated = (updated and read_date(updated)) or read_date(created)
                memory = _new(Memory, (id, owner or None, scope, kind, text, dated, None, None))
            else:
                memory = self._memory(Hit(*row))
            hits.append(TraceHit(memory, system, asker))
        return _new(_Found, (hits, columns[5], columns[0], columns[1]))

    def _decision(self, decision: Decision, stamp: Stamp, event_id: str) -> DecisionRecord:
        scrubber, op = self.scrubber, decision.op
        owner = scrubber.name(decision.owner) if decision.owner else stamp.owner
        scope = scrubber.label(decision.scope) if decision.scope else None
        kind = scrubber.label(decision.kind) if decision.kind else None
        text = None if decision.text is None else self.text(decision.text)
        before = None if decision.before is None else self.text(decision.before)
        replaces = tuple(map(scrubber.name, decision.replaces))
        replaces += tuple(text_id(scrubber.digest(replaced)) for replaced in decision.replaced_texts)
        id = scrubber.name(decision.id) if decision.id else None
        if id is None and op in ("ADD", "UPDATE", "DELETE"):
            named = (before or text) if op == "DELETE" else text
            id = named.id if named else f"event:{event_id}" if op == "ADD" else None
            if op == "UPDATE" and before and text:
                replaces += (before.id,)  # With no id of its own, an entry's text is its identity.
        echo = decision.echo or bool(
            op == "ADD"
            and decision.status == "ok"
            and decision.text
            and self._feedback.repeats(stamp.system, owner, stamp.at, decision.text)
        )
        return DecisionRecord(
            event_id,
            op,
            decision.status,
            decision.cause,
            scrubber.text(decision.reason),
            decision.evidence,
            *self._error(decision.error),
            Memory(id, owner, scope, kind, text, context=self._context(decision)) if id else None,
            text,
            before,
            replaces,
            owner,
            scope,
            kind,
            echo,
            scrubber.text(decision.message),
        )

    def _memory(self, hit: Hit) -> Memory:
        name, label = self.scrubber.name, self._label
        text = None if hit.text is None else self.text(hit.text)
        return Memory(
            name(hit.id) if hit.id else (text or self.text("")).id,
            name(hit.owner) if hit.owner else None,
            label(hit.scope) if hit.scope else None,
            label(hit.kind) if hit.kind else None,
            text,
            written_at(hit),
            read_date(hit.created_at),
            self._context(hit),
        )

    def _context(self, entry: Hit | Decision) -> int | None:
        return self.scrubber.digest(entry.context) if entry.context else None

    def text(self, raw: str) -> Text:
        """Redact, count and hash a memory's text."""
        if type(raw) is Concealed:
            # The application has applied its own settings, and this process applies its own.
            content, secret = (None, False) if raw.content is None else self.scrubber.inspect(raw.content)
            return Text(content, raw.tokens, raw.digest, raw.gist, raw.secret or secret)
        if (text := self._texts.get(raw)) is None:
            content, secret = self.scrubber.inspect(raw)
            digest = self.scrubber.digest
            text = Text(content, self.count(raw), digest(raw), digest(gist(raw[:100_000])), secret)
            if self._cached_bytes > _CACHE_BYTES:
                self._texts, self._cached_bytes = {}, 0
            self._texts[raw] = text
            self._cached_bytes += _CACHE_OVERHEAD + len(raw)
        return text

    def count(self, text: str) -> int:
        try:
            count = int(self._counter.count(text))
            if 0 <= count < 2**40:
                return count
            problem = f"returned {count}"
        except Exception as error:
            problem = f"raised {type(error).__name__}"
        log.warning(
            "the token counter failed, so tokens are estimated", counter=self._counter.name, error=problem
        )
        self._counter = TokenCounter(ESTIMATE, estimate)
        self._texts, self.stored_texts = {}, {}  # They hold what the failed counter counted.
        return estimate(text)

    def _error(self, error: Failure | None) -> tuple[str | None, str | None]:
        if error is None:
            return None, None
        type, message = self.scrubber.label(error.type), self.scrubber.text(error.message)
        return type, f"{type}: {message}" if message else type


def names_owners(inventory: Inventory) -> bool:
    """Whether a good part of a listing's entries name their owners."""
    return 4 * sum(1 for hit in inventory.entries if hit.owner) > len(inventory.entries)


def _believable(at: int, now: int) -> tuple[int, str | None]:
    """The time to store, and how *at* is wrong if it is. A future time would outrank every later event."""
    if at > now + clock.SKEW:
        log.warning(
            "an event is dated in the future, and is recorded as happening now; "
            "a time with no offset is read as UTC, so use datetime.now(UTC)",
            key="future",
            at=clock.to_iso(at),
        )
        return now, "future"
    if at < clock.YEAR_2000:
        log.warning("an event is dated before 2000; `at` is in Unix seconds", key="past", at=clock.to_iso(at))
        return at, "past"
    return at, None


def _with_tenant(asker: str, hits: list[TraceHit]) -> str:
    """Give an asker who names no tenant the tenant of the first hit whose user has that name."""
    return next((hit.key[1] for hit in hits if user_of(hit.key[1]) == asker), asker)


def _finite(score: Any) -> float | None:
    try:
        return float(score) if isfinite(float(score)) else None
    except (TypeError, ValueError, OverflowError):
        return None
