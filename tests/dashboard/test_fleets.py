"""Outages, twins, flakes, and what holds work up."""

import re

import aiohttp
import pytest

from shunter.ci.fleet_storage import FleetStorage
from shunter.fleet.report import Move
from tests.dashboard.reader import PROJECT, TOKEN, data, fetch, part, rows, source, words
from tests.dashboard.test_changes import log
from tests.scenarios import project
from tests.scenarios.project import HOUR, MINUTE
from tests.scenarios.test_quota import leave_quota

FAILOVER = project.RUNNERS + "  failover: {queued_over: 20m, probe_percent: 0}\n"


async def with_failover(rig):
    repo = await project.create(rig, runners=FAILOVER)
    repo.set_duration("*", 5 * MINUTE)
    return repo


async def test_an_outage_is_on_record_hours_after_it_with_what_shunter_did(rig):
    repo = await with_failover(rig)
    await project.finished(rig, repo, author="mira")
    began = rig.clock.now()
    rig.github.runners.outage("lf.*", 3 * HOUR)
    for _ in range(3):
        repo.open_pull_request(author="mira")
        await rig.advance(30 * MINUTE)
    await rig.advance(4 * HOUR)
    await rig.restart()
    await project.finished(rig, repo, author="mira")
    await rig.advance(8 * HOUR)

    (outage,) = (await data(rig, "fleets"))["outages"]["items"]
    assert (outage["fleet"], outage["moved"], outage["routed_around"]) == ("lf.", 1, 2)
    assert [each["label"] for each in outage["spells"]] == ["lf.linux.large", "lf.windows.large"]
    for spell in outage["spells"]:
        assert spell["since"] == pytest.approx(began, abs=MINUTE)
        assert spell["seen_at"] < began + 3 * HOUR < spell["ended_at"] and spell["end_is_a_guess"]
    told = part(await source(rig, "fleets"), "outages")
    assert "Shunter moved 1 run and routed 2 around it" in told and "a guess" in told
    assert len(rows(await source(rig, "outages"))) == 2


async def test_an_outage_that_a_waiting_job_sees_end_is_no_guess(rig):
    repo = await project.create(rig)
    began = rig.clock.now()
    rig.github.runners.outage("lf.windows.*", 3 * HOUR)
    await project.started(rig, repo, author="mira")
    await rig.advance(2 * HOUR)
    assert "still going on" in part(await source(rig, "fleets"), "outages")
    await rig.advance(5 * HOUR)
    ((spell,),) = [each["spells"] for each in (await data(rig, "outages"))["outages"]["items"]]
    assert spell["ended_at"] == pytest.approx(began + 3 * HOUR, abs=MINUTE)
    assert not spell["end_is_a_guess"]


async def test_a_dead_fleet_that_nothing_tries_is_untested_and_never_healthy(rig):
    repo = await with_failover(rig)
    await project.finished(rig, repo, author="mira")
    rig.github.runners.starve("lf.*")
    await project.finished(rig, repo, author="mira")
    last_start = max(job.started_at or 0 for job in repo.jobs if job.labels == ("lf.linux.large",))
    for hours in (4, 24):
        await rig.advance(hours * HOUR)
        page = await source(rig, "fleets")
        assert re.search(
            r"Fleet lf. is untested after an outage: no job started since", words(page)
        )
        assert "healthy" not in part(page, "labels") and "not known" in part(page, "outages")
    labels = {
        each["name"]: each for twins in (await data(rig, "fleets"))["twins"] for each in twins
    }
    assert labels["lf.linux.large"]["since"] == pytest.approx(last_start, abs=1)


async def test_each_label_stands_beside_its_twin_with_its_run_time(rig):
    table = "  fleets: {big: {windows.large: win-32core}}\n"
    runners = project.RUNNERS.replace("runner/lf: lf", "runner/big: big") + table
    jobs = project.job("a", f"{project.FLEET}linux.large") + project.job(
        "b", "${{ fromJSON(inputs.runners || '{}')['windows.large'] || 'windows.large' }}"
    )
    workflow = project.dispatchable("pull", jobs, inputs=("label-type", "runners"))
    repo = await project.create(rig, runners=runners, workflows={"pull.yml": workflow})
    repo.set_duration("*", 5 * MINUTE)
    repo.set_duration(lambda job: job.labels[0].startswith("lf."), 15 * MINUTE)
    repo.open_pull_request(author="mira")
    await project.finished(rig, repo, author="tom", labels=["runner/big"])

    twins = [[each["name"] for each in twins] for twins in (await data(rig, "fleets"))["twins"]]
    assert twins == [["linux.large", "lf.linux.large"], ["windows.large", "win-32core"]]
    plain, slow, *_ = rows(await source(rig, "fleets"), "labels")
    assert "median run 5 min" in plain and re.search("median run 1[456] min", slow)


async def test_failover_is_on_from_the_start(rig):
    await with_failover(rig)
    assert "failover is on" in words(await source(rig, "fleets"))


