"""The verdict: whether each workflow, each platform and the whole commit has passed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from shunter import markdown
from shunter.config import Config
from shunter.durations import duration
from shunter.results.facts import Job
from shunter.results.platforms import PLATFORMS, platform_of, strip_prefix
from shunter.results.tracked import TrackedRun
from shunter.results.triage import (
    Failure,
    earns_retry,
    passed_on_retry,
    sort_failures,
    was_cancelled,
)


class State(Enum):
    """From best to worst. The values are check conclusions; none is `neutral` or `skipped`."""

    PASSED = "success"
    PENDING = "pending"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    FAILED = "failure"
    WAITING = "action_required"

    @property
    def severity(self) -> int:
        return list(State).index(self)


def worst(states: Iterable[State]) -> State:
    return max(states, key=lambda state: state.severity, default=State.PASSED)


@dataclass(frozen=True, slots=True)
class WorkflowResult:
    """How one workflow stands. `remark` is Markdown, for what the failures do not explain."""

    tracked: TrackedRun
    state: State
    remark: str = ""
    failures: Sequence[Failure] = ()
    retry_due: bool = False  # the automatic retry rules cover its failures


@dataclass(slots=True)
class Platform:
    name: str
    state: State = State.PASSED
    jobs: list[Job] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    recovered: list[Job] = field(default_factory=list)  # passed on retry
    results: list[WorkflowResult] = field(default_factory=list)

    @property
    def passed(self) -> int:
        return sum(job.finished and not job.unsuccessful for job in self.jobs)

    @property
    def running(self) -> int:
        return len(self.jobs) - self.passed - len(self.failures)

    @property
    def seconds(self) -> float:
        starts = [job.started_at for job in self.jobs if job.started_at and job.had_runner]
        return max(job.changed_at for job in self.jobs) - min(starts) if starts else 0.0


@dataclass(frozen=True, slots=True)
class Verdict:
    state: State
    results: Sequence[WorkflowResult]
    platforms: Sequence[Platform]


def judge(
    tracked_runs: Sequence[TrackedRun], config: Config, prefixes: Sequence[str] = ()
) -> Verdict:
    """Passes only if every workflow has a finished run whose failures, if any, are let through."""
    # A watched workflow may skip itself, as long as something has tested the commit.
    something_ran = any(tracked.jobs or not tracked.finished for tracked in tracked_runs)
    results = [_result(tracked, config, prefixes, something_ran) for tracked in tracked_runs]
    platforms = _platforms(results, config, prefixes)
    return Verdict(worst(result.state for result in results), results, platforms)


def _result(
    tracked: TrackedRun, config: Config, prefixes: Sequence[str], something_ran: bool
) -> WorkflowResult:
    failures = sort_failures(tracked, config.failures, prefixes)
    retry_due = earns_retry(tracked, failures, config.retry)
    if tracked.cancelled_by:
        state = State.FAILED if _has_failed(failures) else State.CANCELLED
        remark = f"cancelled by {markdown.text(tracked.cancelled_by)}"
    elif tracked.obstacle:
        state, remark = State.FAILED, tracked.obstacle
    elif tracked.run is not None and tracked.run.held:
        state, remark = State.WAITING, "GitHub holds this run until a maintainer approves it"
    elif tracked.stuck:
        state = State.TIMED_OUT
        remark = f"timed out, as nothing has happened for {duration(config.timeout)}"
    elif tracked.run is None:
        state, remark = State.PENDING, tracked.waiting or "starting"
    elif tracked.retrying or retry_due:
        state, remark = State.PENDING, "to be retried once the run has ended"
    elif question := _open_question(failures):
        state, remark = State.PENDING, question
    elif tracked.finished:
        state, remark = _ending(tracked, failures, something_ran)
    elif _has_failed(failures):
        state, remark = State.FAILED, ""
    else:
        state, remark = State.PENDING, ""
    return WorkflowResult(tracked, state, remark, failures, retry_due)


def _has_failed(failures: Iterable[Failure]) -> bool:
    return any(failure.blocks and failure.kind != "cancelled" for failure in failures)


def _open_question(failures: Sequence[Failure]) -> str:
    """A red check ejects from the merge queue, so it waits for evidence that could excuse it."""
    waits = [each.waits_for for each in failures if each.blocks and each.kind != "cancelled"]
    return waits[0] if waits and all(waits) else ""


def _ending(
    tracked: TrackedRun, failures: Sequence[Failure], something_ran: bool
) -> tuple[State, str]:
    conclusion = tracked.run.conclusion if tracked.run else None
    if _has_failed(failures):
        return State.FAILED, ""
    if was_cancelled(tracked, failures):
        return State.CANCELLED, "the run was cancelled"
    if any(failure.blocks for failure in failures):
        return State.CANCELLED, ""
    if conclusion in ("success", "skipped", "neutral"):
        if tracked.jobs and conclusion == "success":
            return State.PASSED, ""
        if tracked.dispatched or (tracked.awaited and not something_ran):
            return State.FAILED, "every job was skipped, so nothing was tested"
        return State.PASSED, "every job was skipped"
    all_known = all(job.finished for job in tracked.jobs)
    if conclusion in ("failure", "cancelled") and failures and all_known:
        return _let_through(tracked, failures)
    if not tracked.jobs:
        return State.FAILED, "the run failed at startup; its page gives the reason"
    return State.FAILED, f"the run ended as {markdown.code(conclusion or 'unknown')}"


def _let_through(tracked: TrackedRun, failures: Sequence[Failure]) -> tuple[State, str]:
    """The ending of a run in which every failure is of a class that the config allows."""
    if len(failures) == len(tracked.jobs):
        return State.FAILED, "no job passed, so nothing was tested"
    skipped = f", and {len(tracked.skipped)} skipped" if tracked.skipped else ""
    return State.PASSED, f"passed, with {len(failures)} failed and let through{skipped}"


def _platforms(
    results: Sequence[WorkflowResult], config: Config, prefixes: Sequence[str]
) -> list[Platform]:
    platforms: dict[str, Platform] = {}
    for result in results:
        tracked = result.tracked
        recovered = passed_on_retry(tracked, prefixes)
        for name, jobs in _by_platform(tracked, config, prefixes).items():
            ids = {job.id for job in jobs}
            failures = [failure for failure in result.failures if failure.job.id in ids]
            platform = platforms.setdefault(name, Platform(name))
            platform.jobs += jobs
            platform.failures += failures
            platform.recovered += [job for job in recovered if job.id in ids]
            platform.results.append(result)
            platform.state = worst([platform.state, _share(result, jobs, failures)])

    if any(map(_is_starting, results)):
        for platform in platforms.values():
            platform.state = worst([platform.state, State.PENDING])
    order = {name: place for place, name in enumerate([*PLATFORMS, *config.platforms])}
    return sorted(platforms.values(), key=lambda each: order.get(each.name, len(order)))


def _is_starting(result: WorkflowResult) -> bool:
    """Whether jobs are about to appear, on any platform. An approval may take days instead."""
    tracked = result.tracked
    is_near = tracked.run is not None or not tracked.dispatched
    return result.state is State.PENDING and not tracked.jobs and is_near


def _by_platform(
    tracked: TrackedRun, config: Config, prefixes: Sequence[str]
) -> dict[str, list[Job]]:
    jobs = defaultdict(list)
    for job in tracked.jobs:
        name = strip_prefix(job.name, prefixes)
        labels = [strip_prefix(label, prefixes) for label in job.labels]
        jobs[platform_of(name, labels, tracked.name or tracked.workflow, config.platforms)].append(
            job
        )
    return jobs


def _share(result: WorkflowResult, jobs: Sequence[Job], failures: Sequence[Failure]) -> State:
    """What one run contributes to the platform that holds these of its jobs."""
    tracked = result.tracked
    if result.state is State.FAILED and _has_failed(failures):
        return State.FAILED
    if tracked.cancelled_by:
        return State.CANCELLED
    if tracked.stuck:
        return State.TIMED_OUT
    if not tracked.finished:
        return State.PENDING
    if result.state is State.PENDING:  # a retry is coming, for the unsuccessful jobs
        return State.PENDING if any(job.unsuccessful for job in jobs) else State.PASSED
    # Cancelling a run also keeps the jobs that were still to come from ever appearing.
    if was_cancelled(tracked, result.failures) or any(failure.blocks for failure in failures):
        return State.CANCELLED
    return State.PASSED
