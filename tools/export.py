"""Regenerate the dashboards and alert rules in ``dashboards/``, and the table in ``docs/prometheus.md``.

Run ``python -m tools.export`` after adding or changing a metric, a panel or a check.
"""

from __future__ import annotations

from pathlib import Path

from memobs.export import rules
from memobs.export.catalogue import catalogue
from memobs.export.grafana import provisioning

ROOT = Path(__file__).resolve().parents[1]

_START, _END = "<!-- python -m tools.export writes this table -->\n", "<!-- end of the table -->\n"


def generated() -> dict[str, str]:
    """Each file's contents, by its path in the repository."""
    files = provisioning.files(
        "/etc/grafana/provisioning", "memobs", "http://prometheus:9090", provisioning.DATASOURCE_UID
    )
    page = (ROOT / "docs/prometheus.md").read_text(encoding="utf-8")
    page = page[: page.index(_START)] + _START + _table() + page[page.index(_END) :]
    return {
        "docs/prometheus.md": page,
        f"dashboards/prometheus/{rules.FILE_NAME}": rules.rules(),
        **{f"dashboards/grafana/{name}": text for name, text in files.items()},
    }


def _table() -> str:
    rows = [("Metric", "Type", "Labels", "Backfilled", "Meaning"), ("---",) * 5]
    for metric in catalogue():
        past = "yes" if metric.has_past else ""
        rows.append((f"`{metric.name}`", metric.kind, ", ".join(metric.labels), past, metric.help))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    provisioning.write(ROOT, generated(), overwrite=True)