async def test_many_moves_have_a_total_and_pages_both_ways(rig):
    repo = await with_failover(rig)
    storage = FleetStorage(rig.server.store, repo.id)
    for number in range(1, 121):
        at = rig.clock.now() - 200 + number
        storage.note_move(Move(at, "pull.yml", "lf.", "", ("lf.a",), number, "0" * 40, number))
    assert "120 in the last 24 hours" in part(await source(rig, "fleets"), "moves")

    async def walk(path, direction):
        while path:
            page = await source(rig, path)
            yield path, [int(re.search(r"#(\d+)", row)[1]) for row in rows(page)]
            path = "".join(f"moves{to}" for to in re.findall(f'href="([^"]*)">{direction}<', page))

    down = [each async for each in walk("moves", "Older")]
    assert [number for _, numbers in down for number in numbers] == list(range(120, 0, -1))
    up = [numbers async for _, numbers in walk(down[-1][0], "Newer")]
    assert up == [numbers for _, numbers in reversed(down)]


@pytest.mark.parametrize("again", ["retry", "run", "reopen", "other fleet", "move"])
async def test_a_flake_counts_once_with_its_failure_however_it_came_to_run_again(rig, again):
    repo = await with_failover(rig)
    repo.fail_jobs("win-build", times=1, log=log("test_race"))
    if again == "move":
        rig.github.runners.starve("lf.linux.*")
    pull = await project.finished(rig, repo, author="mira")
    if again == "reopen":
        pull.close()
        await rig.advance(MINUTE)
        pull.reopen()
    elif again == "other fleet":
        await project.say(rig, pull, "/ci runners -lf")
        await project.say(rig, pull, "/ci retry")
    elif again != "move":
        await project.say(rig, pull, "/ci retry" if again == "retry" else "/ci run pull.yml")
    await rig.finish()
    assert pull.verdicts["CI"] == "success"

    flakiness = (await data(rig, "flaky"))["flakiness"]
    (job,), (test,) = flakiness["jobs"], flakiness["tests"]
    (failed,) = [j for run in repo.runs for j in run.all_jobs if j.conclusion == "failure"]
    assert (job["name"], test["name"]) == ("win-build", "tests/t.py::test_race")
    for flake in (job, test):
        assert (flake["ran"], flake["recovered"], flake["failed"]) == (1, 1, 0)
        assert flake["last_url"].endswith(f"/{failed.id}") and "1 == 2" in flake["last_error"]
    assert rows(await source(rig, "flaky"), "tests")[0].endswith("on #1")


async def test_what_passes_on_another_head_or_base_commit_is_no_flake(rig):
    repo = await with_failover(rig)
    repo.fail_jobs("win-build", times=2)
    pushed, reopened = repo.open_pull_request(), await project.finished(rig, repo)
    pushed.push()
    reopened.close()
    repo.commit(changed=["fix.txt"])
    await rig.advance(13 * HOUR)  # until then GitHub keeps the old test merge
    reopened.reopen()
    await rig.finish()
    assert [each.verdicts["CI"] for each in (pushed, reopened)] == ["success"] * 2
    assert (await data(rig, "flaky"))["flakiness"]["jobs"] == []


async def metrics(rig):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with aiohttp.request("GET", f"{rig.server.url}/metrics", headers=headers) as reply:
        samples = re.findall(r"^shunter_(\S+) (\S+)$", await reply.text(), re.M)
    return {name: float(value) for name, value in samples}


@pytest.mark.parametrize("limit", ["secondary", "quota"])
async def test_a_rate_limit_that_holds_pull_requests_is_a_warning_and_a_metric(rig, limit):
    repo = await project.create(rig)
    if limit == "quota":
        leave_quota(rig, repo, 0, hours=0.75)
    else:
        message = "You have exceeded a secondary rate limit."
        rig.github.faults.fail("GET *", 403, retry_after=45 * MINUTE, message=message)
    pulls = [repo.open_pull_request() for _ in range(8)]
    await rig.advance(10 * MINUTE)

    for path in ("status", PROJECT):
        page = words((await fetch(rig, path))[1])
        assert re.search(r"rate limit holds up 8 pull requests until \d\d:\d\d UTC. Shunter", page)
    measured = await metrics(rig)
    assert measured["rate_limited_lanes"] >= 8
    assert measured["rate_limited_seconds"] == pytest.approx(35 * MINUTE, abs=10)
    await rig.advance(40 * MINUTE)
    assert all(pull.dispatches for pull in pulls)
    assert "rate limit" not in words((await fetch(rig, "status"))[1])
    assert (await metrics(rig))["rate_limited_lanes"] == 0


async def test_a_starved_label_a_broken_config_and_a_suspension_each_have_a_next_step(rig):
    repo = await project.create(rig)
    rig.github.runners.starve("windows.*")
    repo.open_pull_request()
    await rig.advance(HOUR)
    repo.commit({project.CONFIG: "workflowz: {}"})
    await rig.advance(MINUTE)
    repo.suspend()
    await rig.advance(MINUTE)
    page, measured = words((await fetch(rig, "status"))[1]), await metrics(rig)
    for step in ("windows.large . Check those runners", "Run shunter check", "can unsuspend"):
        assert step in page
    for name in ("starved_labels", "config_errors", "suspended"):
        assert measured[f'{name}{{repository="example/project"}}'] == 1


async def test_a_failing_timer_has_a_next_step_and_no_dead_link(rig):
    repo = await project.create(rig)
    rig.github.faults.fail("GET */pulls/*", 500, times=None)
    await project.started(rig, repo)
    _, page = await fetch(rig, "status")
    assert rows(page, "timers")[0].startswith("example/project#1") and "pull/1" not in page
    assert "shunter doctor" in part(page, "timers")
