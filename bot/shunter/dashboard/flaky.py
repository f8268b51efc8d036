"""The jobs that fail, and then pass on the same commit."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.ci.views import Tally

_SHOWN = 50


@dataclass(slots=True)
class FlakyJob:
    workflow: str
    name: str
    ran: int = 0
    failed: int = 0  # and never passed on that commit
    recovered: int = 0
    last_at: float = 0.0
    last_url: str = ""

    @property
    def rate(self) -> float:
        return self.recovered / self.ran


@dataclass(frozen=True, slots=True)
class Flakiness:
    jobs: Sequence[FlakyJob]  # the worst first
    left_out: int
    runs: int
    since: float | None


def flakiness_of(tallies: Sequence[Tally]) -> Flakiness:
    """Ranks by count before rate, so that one flake in one run does not top the list."""
    flaky = {
        (tally.workflow, name): FlakyJob(tally.workflow, name)
        for tally in tallies
        for name, count in tally.jobs.items()
        if count.recovered
    }
    for tally in tallies:
        for name, count in tally.jobs.items():
            if job := flaky.get((tally.workflow, name)):
                job.ran += count.ran
                job.failed += count.failed
                job.recovered += count.recovered
                if count.recovered and tally.at > job.last_at:
                    job.last_at, job.last_url = tally.at, count.url
    ranked = sorted(flaky.values(), key=lambda job: (-job.recovered, -job.rate, job.name))
    since = min((tally.at for tally in tallies), default=None)
    return Flakiness(ranked[:_SHOWN], len(ranked[_SHOWN:]), len(tallies), since)
