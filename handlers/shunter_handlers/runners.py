"""Runs the determinator, which picks a fleet for each workflow that is dispatched."""

from shunter import App, Call, Context, Pass, Refusal
from shunter.ci.inbox import ChooseRunners
from shunter.ci.rules import fleets
from shunter.ci.state import Diversion
from shunter.runners import Choice, choices_from_labels, decide
from shunter_handlers import dispatch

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
    test, config = ci.test, ci.planned_config
    assert test.inputs is not None
    # `/ci runners` replaces the labels until `auto`.
    by_label = choices_from_labels(ci.change.labels, config.runners.labels)
    choices = (ci.state.runners,) if ci.state.runners else by_label
    changed = choices != test.choices
    if changed:
        if any(each.uses_fleet for each in test.dispatches.values()):
            ci.require("runs")  # a run that has ended unheard of must not be restarted
        test.choices = choices
        forget(ci)
    for planned in ci.plan.dispatched:
        if (workflow := planned.workflow) not in test.fleets:
            repository, rules = ci.ctx.repository.full_name, ci.ctx.services.app.runner_rules
            request = fleets.determinator_request(planned, ci.change, test, config, repository)
            decision = decide(test.inputs.rollout, request, config.runners.naming, rules)
            test.fleets[workflow] = decision
            diversion = test.diversions.get(workflow)
            if diversion and not decision.chosen and decision.label_type == diversion.source:
                divert(ci, workflow, diversion)
    if changed:
        _restart_unfinished(ci)


def forget(ci: Pass) -> None:
    """Have every fleet decided again."""
    ci.test.fleets = {}


def divert(ci: Pass, workflow: str, diversion: Diversion) -> str:
    """Put the workflow on failover's fleet. Returns the reason, in plain text."""
    test = ci.test
    test.diversions[workflow] = diversion
    test.fleets[workflow] = fleets.diverted(
        test.fleets[workflow], diversion, fleets.experiments_of(test), ci.planned_config.runners
    )
    return test.fleets[workflow].reasons[0]


def _restart_unfinished(ci: Pass) -> None:
    test = ci.test
    for workflow, sent in list(test.dispatches.items()):
        run = ci.facts.runs.get(sent.run_id or 0)
        over = sent.obstacle or workflow in test.user_cancels or (run is not None and run.finished)
        if not over and fleets.on_other_fleet(sent, test.fleets.get(workflow)):
            dispatch.renew(ci, workflow)
            label_type = test.fleets[workflow].label_type or "the default runners"
            ci.audit("fleet", f"Restarting {workflow} on {label_type}")
