"""Finding the texts that are most like each new one, at a cost that does not grow with the square."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import log, sqrt
from typing import TYPE_CHECKING, TypeAlias

from memobs.text.terms import terms

if TYPE_CHECKING:
    import numpy as np

Neighbour: TypeAlias = tuple[int, int, float]
"""The place of a text, the place of one near it, and the cosine between them."""

NEIGHBOURS = 8
MAX_EXACT = 200_000_000
"""Up to this many products, every pair is compared. Beyond it, an approximate index is built."""
_BLOCK = 10_000_000
_MAX_POSTINGS = 200
"""Of the texts that share a common word, only this many of the latest are looked at."""


def by_vectors(vectors: np.ndarray, new: Sequence[int], count: int = NEIGHBOURS) -> Iterator[Neighbour]:
    """The nearest rows to each of the rows *new*. All have length 1."""
    import numpy as np

    count = min(count + 1, len(vectors))  # Each is its own nearest.
    index = None
    if len(new) * len(vectors) > MAX_EXACT:
        from usearch.index import Index

        index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
        index.add(np.arange(len(vectors)), vectors)
    step = 5_000 if index else max(1, _BLOCK // len(vectors))
    for start in range(0, len(new), step):
        rows = list(new[start : start + step])
        if index:
            nearest = np.atleast_2d(index.search(vectors[rows], count).keys)
        else:
            nearest = np.argpartition(-(vectors[rows] @ vectors.T), count - 1, axis=1)[:, :count]
        cosines = np.einsum("id,ikd->ik", vectors[rows], vectors[nearest])
        for row, others, theirs in zip(rows, nearest.tolist(), cosines.tolist(), strict=True):
            yield from (
                (row, other, cosine) for other, cosine in zip(others, theirs, strict=True) if other != row
            )


def by_words(texts: Sequence[str], new: Sequence[int]) -> Iterator[Neighbour]:
    """The same for texts with no vectors, by the words that they share. Rarer words weigh more."""
    bags = list(map(terms, texts))
    postings = defaultdict(list)
    for place, bag in enumerate(bags):
        for term in bag:
            postings[term].append(place)
    weights = {term: 1 + log(len(texts) / len(places)) for term, places in postings.items()}
    lengths = [sqrt(sum(map(weights.__getitem__, bag))) for bag in bags]
    for place in new:
        shared = Counter[int]()
        for term in bags[place]:
            shared.update(postings[term][-_MAX_POSTINGS:])
        del shared[place]
        cosines = (
            (
                sum(map(weights.__getitem__, bags[place] & bags[other])) / (lengths[place] * lengths[other]),
                other,
            )
            for other in heapq.nlargest(5 * NEIGHBOURS, shared, key=lambda other: (shared[other], other))
        )
        yield from ((place, other, cosine) for cosine, other in heapq.nlargest(NEIGHBOURS, cosines))
