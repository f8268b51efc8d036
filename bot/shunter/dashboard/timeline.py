"""A change's jobs over time: one line for each job, with all its attempts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from shunter.ci.views import Cell, Snapshot, Workflow
from shunter.dashboard.axis import Axis, merged
from shunter.dashboard.grid import in_platform_order
from shunter.results.facts import Job
from shunter.results.platforms import platform_of, strip_prefix
from shunter.results.triage import retry_key
from shunter.results.verdict import State


@dataclass(frozen=True, slots=True)
class Attempt:
    """It waited from `queued_at`, and ran from `started_at` if a runner ever took it."""

    job: Job
    state: State
    queued_at: float
    started_at: float | None
    ended_at: float

    @property
    def waited(self) -> float:
        return (self.started_at or self.ended_at) - self.queued_at

    @property
    def ran(self) -> float | None:
        return None if self.started_at is None else self.ended_at - self.started_at

    @property
    def is_queued(self) -> bool:
        return self.state is State.PENDING and self.started_at is None


@dataclass(frozen=True, slots=True)
class Line:
    workflow: Workflow
    attempts: Sequence[Attempt]  # oldest first

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def waited(self) -> float:
        return sum(attempt.waited for attempt in self.attempts)

    @property
    def ran(self) -> float | None:
        times = [attempt.ran for attempt in self.attempts if attempt.ran is not None]
        return sum(times) if times else None

    @property
    def recovered(self) -> bool:
        states = [attempt.state for attempt in self.attempts]
        return states[-1] is State.PASSED and State.FAILED in states


@dataclass(frozen=True, slots=True)
class Group:
    platform: str
    cell: Cell | None  # None until the verdict has taken in this platform's jobs
    lines: Sequence[Line]


@dataclass(frozen=True, slots=True)
class Times:
    """Where the time went, in seconds. The first three are on the clock; they may overlap."""

    approval: float | None  # None if it is not on record
    queued: float  # while any job waited for a runner
    running: float  # while any job ran
    jobs_queued: float  # summed over the jobs
    jobs_running: float


@dataclass(frozen=True, slots=True)
class Timeline:
    axis: Axis
    groups: Sequence[Group]
    times: Times  # over all platforms


def timeline_of(
    snapshot: Snapshot, jobs: Mapping[int, Iterable[Job]], now: float, platform: str = ""
) -> Timeline:
    """`jobs` are by run id. With a `platform`, the others are left out."""
    lines = _lines(snapshot, jobs, now)
    times = _times(snapshot, [attempt for line in lines for attempt in line.attempts], now)
    if platform:
        lines = [line for line in lines if _platform(line, snapshot) == platform]
    by_platform: dict[str, list[Line]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: (line.workflow.file, line.last.job.name)):
        by_platform[_platform(line, snapshot)].append(line)
    cells = {cell.platform: cell for cell in snapshot.card.cells}
    return Timeline(
        Axis((each.queued_at, each.ended_at) for line in lines for each in line.attempts),
        [
            Group(name, cells.get(name), by_platform[name])
            for name in in_platform_order(by_platform)
        ],
        times,
    )


def _times(snapshot: Snapshot, attempts: Sequence[Attempt], now: float) -> Times:
    approval = snapshot.approval_wait
    if approval is not None and snapshot.waiting_since is not None:
        until = now if snapshot.card.change.open else snapshot.card.ended_at or now
        approval += until - snapshot.waiting_since
    queued = [(each.queued_at, each.started_at or each.ended_at) for each in attempts]
    running = [(each.started_at, each.ended_at) for each in attempts if each.started_at]
    spans = (merged(queued), merged(running), queued, running)
    return Times(approval, *(sum(end - start for start, end in each) for each in spans))


def _lines(snapshot: Snapshot, jobs: Mapping[int, Iterable[Job]], now: float) -> list[Line]:
    card = snapshot.card
    attempts: dict[tuple[str, str, int], list[Attempt]] = defaultdict(list)
    workflows: dict[str, Workflow] = {}
    for workflow in (*snapshot.replaced, *snapshot.workflows):
        if workflow.run is None:
            continue
        workflows[workflow.file] = workflow
        namesakes: Counter[tuple[int, str]] = Counter()
        for job in sorted(jobs.get(workflow.run.id, ()), key=lambda job: (job.attempt, job.id)):
            if job.skipped or job.created_at is None:
                continue
            name = retry_key(job, snapshot.prefixes)
            namesakes[job.attempt, name] += 1
            earlier = attempts[workflow.file, name, namesakes[job.attempt, name]]
            if not any(_is_copy(job, each.job) for each in earlier):
                earlier.append(_attempt(job, now, None if card.change.open else card.ended_at))
    return [Line(workflows[file], each) for (file, _, _), each in attempts.items()]


def _is_copy(job: Job, earlier: Job) -> bool:
    """A partial re-run lists the jobs that it left alone once more, under new ids."""
    same_times = (job.started_at, job.completed_at) == (earlier.started_at, earlier.completed_at)
    return job.finished and job.run_id == earlier.run_id and same_times


def _attempt(job: Job, now: float, closed_at: float | None) -> Attempt:
    # GitHub fills in `started_at` while a job is still queued.
    started_at = job.started_at if job.had_runner or job.status == "in_progress" else None
    queued_at = min(filter(None, (job.created_at, started_at)), default=now)
    ended_at = max(job.completed_at or closed_at or now, started_at or queued_at)
    return Attempt(job, _state(job, closed_at is not None), queued_at, started_at, ended_at)


def _state(job: Job, closed: bool) -> State:
    if not job.finished:
        return State.CANCELLED if closed else State.PENDING
    if job.failed:
        return State.FAILED
    return State.CANCELLED if job.unsuccessful else State.PASSED


def _platform(line: Line, snapshot: Snapshot) -> str:
    return platform_in(snapshot, line.workflow, line.last.job)


def platform_in(snapshot: Snapshot, workflow: Workflow, job: Job) -> str:
    name, *labels = (strip_prefix(each, snapshot.prefixes) for each in (job.name, *job.labels))
    return platform_of(name, labels, workflow.name or workflow.file, snapshot.platform_rules)
