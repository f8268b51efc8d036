"""Which runs a request means. Each function raises `Denied` with the reply if it is none."""

from collections.abc import Callable, Sequence

from shunter.ci.inbox import Cancel, Denied, Retry, Start
from shunter.ci.rules.names import Selection, joined, meanings, names_in, unknown_name
from shunter.ci.rules.plan import matches_workflow
from shunter.ci.state import WorkflowMatch
from shunter.config import Config
from shunter.markdown import code, listing
from shunter.problems import nearest
from shunter.results.checks import platform_check
from shunter.results.verdict import Verdict


def to_start(
    words: Sequence[str], matches: Sequence[WorkflowMatch], config: Config, verdict: Verdict
) -> tuple[list[str], list[Selection]]:
    """The workflows that the words name, and the runs that they name in another way."""
    workflows, selections = [], []
    for name in names_in(words, verdict):
        named = [each for each in matches if matches_workflow(name, each.workflow, each.name)]
        if able := [each.workflow for each in named if each.mode != "never"]:
            workflows += able
        elif found := meanings(name, verdict.results, verdict):
            selections += found[0]
        elif named:
            workflow, reason = named[0].workflow, named[0].reason
            if not reason and workflow in config.workflows:
                reason = "the config gained it after this commit was planned. Push again"
            reason = reason or "the config does not list it"
            raise Denied(f"{code(workflow)} cannot be started: {reason}.")
        else:
            known = [each.workflow for each in matches if each.mode != "never"]
            raise unknown_name("run", name, known, verdict)
    others = [each for each in joined(selections) if each.result.tracked.workflow not in workflows]
    return list(dict.fromkeys(workflows)), others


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


def named_runs(
    request: Retry | Cancel,
    verdict: Verdict,
    *,
    shares_branch: bool,
    prefer: Callable[[Selection], bool] = lambda _: True,
) -> list[Selection]:
    """Of a name's meanings, the first with something to `prefer` counts."""
    results = list(verdict.results)
    if request.origin and request.origin.as_guest:
        # Anyone can open a pull request for any commit, and that makes none of its runs theirs.
        results = [
            each
            for each in results
            if each.tracked.dispatched
            or (each.tracked.key.startswith("pull_request:") and not shares_branch)
        ]
    selections = [] if request.patterns else [Selection(each) for each in results]
    for name in names_in(request.patterns, verdict):
        if not (found := meanings(name, results, verdict)):
            command = "retry" if isinstance(request, Retry) else "cancel"
            raise unknown_name(command, name, [each.tracked.workflow for each in results], verdict)
        selections += next((each for each in found if any(map(prefer, each))), found[0])
    for check in (platform_check(each.name) for each in verdict.platforms):
        if isinstance(request, Retry) and request.check == check:
            found = meanings(check, [each.result for each in joined(selections)], verdict)
            return found[-1] if found else []
    return joined(selections)
