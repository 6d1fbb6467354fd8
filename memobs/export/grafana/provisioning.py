"""The dashboards and their data source as files, for Grafana to load when it starts."""

from __future__ import annotations

import json
from pathlib import Path

import yaml

from memobs.core.errors import MemobsError
from memobs.export.grafana.diagnosis import diagnosis
from memobs.export.grafana.health import memory_health
from memobs.export.grafana.layout import Json, reading_from

DATASOURCE_UID = "memobs-prometheus"


def dashboards(datasource_uid: str | None = None) -> list[Json]:
    return [reading_from(board, datasource_uid) for board in (memory_health(), diagnosis())]


def datasource(prometheus_url: str, uid: str) -> Json:
    return {"uid": uid, "name": uid, "type": "prometheus", "access": "proxy", "url": prometheus_url}


def files(root: str, folder: str, prometheus_url: str | None, datasource_uid: str | None) -> dict[str, str]:
    """The contents of a provisioning folder, by path. *root* is where Grafana will find that folder."""
    provider = {
        "name": "memobs",
        "type": "file",
        "folder": folder,
        "folderUid": folder,
        "options": {"path": f"{root.rstrip('/')}/dashboards/memobs"},
    }
    found = {"dashboards/memobs.yml": _yaml("providers", provider)}
    for board in dashboards(datasource_uid):
        found[f"dashboards/memobs/{board['uid']}.json"] = json.dumps(board, indent=2) + "\n"
    if prometheus_url is not None:
        source = datasource(prometheus_url, datasource_uid or DATASOURCE_UID)
        found["datasources/memobs.yml"] = _yaml("datasources", source)
    return found


def write(out: Path, contents: dict[str, str], overwrite: bool) -> list[Path]:
    """Write every file or, if one of them is there already with other contents, none."""
    paths = {out / name: text.encode() for name, text in contents.items()}
    try:
        for path, data in paths.items():
            if not overwrite and path.exists() and path.read_bytes().replace(b"\r\n", b"\n") != data:
                raise MemobsError(f"{path} exists with other contents; --overwrite replaces it")
        for path, data in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise MemobsError(f"{error.filename or out}: {error.strerror}") from None
    return list(paths)


def _yaml(key: str, entry: Json) -> str:
    # Grafana reads $NAME in these files as an environment variable.
    return yaml.safe_dump({"apiVersion": 1, key: [entry]}, sort_keys=False).replace("$", "$$")
