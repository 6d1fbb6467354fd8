"""Bringing a Grafana up to date, without undoing what someone has done there."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from memobs.core.errors import MemobsError
from memobs.export.grafana import provisioning
from memobs.export.grafana.api import Grafana, RefusedError
from memobs.export.grafana.panels import Json

_CONFLICTS = (409, 412)
_STAMP = "revision"
"""The key under which memobs notes the version that it saved. If the version differs, someone has edited."""
_BOOKKEEPING = ("id", "version", _STAMP)


class PushResult(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    KEPT = "kept"
    """It differs from what memobs would write, and is not memobs's to replace."""


class PushStep(NamedTuple):
    what: str
    result: PushResult
    link: str = ""


def push(
    grafana: Grafana, folder: str, prometheus_url: str | None, datasource_uid: str | None, overwrite: bool
) -> Iterator[PushStep]:
    yield _folder(grafana, folder)
    if datasource_uid is not None:
        yield _datasource(grafana, datasource_uid, prometheus_url, overwrite)
    for board in provisioning.dashboards(datasource_uid):
        what = f"the dashboard {board['title']}"
        yield PushStep(
            what, _dashboard(grafana, what, board, folder, overwrite), f"{grafana.url}/d/{board['uid']}"
        )


def _folder(grafana: Grafana, uid: str) -> PushStep:
    what, folders = f"the folder {uid}", grafana.client.folder
    try:
        if grafana.find(what, folders.get_folder, uid) is not None:
            return PushStep(what, PushResult.UNCHANGED)
    except RefusedError as error:
        if error.status != 403:  # An Editor may get 403 for a folder that does not exist.
            raise
    try:
        grafana.call(f"create {what}", folders.create_folder, uid, uid)
    except RefusedError as error:
        if error.status not in _CONFLICTS:
            raise
        if grafana.find(what, folders.get_folder, uid) is None:
            raise MemobsError(
                f"another folder is named {uid}; give its uid, or a new one, to --folder"
            ) from None
        return PushStep(what, PushResult.UNCHANGED)
    return PushStep(what, PushResult.CREATED)


def _datasource(grafana: Grafana, uid: str, url: str | None, overwrite: bool) -> PushStep:
    what, sources = f"the data source {uid}", grafana.client.datasource
    found = grafana.find(what, sources.get_datasource_by_uid, uid)
    if found is None:
        if url is None:
            raise MemobsError(
                f"{grafana.url} has no data source with the uid {uid}; --prometheus-url adds it"
            )
        grafana.call(f"create {what}", sources.create_datasource, provisioning.datasource(url, uid))
        return PushStep(what, PushResult.CREATED)
    if "prometheus" not in str(found.get("type")):
        raise MemobsError(f"{what} is not a Prometheus; give another uid to --datasource")
    if url is None or str(found.get("url")).rstrip("/") == url:
        return PushStep(what, PushResult.UNCHANGED)
    if not overwrite:
        return PushStep(what, PushResult.KEPT)
    grafana.call(f"update {what}", sources.update_datasource_by_uid, uid, found | {"url": url})
    return PushStep(what, PushResult.UPDATED)


def _dashboard(grafana: Grafana, what: str, board: Json, folder: str, overwrite: bool) -> PushResult:
    dashboards = grafana.client.dashboard
    live = (grafana.find(what, dashboards.get_dashboard, board["uid"]) or {}).get("dashboard") or {}
    version = live.get("version", 0)
    if {key: value for key, value in live.items() if key not in _BOOKKEEPING} == board:
        return PushResult.UNCHANGED
    if live and live.get(_STAMP) != version and not overwrite:
        return PushResult.KEPT
    body = {
        # With the version that was read, Grafana refuses the save if someone else's came in between.
        "dashboard": board | {"version": version, _STAMP: version + 1},
        "folderUid": folder,
        "overwrite": overwrite,
        "message": "memobs grafana push",
    }
    try:
        grafana.call(f"save {what}", dashboards.update_dashboard, body)
    except RefusedError as error:
        if error.status in _CONFLICTS and not overwrite:
            return PushResult.KEPT
        raise
    return PushResult.UPDATED if live else PushResult.CREATED
