"""What the table of actions means for a step, and what follows for an action that it lacks."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from shunter.migrate.actions import Action, known_action
from shunter.migrate.flow import Flow, Origin, Scope, text_reads
from shunter.migrate.meaning import meaning, never_runs
from shunter.migrate.repository import Reach, Unread
from shunter.migrate.scenarios import PULL_REQUEST, Scenario
from shunter.migrate.sources import PlacedStep, Role, Site, Source
from shunter.migrate.text.literals import as_expression
from shunter.problems import Problem
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import parse

Contexts = Mapping[str, object]

_FILLS_WORKSPACE = re.compile(r"checkout|download|\bgit\b")
_ROUTE_IT = "Leave the workflow to GitHub, or move this job to a workflow of its own."


def action_of(step: PlacedStep) -> Action:
    found = known_action(step.action)
    return found[1] if found else Action()


def missing_inputs(step: PlacedStep, contexts: Contexts) -> dict[str, str]:
    """The values to put under `with`, so that the action does without the event."""
    action, passed = action_of(step), passed_inputs(step.node)
    given = {name.lower(): name for name in passed}
    missing = {name: value for name, value in action.defaults.items() if name not in given}
    for name, fitting in action.forced.items():
        written = as_expression(passed[given[name]]) if name in given else "''"
        value, *wanted = (meaning(parse(each), contexts, Role.TEXT) for each in (written, *fitting))
        if value in wanted:
            continue
        if name in given:
            missing[given[name]] = for_pull_requests(fitting[0], passed[given[name]])
        else:
            missing[name] = fitting[0]
    return {name: "${{ " + value + " }}" for name, value in missing.items()}


def for_pull_requests(expression: str, otherwise: object) -> str:
    return f"github.event_name == 'pull_request' && {expression} || {as_expression(otherwise)}"


def earlier_checkout(source: Source, step: PlacedStep, contexts: Contexts) -> PlacedStep | None:
    """The step that gives this one a repository to work in."""
    passed = passed_inputs(step.node)
    folder = str(passed.get("working-directory") or passed.get("path") or ".")
    for earlier in _steps_before(source, step, contexts):
        path = str(passed_inputs(earlier.node).get("path") or ".")
        if "checkout" in earlier.action and (path == "." or path in folder):
            return earlier
    return None


def lacks_checkout(source: Source, step: PlacedStep, contexts: Contexts) -> bool:
    # A local action is only found in a checkout.
    is_needed = action_of(step).needs_checkout and source.workflow is not None
    return is_needed and earlier_checkout(source, step, contexts) is None


def can_add_checkout(source: Source, step: PlacedStep, contexts: Contexts) -> bool:
    """A checkout empties the workspace, so nothing may be there yet."""
    earlier = (f"{s.action} {s.node.get('run')}" for s in _steps_before(source, step, contexts))
    return "parallel" not in step.path and not any(map(_FILLS_WORKSPACE.search, earlier))


def _steps_before(source: Source, step: PlacedStep, contexts: Contexts) -> Iterator[PlacedStep]:
    for earlier in Scope.around(source, step.path).steps:
        if earlier is step:
            return
        if not never_runs(earlier.guards, contexts):
            yield earlier


def action_obstacles(reach: Reach, scenario: Scenario) -> Iterator[Problem]:
    for source in reach.sources.values():
        contexts = scenario.before.contexts(reach.workflow, source)
        for step in source.steps:
            if action_of(step) == Action() or never_runs(step.guards, contexts):
                continue
            if found := _obstacle(source, step, contexts, scenario.origin == PULL_REQUEST):
                cause, remedy = found
                line = step.node.line_of("uses")
                yield Problem(source.path, line, f"`{step.action}` {cause}.", remedy)
    for use, site in deciders(reach, scenario):
        if leaves_workflow(use, site):
            cause = f"`{use.name}` decides what runs, and may need the pull request event."
            remedy = "If it does not, or you pass it what it needs, convert it with --only."
            yield Problem(use.path, use.line, cause, remedy)


def leaves_workflow(use: Unread, site: Site) -> bool:
    """Otherwise a warning does: the user has the action's code, or a wrong answer is loud."""
    is_matrix_from_workflow = "/.github/workflows/" in use.name and site.role is not Role.CONDITION
    return use.why != "not in this checkout" and not is_matrix_from_workflow


def _obstacle(
    source: Source, step: PlacedStep, contexts: Contexts, of_pull_request: bool
) -> tuple[str, str] | None:
    action, passed = action_of(step), passed_inputs(step.node)
    is_on = any(str(passed.get(name, False)).lower() != "false" for name in action.only_with)
    if action.obstacle and (is_on or not action.only_with):
        return action.obstacle, _ROUTE_IT
    if of_pull_request and (missing := missing_inputs(step, contexts)):
        name, value = next(iter(missing.items()))
        return "needs an input in a dispatched run", f"Give it `{name}: {value}`."
    if of_pull_request and lacks_checkout(source, step, contexts):
        return "needs git in a dispatched run", "Check the repository out before it."
    return None


def deciders(reach: Reach, scenario: Scenario) -> Iterator[tuple[Unread, Site]]:
    """Unknown actions and workflows whose outputs reach a condition or a matrix, with that.

    `cache-hit` does not count: at worst something is built again.
    """
    unknown = {(use.path, use.line): use for use in reach.unread if not known_action(use.name)}
    if not unknown:
        return
    flow, seen = Flow(reach), set[Origin]()
    contexts = cache(lambda source: scenario.before.contexts(reach.workflow, source))
    sites = [(source, site) for source in reach.sources.values() for site in source.kept_sites]
    conditions = [(source, site) for source, site in sites if site.role is Role.CONDITION]
    matrices = [(source, site) for source, site in sites if site.path[2:3] == ("strategy",)]
    for source, site in (*conditions, *matrices):
        is_condition = site.role is Role.CONDITION
        start = [read for read in text_reads(site.text, is_condition) if read[0] != "github"]
        if not start or never_runs((*site.guards, *[site.text] * is_condition), contexts(source)):
            continue
        for origin in flow.upstream(
            Scope.around(source, site.path), start, seen, through_steps=True
        ):
            holder = origin.scope.source
            use = unknown.get((holder.path, holder.line_at(origin.path, "uses") or 0))
            if not use or origin.name in (None, "cache-hit"):
                continue
            if not never_runs(holder.guards_at(origin.path), contexts(holder)):
                yield use, site
