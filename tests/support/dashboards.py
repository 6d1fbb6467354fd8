"""Reading the dashboards as Grafana would."""

from string import Template

from memobs.export.grafana.provisioning import dashboards

_DEFAULTS = {"system": ".+", "scope": ".+", "kind": ".+", "__rate_interval": "1h", "__interval": "5m"}


def panels():
    return [panel for board in dashboards() for panel in board["panels"] if panel["type"] != "row"]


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
