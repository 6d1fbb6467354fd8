"""Turns, memories and writes in the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from memobs.cli.output import console, plain, print_block, say
from memobs.explain.life import Life
from memobs.explain.stages import Stage
from memobs.store import StoredDecision
from memobs.text.display import shorten
from memobs.text.times import second

if TYPE_CHECKING:
    from memobs.explain.story import ExplainedHit, TurnSearch, TurnStory
    from memobs.explain.verdict import FactVerdict

OUTCOME_STYLES = {"success": "green", "failure": "red", "unknown": "dim"}

_OP_STYLES = {"ADD": "blue", "UPDATE": "magenta", "DELETE": "red", "NOOP": "cyan"}
_VERDICT_STYLES = {Stage.INJECTED: "bold green", Stage.UNKNOWN: "bold yellow"}


def print_story(story: TurnStory) -> None:
    turn = story.turn
    about = {
        "owner": ", ".join(turn.owners),
        "conversation": turn.conversation,
        "system": ", ".join(turn.systems),
        **{f"{name}:": value for name, value in turn.tags.items()},
    }
    _heading(f"Turn {turn.id}", f"{second(turn.at)} UTC", *(f"{k} {v}" for k, v in about.items() if v))
    for search in story.searches:
        _print_search(search)
    if not story.searches:
        _section("Search")
        _indented(plain("None was recorded.", "dim"))
    _section("Writes")
    for write in turn.decisions:
        print_write(write)
    if not turn.decisions:
        _indented(plain("None.", "dim"))
    _section(
        "Outcome", plain(turn.outcome if turn.outcomes else "not recorded", OUTCOME_STYLES[turn.outcome])
    )
    if turn.answer:
        _indented(plain(turn.answer))
    if story.verdict:
        _print_verdict(story.verdict)


def print_life(life: Life) -> None:
    entry = life.memory.entry
    about = [entry.owner and f"owner {entry.owner}", f"system {entry.system}", entry.scope, entry.kind]
    _heading(f"Memory {entry.id}", "removed" if entry.removed_at else "live", *about)
    _indented(text_of(life.memory.text))
    if life.copies:
        _indented(plain(f"Says the same as {', '.join(copy.entry.id for copy in life.copies)}", "yellow"))
    if life.replacement:
        _indented(plain(f"Replaced by {life.replacement.entry.id}", "yellow"))
    _section("History")
    for step in life.steps:
        _indented(plain(second(step.at), "dim") + "  " + plain(step.title, "bold"))
        if step.write:
            print_write(step.write, depth=2)
        elif step.version:
            _indented(text_of(step.version.content), depth=2)
    if life.omitted:
        _indented(plain(life.omitted, "dim"))
    _section("Injections", plain(life.usage))
    if life.injections:
        rows = [
            [second(trace.occurred_at), trace.turn or trace.event_id, hit.rank, trace.query]
            for trace, hit in life.injections
        ]
        _indented(table(["When (UTC)", "Turn", "Rank", "Query"], rows, numbers=["Rank"]))


def print_write(write: StoredDecision, depth: int = 1, when: bool = False) -> None:
    ids = {"memory": write.memory_id, "turn": write.turn, "write": write.event_id}
    facts = [f"{second(write.occurred_at)} UTC" * when, *(f"{k} {v}" for k, v in ids.items() if v)]
    head = plain(write.op or "Undecided", f"bold {_OP_STYLES.get(write.op or '', '')}")
    if write.status != "ok":
        head += plain(f" {write.status}", "bold red")
    if write.cause:
        head += plain(f" ({write.cause})")
    _indented(head + plain(f"  {', '.join(filter(None, facts))}", "dim"), depth)
    details = {
        "was": write.text_before,
        "text" if write.op != "NOOP" else "offered": write.text_after,
        "replaces": ", ".join(write.replaces),
        "reason": write.reason,
        "error": write.error,
    }
    print_fields(details, depth + 1)


def print_fields(fields: dict[str, str | None], depth: int) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(min_width=8, style="dim")
    grid.add_column(overflow="fold")
    for name, value in fields.items():
        if value:
            grid.add_row(name, plain(value))
    if grid.rows:
        _indented(grid, depth)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers: Sequence[str] = ()) -> Table:
    """A table whose long cells wrap and are never cut, so that ids can be copied."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        short = header in numbers or header.endswith("(UTC)")
        grid.add_column(
            header, justify="right" if header in numbers else "left", overflow="fold", no_wrap=short
        )
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def text_of(text: str | None, style: str = "") -> Text:
    return plain("(no text)", "dim") if text is None else plain(text, style)


def _print_search(search: TurnSearch) -> None:
    _section("Search", text_of(search.trace.query))
    _indented(plain(search.summary))
    if search.candidates:
        headers = ["Rank", "Score", "Tokens", "Prompt", "Memory", "Text"]
        _indented(table(headers, map(_candidate_row, search.candidates), numbers=headers[:3]))
    for note in search.notes:
        _indented(plain(note, "dim"))


def _candidate_row(candidate: ExplainedHit) -> list[object]:
    hit, use = candidate.hit, candidate.use
    fate = plain("injected", "green") if hit.injected else plain("cut", "yellow")
    if use and use.used:
        fate += plain(", used?", "green")
    text = text_of(hit.text, "bold" if candidate.expected else "")
    for flag in candidate.flags:
        text += plain(f" [{flag}]", "red")
    return [hit.rank, None if hit.score is None else f"{hit.score:.3g}", hit.tokens, fate, hit.id, text]


def _print_verdict(verdict: FactVerdict) -> None:
    _section("Verdict", plain(verdict.name, _VERDICT_STYLES.get(verdict.name, "bold red")))
    _indented(plain(verdict.summary))
    if verdict.entry:
        _indented(plain(f"Memory {verdict.entry.id}  ", "bold") + plain(verdict.text))
    if verdict.write:
        print_write(verdict.write, when=True)
    for id, text in verdict.nearest:
        _indented(plain(f"Near: {id}  ", "dim") + plain(shorten(text, 300)))
    for caveat in verdict.caveats:
        _indented(plain(caveat, "yellow"))
    _indented(plain("Next: ", "bold") + plain(verdict.advice))


def _heading(title: str, *facts: str | None) -> None:
    console().print(
        plain(title, "bold") + plain(f"  {', '.join(filter(None, facts))}", "dim"), soft_wrap=True
    )


def _section(title: str, remark: Text | None = None) -> None:
    say("")
    console().print(Text("  ").join(filter(None, [plain(title, "bold"), remark])), soft_wrap=True)


def _indented(content: Text | Table, depth: int = 1) -> None:
    print_block(content, 2 * depth)
