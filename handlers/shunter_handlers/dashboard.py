"""What a pass leaves for the dashboard: one read, and buffered writes of what has changed."""

from msgspec.structs import replace

from shunter import Pass
from shunter.ci import views
from shunter.ci.state import Change
from shunter.ci.storage import HISTORY_KEPT
from shunter.ci.views import Card, Cell, Count, Section, Snapshot, Tally, Workflow
from shunter.results.checks import Check
from shunter.results.platforms import job_key
from shunter.results.summary import CheckDetails
from shunter.results.tracked import TrackedRun
from shunter.results.triage import passed_on_retry
from shunter.results.verdict import State, Verdict, WorkflowResult

_KEPT_FAILURES = 50
_KEPT_REPLACED_RUNS = 20


async def update(ci: Pass, verdict: Verdict, details: CheckDetails, overall: Check) -> None:
    section = _section_of(ci)
    if section is None:
        return
    old = await ci.ctx.store.get(views.snapshot_key(ci.ctx.lane), Snapshot)
    new = _snapshot(ci, verdict, details, _card(ci, section, verdict, overall))
    for result, workflow in zip(verdict.results, new.workflows, strict=True):
        if workflow.finished and (old is None or workflow not in old.workflows):
            _file_tally(ci, result.tracked)
    if old is not None and old.card.began_at == new.card.began_at:
        new = replace(new, replaced=_replaced(old, new))
    _file(ci, old, new)


async def close(ci: Pass) -> None:
    """Keep the last results of a change that is no longer tested."""
    old = await ci.ctx.store.get(views.snapshot_key(ci.ctx.lane), Snapshot)
    change = ci.state.change
    if old is None or change is None:
        return
    # The results belong to the head that was tested, whatever has been pushed since.
    change = replace(change, head=old.card.change.head, title=change.title or old.card.change.title)
    card = replace(
        old.card,
        change=_as_shown(change),
        cells=tuple(replace(cell, state=_stopped(cell.state)) for cell in old.card.cells),
        ended_at=old.card.ended_at or ci.now,
    )
    if _stopped(card.state) is not card.state:
        card = replace(card, state=State.CANCELLED, headline="Closed before it had a verdict")
    workflows = tuple(replace(each, state=_stopped(each.state)) for each in old.workflows)
    _file(ci, old, replace(old, card=card, workflows=workflows, blocker=""))


def _as_shown(change: Change) -> Change:
    """Without what no page shows, and any comment or push to the base would alter."""
    return replace(change, body="", base_sha="", mergeable=None, test_merge=None, updated_at=0.0)


def _stopped(state: State) -> State:
    return State.CANCELLED if state in (State.PENDING, State.WAITING) else state


def _file(ci: Pass, old: Snapshot | None, new: Snapshot) -> None:
    if new == old:
        return
    store, lane = ci.ctx.store, ci.ctx.lane
    key = views.card_key(lane, new.card)
    if old is not None and (old_key := views.card_key(lane, old.card)) != key:
        store.put_later(old_key, old.card, ttl=0)  # a delete that needs no commit of its own
    if old is None or old.card != new.card:
        store.put_later(key, new.card, ttl=HISTORY_KEPT)
    lasting = new.card.section == "pulls" and new.card.change.open
    # Last, so that whatever a crash loses before it is written again.
    store.put_later(views.snapshot_key(lane), new, ttl=None if lasting else HISTORY_KEPT)


def _section_of(ci: Pass) -> Section | None:
    change = ci.change
    if change.kind == "push":
        return "trunk" if change.branch == ci.ctx.repository.default_branch else None
    return "pulls" if change.kind == "pull_request" else "queue"


def _card(ci: Pass, section: Section, verdict: Verdict, overall: Check) -> Card:
    tracked_runs = [result.tracked for result in verdict.results]
    change = _as_shown(ci.change)
    # A push tells its commit's message and address only through its runs.
    if section == "trunk" and (run := next((each.run for each in tracked_runs if each.run), None)):
        site = run.url.partition("/actions/runs/")[0]
        change = replace(change, title=run.title, url=f"{site}/commit/{change.head}")
    over = overall.state is not State.PENDING and all(tracked.finished for tracked in tracked_runs)
    began_at, dispatches = ci.test.began_at, ci.test.dispatches.values()
    routed = {
        ci.test.answered[each.key][0] for each in tracked_runs if each.key in ci.test.answered
    }
    return Card(
        section=section,
        change=change,
        state=overall.state,
        headline=overall.title,
        began_at=began_at,
        ended_at=max([began_at, *(tracked.changed_at for tracked in tracked_runs)])
        if over
        else None,
        cells=tuple(
            Cell(
                each.name,
                each.state,
                each.passed,
                len(each.failures),
                each.running,
                len(each.recovered),
            )
            for each in verdict.platforms
        ),
        fleets=tuple(sorted({each.fleet for each in dispatches if each.uses_fleet} | routed)),
    )


def _snapshot(ci: Pass, verdict: Verdict, details: CheckDetails, card: Card) -> Snapshot:
    failures = [failure for result in verdict.results for failure in result.failures]
    failures.sort(key=lambda failure: (not failure.blocks, failure.kind == "cancelled"))
    return Snapshot(
        card=card,
        workflows=tuple(map(_workflow, verdict.results)),
        failures=tuple(failures[:_KEPT_FAILURES]),
        blocker=details.blocker.detail if details.blocker else "",
        fleet=tuple(details.fleet),
        warnings=tuple(details.warnings),
        left_out=tuple(details.left_out),
        prefixes=ci.prefixes,
        platform_rules={name: tuple(each) for name, each in ci.config.platforms.items()},
    )


def _workflow(result: WorkflowResult) -> Workflow:
    tracked = result.tracked
    return Workflow(
        file=tracked.workflow,
        name=tracked.name,
        state=result.state,
        notes=tuple(filter(None, [result.remark, tracked.why])),
        run=tracked.run,
        finished=tracked.finished,
    )


def _replaced(old: Snapshot, new: Snapshot) -> tuple[Workflow, ...]:
    counting = {each.run.id for each in new.workflows if each.run}
    earlier = (*old.replaced, *old.workflows)
    gone = tuple(each for each in earlier if each.run and each.run.id not in counting)
    return gone[-_KEPT_REPLACED_RUNS:]


def _file_tally(ci: Pass, tracked: TrackedRun) -> None:
    """A document per run, so that lanes share no counter and a repeat counts nothing twice."""
    run = tracked.run
    assert run is not None
    prefixes = ci.prefixes
    recovered = {job.id for job in passed_on_retry(tracked, prefixes)}
    failure_urls = {job.name: job.url for job in tracked.all_jobs if job.failed}
    counts: dict[str, Count] = {}
    for job in tracked.jobs:
        if job.failed or job.conclusion == "success":
            count = counts.setdefault(job_key(job.name, prefixes), Count())
            count.ran += 1
            count.failed += job.failed
            if job.id in recovered:
                count.recovered += 1
                count.url = failure_urls.get(job.name, job.url)
    if counts:
        key = f"{views.tallies_prefix(ci.ctx.repository.id)}{run.created_at:012.0f}-{run.id}"
        tally = Tally(tracked.workflow, run.updated_at, counts)
        ci.ctx.store.put_later(key, tally, ttl=HISTORY_KEPT, rank=run.attempt)
