"""Graphiti. Its entries are its facts; entities, episodes and communities are not counted."""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import builtins
import functools
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from graphiti_core.edges import EntityEdge
from graphiti_core.errors import GroupsEdgesNotFoundError
from graphiti_core.nodes import EpisodicNode
from graphiti_core.search.search_config_recipes import EDGE_HYBRID_SEARCH_RRF

from memobs import clock
from memobs.capture import calls
from memobs.capture.calls import Call, Site
from memobs.capture.shapes import name_of, number_of, text_of
from memobs.events import Decision, Failure, Hit, Write
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.listing import MAX_ENTRIES
from memobs.integrations._hooks.observing import (
    EMPTY,
    SHARED,
    UNKNOWN,
    DeducedWrite,
    Search,
    about,
    bracketed,
    observer,
)
from memobs.integrations._hooks.proxy import Observed, native_of
from memobs.integrations.adapter import Partial

PAGE = 1_000

_NO_GROUP = ("", "_", "\\_")


class GraphitiAdapter:
    def __init__(self, graphiti: Any) -> None:
        self._graphiti = graphiti

    async def write(self, text: str, owner: str | None) -> None:
        group = None if owner == SHARED else owner
        await self._graphiti.add_episode("memobs", text, "memobs", datetime.now(UTC), group_id=group)

    async def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        # As `search` does, but on a copy: it would change the limit of the recipe that writes use too.
        recipe = EDGE_HYBRID_SEARCH_RRF.model_copy(update={"limit": k})
        groups = None if owner in (None, SHARED) else [owner]
        return _hits(await self._graphiti.search_(query, recipe, groups))

    async def delete(self, id: str, owner: str | None) -> None:
        for driver in await self._graphs(owner):
            await EntityEdge.delete_by_uuids(driver, [id])

    async def list(self, owner: str | None) -> builtins.list[Hit]:
        facts: builtins.list[Hit] = []
        whole = True
        for driver in await self._graphs(owner):
            rows, _, _ = await driver.execute_query("MATCH (n:Entity) RETURN DISTINCT n.group_id AS id")
            groups = [row["id"] for row in rows if owner in (None, _owner(row["id"]))]
            if groups and len(facts) <= MAX_ENTRIES:
                found = await (_at_once if _is_falkordb(driver) else _by_pages)(driver, groups)
                facts += found
                whole &= not isinstance(found, Partial)
        return facts if whole else Partial(facts)

    async def _graphs(self, owner: str | None) -> builtins.list[Any]:
        driver = native_of(self._graphiti).driver
        if not _is_falkordb(driver):
            return [driver]
        # Each group is a graph of its own there. `clone` would start building its indexes.
        names = await driver.client.list_graphs()
        return [
            driver.with_database(name) for name in names if owner is None or name in (owner, driver._database)
        ]


adapter = GraphitiAdapter


def attach(graphiti: Any, system: str) -> Any:
    watch = Watch(system, GraphitiAdapter(graphiti).list)
    starts: dict[str, Any] = {
        "search": _search,
        "search_": _search,
        "add_episode": _add_episode,
        "add_episode_bulk": _add_bulk,
        "add_triplet": _AddTriplet,
    }
    hooks = {name: observer(watch, f"Graphiti's {name}", start) for name, start in starts.items()}
    remove = functools.partial(_RemoveEpisode, graphiti)
    hooks["remove_episode"] = observer(watch, "Graphiti's remove_episode", remove, bracketed, "delete")
    return Observed(graphiti, system, hooks)


def _is_falkordb(driver: Any) -> bool:
    return bool(driver.provider.value == "falkordb")


async def _edges(driver: Any, groups: list[str], limit: int, after: str | None = None) -> list[Any]:
    try:
        return list(await EntityEdge.get_by_group_ids(driver, groups, limit, after))
    except GroupsEdgesNotFoundError:
        return []


async def _by_pages(driver: Any, groups: list[str]) -> list[Hit]:
    facts: list[Hit] = []
    cursor = None
    while len(facts) <= MAX_ENTRIES and (page := await _edges(driver, groups, PAGE, cursor)):
        facts += [_fact(edge) for edge in page if edge.expired_at is None]
        cursor = page[-1].uuid
    return facts


async def _at_once(driver: Any, groups: list[str]) -> list[Hit]:
    """FalkorDB ignores some cursors, and may be set to cut a result short without saying so."""
    edges = await _edges(driver, groups, MAX_ENTRIES + 1)
    count = "MATCH (:Entity)-[e:RELATES_TO]->(:Entity) WHERE e.group_id IN $groups RETURN count(e) AS edges"
    rows, _, _ = await driver.execute_query(count, groups=groups)
    facts = [_fact(edge) for edge in edges if edge.expired_at is None]
    return facts if len(edges) >= rows[0]["edges"] else Partial(facts)


def _owner(group: Any) -> str:
    return SHARED if group is None or group in _NO_GROUP else str(group)


def _fact(edge: Any, score: Any = None) -> Hit:
    return Hit(edge.uuid, edge.fact, _owner(edge.group_id), "group", "fact", number_of(score))


