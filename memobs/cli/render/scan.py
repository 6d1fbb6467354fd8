"""A scan's report in the terminal and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from memobs.cli.output import plain, print_block, say
from memobs.cli.render.explaining import table
from memobs.core import clock
from memobs.health.readings import percent
from memobs.health.signals.counts import plural
from memobs.scan.cleanup import Cleanup
from memobs.scan.problems import ProblemType, StoreProblem
from memobs.scan.report import ScanReport, TypeTotal, shown_entries
from memobs.store import ScannedEntry
from memobs.text.display import shorten

SKIPPED_SHOWN = 20
_STYLES = {"delete": "red", "keep": "green", "review": "yellow"}


def print_scan(report: ScanReport, examples: int, hints: bool) -> None:
    owners = f" of {plural(len(report.owners), 'owner')}" if report.owners else ""
    say(report.source, "bold")
    say(
        f"{plural(report.entries, 'entry', 'entries')}{owners}, {plural(report.tokens, 'token')}. "
        f"{_ages(report)}"
    )
    say("")
    totals, headers = report.totals(), ["Problem", "Entries", "Share", "Tokens", ""]
    print_block(table(headers, (_total_row(report, total) for total in totals), numbers=headers[1:4]), 2)
    cleanup = Cleanup(report.problems)
    for total in totals:
        if shown := total.problems[:examples]:
            say("")
            say(f"{total.type.capitalize()}: {len(shown)} of {len(total.problems):,}", "bold")
        for problem in shown:
            _print_problem(problem, cleanup, report.shows_text)
    say("")
    skipped = [f"{plural(len(report.skipped), 'line or file', 'lines or files')} could not be read."]
    for caveat in report.caveats() + skipped * bool(report.skipped):
        say(caveat, "yellow")
    if any(problem.judge for problem in report.problems):
        say(f"{report.estimated_by} If one is wrong, scan again with --wrong ID.", "dim")
    if report.problems and hints:
        say("--out scan.html shows them all. --cleanup FILE lists what to delete, review and keep.", "dim")


def _ages(report: ScanReport) -> str:
    if not report.dates:
        return "None has a date." if report.entries else ""
    counts = report.ages() | {"no date": report.entries - len(report.dates)}
    return f"Ages: {', '.join(f'{age} ({count:,})' for age, count in counts.items() if count)}."


def _total_row(report: ScanReport, total: TypeTotal) -> list[object]:
    if total.type in report.not_looked_for and not total.problems:
        return [plain(total.type, "dim"), "–", "–", "–", plain("not looked for", "dim")]
    sampled = (
        f"of {report.searched:,} searched for"
        if total.type is ProblemType.UNREACHABLE and report.searched
        else ""
    )
    name = plain(total.type, "bold" if total.entries else "")
    return [name, f"{total.entries:,}", percent(total.share), f"{total.tokens:,}", plain(sampled, "dim")]


def _print_problem(problem: StoreProblem, cleanup: Cleanup, with_text: bool) -> None:
    about = [
        problem.owner and f"owner {problem.owner}",
        problem.system and f"system {problem.system}",
        problem.reason,
    ]
    about.append(None if problem.ordered else "no dates show which is older")
    print_block(plain(problem.id, "cyan") + plain(f"  {', '.join(filter(None, about))}", "dim"), 2)
    shown, rows = shown_entries(problem), []
    for entry in shown:
        action = cleanup.action(entry)
        day = clock.to_iso(entry.written_at)[:10] if entry.written_at else ""
        text = shorten(entry.text, 200) if entry.text is not None and with_text else "(no text)"
        rows.append(
            [plain(action.ljust(6), _STYLES[action]), plain(entry.id, "dim"), plain(day, "dim"), text]
        )
    grid = table([""] * 4, rows)
    grid.show_header = False
    print_block(grid, 4)
    if more := len(problem.entries) - len(shown):
        print_block(plain(f"and {more:,} more", "dim"), 4)


def as_json(report: ScanReport) -> dict[str, Any]:
    totals = report.totals()
    return {
        "entries": report.entries,
        "owners": len(report.owners),
        "tokens": report.tokens,
        "judge": report.judge,
        "totals": {
            total.type: {
                "problems": len(total.problems),
                "entries": total.entries,
                "share": total.share,
                "tokens": total.tokens,
            }
            for total in totals
            if total.problems or total.type not in report.not_looked_for
        },
        "problems": [_problem(problem, report.shows_text) for total in totals for problem in total.problems],
        "cleanup": list(cleanup_rows(report)),
        "ages": report.ages() | {"unknown": report.entries - len(report.dates)},
        "median_age_days": report.median_age(),
        "searched": report.searched,
        "not_looked_for": report.not_looked_for,
        "not_judged": report.not_judged,
        "skipped": report.skipped,
        "notes": report.caveats(),
    }


def _problem(problem: StoreProblem, with_text: bool) -> dict[str, Any]:
    return {
        "id": problem.id,
        "type": problem.type,
        "system": problem.system,
        "owner": problem.owner or None,
        "ids": [entry.id for entry in problem.entries],
        "texts": [entry.text if with_text else None for entry in problem.entries],
        "keep": problem.keep.id if problem.keep and problem.ordered else None,
        "reason": problem.reason,
        "judge": problem.judge,
    }


def cleanup_rows(report: ScanReport) -> Iterator[dict[str, Any]]:
    def text(entry: ScannedEntry) -> str | None:
        return entry.text if report.shows_text else None

    # Each of these reads all of a problem's entries, so it is done once.
    about = {id(problem): (problem.id, shown_entries(problem)) for problem in report.problems}
    for action, entry, problem, survivor in Cleanup(report.problems).steps():
        problem_id, shown = about[id(problem)]
        row: dict[str, Any] = {
            "action": action,
            "id": entry.id,
            "owner": entry.owner or None,
            "system": problem.system,
            "type": problem.type,
            "problem": problem_id,
            "estimate": problem.judge is not None and survivor is None,
            "text": text(entry),
        }
        if survivor:
            row["survivor"] = survivor.id
        elif action == "review":
            row["reason"] = problem.reason
            row["others"] = [{"id": other.id, "text": text(other)} for other in shown if other != entry]
        yield row
