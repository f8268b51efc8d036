"""A change's failures: grouped as in its check, and each group said to be new or trunk's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from shunter.ci.views import Snapshot
from shunter.dashboard.timeline import platform_in
from shunter.joblogs import Finding
from shunter.results.failure_text import group_failures
from shunter.results.triage import Failure


@dataclass(frozen=True, slots=True)
class FailureGroup:
    """Jobs that failed in one way. All are of the first one's kind."""

    failures: Sequence[Failure]
    finding: Finding | None
    platforms: Sequence[str]

    @property
    def first(self) -> Failure:
        return self.failures[0]


def groups_of(snapshot: Snapshot) -> list[FailureGroup]:
    """In the snapshot's order: what blocks comes first."""
    alike: dict[object, list[Failure]] = {}
    for each in snapshot.failures:
        alike.setdefault((each.blocks, each.kind, each.since, each.base_error), []).append(each)
    groups: list[Sequence[Failure]] = []
    for failures in alike.values():
        by_log, others = group_failures(failures)
        groups += [group for _, group in by_log]
        # Cancelled jobs all say the same. Other failures need their log to be called alike.
        by_error = groupby(others, lambda each: each.kind == "cancelled" or each.job.id)
        groups += [list(group) for _, group in by_error]
    workflows = {each.run.id: each for each in snapshot.workflows if each.run}
    return [
        FailureGroup(
            group,
            next((each.finding for each in group if each.finding and each.finding.excerpt), None),
            sorted({platform_in(snapshot, workflows[each.job.run_id], each.job) for each in group}),
        )
        for group in groups
    ]
