import asyncio

import pytest
from click.testing import CliRunner

from shunter import App, Repositories, StoreError, Wake
from shunter.cli import main
from shunter.simulator import GitHub
from shunter_handlers import installations

MINUTE, HOUR = 60, 3600


@pytest.fixture
def shunter_database_url(database_url):
    return database_url


@pytest.fixture
def seen():
    return []


@pytest.fixture
def shunter_app(seen):
    app = App()
    installations.register(app)

    @app.on(Wake, "repo")
    @app.on("push")
    async def note(event, ctx):
        seen.append((event.name, ctx.repository.full_name))
        await ctx.store.put(ctx.key("fact"), True)

    @app.on(Wake, "pr")
    async def call_github(event, ctx):
        await ctx.repo.pull(ctx.lane.pull_number)

    return app


@pytest.fixture
def rig(shunter_rig):
    return shunter_rig


@pytest.fixture
async def repo(rig, seen):
    repo = rig.github.create_repository("acme/app", installed=False)
    repo.install()
    await rig.advance(MINUTE)
    assert seen == [(Wake.name, "acme/app")]
    seen.clear()
    return repo


async def records(rig):
    return await Repositories(rig.server.services).all()


async def push(rig, repo):
    repo.commit({"file": str(rig.clock.now())})
    await rig.advance(2 * MINUTE)


async def test_repositories_are_discovered_at_start_and_every_six_hours(rig, seen):
    for number in range(101):
        rig.github.create_repository(f"acme/r{number}")
    calls = len(rig.github.calls)
    await rig.restart()
    await rig.advance(6 * HOUR - 1)
    assert len(seen) == len(await records(rig)) == 101
    assert len(rig.github.calls) - calls == 4  # installations, a token, two pages
    rig.github.create_repository("other/app")
    await rig.advance(1)
    assert len(seen) == 101 + 102


async def test_discovery_waits_out_an_outage(rig):
    rig.github.create_repository()
    rig.github.faults.fail("GET /app/installations", 503, times=4)
    await rig.restart()
    await rig.advance(MINUTE)
    assert len(await records(rig)) == 1


async def test_strangers_installations_are_not_swept(rig, repo, seen):
    stranger = rig.github.create_repository("stranger/app")
    rig.settings["installations"] = {"acme"}
    await rig.restart()
    await push(rig, stranger)
    assert seen == [(Wake.name, "acme/app")]
    assert not rig.github.calls_to(f"POST /app/installations/{stranger.installation.id}/*")


async def test_an_installation_taken_off_the_list_rests_and_keeps_its_data(rig, repo, seen):
    rig.settings["installations"] = {"other"}
    await rig.restart()
    await rig.advance(MINUTE)
    assert ([record.suspended for record in await records(rig)], seen) == ([True], [])


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize("how", ["uninstall", "deselect"])
async def test_removal_deletes_the_data_and_late_events_bring_none_back(rig, repo, seen, how, lost):
    rig.github.faults.hold_webhooks("push")
    await push(rig, repo)
    if lost:
        rig.github.faults.drop_webhooks("installation*", times=1)
    getattr(repo, how)()
    await rig.advance(6 * HOUR if lost else 1)
    rig.github.webhooks.release()
    await rig.advance(HOUR)
    assert (await records(rig), seen) == ([], [])
    assert await rig.server.store.scan("r/", object) == []
    repo.install()
    await rig.advance(1)
    assert seen == [(Wake.name, "acme/app")]


async def test_a_refused_token_uncovers_an_uninstall_whose_webhook_was_lost(rig, repo):
    rig.github.faults.drop_webhooks()
    repo.uninstall()
    rig.server.store.wake(f"pr/{repo.id}/1")
    await rig.advance(5 * MINUTE)
    assert (await records(rig), await rig.server.store.timers.pending_retries()) == ([], {})


