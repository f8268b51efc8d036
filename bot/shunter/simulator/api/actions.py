"""Workflows, runs and jobs."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from shunter.simulator.actions import files, logs, reruns, runs
from shunter.simulator.actions.dispatch import dispatch
from shunter.simulator.actions.state import WORKFLOWS, Job, Run, WorkflowFile
from shunter.simulator.api.request import Reply, Request, found, invalid, not_found, parse_time
from shunter.simulator.api.routing import route
from shunter.simulator.payloads import runs as payloads
from shunter.simulator.state import Json, Refusal

_MAX_FILTERED_RUNS = 1000
_RUN_FILTERS: dict[str, Callable[[Run], tuple[str | None, ...]]] = {
    "actor": lambda run: (run.cause.actor.login,),
    "branch": lambda run: (run.branch,),
    "event": lambda run: (run.event,),
    "status": lambda run: (run.status, run.conclusion),
    "head_sha": lambda run: (run.head_sha,),
    "check_suite_id": lambda run: (str(run.suite_id),),
}


class _Dispatch(msgspec.Struct, forbid_unknown_fields=True):
    ref: str
    inputs: dict[str, Any] = {}
    return_run_details: bool | msgspec.UnsetType = msgspec.UNSET


def _find_workflow(request: Request) -> WorkflowFile | None:
    wanted = request.params["workflow_id"]
    for file in files.listed(request.world, request.repo):
        if wanted in (str(file.id), file.path, file.path.removeprefix(WORKFLOWS)):
            return file
    return None


def _render_workflow(request: Request, file: WorkflowFile) -> Json:
    return payloads.workflow(request.world, request.repo, file, files.name_of(request.repo, file))


@route("GET ~/actions/workflows", "actions")
def list_workflows(request: Request) -> Reply:
    listed = files.listed(request.world, request.repo)
    return request.page(listed, partial(_render_workflow, request), key="workflows")


@route("GET ~/actions/workflows/{workflow_id}", "actions")
def get_workflow(request: Request) -> Json:
    return _render_workflow(request, found(_find_workflow(request)))


@route("POST ~/actions/workflows/{workflow_id}/dispatches", "actions", creates="dispatch")
def create_dispatch(request: Request) -> Reply:
    world, faults, body = request.world, request.world.faults, request.body(_Dispatch)
    file = _find_workflow(request)
    if file is None:
        if faults.unknown_workflow_status == 404:
            raise not_found()
        raise Refusal(faults.unknown_workflow_status, "Workflow does not exist")
    if faults.run_details_key_is_refused and body.return_run_details is not msgspec.UNSET:
        raise invalid('"return_run_details" is not a permitted key.')
    run = dispatch(world, request.repo, file, body.ref, body.inputs, world.app.bot)
    asked = body.return_run_details is True or request.newer_version
    if not asked or faults.enterprise_server or not faults.dispatch_returns_run:
        return Reply(status=204)
    return Reply(
        {
            "workflow_run_id": run.id,
            "run_url": payloads.run_url(world, run),
            "html_url": payloads.run_page(run),
        }
    )


@route("GET ~/actions/runs", "actions")
@route("GET ~/actions/workflows/{workflow_id}/runs", "actions")
def list_runs(request: Request) -> Reply:
    world, query = request.world, request.query
    now = world.now()
    listed = [run for run in reversed(request.repo.runs.values()) if run.listed_at <= now]
    if "workflow_id" in request.params:
        file = found(_find_workflow(request))
        listed = [run for run in listed if run.file is file]
    for name in query.keys() & _RUN_FILTERS.keys():
        listed = [run for run in listed if query[name] in _RUN_FILTERS[name](run)]
    if "created" in query:
        first, last = _time_range(query["created"])
        listed = [run for run in listed if first <= int(run.created_at) <= last]
    total = len(listed)
    if query.keys() & {*_RUN_FILTERS, "created"}:
        # These come from a search index.
        lag = world.faults.filtered_run_list_lag
        listed = [run for run in listed if run.created_at + lag <= now]
        total, listed = len(listed), listed[:_MAX_FILTERED_RUNS]
    render = partial(payloads.workflow_run, world)
    return request.page(listed, render, key="workflow_runs", total=total)


def _time_range(text: str) -> tuple[float, float]:
    """The first and last second of a range in GitHub's search syntax."""

    def span(moment: str) -> tuple[float, float]:
        if moment == "*":
            return -math.inf, math.inf
        start = parse_time(moment)
        return start, start if "T" in moment else start + 24 * 3600 - 1

    if ".." in text:
        low, _, high = text.partition("..")
        return span(low)[0], span(high)[1]
    moment = text.lstrip("<>=")
    first, last = span(moment)
    ranges = {
        ">=": (first, math.inf),
        ">": (last + 1, math.inf),
        "<=": (-math.inf, last),
        "<": (-math.inf, first - 1),
    }
    return ranges.get(text.removesuffix(moment), (first, last))


