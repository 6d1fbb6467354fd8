"""Findings in the terminal, for every command that shows them."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from memobs.cli.output import console, plain, print_block, say
from memobs.errors import MemobsError
from memobs.health import curves
from memobs.store import Database
from memobs.text.times import minute

if TYPE_CHECKING:
    from memobs.health.findings import Finding, Report

_STYLES = {"critical": "bold red", "warning": "bold yellow"}


def require_system(db: Database, system: str | None) -> None:
    if system is not None and system not in (known := curves.systems(db)):
        raise MemobsError(f"{db.name} has no system {system!r}; it has {', '.join(known) or 'none'}")


def report_json(report: Report) -> dict[str, Any]:
    return {
        "findings": [finding.as_json() for finding in report.findings],
        "cannot_judge": [{"check": s.check, "system": s.system, "reason": s.reason} for s in report.unjudged],
    }


def print_findings(report: Report) -> None:
    """Print the count and then each finding, so that the output ends with what matters."""
    unjudged, found = len(report.unjudged), len(report.findings)
    headline = f"{found} finding{'s' * (found > 1)}." if found else "No findings."
    tally = f" {len(report.statuses) - unjudged} checks can judge"
    if unjudged:
        tally += f", and {unjudged} cannot"
    console().print(plain(headline, "bold" if found else "bold green") + plain(f"{tally}.", "dim"))
    for finding in report.findings:
        _print_finding(finding)


def print_unjudged(report: Report) -> None:
    grouped: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for status in report.unjudged:
        grouped[status.system, status.reason].append(status.check)
    if grouped:
        say("Cannot judge:", "dim")
        for (system, reason), names in grouped.items():
            say(f"  {system}  {', '.join(names)}: {reason}", "dim")
        say("")


def _print_finding(finding: Finding) -> None:
    when = f"fired {minute(finding.start)} UTC, " + (
        f"ended {minute(finding.end)} UTC" if finding.end else "open"
    )
    lines = [plain(finding.summary)]
    lines += [plain(f"Deployed {minute(deploy.at)} UTC: {deploy.name}") for deploy in finding.deploys]
    if finding.examples:
        lines.append(plain(f"For example: {'; '.join(map(str, finding.examples))}", "dim"))
    lines.append(plain("Next: ", "bold") + plain(finding.action))
    out = console()
    out.print()
    out.print(
        plain(f"{finding.severity.upper()} {finding.check}", _STYLES[finding.severity])
        + plain(f"  {finding.system or 'memobs'}  {when}", "dim")
    )
    for line in lines:
        print_block(line, indent=2)
