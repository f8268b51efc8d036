"""What GitHub would start by itself, beside what Shunter dispatches."""

from collections.abc import Iterator

from shunter.config import Config, WorkflowConfig
from shunter.config.inputs import RUN_INPUT
from shunter.config.shapes import quote
from shunter.problems import Problem
from shunter.validate.lines import line_of
from shunter.workflows import Filters, Workflow

_BRANCH = "shunter/pr-1"
_CIFLOW = "ciflow/"
_COMMIT_ACTIVITIES = {"opened", "synchronize", "reopened"}


def double_starts(workflow: Workflow, listed: WorkflowConfig) -> Iterator[Problem]:
    """Triggers of a listed workflow that cover the same ground as its entry in the config."""
    for event, filters in workflow.triggers.items():
        line = line_of(workflow.raw, "on", event)
        remedy = f"Remove `{event}` here, or the workflow's entry from the config."
        cause = (
            f"GitHub starts this workflow on `{event}`, and the config has Shunter start it too."
        )
        if event in ("pull_request", "pull_request_target") and follows_commits(filters):
            if listed.on.pull_request is not None:
                yield Problem(workflow.path, line, cause, remedy)
            elif listed.on.label:
                yield Problem(workflow.path, line, cause, remedy, "warning")
        elif event == "merge_group" and listed.on.merge_group is not None:
            yield Problem(workflow.path, line, cause, remedy)
        elif event == "push" and (label := _label_with_tag(filters, listed)):
            cause = f"The label {quote(label)} and a tag of that name both start this workflow."
            remedy = "Remove the tag pattern, or stop the bot that pushes such tags."
            yield Problem(workflow.path, line, cause, remedy, "warning")


def never_started(workflow: Workflow) -> Iterator[Problem]:
    """For a workflow that the config does not list."""
    prepared = RUN_INPUT in (workflow.dispatch_inputs or ())
    if prepared and not {"pull_request", "pull_request_target"} & workflow.triggers.keys():
        cause = f"The workflow declares `{RUN_INPUT}`, but no pull request starts it."
        remedy = f"List {quote(workflow.file)} under `workflows` in the config."
        line = line_of(workflow.raw, "on", "workflow_dispatch", "inputs", RUN_INPUT)
        yield Problem(workflow.path, line, cause, remedy, "warning")


def fired_by_our_branches(workflow: Workflow, config: Config) -> Iterator[Problem]:
    """Triggers that see Shunter create, move and delete `shunter/pr-N`."""
    push = workflow.triggers.get("push")
    if push is not None and push.admits_branch(_BRANCH):
        cause = "This `push` trigger matches Shunter's `shunter/**` branches"
        if config.test == "head":
            cause += ", so it runs with secrets for every pull request that Shunter tests."
        else:
            cause += ", and only `[skip ci]` in their commits holds it back."
        remedy = (
            "Add `'!shunter/**'` at the end of `branches`."
            if push.branches is not None
            else "Add `shunter/**` to `branches-ignore`."
        )
        if push == Filters():
            remedy += " To keep running for tags, add `tags: ['**']` too."
        yield Problem(workflow.path, line_of(workflow.raw, "on", "push"), cause, remedy, "warning")

    guarded = all("shunter/" in str(job.get("if")) for job in workflow.jobs.values())
    for event in ("create", "delete"):
        if event in workflow.triggers and not guarded:
            cause = f"`{event}` fires for the `shunter/**` branch of every pull request."
            remedy = "Give each job `if: ${{ !startsWith(github.event.ref, 'shunter/') }}`."
            line = line_of(workflow.raw, "on", event)
            yield Problem(workflow.path, line, cause, remedy, "warning")


def stands_in_for_tag(listed: WorkflowConfig) -> bool:
    """Whether only `ciflow/` labels start it on a pull request, as `ciflow/` tags used to."""
    labels = listed.on.label
    only_ciflow = bool(labels) and all(label.startswith(_CIFLOW) for label in labels)
    return only_ciflow and listed.on.pull_request is None


def follows_commits(filters: Filters) -> bool:
    return filters.types is None or not _COMMIT_ACTIVITIES.isdisjoint(filters.types)


def _label_with_tag(push: Filters, listed: WorkflowConfig) -> str | None:
    """PyTorch's bot turns the label `ciflow/x` into the tag `ciflow/x/NUMBER`."""
    if push.tags is None:
        return None
    labels = (label for label in listed.on.label if label.startswith(_CIFLOW))
    return next((label for label in labels if push.admits_tag(f"{label}/1")), None)
