"""What the dashboards share: their variables, annotations and grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memobs.export.grafana.panels import SOURCE, Json
from memobs.export.metrics.checks import FIRING

_WIDTH = 24
_ANY_SYSTEM = '{__name__=~"memobs_decisions_total|memobs_golden_hit_ratio|memobs_task_success_ratio"}'
"""Selects every system, whether it has live traffic or only evaluations."""
_SYSTEM_OR_ALL = 'system=~"$system|"'
"""Also matches an empty system, which means memobs itself, or a deploy that concerns every system."""


class Strip(NamedTuple):
    """Panels side by side, sharing the width equally unless *widths* are given."""

    panels: Sequence[Json]
    height: int = 8
    widths: Sequence[int] = ()


class Heading(NamedTuple):
    title: str
    repeat: str | None = None


EACH_SYSTEM = Heading("$system", repeat="system")
"""Repeats the panels under it for each system. Their series then have fixed names and colours."""


def dashboard(
    uid: str, title: str, description: str, span: str, variables: Sequence[Json], *parts: Strip | Heading
) -> Json:
    source = {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}
    link = {"type": "dashboards", "title": "memobs", "tags": ["memobs"], "icon": "", "tooltip": ""}
    link_options = {"asDropdown": False, "targetBlank": False, "includeVars": True, "keepTime": True}
    return {
        "uid": uid,
        "title": title,
        "description": description,
        "tags": ["memobs"],
        "schemaVersion": 39,
        "editable": True,
        "graphTooltip": 1,
        "refresh": "5m",
        "time": {"from": f"now-{span}", "to": "now"},
        "links": [{**link, **link_options}],
        "templating": {"list": [source, variable("system", _ANY_SYSTEM), *variables]},
        "annotations": {"list": _annotations()},
        "panels": _laid_out(parts),
    }


def variable(label: str, selector: str) -> Json:
    return {
        "type": "query",
        "name": label,
        "label": label.title(),
        "datasource": SOURCE,
        "query": f"label_values({selector}, {label})",
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".+",
        "current": {"text": "All", "value": "$__all"},
    }


def reading_from(board: Json, datasource_uid: str | None) -> Json:
    """Set *board*'s data source. With none, Grafana picks its default Prometheus."""
    if datasource_uid is None:
        return board
    source, *others = board["templating"]["list"]
    chosen = source | {"current": {"text": datasource_uid, "value": datasource_uid}}
    return board | {"templating": {"list": [chosen, *others]}}


def _annotations() -> list[Json]:
    """Mark deploys, findings and alerts. They show on every system's panels, so titles name the system."""

    def annotation(name: str, colour: str, expr: str, title: str, tags: str) -> Json:
        shown = {"name": name, "iconColor": colour, "enable": True, "titleFormat": title, "tagKeys": tags}
        return {**shown, "datasource": SOURCE, "expr": expr, "step": "5m"}

    deploys = f"1000 * max by (system, name) (memobs_deploy_timestamp_seconds{{{_SYSTEM_OR_ALL}}})"
    # Grafana lengthens the step on a long range. Taking the maximum over it keeps a short finding visible.
    findings = (
        f"max by (system, check, severity) (max_over_time({FIRING}{{{_SYSTEM_OR_ALL}}}[$__interval])) == 1"
    )
    firing = f'ALERTS{{alertname=~"Memobs.+", alertstate="firing", {_SYSTEM_OR_ALL}}}'
    alerts = f"max by (system, alertname, severity) (max_over_time({firing}[$__interval]))"
    return [
        annotation("Deploys", "blue", deploys, "Deploy {{name}} {{system}}", "system")
        | {"useValueForTime": True},
        # These come from a metric, so they show without alert rules and in backfilled history.
        annotation("Findings", "orange", findings, "{{check}} {{system}}", "system,severity"),
        # Off until chosen, or each finding would be drawn twice.
        annotation("Alerts", "red", alerts, "{{alertname}} {{system}}", "system,severity")
        | {"enable": False},
    ]


def _laid_out(parts: Sequence[Strip | Heading]) -> list[Json]:
    placed: list[Json] = []
    y = 0
    for part in parts:
        if isinstance(part, Heading):
            row = {"type": "row", "title": part.title, "collapsed": False, "panels": []}
            part = Strip([row | ({"repeat": part.repeat} if part.repeat else {})], height=1)
        x, widths = 0, part.widths or [_WIDTH // len(part.panels)] * len(part.panels)
        for panel, width in zip(part.panels, widths, strict=True):
            position = {"x": x, "y": y, "w": width, "h": part.height}
            placed.append({"id": len(placed) + 1, **panel, "gridPos": position})
            x += width
        y += part.height
    return placed
