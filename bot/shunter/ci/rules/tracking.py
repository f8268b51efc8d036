"""Which runs count toward a change's verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from shunter.ci import timing
from shunter.ci.rules import stages, unlisted
from shunter.ci.rules.gate import Wait
from shunter.ci.rules.plan import Plan, PlannedWorkflow
from shunter.ci.rules.watching import key_of, older_key, tested_base, watched_runs
from shunter.ci.state import Change, HeadTest, Poll
from shunter.config import Config
from shunter.durations import duration
from shunter.fleet.health import Health
from shunter.fleet.needs import Needs, job_pool
from shunter.fleet.routing import is_routing_job
from shunter.markdown import code, listing
from shunter.results.facts import Job, Run, RunDetails, RunFacts
from shunter.results.rules import standing
from shunter.results.tracked import TrackedRun

_KEPT_SKIPS = 5
_WAITS = {
    "approval": "waits for approval",
    "cancelled": "cancelled",
    "stage": "waits for an earlier stage",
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
    ours = [_dispatched(each, test, waits[each.workflow], facts) for each in plan.dispatched]
    found = []
    for tracked in (_with_details(each, test, facts) for each in ours):
        if not tracked.listed and unlisted.webhooks_stand_in(tracked, change, test):
            tracked = replace(tracked, listed=True)
        found.append(_with_roles(tracked, frozenset(), change, test))
    seen = list(watched_runs(change, test, facts, config))
    awaited = {
        key_of(change, each): each
        for each in plan.workflows
        if not each.dispatched and not why_not_awaited(each.workflow, test, config)
    }
    watched = _watched(seen, change, test, facts)
    for key, planned in awaited.items():
        found += [replace(each, awaited=True) for each in watched if each.key == key]
        if all(key != other for other, _ in seen):
            found.append(_with_details(_missing(key, planned, change, test), test, facts))
    found += [each for each in watched if each.key not in awaited]
    found += _missing_required(found, change, test, config)

    result = []
    for tracked in found:
        if (
            change.is_pull
            and tracked.workflow in config.require
            and not (tracked.run and tracked.run.ruleset_id)
        ):
            tracked = replace(tracked, required=True)
        if jobs := starved_jobs(tracked, needs := test.needs.get(tracked.key), health, now):
            labels = sorted({job_pool(job, needs) for job in jobs})
            tracked = replace(tracked, starved_labels=tuple(labels))
        under_way = (
            tracked.run is not None or tracked.key in test.dispatches.keys() - test.stage_waits
        )
        if under_way and not tracked.finished and now >= deadline(tracked, test, config.timeout):
            tracked = replace(tracked, stuck=True)
        result.append(tracked)
    return result


def why_not_awaited(workflow: str, test: HeadTest, config: Config) -> str:
    """Why a workflow that GitHub starts is not waited for. Empty if it is."""
    if config.ignores(workflow):
        return "`watch.ignore` in the config leaves it out"
    return (
        "it is disabled" if test.disabled.get(workflow) and workflow not in config.require else ""
    )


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
    """When a run that stays silent times out. One that waits for a reviewer never does.

    Nor does one that ended long ago, and whose list of jobs is needed only now.
    """
    if tracked.waits_for_reviewer or unlisted.skipped_list(tracked, test):
        return float("inf")
    dispatch = test.dispatches.get(tracked.key)
    requested_at = dispatch.requested_at if dispatch else test.began_at
    reviewer_at = test.polls.get(tracked.run.id if tracked.run else 0, Poll()).reviewer_at
    return max(tracked.changed_at, requested_at, test.commanded_at, reviewer_at) + timeout


def _dispatched(
    planned: PlannedWorkflow, test: HeadTest, wait: Wait | None, facts: RunFacts
) -> TrackedRun:
    workflow, waiting = planned.workflow, _WAITS[wait.cause if wait else "pause"]
    tracked = TrackedRun(
        workflow, workflow, planned.name, True, True, why=planned.why, waiting=waiting
    )
    if wait and wait.cause == "stage":
        stage = test.stage_waits[workflow]
        waiting = stages.describe(workflow, stage)
        return replace(tracked, waiting=waiting, after=stage.after, kept_back=stage.failed)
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


def _watched(
    seen: Sequence[tuple[str, Run]], change: Change, test: HeadTest, facts: RunFacts
) -> list[TrackedRun]:
    """The runs that count, of those that GitHub started. An older one has its id in its key."""
    names = {each.workflow: each.name for each in test.inputs.matches} if test.inputs else {}
    by_workflow: dict[tuple[str, int], list[TrackedRun]] = defaultdict(list)
    in_order = sorted(seen, key=lambda each: (each[1].conclusion != "skipped", each[1].id))
    newest = {key: run.id for key, run in in_order}
    for key, run in _without_old_skips(seen):
        tracked = TrackedRun(
            key if newest[key] == run.id else older_key(key, run.id),  # as a cancel knows it
            run.workflow,
            "" if run.ruleset_id else names.get(run.workflow, ""),
            why=_how_started(run, change, test),
            run=run,
            may_be_replaced=test.listed_at < replaceable_until(run, test),
        )
        by_workflow[run.workflow, run.ruleset_id].append(
            replace(_with_details(tracked, test, facts), key=key)
        )
    counted: dict[str, TrackedRun] = {}
    for runs in by_workflow.values():
        jobs = [job for each in runs if each.finished for job in each.all_jobs]
        differ = len(runs) > 1 and any(job.conclusion in ("skipped", "cancelled") for job in jobs)
        compared = frozenset(job.name for job in jobs if differ)
        known = [_with_roles(each, compared, change, test) for each in runs]
        for each in standing(known, shares_branch=facts.shares_branch):
            key = older_key(each.key, each.run.id) if each.run and each.key in counted else each.key
            counted[key] = _with_cancel(replace(each, key=key), test)
    return [counted[key] for key in sorted(counted)]


def _without_old_skips(seen: Sequence[tuple[str, Run]]) -> list[tuple[str, Run]]:
    """Each edit of a title can start a run that skips itself. The first and the newest tell all."""
    skips: dict[str, list[int]] = defaultdict(list)
    for key, run in seen:
        if run.conclusion == "skipped":
            skips[key].append(run.id)
    old = {run_id for ids in skips.values() for run_id in sorted(ids)[_KEPT_SKIPS:-_KEPT_SKIPS]}
    return [(key, run) for key, run in seen if run.id not in old]


def replaceable_until(run: Run, test: HeadTest) -> float:
    """A concurrency group cancels a run before we hear of the one that replaces it."""
    cancelled = run.conclusion == "cancelled"
    return max(test.confirm_after, run.updated_at + timing.WEBHOOK_LAG if cancelled else 0.0)


def _how_started(run: Run, change: Change, test: HeadTest) -> str:
    if base := tested_base(run, test):
        return f"tested against {code(base)}, before the base branch was changed"
    if run.ruleset_id:
        return "required by a ruleset"
    if run.event == change.kind:
        return ""
    return "started by a push" if run.event == "push" else f"started by {code(run.event)}"


def _missing(key: str, planned: PlannedWorkflow, change: Change, test: HeadTest) -> TrackedRun:
    tracked = TrackedRun(key, planned.workflow, planned.name, awaited=True)
    waited = test.listed_at - test.began_at
    if planned.obstacle and waited >= timing.WEBHOOK_LAG:
        obstacle = planned.obstacle
    elif test.disabled.get(planned.workflow):
        obstacle = "`require` lists it, and it is disabled. Enable it, and push again"
    elif change.mergeable is False:
        obstacle = "GitHub starts no run while the pull request has a merge conflict"
    elif test.skip_marker:
        obstacle = f"the head's message holds {code(test.skip_marker)}. Push a commit without it"
    elif test.retargeted and waited >= timing.GRACE:
        obstacle = "GitHub starts no run for a new base branch or stack. Push, or close and reopen"
    elif waited >= timing.MISSING_RUN:
        obstacle = (
            f"the base branch calls for it, and GitHub started no run in "
            f"{duration(timing.MISSING_RUN)}. Push again, or close and reopen; "
            "if this change removes its trigger on purpose, a maintainer can `/ci override`"
        )
    else:
        return replace(tracked, waiting="waiting for GitHub to start it")
    return replace(tracked, obstacle=obstacle)


def _missing_required(
    found: Sequence[TrackedRun], change: Change, test: HeadTest, config: Config
) -> list[TrackedRun]:
    """A person may have to start these, so they never time out. Their own filters still apply."""
    present = {each.workflow for each in found if not (each.run and each.run.ruleset_id)}
    waiting = "`require` lists it, and it has not started. Start it, or `/ci override`"
    return [
        TrackedRun(f"required:{each.workflow}", each.workflow, each.name, waiting=waiting)
        for each in (test.inputs.matches if test.inputs and change.is_pull else ())
        if each.workflow in config.require and each.workflow not in present
        if not each.filtered and each.mode == "never"
    ]


def _with_roles(
    tracked: TrackedRun, compared: frozenset[str], change: Change, test: HeadTest
) -> TrackedRun:
    """Name the jobs that the rules must look up in the workflow file, with what is known.

    `compared` are the jobs of its workflow's runs, if those have to be set against each other.
    """
    if tracked.run is None:
        return tracked
    needed = {job.name for job in tracked.jobs if job.unsuccessful}
    if tracked.finished and (needed or change.is_pull or compared):
        needed |= {*compared, *(job.name for job in tracked.skipped)}
    drafts = [each.draft for each in test.history if each.at <= tracked.run.created_at]
    left_draft = drafts[-1:] == [True] and not change.draft and tracked.run.event != "push"
    known = test.roles.get(tracked.run.id)
    roles = known.roles if known and known.fingerprint == change.fingerprint else {}
    return replace(tracked, roles=roles, roles_needed=frozenset(needed), left_draft=left_draft)


def _with_cancel(tracked: TrackedRun, test: HeadTest) -> TrackedRun:
    """A person's cancel is for one attempt of one run, or for the run that was yet to come."""
    run, cancel = tracked.run, test.user_cancels.get(tracked.key)
    is_over = (
        cancel and run and (cancel.run_id not in (None, run.id) or run.attempt > cancel.attempt)
    )
    return replace(tracked, cancelled_by=cancel.by if cancel and not is_over else "")


def _with_details(tracked: TrackedRun, test: HeadTest, facts: RunFacts) -> TrackedRun:
    run = tracked.run
    tracked = _with_cancel(tracked, test)
    if run is None:
        return tracked
    details = facts.details.get(run.id) or RunDetails()
    return replace(
        tracked,
        # The routing job only asks for runners, and is no evidence.
        all_jobs=tuple(
            job for job in details.jobs.values() if job.unsuccessful or not is_routing_job(job.name)
        ),
        listed=details.listed_attempt >= run.attempt,
        evidence=details.evidence,
        retrying=any(
            (each.run_id, each.attempt) == (run.id, run.attempt) for each in test.reruns.values()
        ),
        retry_refused=test.refused_retries.get(str(run.id)) == run.attempt,
    )
