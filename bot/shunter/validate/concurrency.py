"""Concurrency groups that two pull requests would share. GitHub's groups span the repository."""

from collections.abc import Iterator

from shunter.config import WorkflowConfig
from shunter.config.shapes import quote
from shunter.problems import InputError, Problem
from shunter.validate.lines import line_of
from shunter.validate.samples import SampleDispatch
from shunter.workflows import Concurrency, Workflow, expand
from shunter.workflows.calls import Loader

_REMEDY = "Put `${{ github.ref }}` in the group: each pull request has its own branch."


def shared_groups(workflow: Workflow, listed: WorkflowConfig, load: Loader) -> Iterator[Problem]:
    """Expands the workflow for two pull requests, and compares their groups."""
    samples = [SampleDispatch(workflow, listed, number) for number in (1, 2)]
    try:
        one, other = (
            expand(workflow, github=sample.github, inputs=sample.inputs, load=load)
            for sample in samples
        )
    except InputError as error:
        yield from error.problems
        return

    if one.concurrency and _cancels(one.concurrency, other.concurrency):
        cause = (
            f"All pull requests share the concurrency group {quote(one.concurrency.group)}, "
            "so their runs cancel each other."
        )
        yield Problem(workflow.path, line_of(workflow.raw, "concurrency", "group"), cause, _REMEDY)

    # One job may share a group on purpose, to take turns on a device or a deployment.
    others = {job.key: job.concurrency for job in other.jobs}
    reported = set()
    for job in one.jobs:
        shared = job.concurrency and _cancels(job.concurrency, others.get(job.key))
        if job.concurrency and shared and (job.path, job.line) not in reported:
            reported.add((job.path, job.line))
            cause = (
                f"All pull requests share this job's concurrency group "
                f"{quote(job.concurrency.group)}, so their jobs can cancel each other."
            )
            yield Problem(job.path, job.line, cause, _REMEDY, "warning")


def _cancels(one: Concurrency, other: Concurrency | None) -> bool:
    """A group that still holds an expression depends on something only a run knows."""
    if one.queue == "max" and not one.cancel_in_progress:
        return False  # they wait their turn
    return other is not None and one.group == other.group and "${{" not in one.group
