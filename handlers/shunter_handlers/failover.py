"""Failover: new runs avoid starved runner labels, and runs that are stuck on them are moved."""

from contextlib import suppress

from shunter import GitHubError, Pass
from shunter.ci.files import WorkflowFiles
from shunter.ci.rules import failover
from shunter.ci.state import Diversion
from shunter.config import FailoverConfig
from shunter.durations import MINUTE
from shunter.fleet.needs import Needs, pair_labels
from shunter.fleet.queues import HeadRouted
from shunter.fleet.report import Move
from shunter.problems import InputError
from shunter.results.checks import digest
from shunter.runners import draw
from shunter.workflows import WORKFLOWS, Job, Workflow, expand
from shunter.workflows.expressions import Partial
from shunter_handlers import dispatch, runners, runs


async def route(ci: Pass) -> None:
    policy = ci.config.runners.failover
    if policy is None or not ci.health.labels(ci.now, "starved", "recovering"):
        return
    for stuck in _movable(ci):
        with ci.independently():
            await _move(ci, stuck, policy)
    for workflow, sent in ci.test.dispatches.items():
        if sent.unsent and not sent.sends and _fallback(ci, workflow) is not None:
            await _route_new_run(ci, workflow, policy)


async def count_experiments(ci: Pass) -> None:
    """Tell the statistics which experiments a pull request's head really got."""
    if not ci.testing or not ci.change.is_pull:
        return
    test = ci.test
    decisions = [
        decision
        for workflow, sent in test.dispatches.items()
        if sent.sends and sent.uses_fleet
        if (decision := test.fleets.get(workflow)) and decision.label_type == sent.label_type
    ]
    experiments = tuple(sorted({name for each in decisions for name in each.experiments}))
    if decisions and experiments != test.routed:
        test.routed = experiments
        head = digest(ci.change.number, test.head)[:12]
        ci.fleet_storage.note(HeadRouted(ci.now, head, test.began_at, experiments))


def _fallback(ci: Pass, workflow: str) -> str | None:
    """The prefix that the workflow may be moved to, if it has one and the gate would start it."""
    if (wait := ci.wait_for(workflow)) and wait.cause in ("approval", "cancelled"):
        return None
    listed = ci.planned_config.workflows[workflow]
    return failover.fallback_for(workflow, listed, ci.test, ci.config.runners)


def _movable(ci: Pass) -> list[failover.Stuck]:
    stuck = failover.stuck_runs(ci.tracked, ci.test, ci.health, ci.now)
    return [each for each in stuck if _fallback(ci, each.tracked.workflow) is not None]


async def _route_new_run(ci: Pass, workflow: str, policy: FailoverConfig) -> None:
    try:
        needs = await _needs(ci, workflow)
    except GitHubError as error:  # routing never blocks CI, and a stuck run is moved later
        ci.ctx.log.warning("Cannot tell which runners %s needs: %s", workflow, error)
        return
    moves = await ci.fleet_storage.moves()
    outcome: Diversion | tuple[str, ...] = ()
    if labels := failover.unhealthy_labels(workflow, needs, moves, ci.health, ci.now):
        lot = draw(ci.ctx.repository.full_name, ci.test.head, "failover")
        # A probe can lose `queued_over`, and a merge group would hold up all that is behind it.
        may_probe = ci.change.is_pull
        outcome = failover.route(
            labels, needs, ci.health, policy, ci.now, draw=lot, may_probe=may_probe
        )
    ci.test.dispatches[workflow].probes = () if isinstance(outcome, Diversion) else outcome
    if isinstance(outcome, Diversion):
        ci.audit("failover", f"{workflow}: {runners.divert(ci, workflow, outcome)}")


async def _move(ci: Pass, suspect: failover.Stuck, policy: FailoverConfig) -> None:
    workflow, storage = suspect.tracked.workflow, ci.fleet_storage
    if await _needs_if_due(ci, suspect, policy) is None:
        return
    if await storage.recent_move_count() >= policy.moves_per_minute:
        ci.wake_at(ci.now + MINUTE)
        return
    ci.require("change")
    await runs.read_jobs(ci, suspect.run_id)  # a lost webhook looks like a stuck job
    stuck = next((each for each in _movable(ci) if each.run_id == suspect.run_id), None)
    if stuck is None or (needs := await _needs_if_due(ci, stuck, policy)) is None:
        return
    if await storage.count_move() > policy.moves_per_minute:
        ci.wake_at(ci.now + MINUTE)
        return
    labels = tuple(sorted(stuck.waiting))
    reason = runners.divert(ci, workflow, Diversion(needs.source, needs.target, labels, "moved"))
    ci.audit("failover", f"{workflow}, run {stuck.run_id}: {reason}")
    dispatch.repeat(ci, workflow)  # a move uses up no attempt
    storage.note_move(
        Move(
            at=ci.now,
            workflow=workflow,
            source=needs.source,
            target=needs.target,
            labels=labels,
            run_id=stuck.run_id,
            head=ci.test.head,
            pull=ci.change.number,
            unshown=tuple(label for label in labels if label not in needs.labels),
        )
    )
    await ci.save()
    ci.ctx.services.metrics.failovers.inc()
    ci.ctx.log.info("Moved %s off %s.", workflow, ", ".join(labels))


async def _needs_if_due(ci: Pass, stuck: failover.Stuck, policy: FailoverConfig) -> Needs | None:
    """The run's labels on both fleets, if it has waited long enough and a move would free it."""
    if not ci.is_due(when := failover.move_at(stuck, ci.health, policy)):
        ci.wake_at(when)
        return None
    needs, starved = await _needs(ci, stuck.tracked.workflow), ci.health.labels(ci.now, "starved")
    return None if failover.why_it_stays(stuck.waiting, needs, starved) else needs


async def _needs(ci: Pass, name: str) -> Needs:
    """Worked out once, and only when some label is unhealthy."""
    test = ci.test
    source, target = test.fleets[name].label_type, _fallback(ci, name) or ""
    ref, known = test.commit or ci.change.base, test.needs.get(name)
    if known is not None and (known.source, known.target, known.ref) == (source, target, ref):
        return known
    files, labels = await WorkflowFiles.at(ci.ctx, ref), {}
    with suppress(InputError):  # the dispatch reports a broken file
        if name in files.blobs:
            workflows = await files.with_callees(name)
            labels = pair_labels(*(_jobs(ci, workflows, name, each) for each in (source, target)))
    test.needs[name] = Needs(source, target, ref, labels)
    return test.needs[name]


def _jobs(ci: Pass, workflows: dict[str, Workflow], name: str, prefix: str) -> tuple[Job, ...]:
    workflow, repository = workflows[f"{WORKFLOWS}/{name}"], ci.ctx.repository
    inputs = dispatch.inputs_for(ci, workflow, ci.test.dispatches[name], prefix)
    known = {
        "event_name": "workflow_dispatch",
        "repository": repository.full_name,
        "repository_owner": repository.owner,
        "ref": f"refs/heads/{ci.ref}",
        "ref_name": ci.ref,
        "ref_type": "branch",
    }
    github, variables = Partial("github", known), Partial("vars")
    return expand(workflow, github=github, inputs=inputs, load=workflows.get, vars=variables).jobs
