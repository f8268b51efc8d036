"""A mounted gidgethub Router."""

import msgspec
import pytest
from gidgethub import routing

from shunter import App
from shunter.store.inbox import Progress
from tests.runtime.node import payload


@pytest.fixture
def router(sqlite_node):
    router = routing.Router()
    sqlite_node.app.mount_router(router)
    return router


def noting(seen, label):
    async def callback(event, _):
        seen.append(label)

    return callback


async def test_callbacks_run_in_order_where_the_router_was_mounted(sqlite_node):
    inner, router, seen = App(), routing.Router(), []

    @router.register("star", colour="red")
    async def written_first(event, gh):
        seen.append("first")

    @router.register("star")
    async def also_written(event, gh):
        seen.append("second")

    router.add(noting(seen, "never"), "star", action="deleted")
    sqlite_node.app.on("star")(noting(seen, "before"))
    inner.mount_router(router)
    inner.on("star")(noting(seen, "after"))
    sqlite_node.app.include(inner)
    await sqlite_node.start()
    await sqlite_node.deliver(payload(colour="red"))
    await sqlite_node.deliver(payload(colour="blue"))
    assert seen == ["before", "first", "second", "after", "before", "second", "after"]


async def test_only_the_callback_that_failed_is_retried(sqlite_node, router):
    seen = []

    @router.register("star", action="created")
    async def fails_once(event, gh):
        seen.append("failing")
        assert seen.count("failing") > 1

    router.add(noting(seen, "fine"), "star")
    await sqlite_node.start()
    await sqlite_node.deliver(payload())
    await sqlite_node.restart()
    await sqlite_node.advance(60)
    assert sorted(seen) == ["failing", "failing", "fine"]


async def test_closures_with_one_name_all_run(sqlite_node, router):
    seen = []
    for label in "abc":
        router.add(noting(seen, label), "star")
    await sqlite_node.start()
    await sqlite_node.deliver(payload())
    assert sorted(seen) == ["a", "b", "c"]


async def test_a_retry_under_the_name_that_older_stores_used_runs(sqlite_node, router):
    await sqlite_node.start()
    await sqlite_node.deliver(payload(), delivery="d")
    seen = []
    router.add(noting(seen, "ran"), "star")
    parked = Progress(parked=[f"{__name__}.noting.<locals>.callback'"])
    store = sqlite_node.store
    sql = "UPDATE shunter_deliveries SET state = 'parked', progress = ?, body = ?"
    await store.writer.execute(sql, *map(msgspec.json.encode, (parked, payload())))
    await store.inbox.replay([await store.inbox.find("d")])
    await sqlite_node.advance(1)
    assert (seen, (await store.inbox.find("d")).state) == (["ran"], "done")


def test_the_app_knows_a_routers_events():
    app, router = App(), routing.Router()
    router.add(noting([], ""), "star")
    router.add(noting([], ""), "push", ref="refs/heads/main")
    app.mount_router(router)
    assert app.events == {"star", "push"}
