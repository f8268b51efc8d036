"""The verdict: whether each workflow, each platform and the whole commit has passed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from shunter import markdown
from shunter.config import Config
from shunter.durations import duration
from shunter.results import rules
from shunter.results.facts import Job
from shunter.results.platforms import PLATFORMS, platform_of, strip_prefix
from shunter.results.tracked import TrackedRun
from shunter.results.triage import (
    Failure,
    earns_retry,
    passed_on_retry,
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
    """Passes only if every workflow has a finished run to which none of the `rules` objects."""
    results = [_result(each, tracked_runs, config, prefixes) for each in tracked_runs]
    platforms = _platforms(results, config, prefixes)
    return Verdict(worst(result.state for result in results), results, platforms)


def _result(
    tracked: TrackedRun, everything: Sequence[TrackedRun], config: Config, prefixes: Sequence[str]
) -> WorkflowResult:
    failures = rules.failures_of(tracked, config.failures, prefixes)
    retry_due = not tracked.roles_unread and earns_retry(tracked, failures, config.retry)
    # A failure that a retry rule covers settles nothing while the others may be covered too.
    uncovered = (each for each in failures if not earns_retry(tracked, [each], config.retry))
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
    elif remark := rules.undecided(tracked, failures) or rules.undecided(tracked, uncovered):
        state = State.PENDING
    elif _has_failed(failures):
        state = State.FAILED
    elif not tracked.finished:
        state, remark = State.PENDING, rules.wait_of(tracked)
    else:
        state, remark = _ending(tracked, failures)
        objection = rules.untested(tracked, failures, config.failures, prefixes)
        objection = objection or rules.lacks_evidence(tracked, failures, everything)
        if state is State.PASSED and objection:
            state, remark = State.FAILED, objection
        if state is not State.PASSED and tracked.may_be_replaced:
            state, remark = State.PENDING, "waiting a minute for another run to replace it"
    return WorkflowResult(tracked, state, remark, failures, retry_due)


def _has_failed(failures: Iterable[Failure]) -> bool:
    return any(failure.blocks and failure.kind != "cancelled" for failure in failures)


def _ending(tracked: TrackedRun, failures: Sequence[Failure]) -> tuple[State, str]:
    """What GitHub's conclusion says of a run in which no failed job blocks."""
    conclusion = tracked.run.conclusion if tracked.run else None
    if was_cancelled(tracked, failures):
        return State.CANCELLED, "the run was cancelled"
    if any(failure.blocks for failure in failures):
        return State.CANCELLED, ""
    if conclusion == "success" and tracked.jobs:
        return State.PASSED, ""
    if not tracked.jobs and (
        conclusion == "skipped" or (conclusion == "success" and tracked.skipped)
    ):
        return State.PASSED, "its conditions skipped every job"
    excused = [failure for failure in failures if failure.kind not in ("tolerated", "repeat")]
    all_known = all(job.finished for job in tracked.jobs)
    if conclusion in ("failure", "cancelled") and excused and all_known:
        return State.PASSED, f"passed, with {len(excused)} failed and let through"
    if not tracked.jobs and conclusion != "success":
        return State.FAILED, "the run failed at startup; its page gives the reason"
    return State.FAILED, f"the run ended as {markdown.code(conclusion or 'unknown')}"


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
