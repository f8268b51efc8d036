"""Shunter's features, one module each, and the order of their steps.

A webhook only leaves a note and wakes its lane. Then one pass takes the pull request, merge group
or push through the steps below, and the commit's lane writes the checks (`check_runs`).
"""

from shunter import App, Context, Wake
from shunter_handlers import (
    branch,
    cancels,
    check_runs,
    checks,
    commands,
    conditions,
    cost,
    dashboard,
    dispatch,
    evidence,
    extends,
    failover,
    fleet_health,
    installations,
    manual_runs,
    merge_queue,
    outages,
    plan,
    polled_events,
    pull_requests,
    redelivery,
    retries,
    rollout,
    routing,
    runners,
    runs,
    stages,
    sweep,
    trail,
    triggers,
    trunk_variable,
    trust,
    validation,
)

app = App()

app.steps(
    # Read what has changed. The first error ends the phase.
    observe=[
        pull_requests.read,
        dispatch.find_runs,
        plan.read,
        runs.read,
        conditions.read,
        evidence.read,
        polled_events.announce,
    ],
    # Work out what should run. Only after `observe` has succeeded.
    decide=[
        trust.check,
        commands.apply,
        runners.choose,
        dispatch.follow_plan,
        triggers.dispatch_again,
        conditions.dispatch_again,
        stages.cancel_on_failure,
        retries.choose,
        stages.hold,
        failover.route,
    ],
    # Stop what should not run, whatever has failed so far.
    stop=[commands.apply_urgent, cancels.send, branch.delete],
    # Start what should. Only after `observe` and `decide` have succeeded.
    start=[routing.answer, trust.release_runs, retries.rerun, dispatch.send, validation.check],
    # Always: a green check that no longer holds must be taken back.
    report=[
        checks.confirm,
        checks.report,
        commands.reply,
        failover.count_experiments,
        evidence.explain,
    ],
)


@app.on(Wake, "pr", "commit", stored_as="shunter_handlers.timers.reconcile")
async def make_pass(event: Wake, ctx: Context) -> None:
    await ctx.ci.reconcile()


# Their webhooks, commands and timers. `/ci help` lists commands in this order.
for feature in (
    installations,
    redelivery,
    pull_requests,
    merge_queue,
    runs,
    polled_events,
    rollout,
    manual_runs,
    retries,
    cancels,
    trust,
    runners,
    routing,
    checks,
    commands,
    check_runs,
    sweep,
    extends,
    fleet_health,
    trunk_variable,
    outages,
    cost,
    trail,
    dashboard,
):
    app.load(feature)


def register(other: App) -> None:
    other.include(app)