def _hits(result: Any) -> list[Hit]:
    if isinstance(result, list):
        return [_fact(edge) for edge in result]
    scores = result.edge_reranker_scores[: len(result.edges)]
    return [_fact(edge, score) for edge, score in zip_longest(result.edges, scores)]


def _report_expired(call: Call, edges: list[Any], at: int) -> None:
    """An invalidated fact is deleted, once, whether a write or a search is the first to show it."""
    for edge in edges:
        if edge.expired_at is not None:
            origin = call.origin._replace(at=at, event_id=f"graphiti expired {edge.uuid}")
            if isinstance(call, Search):
                origin = origin._replace(turn=None, conversation=None, span=None)  # Some other turn did it.
            calls.report(Write(origin, (about(_fact(edge), "DELETE", cause="superseded"),)), None)


def _search(
    site: Site, /, query: Any = None, _: Any = None, group_ids: Any = None, *__: Any, **___: Any
) -> Call:
    only = group_ids[0] if isinstance(group_ids, list | tuple) and len(group_ids) == 1 else None
    return _Search(site, text_of(query), name_of(only), _hits)


class _Search(Search):
    def take(self, result: Any) -> None:
        super().take(result)
        if not self.unreadable:
            # Deleted just before the search, so that the hit is marked stale.
            edges = result if isinstance(result, list) else result.edges
            _report_expired(self, [edge for edge in edges if hasattr(edge, "expired_at")], self.origin.at - 1)


def _add_episode(site: Site, /, *args: Any, **named: Any) -> Call:
    named |= zip(("name", "episode_body", "_", "_", "_", "group_id"), args, strict=False)
    return _Add(site, text_of(named.get("episode_body")), name_of(named.get("group_id")))


def _add_bulk(site: Site, /, bulk_episodes: Any = None, group_id: Any = None, *_: Any, **__: Any) -> Call:
    return _Add(site, text_of(bulk_episodes), name_of(group_id))


class _Add(DeducedWrite):
    """The result holds new, repeated and invalidated facts in one list."""

    def __init__(self, site: Site, text: str | None, owner: str | None) -> None:
        super().__init__(site._replace(scope="group", kind="fact"), text, owner)
        self._edges: list[Any] = []

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure is not None:
            return [failure]
        decisions = self._offered() or [EMPTY]
        self._edges = [edge for edge in self.result.edges if edge.expired_at is not None]
        return decisions

    def record(self, status: str, latency: float, error: Failure | None) -> None:
        super().record(status, latency, error)
        # After the rest: a fact that is outdated on arrival is added, then deleted.
        _report_expired(self, self._edges, clock.now() + 1)

    def _offered(self) -> list[Decision]:
        result, added, decisions = self.result, set(), []
        episodes = {episode.uuid for episode in getattr(result, "episodes", None) or [result.episode]}
        for edge in result.edges:
            if episodes.isdisjoint(edge.episodes):
                continue
            # An episode that is processed again is the first of its old facts too, hence the time.
            recent = edge.created_at.timestamp() * 1e6 >= self.origin.at - 1
            if edge.episodes[0] in episodes and recent and edge.uuid not in added:
                added.add(edge.uuid)
                decisions.append(about(_fact(edge), "ADD"))
            else:
                decisions.append(about(_fact(edge), "NOOP", cause="duplicate"))
        return decisions


class _AddTriplet(_Add):
    def __init__(self, site: Site, /, _: Any = None, edge: Any = None, *__: Any, **___: Any) -> None:
        super().__init__(site, text_of(getattr(edge, "fact", None)), name_of(getattr(edge, "group_id", None)))
        self._edge = edge

    def _offered(self) -> list[Decision]:
        kept = self.result.edges[0]
        return [
            about(_fact(kept), "ADD") if kept is self._edge else about(_fact(kept), "NOOP", cause="duplicate")
        ]


class _RemoveEpisode(DeducedWrite):
    """Graphiti does not say which facts went with the episode, so they are read before and after."""

    def __init__(self, graphiti: Any, site: Site, /, episode_uuid: Any = None, *_: Any, **__: Any) -> None:
        super().__init__(site, None, None)
        self._graphiti, self._episode = graphiti, episode_uuid
        self._facts: list[Any] | None = None
        self._kept: set[str] | None = None

    async def before(self) -> None:
        driver = self._graphiti.driver
        episodes = await EpisodicNode.get_by_uuids(driver, [self._episode])
        self._facts = await EntityEdge.get_by_uuids(
            driver, [id for each in episodes for id in each.entity_edges]
        )

    async def after(self) -> None:
        if self._facts is not None:
            left = await EntityEdge.get_by_uuids(self._graphiti.driver, [edge.uuid for edge in self._facts])
            self._kept = {edge.uuid for edge in left}

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure is not None or self._facts is None or self._kept is None:
            return [failure or UNKNOWN]
        gone = [edge for edge in self._facts if edge.uuid not in self._kept and edge.expired_at is None]
        decisions = [about(_fact(edge), "DELETE", cause="requested", evidence="diff") for edge in gone]
        return decisions or [Decision("NOOP", cause="missing", evidence="diff")]
