"""One dispatch for each planned workflow, sent once, and one run for each dispatch."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from shunter import Pass, Refused, Unavailable
from shunter.ci import timing
from shunter.ci.files import WorkflowFiles
from shunter.ci.messages import problem_line
from shunter.ci.once import send_once
from shunter.ci.rules.dispatches import match_run, next_search
from shunter.ci.rules.inputs import NONCE_LENGTH, build_inputs, nonces_in
from shunter.ci.state import MAX_SENDS, Change, Dispatch, PullEvent
from shunter.durations import DAY
from shunter.fleet.fleets import Fleet
from shunter.markdown import code
from shunter.problems import InputError
from shunter.results.checks import digest
from shunter.results.triage import retry_key
from shunter.runners import Table
from shunter.validate import dispatch_obstacle
from shunter.workflows import Workflow
from shunter_handlers import branch, cancels, runs

_MAX_STALE_STARTS = 3
_KEPT = 100  # superseded dispatches, and ignored runs


async def find_runs(ci: Pass) -> None:
    """Match dispatches with their runs, and list our branch's runs if one is unaccounted for."""
    state = ci.state
    state.superseded = [each for each in state.superseded if ci.now < each.requested_at + DAY]
    _match_runs(ci)
    current = list(ci.test.dispatches.values()) if ci.testing else []

    def searches() -> list[float | None]:
        late = (next_search(each, ci.now, superseded=True) for each in state.superseded)
        return [*(next_search(each, ci.now) for each in current), *late]

    with ci.independently():
        if any(map(ci.is_due, searches())):
            await _search(ci, [*current, *state.superseded])
            for each in [*current, *state.superseded]:
                each.polled_at = ci.now
        for each in current:
            await _read_unknown_run(ci, each)
    _match_runs(ci)
    ci.wake_at(*searches())


async def follow_plan(ci: Pass) -> None:
    """Drop the dispatches that left the plan, and add those that joined it."""
    test = ci.test
    # A late webhook can name a stranger as the pusher of a commit that had seemed trusted.
    distrusted = bool(test.strangers) and not ci.cleared
    planned = [] if distrusted else [each.workflow for each in ci.plan.dispatched]
    for workflow in [name for name in test.dispatches if name not in planned]:
        _supersede(ci, test.dispatches.pop(workflow))
        cancels.lift(ci, workflow)
        ci.audit("plan", f"{workflow} {'waits for approval' if distrusted else 'left the plan'}")
    for workflow in planned if ci.cleared else ():
        if workflow not in test.dispatches:
            renew(ci, workflow)


async def send(ci: Pass) -> None:
    """Put the commit on the test branch, and send each dispatch that the gate lets through."""
    test = ci.test
    due = [each for each in test.dispatches.values() if each.unsent and _may_try(ci, each)]
    if due:
        ci.require("change", "trust")
        # After days of waiting for approval, the plan should be as new as the test merge.
        is_first = test.commit is None and ci.change.mergeable is not False and not test.merge_wait
        if is_first and test.inputs and ci.now > test.inputs.at + timing.FRESH_PLAN:
            ci.require("plan")
        if commit := await branch.choose_commit(ci):
            files = await WorkflowFiles.at(ci.ctx, commit)
            for dispatch in due:
                with ci.independently():
                    inputs = await _inputs(ci, files, dispatch)
                    if inputs is not None and await branch.write(ci):
                        await _send(ci, dispatch, inputs)
    waits = (ci.wait_for(each.workflow) for each in test.dispatches.values() if each.unsent)
    ci.wake_at(*(wait.until for wait in waits if wait))


def add_to_plan(ci: Pass, workflow: str, who: str, inputs: dict[str, str] | None) -> None:
    """For `/ci run`. With no `inputs`, those of the last request stay."""
    ci.test.requested.setdefault(workflow, who)
    if inputs is not None:
        ci.test.requested_inputs[workflow] = inputs


def renew(ci: Pass, workflow: str) -> Dispatch:
    """Give the workflow a new dispatch, and cancel the run of the one before."""
    test = ci.test
    if old := test.dispatches.get(workflow):
        _supersede(ci, old)
    test.dispatches[workflow] = Dispatch(
        workflow=workflow,
        nonce=digest(ci.ref, test.head, test.began_at, ci.next_serial())[:NONCE_LENGTH],
        requested_at=ci.now,
        event=old.event if old else None,
        overrides=dict(test.requested_inputs.get(workflow, {})),
    )
    return test.dispatches[workflow]


