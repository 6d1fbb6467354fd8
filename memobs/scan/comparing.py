"""Comparing each new text with its nearest, and keeping the work so that a scan can stop and go on."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from memobs.records.scrubber import TRUNCATED
from memobs.scan import nearest
from memobs.scan.judges.pairs import PairJudge, TextPair
from memobs.scan.models import Embedder
from memobs.scan.rules.claims import as_sentence, attributes_in
from memobs.scan.rules.language import is_english
from memobs.store import Compared, Database, GistPair, TextKey, verdicts
from memobs.text.redaction import MASK

if TYPE_CHECKING:
    import numpy as np

Texts: TypeAlias = Mapping[int, str]
"""One owner's texts, by gist."""
Advance: TypeAlias = Callable[[str, int, int], None]
"""Told of progress: what is being done, and how many of how many."""

MAX_TEXT = 1_000
"""A longer text holds several facts, and is compared by its words alone."""
_MIN_SIMILARITY = 0.3
_SAME_ATTRIBUTE = 3
_EMBED_AT_ONCE = 500


class OwnerVerdicts(NamedTuple):
    judge: str
    of_pairs: Mapping[GistPair, str]
    finished: bool = True


def obstacle(text: str | None, judge: PairJudge) -> str | None:
    """Why the judge cannot be asked about a text. It completes "12 entries ..."."""
    if text is None:
        return "have no stored text"
    if len(text) > MAX_TEXT or text.endswith(TRUNCATED):
        return f"are over {MAX_TEXT:,} characters long"
    if MASK in text:
        return "hold redacted text"
    return "are not in English" if judge.english_only and not is_english(text) else None


class Comparer:
    def __init__(
        self, db: Database, judge: PairJudge, embedder: Embedder | None, advance: Advance, keep_vectors: bool
    ) -> None:
        self._db, self._judge, self._embedder, self._advance = db, judge, embedder, advance
        self._keep_vectors = keep_vectors

    def compare(self, system: str, by_owner: Mapping[str, Texts]) -> dict[str, OwnerVerdicts]:
        db, name = self._db, self._judge.name
        before = defaultdict(lambda: Compared(name, set()), verdicts.compared(db, system, by_owner))
        done = {owner: before[owner].gists if before[owner].judge == name else set() for owner in by_owner}
        new = {owner: texts.keys() - done[owner] for owner, texts in by_owner.items()}
        known = verdicts.of_pairs(db, dict.fromkeys(by_owner, name))

        candidates = list(self._candidates({o: t for o, t in by_owner.items() if new[o] and len(t) > 1}, new))
        asked = [pair for pair in self._judge.worth_asking(candidates) if pair.gists not in known[pair.owner]]
        waiting: defaultdict[str, set[int]] = defaultdict(set)
        for start in range(0, len(asked), self._judge.at_once):
            self._advance("Judging pairs", start, len(asked))
            part = asked[start : start + self._judge.at_once]
            judged = list(zip(part, self._judge.decide(part), strict=True))
            verdicts.save_pairs(db, name, [(p.owner, p.gists, verdict) for p, verdict in judged if verdict])
            for pair, verdict in judged:
                if verdict:
                    known[pair.owner][pair.gists] = verdict
                else:
                    waiting[pair.owner].update(new[pair.owner].intersection(pair.gists))

        after = {owner: Compared(name, texts.keys() - waiting[owner]) for owner, texts in by_owner.items()}
        gone = [
            (owner, gist) for owner, texts in by_owner.items() for gist in before[owner].gists - texts.keys()
        ]
        verdicts.save_compared(db, system, {o: now for o, now in after.items() if now != before[o]}, gone)
        return {owner: OwnerVerdicts(name, known[owner], not waiting[owner]) for owner in by_owner}

    def _candidates(self, by_owner: Mapping[str, Texts], new: Mapping[str, set[int]]) -> Iterator[TextPair]:
        # The embedding model knows only English. An LLM judge gets its other pairs by shared words.
        english = {
            (owner, gist): text
            for owner, texts in by_owner.items()
            for gist, text in texts.items()
            if self._embedder and (self._judge.english_only or is_english(text))
        }
        vectors = self._vectors(self._embedder, english) if self._embedder else {}
        for owner, texts in by_owner.items():
            alike: dict[GistPair, float] = {}
            for embedded in (True, False):
                gists = [gist for gist in texts if ((owner, gist) in vectors) == embedded]
                words = [texts[gist] for gist in gists]
                places = [place for place, gist in enumerate(gists) if gist in new[owner]]
                if not places:
                    continue
                if embedded:
                    near = _near_in_meaning(_decoded([vectors[owner, gist] for gist in gists]), words, places)
                else:
                    near = (one for one in nearest.by_words(words, places) if one[2] >= _MIN_SIMILARITY / 2)
                alike |= {(min(gists[a], gists[b]), max(gists[a], gists[b])): cosine for a, b, cosine in near}
            yield from (TextPair(owner, pair, texts[pair[0]], texts[pair[1]], c) for pair, c in alike.items())

    def _vectors(self, embedder: Embedder, texts: Mapping[TextKey, str]) -> dict[TextKey, str]:
        found = verdicts.vectors(self._db, embedder.name, list(texts))
        missing = sorted(texts.keys() - found.keys(), key=lambda key: len(texts[key]))
        for start in range(0, len(missing), _EMBED_AT_ONCE):
            self._advance("Embedding texts", start, len(missing))
            part = missing[start : start + _EMBED_AT_ONCE]
            vectors = embedder.embed([as_sentence(texts[key]) for key in part])
            encoded = dict(zip(part, map(_encoded, vectors), strict=True))
            found |= encoded
            if self._keep_vectors:
                verdicts.save_vectors(self._db, embedder.name, encoded)
        return found


def _near_in_meaning(
    vectors: np.ndarray, texts: Sequence[str], new: Sequence[int]
) -> Iterator[nearest.Neighbour]:
    yield from (one for one in nearest.by_vectors(vectors, new) if one[2] >= _MIN_SIMILARITY)
    # "Works at Acme" and "Started a new job at Initech" are far apart as vectors, and about one attribute.
    wanted, fresh = frozenset().union(*(attributes_in(texts[place]) for place in new)), set(new)
    stated = list(map(attributes_in, texts)) if wanted else []
    for attribute in sorted(wanted):
        holders = [place for place, attributes in enumerate(stated) if attribute in attributes]
        asking = [n for n, place in enumerate(holders) if place in fresh]
        for a, b, cosine in nearest.by_vectors(vectors[holders], asking, _SAME_ATTRIBUTE):
            yield holders[a], holders[b], cosine


def _encoded(vector: np.ndarray) -> str:
    return b64encode((vector * (127 / abs(vector).max())).round().astype("int8").tobytes()).decode()


def _decoded(encoded: Sequence[str]) -> np.ndarray:
    import numpy as np

    vectors = (
        np.frombuffer(b"".join(map(b64decode, encoded)), "int8").reshape(len(encoded), -1).astype("float32")
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors
