"""What is known about workflow runs and their jobs. Times are GitHub's, in Unix seconds."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from shunter.results.evidence import Evidence

_SHA = re.compile(r"(?<![0-9a-f])[0-9a-f]{40}(?![0-9a-f])")
_STAGES = {"in_progress": 1, "completed": 2}
_HARMLESS = ("success", "skipped", "neutral")


class Run(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: int
    workflow: str  # the file's name, since `run-name` overwrites the workflow's own
    event: str
    head_sha: str
    status: str
    created_at: float
    updated_at: float
    conclusion: str | None = None
    attempt: int = 1
    branch: str = ""
    head_repository_id: int | None = None
    title: str = ""
    url: str = ""
    by_app: bool = False  # started by an App, and not by a person
    started_at: float | None = None  # of this attempt
    triggered_by: str = ""  # who started this attempt
    commit_title: str = ""  # of a push
    commit_author: str = ""
    actor: str = ""
    ruleset_id: int = 0  # the workflow's id, if a ruleset requires it: its file is elsewhere

    @property
    def tested_sha(self) -> str:
        """A `workflow_run` run is on the default branch, and names its commit only in its title."""
        if self.event != "workflow_run":
            return self.head_sha
        named = set(_SHA.findall(self.title))
        return named.pop() if len(named) == 1 else ""

    @property
    def held(self) -> bool:
        """Whether GitHub waits for a maintainer to let it start."""
        return "action_required" in (self.status, self.conclusion)

    @property
    def finished(self) -> bool:
        return self.status == "completed" and not self.held

    @property
    def rank(self) -> int:
        """Of two reports on one run, the one with the higher rank is the newer."""
        # A held run reads as completed, and yet goes on to be queued in the same attempt.
        stage = 0 if self.held else _STAGES.get(self.status, 0)
        return (self.attempt << 44) | (stage << 40) | int(self.updated_at)


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: int
    run_id: int
    name: str
    status: str
    conclusion: str | None = None
    attempt: int = 1
    labels: tuple[str, ...] = ()
    url: str = ""
    check_id: int | None = None
    had_runner: bool = False
    runner_group: str = ""  # of the runner that took it
    failed_step: str = ""
    created_at: float | None = None
    started_at: float | None = None
    completed_at: float | None = None

    @property
    def finished(self) -> bool:
        return self.status == "completed"

    @property
    def skipped(self) -> bool:
        return self.conclusion == "skipped"

    @property
    def unsuccessful(self) -> bool:
        return self.finished and self.conclusion not in _HARMLESS

    @property
    def failed(self) -> bool:
        """Unsuccessful by itself, and not because something stopped it."""
        return self.unsuccessful and self.conclusion != "cancelled"

    @property
    def queued(self) -> bool:
        """Whether it has yet to get a runner."""
        return self.status not in ("in_progress", "completed")

    @property
    def changed_at(self) -> float:
        return self.completed_at or self.started_at or self.created_at or 0.0

    @property
    def rank(self) -> int:
        # `waiting`, for an environment's approval, comes before `queued`.
        return {"queued": 1, "in_progress": 2, "completed": 3}.get(self.status, 0)


class JobRole(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What its workflow file says of a job. None means that only the run can tell."""

    keys: frozenset[str]  # of the jobs in the file that can have this name
    needs: frozenset[str] = frozenset()  # directly or not
    runs: bool | None = None  # by its conditions, when the run started or as they are now
    ruled_out: bool = False  # its conditions may have been false for certain then
    due: bool = False  # what made them false has since changed
    moot: bool = False  # they have become false, even for the event that started the run
    may_fail: bool | None = False  # `continue-on-error`
    summary: bool = False  # it only repeats the results of the jobs that it needs


@dataclass(slots=True)
class RunDetails:
    jobs: dict[int, Job] = field(default_factory=dict)  # of every attempt, by id
    listed_attempt: int = 0  # the last one whose jobs were read in full after it had finished
    evidence: Evidence = field(default_factory=Evidence)

    def newer(self, jobs: Iterable[Job]) -> dict[int, Job]:
        """Those reports that add something. None moves a job back."""
        return {
            job.id: job
            for job in jobs
            if (known := self.jobs.get(job.id)) is None or (job != known and job.rank >= known.rank)
        }


@dataclass(slots=True)
class RunFacts:
    """What is known about the runs that could count for one change."""

    runs: dict[int, Run] = field(default_factory=dict)
    details: dict[int, RunDetails] = field(default_factory=dict)  # by run id
    shares_branch: bool = False  # with another open pull request, whose runs then look like its own


def latest_jobs(jobs: Iterable[Job]) -> list[Job]:
    """The newest result of each job. A partial re-run may list only the jobs that it ran."""
    by_name: dict[str, dict[int, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        by_name[job.name][job.attempt].append(job)
    latest: list[Job] = []
    for attempts in by_name.values():
        standing: list[Job] = []
        for _, newer in sorted(attempts.items()):
            # Jobs can share a name. Those that a re-run replaces are the unsuccessful ones.
            standing.sort(key=lambda job: not job.unsuccessful)
            standing = newer + standing[len(newer) :]
        latest += standing
    return sorted(latest, key=lambda job: job.id)