def repeat(ci: Pass, workflow: str, *, attempts_used: int = 0) -> Dispatch:
    """Like `renew`, but what failed so far is remembered, and shows as passed on retry."""
    old = ci.test.dispatches[workflow]
    jobs = (job for each in ci.tracked if each.key == workflow for job in each.jobs)
    failed = {*old.failed_before, *(retry_key(job, ci.prefixes) for job in jobs if job.failed)}
    new = renew(ci, workflow)
    new.failed_before = tuple(sorted(failed))
    new.earlier_attempts = old.earlier_attempts + attempts_used
    return new


def restart_clock(ci: Pass, workflow: str) -> None:
    """The wait for an earlier stage counts toward no time-out."""
    if dispatch := ci.test.dispatches.get(workflow):
        dispatch.requested_at = ci.now


def drop_all(ci: Pass) -> None:
    while ci.test.dispatches:
        _supersede(ci, ci.test.dispatches.pop(next(iter(ci.test.dispatches))))


def inputs_for(
    ci: Pass, workflow: Workflow, dispatch: Dispatch, fleet: Fleet, change: Change | None = None
) -> dict[str, str]:
    return build_inputs(
        workflow,
        ci.planned_config.workflows[dispatch.workflow],
        change or ci.change,
        ci.ctx.repository.full_name,
        api_url=ci.ctx.services.settings.github_api_url,
        event=dispatch.event or ci.test.began_with or PullEvent("synchronize"),
        nonce=dispatch.nonce,
        fleet=fleet,
        has_tables=bool(ci.tables),
        overrides=dispatch.overrides,
    )


def _may_try(ci: Pass, dispatch: Dispatch) -> bool:
    wait = ci.wait_for(dispatch.workflow)
    # The pull request that was just read may show the test merge that was missing.
    return not wait or ci.is_due(wait.until) or (wait.cause == "merge" and "change" in ci.fresh)


async def _inputs(ci: Pass, files: WorkflowFiles, dispatch: Dispatch) -> dict[str, str] | None:
    """The inputs to send, or None with the obstacle noted."""
    name = dispatch.workflow
    if name not in files.blobs:
        dispatch.obstacle = "it applies, but the commit under test does not have the file"
        return None
    if not dispatch.sends:  # a twin must not differ from the first
        decision = ci.test.fleets[name]
        dispatch.label_type, dispatch.table = decision.label_type, decision.table
    try:
        workflow = await files.workflow(name)
        listed = ci.planned_config.workflows[name]
        if problem := dispatch_obstacle(workflow, listed):
            raise InputError(problem)
        inputs_on, fleet = partial(inputs_for, ci, workflow, dispatch), ci.fleet(dispatch.fleet)
        inputs = inputs_on(fleet)
        prefixes = (replace(fleet, prefix=each) for each in ("", "lf.", f"{fleet.prefix}x."))
        tables = (replace(fleet, table=each) for each in (Table(), *ci.tables.values()))
        dispatch.takes_prefix = any(inputs_on(other) != inputs for other in prefixes)
        dispatch.takes_table = any(inputs_on(other) != inputs for other in tables)
        if not dispatch.sends:
            relabelled = structs.replace(ci.change, labels=(*ci.change.labels, dispatch.nonce))
            by_name = any("labels" in each for each in listed.inputs.values())
            takes_labels = by_name or inputs_on(fleet, relabelled) != inputs
            dispatch.labels = ci.change.labels if takes_labels else None
    except InputError as error:
        dispatch.obstacle = f"it cannot be dispatched. {problem_line(error.problems[0])}"
        return None
    return inputs


async def _send(ci: Pass, dispatch: Dispatch, inputs: dict[str, str]) -> None:
    ctx, workflow = ci.ctx, dispatch.workflow

    async def request() -> None:
        try:
            dispatch.run_id = await ctx.repo.dispatch(workflow, ci.ref, inputs)
        except Refused as refusal:
            if "return_run_details" not in refusal.message:  # unknown to older Enterprise Servers
                raise
            await ctx.repo.dispatch(workflow, ci.ref, inputs, details=False)

    try:
        await send_once(dispatch, ctx.clock.now(), save=ci.save, send=request)
    except Unavailable as error:  # it may have acted, which `find_runs` will tell by the nonce
        ctx.log.warning("No clear answer to a dispatch of %s: %s", workflow, error)
        ci.audit("dispatch", f"Sent {workflow}, and got no clear answer")
    except Refused as refusal:
        if "No ref found" in refusal.message:
            _after_stale_start(ci, dispatch, "GitHub did not find the branch")
        else:
            dispatch.obstacle = f"GitHub refused to start it: {code(refusal.message)}"
        return
    else:
        where = f" on {dispatch.fleet or 'the default runners'}" if dispatch.uses_fleet else ""
        ci.audit("dispatch", f"Dispatched {workflow}{where}")
        ctx.services.metrics.dispatch_delay.observe(ctx.clock.now() - dispatch.requested_at)
    ci.wake_at(next_search(dispatch, ci.now) or ctx.clock.now() + timing.WEBHOOK_LAG)


