"""The webhooks of runs and jobs."""

from shunter.simulator.actions import files
from shunter.simulator.actions.state import Job, Run
from shunter.simulator.events import emit
from shunter.simulator.payloads import checks, runs
from shunter.simulator.world import World


def announce_run(world: World, run: Run, action: str) -> None:
    run.updated_at = world.now()
    details = {
        "action": action,
        "workflow_run": runs.workflow_run(world, run),
        "workflow": runs.workflow(world, run.repo, run.file, files.name_of(run.repo, run.file)),
    }
    payload = emit(world, run.repo, "workflow_run", run.triggering_actor, details)
    for observer in world.run_observers:
        observer(run, payload)


def announce_job(world: World, job: Job) -> None:
    repo, actor = job.run.repo, job.run.triggering_actor
    details = {"action": job.status, "workflow_job": runs.workflow_job(world, job)}
    emit(world, repo, "workflow_job", actor, details)
    if world.faults.job_check_run_webhooks and job.status in ("queued", "completed"):
        action = "created" if job.status == "queued" else "completed"
        details = {"action": action, "check_run": checks.job_check_run(world, job)}
        emit(world, repo, "check_run", actor, details)
