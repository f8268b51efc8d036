"""One workflow that counts toward a verdict, and all that is known of its run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from shunter.results.evidence import Evidence
from shunter.results.facts import Job, JobRole, Run, latest_jobs


@dataclass(frozen=True)
class TrackedRun:
    key: str  # unique within a verdict
    workflow: str  # the file's name
    name: str = ""  # the workflow's own `name`
    dispatched: bool = False  # by Shunter; otherwise GitHub starts it
    awaited: bool = False  # it must run; otherwise it counts only because it did
    required: bool = False  # `require` lists it
    why: str = ""  # Markdown, as are `waiting` and `obstacle`
    run: Run | None = None
    all_jobs: tuple[Job, ...] = ()  # of every attempt
    listed: bool = False  # its jobs were read after it had finished, or need not be
    evidence: Evidence = field(default_factory=Evidence)
    waiting: str = ""  # why there is no run yet
    obstacle: str = ""  # why there will be none
    after: tuple[str, ...] = ()  # the earlier stages that it waits for
    kept_back: bool = False  # they did not pass
    retrying: bool = False
    retry_refused: bool = False  # by GitHub, for this attempt
    cancelled_by: str = ""
    stuck: bool = False
    starved_labels: tuple[str, ...] = ()
    earlier_attempts: int = 0  # of runs that a retry replaced
    failed_before: frozenset[str] = frozenset()  # `retry_key`s, from runs that a retry replaced
    roles: Mapping[str, JobRole | None] = field(default_factory=dict)  # by job name
    roles_needed: frozenset[str] = frozenset()
    passed_elsewhere: frozenset[str] = frozenset()  # skipped jobs that another run passed
    left_draft: bool = False  # it started in a draft that has since been marked ready
    may_be_replaced: bool = False  # GitHub may have started another run that we have not seen

    @property
    def roles_unread(self) -> bool:
        return not self.roles_needed <= self.roles.keys()

    @property
    def passed(self) -> list[Job]:
        return [job for job in self.jobs if job.finished and not job.unsuccessful]

    @property
    def waits_for_reviewer(self) -> bool:
        statuses = (self.run.status, *(job.status for job in self.jobs)) if self.run else ()
        return self.running and "waiting" in statuses

    @cached_property
    def jobs(self) -> list[Job]:
        """The newest result of each job that was not skipped."""
        latest = latest_jobs(self.all_jobs)
        return [job for job in latest if not job.skipped and not self._was_renamed(job)]

    @cached_property
    def skipped(self) -> list[Job]:
        return [job for job in latest_jobs(self.all_jobs) if job.skipped]

    def _was_renamed(self, job: Job) -> bool:
        """A matrix that was cancelled before it expanded, or a name that holds a variable."""
        run = self.run
        if run is None or not job.unsuccessful or job.attempt >= run.attempt or not self.finished:
            return False
        if job.had_runner and run.conclusion != "success":
            return False
        before = {each.name for each in self.all_jobs if each.attempt <= job.attempt}
        return any(each.name not in before for each in self.all_jobs)

    @property
    def finished(self) -> bool:
        """Whether the run is over and its results are complete."""
        if self.run is None or not self.run.finished or not self.listed:
            return False
        return all(job.attempt <= self.run.attempt for job in self.all_jobs)

    @property
    def running(self) -> bool:
        return self.run is not None and not self.run.finished and not self.run.held

    @property
    def changed_at(self) -> float:
        times = [job.changed_at for job in self.all_jobs]
        return max([self.run.updated_at if self.run else 0.0, *times])