def _run(request: Request) -> Run:
    return found(request.repo.runs.get(request.number("run_id")))


def _attempt(request: Request, run: Run) -> int:
    number = request.number("attempt_number")
    if not 1 <= number <= run.attempt:
        raise not_found()
    return number


def _job(request: Request) -> Job:
    return found(request.repo.jobs.get(request.number("job_id")))


def _jobs_page(request: Request, run: Run, attempt: int | None) -> Reply:
    jobs = [job for job in run.all_jobs if attempt in (None, job.attempt)]
    reply = request.page(jobs, partial(payloads.workflow_job, request.world), key="jobs")
    limit = request.world.faults.max_jobs_per_page
    if limit is not None and len(reply.data["jobs"]) > limit:
        raise Refusal(502, "Server Error")
    return reply


@route("GET ~/actions/runs/{run_id}", "actions")
def get_run(request: Request) -> Json:
    return payloads.workflow_run(request.world, _run(request))


@route("GET ~/actions/runs/{run_id}/attempts/{attempt_number}", "actions")
def get_attempt(request: Request) -> Json:
    run = _run(request)
    return payloads.run_attempt(request.world, run, _attempt(request, run))


@route("GET ~/actions/runs/{run_id}/jobs", "actions")
def list_jobs(request: Request) -> Reply:
    run = _run(request)
    latest = request.choice("filter", "latest", "all") == "latest"
    return _jobs_page(request, run, run.attempt if latest else None)


@route("GET ~/actions/runs/{run_id}/attempts/{attempt_number}/jobs", "actions")
def list_attempt_jobs(request: Request) -> Reply:
    run = _run(request)
    return _jobs_page(request, run, _attempt(request, run))


@route("GET ~/actions/jobs/{job_id}", "actions")
def get_job(request: Request) -> Json:
    return payloads.workflow_job(request.world, _job(request))


@route("GET ~/actions/jobs/{job_id}/logs", "actions")
def get_job_log(request: Request) -> Reply:
    return _link_to(request, logs.job_log(_job(request)))


@route("GET ~/actions/jobs/{job_id}/steps/{step_number}/logs", "actions")
def get_step_log(request: Request) -> Reply:
    faults = request.world.faults
    if faults.enterprise_server or not faults.step_logs:
        raise not_found()
    return _link_to(request, logs.step_log(_job(request), request.number("step_number")))


def _link_to(request: Request, log: bytes | None) -> Reply:
    return Reply(status=302, headers={"Location": request.world.log_storage.link(found(log))})


@route("POST ~/actions/runs/{run_id}/cancel", "actions")
@route("POST ~/actions/runs/{run_id}/force-cancel", "actions")
def cancel_run(request: Request) -> Reply:
    force = request.call.endpoint.endswith("/force-cancel")
    runs.cancel(request.world, _run(request), request.world.app.bot, force=force)
    return Reply({}, 202)


@route("POST ~/actions/runs/{run_id}/rerun", "actions")
@route("POST ~/actions/runs/{run_id}/rerun-failed-jobs", "actions")
def rerun_run(request: Request) -> Reply:
    failed_only = request.call.endpoint.endswith("/rerun-failed-jobs")
    reruns.rerun(request.world, _run(request), request.world.app.bot, failed_only=failed_only)
    return Reply({}, 201)


@route("POST ~/actions/jobs/{job_id}/rerun", "actions")
def rerun_job(request: Request) -> Reply:
    reruns.rerun_job(request.world, _job(request), request.world.app.bot)
    return Reply({}, 201)


@route("POST ~/actions/runs/{run_id}/approve", "actions")
def approve_run(request: Request) -> Reply:
    world, run = request.world, _run(request)
    if world.faults.enterprise_server:
        raise not_found()
    if not run.cause.from_fork:
        # https://github.com/kubernetes-sigs/prow/pull/798
        raise Refusal(403, "This run is not from a fork pull request")
    reruns.approve(world, run, world.app.bot)
    return Reply({}, 201)
