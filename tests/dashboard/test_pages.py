"""What the pages tell, through the real server and reconciler, on both databases."""

import re

import pytest
from msgspec.structs import replace

from shunter import App
from shunter.ci import views
from shunter.dashboard import reading
from tests.dashboard.reader import PROJECT, fetch, rows, source, words
from tests.scenarios import project
from tests.scenarios.project import HOUR, MINUTE

DAY = 24 * HOUR
ON_PUSH = {"main.yml": project.native("main", project.job("linux-lint"), on="push")}


@pytest.fixture
def shunter_database_url(database_url):
    return database_url


async def test_the_grid_has_a_row_for_each_change_and_a_cell_for_each_platform(rig):
    repo = await project.create(rig, workflows=ON_PUSH)
    repo.fail_jobs("win-build", branch="shunter/pr-1")
    await project.finished(rig, repo, title="Red on Windows", author="mira")
    sha = repo.commit(message="Land it")
    repo.commit(branch="side", message="Not trunk")
    repo.open_pull_request(title="From outside", fork=True)
    await rig.finish()

    page = await source(rig)
    (trunk,) = rows(page, "trunk")
    assert trunk.startswith(f"{sha[:7]} Land it") and "passed no jobs no jobs passed: lint" in trunk
    fork, red = rows(page, "pulls")
    assert fork.startswith("#2 From outside contributor") and "Waiting for approval" in fork
    assert "failed passed: linux failed: windows 1 passed: lint fleet lf." in red
    assert "linux-lint" in words(await source(rig, f"commit/{sha}"))


async def test_a_push_moves_the_one_row_of_its_pull_request_to_the_top(rig):
    repo = await project.create(rig)
    first = await project.started(rig, repo)
    await project.started(rig, repo)
    first.push()
    await rig.advance(2 * MINUTE)
    assert [row.split()[0] for row in rows(await source(rig))] == ["#1", "#2"]


async def test_a_merge_group_is_shown_while_and_after_it_is_queued(rig):
    repo = await project.create(rig)
    group = (await project.started(rig, repo)).enqueue()
    await rig.advance(2 * MINUTE)
    (row,) = rows(await source(rig), "queue")
    assert row.startswith(f"{group.head[:7]} #1 into main") and "running" in row
    group.destroy()
    await rig.advance(2 * MINUTE)
    (row,) = rows(await source(rig), "queue")
    assert "left the queue" in row and "running" not in row


async def test_a_pull_requests_page_tells_jobs_fleet_and_who_did_what(rig):
    repo = await project.create(rig)
    repo.set_duration("*", 20 * MINUTE)
    repo.flaky_jobs("win-build")
    pull = await project.started(rig, repo, author="mira", fork=True)
    assert f"/ci approve {pull.head[:7]}" in words(await source(rig, "pull/1"))
    rig.github.runners.outage("lf.windows.*", 10 * MINUTE)
    await project.say(rig, pull, f"/ci approve {pull.head}")
    await rig.finish()
    assert re.search("Failed: windows New .* win-build · step", words(await source(rig, "pull/1")))
    await project.say(rig, pull, "/ci retry", by="admin")
    await rig.finish()

    calls = len(rig.github.calls)
    page = await source(rig, "pull/1")
    (windows,) = rows(page, "platform-windows")
    assert "win-build passed on retry" in windows
    assert "Attempt 1: queued 10 min, ran 20 min, failed on lf.windows.large" in windows
    assert "Attempt 2: queued 10 s, ran 20 min, passed" in windows
    linux = rows(page, "platform-linux")
    assert len(linux) == 3 and not any("Attempt 2" in row for row in linux)
    assert re.search(r"pull.yml on lf. runners: lf is on: .*mira", words(page))
    trail = " | ".join(rows(page, "audit"))
    assert re.search(r"command by admin commit \w+ Retry pull.yml.*approval by maintainer", trail)
    for path in ("", "flaky", "fleets"):
        await source(rig, path)
    assert len(rig.github.calls) == calls


async def test_ended_pull_requests_stay_readable_until_their_history_expires(rig):
    repo = await project.create(rig)
    merged = await project.finished(rig, repo)
    dropped = await project.started(rig, repo)
    merged.merge()
    dropped.close()
    await rig.finish()
    await skip(rig, 29 * DAY)

    second, first = rows(await source(rig))
    assert "closed · Closed before it had a verdict cancelled" in second
    assert "merged passed" in first
    assert len(rows(await source(rig, "pull/1"), "platform-linux")) == 3
    await skip(rig, 2 * DAY)
    assert rows(await source(rig)) == []
    assert (await fetch(rig, PROJECT + "pull/1"))[0].status == 404


async def skip(rig, seconds):
    await rig.stop_server()
    await rig.advance(seconds)
    await rig.start_server()
    await rig.settle()


async def test_a_flaky_job_is_counted_once_a_run_whatever_its_fleet(rig):
    repo = await project.create(rig, 'retry: {rules: [{job: "win-*"}]}')
    for number in (1, 2):
        repo.fail_jobs("win-build", branch=f"shunter/pr-{number}", attempt=1)
    repo.fail_jobs("win-build", branch="shunter/pr-3")
    pulls = [repo.open_pull_request(author=name) for name in ("mira", "tom", "tom", "tom")]
    await rig.finish()
    await rig.restart()
    await project.say(rig, pulls[0], "/ci status")

    (row,) = rows(await source(rig, "flaky"))
    assert re.match("win-build .*pull.yml passed on retry 2 ran 4 rate 50% stayed failed 1", row)


