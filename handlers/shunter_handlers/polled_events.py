"""Handlers hear of what polling finds, as an event like the webhook that never came.

A change that the API showed first is given a minute for its webhook, and meanwhile `CI` does not
pass, since a handler may start another run. Nothing is noted unless a handler listens.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from shunter import App, Context, Event, NotFound, Pass, PullRequestEvent
from shunter.ci import timing
from shunter.durations import DAY
from shunter.events import parse_event
from shunter.lanes import route
from shunter.results.checks import digest
from shunter.results.facts import Job, Run
from shunter.store.queues import Urgency

app = App()

_PATHS = {"pull_request": "pulls", "workflow_run": "actions/runs", "workflow_job": "actions/jobs"}


class Found(msgspec.Struct, frozen=True):
    event: str
    action: str
    id: int
    detail: str  # the attempt of a run, or a label
    at: float
    since: float = 0.0  # GitHub's time: an older webhook told of another change


@app.on("pull_request", polled=False)
@app.on("workflow_run", polled=False)
async def webhook_came(event: Event, ctx: Context) -> None:
    heard(event, ctx)


def heard(event: Event, ctx: Context) -> None:
    if _has_listener(ctx, event.name, event.action or ""):
        at = event.pull_request.updated_at.timestamp() if isinstance(event, PullRequestEvent) else 0
        key = ctx.key("heard", digest(event.name, event.action, *event.subject))
        ctx.store.put_later(key, float(at), ttl=DAY, rank=int(at))


def found_pull(ci: Pass, actions: Iterable[tuple[str, str]], since: float) -> None:
    for action, label in actions:
        _note(ci, Found("pull_request", action, ci.ctx.lane.pull_number or 0, label, ci.now, since))


def found_run(ci: Pass, known: Run | None, run: Run) -> None:
    if known is None or (known.attempt, known.status) != (run.attempt, run.status):
        action = run.status if run.status in ("in_progress", "completed") else "requested"
        _note(ci, Found("workflow_run", action, run.id, str(run.attempt), ci.now))


def found_jobs(ci: Pass, known: Mapping[int, Job], jobs: Iterable[Job]) -> None:
    # A partial re-run lists the jobs that it did not run once more, under new ids.
    ended = {(job.name, job.completed_at) for job in known.values() if job.finished}
    for job in jobs:
        is_known = job.id in known and known[job.id].status == job.status
        if not is_known and (job.name, job.completed_at) not in ended:
            _note(ci, Found("workflow_job", job.status, job.id, "", ci.now))


async def announce(ci: Pass) -> None:
    ctx = ci.ctx
    for key, found in await ctx.store.scan(ctx.key("found", ctx.lane, ""), Found):
        heard_at = await ctx.store.get(ctx.key("heard", _name(found)), float)
        if heard_at is None or heard_at < found.since:
            due = found.at + timing.WEBHOOK_LAG
            if ci.testing:
                ci.test.expect_runs(max(due, ci.now) + 5.0)
            if not ci.is_due(due):
                ci.wake_at(due)
                continue
            await _deliver(ctx, found)
        await ctx.store.delete(key)


def _has_listener(ctx: Context, event: str, action: str) -> bool:
    return any(each.polled for each in ctx.services.app.handlers_for(event, action))


def _name(found: Found) -> str:
    return digest(found.event, found.action, found.id, found.detail)


def _note(ci: Pass, found: Found) -> None:
    if _has_listener(ci.ctx, found.event, found.action):
        key = ci.ctx.key("found", ci.ctx.lane, f"{found.at:012.0f}-{found.event}-{_name(found)}")
        ci.ctx.store.put_later(key, found, ttl=DAY)


async def _deliver(ctx: Context, found: Found) -> None:
    repository = ctx.repository
    path = f"/repos/{repository.full_name}/{_PATHS[found.event]}/{found.id}"
    try:
        subject = await ctx.github.fetch(path, dict[str, Any])
    except NotFound:
        return
    payload = {
        "action": found.action,
        "polled": True,
        found.event: subject,
        "repository": {
            "id": repository.id,
            "name": repository.full_name.partition("/")[2],
            "full_name": repository.full_name,
            "owner": {"login": repository.owner},
            "default_branch": repository.default_branch,
        },
        "sender": {"login": ""},
        "installation": {"id": repository.installation},
    }
    if found.event == "pull_request":
        payload |= {"number": found.id} | (
            {"label": {"name": found.detail}} if found.detail else {}
        )
    body = msgspec.json.encode(payload)
    await ctx.store.inbox.add(
        f"polled-{digest(repository.id, _name(found), found.since)}",
        lane=str(route(parse_event(found.event, body))),
        event=found.event,
        action=found.action,
        urgency=Urgency.TIMER,
        received=ctx.clock.now(),
        body=body,
    )
