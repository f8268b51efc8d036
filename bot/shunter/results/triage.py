"""Sort a run's failures, and decide which of them block or earn an automatic retry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from shunter import globs
from shunter.config import FailuresConfig, RetryConfig, RetryRule
from shunter.joblogs import Finding, Location
from shunter.joblogs.tools.general import NETWORK, RUNNER_LOST, TIMED_OUT
from shunter.results.evidence import Evidence
from shunter.results.facts import Job
from shunter.results.platforms import strip_prefix
from shunter.results.tracked import TrackedRun

Kind = Literal[
    "new", "base", "infrastructure", "unstable", "cancelled", "tolerated", "optional", "repeat"
]

# A word or a matrix value of its own: `nixos-unstable` is a distribution.
_UNSTABLE = re.compile(r"(?<![^\s(\[,])unstable(?![^\s)\],])", re.IGNORECASE)
# As the runner spells them: a workflow's own step may well be called "Setup runner".
_SET_UP_STEP = re.compile(r"Set up (job|runner)|Initialize containers")
_NETWORK = re.compile(f"{NETWORK}|toomanyrequests|No space left on device")
_WRONG_NAME = re.compile(
    r"unable to (resolve|find)|not (be )?found|manifest unknown", re.IGNORECASE
)
_EXIT_CODE = re.compile(r"Process completed with exit code \d+\.?")
_RUNNER_LOST = re.compile(RUNNER_LOST)
_STOPPED = re.compile(
    r"Process completed with exit code (?:130|137|143)\b|The [\w ]+ was cancell?ed|Canceling since"
)
_NO_RUNNER = re.compile(r"not acquired by runner|awaiting a runner", re.IGNORECASE)
_TIMED_OUT = re.compile(TIMED_OUT)  # a job that does is reported as `cancelled`
_QUEUE_LIMIT = 23.5 * 3600  # GitHub gives up on a job after a day in the queue


@dataclass(frozen=True, slots=True)
class Failure:
    job: Job
    kind: Kind
    blocks: bool
    detail: str = ""  # plain text
    error: str = ""  # the log's headline, or else an annotation
    base_url: str = ""
    base_error: str = ""  # if the job fails on the base in another way
    finding: Finding | None = None
    locations: tuple[Location, ...] = ()  # in the change's files
    since: str = ""  # for a push: an earlier commit from which it has failed so
    waits_for: str = ""  # Markdown: why it may still turn out harmless


def has_own_log(job: Job, evidence: Evidence) -> bool:
    """Whether a job ended by itself, on a runner that lived to upload its log."""
    errors = evidence.errors.get(job.id, "")
    ended = job.failed or bool(_TIMED_OUT.search(errors))
    return ended and job.had_runner and not _was_lost(errors)


def error_of(job: Job, evidence: Evidence) -> str:
    """The one line that says most."""
    finding, errors = evidence.of(job.id).finding, evidence.errors.get(job.id, "").splitlines()
    timed_out = [each for each in errors if _TIMED_OUT.search(each)]
    headline = [finding.headline.text] if finding and finding.headline else []
    specific = [each for each in errors if not _EXIT_CODE.fullmatch(each)]
    return next(iter([*timed_out, *headline, *specific, *errors]), "")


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


def flaky_tests(tracked: TrackedRun, job: Job) -> list[str]:
    """The tests that failed in earlier attempts of a job that has now passed."""
    earlier = (each for each in tracked.all_jobs if each.name == job.name and each.failed)
    findings = (tracked.evidence.of(each.id).finding for each in earlier)
    return list(dict.fromkeys(test for each in findings if each for test in each.tests))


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
    blocking = [each for each in failures if each.blocks and each.kind != "cancelled"]
    return 0 < len(blocking) <= policy.max_failed_jobs and all(
        any(_matches(rule, tracked, each) for rule in policy.rules) for each in blocking
    )


def _matches(rule: RetryRule, tracked: TrackedRun, failure: Failure) -> bool:
    job, finding = failure.job, failure.finding
    errors = tracked.evidence.errors.get(job.id, "")
    kind = "timeout" if _TIMED_OUT.search(errors) else finding.kind if finding else "unknown"
    excerpt = [each.text.strip() for each in finding.excerpt] if finding else []
    return (
        any(globs.matches(rule.workflow, name) for name in (tracked.workflow, tracked.name))
        and globs.matches(rule.job, job.name)
        and globs.matches(rule.step, job.failed_step)
        and rule.kind in (None, "infrastructure" if _infrastructure_fault(job, errors) else kind)
        and any(globs.matches(rule.error, line) for line in [*errors.split("\n"), *excerpt])
    )


def _sort(
    job: Job, tracked: TrackedRun, policy: FailuresConfig, prefixes: Sequence[str]
) -> Failure:
    evidence, run = tracked.evidence, tracked.run
    known, errors = evidence.of(job.id), evidence.errors.get(job.id)
    failure = Failure(job, "new", blocks=True, error=error_of(job, evidence), finding=known.finding)
    if run and run.conclusion == "success" and job.attempt == run.attempt:
        return replace(failure, kind="tolerated", blocks=False)  # `continue-on-error`

    fault = _infrastructure_fault(job, errors)
    if not job.failed and not fault and not _TIMED_OUT.search(errors or ""):
        return replace(failure, kind="cancelled")

    kinds: list[Kind] = []
    if _is_unstable(job, policy, prefixes):
        kinds.append("unstable")
    if fault:
        kinds.append("infrastructure")
    if known.base == "same":
        kinds.append("base")
    allowed = [kind for kind in kinds if kind in policy.allow]
    return replace(
        failure,
        kind=(allowed or kinds)[0] if kinds else "new",
        blocks=not allowed,
        detail=fault,
        base_url=known.base_url,
        base_error=known.base_error,
        locations=known.in_change or (),
        since=known.since or "",
        waits_for="" if allowed else _waits_for(job, evidence, policy),
    )


def _waits_for(job: Job, evidence: Evidence, policy: FailuresConfig) -> str:
    known = evidence.jobs.get(job.id)
    if known is None or not (evidence.errors or known.log != "unread"):
        may_be_allowed = not {"base", "infrastructure"}.isdisjoint(policy.allow)
        if may_be_allowed or (known and known.needs_log):
            return "looking up why it failed"
    if known is None or not has_own_log(job, evidence):
        return ""
    if (known.needs_log and known.log == "unread") or (
        known.needs_base and known.base == "unknown"
    ):
        return "looking up why it failed"
    if known.needs_base and known.base == "running":
        return "waiting for the same job on the base branch, which may fail in the same way"
    return ""


def _is_unstable(job: Job, policy: FailuresConfig, prefixes: Sequence[str]) -> bool:
    """A config that lists the unstable jobs lists them all."""
    if not policy.unstable:
        return bool(_UNSTABLE.search(job.name))
    names = (job.name, strip_prefix(job.name, prefixes))
    return any(globs.matches(pattern, name) for name in names for pattern in policy.unstable)


def _infrastructure_fault(job: Job, errors: str | None) -> str:
    """Never from the log, which the code under test writes. `errors` is None if unread."""
    if not job.had_runner:
        waited = (job.completed_at or 0.0) - (job.created_at or job.completed_at or 0.0)
        if waited >= _QUEUE_LIMIT or _NO_RUNNER.search(errors or ""):
            return "no runner took it"
    if errors is None:
        return ""
    if _was_lost(errors):
        return "the runner was lost"
    return "the runner's set-up failed" if job.failed and _set_up_failed(job, errors) else ""


def _was_lost(errors: str) -> bool:
    """Any other error is a failure from before the loss, or from a script that claims one."""
    said = [each for each in errors.splitlines() if not _STOPPED.match(each)]
    return bool(said) and all(map(_RUNNER_LOST.search, said))


def _set_up_failed(job: Job, errors: str) -> bool:
    """These steps also fetch the actions and images, which the change may name wrongly."""
    step = _SET_UP_STEP.fullmatch(job.failed_step)
    if step is None or _WRONG_NAME.search(errors):
        return False
    # Before the first step, only the runner's own hooks have an exit code.
    by_hook = step[1] is not None and _EXIT_CODE.fullmatch(errors)
    return step[1] == "runner" or bool(by_hook or _NETWORK.search(errors))
