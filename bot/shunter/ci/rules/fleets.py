"""What the determinator is asked, and how its decision relates to a dispatch."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from shunter.ci.inbox import Denied
from shunter.ci.state import Change, Dispatch, Diversion, HeadTest
from shunter.config import RunnersConfig, WorkflowConfig
from shunter.fleet.fleets import JOINER, Fleet, fleet_name
from shunter.fleet.routing import Question
from shunter.markdown import code, listing
from shunter.problems import nearest
from shunter.runners import Choice, Decision, Request, Rollout

_NAMED_LABELS = 5
_DIVERTED = {
    "moved": "Failover moved it off {source} and cancelled its run there, "
    "because no runner picked up {labels}.",
    "starved": "Failover kept it off {source}, because {labels} had been starved of runners.",
    "recovering": "Failover kept it off {source}, because traffic to {labels} is still returning "
    "after an outage.",
}


def determinator_request(
    workflow: str, question: Question, change: Change, test: HeadTest, repository: str, canary: bool
) -> Request:
    matches = test.inputs.matches if test.inputs else ()
    return Request(
        repository=repository,
        pr=change.number,
        actor=test.inputs.actor if test.inputs else "",
        author=change.author,
        branch=change.branch,
        commit=change.head,
        fork=change.fork,
        canary=canary,
        workflow=next((each.name for each in matches if each.workflow == workflow), "") or workflow,
        workflow_file=workflow,
        only=question.eligible,
        without=question.opted_out,
        choices=test.choices,
    )


def question_of(listed: WorkflowConfig) -> Question:
    return Question(",".join(listed.eligible_experiments), ",".join(listed.opt_out_experiments))


def name_of(decision: Decision) -> str:
    return fleet_name(decision.label_type, decision.table)


def experiments_in(fleet: Fleet, declared: Iterable[str], runners: RunnersConfig) -> list[str]:
    naming = runners.naming
    prefixed = (name for name in dict.fromkeys(declared) if name not in naming.tables)
    found = [name for name in prefixed if naming.prefix([name], runners.canary) == fleet.prefix]
    return [*found, fleet.table_name] if fleet.table_name else found


def rules_out(request: Request, fleet: Fleet, rollout: Rollout, runners: RunnersConfig) -> bool:
    """Whether the workflow's lists of experiments, or a label, keep it off that fleet."""
    known = (*(each.name for each in rollout.experiments), runners.naming.fleet, *request.without)
    return any(
        name in request.without
        or name not in (request.only or (name,))
        or any(choice.refuses(name) for choice in request.choices)
        for name in experiments_in(fleet, known, runners)
    )


def experiments_of(test: HeadTest) -> list[str]:
    return [each.name for each in test.inputs.rollout.experiments] if test.inputs else []


def check_choice(choice: Choice, declared: Sequence[str], runners: RunnersConfig) -> None:
    """Raises `Denied` unless `/ci runners` names known experiments, each one way."""
    known = {
        *declared,
        *runners.fleets,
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
    decision: Decision,
    diversion: Diversion,
    target: Fleet,
    declared: Sequence[str],
    runners: RunnersConfig,
) -> Decision:
    """The decision with failover's fleet in place of its own. Its first reason says why."""
    labels = ", ".join(diversion.labels[:_NAMED_LABELS])
    if len(diversion.labels) > _NAMED_LABELS:
        labels += f" and {len(diversion.labels) - _NAMED_LABELS} more"
    source = f"the {diversion.source or 'default'} runners"
    reason = _DIVERTED[diversion.cause].format(source=source, labels=labels)
    return replace(
        decision,
        label_type=target.prefix,
        table=target.table_name,
        experiments=tuple(experiments_in(target, declared, runners)),
        reasons=(reason, "Chosen first:", *decision.reasons),
    )


def on_other_fleet(dispatch: Dispatch, decision: Decision | None) -> bool:
    """Whether sending it now would put it on other runners than it was sent to."""
    return decision is not None and (
        (dispatch.takes_prefix and decision.label_type != dispatch.label_type)
        or (dispatch.takes_table and decision.table != dispatch.table)
    )


def known_prefixes(runners: RunnersConfig, test: HeadTest) -> tuple[str, ...]:
    """Every fleet prefix that a job's name could hold."""
    naming = runners.naming
    names = [*experiments_of(test), naming.fleet, naming.canary_fleet]
    prefixes = {name + naming.separator for name in names} | {naming.default_prefix}
    prefixes |= {dispatch.label_type for dispatch in test.dispatches.values()}
    prefixes |= {
        Fleet.named(each.source, runners.fleets).prefix for each in test.diversions.values()
    }
    return tuple(sorted(prefixes - {""}))


def fleet_text(name: str) -> str:
    parts = " and ".join(map(code, name.split(JOINER)))
    return f"{parts} runners" if name else "the default runners"
