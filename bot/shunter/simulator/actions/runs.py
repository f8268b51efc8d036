"""The life of a run, from the event to the conclusion."""

from collections import Counter
from dataclasses import replace

from shunter import workflows
from shunter.problems import InputError, Problem
from shunter.simulator.actions import files, jobs, routing_job
from shunter.simulator.actions.notices import announce_job, announce_run
from shunter.simulator.actions.planning import enclosing_keys, expand_run
from shunter.simulator.actions.state import Cause, Job, Outcome, Run, WorkflowFile
from shunter.simulator.state import Account, Json, Refusal, Repo
from shunter.simulator.world import World

_START_SECONDS = 2
_REVIEW_LIMIT = 30 * 24 * 3600
FAILED = ("failure", "timed_out")


def create(
    world: World, repo: Repo, file: WorkflowFile, cause: Cause, inputs: Json | None = None
) -> Run:
    file.run_count += 1
    now = world.now()
    run = Run(
        id=world.new_id(),
        suite_id=world.new_id(),
        number=file.run_count,
        repo=repo,
        file=file,
        cause=cause,
        inputs=inputs or {},
        name=file.path,
        title=cause.title or file.path,
        named_at=now + world.faults.next_title_lag(),
        listed_at=now + world.faults.next_list_lag(),
        created_at=now,
        started_at=now,
        updated_at=now,
        triggering_actor=cause.actor,
    )
    repo.runs[run.id] = run
    world.timeline.note_activity(until=max(run.named_at, run.listed_at))
    ending: str = world.faults.broken_file_conclusion
    try:
        workflow = files.definition(world, repo, cause.sha, file)
        ending = "startup_failure"
        _prepare(run, workflow)
    except InputError as error:
        _fail_to_start(world, run, ending, error)
        return run

    if _is_held(repo, cause):
        run.status, run.conclusion = "completed", "action_required"
    announce_run(world, run, "requested")
    if run.conclusion is None:
        enqueue(world, run)
    return run


def _is_held(repo: Repo, cause: Cause) -> bool:
    login = cause.actor.login.lower()
    if login in repo.held_logins:
        return cause.event in ("push", "pull_request", "pull_request_target")
    return repo.hold_fork_runs and cause.from_fork and login not in repo.roles


def _prepare(run: Run, workflow: workflows.Workflow | None) -> None:
    repo, cause, path = run.repo, run.cause, run.file.path
    if repo.barred & {cause.event, cause.actor.login}:
        raise InputError(Problem(path, None, "An Actions policy does not allow this run."))
    if reason := repo.startup_failures.first(run):
        raise InputError(Problem(path, None, reason))
    if workflow is None:
        raise InputError(Problem(path, None, "The workflow file was not found."))
    run.name = workflow.name or path
    run.title = cause.title or run.name
    expansion = expand_run(run, workflow)
    run.definition = workflow
    run.run_name = expansion.run_name or ""
    run.assumptions = expansion.assumptions
    run.upcoming = {job.key: job for job in expansion.jobs}
    if expansion.concurrency:
        run.group = expansion.concurrency.group.lower()
        run.queues_in_group = expansion.concurrency.queue == "max"
        run.cancels_group = bool(expansion.concurrency.cancel_in_progress)


def _fail_to_start(world: World, run: Run, conclusion: str, error: InputError) -> None:
    run.status, run.conclusion, run.error = "completed", conclusion, str(error)
    if world.faults.startup_failure_webhook:
        announce_run(world, run, "completed")
    else:
        world.timeline.note_trouble()


def enqueue(world: World, run: Run) -> None:
    """Start the run shortly, or make it wait for its concurrency group."""
    line = run.repo.concurrency_groups.setdefault(run.group, []) if run.group else []
    ahead = list(line)
    line.append(run)
    if not ahead:
        _start_soon(world, run)
        return
    run.status = "pending"
    running, *pending = ahead
    if run.queues_in_group:
        if len(pending) >= jobs.MAX_PENDING:
            _stop(world, run, "concurrency", force=True)
        return
    for other in pending:
        _stop(world, other, "concurrency", force=True)
    if run.cancels_group:
        _stop_soon(world, running, "concurrency", force=False)


def _start_soon(world: World, run: Run) -> None:
    def start() -> None:
        run.alarm = None
        _progress(world, run)

    run.status = "queued"
    run.alarm = world.timeline.after(_START_SECONDS, start)


def replan(run: Run, *, cancelled: bool = False) -> tuple[workflows.Job, ...]:
    """Work out again which jobs are still to come. Returns all of the run's jobs."""
    planned: tuple[workflows.Job, ...] = ()
    try:
        if run.definition:
            planned = expand_run(run, run.definition, cancelled=cancelled).jobs
    except InputError as error:
        run.error = str(error)
    begun = {key for own in run.current for key in enclosing_keys(own)}
    run.upcoming = {
        job.key: job
        for job in planned
        if job.key not in begun and enclosing_keys(job.key).isdisjoint(run.current)
    }
    return planned


def _unfinished(run: Run) -> list[Job]:
    return [job for job in run.current.values() if job.status != "completed"]


