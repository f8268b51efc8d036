"""Workflows, runs and jobs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shunter.simulator.state import Account, Json, Pull, Repo

if TYPE_CHECKING:
    from shunter.simulator.timeline import Alarm
    from shunter.workflows import Job as PlannedJob
    from shunter.workflows import Workflow

WORKFLOWS = ".github/workflows/"
SET_UP, CHECK_OUT, MAIN_STEP = "Set up job", "Checkout", "Run"
START_CONTAINERS = "Initialize containers"


@dataclass(eq=False, slots=True)
class WorkflowFile:
    id: int
    path: str
    disabled: bool = False
    run_count: int = 0
    # Only for a workflow that a ruleset requires, whose file is in another repository.
    source: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a job ends. With no `step`, no step is marked as failed, as when the runner is lost."""

    conclusion: str = "success"
    step: str | None = None
    message: str = ""
    log: bytes | None = field(default=None, repr=False)
    # Error annotations that come before `message`.
    annotations: tuple[str, ...] = ()

    @property
    def errors(self) -> tuple[str, ...]:
        return (*self.annotations, self.message) if self.message else self.annotations


@dataclass(frozen=True, slots=True)
class Cause:
    """The event that starts runs."""

    event: str
    payload: Json
    actor: Account
    # `github.ref` and `github.sha`. The workflow files are read at this commit.
    ref: str
    sha: str
    # What the API reports, which for a pull request is its head and not the test merge.
    head_branch: str
    head_sha: str
    title: str | None = None
    pull: Pull | None = None
    # For `workflow_run`: the run that it follows.
    upstream: Run | None = None

    @property
    def from_fork(self) -> bool:
        """Whether it runs a fork's code, in GitHub's sandbox."""
        return self.event == "pull_request" and self.pull is not None and self.pull.from_fork


@dataclass(frozen=True, slots=True)
class Attempt:
    """An attempt that a re-run has superseded."""

    conclusion: str | None
    started_at: float
    updated_at: float
    actor: Account


@dataclass(eq=False, repr=False, kw_only=True)
class Run:
    id: int
    suite_id: int
    number: int
    repo: Repo
    file: WorkflowFile
    cause: Cause
    # None if the file cannot be read.
    definition: Workflow | None = None
    inputs: Json
    name: str
    title: str
    # The evaluated `run-name`, which also overwrites the name, and when it starts to show.
    run_name: str = ""
    named_at: float = 0.0
    listed_at: float
    created_at: float
    started_at: float
    updated_at: float
    triggering_actor: Account
    status: str = "queued"
    conclusion: str | None = None
    earlier_attempts: list[Attempt] = field(default_factory=list)
    all_jobs: list[Job] = field(default_factory=list)
    # The newest job for each key, whichever attempt it ran in.
    current: dict[str, Job] = field(default_factory=dict)
    # The jobs that do not show yet, because they wait for others.
    upcoming: dict[str, PlannedJob] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    group: str = ""
    cancels_group: bool = False
    queues_in_group: bool = False
    cancelled_by: str | None = None
    # Why the run could not start.
    error: str = ""
    alarm: Alarm | None = None

    @property
    def attempt(self) -> int:
        return len(self.earlier_attempts) + 1

    @property
    def workflow(self) -> str:
        return self.file.path.removeprefix(WORKFLOWS)

    @property
    def names(self) -> tuple[str]:
        return (self.workflow,)

    @property
    def required_by_ruleset(self) -> bool:
        return self.file.source is not None

    @property
    def event(self) -> str:
        return self.cause.event

    @property
    def branch(self) -> str:
        return self.cause.head_branch

    @property
    def head_sha(self) -> str:
        return self.cause.head_sha

    @property
    def state(self) -> str:
        """The conclusion, or the status until there is one."""
        return self.conclusion or self.status

    @property
    def jobs(self) -> list[Job]:
        """The newest attempt of each job."""
        return list(self.current.values())

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.workflow} on {self.branch} #{self.attempt} {self.state}>"


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Job:
    id: int
    run: Run
    attempt: int
    plan: PlannedJob
    created_at: float
    status: str = "queued"
    conclusion: str | None = None
    started_at: float | None = None
    completed_at: float | None = None
    outcome: Outcome = Outcome()
    # Copied from an earlier attempt by a partial re-run.
    carried_over: bool = False
    # For Shunter's routing job: the text of the check run that it found.
    routing_answer: str | None = None
    alarm: Alarm | None = None

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def names(self) -> tuple[str]:
        return (self.plan.name,)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.plan.runner

    @property
    def wanted(self) -> tuple[str, ...]:
        """Its labels, and its runner group as `group=NAME`."""
        group = self.plan.runner_group
        return (*self.labels, f"group={group}") if group else self.labels

    @property
    def state(self) -> str:
        """The conclusion, or the status until there is one."""
        return self.conclusion or self.status

    @property
    def steps(self) -> dict[str, str]:
        """The state of each step, by name."""
        if self.started_at is None:
            return {}
        failed = self.outcome.step
        if self.status != "completed":
            return {SET_UP: "in_progress"}
        if failed == SET_UP:
            return {SET_UP: self.state}
        if failed in (CHECK_OUT, START_CONTAINERS):
            return {SET_UP: "success", failed: self.state, MAIN_STEP: "skipped"}
        if failed is None and self.conclusion == "failure":
            # The runner went away, so its last step never reported back.
            return {SET_UP: "success", CHECK_OUT: "success", MAIN_STEP: "in_progress"}
        return {SET_UP: "success", CHECK_OUT: "success", failed or MAIN_STEP: self.state}

    def __repr__(self) -> str:
        return f"<Job {self.name!r} on {list(self.labels)} #{self.attempt} {self.state}>"


@dataclass(frozen=True, slots=True)
class Dispatch:
    """A dispatch that started a run, whatever the reply said. `inputs` are as they were sent."""

    workflow: str
    ref: str
    inputs: Json
    run: Run
    at: float


@dataclass(frozen=True, slots=True)
class Rerun:
    workflow: str
    run: Run
    failed_only: bool
    by: str
    at: float
    # Set if only this job, and those that need it, ran again.
    job: Job | None = None
