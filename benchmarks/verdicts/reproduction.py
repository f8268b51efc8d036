"""Cuts a case down to what its finding needs, and prints it."""

from collections.abc import Iterator
from dataclasses import MISSING, fields, replace
from textwrap import indent
from typing import Any, TypeVar

from benchmarks.verdicts.case import Case, Job, Workflow
from benchmarks.verdicts.files import files_of
from benchmarks.verdicts.play import Outcome, play

T = TypeVar("T", Case, Workflow, Job)


async def shrink(case: Case, outcome: Outcome) -> tuple[Case, Outcome]:
    """Take each simplification that keeps a finding of the same kind."""
    kind, index = outcome.findings[0].kind, 0
    while index < len(candidates := list(_simpler(case))):
        tried = await play(candidates[index])
        if tried.findings and tried.findings[0].kind is kind:
            case, outcome = candidates[index], tried
        else:
            index += 1
    return case, outcome


def describe(case: Case, outcome: Outcome) -> str:
    files = [f"{path}:\n{indent(text, '    ')}" for path, text in files_of(case).items()]
    jobs = [job for workflow in case.workflows for job in workflow.jobs]
    fates = [
        f"{job.name} takes {job.seconds} s"
        + (f", fails: {job.fails}" if job.fails else "")
        + (f", on trunk: {job.on_trunk}" if job.on_trunk else "")
        for job in jobs
    ]
    story = [f"{at:6.0f} s  {text}" for at, text in sorted(outcome.story, key=lambda each: each[0])]
    return "".join(files) + "\n".join([*fates, *story])


def _simpler(case: Case) -> Iterator[Case]:
    for index in range(len(case.workflows)):
        yield replace(case, workflows=case.workflows[:index] + case.workflows[index + 1 :])
    for index in reversed(range(len(case.acts))):
        yield replace(case, acts=case.acts[:index] + case.acts[index + 1 :])
    yield from _with_a_default(case, but="acts")
    for workflow in case.workflows:
        for simpler in _simpler_workflows(workflow):
            changed = (simpler if each is workflow else each for each in case.workflows)
            yield replace(case, workflows=tuple(changed))


def _simpler_workflows(workflow: Workflow) -> Iterator[Workflow]:
    for gone in workflow.jobs if len(workflow.jobs) > 1 else ():
        rest = (
            replace(job, needs=tuple(name for name in job.needs if name != gone.name))
            for job in workflow.jobs
            if job is not gone
        )
        yield replace(workflow, jobs=tuple(rest))
    for each in _with_a_default(workflow):
        if each.dispatched:
            if each.types or each.on_label:
                yield each
        elif each.required and each.types:
            continue
        elif not each.on_label and (each.types or each.push or each.on_target):
            yield each
    for job in workflow.jobs:
        for simpler in _with_a_default(job, but="seconds"):
            jobs = (simpler if each is job else each for each in workflow.jobs)
            yield replace(workflow, jobs=tuple(jobs))


def _with_a_default(value: T, *, but: str = "") -> Iterator[T]:
    for field in fields(value):
        if field.name != but and field.default not in (MISSING, getattr(value, field.name)):
            change: dict[str, Any] = {field.name: field.default}
            yield replace(value, **change)
