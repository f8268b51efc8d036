"""The jobs and tests that fail, and then pass on the same commit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from shunter.ci.views import Count, Tally

_SHOWN = 50


@dataclass(slots=True)
class Flake:
    """A job or a test. The `last_` fields are of its newest failure that a later try got past."""

    workflow: str
    name: str
    job: str = ""  # for a test
    ran: int = 0  # for a test: its job
    failed: int = 0  # and never passed on that commit
    recovered: int = 0
    last_at: float = 0.0
    last_url: str = ""
    last_error: str = ""
    last_path: str = ""  # of the change's page

    @property
    def rate(self) -> float:
        return self.recovered / self.ran


@dataclass(frozen=True, slots=True)
class Flakiness:
    jobs: Sequence[Flake]  # the worst first
    tests: Sequence[Flake]
    jobs_left_out: int
    tests_left_out: int
    runs: int
    runs_without_tests: int  # from before tests were recorded
    since: float | None


def flakiness_of(tallies: Sequence[Tally]) -> Flakiness:
    jobs = _flakes(tallies, lambda tally: tally.jobs)
    tests = _flakes(tallies, lambda tally: tally.tests or {})
    return Flakiness(
        jobs=jobs[:_SHOWN],
        tests=tests[:_SHOWN],
        jobs_left_out=len(jobs[_SHOWN:]),
        tests_left_out=len(tests[_SHOWN:]),
        runs=len(tallies),
        runs_without_tests=sum(tally.tests is None for tally in tallies),
        since=min((tally.at for tally in tallies), default=None),
    )


def _flakes(
    tallies: Sequence[Tally], counts_in: Callable[[Tally], Mapping[str, Count]]
) -> list[Flake]:
    """Ranks by count before rate, so that one flake in one run does not top the list."""
    flaky: dict[tuple[str, str], Flake] = {}
    jobs_of: dict[tuple[str, str], set[str]] = {}  # the jobs in which each has flaked
    counts = [(tally, *each) for tally in tallies for each in counts_in(tally).items()]
    for tally, name, count in counts:
        if count.recovered:
            flake = flaky.setdefault((tally.workflow, name), Flake(tally.workflow, name))
            flake.recovered += count.recovered
            jobs_of.setdefault((tally.workflow, name), set()).add(count.job or name)
            if tally.at > flake.last_at:
                flake.job, flake.last_at, flake.last_url = count.job, tally.at, count.url
                flake.last_error, flake.last_path = count.error, tally.path
    for tally, name, count in counts:
        if count.failed and (known := flaky.get((tally.workflow, name))):
            known.failed += count.failed

    ran = {(workflow, job): 0 for (workflow, _), jobs in jobs_of.items() for job in jobs}
    for tally in tallies if ran else ():
        for name, count in tally.jobs.items():
            if (tally.workflow, name) in ran:
                ran[tally.workflow, name] += count.ran
    for key, flake in flaky.items():
        flake.ran = max(sum(ran[flake.workflow, job] for job in jobs_of[key]), flake.recovered)
    return sorted(flaky.values(), key=lambda each: (-each.recovered, -each.rate, each.name))
