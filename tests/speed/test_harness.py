"""That `make bench` works, and notices work that was not done. Nothing here is timed."""

from dataclasses import replace

import pytest

from benchmarks.speed import measures, report, servers, targets
from benchmarks.speed.calls import count_calls
from benchmarks.speed.events import OpenRun, Source, job_requests
from benchmarks.speed.growth import Growth
from benchmarks.speed.load import BenchmarkError
from benchmarks.speed.measures import Flood, Storm
from benchmarks.speed.project import opened, project
from benchmarks.speed.quota import Load, measure_delays
from benchmarks.speed.run import MEASURES, Plan, run
from shunter import Lane
from shunter.ci.storage import Storage
from shunter.simulator import GitHub

SOURCE = Source(1, "example/a-large-project", 7, "secret", [OpenRun(1, "shunter/pr-1", "a" * 40)])


async def test_a_tiny_run_measures_what_it_can_and_says_what_it_left_out(tmp_path):
    plan = Plan(
        measures=frozenset(MEASURES) - {"quota", "growth"},
        rounds=1,
        events=300,
        storm_seconds=1,
        pulls=2,
        history=30,
        growth_pulls=0,
    )
    results = await run(plan, tmp_path)
    assert list(results.floods) == [
        targets.GIDGETHUB,
        targets.SHUNTER,
        targets.ALONE,
        targets.LARGE,
    ]
    assert [len(storm.delays) for storm in results.storms.values()] == [3, 3]
    text = report.render(results)
    assert text.count("Probot was not run") == 3
    assert "needs the ../shared test data" in text and "needs PostgreSQL" in text


async def test_heads_that_meet_no_limit_wait_only_seconds():
    found = await measure_delays(Load(heads_per_hour=30, workflows=2, hours=0.1))
    assert (found.heads, found.refusals, found.platform_checks) == (3, 0, 1)
    assert 0 < found.p95 <= found.longest < 60


def test_events_are_about_9_kb_and_each_has_its_own_id():
    requests = [each.partition(b"\r\n\r\n") for each in job_requests(SOURCE, range(1000, 1400))]
    assert all(8500 < len(body) < 9500 for _, _, body in requests)
    assert len({head.partition(b"Delivery: ")[2][:36] for head, _, _ in requests}) == 1200


async def test_the_large_store_holds_ten_times_as_much(tmp_path):
    async with project(tmp_path, pulls=2) as young:
        large = await young.grown(factor=10, history=300)
        async with large.copy_of_store() as url, opened(url) as store:
            storage = Storage(store, young.repo.id)
            numbers = await storage.open_pulls()
            lanes = [Lane.of_pull(young.repo.id, number) for number in numbers]
            assert len([lane for lane in lanes if await storage.state(lane)]) == 20
            assert len(await store.inbox.newest(["done"], 1000)) > 300


async def test_refused_webhooks_give_no_figure():
    async with GitHub() as github:
        with pytest.raises(BenchmarkError, match="Not every webhook was accepted"):
            await measures.flood_peer(servers.gidgethub(github), SOURCE, 30)


async def test_one_lost_event_gives_no_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(measures, "job_requests", lambda *given: job_requests(*given)[:-1])
    async with project(tmp_path, pulls=1) as small, small.copy_of_store() as url:
        with pytest.raises(BenchmarkError, match="11 were recorded as finished, where 12"):
            await measures.flood_shunter(small, url, 30)


@pytest.mark.parametrize(("slowdown", "met"), [(1, True), (1.01, False)])
def test_each_target_is_judged_at_its_mark(slowdown, met):
    peer = Flood(accepted=1000, processed=1000, cpu=1, megabytes=1, generator=0)
    own = Flood(accepted=1100 / slowdown, processed=800 / slowdown, cpu=1, megabytes=1, generator=0)
    storm = Storm(megabytes=75 * slowdown, cpu=1, rate=500, delays=[0.0999 * slowdown] * 2)
    floods = {targets.PROBOT: [peer], targets.SHUNTER: [own]}
    floods[targets.LARGE] = [replace(own, cpu=1.5 * slowdown)]
    storms = {targets.PROBOT: Storm(100, 1, 500), targets.SHUNTER: storm}
    storms[targets.LARGE] = replace(storm, cpu=1.5 * slowdown)
    storms[targets.POSTGRESQL] = replace(storm, delays=[0.2499 * slowdown] * 2)
    replica = Storm(1, 1, 200, ages=[0, 8, 11 * slowdown])
    growth = Growth({1: 80, 2: 100, 3: 105 * slowdown})
    results = targets.Results(floods, storms, replica, growth=growth)
    assert [target.met for target in targets.targets(results)] == [met] * 9


@pytest.mark.parametrize(("short_quota", "first", "push"), [(False, 65, 57), (True, 40, 34)])
async def test_the_reference_workflow_stays_within_its_calls(shared, short_quota, first, push):
    heads = await count_calls(shared / "corpus" / "converted" / "pytorch", short_quota=short_quota)
    assert (heads.push.jobs, heads.push.file_reads) == (100, 0)
    assert heads.first.total <= first and heads.push.total <= push
