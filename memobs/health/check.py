"""What a check is. The modules of ``memobs.health.checks`` define them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar

from pydantic import Field

from memobs.config_file import Section
from memobs.discovery import modules_in
from memobs.health.context import Context
from memobs.health.timeline import Count
from memobs.store import RunSummary, Sample

Severity: TypeAlias = Literal["critical", "warning"]

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Factor = Annotated[float, Field(gt=1, strict=True)]
Number = Annotated[int, Field(ge=1, le=10**12, strict=True)]


class Limits(Section):
    """A check's table in ``memobs.toml``."""

    enabled: bool = True


class Problem(NamedTuple):
    what: str
    """Completes "Since <time>, ..."."""
    since: int
    """The hour in which it seems to have begun."""
    numbers: Mapping[str, Any]
    examples: tuple[Sample, Count | None] | None = None
    """Which records show it, and the count that says in which hour to look for them."""
    fires: bool = True
    """If false, this keeps a finding open but does not open one, so that a value near a limit cannot flap."""
    runs: tuple[RunSummary, RunSummary] | None = None
    """Two golden runs, whose cases that got worse are the examples."""
    action: str | None = None
    """What to do, where the evidence says more than the check's standing advice."""


class InsufficientData(NamedTuple):
    reason: str


Verdict: TypeAlias = Problem | InsufficientData | None
"""None is all well."""


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    action: str
    limits: type[Limits]
    judge: Callable[[Context, Any], Verdict]
    severity: Severity
    learns: bool
    """Whether its baseline stands still during a finding, until a person accepts the new normal."""
    per_system: bool
    fires_when_idle: bool
    """Whether a finding can open in an hour with no recall and no write."""


L = TypeVar("L", bound=Limits)
_CHECKS: dict[str, Check] = {}


def check(
    title: str,
    action: str,
    limits: type[L],
    *,
    severity: Severity = "warning",
    learns: bool = False,
    per_system: bool = True,
    fires_when_idle: bool = False,
) -> Callable[[Callable[[Context, L], Verdict]], Callable[[Context, L], Verdict]]:
    """Register a function as the check of its own name."""

    def register(judge: Callable[[Context, L], Verdict]) -> Callable[[Context, L], Verdict]:
        name = judge.__name__
        _CHECKS[name] = Check(
            name, title, action, limits, judge, severity, learns, per_system, fires_when_idle or not learns
        )
        return judge

    return register


def all_checks() -> list[Check]:
    """Those that page come first."""
    modules_in("memobs.health.checks")
    return sorted(_CHECKS.values(), key=lambda check: (check.severity, check.name))
