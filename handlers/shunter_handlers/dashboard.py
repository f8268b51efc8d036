"""What a pass leaves for the dashboard: one read, and buffered writes of what has changed."""

import dataclasses

from msgspec.structs import replace

from shunter import App, Context, Pass, WorkflowRunEvent
from shunter.ci import views
from shunter.ci.rules import flakes, snapshots
from shunter.ci.storage import HISTORY_KEPT
from shunter.ci.views import Card, Section, Snapshot, Tries, Workflow
from shunter.config import RetryConfig
from shunter.lanes import Lane
from shunter.results.checks import Check, digest
from shunter.results.facts import Run
from shunter.results.summary import CheckDetails, overall_check
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State, Verdict, judge
from shunter_handlers import cost, outages, trail

app = App()


@app.on(WorkflowRunEvent, "completed", polled=False)
async def run_ended(event: WorkflowRunEvent, ctx: Context) -> None:
    """A closed pull request no longer hears from its commit, though its runs may go on."""
    run = event.workflow_run
    if lane := await ctx.store.get(views.key(ctx.repository.id, "outlived", run.head_sha), str):
        ctx.store.wake(lane)


async def update(ci: Pass, verdict: Verdict, details: CheckDetails, overall: Check) -> None:
    section = _section_of(ci)
    if section is None:
        return
    old = await ci.ctx.store.get(views.snapshot_key(ci.ctx.lane), Snapshot)
    new = snapshots.judged(_snapshot(ci, section, details), verdict, overall)
    new = _count_flakes(ci, old, snapshots.continued(old, new, ci.now), verdict)
    if new != old:
        before = old if old is not None and snapshots.is_same_test(old, new) else None
        trail.note_changes(ci, before, new, verdict)
        cost.note_changes(ci, before, new)
        outages.note_detours(ci, before)
        _file(ci, old, new)


async def close(ci: Pass) -> None:
    """Keep the last results of a change that is no longer tested."""
    old = await ci.ctx.store.get(views.snapshot_key(ci.ctx.lane), Snapshot)
    change = ci.state.change
    if old is None or change is None:
        return
    # The results belong to the head that was tested, whatever has been pushed since.
    change = replace(change, head=old.card.change.head, title=change.title or old.card.change.title)
    if change.kind == "merge_group":
        change = replace(change, merged=await trail.was_merged(ci, change))
    new = replace(old, card=replace(old.card, change=snapshots.as_shown(change)))
    if old.card.ended_at is None and not old.blocker and any(map(_goes_on, old.workflows)):
        new = await _follow_runs(ci, new)
    else:
        new = snapshots.stopped(new, ci.now)
    if new != old:
        _file(ci, old, new)


def _goes_on(workflow: Workflow) -> bool:
    """Closing cancels only the runs that Shunter started."""
    run = workflow.run
    return not (run is None or workflow.finished or run.held or run.event == "workflow_dispatch")


async def _follow_runs(ci: Pass, snapshot: Snapshot) -> Snapshot:
    """Judge by webhooks alone: this gates nothing, so it is worth no request."""
    lane, head = ci.ctx.lane, snapshot.card.change.head
    runs = await ci.storage.runs([Lane.of_commit(ci.ctx.repository.id, head)])
    tracked = [await _track(ci, snapshot, each, runs) for each in snapshot.workflows]
    verdict = judge(tracked, dataclasses.replace(ci.config, retry=RetryConfig()), snapshot.prefixes)
    overall = overall_check(verdict, CheckDetails(override=snapshot.card.override))
    snapshot = snapshots.judged(snapshot, verdict, overall)
    going = [each.changed_at for each in tracked if each.running and not each.cancelled_by]
    if not going or ci.is_due(deadline := max(going) + ci.config.timeout):
        return snapshots.stopped(snapshot, ci.now)
    key = views.key(ci.ctx.repository.id, "outlived", head)
    ci.ctx.store.put_later(key, str(lane), ttl=deadline - ci.now)
    ci.wake_at(deadline)
    return snapshot


def _objection(snapshot: Snapshot, workflow: Workflow) -> str:
    """Why it failed, if not by a job. Runs and jobs alone would not show that again."""
    run_id = workflow.run and workflow.run.id
    by_job = any(each.blocks and each.job.run_id == run_id for each in snapshot.failures)
    is_final = workflow.state is State.FAILED and not _goes_on(workflow)
    return next(iter(workflow.notes), "") if is_final and not by_job else ""


