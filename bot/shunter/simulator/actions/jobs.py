"""The life of a job: its environment, its concurrency group, a runner, and its end."""

import math
from collections.abc import Callable
from functools import partial

from shunter.simulator.actions import routing_job
from shunter.simulator.actions.durations import duration
from shunter.simulator.actions.notices import announce_job, announce_run
from shunter.simulator.actions.state import MAIN_STEP, Job, Outcome
from shunter.simulator.world import World

# Ends a job and lets its run go on.
Finish = Callable[[World, Job, Outcome], None]

CANCEL_SECONDS = 5
MAX_PENDING = 100
CANCELLED = Outcome("cancelled", MAIN_STEP, "The operation was canceled.")
_QUEUE_LIMIT = 24 * 3600
_QUEUED_TOO_LONG = Outcome(
    "cancelled",
    message="The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s",
)


def add(job: Job) -> None:
    run = job.run
    run.current[job.plan.key] = run.repo.jobs[job.id] = job
    run.all_jobs.append(job)


def _group_of(job: Job) -> dict[Job, Callable[[], None]]:
    """The jobs in its concurrency group, the running one first, each with how to queue it."""
    if job.plan.concurrency is None:
        return {}
    return job.run.repo.job_groups.setdefault(job.plan.concurrency.group.lower(), {})


def admit(world: World, job: Job, finish: Finish) -> None:
    """Queue the job for a runner, or leave it pending behind its concurrency group."""
    group = _group_of(job)
    ahead = list(group)
    group[job] = lambda: _queue(world, job, finish)
    if not ahead:
        _queue(world, job, finish)
        return
    job.status = "pending"
    cancels_running = job.plan.concurrency and job.plan.concurrency.cancel_in_progress
    superseded = ahead if cancels_running else ahead[1:]
    if job.plan.concurrency and job.plan.concurrency.queue == "max":
        superseded = [job] if len(ahead) > MAX_PENDING else []

    def cancel() -> None:
        for other in reversed(superseded):
            if other.status != "completed":
                finish(world, other, CANCELLED)

    world.timeline.after(CANCEL_SECONDS, cancel)


def _queue(world: World, job: Job, finish: Finish) -> None:
    def pick_up() -> None:
        _set_alarm(world, job, world.runners.pickup_seconds, lambda: start(world, job, finish))

    job.status = "queued"
    announce_job(world, job)
    job.alarm = world.timeline.deadline(_QUEUE_LIMIT, lambda: finish(world, job, _QUEUED_TOO_LONG))
    world.runners.request(job, pick_up)


def _set_alarm(world: World, job: Job, seconds: float, callback: Callable[[], None]) -> None:
    if job.alarm:
        job.alarm.cancel()
    job.alarm = world.timeline.after(seconds, callback) if seconds < math.inf else None


def start(world: World, job: Job, finish: Finish) -> None:
    run = job.run
    job.status, job.started_at = "in_progress", world.now()
    announce_job(world, job)
    if run.status != "in_progress" and all(each.status != "waiting" for each in run.jobs):
        run.status = "in_progress"
        announce_run(world, run, "in_progress")

    def time_is_up() -> None:
        finish(world, job, run.repo.outcomes.first(job) or Outcome())

    if routing_job.is_routing(job.plan):
        routing_job.play(job, partial(_set_alarm, world, job), time_is_up)
    else:
        _set_alarm(world, job, duration(job), time_is_up)


def end(world: World, job: Job, outcome: Outcome) -> None:
    if job.alarm:
        job.alarm.cancel()
    job.status, job.conclusion, job.completed_at = "completed", outcome.conclusion, world.now()
    job.outcome, job.alarm = outcome, None
    announce_job(world, job)
    world.runners.release(job)

    group = _group_of(job)
    was_running = next(iter(group), None) is job
    group.pop(job, None)
    if was_running and group:
        next(iter(group.values()))()