async def test_a_pass_that_changes_nothing_writes_no_overview(rig, monkeypatch):
    repo = await project.create(rig)
    pull = await project.finished(rig, repo)
    store, written = rig.server.store, []
    put_later = store.put_later

    def record(key, *arguments, **options):
        written.append(key)
        put_later(key, *arguments, **options)

    monkeypatch.setattr(store, "put_later", record)
    await project.say(rig, pull, "/ci why")
    assert written and not [key for key in written if "/overview/" in key]


async def test_pages_read_as_much_of_a_long_history_as_of_a_short_one(rig, monkeypatch):
    repo = await project.create(rig)
    await project.finished(rig, repo)
    store = rig.server.store
    cards, tallies = views.cards_prefix(repo.id, "pulls"), views.tallies_prefix(repo.id)
    ((_, card),) = await store.scan(cards, views.Card)
    ((_, tally),) = await store.scan(tallies, views.Tally)
    monkeypatch.setattr(reading, "TALLIED_RUNS", 30)

    async def rows_read(numbers):
        for number in numbers:
            old = replace(card, change=replace(card.change, number=number))
            store.put_later(f"{cards}{number:016.3f}", old)
            store.put_later(f"{tallies}{number:012}", tally)
        await store.flush()
        read, counts = store.database.read, []

        async def counting(*arguments):
            found = await read(*arguments)
            if "shunter_documents" in arguments[0]:  # not a replica's own look at its timers
                counts.append(len(found))
            return found

        with monkeypatch.context() as patch:
            patch.setattr(store.database, "read", counting)
            for path in ("", "pulls", "pull/1", "flaky", "fleets", "cost"):
                await source(rig, path)
        return sum(counts)

    assert await rows_read(range(2, 60)) == await rows_read(range(60, 131)) > 0
    seen, path = [], "pulls"
    while path:
        page = await source(rig, path)
        seen += [row.split()[0] for row in rows(page)]
        path = "".join(f"pulls{to}" for to in re.findall(r'href="([^"]*)">Older', page))
    assert seen == [f"#{number}" for number in (1, *range(130, 1, -1))]


async def test_an_experiments_real_share_stands_beside_its_rollout(rig):
    repo = await project.create(rig)
    for author in ("mira", "tom", "tom", "tom"):
        repo.open_pull_request(author=author)
    await rig.advance(10 * MINUTE)
    page = await source(rig, "fleets")
    assert rows(page, "experiments") == ["lf rollout 0% gets 25% 1 of 4 heads"]


async def test_an_outage_shows_on_the_grid_the_fleet_page_and_the_timeline(rig):
    runners = project.RUNNERS + "  failover: {queued_over: 20m}\n"
    repo = await project.create(rig, runners=runners)
    repo.set_duration("*", 5 * MINUTE)
    repo.fail_jobs("win-build", branch="shunter/pr-2")
    rig.github.runners.starve("lf.*")
    repo.open_pull_request(author="mira")
    repo.open_pull_request(author="tom")
    await rig.advance(45 * MINUTE)

    assert "No runner picks up lf.linux.large" in words(await source(rig))
    page = await source(rig, "fleets")
    default, starved = rows(page, "fleets")
    assert default.startswith("default started 8 median queue 10 s")
    assert default.endswith("share 100% failed 12% 1 of 8")
    assert starved.startswith("lf. started 0")
    assert "#1 pull.yml lf. to default" in rows(page, "moves")[0]
    assert " starved since " in rows(page, "labels")[1]
    assert re.search(r"Oldest job still waiting\.[^>]*Highest for lf\.: 2\d min", page)
    for span in ("6h", "7d", "30d"):
        assert rows(await source(rig, f"fleets?span={span}"), "fleets") == [default, starved]

    page = await source(rig, "pull/1")
    (windows,) = rows(page, "platform-windows")
    assert re.search(r"Attempt 1: queued 2\d min, cancelled on lf.windows.large", windows)
    assert "Attempt 2: queued 10 s, ran 5 min, passed on windows.large" in windows
    assert any(" failover " in row for row in rows(page, "audit"))


def app_with_a_broken_handler():
    app = App.with_installed_handlers()

    @app.on("pull_request", "labeled")
    async def broken(event, ctx):
        raise ValueError("<b>no luck</b>")

    return app


@pytest.mark.parametrize("shunter_app", [app_with_a_broken_handler()])
async def test_the_server_page_follows_a_delivery_from_the_backlog_to_the_parked(
    rig, shunter_errors
):
    repo = await project.create(rig)
    await project.started(rig, repo, labels=["bug"])
    _, page = await fetch(rig, "status")
    assert "Backlog 1 the oldest has waited 2 min Parked 0" in words(page)
    assert re.match(
        r"example calls left [\d,]+ of [\d,]+ resets in \d+ min", rows(page, "quota")[0]
    )

    await rig.advance(3 * HOUR)
    _, page = await fetch(rig, "status")
    assert "Backlog 0 every delivery is handled Parked 1" in words(page)
    (row,) = rows(page, "parked")
    assert "pull_request.labeled example/project#1" in row
    assert row.endswith("ValueError: <b>no luck</b>")
    shunter_errors.clear()


async def test_the_server_page_lists_timers_that_fail(rig):
    repo = await project.create(rig)
    rig.github.faults.fail("POST */check-runs", 500, times=None)
    pull = await project.started(rig, repo)
    _, page = await fetch(rig, "status")
    assert rows(page, "timers")[0].startswith(f"example/project@{pull.head[:7]}")
