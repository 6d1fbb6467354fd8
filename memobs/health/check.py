"""What a check is. The modules of ``memobs.health.checks`` define them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar

from pydantic import Field

from memobs.config_file import Section
from memobs.discovery import modules_in
from memobs.health.context import CheckContext
from memobs.health.timeline import Count
from memobs.store import RunSummary, Sample

Severity: TypeAlias = Literal["critical", "warning"]

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Factor = Annotated[float, Field(gt=1, strict=True)]
Number = Annotated[int, Field(ge=1, le=10**12, strict=True)]


class CheckLimits(Section):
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


class Band(NamedTuple):
    """A check's baseline, and the range around it in which the last day's value counts as normal."""

    baseline: float
    low: float
    high: float


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    action: str
    limits: type[CheckLimits]
    judge: Callable[[CheckContext, Any], Verdict]
    severity: Severity
    learns: bool
    """Whether its baseline stands still during a finding, until a person accepts the new normal."""
    per_system: bool
    fires_when_idle: bool
    """Whether a finding can open in an hour with no recall and no write."""
    band: Callable[[CheckContext, Any], Band | None] | None
    """Works out the check's `Band`, for plots and metrics. Most checks have none."""


L = TypeVar("L", bound=CheckLimits)
_Judge: TypeAlias = Callable[[CheckContext, L], Verdict]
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
    band: Callable[[CheckContext, L], Band | None] | None = None,
) -> Callable[[_Judge[L]], _Judge[L]]:
    """Register a function as the check of its own name."""

    def register(judge: _Judge[L]) -> _Judge[L]:
        name, idle = judge.__name__, fires_when_idle or not learns
        _CHECKS[name] = Check(name, title, action, limits, judge, severity, learns, per_system, idle, band)
        return judge

    return register


def all_checks() -> list[Check]:
    """Those that page come first."""
    modules_in("memobs.health.checks")
    return sorted(_CHECKS.values(), key=lambda check: (check.severity, check.name))