async def _search(ci: Pass, dispatches: list[Dispatch]) -> None:
    listed = await ci.ctx.repo.runs(branch=ci.ref, event="workflow_dispatch", limit=100)
    titles = {nonce for run in listed for nonce in nonces_in(run.display_title)}
    # That list can be days stale, so the last look before sending again is at an unfiltered one.
    for each in dispatches:
        is_last = each.next_poll is not None and ci.now >= (each.sent_at or 0.0) + timing.GRACE
        if is_last and each.run_id is None and each.nonce not in titles:
            recent = await ci.ctx.repo.runs_since(
                each.requested_at - timing.GRACE, workflow=each.workflow
            )
            listed += [run for run in recent if run.head_branch == ci.ref]
    await runs.learn(ci, listed)


async def _read_unknown_run(ci: Pass, dispatch: Dispatch) -> None:
    """GitHub gave the run's id, but no webhook has come. After the grace period, 404 is final."""
    run_id, sent_at = dispatch.run_id, dispatch.sent_at or 0.0
    if run_id is None or run_id in ci.facts.runs:
        return
    due = max(dispatch.polled_at, sent_at) + timing.WEBHOOK_LAG
    if ci.is_due(due) or ci.must_read("runs"):
        await runs.learn(ci, filter(None, [await ci.ctx.repo.run(run_id)]))
        if run_id in ci.facts.runs:
            return
        if ci.now >= sent_at + timing.GRACE:
            dispatch.run_id, dispatch.obstacle = None, "its run was deleted"
        dispatch.polled_at, due = ci.now, ci.now + timing.WEBHOOK_LAG
    ci.wake_at(due)


def _match_runs(ci: Pass) -> None:
    ours = [run for run in ci.facts.runs.values() if run.event == "workflow_dispatch"]
    superseded = {each.nonce for each in ci.state.superseded}
    for run in ours:
        if not superseded.isdisjoint(nonces_in(run.title)):
            _ignore_run(ci, run.id)
    for dispatch in list(ci.test.dispatches.values()) if ci.testing else ():
        if not dispatch.sends:
            continue
        candidates = [run for run in ours if run.id not in ci.state.ignored_runs]
        match = match_run(dispatch, candidates, ci.test.commit)
        dispatch.run_id = match.run_id
        for run_id in [*match.stale, *match.twins]:
            _ignore_run(ci, run_id)
        for run_id in match.twins:
            ci.audit("dispatch", f"Ignoring run {run_id}, a twin of {dispatch.workflow}")
        if match.run_id is not None:
            dispatch.obstacle = ""
        elif match.stale:
            _after_stale_start(ci, dispatch, "GitHub started it on another commit")
        elif dispatch.unsent and dispatch.sends >= MAX_SENDS:
            dispatch.obstacle = f"it was sent {dispatch.sends} times, and GitHub started no run"


def _after_stale_start(ci: Pass, dispatch: Dispatch, cause: str) -> None:
    """GitHub did not see the branch as we wrote it. Write it again, and send again shortly."""
    ci.audit("dispatch", f"Sending {dispatch.workflow} again: {cause}")
    new = repeat(ci, dispatch.workflow)
    new.stale_starts = dispatch.stale_starts + 1
    new.not_before = ci.now + 5.0 * new.stale_starts**2
    if new.stale_starts > _MAX_STALE_STARTS:
        new.obstacle = f"it was sent {new.stale_starts} times, and each time {cause}"
    branch.write_again(ci)


def _supersede(ci: Pass, dispatch: Dispatch) -> None:
    if dispatch.run_id is not None:
        _ignore_run(ci, dispatch.run_id)
    if dispatch.sends > 1 or (dispatch.sends and dispatch.run_id is None):
        ci.state.superseded = [*ci.state.superseded, dispatch][-_KEPT:]


def _ignore_run(ci: Pass, run_id: int) -> None:
    """Have a run of ours cancelled, and never counted."""
    if run_id not in ci.state.ignored_runs:
        ci.state.ignored_runs = [*ci.state.ignored_runs, run_id][-_KEPT:]
        cancels.add(ci, run_id)
