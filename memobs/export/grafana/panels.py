"""Panels, as the JSON that Grafana reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "${datasource}"}

_MAX_POINTS = 3_000
"""Grafana rounds a query's end down to its step. Over a week this gives 2 minutes, so new data soon shows."""


class Query(NamedTuple):
    expr: str
    legend: str


def timeseries(
    title: str,
    description: str,
    unit: str,
    *queries: Query,
    stacking: str = "none",
    limit: float | None = None,
    styles: Mapping[str, Json] | None = None,
) -> Json:
    """Plot *queries* over time. *limit* is a dashed line, and *styles* sets the look of series by legend."""
    custom = {
        "drawStyle": "line",
        "lineWidth": 2 if stacking == "none" else 1,
        "fillOpacity": 0 if stacking == "none" else 60,
        "showPoints": "auto",
        "stacking": {"mode": stacking, "group": "A"},
    }
    defaults: Json = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}, "custom": custom}
    if limit is not None:
        defaults |= {"max": 1, "thresholds": _thresholds((None, "transparent"), (limit, "red"))}
        custom["thresholdsStyle"] = {"mode": "dashed"}
    options = {
        "legend": {"displayMode": "list", "placement": "bottom", "showLegend": True, "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    targets = _targets(queries, {"range": True})
    panel = _panel("timeseries", title, description, targets, options, defaults, styles or {})
    return panel | {"maxDataPoints": _MAX_POINTS}


def stat(title: str, description: str, expr: str, alarm: str = "red") -> Json:
    """Show a count that should be zero. "No data" is red, so that it never looks like good news."""
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"]},
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "auto",
        "textMode": "value",
        "orientation": "auto",
        "wideLayout": True,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    defaults = {
        "unit": "none",
        "color": {"mode": "thresholds"},
        "noValue": "No data",
        "thresholds": _thresholds((None, "red"), (0, "green"), (1, alarm)),
    }
    targets = _targets([Query(expr, title)], {"instant": True, "range": False})
    return _panel("stat", title, description, targets, options, defaults, {})


def table(
    title: str, description: str, expr: str, columns: Sequence[str], shown_as: Mapping[str, str]
) -> Json:
    """List the labels of the series that *expr* gives now. The last of *columns* takes the spare width."""
    options = {"frameIndex": 0, "showHeader": True, "cellHeight": "sm"}
    defaults = {
        "unit": "none",
        "noValue": "None",
        "mappings": [
            {"type": "value", "options": {value: {"text": text} for value, text in shown_as.items()}}
        ],
        "custom": {"align": "left", "inspect": True, "width": 160},
    }
    targets = _targets([Query(expr, "")], {"instant": True, "range": False, "format": "table"})
    arrange = {
        "excludeByName": {"Time": True, "Value": True},
        "indexByName": {name: index for index, name in enumerate(columns)},
    }
    panel = _panel(
        "table", title, description, targets, options, defaults, {columns[-1]: {"custom.width": None}}
    )
    return panel | {"transformations": [{"id": "organize", "options": arrange}]}


def coloured(colour: str) -> Json:
    return {"color": {"mode": "fixed", "fixedColor": colour}}


def dashed(length: int) -> Json:
    return {"custom.lineStyle": {"fill": "dash", "dash": [length, 6]}}


def _panel(
    kind: str,
    title: str,
    description: str,
    targets: list[Json],
    options: Json,
    defaults: Json,
    styles: Mapping[str, Json],
) -> Json:
    # Grafana's published schema takes only objects in an override. One with no value unsets the default.
    overrides = [
        {
            "matcher": {"id": "byNames", "options": {"mode": "include", "names": [name]}},
            "properties": [{"id": key} | ({"value": value} if value else {}) for key, value in style.items()],
        }
        for name, style in styles.items()
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "targets": targets,
        "options": options,
        "fieldConfig": {"defaults": defaults, "overrides": overrides},
    }


def _targets(queries: Sequence[Query], shared: Json) -> list[Json]:
    return [
        {"refId": letter, "datasource": SOURCE, "expr": query.expr, "legendFormat": query.legend, **shared}
        for letter, query in zip(ascii_uppercase, queries, strict=False)
    ]


def _thresholds(*steps: tuple[float | None, str]) -> Json:
    return {"mode": "absolute", "steps": [{"value": value, "color": colour} for value, colour in steps]}
