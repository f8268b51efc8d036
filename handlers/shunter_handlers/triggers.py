"""Dispatching again on the same commit: for an activity type, or a label that changes the jobs."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from shunter import Pass
from shunter.ci.files import WorkflowFiles
from shunter.ci.rules import triggers
from shunter.ci.rules.conditions import event_context
from shunter.ci.state import Change, Dispatch, PullEvent
from shunter.problems import InputError
from shunter.results.checks import digest
from shunter.results.tracked import TrackedRun
from shunter.workflows import WORKFLOWS, Workflow
from shunter.workflows.graph import JobGraph, job_graph
from shunter_handlers import dispatch, run_pools


def note(ci: Pass, actions: Sequence[tuple[str, str]], before: Change | None) -> None:
    """Record what has happened to the pull request, for the workflows that start on it."""
    test, change, seen = ci.test, ci.change, ci.head_seen
    if test.began_with is None:
        announced = PullEvent(seen.action, before=seen.before or "") if seen else None
        test.began_with = triggers.head_event(before, change, announced)
    if before is None:  # each label that it was opened with is an event of its own
        actions = [("labeled", label) for label in change.labels]
    test.events = triggers.with_events(test.events, actions, before, change)
    if before is not None and (before.title, before.body) != (change.title, change.body):
        ci.state.edited_at = change.updated_at


async def dispatch_again(ci: Pass) -> None:
    test = ci.test
    if not test.events:
        return
    try:
        for tracked in ci.tracked:
            if tracked.key in test.dispatches and not tracked.cancelled_by:
                await _follow_events(ci, tracked)
        for tracked in ci.tracked:
            if tracked.key in test.dispatches and not tracked.cancelled_by:
                await _follow_labels(ci, tracked)
    except Exception:
        test.expect_runs(ci.now)  # `CI` must not stay green over a run that may be due
        raise


async def _follow_events(ci: Pass, tracked: TrackedRun) -> None:
    """A workflow has one run at a time, so an event whose run would skip jobs waits its turn."""
    test, name = ci.test, tracked.key
    listed = ci.planned_config.workflows[name]
    if not (pending := triggers.pending_events(name, listed, test)):
        return
    workflows = await _workflows(ci, name)
    reads_event = bool(workflows) and triggers.reads_event(workflows.values(), listed)
    for event in pending if reads_event else pending[-1:]:
        sent = test.dispatches[name]
        for_nothing = not (sent.event or sent.sends or triggers.runs_on_commits(listed))
        wanted = for_nothing or bool(sent.sends)
        if reads_event and not for_nothing:
            old, new = [await _graph(ci, workflows, sent, each) for each in (sent.event, event)]
            wanted = new is None or any(node.runs is not False for node in new.nodes.values())
            current = next(each for each in ci.tracked if each.key == name)
            if wanted and not triggers.may_replace(current, old, new):
                return
        test.handled[name] = event.serial
        if wanted:
            dispatch.renew(ci, name).event = event
            ci.audit(
                "plan", f"Dispatching {name} for the event {event.action} {event.label}".strip()
            )


async def _follow_labels(ci: Pass, tracked: TrackedRun) -> None:
    """Again if the labels now call for another job, or no longer for one that has failed."""
    test, change, name = ci.test, ci.change, tracked.key
    sent = test.dispatches[name]
    if not sent.sends or sent.labels in (None, change.labels):
        return
    state = digest(sent.nonce, change.labels)
    if name not in test.unwanted_jobs or test.unwanted_jobs[name][0] != state:
        then, now = await _jobs_by_labels(ci, name, sent.labels or ())
        if now - then:
            dispatch.repeat(ci, name)
            ci.audit("plan", f"Dispatching {name} again, as its labels call for {min(now - then)}")
            return
        test.unwanted_jobs[name] = state, tuple(sorted(then - now))
    if any(job.failed and job.name in test.unwanted_jobs[name][1] for job in tracked.jobs):
        dispatch.renew(ci, name)
        ci.audit("plan", f"Dispatching {name} again, as its labels leave out a job that failed")


async def _jobs_by_labels(ci: Pass, name: str, labels: tuple[str, ...]) -> list[set[str]]:
    """The names of the jobs that may run with those labels, and with the present ones."""
    workflows, fleet = await _workflows(ci, name), ci.fleet(ci.test.dispatches[name].fleet)
    with suppress(InputError):
        if workflows and triggers.reads_labels(
            workflows.values(), ci.planned_config.workflows[name]
        ):
            expansions = [
                await run_pools.jobs_of(ci, name, workflows, name, fleet, change)
                for change in (replace(ci.change, labels=labels), ci.change)
            ]
            return [{job.name for job in jobs if not job.skipped} for jobs in expansions]
    return [set(), set()]


async def _workflows(ci: Pass, name: str) -> dict[str, Workflow]:
    """Empty if a file is missing or broken, which the dispatch reports."""
    files = await WorkflowFiles.at(ci.ctx, ci.test.commit or ci.change.base)
    with suppress(InputError):
        return await files.with_callees(name)
    return {}


async def _graph(
    ci: Pass, workflows: Mapping[str, Workflow], sent: Dispatch, event: PullEvent | None
) -> JobGraph | None:
    workflow = workflows[f"{WORKFLOWS}/{sent.workflow}"]
    github = event_context("workflow_dispatch", ci.change, ci.ctx.repository.full_name, "")
    with suppress(InputError):
        inputs = dispatch.inputs_for(ci, workflow, replace(sent, event=event), ci.fleet(sent.fleet))
        return await asyncio.to_thread(
            job_graph, workflow, github=github, inputs=inputs, load=workflows.get
        )
    return None
