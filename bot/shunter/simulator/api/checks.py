"""Check runs."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins

from shunter.simulator.actions.state import Job
from shunter.simulator.api.request import (
    Reply,
    Request,
    found,
    invalid,
    not_accessible,
    parse_time,
)
from shunter.simulator.api.routing import route
from shunter.simulator.events import emit
from shunter.simulator.payloads import checks as payloads
from shunter.simulator.payloads.basics import ACTIONS_APP_ID
from shunter.simulator.state import CheckRun, Json, Refusal
from shunter.simulator.world import World

_MAX_OUTPUT_BYTES = 65535
_MAX_SAME_NAME = 1000
_STALE_SECONDS = 14 * 24 * 3600

_Conclusion = Literal[
    "action_required", "cancelled", "failure", "neutral", "success", "skipped", "timed_out"
]


class _Action(Struct):
    label: Annotated[str, Meta(max_length=20)]
    identifier: Annotated[str, Meta(max_length=20)]
    description: Annotated[str, Meta(max_length=40)]


class _Annotation(Struct):
    path: str
    start_line: int
    end_line: int
    annotation_level: Literal["notice", "warning", "failure"]
    message: str
    title: Annotated[str, Meta(max_length=255)] | UnsetType = UNSET
    raw_details: str | UnsetType = UNSET
    start_column: int | UnsetType = UNSET
    end_column: int | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not self.path or not self.message:
            raise ValueError("An annotation needs a path and a message")
        if self.end_line < self.start_line:
            raise ValueError("end_line must not be before start_line")
        if (self.start_column or self.end_column) and self.start_line != self.end_line:
            raise ValueError("Only an annotation on one line may have columns")
        if max(len(self.message.encode()), len((self.raw_details or "").encode())) > 64 * 1024:
            raise ValueError("An annotation's message and details may have 64 KB each")


class _Output(Struct):
    title: str
    summary: str
    text: str | UnsetType = UNSET
    annotations: Annotated[list[_Annotation], Meta(max_length=50)] = []


class _Write(Struct):
    """A field may be left out, but never null."""

    name: str | UnsetType = UNSET
    head_sha: str | UnsetType = UNSET
    details_url: str | UnsetType = UNSET
    external_id: str | UnsetType = UNSET
    status: Literal["queued", "in_progress", "completed"] | UnsetType = UNSET
    conclusion: _Conclusion | UnsetType = UNSET
    started_at: str | UnsetType = UNSET
    completed_at: str | UnsetType = UNSET
    output: _Output | UnsetType = UNSET
    actions: Annotated[list[_Action], Meta(max_length=3)] | UnsetType = UNSET


def _validated(request: Request) -> _Write:
    body = request.body(_Write)
    if (body.status == "completed" or body.completed_at) and not body.conclusion:
        raise invalid('"conclusion" wasn\'t supplied.')
    for moment in (body.started_at, body.completed_at):
        if moment:
            parse_time(moment)
    for name in ("summary", "text"):
        if len((getattr(body.output, name, "") or "").encode()) > _MAX_OUTPUT_BYTES:
            message = f"{name} exceeds a maximum bytesize of {_MAX_OUTPUT_BYTES}"
            error = {"resource": "CheckRun", "code": "custom", "field": name, "message": message}
            raise Refusal(422, "Validation Failed", errors=[error])
    return body


def _write(request: Request, check: CheckRun, body: _Write, *, created: bool) -> Json:
    world, repo = request.world, request.repo
    was_completed = check.status == "completed"
    check.name = body.name or check.name
    check.details_url = body.details_url or check.details_url
    check.external_id = body.external_id or check.external_id
    if body.started_at:
        check.started_at = parse_time(body.started_at)
    if body.conclusion:
        check.status, check.conclusion = "completed", body.conclusion
        check.completed_at = parse_time(body.completed_at) if body.completed_at else world.now()
    elif body.status and not was_completed:
        # A completed check cannot be reopened: the request succeeds, and the result stays.
        check.status = body.status
    if body.output:
        check.title, check.summary = body.output.title, body.output.summary
        if body.output.text is not UNSET:
            check.text = body.output.text
        check.annotations += tuple(to_builtins(body.output.annotations))
    if body.actions is not UNSET:
        check.actions = tuple(to_builtins(body.actions))
    check.written_at = world.now()
    repo.check_writes.append(replace(check))
    if created and check.status != "completed":
        world.timeline.deadline(_STALE_SECONDS, partial(_go_stale, world, check))
    if repo.merge_queue:
        repo.merge_queue.on_check(check)

    rendered = payloads.check_run(world, repo, check)
    for action, happened in (("created", created), ("completed", bool(body.conclusion))):
        if happened:
            emit(
                world, repo, "check_run", world.app.bot, payloads.event(world, repo, check, action)
            )
    return rendered


def _go_stale(world: World, check: CheckRun) -> None:
    if check.status != "completed":
        check.status, check.conclusion, check.completed_at = "completed", "stale", world.now()


@route("POST ~/check-runs", "checks", creates="check")
def create_check(request: Request) -> Reply:
    world, repo, body = request.world, request.repo, _validated(request)
    if not body.name or not body.head_sha:
        raise invalid('"name" and "head_sha" must be supplied.')
    if body.head_sha not in repo.git.commits:
        raise Refusal(422, f"No commit found for SHA: {body.head_sha}")
    on_commit = repo.checks_by_sha.setdefault(body.head_sha, [])
    namesakes = [check for check in on_commit if check.name == body.name]
    if world.faults.external_id_deduplicates and body.external_id:
        for twin in namesakes:
            if twin.external_id == body.external_id:
                return Reply(_write(request, twin, body, created=False), 201)
    if len(namesakes) >= _MAX_SAME_NAME:
        on_commit.remove(repo.checks.pop(namesakes[0].id))
    check = CheckRun(
        id=world.new_id(),
        suite_id=repo.suites.setdefault(body.head_sha, world.new_id()),
        name=body.name,
        head_sha=body.head_sha,
        started_at=world.now(),
        written_at=world.now(),
    )
    repo.checks[check.id] = check
    on_commit.append(check)
    return Reply(_write(request, check, body, created=True), 201)


def _check(request: Request) -> CheckRun | Job:
    wanted = request.number("check_run_id")
    return found(request.repo.checks.get(wanted) or request.repo.jobs.get(wanted))


def _render(request: Request, check: CheckRun | Job) -> Json:
    if isinstance(check, Job):
        return payloads.job_check_run(request.world, check)
    return payloads.check_run(request.world, request.repo, check)


@route("PATCH ~/check-runs/{check_run_id}", "checks", creates="check")
def update_check(request: Request) -> Json:
    check = _check(request)
    if isinstance(check, Job):
        raise not_accessible()
    body, faults = _validated(request), request.world.faults
    if check.status == "completed":
        stale = check.conclusion == "stale"
        answer = faults.stale_check_update if stale else faults.completed_check_update
        if answer == "refused":
            raise Refusal(
                422, f"A check run that is {'stale' if stale else 'completed'} cannot be changed"
            )
        if answer == "ignored":
            return _render(request, check)
    return _write(request, check, body, created=False)


@route("GET ~/check-runs/{check_run_id}", "checks")
def get_check(request: Request) -> Json:
    return _render(request, _check(request))


@route("GET ~/check-runs/{check_run_id}/annotations", "checks")
def list_annotations(request: Request) -> Reply:
    check = _check(request)
    if isinstance(check, Job):
        sha, annotations = check.run.head_sha, payloads.job_annotations(check)
    else:
        sha, annotations = check.head_sha, check.annotations
    return request.page(annotations, partial(payloads.annotation, request.repo, sha))


@route("GET ~/commits/{ref*}/check-runs", "checks")
def list_checks(request: Request) -> Reply:
    """The jobs of Actions are check runs too."""
    repo, query, name = request.repo, request.query, request.params["ref"]
    sha = repo.resolve(name)
    if sha is None:
        raise Refusal(422, f"No commit found for SHA: {name}")
    latest = request.choice("filter", "latest", "all") == "latest"
    checks: list[CheckRun | Job] = []
    if query.get("app_id") in (None, str(request.world.app.id)):
        own = repo.checks_by_sha.get(sha, [])
        checks += {check.name: check for check in own}.values() if latest else own
    if query.get("app_id") in (None, str(ACTIONS_APP_ID)):
        for run in repo.runs.values():
            if run.head_sha == sha:
                checks += run.jobs if latest else run.all_jobs
    wanted = [
        check
        for check in sorted(checks, key=lambda check: -check.id)
        if query.get("check_name") in (None, check.name)
        and query.get("status") in (None, check.status)
    ]
    return request.page(wanted, partial(_render, request), key="check_runs")
