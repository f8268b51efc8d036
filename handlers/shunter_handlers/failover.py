"""Failover: new runs avoid starved pools, and runs that are stuck on them are moved."""

from shunter import GitHubError, Pass
from shunter.ci.rules import failover
from shunter.ci.rules.fleets import name_of, on_other_fleet, rules_out
from shunter.ci.state import Diversion
from shunter.config import FailoverConfig
from shunter.durations import MINUTE
from shunter.fleet.fleets import Fleet, fallback_fleet
from shunter.fleet.needs import Transfer, job_pool
from shunter.fleet.queues import HeadRouted, JobGrouped
from shunter.fleet.report import Move
from shunter.results.checks import digest
from shunter.runners import draw
from shunter_handlers import dispatch, run_pools, runners, runs


async def route(ci: Pass) -> None:
    policy, fallback = ci.config.runners.failover, fallback_fleet(ci.config.runners)
    if policy is None or fallback is None:
        return
    with ci.independently():
        await _report_groups(ci, fallback)
    if not ci.health.labels(ci.now, "starved", "recovering"):
        return
    for stuck in _movable(ci, fallback):
        with ci.independently():
            await _move(ci, stuck, fallback, policy)
    test = ci.test
    new = {name: name for name, sent in test.dispatches.items() if sent.unsent and not sent.sends}
    unanswered = (each for each in ci.tracked if not each.dispatched and not test.answered)
    new |= {each.key: each.workflow for each in unanswered}
    for key, workflow in new.items():
        if _may_move(ci, key, fallback):
            await _route_new_run(ci, key, workflow, fallback, policy)


async def count_experiments(ci: Pass) -> None:
    """Tell the statistics which experiments a pull request's head really got."""
    if not ci.testing or not ci.change.is_pull:
        return
    test = ci.test
    keys = [
        workflow
        for workflow, sent in test.dispatches.items()
        if sent.sends and sent.uses_fleet and not on_other_fleet(sent, test.fleets.get(workflow))
    ]
    if test.answered:
        keys += [each.key for each in ci.tracked if each.run and each.key in test.answered]
    decisions = [test.fleets[key] for key in keys if key in test.fleets]
    experiments = tuple(sorted({name for each in decisions for name in each.experiments}))
    if decisions and experiments != test.routed:
        test.routed = experiments
        head = digest(ci.change.number, test.head)[:12]
        ci.fleet_storage.note(HeadRouted(ci.now, head, test.began_at, experiments))


async def _report_groups(ci: Pass, fallback: Fleet) -> None:
    """Tell the statistics which runner group each queued job waits for, as GitHub does not."""
    test, rows = ci.test, (row for table in ci.tables.values() for row in table.rows)
    tables_name_groups = any(runner.group for row in rows for runner in row)
    for tracked in ci.tracked:
        key, decision = tracked.key, test.fleets.get(tracked.key)
        queued = [job for job in tracked.jobs if job.status == "queued"]
        if not any(tables_name_groups or not job.labels for job in queued) or decision is None:
            continue
        sent = test.dispatches.get(key)
        if sent is None and (
            tracked.retrying or test.answered.get(key, ("",))[0] != name_of(decision)
        ):
            continue  # its jobs are still those of the fleet before
        source = sent.fleet if sent else name_of(decision)
        needs = (await run_pools.transfer(ci, key, source, fallback.name)).needs
        for job in filter(needs.group_of, queued):
            ci.fleet_storage.note(JobGrouped(ci.now, job.id, job_pool(job, needs)))


def _may_move(ci: Pass, key: str, fallback: Fleet) -> bool:
    """Whether the tracked run may go to the fallback, and the gate would start it."""
    if not failover.has_fallback(key, ci.test, fallback) or ci.test.inputs is None:
        return False
    if (wait := ci.wait_for(key)) and wait.cause in ("approval", "cancelled", "stage"):
        return False
    request, rollout = runners.requests(ci).get(key), ci.test.inputs.rollout
    return request is not None and not rules_out(request, fallback, rollout, ci.config.runners)


