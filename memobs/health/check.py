"""The types of a check and its verdict, and the registry. ``memobs.health.checks`` holds the checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar

from pydantic import Field

from memobs.core.discovery import modules_in
from memobs.core.tags import Segment
from memobs.files.config_file import Section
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


class Shift(NamedTuple):
    """The share, or the mean, that a problem is about. With it, the problem is traced to a segment."""

    part: Count
    whole: Count
    usual: float
    norm: float = inf
    """The most that it may be, whatever is usual."""


class Problem(NamedTuple):
    """The verdict that something is wrong."""

    what: str
    """Completes "Since <time>, ..."."""
    since: int
    """The hour in which it seems to have begun."""
    numbers: Mapping[str, Any]
    examples: tuple[Sample, Count | None] | None = None
    """The kind of record to show as examples. They come from the last hour with any of the count."""
    fires: bool = True
    """If false, this keeps a finding open but does not open one, so that a value near a limit cannot flap."""
    runs: tuple[RunSummary, RunSummary] | None = None
    """Two golden runs, whose cases that got worse are the examples."""
    action: str | None = None
    """Replaces the check's usual advice, where the evidence points to a cause."""
    shift: Shift | None = None
    segment: Segment | None = None
    """Where the problem lies, if the check itself has found that out."""


class InsufficientData(NamedTuple):
    """The verdict that the check cannot judge."""

    reason: str


Verdict: TypeAlias = Problem | InsufficientData | None
"""None means that all is well."""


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
    """Whether it learns a baseline, which is frozen during a finding until `memobs accept` resets it."""
    per_system: bool
    fires_when_idle: bool
    """Whether a finding can open in an hour with no recall and no write."""
    band: Callable[[CheckContext, Any], Band | None] | None
    """Works out the check's `Band`, for plots and metrics. Most checks have none."""
    by_segment: tuple[Count, ...]
    """If there are any, each segment that has enough of one of these counts is judged too."""
    optional: bool
    """Whether `memobs accept` can silence it, for as long as the state lasts. It has no baseline."""
    on_files: bool
    """Whether it can judge a system of which only the changes to its files are seen."""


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
    by_segment: tuple[Count, ...] = (),
    optional: bool = False,
    on_files: bool = False,
) -> Callable[[_Judge[L]], _Judge[L]]:
    """Register the decorated function as a check, under the function's name.

    *title* names the problem, and *action* says what to do about it. `Check` describes the options.
    *fires_when_idle* matters only to a check that *learns*, since the others always can.
    """

    def register(judge: _Judge[L]) -> _Judge[L]:
        name, idle = judge.__name__, fires_when_idle or not learns
        _CHECKS[name] = Check(
            *(name, title, action, limits, judge, severity, learns),
            *(per_system, idle, band, by_segment, optional, on_files),
        )
        return judge

    return register


def all_checks() -> list[Check]:
    """List every check: the critical ones first, then by name."""
    modules_in("memobs.health.checks")
    return sorted(_CHECKS.values(), key=lambda check: (check.severity, check.name))
