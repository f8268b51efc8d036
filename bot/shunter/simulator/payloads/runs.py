"""Workflows, runs and jobs."""

from shunter.simulator.actions.state import Job, Run, WorkflowFile
from shunter.simulator.payloads.basics import api_url, repository, stamp, user, web_url
from shunter.simulator.payloads.commits import simple_commit
from shunter.simulator.payloads.issues import pulls_with_head
from shunter.simulator.state import Json, Repo
from shunter.simulator.world import World


def workflow(world: World, repo: Repo, file: WorkflowFile, name: str) -> Json:
    return {
        "id": file.id,
        "node_id": f"W_{file.id}",
        "name": name,
        "path": file.path,
        "state": "disabled_manually" if file.disabled else "active",
        "created_at": stamp(repo.created_at),
        "updated_at": stamp(repo.created_at),
        "url": _workflow_url(world, repo, file),
        "html_url": f"{web_url(repo)}/blob/{repo.default_branch}/{file.path}",
        "badge_url": f"{web_url(repo)}/workflows/{file.id}/badge.svg",
    }


def _workflow_url(world: World, repo: Repo, file: WorkflowFile) -> str:
    kind = "workflows" if file.source is None else "required_workflows"
    return f"{api_url(world, repo)}/actions/{kind}/{file.id}"


def run_url(world: World, run: Run) -> str:
    return f"{api_url(world, run.repo)}/actions/runs/{run.id}"


def run_page(run: Run) -> str:
    return f"{web_url(run.repo)}/actions/runs/{run.id}"


def _run_name(world: World, run: Run) -> str:
    return run.run_name if world.now() >= run.named_at else ""


def workflow_run(world: World, run: Run) -> Json:
    repo, cause, url = run.repo, run.cause, run_url(world, run)
    pulls = []
    if world.faults.runs_list_pull_requests:
        forks = world.faults.fork_runs_list_pull_requests
        pulls = pulls_with_head(world, repo, run.head_sha, forks=forks)
    return {
        "id": run.id,
        "name": _run_name(world, run) or run.name,
        "node_id": f"WFR_{run.id}",
        "head_branch": run.branch,
        "head_sha": run.head_sha,
        "path": run.file.path,
        "display_title": _run_name(world, run) or run.title,
        "run_number": run.number,
        "event": run.event,
        "status": run.status,
        "conclusion": run.conclusion,
        "workflow_id": run.file.id,
        "check_suite_id": run.suite_id,
        "check_suite_node_id": f"CS_{run.suite_id}",
        "url": url,
        "html_url": run_page(run),
        "pull_requests": pulls,
        "created_at": stamp(run.created_at),
        "updated_at": stamp(run.updated_at),
        "actor": user(world, cause.actor),
        "run_attempt": run.attempt,
        "referenced_workflows": [],
        "run_started_at": stamp(run.started_at),
        "triggering_actor": user(world, run.triggering_actor),
        **{f"{name}_url": f"{url}/{name}" for name in ("jobs", "logs", "artifacts", "cancel")},
        "rerun_url": f"{url}/rerun",
        "check_suite_url": f"{api_url(world, repo)}/check-suites/{run.suite_id}",
        "previous_attempt_url": f"{url}/attempts/{run.attempt - 1}" if run.attempt > 1 else None,
        "workflow_url": _workflow_url(world, repo, run.file),
        "head_commit": simple_commit(repo.git.commits[run.head_sha]),
        "repository": repository(world, repo),
        "head_repository": repository(world, cause.pull.head_repo if cause.pull else repo),
    }


def run_attempt(world: World, run: Run, number: int) -> Json:
    rendered = workflow_run(world, run)
    if number == run.attempt:
        return rendered
    attempt = run.earlier_attempts[number - 1]
    previous = f"{rendered['url']}/attempts/{number - 1}" if number > 1 else None
    return rendered | {
        "run_attempt": number,
        "status": "completed",
        "conclusion": attempt.conclusion,
        "run_started_at": stamp(attempt.started_at),
        "updated_at": stamp(attempt.updated_at),
        "triggering_actor": user(world, attempt.actor),
        "previous_attempt_url": previous,
    }


def job_page(job: Job) -> str:
    return f"{run_page(job.run)}/job/{job.id}"


def workflow_job(world: World, job: Job) -> Json:
    run, url = job.run, api_url(world, job.run.repo)
    ran = job.started_at is not None
    return {
        "id": job.id,
        "run_id": run.id,
        "workflow_name": _run_name(world, run) or run.name,
        "head_branch": run.branch,
        "run_url": run_url(world, run),
        "run_attempt": job.attempt,
        "node_id": f"CR_{job.id}",
        "head_sha": run.head_sha,
        "url": f"{url}/actions/jobs/{job.id}",
        "html_url": job_page(job),
        "status": job.status,
        "conclusion": job.conclusion,
        "created_at": stamp(job.created_at),
        # GitHub fills this in for a job that is still queued, too.
        "started_at": stamp(job.started_at or job.created_at),
        "completed_at": stamp(job.completed_at),
        "name": job.name,
        "steps": _steps(job),
        "check_run_url": f"{url}/check-runs/{job.id}",
        "labels": list(job.labels),
        "runner_id": job.id % 1_000_000 if ran else None,
        "runner_name": f"runner-{job.id % 1_000_000}" if ran else None,
        "runner_group_id": 1 if ran else None,
        "runner_group_name": (job.plan.runner_group or "Default") if ran else None,
    }


def _steps(job: Job) -> list[Json]:
    return [
        {
            "name": name,
            "status": state if state == "in_progress" else "completed",
            "conclusion": None if state == "in_progress" else state,
            "number": number,
            "started_at": stamp(job.started_at),
            "completed_at": None if state == "in_progress" else stamp(job.completed_at),
        }
        for number, (name, state) in enumerate(job.steps.items(), start=1)
    ]