async def _track(
    ci: Pass, snapshot: Snapshot, workflow: Workflow, runs: dict[int, Run]
) -> TrackedRun:
    objection = _objection(snapshot, workflow)
    stopped_by = "" if objection or workflow.finished or _goes_on(workflow) else "Shunter"
    tracked = TrackedRun(
        workflow.file, workflow.file, workflow.name, obstacle=objection, cancelled_by=stopped_by
    )
    if workflow.run is None:
        return tracked
    run, details = (
        runs.get(workflow.run.id, workflow.run),
        await ci.storage.details(workflow.run.id),
    )
    jobs = tuple(details.jobs.values())
    return dataclasses.replace(
        tracked, run=run, all_jobs=jobs, listed=run.finished, evidence=details.evidence
    )


def _section_of(ci: Pass) -> Section | None:
    change = ci.change
    if change.kind == "push":
        return "trunk" if change.branch == ci.ctx.repository.default_branch else None
    return "pulls" if change.kind == "pull_request" else "queue"


def _snapshot(ci: Pass, section: Section, details: CheckDetails) -> Snapshot:
    """All but the results."""
    test, change = ci.test, ci.change
    fleets = {each.fleet for each in test.dispatches.values() if each.uses_fleet}
    fleets |= {test.answered[each.key][0] for each in ci.tracked if each.key in test.answered}
    card = Card(
        section=section,
        change=snapshots.as_shown(change),
        state=State.PENDING,
        headline="",
        began_at=test.began_at,
        fleets=tuple(sorted(fleets)),
        override=details.override,
    )
    own_runs = [
        run
        for run in ci.facts.runs.values()
        if (run.event, run.branch, run.head_sha) == (change.kind, change.branch, test.head)
        and run.created_at >= test.head_since
    ]
    return Snapshot(
        card=snapshots.dated(card, own_runs),
        blocker=details.blocker.detail if details.blocker else "",
        fleet=tuple(details.fleet),
        warnings=tuple(details.warnings),
        left_out=tuple(details.left_out),
        prefixes=ci.prefixes,
        platform_rules={name: tuple(each) for name, each in ci.config.platforms.items()},
        test_began_at=test.began_at,
        diverted=tuple(test.diversions),
    )


def _count_flakes(ci: Pass, old: Snapshot | None, new: Snapshot, verdict: Verdict) -> Snapshot:
    """A document for each workflow and commit, so that no repeat counts anything twice."""
    test, all_tries = ci.test, dict(new.tries)
    merged_into = None if test.commit == test.head else test.base_commit
    for result, workflow in zip(verdict.results, new.workflows, strict=True):
        if (run := workflow.run) is None:
            continue
        key = result.tracked.key
        sent, known = test.dispatches.get(key), all_tries.get(key)
        # What passes on another base commit or with other inputs may have been fixed.
        code = digest(test.base, sent and (merged_into, sent.overrides))
        first = Tries(code, f"{run.created_at:012.0f}-{run.id}")
        earlier = known if known is not None and known.code == code else first
        tries = all_tries[key] = flakes.remember(earlier, result, ci.prefixes)
        if workflow.finished and (tries != known or old is None or workflow not in old.workflows):
            tally = flakes.tally_of(tries, result, ci.prefixes, new.card.path)
            if tally.jobs:
                prefix = views.tallies_prefix(ci.ctx.repository.id)
                ci.ctx.store.put_later(prefix + tries.tally, tally, ttl=HISTORY_KEPT)
    return replace(new, tries=all_tries)


def _file(ci: Pass, old: Snapshot | None, new: Snapshot) -> None:
    store, repository_id = ci.ctx.store, ci.ctx.repository.id
    before = views.entries_of(repository_id, old.card) if old else {}
    after = views.entries_of(repository_id, new.card)
    if old is not None and (old.card.section, new.card.section) == ("queue", "trunk"):
        group = replace(old.card, change=replace(old.card.change, open=False, merged=True))
        after |= views.entries_of(repository_id, snapshots.stopped_card(group, ci.now))
    for key in before.keys() - after.keys():
        store.put_later(key, before[key], ttl=0)  # a delete that needs no commit of its own
    if old is not None and not old.test_began_at:
        before = {}  # it is from before the index
    for key, value in after.items():
        if before.get(key) != value:
            store.put_later(key, value, ttl=HISTORY_KEPT)
    change = new.card.change
    if change.is_pull and (not before or (old and old.card.change.head != change.head)):
        key = views.key(repository_id, "head", change.head)
        store.put_later(key, change.number, ttl=HISTORY_KEPT)
    # Last, so that whatever a crash loses before it is written again.
    lasting = change.is_pull and change.open
    store.put_later(views.snapshot_key(ci.ctx.lane), new, ttl=None if lasting else HISTORY_KEPT)
