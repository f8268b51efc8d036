"""Sort a run's failures, and decide which of them block or earn an automatic retry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shunter import globs
from shunter.config import FailuresConfig, RetryConfig, RetryRule
from shunter.results.facts import Job
from shunter.results.platforms import job_key, strip_prefix
from shunter.results.tracked import TrackedRun

Kind = Literal["new", "base", "infrastructure", "unstable", "cancelled", "tolerated"]

_UNSTABLE = re.compile(r"(?<![a-z0-9])unstable(?![a-z0-9])", re.IGNORECASE)
# Only the runner's own steps: a failure in a step that the workflow defines may be the change's.
_SET_UP_STEP = re.compile(r"set ?up (job|runner)|initialize containers", re.IGNORECASE)
_RUNNER_LOST = re.compile(r"lost communication with the server|received a shutdown signal")
_NO_RUNNER = re.compile(r"not acquired by runner|awaiting a runner", re.IGNORECASE)
_TIMED_OUT = re.compile(r"exceeded the maximum execution time")  # reported as `cancelled`
_QUEUE_LIMIT = 23.5 * 3600  # GitHub gives up on a job after a day in the queue


@dataclass(frozen=True, slots=True)
class Failure:
    job: Job
    kind: Kind
    blocks: bool
    detail: str = ""  # plain text
    error: str = ""
    base_url: str = ""


def failure_signature(job: Job, prefixes: Sequence[str]) -> str:
    """Two failures are the same when job and step are, whatever the fleet and the shard."""
    return f"{job_key(job.name, prefixes)}\n{job.failed_step}"


def sort_failures(
    tracked: TrackedRun, policy: FailuresConfig, prefixes: Sequence[str]
) -> list[Failure]:
    """The unsuccessful jobs whose result stands. Those that a re-run is replacing are left out."""
    run = tracked.run
    if run is None:
        return []
    return [
        _sort(job, tracked, policy, prefixes)
        for job in tracked.jobs
        if job.unsuccessful and (tracked.finished or job.attempt >= run.attempt)
    ]


def passed_on_retry(tracked: TrackedRun, prefixes: Sequence[str]) -> list[Job]:
    failed = {(job.name, job.attempt) for job in tracked.all_jobs if job.failed}
    return [
        job
        for job in tracked.jobs
        if job.conclusion == "success"
        and (
            any((job.name, attempt) in failed for attempt in range(1, job.attempt))
            or (tracked.failed_before and retry_key(job, prefixes) in tracked.failed_before)
        )
    ]


def retry_key(job: Job, prefixes: Sequence[str]) -> str:
    """A job's name across two runs on one commit, between which only the fleet can differ."""
    return strip_prefix(job.name, prefixes)


def was_cancelled(tracked: TrackedRun, failures: Sequence[Failure]) -> bool:
    """Whether the run was cancelled. One also ends so when a job timed out or got no runner."""
    if tracked.run is None or tracked.run.conclusion != "cancelled":
        return False
    kinds = {each.kind for each in failures if each.job.conclusion == "cancelled"}
    return not kinds or "cancelled" in kinds


def earns_retry(tracked: TrackedRun, failures: Sequence[Failure], policy: RetryConfig) -> bool:
    """Whether the rules cover every blocking failure so far, within the caps."""
    run = tracked.run
    if (
        run is None
        or tracked.cancelled_by
        or tracked.retry_refused
        or was_cancelled(tracked, failures)
    ):
        return False
    if tracked.earlier_attempts + run.attempt >= policy.max_attempts:
        return False
    jobs = [each.job for each in failures if each.blocks and each.kind != "cancelled"]
    return 0 < len(jobs) <= policy.max_failed_jobs and all(
        any(_matches(rule, tracked, job) for rule in policy.rules) for job in jobs
    )


def _matches(rule: RetryRule, tracked: TrackedRun, job: Job) -> bool:
    return (
        any(globs.matches(rule.workflow, name) for name in (tracked.workflow, tracked.name))
        and globs.matches(rule.job, job.name)
        and globs.matches(rule.step, job.failed_step)
    )


def _sort(
    job: Job, tracked: TrackedRun, policy: FailuresConfig, prefixes: Sequence[str]
) -> Failure:
    error = tracked.evidence.errors.get(job.id, "")
    run = tracked.run
    if run and run.conclusion == "success" and job.attempt == run.attempt:
        return Failure(job, "tolerated", blocks=False, error=error)  # `continue-on-error`

    fault = _infrastructure_fault(job, error)
    if not job.failed and not fault and not _TIMED_OUT.search(error):
        return Failure(job, "cancelled", blocks=True, error=error)

    base_url = tracked.evidence.base_failures.get(failure_signature(job, prefixes))
    kinds: list[Kind] = []
    if _is_unstable(job, policy, prefixes):
        kinds.append("unstable")
    if fault:
        kinds.append("infrastructure")
    if base_url is not None:
        kinds.append("base")
    allowed = [kind for kind in kinds if kind in policy.allow]
    kind: Kind = (allowed or kinds)[0] if kinds else "new"
    return Failure(job, kind, not allowed, fault, error, base_url or "")


def _is_unstable(job: Job, policy: FailuresConfig, prefixes: Sequence[str]) -> bool:
    names = (job.name, strip_prefix(job.name, prefixes))
    return bool(_UNSTABLE.search(job.name)) or any(
        globs.matches(pattern, name) for name in names for pattern in policy.unstable
    )


def _infrastructure_fault(job: Job, error: str) -> str:
    if not job.had_runner:
        waited = (job.completed_at or 0.0) - (job.created_at or job.completed_at or 0.0)
        if waited >= _QUEUE_LIMIT or _NO_RUNNER.search(error):
            return "no runner took it"
    if not job.failed:
        return ""
    if _RUNNER_LOST.search(error):
        return "the runner was lost"
    return "the runner's set-up failed" if _SET_UP_STEP.fullmatch(job.failed_step) else ""
