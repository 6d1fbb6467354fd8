"""The dashboards as documents: their schemas, their conventions, and the catalogue that they are held to."""

import copy
import json
import re
import subprocess
from itertools import combinations

import jsonschema
import pytest
import yaml

from memobs.core.events import OPS
from memobs.export.backfill import LOADER
from memobs.export.catalogue import DATABASE_LABEL, catalogue
from memobs.export.grafana.provisioning import dashboards
from memobs.export.rules import rules
from tests.support import ROOT, program, shared_data
from tests.support.dashboards import expressions, panels, variables
from tools.export import generated

SUFFIXES = {"gauge": [""], "counter": [""], "histogram": ["_bucket", "_sum", "_count"]}
SERIES = {metric.name + suffix: metric for metric in catalogue() for suffix in SUFFIXES[metric.kind]}


def schema(name, root=None):
    found = json.loads(shared_data(f"grafana/{name}.jsonschema.json").read_text())
    # With no root, a panel's schema accepts anything.
    return jsonschema.Draft7Validator(found | ({"$ref": f"#/definitions/{root}"} if root else {}))


def validate_panel(panel):
    """Each layer that the dashboard's own schema leaves open."""
    kind, config = panel["type"], panel["fieldConfig"]
    assert kind in ("timeseries", "stat", "table")
    schema(kind, "Options").validate(panel["options"])
    for target in panel["targets"]:
        schema("prometheus").validate(target)
    units = [unit["const"] for unit in schema("units").schema["definitions"].values()]
    for override in [{"properties": []}, *config["overrides"]]:
        field = copy.deepcopy(config["defaults"])
        for change in override["properties"]:
            custom, _, key = change["id"].rpartition(".")
            within = field[custom] if custom else field
            within.update({key: change["value"]}) if "value" in change else within.pop(key)
        schema("dashboard", "FieldConfig").validate(field)
        assert field["unit"] in units
        if "custom" in field:
            schema(kind, "FieldConfig").validate(field["custom"])


@pytest.mark.parametrize("board", dashboards("my-prometheus"), ids=lambda board: board["uid"])
def test_a_dashboard_passes_every_layer_of_schema(board):
    for panel in board["panels"]:
        if panel["type"] != "row":
            validate_panel(panel)
    schema("dashboard").validate(board)
    assert "id" not in board


@pytest.mark.parametrize(
    "spoil",
    [
        lambda panel: panel.update(type="timeserie"),
        lambda panel: panel["options"]["legend"].update(placement="top"),
        lambda panel: panel["targets"][0].update(exp="up"),
        lambda panel: panel["fieldConfig"]["defaults"].update(unit="percentage"),
        lambda panel: panel["fieldConfig"]["overrides"][0]["properties"].append(
            {"id": "custom.x", "value": 1}
        ),
    ],
)
def test_the_layers_catch_a_bad_panel(spoil):
    (panel,) = copy.deepcopy([panel for panel in panels() if panel["title"] == "NOOP ratio"])
    spoil(panel)
    with pytest.raises((AssertionError, jsonschema.ValidationError)):
        validate_panel(panel)


def strays(expr):
    """What *expr* names that the catalogue lacks, and the counters that it reads without a rate."""
    found, labels = [], {"job", "instance", "__name__"}
    if "ALERTS" in expr:
        labels |= {"alertname", "alertstate", "system", "severity"}
    for before, name, matchers in re.findall(r"(\w+\(|)(memobs_\w+)(\{[^}]*\})?", expr):
        metric = SERIES.get(name)
        if metric is None:
            found.append(name)
            continue
        own = {DATABASE_LABEL, *metric.labels, *(["le"] if name.endswith("_bucket") else [])}
        found += set(re.findall(r'(\w+)[=!~]+"', matchers)) - own - {"job", "instance"}
        labels |= own
        if metric.kind != "gauge" and before not in ("rate(", "increase(") and "__name__" not in expr:
            found.append(f"raw {name}")
    for grouping in re.findall(r"\b(?:by|on|without) ?\(([^)]*)\)", expr):
        found += set(re.findall(r"\w+", grouping)) - labels
    return found


def test_every_panel_variable_and_rule_keeps_to_the_catalogue():
    files = [rules(), *(path.read_text() for path in (ROOT / "dashboards").rglob("*.yml"))]
    groups = [group for text in files for group in yaml.safe_load(text).get("groups", [])]
    in_rules = [(rule.get("alert"), rule["expr"]) for group in groups for rule in group["rules"]]
    in_variables = [(label, f"count by ({label}) ({selector})") for selector, label in variables()]
    in_docs = re.findall(r"```(promql)\n(.*?)```", (ROOT / "docs/prometheus.md").read_text(), re.DOTALL)
    for found in (expressions(), in_rules, in_variables, in_docs):
        assert found
        assert [(place, strays(expr)) for place, expr in found if strays(expr)] == []


