"""What should run now, given the workflows that match, the labels and people's requests."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from shunter import globs
from shunter.ci.rules.triggers import types_of
from shunter.ci.state import Change, WorkflowMatch
from shunter.config import Config, WorkflowConfig
from shunter.markdown import code, listing, text


@dataclass(frozen=True, slots=True)
class PlannedWorkflow:
    workflow: str
    name: str
    dispatched: bool
    why: str = ""  # Markdown
    by_push: bool = False
    obstacle: str = ""  # Markdown


@dataclass(frozen=True, slots=True)
class Plan:
    workflows: tuple[PlannedWorkflow, ...] = ()
    left_out: tuple[tuple[str, str], ...] = ()  # workflow, and the reason in Markdown

    @property
    def dispatched(self) -> list[PlannedWorkflow]:
        return [each for each in self.workflows if each.dispatched]


def make_plan(
    matches: Sequence[WorkflowMatch],
    config: Config,
    change: Change,
    requested: Mapping[str, str],
    draft: bool,
    actions: Collection[str] = (),
) -> Plan:
    """Add what can change under one head: labels, events, the draft flag and people's requests."""
    workflows, left_out = [], []
    for match in matches:
        workflow = match.workflow
        listed = config.workflows.get(workflow)
        reason = match.reason
        if match.mode == "await":
            workflows.append(
                PlannedWorkflow(workflow, match.name, False, "", match.by_push, match.obstacle)
            )
            continue
        if listed is not None and match.mode != "never":
            label = _matching_label(listed, change.labels)
            runs_drafts = config.drafts if listed.drafts is None else listed.drafts
            happened = [each for each in types_of(listed) if each in actions]
            why = None
            if workflow in requested:
                why = f"asked for by {text(requested[workflow])}"
            elif match.mode == "dispatch" and (runs_drafts or not draft):
                why = ""
            elif match.by_event and (runs_drafts or not draft) and happened:
                why = f"on {listing(happened)}"
            elif label is not None:
                why = f"label {code(label)}"
            if why is not None:
                workflows.append(PlannedWorkflow(workflow, match.name, True, why))
                continue
            reason = _why_not(match, listed, change)
        if reason:
            left_out.append((workflow, reason))
    return Plan(tuple(workflows), tuple(left_out))


def unplanned(plan: Plan, planned: Config, newest: Config, change: Change) -> str:
    """In Markdown, a workflow that must run and that the plan lacks. Empty if there is none."""
    started = {each.workflow for each in plan.workflows}
    for workflow, listed in newest.workflows.items() if change.is_pull else ():
        label, before = _matching_label(listed, change.labels), planned.workflows.get(workflow)
        if workflow in started:
            continue
        if label is not None and not (before and _matching_label(before, [label])):
            return (
                f"The label {code(label)} starts {code(workflow)}, but the config gained that "
                "after this commit was planned. Push again, or close and reopen."
            )
        if workflow in newest.require and before and before.on.pull_request is None:
            return f"`require` lists {code(workflow)}: {dict(plan.left_out).get(workflow)}."
    return ""


def held_back_as_draft(plan: Plan, matches: Sequence[WorkflowMatch]) -> bool:
    planned = {each.workflow for each in plan.workflows}
    return any(each.mode == "dispatch" and each.workflow not in planned for each in matches)


def cares_about_label(config: Config, label: str) -> bool:
    return label.casefold() in map(str.casefold, config.runners.labels) or any(
        _matching_label(listed, [label]) for listed in config.workflows.values()
    )


def matches_workflow(pattern: str, workflow: str, name: str) -> bool:
    """People name a workflow by its file, with or without the ending, or by its `name`."""
    pattern = pattern.removeprefix(".github/workflows/").casefold()
    spellings = filter(None, (workflow, workflow.rpartition(".")[0], name))
    return any(
        pattern == spelling.casefold() or globs.matches(pattern, spelling.casefold())
        for spelling in spellings
    )


def _matching_label(listed: WorkflowConfig, labels: Sequence[str]) -> str | None:
    for label in labels:
        for pattern in map(str.casefold, listed.on.label):
            if label.casefold() == pattern or globs.matches(pattern, label.casefold()):
                return label
    return None


def _why_not(match: WorkflowMatch, listed: WorkflowConfig, change: Change) -> str:
    reasons = [match.reason] if match.reason else []
    if match.mode == "dispatch":
        reasons.append("it does not run on drafts")
    if listed.on.label and change.kind == "pull_request":
        reasons.append(f"the label {listing(list(listed.on.label))} would start it")
    return "; ".join(reasons) or f"it runs on {code('/ci run ' + match.workflow)}"
