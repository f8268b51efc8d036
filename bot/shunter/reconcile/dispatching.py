"""Sending each wish for a run to GitHub, once."""

from functools import partial

from shunter.github import RateLimited, Refused, Unavailable
from shunter.markdown import code
from shunter.planning import timing
from shunter.planning.briefing import problem_line
from shunter.planning.dispatches import is_sendable, match_runs, misfire, search_due
from shunter.planning.inputs import build_inputs
from shunter.planning.state import Dispatch
from shunter.problems import InputError
from shunter.reconcile.branch import merge_due, prepare_commit, write_branch
from shunter.reconcile.files import WorkflowFiles
from shunter.reconcile.work import Work
from shunter.validate import dispatch_obstacle


async def search_for_runs(work: Work) -> None:
    """List our branch's runs, if a dispatch is still unaccounted for."""
    situation = work.situation
    subject, now = situation.subject, situation.now
    subject.abandoned = [each for each in subject.abandoned if now < each.wished_at + timing.DAY]
    match_runs(situation)
    if any([work.is_due(when) for _, when in _searches(work)]):  # noqa: C419 - each sets a timer
        runs = await work.ctx.repo.runs(branch=situation.ref, event="workflow_dispatch", limit=100)
        work.learn_runs(runs)
        for dispatch, _ in _searches(work):
            dispatch.looked_at = now
        match_runs(situation)
        for _, when in _searches(work):
            work.is_due(when)


def _searches(work: Work) -> list[tuple[Dispatch, float | None]]:
    subject, now = work.situation.subject, work.situation.now
    current = subject.round.dispatches.values() if subject.round else ()
    return [
        *((each, search_due(each, now)) for each in current),
        *((each, search_due(each, now, abandoned=True)) for each in subject.abandoned),
    ]


async def send_dispatches(work: Work) -> None:
    situation = work.situation
    round = situation.round
    wanted = [
        dispatch
        for workflow, dispatch in round.dispatches.items()
        if is_sendable(dispatch) and workflow not in round.halts
    ]
    if not wanted or not situation.cleared or round.branch_refusal:
        return
    due = [each for each in wanted if work.is_due(max(each.not_before, _earliest_start(work)))]
    if not due or not merge_due(work) or not work.has_fresh_change():
        return
    if _plan_has_aged(work):
        round.basis, situation.subject.stale = None, True
        return
    if not await prepare_commit(work):
        return
    assert round.commit is not None
    files = await WorkflowFiles.at(work.ctx, round.commit)
    for dispatch in due:
        with work.independently():
            inputs = await _inputs(work, files, dispatch)
            if inputs is None:
                continue
            if not await write_branch(work):
                return
            await _send(work, dispatch, inputs)


def _earliest_start(work: Work) -> float:
    situation = work.situation
    round = situation.round
    if not round.pushed:
        return 0.0
    wait = situation.planned_config.debounce
    # Only the webhook tells who pushed to a fork, and that may be a stranger.
    if situation.change.fork and situation.sighting is None and round.approved_by is None:
        wait = max(wait, timing.WEBHOOK_LAG)
    return round.began_at + wait


def _plan_has_aged(work: Work) -> bool:
    """After days of waiting for approval, the plan should be as new as the test merge."""
    situation = work.situation
    round = situation.round
    can_start = situation.change.mergeable is not False and not round.merge_wait
    aged = round.basis is not None and situation.now > round.basis.at + timing.FRESH_BASIS
    return round.commit is None and can_start and aged


async def _inputs(work: Work, files: WorkflowFiles, dispatch: Dispatch) -> dict[str, str] | None:
    """The inputs to send, or None with the obstacle noted."""
    situation = work.situation
    name = dispatch.workflow
    if name not in files.blobs:
        dispatch.obstacle = "it applies, but the commit under test does not have the file"
        return None
    listed = situation.planned_config.workflows[name]
    label_type = situation.round.fleets[name].label_type
    if dispatch.sends:
        label_type = dispatch.label_type  # a twin must not differ from the first
    try:
        workflow = await files.workflow(name)
        if problem := dispatch_obstacle(workflow, listed):
            raise InputError(problem)
        with_prefix = partial(
            build_inputs,
            workflow,
            listed,
            situation.change,
            situation.repository,
            nonce=dispatch.nonce,
            overrides=dispatch.overrides,
        )
        inputs = with_prefix(label_type=label_type)
        others = (with_prefix(label_type=other) for other in ("", "lf.", f"{label_type}x."))
        dispatch.uses_fleet = any(other != inputs for other in others)
    except InputError as error:
        dispatch.obstacle = f"it cannot be dispatched. {problem_line(error.problems[0])}"
        return None
    dispatch.label_type = label_type
    return inputs


async def _send(work: Work, dispatch: Dispatch, inputs: dict[str, str]) -> None:
    situation, ctx = work.situation, work.ctx
    before = (dispatch.sends, dispatch.sent_at)
    dispatch.sends, dispatch.sent_at = dispatch.sends + 1, ctx.clock.now()
    await work.save()
    try:
        dispatch.run_id = await _request(work, dispatch.workflow, inputs)
    except Unavailable as error:
        # It may have acted. The nonce will tell, within the grace period.
        ctx.log.warning("No clear answer to a dispatch of %s: %s", dispatch.workflow, error)
        situation.audit("dispatch", f"Sent {dispatch.workflow}, and got no clear answer")
    except RateLimited:
        dispatch.sends, dispatch.sent_at = before
        raise
    except Refused as refusal:
        dispatch.sends, dispatch.sent_at = before
        if "No ref found" in refusal.message:
            misfire(situation, dispatch, "GitHub did not find the branch")
            work.look_again(situation.round.dispatches[dispatch.workflow].not_before)
        else:
            dispatch.obstacle = f"GitHub refused to start it: {code(refusal.message)}"
        return
    else:
        fleet = dispatch.label_type or "the default runners"
        where = f" on {fleet}" if dispatch.uses_fleet else ""
        situation.audit("dispatch", f"Dispatched {dispatch.workflow}{where}")
        ctx.services.metrics.dispatch_delay.observe(ctx.clock.now() - dispatch.wished_at)
    work.look_again(search_due(dispatch, situation.now) or dispatch.sent_at + timing.WEBHOOK_LAG)


async def _request(work: Work, workflow: str, inputs: dict[str, str]) -> int | None:
    repo, ref = work.ctx.repo, work.situation.ref
    try:
        return await repo.dispatch(workflow, ref, inputs)
    except Refused as refusal:
        if "return_run_details" not in refusal.message:  # unknown to older Enterprise Servers
            raise
    return await repo.dispatch(workflow, ref, inputs, details=False)
