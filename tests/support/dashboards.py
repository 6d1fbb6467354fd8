"""Reading the dashboards as Grafana would."""

from string import Template

from memobs.export.grafana.provisioning import dashboards

_DEFAULTS = {"system": ".+", "scope": ".+", "kind": ".+", "__interval": "5m"}


_STEPS = {
    90: 60,
    210: 120,
    450: 300,
    750: 600,
    1_050: 900,
    1_500: 1_200,
    2_700: 1_800,
    5_400: 3_600,
    9_000: 7_200,
}
"""The step to which Grafana rounds an interval of under so many seconds."""


def panels(kind=None):
    found = [panel for board in dashboards() for panel in board["panels"] if panel["type"] != "row"]
    return [panel for panel in found if kind in (None, panel["type"])]


def as_grafana_asks(seconds, now, max_points):
    """The step of a range query, with both ends rounded down to it."""
    step = next(step for limit, step in _STEPS.items() if seconds / max_points < limit)
    return {"start": (now - seconds) // step * step, "end": now // step * step, "step": step}


def expressions():
    """The PromQL of every panel and annotation, with where it is."""
    found = [(panel["title"], target["expr"]) for panel in panels() for target in panel["targets"]]
    return found + [(a["name"], a["expr"]) for board in dashboards() for a in board["annotations"]["list"]]


def variables():
    """The selector and label of each variable that asks Prometheus."""
    queries = [v["query"] for b in dashboards() for v in b["templating"]["list"] if v["type"] == "query"]
    return [query.removeprefix("label_values(").removesuffix(")").rsplit(", ", 1) for query in queries]


def expression(title, index=0):
    return [expr for place, expr in expressions() if place == title][index]


def filled(expr, **values):
    return Template(expr).safe_substitute(_DEFAULTS | values)
