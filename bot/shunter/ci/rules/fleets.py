"""What the determinator is asked, and how its decision relates to a dispatch."""

from collections.abc import Sequence
from dataclasses import replace

from shunter.ci.inbox import Denied
from shunter.ci.rules.plan import PlannedWorkflow
from shunter.ci.state import Change, Dispatch, Diversion, HeadTest
from shunter.config import Config, RunnersConfig
from shunter.markdown import code, listing
from shunter.problems import nearest
from shunter.runners import Choice, Decision, Request

_NAMED_LABELS = 5
_DIVERTED = {
    "moved": "Failover moved it off {source} and cancelled its run there, "
    "because no runner picked up {labels}.",
    "starved": "Failover kept it off {source}, because {labels} had been starved of runners.",
    "recovering": "Failover kept it off {source}, because traffic to {labels} is still returning "
    "after an outage.",
}


def determinator_request(
    planned: PlannedWorkflow, change: Change, test: HeadTest, config: Config, repository: str
) -> Request:
    listed = config.workflows[planned.workflow]
    return Request(
        repository=repository,
        pr=change.number,
        actor=test.inputs.actor if test.inputs else "",
        author=change.author,
        branch=change.branch,
        fork=change.fork,
        canary=config.runners.canary,
        workflow=planned.name or planned.workflow,
        workflow_file=planned.workflow,
        only=listed.eligible_experiments,
        without=listed.opt_out_experiments,
        choices=test.choices,
    )


def experiments_of(test: HeadTest) -> list[str]:
    return [each.name for each in test.inputs.rollout.experiments] if test.inputs else []


def check_choice(choice: Choice, declared: Sequence[str], runners: RunnersConfig) -> None:
    """Raises `Denied` unless `/ci runners` names known experiments, each one way."""
    known = {
        *declared,
        *(name for s in runners.labels.values() for name in Choice(s, "").experiments),
    }
    for name in choice.experiments:
        if choice.asks_for(name) and choice.refuses(name):
            raise Denied(f"That turns {code(name)} both on and off. Choose one.")
    unknown = [name for name in choice.experiments if name not in known]
    if unknown or not choice.valid:
        word = unknown[0] if unknown else choice.spec
        forms = [*sorted(known), *(f"-{name}" for name in sorted(known)), "auto"]
        guess = nearest(word, forms)
        remedy = f"Did you mean {code('/ci runners ' + guess)}?" if guess else ""
        remedy = remedy or f"Choose from {listing(forms, 20)}."
        raise Denied(f"{code(word, 60)} is not a runner experiment. {remedy}")


def diverted(
    decision: Decision, diversion: Diversion, declared: Sequence[str], runners: RunnersConfig
) -> Decision:
    """The decision with failover's fleet in place of its own. Its first reason says why."""
    labels = ", ".join(diversion.labels[:_NAMED_LABELS])
    if len(diversion.labels) > _NAMED_LABELS:
        labels += f" and {len(diversion.labels) - _NAMED_LABELS} more"
    source = f"the {diversion.source or 'default'} runners"
    reason = _DIVERTED[diversion.cause].format(source=source, labels=labels)
    return replace(
        decision,
        label_type=diversion.target,
        experiments=tuple(
            name
            for name in declared
            if runners.naming.prefix([name], runners.canary) == diversion.target
        ),
        reasons=(reason, "Chosen first:", *decision.reasons),
    )


def on_other_fleet(dispatch: Dispatch, decision: Decision | None) -> bool:
    """Whether sending it now would put it on other runners than it was sent to."""
    return (
        dispatch.uses_fleet and decision is not None and decision.label_type != dispatch.label_type
    )


def known_prefixes(runners: RunnersConfig, test: HeadTest) -> tuple[str, ...]:
    """Every fleet prefix that a job's name could hold."""
    naming = runners.naming
    names = [*experiments_of(test), naming.fleet, naming.canary_fleet]
    prefixes = {name + naming.separator for name in names} | {naming.default_prefix}
    prefixes |= {dispatch.label_type for dispatch in test.dispatches.values()}
    prefixes |= {diversion.source for diversion in test.diversions.values()}
    return tuple(sorted(prefixes - {""}))


def fleet_name(label_type: str) -> str:
    return f"{code(label_type)} runners" if label_type else "the default runners"
