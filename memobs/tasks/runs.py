"""The results of a run, and their means."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from memobs.gates.runs import Run, Summary
from memobs.health.intervals import mean_of, share_of
from memobs.store import TaskResult, TaskRun


@dataclass(frozen=True)
class SuiteRun(Run[TaskResult]):
    about: TaskRun
    results: Sequence[TaskResult]

    @staticmethod
    def summarise(results: Sequence[TaskResult]) -> Summary:
        """A question is scored if it has a verdict."""

        def known(name: str) -> list[float]:
            return [value for result in results if (value := getattr(result, name)) is not None]

        estimates = {
            "success": share_of(known("passed")),
            "abstention": share_of(known("abstained")),
            "f1": share_of(known("f1")),
            "fama": share_of(known("fama")),
            "tokens": mean_of(known("tokens")),
            "latency": mean_of(known("latency")),
        }
        total, judged, errors = len(results), len(known("passed")), sum(r.errored for r in results)
        return Summary(
            total, judged, errors, estimates, {"questions": total, "judged": judged, "errors": errors}
        )

    @property
    def stages(self) -> dict[str, int]:
        """How many failures each stage has, by its stored name. The most common is first."""
        return dict(Counter(result.stage for result in self.results if result.stage).most_common())
