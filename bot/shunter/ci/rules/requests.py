"""Which workflows a request means. Each function raises `Denied` with the reply if it is none."""

from collections.abc import Sequence

from shunter.ci.inbox import Cancel, Denied, Retry, Start
from shunter.ci.rules.plan import matches_workflow
from shunter.ci.state import WorkflowMatch
from shunter.config import Config
from shunter.markdown import code, listing
from shunter.problems import nearest
from shunter.results.checks import platform_check
from shunter.results.verdict import Verdict, WorkflowResult


def to_start(
    patterns: Sequence[str], matches: Sequence[WorkflowMatch], config: Config
) -> list[str]:
    able = [each.workflow for each in matches if each.mode != "never"]
    workflows = []
    for pattern in patterns:
        named = [each for each in matches if matches_workflow(pattern, each.workflow, each.name)]
        if not named:
            raise _no_such_workflow("run", pattern, able)
        if all(each.mode == "never" for each in named):
            workflow, reason = named[0].workflow, named[0].reason
            if not reason and workflow in config.workflows:
                reason = "the config gained it after this commit was planned. Push again"
            reason = reason or "the config does not list it"
            raise Denied(f"{code(workflow)} cannot be started: {reason}.")
        workflows += [each.workflow for each in named if each.mode != "never"]
    return list(dict.fromkeys(workflows))


def inputs_by_workflow(
    request: Start, workflows: Sequence[str], config: Config
) -> dict[str, dict[str, str]]:
    """A handler may set any input. A person may set those that the config opens to commands."""
    if request.origin is None:
        return {workflow: dict(request.inputs) for workflow in workflows}
    listed = config.workflows
    opened = {name: listed[name].command_inputs if name in listed else () for name in workflows}
    known = sorted({name for names in opened.values() for name in names})
    for name, _ in request.inputs:
        if name not in known:
            guess = nearest(name, known)
            remedy = f"Open to commands: {listing(known)}." if known else "None is."
            remedy = f"Did you mean {code(guess)}?" if guess else remedy
            raise Denied(f"The input {code(name, 60)} is not open to commands. {remedy}")
    return {
        workflow: {name: value for name, value in request.inputs if name in opened[workflow]}
        for workflow in workflows
    }


def named_results(
    request: Retry | Cancel, verdict: Verdict, *, shares_branch: bool
) -> list[WorkflowResult]:
    results = list(verdict.results)
    if request.origin and request.origin.as_guest:
        # Anyone can open a pull request for any commit, and that makes none of its runs theirs.
        results = [
            each
            for each in results
            if each.tracked.dispatched
            or (each.tracked.key.startswith("pull_request:") and not shares_branch)
        ]
    keys: set[str] = set()
    for pattern in request.patterns:
        runs = (each.tracked for each in results)
        named = {each.key for each in runs if matches_workflow(pattern, each.workflow, each.name)}
        if not named:
            command = "retry" if isinstance(request, Retry) else "cancel"
            raise _no_such_workflow(command, pattern, [each.tracked.workflow for each in results])
        keys |= named
    return [each for each in results if not request.patterns or each.tracked.key in keys]


def behind_check(
    check: str | None, results: list[WorkflowResult], verdict: Verdict
) -> list[WorkflowResult]:
    """For a platform's check, the runs that failed on it, or else all that have jobs on it."""
    for platform in verdict.platforms:
        if check == platform_check(platform.name):
            failed = {failure.job.run_id for failure in platform.failures}
            keys = {each.tracked.key for each in platform.results}
            own = [each for each in results if each.tracked.key in keys]
            return [
                each for each in own if each.tracked.run and each.tracked.run.id in failed
            ] or own
    return results


def _no_such_workflow(command: str, pattern: str, known: list[str]) -> Denied:
    stems = {name.rpartition(".")[0]: name for name in known}
    if guess := nearest(pattern.removesuffix(".yml").removesuffix(".yaml"), stems):
        remedy = f"Did you mean {code(f'/ci {command} {stems[guess]}')}?"
    else:
        remedy = f"Choose from {listing(known, 20)}." if known else "There is none to choose."
    return Denied(f"No workflow here matches {code(pattern, 80)}. {remedy}")