def _movable(ci: Pass, fallback: Fleet) -> list[failover.Stuck]:
    stuck = failover.stuck_runs(ci.tracked, ci.test, ci.health, ci.now)
    return [each for each in stuck if _may_move(ci, each.tracked.key, fallback)]


async def _route_new_run(
    ci: Pass, key: str, workflow: str, fallback: Fleet, policy: FailoverConfig
) -> None:
    try:
        transfer = await _transfer(ci, key, fallback)
    except GitHubError as error:  # routing never blocks CI, and a stuck run is moved later
        ci.ctx.log.warning("Cannot tell which runners %s needs: %s", workflow, error)
        return
    moves = await ci.fleet_storage.moves()
    outcome: Diversion | tuple[str, ...] = ()
    if pools := failover.unhealthy_labels(workflow, transfer, moves, ci.health, ci.now):
        lot = draw(ci.ctx.repository.full_name, ci.test.head, "failover")
        # A probe can lose `queued_over`, and a merge group would hold up all that is behind it.
        may_probe = ci.change.is_pull
        outcome = failover.route(
            pools, transfer.needs, ci.health, policy, ci.now, draw=lot, may_probe=may_probe
        )
    if isinstance(outcome, Diversion):
        ci.audit("failover", f"{workflow}: {runners.divert(ci, key, outcome)}")
    probes = () if isinstance(outcome, Diversion) else outcome
    if key in ci.test.dispatches:
        ci.test.dispatches[key].probes = probes
    else:
        ci.test.routed_probes[key] = probes


async def _move(ci: Pass, suspect: failover.Stuck, fallback: Fleet, policy: FailoverConfig) -> None:
    key, workflow, storage = suspect.tracked.key, suspect.tracked.workflow, ci.fleet_storage
    if await _transfer_if_due(ci, suspect, fallback, policy) is None:
        return
    if await storage.recent_move_count() >= policy.moves_per_minute:
        ci.wake_at(ci.now + MINUTE)
        return
    ci.require("change")
    await runs.read_jobs(ci, suspect.run_id)  # a lost webhook looks like a stuck job
    stuck = next((each for each in _movable(ci, fallback) if each.run_id == suspect.run_id), None)
    if stuck is None or (transfer := await _transfer_if_due(ci, stuck, fallback, policy)) is None:
        return
    if await storage.count_move() > policy.moves_per_minute:
        ci.wake_at(ci.now + MINUTE)
        return
    needs, pools = transfer.needs, tuple(sorted(stuck.waiting))
    reason = runners.divert(ci, key, Diversion(needs.source, needs.target, pools, "moved"))
    ci.audit("failover", f"{workflow}, run {stuck.run_id}: {reason}")
    if stuck.tracked.dispatched:  # a routed run is restarted once its new answer is posted
        dispatch.repeat(ci, workflow)  # a move uses up no attempt
    storage.note_move(
        Move(
            at=ci.now,
            workflow=workflow,
            source=needs.source,
            target=needs.target,
            labels=pools,
            run_id=stuck.run_id,
            head=ci.test.head,
            pull=ci.change.number,
            unshown=tuple(pool for pool in pools if pool not in needs.labels),
            replacements=tuple(sorted({new for pool in pools for new in transfer.on_target(pool)})),
        )
    )
    await ci.save()
    ci.ctx.services.metrics.failovers.inc()
    ci.ctx.log.info("Moved %s off %s.", workflow, ", ".join(pools))


async def _transfer_if_due(
    ci: Pass, stuck: failover.Stuck, fallback: Fleet, policy: FailoverConfig
) -> Transfer | None:
    """The run's pools on both fleets, if it has waited long enough and a move would free it."""
    if not ci.is_due(when := failover.move_at(stuck, ci.health, policy)):
        ci.wake_at(when)
        return None
    transfer = await _transfer(ci, stuck.tracked.key, fallback)
    starved = ci.health.labels(ci.now, "starved")
    return None if failover.why_it_stays(stuck.waiting, transfer, starved) else transfer


async def _transfer(ci: Pass, key: str, fallback: Fleet) -> Transfer:
    return await run_pools.transfer(ci, key, name_of(ci.test.fleets[key]), fallback.name)
