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
from shunter.results.tracks import Track
from shunter.results.triage import (
    Failure,
    earns_retry,
    passed_on_retry,
    sort_failures,
    was_called_off,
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
class Outcome:
    """How one track stands. `remark` is Markdown, for what the failures do not explain."""

    track: Track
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
    outcomes: list[Outcome] = field(default_factory=list)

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
    outcomes: Sequence[Outcome]
    platforms: Sequence[Platform]


def judge(tracks: Sequence[Track], config: Config, prefixes: Sequence[str] = ()) -> Verdict:
    """Passes only if every track has a finished run whose failures, if any, are let through."""
    # A watched workflow may skip itself, as long as something has tested the commit.
    something_ran = any(track.jobs or not track.finished for track in tracks)
    outcomes = [_outcome(track, config, prefixes, something_ran) for track in tracks]
    platforms = _platforms(outcomes, config, prefixes)
    return Verdict(worst(outcome.state for outcome in outcomes), outcomes, platforms)


def _outcome(track: Track, config: Config, prefixes: Sequence[str], something_ran: bool) -> Outcome:
    failures = sort_failures(track, config.failures, prefixes)
    retry_due = earns_retry(track, failures, config.retry)
    if track.cancelled_by:
        state = State.FAILED if _has_failed(failures) else State.CANCELLED
        remark = f"cancelled by {markdown.text(track.cancelled_by)}"
    elif track.obstacle:
        state, remark = State.FAILED, track.obstacle
    elif track.run is not None and track.run.held:
        state, remark = State.WAITING, "GitHub holds this run until a maintainer approves it"
    elif track.stuck:
        state = State.TIMED_OUT
        remark = f"timed out, as nothing has happened for {duration(config.timeout)}"
    elif track.run is None:
        state, remark = State.PENDING, track.waiting or "starting"
    elif track.retrying or retry_due:
        state, remark = State.PENDING, "to be retried once the run has ended"
    elif track.finished:
        state, remark = _ending(track, failures, something_ran)
    elif _has_failed(failures) and not _may_be_let_through(track, config):
        state, remark = State.FAILED, ""
    else:
        state, remark = State.PENDING, ""
    return Outcome(track, state, remark, failures, retry_due)


def _has_failed(failures: Iterable[Failure]) -> bool:
    return any(failure.blocks and failure.kind != "cancelled" for failure in failures)


def _may_be_let_through(track: Track, config: Config) -> bool:
    """A red check ejects from the merge queue, so it waits for evidence that could excuse it."""
    return bool(config.failures.allow) and track.evidence.base_as_of is None


def _ending(track: Track, failures: Sequence[Failure], something_ran: bool) -> tuple[State, str]:
    conclusion = track.run.conclusion if track.run else None
    if _has_failed(failures):
        return State.FAILED, ""
    if was_called_off(track, failures):
        return State.CANCELLED, "the run was cancelled"
    if any(failure.blocks for failure in failures):
        return State.CANCELLED, ""
    if conclusion in ("success", "skipped", "neutral"):
        if track.jobs and conclusion == "success":
            return State.PASSED, ""
        if track.dispatched or (track.awaited and not something_ran):
            return State.FAILED, "every job was skipped, so nothing was tested"
        return State.PASSED, "every job was skipped"
    all_known = all(job.finished for job in track.jobs)
    if conclusion in ("failure", "cancelled") and failures and all_known:
        return _let_through(track, failures)
    if not track.jobs:
        return State.FAILED, "the run failed at startup; its page gives the reason"
    return State.FAILED, f"the run ended as {markdown.code(conclusion or 'unknown')}"


def _let_through(track: Track, failures: Sequence[Failure]) -> tuple[State, str]:
    """The ending of a run in which every failure is of a class that the config allows."""
    if len(failures) == len(track.jobs):
        return State.FAILED, "no job passed, so nothing was tested"
    skipped = f", and {len(track.skipped)} skipped" if track.skipped else ""
    return State.PASSED, f"passed, with {len(failures)} failed and let through{skipped}"


def _platforms(
    outcomes: Sequence[Outcome], config: Config, prefixes: Sequence[str]
) -> list[Platform]:
    platforms: dict[str, Platform] = {}
    for outcome in outcomes:
        track = outcome.track
        recovered = passed_on_retry(track, prefixes)
        for name, jobs in _by_platform(track, config, prefixes).items():
            ids = {job.id for job in jobs}
            failures = [failure for failure in outcome.failures if failure.job.id in ids]
            platform = platforms.setdefault(name, Platform(name))
            platform.jobs += jobs
            platform.failures += failures
            platform.recovered += [job for job in recovered if job.id in ids]
            platform.outcomes.append(outcome)
            platform.state = worst([platform.state, _share(outcome, jobs, failures)])

    if any(map(_is_starting, outcomes)):
        for platform in platforms.values():
            platform.state = worst([platform.state, State.PENDING])
    order = {name: place for place, name in enumerate([*PLATFORMS, *config.platforms])}
    return sorted(platforms.values(), key=lambda each: order.get(each.name, len(order)))


def _is_starting(outcome: Outcome) -> bool:
    """Whether jobs are about to appear, on any platform. An approval may take days instead."""
    track = outcome.track
    is_near = track.run is not None or not track.dispatched
    return outcome.state is State.PENDING and not track.jobs and is_near


def _by_platform(track: Track, config: Config, prefixes: Sequence[str]) -> dict[str, list[Job]]:
    jobs = defaultdict(list)
    for job in track.jobs:
        name = strip_prefix(job.name, prefixes)
        labels = [strip_prefix(label, prefixes) for label in job.labels]
        jobs[platform_of(name, labels, track.name or track.workflow, config.platforms)].append(job)
    return jobs


def _share(outcome: Outcome, jobs: Sequence[Job], failures: Sequence[Failure]) -> State:
    """What one run contributes to the platform that holds these of its jobs."""
    track = outcome.track
    if outcome.state is State.FAILED and _has_failed(failures):
        return State.FAILED
    if track.cancelled_by:
        return State.CANCELLED
    if track.stuck:
        return State.TIMED_OUT
    if not track.finished:
        return State.PENDING
    if outcome.state is State.PENDING:  # a retry is coming, for the unsuccessful jobs
        return State.PENDING if any(job.unsuccessful for job in jobs) else State.PASSED
    # Cancelling a run also keeps the jobs that were still to come from ever appearing.
    if was_called_off(track, outcome.failures) or any(failure.blocks for failure in failures):
        return State.CANCELLED
    return State.PASSED
