"""Which runs count toward a change's verdict."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from shunter.ci import timing
from shunter.ci.rules.gate import Wait
from shunter.ci.rules.plan import Plan, PlannedWorkflow
from shunter.ci.rules.watching import is_ignored, key_of, watched_runs
from shunter.ci.state import Change, HeadTest
from shunter.config import Config
from shunter.durations import duration
from shunter.fleet.health import Health
from shunter.fleet.needs import Needs, job_pool
from shunter.markdown import listing
from shunter.results.facts import Job, Run, RunDetails, RunFacts
from shunter.results.tracked import TrackedRun

_WAITS = {
    "approval": "waits for approval",
    "cancelled": "cancelled",
    "branch": "waits for its branch",
    "pause": "not started yet",
    "merge": "waits for GitHub's test merge",
}


def track_runs(
    change: Change,
    test: HeadTest,
    plan: Plan,
    waits: Mapping[str, Wait | None],
    facts: RunFacts,
    config: Config,
    health: Health,
    now: float,
) -> list[TrackedRun]:
    if test.inputs is None or not test.inputs.usable:
        return []
    found = [_dispatched(each, test, waits[each.workflow], facts) for each in plan.dispatched]
    watched = watched_runs(change, test, facts, config)
    for each in plan.workflows:
        if not each.dispatched and not why_not_awaited(each.workflow, test, config):
            key = key_of(change, each)
            found.append(_awaited(key, each, watched.pop(key, None), change, test))
    names = {each.workflow: each.name for each in test.inputs.matches}
    for key, run in sorted(watched.items()):
        why = "started by a push" if run.event != change.kind else ""
        found.append(TrackedRun(key, run.workflow, names.get(run.workflow, ""), why=why, run=run))

    result = []
    for tracked in (_with_details(each, test, facts) for each in found):
        if jobs := starved_jobs(tracked, needs := test.needs.get(tracked.key), health, now):
            labels = sorted({job_pool(job, needs) for job in jobs})
            tracked = replace(tracked, starved_labels=tuple(labels))
        under_way = tracked.run is not None or tracked.key in test.dispatches
        if under_way and not tracked.finished and now >= deadline(tracked, test, config.timeout):
            tracked = replace(tracked, stuck=True)
        result.append(tracked)
    return result


def why_not_awaited(workflow: str, test: HeadTest, config: Config) -> str:
    """Why a workflow that GitHub starts is not waited for. Empty if it is."""
    if is_ignored(workflow, config):
        return "`watch.ignore` in the config leaves it out"
    return "it is disabled" if test.disabled.get(workflow) else ""


def long_queued(tracked: TrackedRun, by: float) -> list[Job]:
    """Jobs that had waited long by that time, while no job began on their labels."""
    began: dict[tuple[str, ...], float] = defaultdict(float)
    for job in tracked.jobs:
        if job.had_runner:
            began[job.labels] = max(began[job.labels], job.started_at or 0.0)
    return [
        job
        for job in tracked.jobs
        if job.status == "queued"
        and job.created_at is not None
        and max(job.created_at, began[job.labels]) + timing.LONG_QUEUE <= by
    ]


def starved_jobs(tracked: TrackedRun, needs: Needs | None, health: Health, now: float) -> list[Job]:
    """Its jobs that are queued on labels on which nothing starts, in any run of the repository."""
    starved = health.labels(now, "starved")
    if not starved or not tracked.running:
        return []
    for job in tracked.jobs:  # the repository's lane hears of a start a little later
        label = job_pool(job, needs)
        started_at = (job.started_at or 0.0) if job.had_runner else 0.0
        if label in starved and started_at > health.outages[label].since:
            starved.remove(label)
    queued = (job for job in tracked.jobs if job.status == "queued")
    return [job for job in queued if job_pool(job, needs) in starved]


def deadline(tracked: TrackedRun, test: HeadTest, timeout: float) -> float:
    """When a run that stays silent times out."""
    dispatch = test.dispatches.get(tracked.key)
    requested_at = dispatch.requested_at if dispatch else test.began_at
    return max(tracked.changed_at, requested_at, test.commanded_at) + timeout


def _dispatched(
    planned: PlannedWorkflow, test: HeadTest, wait: Wait | None, facts: RunFacts
) -> TrackedRun:
    workflow, waiting = planned.workflow, _WAITS[wait.cause if wait else "pause"]
    tracked = TrackedRun(workflow, workflow, planned.name, True, True, planned.why, waiting=waiting)
    dispatch = test.dispatches.get(workflow)
    if dispatch is None:
        return tracked
    run = facts.runs.get(dispatch.run_id or 0)
    inputs = [f"{name}={value}" for name, value in dispatch.overrides.items()]
    return replace(
        tracked,
        why=f"{planned.why} with {listing(inputs)}" if inputs else planned.why,
        run=run if run and run.head_sha == test.commit else None,
        waiting="dispatched" if dispatch.sends else waiting,
        obstacle=dispatch.obstacle,
        earlier_attempts=dispatch.earlier_attempts,
        failed_before=frozenset(dispatch.failed_before),
    )


def _awaited(
    key: str, planned: PlannedWorkflow, run: Run | None, change: Change, test: HeadTest
) -> TrackedRun:
    tracked = TrackedRun(key, planned.workflow, planned.name, awaited=True, run=run)
    if run is not None:
        return tracked
    if change.mergeable is False:
        obstacle = "GitHub starts no run while the pull request has a merge conflict"
    elif test.listed_at >= test.began_at + timing.MISSING_RUN:
        obstacle = (
            f"the base branch calls for it, and GitHub started no run in "
            f"{duration(timing.MISSING_RUN)}. Push again, or close and reopen; "
            "if this change removes its trigger on purpose, a maintainer can `/ci override`"
        )
    else:
        return replace(tracked, waiting="waiting for GitHub to start it")
    return replace(tracked, obstacle=obstacle)


def _with_details(tracked: TrackedRun, test: HeadTest, facts: RunFacts) -> TrackedRun:
    run = tracked.run
    cancel, rerun = test.user_cancels.get(tracked.key), test.reruns.get(tracked.key)
    if cancel and (not run or (cancel.run_id in (None, run.id) and run.attempt <= cancel.attempt)):
        tracked = replace(tracked, cancelled_by=cancel.by)
    if run is None:
        return tracked
    details = facts.details.get(run.id) or RunDetails()
    return replace(
        tracked,
        all_jobs=tuple(details.jobs.values()),
        listed=details.listed_attempt >= run.attempt,
        evidence=details.evidence,
        retrying=rerun is not None and (rerun.run_id, rerun.attempt) == (run.id, run.attempt),
        retry_refused=test.refused_retries.get(tracked.key) == run.attempt,
    )
