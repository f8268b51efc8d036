"""`/ci run`: starting workflows on request."""

from shunter import App, Call, Context, Pass
from shunter.ci.inbox import Denied, Start
from shunter.ci.rules.names import Selection
from shunter.ci.rules.requests import inputs_by_workflow, to_start
from shunter.ci.rules.watching import key_of
from shunter.markdown import code, listing, text
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State
from shunter_handlers import cancels, checks, dispatch, retries, stages

app = App()


@app.command("run", usage="[NAME…] [name=value…]")
async def run_command(call: Call, ctx: Context) -> None:
    """Starts what is named, or what is planned and has not passed"""
    workflows = [word for word in call.args if "=" not in word]
    pairs = [word.partition("=") for word in call.args if "=" in word]
    await call.pull.run(*workflows, inputs={name: value for name, _, value in pairs}, again=True)


def start(ci: Pass, request: Start) -> list[str]:
    """Returns the keys of the tracked runs that will start."""
    names, selections = _named(ci, request)
    workflows = list(
        dict.fromkeys([*names, *(each.result.tracked.workflow for each in selections)])
    )
    inputs = inputs_by_workflow(request, workflows, ci.config)
    watched = {
        each.workflow: key_of(ci.change, each) for each in ci.plan.workflows if not each.dispatched
    }
    by_key = {each.key: each for each in ci.tracked}
    # The workflow, its run, whether it is Shunter's to dispatch, and the parts that were named.
    wanted: list[tuple[str, TrackedRun | None, bool, tuple[str, ...]]] = [
        (name, by_key.get(watched.get(name, name)), name not in watched, ()) for name in names
    ]
    for each in selections:
        run = each.result.tracked
        wanted.append((run.workflow, run, run.dispatched, () if request.inputs else each.parts))
    started = []
    for workflow, tracked, is_ours, parts in wanted:
        if is_ours and not parts:
            is_named = workflow in names and request.patterns
            given = inputs[workflow] if is_named or request.inputs else None
            dispatch.add_to_plan(ci, workflow, request.who, given)
            if is_named and request.origin:
                stages.start_early(ci, workflow)
            if _dispatch(ci, workflow, tracked, again=request.again):
                started.append(workflow)
        elif tracked is not None and tracked.finished and request.again:
            retries.add(ci, tracked, failed_only=False, parts=parts, origin=request.origin)
            started.append(tracked.key)
    if started:
        ci.audit("command", f"Run {', '.join(workflows)}", request.who)
    elif request.origin is not None:
        later = (tracked for _, tracked, _, _ in wanted if tracked and tracked.after)
        raise Denied(_why_nothing(workflows, next(later, wanted[0][1])))
    return started


def _named(ci: Pass, request: Start) -> tuple[list[str], list[Selection]]:
    if request.patterns:
        matches = ci.test.inputs.matches if ci.test.inputs else ()
        return to_start(request.patterns, matches, ci.config, ci.verdict)
    unpassed = (each.tracked for each in ci.verdict.results if each.state is not State.PASSED)
    if workflows := [each.workflow for each in unpassed if each.awaited]:
        return list(dict.fromkeys(workflows)), []
    if blocker := checks.blocker_of(ci):
        raise Denied(f"There is nothing to start yet. `CI` says: {text(blocker.title)}.")
    raise Denied("Everything planned has passed. `/ci run all` runs it again, or name a workflow.")


def _why_nothing(workflows: list[str], first: TrackedRun | None) -> str:
    if first is not None and first.after:
        return f"{code(first.workflow)} {first.waiting}."
    if first is not None and (first.run or first.dispatched):
        return f"There is nothing to start: {listing(workflows)} is already under way."
    cause = (first.obstacle or first.waiting) if first else "it is left out of the verdict"
    return f"Only GitHub can start {code(workflows[0])}: {cause}."


def _dispatch(ci: Pass, workflow: str, tracked: TrackedRun | None, *, again: bool) -> bool:
    """Whether a run of it is now to come."""
    sent, was_cancelled = ci.test.dispatches.get(workflow), workflow in ci.test.user_cancels
    if again:
        cancels.lift(ci, workflow)
    if workflow in ci.test.stage_waits:
        return was_cancelled and again
    if sent is None:
        return True
    over = was_cancelled or bool(
        tracked and (tracked.finished or tracked.obstacle or tracked.stuck)
    )
    if (over and again) or sent.overrides != ci.test.requested_inputs.get(workflow, {}):
        dispatch.renew(ci, workflow)
        return True
    return sent.run_id is None
