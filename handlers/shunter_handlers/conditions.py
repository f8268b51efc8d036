"""Reads from a run's workflow file what the verdict must know of its failed and skipped jobs."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from shunter import Pass
from shunter.ci.files import WorkflowFiles
from shunter.ci.rules.conditions import change_at, event_context, job_roles, possible_starts
from shunter.ci.rules.matching import DEFAULT_TYPES
from shunter.ci.state import Change, RunRoles
from shunter.problems import InputError
from shunter.results.facts import JobRole, Run
from shunter.results.rules import is_due
from shunter.results.tracked import TrackedRun
from shunter.workflows import WORKFLOWS, Workflow
from shunter.workflows.expressions import Partial
from shunter.workflows.graph import JobGraph, job_graph
from shunter_handlers import dispatch

_Contexts = tuple[Mapping[str, object], Mapping[str, object]]  # `github` and `inputs`

_MAX_NAMES = 500
_CLOCK_SKEW = 60.0


async def read(ci: Pass) -> None:
    files: dict[str, WorkflowFiles] = {}
    tried: set[int] = set()
    # What is learnt about one run can make another count.
    while ci.testing and (
        unread := [
            each
            for each in ci.tracked
            if each.roles_unread and each.run and each.run.id not in tried
        ]
    ):
        for tracked in unread:
            assert tracked.run is not None
            tried.add(tracked.run.id)
            with ci.independently():
                ref = _ref_of(ci, tracked, tracked.run)
                files[ref] = files.get(ref) or await WorkflowFiles.at(ci.ctx, ref)
                roles = dict.fromkeys(tracked.roles_needed) | await _roles(
                    ci, tracked, tracked.run, files[ref]
                )
                ci.test.roles[tracked.run.id] = RunRoles(ci.change.fingerprint, roles)


async def dispatch_again(ci: Pass) -> None:
    """A re-run would keep the old inputs, so a job that is now called for takes a new dispatch."""
    for tracked in ci.tracked if len(ci.test.history) > 1 else ():
        if not (tracked.run and tracked.dispatched and tracked.finished) or tracked.cancelled_by:
            continue
        sent = ci.test.dispatches.get(tracked.key)
        due = [job.name for job in tracked.skipped if is_due(job.name, tracked)]
        changed = sent and ci.test.history[-1].at >= (sent.sent_at or 0.0) - _CLOCK_SKEW
        if changed and due and ci.test.redispatched.get(tracked.key) != ci.change.fingerprint:
            ci.test.redispatched[tracked.key] = ci.change.fingerprint
            dispatch.repeat(ci, tracked.workflow)
            ci.audit("plan", f"Dispatching {tracked.workflow} again, as {due[0]} is now called for")


def _ref_of(ci: Pass, tracked: TrackedRun, run: Run) -> str:
    """Where the run's workflow files came from, as nearly as can be told."""
    change, inputs = ci.change, ci.test.inputs
    if run.event == "pull_request_target":
        return ci.ctx.repository.default_branch
    if run.event != "pull_request":
        return run.head_sha
    edits_workflows = inputs is not None and bool(inputs.github_changes)
    return (change.test_merge or change.head) if edits_workflows else change.base


async def _roles(
    ci: Pass, tracked: TrackedRun, run: Run, files: WorkflowFiles
) -> dict[str, JobRole | None]:
    """Empty where the file cannot be read. The rules then go by the jobs' results alone."""
    with suppress(InputError):
        if not run.ruleset_id and run.workflow in files.blobs:
            workflows = await files.with_callees(run.workflow)
            workflow = workflows[f"{WORKFLOWS}/{run.workflow}"]
            starts = _starts(ci, tracked, run, workflow)
            names = sorted(tracked.roles_needed)[:_MAX_NAMES]
            return await asyncio.to_thread(
                _work_out, workflow, workflows, starts, names, tracked.left_draft
            )
    return {}


def _starts(
    ci: Pass, tracked: TrackedRun, run: Run, workflow: Workflow
) -> list[tuple[_Contexts, _Contexts]]:
    change, repository = ci.change, ci.ctx.repository.full_name

    def contexts(state: Change, event: str, action: str = "", label: str = "") -> _Contexts:
        github = event_context(event, state, repository, run.actor, action, label)
        if not tracked.dispatched:
            return github, Partial("inputs") if event == "workflow_dispatch" else {}
        sent = ci.test.dispatches[tracked.key]
        return github, dispatch.inputs_for(ci, workflow, sent, ci.fleet(sent.fleet), state)

    if not ci.test.history or not (tracked.dispatched or run.event.startswith("pull_request")):
        return [(contexts(change, run.event),) * 2]
    trigger = workflow.triggers.get(run.event)
    types = () if tracked.dispatched else (trigger and trigger.types) or DEFAULT_TYPES
    # A dispatch that skips every job for its event's name has not left the change out.
    event_now = "pull_request" if tracked.dispatched and not tracked.jobs else run.event
    return [
        (
            contexts(change_at(moment, change), run.event, action, label),
            contexts(change, event_now, action, label),
        )
        for moment, action, label in possible_starts(run, ci.test.history, types)
    ]


def _work_out(
    workflow: Workflow,
    workflows: Mapping[str, Workflow],
    starts: list[tuple[_Contexts, _Contexts]],
    names: list[str],
    left_draft: bool,
) -> dict[str, JobRole | None]:
    built: list[tuple[_Contexts, JobGraph]] = []

    def graph(contexts: _Contexts) -> JobGraph:
        if (known := next((each for key, each in built if key == contexts), None)) is None:
            known = job_graph(workflow, github=contexts[0], inputs=contexts[1], load=workflows.get)
            built.append((contexts, known))
        return known

    pairs = [(graph(then), graph(now)) for then, now in starts]
    return dict(job_roles(names, pairs, left_draft=left_draft))
