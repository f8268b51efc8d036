"""What a run waits for: a reviewer of an environment, or its turn in a concurrency group."""

import zlib
from urllib.parse import quote

from shunter.simulator.actions.state import Job, Run
from shunter.simulator.api.request import Reply, Request, found, not_found
from shunter.simulator.api.routing import route
from shunter.simulator.payloads import basics, runs
from shunter.simulator.state import Json


def _run(request: Request) -> Run:
    return found(request.repo.runs.get(request.number("run_id")))


@route("GET ~/actions/runs/{run_id}/pending_deployments", "actions")
def list_pending_deployments(request: Request) -> Reply:
    world, repo = request.world, request.repo
    waiting = {job.plan.environment or "" for job in _run(request).jobs if job.status == "waiting"}
    reviewer = {"type": "User", "reviewer": basics.user(world, world.account("maintainer"))}
    return Reply(
        [
            {
                "environment": {
                    "id": zlib.crc32(name.encode()),
                    "name": name,
                    "url": f"{basics.api_url(world, repo)}/environments/{quote(name)}",
                },
                "wait_timer": 0,
                "wait_timer_started_at": None,
                "current_user_can_approve": False,
                "reviewers": [reviewer],
            }
            for name in sorted(waiting)
        ]
    )


@route("GET ~/actions/runs/{run_id}/concurrency_groups", "actions")
def list_concurrency_groups(request: Request) -> Json:
    if request.world.faults.enterprise_server:
        raise not_found()
    run = _run(request)
    names = {job.plan.concurrency.group.lower() for job in run.jobs if job.plan.concurrency}
    groups = [_group(request, run, name) for name in sorted(names | {run.group}) if name]
    return {"total_count": len(groups), "concurrency_groups": groups}


def _group(request: Request, run: Run, name: str) -> Json:
    """Only the run's own places in the line are listed."""
    world, repo = request.world, request.repo
    url = f"{basics.api_url(world, repo)}/actions/concurrency_groups/{quote(name, safe='')}"

    def member(position: int, job: Job | None) -> Json:
        return {
            "run_id": run.id,
            "run_name": run.name,
            "run_url": runs.run_url(world, run),
            "run_html_url": runs.run_page(run),
            "status": "pending" if position else "in_progress",
            "position": position,
            "position_url": f"{url}?ahead_of_run={run.id}",
            "job_id": job.id if job else None,
            "job_name": job.name if job else None,
        }

    line, job_line = repo.concurrency_groups.get(name, []), repo.job_groups.get(name, {})
    members = [member(line.index(run), None)] if run in line else []
    members += [member(position, job) for position, job in enumerate(job_line) if job.run is run]
    return {"group_name": name, "group_url": url, "group_members": members}
