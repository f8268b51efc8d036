"""Answering routing jobs, by which the runs that GitHub starts ask for their runners."""

from collections.abc import Mapping, Sequence

from shunter import App, Context, Pass, WorkflowJobEvent
from shunter.ci import configs
from shunter.ci.files import WorkflowFiles
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.rules import routing
from shunter.ci.rules.fleets import name_of, rules_out
from shunter.ci.storage import Storage
from shunter.ci.translate import run_from
from shunter.config import Config
from shunter.durations import DAY
from shunter.fleet.fleets import Fleet, fallback_fleet
from shunter.fleet.routing import (
    CHECK_NAME,
    Question,
    answer_text,
    is_routing_job,
    scope_of,
)
from shunter.fleet.trunk import after_failover, naming_for
from shunter.results.checks import digest
from shunter.results.facts import Run
from shunter.results.tracked import TrackedRun
from shunter.runners import Decision, Request, decide
from shunter_handlers import cancels, retries, run_pools, runs

app = App()

_UNAPPROVED = ("This commit is not approved, so it gets the default runners.",)


@app.on(WorkflowJobEvent, "queued", polled=False)
async def routing_job_queued(event: WorkflowJobEvent, ctx: Context) -> None:
    """The pass answers for pull requests, merge groups and trunk. This does for the rest."""
    job = event.workflow_job
    if not is_routing_job(job.name) or ctx.lane.kind != "commit":
        return
    ctx.wake()
    run = (await Storage(ctx.store, ctx.repository.id).runs([ctx.lane])).get(job.run_id)
    if run is None:
        if (found := await ctx.repo.run(job.run_id)) is None:
            return
        run = run_from(found)
    on_trunk = (run.event, run.branch) == ("push", ctx.repository.default_branch)
    if not (on_trunk or run.event.startswith(("pull_request", "merge_group"))):
        await _answer_run(ctx, run, await ctx.ci.config())


async def answer(ci: Pass) -> None:
    """Post the decisions, and start again the runs that began on a fleet which was taken back."""
    if not (routes := ci.routes):
        return
    test, change = ci.test, ci.change
    default = Decision(ci.planned_config.runners.naming.default_prefix, reasons=_UNAPPROVED)
    decisions = {route.key: test.fleets.get(route.key, default) for route in routes}
    answers = {key: (name_of(each), each.chosen) for key, each in decisions.items()}
    if answers != test.answered:
        await _post(
            ci.ctx,
            test.head,
            scope_of(change.kind, change.branch, change.number),
            {(each.workflow, each.question): ci.fleet(answers[each.key][0]) for each in routes},
            [(each.workflow, decisions[each.key]) for each in routes],
        )
        for key, (name, chosen) in answers.items():
            before, was_chosen = test.answered.get(key, (default.label_type, False))
            moved = key in test.diversions and test.diversions[key].cause == "moved"
            if name != before and (chosen or was_chosen or moved):
                earlier = {*test.rerouted.get(key, ()), before} - {name}
                test.rerouted[key] = tuple(sorted(earlier))
        test.answered = answers
    for tracked in ci.tracked if test.rerouted else ():
        if tracked.key in test.rerouted and tracked.running and not tracked.cancelled_by:
            with ci.independently():
                await _restart_if_misplaced(ci, tracked)


async def _restart_if_misplaced(ci: Pass, tracked: TrackedRun) -> None:
    """Nothing tells which answer a routing job read, except the runners of the jobs after it."""
    assert tracked.run is not None
    test, key, run = ci.test, tracked.key, tracked.run
    jobs = [
        job for job in tracked.jobs if job.attempt == run.attempt and not is_routing_job(job.name)
    ]
    target = test.answered[key][0]
    for source in test.rerouted[key] if jobs else ():
        move = await run_pools.transfer(ci, key, source, target, slot=f"{key} from {source}")
        if any(map(move.is_on_source, jobs)):
            break
    else:
        return
    await runs.read_run(ci, run.id)
    latest = ci.facts.runs.get(run.id)
    if latest is None or latest.finished or latest.attempt != run.attempt:
        return
    del test.rerouted[key]
    cancels.add(ci, run.id)
    retries.add(ci, tracked, failed_only=False)
    test.reruns[key].failed_only = False  # only a re-run of all jobs asks again
    ci.audit("fleet", f"Restarting {tracked.workflow} on {target or 'the default runners'}")
    ci.wake_at(ci.now + 1.0)


async def _answer_run(ctx: Context, run: Run, config: Config) -> None:
    """Runs of one event on one commit share a check, so it holds the answers of them all."""
    runners, repository = config.runners, ctx.repository
    rollout = await configs.known_rollout(ctx, config, max_age=configs.MAX_AGE)
    files = await WorkflowFiles.at(ctx, run.head_sha)
    triggers = await files.triggers()
    asked = {"": (Question(),), **routing.questions_by_workflow(triggers, run.event)}
    storage, now = FleetStorage(ctx.store, repository.id), ctx.clock.now()
    health, moves, fallback = await storage.health(), await storage.moves(), fallback_fleet(runners)
    naming = naming_for(runners, run.branch, repository.default_branch)
    fleets, decisions = {}, []
    for workflow, questions in asked.items():
        for question in questions:
            request = Request(
                repository=repository.full_name,
                branch=run.branch,
                commit=run.head_sha,
                canary=runners.canary,
                workflow=triggers[workflow].name if workflow else "",
                workflow_file=workflow,
                only=question.eligible,
                without=question.opted_out,
            )
            decision = decide(rollout, request, naming, ctx.services.app.runner_rules)
            fleet = usual = Fleet.named(name_of(decision), runners.fleets)
            if fallback and not rules_out(request, fallback, rollout, runners):
                fleet = after_failover(usual, fallback, runners, rollout, health, moves, now)
            if fleet != usual:
                decision = Decision(fleet.prefix, reasons=("Failover keeps it on the fallback.",))
            fleets[workflow, question] = fleet
            decisions.append((workflow, decision))
    scope = scope_of(run.event, run.branch, None)
    key, text = ctx.key("routing", run.head_sha, scope), answer_text(fleets)
    if await ctx.store.get(key, str) != digest(text):
        await _post(ctx, run.head_sha, scope, fleets, decisions)
        ctx.store.put_later(key, digest(text), ttl=DAY)


async def _post(
    ctx: Context,
    sha: str,
    scope: str,
    fleets: Mapping[tuple[str, Question], Fleet],
    decisions: Sequence[tuple[str, Decision]],
) -> None:
    """Always a new check run: the newest counts, so one that is sent twice does no harm."""
    output = {
        "title": "Runners for routed workflows",
        "summary": routing.summary(decisions),
        "text": answer_text(fleets),
    }
    identity = {"name": CHECK_NAME, "head_sha": sha, "external_id": scope}
    await ctx.repo.create_check({**identity, "conclusion": "neutral", "output": output})
