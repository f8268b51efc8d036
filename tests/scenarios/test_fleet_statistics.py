import pytest

from shunter.ci import fleet_storage
from shunter.ci.fleet_storage import FleetStorage
from tests.scenarios.project import (
    HOUR,
    MINUTE,
    create,
    dispatchable,
    finished,
    job,
    native,
    say,
    started,
    watch,
)


async def report(rig, repo, **window):
    await rig.advance(2 * MINUTE)
    return await FleetStorage(rig.server.services.store, repo.id).report(rig.clock.now(), **window)


def counts(series):
    return series.total.started, series.total.passed, series.total.failed


async def test_jobs_are_counted_by_fleet_and_label_and_outlast_a_restart(rig):
    repo = await create(rig)
    repo.fail_jobs("win-build")
    for author in ("mira", "author", "author", "author"):
        repo.open_pull_request(author=author)
    await rig.finish()
    await rig.restart()
    for step in (300, HOUR):
        found = await report(rig, repo, step=step)
        assert {name: counts(each) for name, each in found.fleets.items()} == {
            "": (12, 9, 3),
            "lf.": (4, 3, 1),
        }
        assert counts(found.labels["lf.windows.large"].series) == (1, 0, 1)
        assert sum(point.started for point in found.fleets["lf."].points) == 4
        assert found.fleets["lf."].total.median == pytest.approx(10, rel=0.05)
        (share,) = found.experiments
        assert (share.name, share.rollout_perc, share.percent, found.heads) == ("lf", 0, 25, 4)


async def test_late_and_reversed_events_count_once(rig):
    repo = await create(rig)
    rig.github.faults.hold_webhooks("workflow_job.*")
    await finished(rig, repo)
    rig.github.webhooks.release(reverse=True)
    fleet = (await report(rig, repo)).fleets[""]
    assert (counts(fleet), fleet.waiting) == ((4, 4, 0), 0)


async def test_a_partial_rerun_counts_only_the_jobs_that_it_ran(rig):
    repo = await create(rig)
    repo.flaky_jobs("win-build")
    pull = await finished(rig, repo)
    await say(rig, pull, "/ci retry")
    await rig.finish()
    assert counts((await report(rig, repo)).fleets[""]) == (5, 4, 1)


async def test_runs_that_github_starts_count_too(rig):
    workflows = {
        "push.yml": native("push", job("build", "lf.linux"), on="push"),
        "manual.yml": native("manual", job("build", "mac"), on="workflow_dispatch"),
    }
    repo = await watch(rig, workflows)
    repo.commit({"a.c": "1"})
    repo.run_workflow("manual.yml")
    await rig.finish()
    found = await report(rig, repo)
    assert (counts(found.fleets["lf."]), counts(found.fleets[""])) == ((1, 1, 0), (1, 1, 0))


async def test_waiting_on_needs_concurrency_or_approval_is_not_queueing(rig):
    jobs = (
        job("first", "a", concurrency="one")
        + job("second", "b", concurrency="one")
        + job("after", "c", needs="first")
        + job("deploy", "d", environment="production")
    )
    repo = await create(rig, workflows={"pull.yml": dispatchable("pull", jobs)})
    repo.protect_environment("production")
    repo.set_duration("*", HOUR)
    await started(rig, repo)
    await rig.advance(50 * MINUTE)
    found = await report(rig, repo)
    assert (found.fleets[""].waiting, list(found.labels)) == (0, ["a"])
    repo.approve_environment("production")
    await rig.finish()
    total = (await report(rig, repo)).fleets[""].total
    assert (total.started, sum(total.waits.values())) == (4, 4)
    assert total.quantile(1.0) < 15


async def test_the_oldest_waiting_job_shows_now_and_over_time(rig):
    repo = await create(rig)
    rig.github.runners.starve("windows.*")
    await started(rig, repo)
    await rig.advance(26 * MINUTE)
    label = (await report(rig, repo, span=HOUR, step=300)).labels["windows.large"]
    assert (label.condition, label.series.waiting) == ("starved", 1)
    assert label.series.oldest_waiting == pytest.approx(30 * MINUTE, abs=30)
    waits = [point.oldest_waiting for point in label.series.points if point.oldest_waiting]
    assert len(waits) >= 6
    assert waits == sorted(waits)


async def test_a_feed_of_many_pages_counts_each_job_once_and_invents_no_wait(rig, monkeypatch):
    monkeypatch.setattr(fleet_storage, "_FEED_PAGE", 2)
    monkeypatch.setattr(fleet_storage, "_PAGE_PAUSE", 0)
    repo = await create(rig)
    repo.set_duration("*", 5)
    rig.github.runners.pickup_seconds = 11
    await finished(rig, repo)
    series = (await report(rig, repo)).labels["linux.large"].series
    assert counts(series) == (3, 3, 0)
    assert max(point.oldest_waiting or 0 for point in series.points) <= 11


async def test_an_idle_repository_is_woken_by_the_sweep_alone(rig):
    repo = await create(rig)
    await finished(rig, repo)
    await rig.advance(HOUR)
    store, times = rig.server.services.store, set()
    for _ in range(12):
        await rig.advance(5 * MINUTE)
        times.add((await store.timers.load(f"repo/{repo.id}"))[0])
    assert len(times) <= 3
    assert [page async for page in FleetStorage(store, repo.id).feed()] == []