def _progress(world: World, run: Run) -> None:
    """Create each job whose needs have ended, and complete the run when none is left."""
    while run.upcoming and _create_ready_jobs(world, run):
        replan(run, cancelled=run.cancelled_by is not None)
    if not run.upcoming and not _unfinished(run):
        _complete(world, run)


def _create_ready_jobs(world: World, run: Run) -> bool:
    """Returns True early if a job failed at once, since that changes what follows."""
    unfinished = _unfinished(run)
    busy = {key for job in unfinished for key in enclosing_keys(job.plan.key)}
    parallel = Counter(job.plan.matrix_key for job in unfinished)
    for plan in list(run.upcoming.values()):
        if any(key in busy or key in run.upcoming for key in plan.needs):
            continue
        if plan.max_parallel and parallel[plan.matrix_key] >= plan.max_parallel:
            continue
        job = _create_job(world, run, plan)
        if job.status != "completed":
            busy |= enclosing_keys(plan.key)
            parallel[plan.matrix_key] += 1
        elif job.conclusion == "failure":
            return True
    return False


def _create_job(world: World, run: Run, plan: workflows.Job, outcome: Outcome | None = None) -> Job:
    del run.upcoming[plan.key]
    job = Job(id=world.new_id(), run=run, attempt=run.attempt, plan=plan, created_at=world.now())
    jobs.add(job)
    if outcome:
        jobs.end(world, job, outcome)
    elif plan.skipped:
        jobs.end(world, job, Outcome("cancelled" if run.cancelled_by else "skipped"))
    elif plan.error:
        jobs.end(world, job, Outcome("failure", message=plan.error.cause))
    elif plan.environment in run.repo.protected_environments:
        job.status = run.status = "waiting"
        announce_job(world, job)
        job.alarm = world.timeline.deadline(
            _REVIEW_LIMIT, lambda: review(world, job, approved=False)
        )
    else:
        jobs.admit(world, job, finish_job)
    return job


def review(world: World, job: Job, *, approved: bool) -> None:
    """Decide on a job that waits for its environment."""
    run = job.run
    if job.alarm:
        job.alarm.cancel()
    if all(other.status != "waiting" for other in run.jobs if other is not job):
        run.status = "queued"
        if any(other.status == "in_progress" for other in run.jobs):
            run.status = "in_progress"
    if approved:
        jobs.admit(world, job, finish_job)
    else:
        finish_job(world, job, Outcome("failure", message="The deployment was not approved."))


def finish_job(world: World, job: Job, outcome: Outcome) -> None:
    run, plan = job.run, job.plan
    jobs.end(world, job, outcome)
    if outcome.conclusion in FAILED and plan.fail_fast and not plan.continue_on_error:
        for sibling in _unfinished(run):
            if sibling.plan.matrix_key == plan.matrix_key:
                jobs.end(world, sibling, jobs.CANCELLED)
        for waiting in list(run.upcoming.values()):
            if waiting.matrix_key == plan.matrix_key:
                _create_job(world, run, waiting, jobs.CANCELLED)
    if (outcome.conclusion != "success" or routing_job.is_routing(plan)) and run.upcoming:
        replan(run, cancelled=run.cancelled_by is not None)
    _progress(world, run)


def _complete(world: World, run: Run) -> None:
    run.status, run.conclusion = "completed", _conclusion(run)
    announce_run(world, run, "completed")
    line = run.repo.concurrency_groups.get(run.group, [])
    if run in line:
        was_running = line[0] is run
        line.remove(run)
        if was_running and line:
            _start_soon(world, line[0])


def _conclusion(run: Run) -> str:
    if run.cancelled_by:
        return "cancelled"
    ends = {
        "success" if job.conclusion in FAILED and job.plan.continue_on_error else job.conclusion
        for job in run.jobs
    }
    if run.error or not ends.isdisjoint(FAILED):
        return "failure"
    return next((end for end in ("cancelled", "success") if end in ends), "skipped")


def cancel(world: World, run: Run, by: Account, *, force: bool = False) -> None:
    """Takes effect shortly. Only `force` stops jobs that run `always()`."""
    if run.status == "completed":
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    _stop_soon(world, run, by.login, force=force)


def _stop_soon(world: World, run: Run, by: str, *, force: bool) -> None:
    attempt = run.attempt

    def stop() -> None:
        if run.status != "completed" and run.attempt == attempt:
            _stop(world, run, by, force=force)

    world.timeline.after(jobs.CANCEL_SECONDS, stop)


def _stop(world: World, run: Run, by: str, *, force: bool) -> None:
    run.cancelled_by = by
    survivors: set[str] = set()
    if force or run.alarm or run.status == "pending":
        run.upcoming = {}
    else:
        survivors = {job.key for job in replan(run, cancelled=True) if not job.skipped}
    if run.alarm:
        run.alarm.cancel()
        run.alarm = None
    # Only this annotation says who cancelled: no field of a run or a webhook does.
    said = () if by == "concurrency" else (f"The run was canceled by @{by}.",)
    for job in _unfinished(run):
        if job.plan.key not in survivors:
            jobs.end(world, job, replace(jobs.CANCELLED, annotations=said))
    if run.upcoming:
        replan(run, cancelled=True)
    _progress(world, run)
