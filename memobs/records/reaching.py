"""Working out which of a trace's hits reached its prompt."""

from __future__ import annotations

from collections.abc import Sequence

from memobs.core.events import Assembly, Recall
from memobs.text import injection


def reached_parts(
    event: Recall | Assembly,
    recalls: Sequence[Recall],
    ids: Sequence[str | None],
    texts: Sequence[str | None],
    query: str | None,
) -> Sequence[str | bool | None] | None:
    """For each hit, give the part that reached the prompt, or a truth value. None if that was not seen."""
    if recalls and all(recall.injected is not None for recall in recalls):
        named = frozenset[str]().union(*(recall.injected or () for recall in recalls))
        return [(id or text) in named for id, text in zip(ids, texts, strict=True)]
    if isinstance(event, Recall) or (event.prompt is None and event.kept is None):
        return None
    if event.prompt is None:
        by_id: dict[str, str | bool] = {kept.id: kept.text or True for kept in event.kept or () if kept.id}
        unnamed = {kept.text for kept in event.kept or () if not kept.id}
        return [by_id.get(id or "") or text in unnamed for id, text in zip(ids, texts, strict=True)]
    if len(texts) * len(event.prompt) > injection.MAX_WORK or (texts and not any(texts)):
        return None
    return injection.find_injected(event.prompt, [text or "" for text in texts], query)
