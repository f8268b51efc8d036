from tests.scenarios.project import HOUR, create, finished, sent, started, states


async def test_runs_that_ended_during_a_suspension_get_their_verdict(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    repo.suspend()
    await rig.advance(3 * HOUR)
    assert states(pull) == ["success"]
    repo.unsuspend()
    await rig.advance(HOUR)
    assert pull.verdicts.get("CI") == "success"


async def test_a_late_suspend_webhook_drops_no_command(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    rig.github.faults.hold_webhooks("installation.suspend", times=1)
    repo.suspend()
    repo.unsuspend()
    await rig.advance(120)
    rig.github.faults.fail("GET /app/installations*", 502, times=3)
    rig.github.webhooks.release()
    await rig.advance(1)
    pull.comment("/ci run trunk.yml", by="maintainer")
    await rig.advance(HOUR)
    assert sent(pull) == ["pull.yml", "trunk.yml"]


async def test_a_limit_on_the_delivery_log_stops_no_installation(rig):
    repo = await create(rig)
    rig.github.faults.fail("GET /app/hook/deliveries*", 429, retry_after=1800)
    await rig.restart()
    pull = await started(rig, repo)
    assert sent(pull) == ["pull.yml"]


async def test_sweeps_keep_their_pace_while_quota_is_low(rig):
    repo = await create(rig)
    await rig.advance(HOUR / 2)
    limits = rig.github.limits

    def others_use_it_up(call):
        quota = limits.quota(repo.installation.id, rig.clock.now())
        quota.used = quota.limit - 100

    rig.github.faults.on_request("GET */pulls", others_use_it_up, times=None)
    before = len(rig.github.calls_to("GET */pulls"))
    await rig.advance(4 * HOUR)
    assert len(rig.github.calls_to("GET */pulls")) - before == 8