async def test_a_late_removal_deletes_nothing_that_was_added_again(rig, repo):
    (before,) = await records(rig)
    rig.github.faults.hold_webhooks()
    repo.deselect()
    repo.install()
    rig.github.webhooks.release(reverse=True)
    await rig.advance(1)
    assert await records(rig) == [before]


@pytest.mark.parametrize(("app_id", "host"), [(4321, "127.0.0.1"), (None, "localhost")])
async def test_another_apps_credentials_start_no_server_and_delete_nothing(rig, repo, app_id, host):
    before = await rig.server.store.scan("r", object)
    await rig.stop_server()
    async with GitHub(rig.clock) as other:
        other.app.id = app_id or other.app.id
        rig.settings.update(
            app_id=other.app.id, github_api_url=other.url.replace("127.0.0.1", host)
        )
        with pytest.raises(StoreError, match=f"belongs to App {rig.github.app.id} on 127.0.0.1"):
            await rig.start_server()
    rig.settings.clear()
    await rig.start_server()
    await rig.advance(MINUTE)
    assert await rig.server.store.scan("r", object) == before != []


async def test_a_store_without_work_takes_any_app(rig):
    rig.settings["app_id"] = "4321"
    await rig.restart()
    rig.settings.clear()
    await rig.restart()
    rig.github.create_repository(installed=False).install()
    await rig.advance(MINUTE)
    assert len(await records(rig)) == 1


async def test_a_disowned_store_keeps_its_data_under_the_apps_client_id(rig, repo):
    before = await records(rig)
    await rig.stop_server()
    arguments = ["store", "disown", "--database", rig.database_url]
    result = await asyncio.to_thread(CliRunner().invoke, main, arguments)
    assert f"no longer belongs to App {rig.github.app.id}" in result.output
    rig.settings["app_id"] = rig.github.app.client_id
    await rig.start_server()
    await rig.advance(MINUTE)
    assert await records(rig) == before


async def test_a_wrong_api_address_is_no_uninstall(rig, repo):
    (before,) = await records(rig)
    rig.github.faults.fail("GET *", 404, times=None)
    rig.server.store.wake(f"installation/{before.installation}")
    await rig.advance(7 * HOUR)
    assert await records(rig) == [before]


@pytest.mark.parametrize("lost", [False, True])
async def test_a_suspension_stops_the_work_until_it_is_lifted(rig, repo, seen, lost):
    rig.github.faults.hold_webhooks("push", times=1)
    await push(rig, repo)
    repo.suspend()
    await rig.settle()
    rig.github.webhooks.release()
    await rig.advance(7 * HOUR)
    assert seen == []
    if lost:
        rig.github.faults.drop_webhooks("installation.unsuspend")
    repo.unsuspend()
    await push(rig, repo)
    assert (Wake.name, "acme/app") in seen
    await push(rig, repo)
    assert seen[-1] == ("push", "acme/app")


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize(
    ("change", "name", "branch"),
    [
        (lambda repo: repo.rename("new"), "acme/new", "main"),
        (lambda repo: repo.transfer("other"), "other/app", "main"),
        (lambda repo: repo.set_default_branch("next"), "acme/app", "next"),
    ],
)
async def test_a_change_is_followed_and_no_late_event_undoes_it(
    rig, repo, change, name, branch, lost
):
    (before,) = await records(rig)
    rig.github.faults.hold_webhooks("push", times=1)
    repo.create_branch("next")
    await rig.advance(MINUTE)
    if lost:
        rig.github.faults.drop_webhooks("repository*")
    change(repo)
    await push(rig, repo)
    rig.github.webhooks.release()
    await rig.settle()
    (after,) = await records(rig)
    assert (after.full_name, after.default_branch, after.suspended) == (name, branch, False)
    assert (after.installation, after.since) == (repo.installation.id, before.since)


async def test_a_transfer_to_an_account_without_the_app_is_a_removal(rig, repo):
    repo.transfer("other", installed=False)
    await rig.advance(6 * HOUR)
    assert await records(rig) == []
