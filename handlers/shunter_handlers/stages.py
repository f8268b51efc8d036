"""Spending runners only where they count: `after`, and `cancel_on_failure`."""

from collections.abc import Sequence

from shunter import Pass
from shunter.ci.rules import stages
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import WorkflowResult
from shunter_handlers import cancels, dispatch, retries


async def hold(ci: Pass) -> None:
    """Note for the gate what each later stage waits for. One that has started waits no more."""
    test, listed = ci.test, ci.planned_config.workflows
    planned = [each.workflow for each in ci.plan.dispatched if listed[each.workflow].after]
    sent = [name for name, each in test.dispatches.items() if each.sends]
    test.stages_begun = [name for name in planned if name in test.stages_begun or name in sent]
    for workflow in test.stage_waits.keys() - planned:
        _release(ci, workflow)
    # In the order of the stages, so that a failure shows on all that follow it.
    for workflow in (name for name in ci.planned_config.in_stage_order if name in planned):
        after = () if workflow in test.stages_begun else listed[workflow].after
        if wait := stages.stage_wait(after, ci.verdict.results, _expected(ci, after)):
            test.stage_waits[workflow] = wait
        elif workflow in test.stage_waits:
            _release(ci, workflow)


def start_early(ci: Pass, workflow: str) -> None:
    if workflow not in ci.test.stages_begun:
        ci.test.stages_begun.append(workflow)
    _release(ci, workflow)


async def cancel_on_failure(ci: Pass) -> None:
    """Cancel the other runs once for each failure, so what a person then starts is left alone."""
    test, named = ci.test, ci.config.cancel_on_failure
    results = ci.verdict.results if named or test.cancelled_for else ()
    if not any(stages.still_stands(each, test.cancelled_for) for each in results):
        _resume(ci, results)
    causes = [
        each.tracked
        for each in results
        if each.tracked.workflow in named and stages.has_failed_for_good(each)
        if stages.attempt_of(each.tracked) not in test.cancelled_for
    ]
    if not causes or test.override or ci.change.kind == "push":
        return
    ci.require("change", "head", "reruns")
    victims = stages.to_cancel(_others(ci, causes), causes)
    test.cancelled_for += filter(None, map(stages.attempt_of, causes))
    reason = f"because {causes[0].workflow} failed"
    for tracked in victims:
        cancels.hold(ci, tracked, f"Shunter, {reason}", automatic=True)
        ci.audit("cancel", f"Cancelling {tracked.workflow}, {reason}")


def _expected(ci: Pass, after: Sequence[str]) -> list[str]:
    """Those that GitHub may be about to start, though the plan cannot count on it."""
    known = {each.workflow for each in ci.tracked} | ci.planned_config.workflows.keys()
    unsure = [name for name in after if name not in known and not ci.config.ignores(name)]
    if not unsure or not (ci.test.inputs and ci.test.inputs.expects_more):
        return []
    if not ci.is_due(ci.test.confirm_after):
        ci.wake_at(ci.test.confirm_after)
        return unsure
    if ci.test.listed_at < ci.test.confirm_after:
        ci.require("head")
    return []


def _release(ci: Pass, workflow: str) -> None:
    if ci.test.stage_waits.pop(workflow, None):
        dispatch.restart_clock(ci, workflow)


def _others(ci: Pass, causes: Sequence[TrackedRun]) -> list[TrackedRun]:
    spared = {each.key for each in causes}
    busy = (each.tracked for each in ci.verdict.results if stages.would_use_runners(each))
    others = [each for each in busy if each.key not in spared]
    # Anyone can open a pull request from a branch of the repository, and make its lint fail.
    pushes = not ci.change.fork and ci.change.branch != ci.ctx.repository.default_branch
    if pushes and any(each.key.startswith("push:") for each in others):
        ci.require("trust")
    pushes, shared = pushes and ci.cleared, ci.facts.shares_branch
    return [
        each
        for each in others
        if stages.is_own(each, ci.change, shares_branch=shared, pushes=pushes)
    ]


def _resume(ci: Pass, results: Sequence[WorkflowResult]) -> None:
    """The failure is being retried, by whatever means, or has been excused."""
    for tracked in (each.tracked for each in results):
        cancel = ci.test.user_cancels.get(tracked.key)
        if tracked.cancelled_by and cancel and cancel.automatic:
            ci.audit("retry", f"Resuming {tracked.workflow}")
            retries.add(ci, tracked)
