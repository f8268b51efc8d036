"""New attempts of a run: re-runs, and the approval of a run that was held."""

from collections.abc import Collection
from dataclasses import replace

from shunter.simulator.actions import jobs, runs
from shunter.simulator.actions.planning import enclosing_keys
from shunter.simulator.actions.state import Attempt, Job, Rerun, Run
from shunter.simulator.state import Account, Refusal
from shunter.simulator.world import World

_MAX_RERUNS = 50
_MAX_AGE = 30 * 24 * 3600
_CANNOT = "This workflow run cannot be retried"


def rerun(world: World, run: Run, by: Account, *, failed_only: bool) -> None:
    if run.conclusion == "action_required" and not run.cause.from_fork and not failed_only:
        # The only way to release, through the API, a held run that is not a fork's.
        approve(world, run, by)
        return
    _check(world, run)
    ends = (
        (*runs.FAILED, "cancelled") if world.faults.failed_rerun_covers_cancelled else runs.FAILED
    )
    again = [job for job in run.jobs if job.conclusion in ends]
    if failed_only and not again:
        raise Refusal(403, _CANNOT)
    run.repo.reruns.append(Rerun(run.workflow, run, failed_only, by.login, world.now()))
    _new_attempt(world, run, by, _unaffected(run, again) if failed_only else [])


def rerun_job(world: World, job: Job, by: Account) -> None:
    run = job.run
    _check(world, run)
    if job not in run.jobs:
        raise Refusal(403, "Only jobs from the current attempt can be re-run")
    run.repo.reruns.append(Rerun(run.workflow, run, True, by.login, world.now(), job))
    _new_attempt(world, run, by, _unaffected(run, [job]))


def approve(world: World, run: Run, by: Account) -> None:
    if run.conclusion != "action_required":
        raise Refusal(403, "This workflow run is not waiting for approval")
    _new_attempt(world, run, by, [])


def _check(world: World, run: Run) -> None:
    if run.status != "completed":
        raise Refusal(403, "This workflow is already running")
    branch_is_gone = run.cause.ref not in run.repo.refs
    if (
        run.definition is None
        or run.conclusion == "action_required"
        or run.attempt > _MAX_RERUNS
        or world.now() > run.created_at + _MAX_AGE
        or (branch_is_gone and world.faults.deleting_branch_blocks_reruns)
    ):
        raise Refusal(403, _CANNOT)


def _unaffected(run: Run, again: Collection[Job]) -> list[Job]:
    """The jobs that neither run again nor depend on one that does."""
    affected: set[str] = set()
    kept = []
    for job in run.jobs:
        if job in again or not affected.isdisjoint(job.plan.needs):
            affected |= enclosing_keys(job.plan.key)
        else:
            kept.append(job)
    return kept


def _new_attempt(world: World, run: Run, by: Account, kept: list[Job]) -> None:
    """GitHub sends no `requested` event for this."""
    finished = Attempt(run.conclusion, run.started_at, run.updated_at, run.triggering_actor)
    run.earlier_attempts.append(finished)
    run.conclusion, run.cancelled_by, run.error = None, None, ""
    run.triggering_actor = by
    run.started_at = run.updated_at = world.now()
    run.current = {job.plan.key: job for job in kept}
    if world.faults.partial_rerun_lists_all_jobs:
        for job in kept:
            copy = replace(job, id=world.new_id(), attempt=run.attempt, carried_over=True)
            copy.created_at = world.now()
            jobs.add(copy)
    world.timeline.note_activity()
    runs.replan(run)
    runs.enqueue(world, run)