@pytest.mark.parametrize(
    ("expr", "stray"),
    [
        ("memobs_entry", "memobs_entry"),
        ('memobs_entries{op="ADD"}', "op"),
        ("sum by (owner) (memobs_entries)", "owner"),
        ("sum(memobs_decisions_total)", "raw memobs_decisions_total"),
    ],
)
def test_the_catalogue_catches_a_stray(expr, stray):
    assert strays(expr) == [stray]


def test_every_panel_explains_itself_and_names_only_labels_that_it_has():
    for panel in panels():
        assert len(panel["description"].split(". ")) >= 2, panel["title"]
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            assert set(re.findall(r"\[(.*?)\]", target["expr"])) <= {"1h", "1d"}
            kept = re.search(r"by \(([^)]*)\)", target["expr"])
            for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
                assert label in kept[1].split(", "), panel["title"]


@pytest.mark.parametrize("board", dashboards(), ids=lambda board: board["uid"])
def test_panels_do_not_overlap_and_every_variable_is_defined(board):
    def cells(x, y, w, h):
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    places = [cells(**panel["gridPos"]) for panel in board["panels"]]
    assert not any(a & b for a, b in combinations(places, 2))
    assert max(column for place in places for column, _ in place) == 23
    used = set(re.findall(r"\$\{?([a-z]+)", json.dumps(board)))
    assert used == {variable["name"] for variable in board["templating"]["list"]}


def test_the_first_screen_has_the_findings_the_curves_and_their_lines():
    health = {panel["title"]: panel for panel in dashboards()[0]["panels"]}
    assert max(panel["gridPos"]["y"] + panel["gridPos"]["h"] for panel in health.values()) <= 22
    for title, line in (("NOOP ratio", 0.3), ("Never recalled", 0.8)):
        assert health[title]["fieldConfig"]["defaults"]["thresholds"]["steps"][1]["value"] == line
    overrides = health["Decision mix"]["fieldConfig"]["overrides"]
    colours = {
        o["matcher"]["options"]["names"][0]: o["properties"][0]["value"]["fixedColor"] for o in overrides
    }
    assert (tuple(colours), len(set(colours.values()))) == (OPS, 4)


def test_the_committed_dashboards_and_metric_table_are_current():
    stale = [name for name, text in generated().items() if (ROOT / name).read_text(encoding="utf-8") != text]
    assert not stale, "run python -m tools.export"


def test_export_writes_a_provisioning_folder_and_spares_edits(command, tmp_path):
    export = ("grafana", "export", "--out", "a $b", "--prometheus-url", "http://prometheus:9090/")
    out = tmp_path.resolve() / "a $b"
    for _ in range(2):
        command(*export)
    (provider,) = yaml.safe_load((out / "dashboards/memobs.yml").read_text())["providers"]
    (source,) = yaml.safe_load((out / "datasources/memobs.yml").read_text())["datasources"]
    assert provider["options"]["path"] == f"{tmp_path.resolve()}/a $$b/dashboards/memobs"
    assert source["url"] == "http://prometheus:9090"
    health = out / "dashboards/memobs/memobs-health.json"
    assert json.loads(health.read_text())["templating"]["list"][0]["current"]["value"] == source["uid"]

    health.write_text("mine")
    assert "memobs-health.json exists with other contents" in command(*export, expect=2)
    assert health.read_text() == "mine"
    command(*export, "--overwrite")
    assert json.loads(health.read_text())["title"] == "Memory health"
    assert "Not a directory" in command("grafana", "export", "--out", health, expect=2)


def test_export_puts_no_password_in_a_file(command, tmp_path):
    printed = command(
        "grafana", "export", "--out", "x", "--prometheus-url", "http://a:hunter2@host", expect=2
    )
    assert "hunter2" not in printed
    assert not (tmp_path / "x").exists()


def test_the_compose_example_fits_together(tmp_path):
    folder = ROOT / "examples/compose"
    services = yaml.safe_load((folder / "compose.yml").read_text())["services"]
    assert list(services) == [
        "memobs",
        "prometheus",
        "alertmanager",
        "grafana",
        "demo",
        "demo-history",
        "clickhouse",
    ]
    assert " ".join(services["demo-history"]["entrypoint"]) == LOADER
    assert all(
        port.startswith("127.0.0.1:") for service in services.values() for port in service.get("ports", ())
    )
    mounts = [volume.split(":") for service in services.values() for volume in service["volumes"]]
    for source, target, *_ in mounts:
        if source.startswith("."):
            link = tmp_path / target.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to((folder / source).resolve(strict=True))
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert (tmp_path / home.lstrip("/")).is_file()
    for line in re.findall(r"^COPY (.*) \S+$", (folder / "Dockerfile").read_text(), re.MULTILINE):
        assert all((ROOT / name).exists() for name in line.split())
    subprocess.run([program("promtool"), "check", "config", "etc/prometheus/prometheus.yml"], check=True)
    assert "--ingest" in services["memobs"]["command"]
    assert {"MEMOBS_TOKEN", "MEMOBS_INGEST_TOKEN"} <= services["memobs"]["environment"].keys()
