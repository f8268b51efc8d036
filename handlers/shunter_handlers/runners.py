"""Runs the determinator, which picks a fleet for each dispatched or routed workflow."""

from shunter import App, Call, Context, Pass, Refusal
from shunter.ci.inbox import ChooseRunners
from shunter.ci.rules import fleets
from shunter.ci.rules.routing import pusher_unknown
from shunter.ci.state import Diversion
from shunter.fleet.trunk import naming_for
from shunter.runners import Choice, Request, choices_from_labels, decide
from shunter_handlers import dispatch, run_pools

app = App()


@app.command("runners", usage="EXP|-EXP|auto")
async def runners_command(call: Call, ctx: Context) -> None:
    """Picks the fleet for this pull request, in place of its labels"""
    if not call.args:
        raise Refusal("Name an experiment: `/ci runners EXP`, `/ci runners -EXP` or `auto`.")
    spec = ",".join(call.args)
    await call.pull.choose_runners(None if spec.lower() == "auto" else spec)


def set_choice(ci: Pass, request: ChooseRunners) -> None:
    choice = None
    if request.spec is not None:
        choice = Choice(request.spec, f"the command by {request.who}")
        fleets.check_choice(choice, fleets.experiments_of(ci.test), ci.planned_config.runners)
    ci.state.runners = choice
    ci.audit("command", f"Runners {request.spec or 'auto'}", request.who)
    ci.reply(request.origin, "done")


async def choose(ci: Pass) -> None:
    """Decide once per plan, and again only when a label or a command changes the choice."""
    test, change, runners = ci.test, ci.change, ci.planned_config.runners
    assert test.inputs is not None
    # `/ci runners` replaces the labels until `auto`.
    by_label = choices_from_labels(change.labels, runners.labels)
    choices = (ci.state.runners,) if ci.state.runners else by_label
    if choices != test.choices:
        if any(each.uses_fleet for each in test.dispatches.values()):
            ci.require("runs")  # a run that has ended unheard of must not be restarted
        test.choices, test.choice_pending = choices, True
        forget(ci)
    asking, naming = requests(ci), runners.naming
    if change.kind == "push":
        naming = naming_for(runners, change.branch, ci.ctx.repository.default_branch)
    for route in ci.routes:
        if route.key not in asking:
            test.fleets.pop(route.key, None)
    for key, request in asking.items():
        if key not in test.fleets:
            decision = decide(
                test.inputs.rollout, request, naming, ci.ctx.services.app.runner_rules
            )
            test.fleets[key] = decision
            diversion = test.diversions.get(key)
            if diversion and not decision.chosen and fleets.name_of(decision) == diversion.source:
                divert(ci, key, diversion)
    if test.choice_pending:
        await _restart_unfinished(ci)
        test.choice_pending = False


def requests(ci: Pass) -> dict[str, Request]:
    """What the determinator is asked, by key. A stranger's routed runs get the default runners."""
    config, test, change = ci.planned_config, ci.test, ci.change
    asked = {
        each.workflow: (each.workflow, fleets.question_of(config.workflows[each.workflow]))
        for each in ci.plan.dispatched
    }
    if ci.cleared and not pusher_unknown(test, ci.head_seen is not None, ci.now):
        asked |= {route.key: (route.workflow, route.question) for route in ci.routes}
    repository, canary = ci.ctx.repository.full_name, config.runners.canary
    return {
        key: fleets.determinator_request(workflow, question, change, test, repository, canary)
        for key, (workflow, question) in asked.items()
    }


def forget(ci: Pass) -> None:
    """Have every fleet decided again."""
    ci.test.fleets = {}


def divert(ci: Pass, key: str, diversion: Diversion) -> str:
    """Put the tracked run on failover's fleet. Returns the reason, in plain text."""
    test, target = ci.test, ci.fleet(diversion.target)
    declared, runners = fleets.experiments_of(test), ci.planned_config.runners
    test.diversions[key] = diversion
    test.fleets[key] = fleets.diverted(test.fleets[key], diversion, target, declared, runners)
    return test.fleets[key].reasons[0]


async def _restart_unfinished(ci: Pass) -> None:
    test = ci.test
    for workflow, sent in list(test.dispatches.items()):
        run, decision = ci.facts.runs.get(sent.run_id or 0), test.fleets.get(workflow)
        over = sent.obstacle or workflow in test.user_cancels or (run is not None and run.finished)
        if over or decision is None or not fleets.on_other_fleet(sent, decision):
            continue
        name = fleets.name_of(decision)
        if decision.label_type == sent.label_type:
            move = await run_pools.transfer(ci, workflow, sent.fleet, name)
            if not move.needs.differs:  # neither table has a row for any of its jobs
                sent.table = decision.table
                continue
        dispatch.renew(ci, workflow)
        ci.audit("fleet", f"Restarting {workflow} on {name or 'the default runners'}")
