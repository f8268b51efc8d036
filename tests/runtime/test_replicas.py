"""Several servers on one PostgreSQL database. Their liveness runs on real time."""

import asyncio
from collections import defaultdict

import pytest

from shunter import StoreError, Wake
from shunter.store.tasks import cancel_all
from tests.runtime.node import payload

TIMEOUT = 0.6


async def silence(server):
    """Stop a replica's heartbeat, as a frozen process or a lost network would."""
    queues = server.store.database.queues
    await cancel_all(queues._tasks)
    return lambda: queues._beat(server._scheduler)


async def test_replicas_share_the_lanes_and_never_one_lane(postgres_node):
    node, inside, orders, workers = postgres_node, set(), defaultdict(list), set()

    @node.app.on("star")
    async def handler(event, ctx):
        assert ctx.lane not in inside
        inside.add(ctx.lane)
        await ctx.store.increment("handled")
        workers.add(id(ctx.services))
        orders[ctx.repository.id].append(event.payload["n"])
        inside.remove(ctx.lane)

    servers = await asyncio.gather(*(node.start() for _ in range(3)))

    async def stream(repository):
        for n in range(12):
            data, name = payload(repository, n=n), f"{repository}-{n}"
            await asyncio.gather(
                *(node.send(data, delivery=name, server=s) for s in servers[n % 2 :])
            )

    await asyncio.gather(*map(stream, range(1, 7)))
    await node.server.idle()
    assert orders == {repository: list(range(12)) for repository in range(1, 7)}
    assert len(workers) > 1


async def test_a_stalled_replica_loses_its_lane_and_can_write_nothing_more(postgres_node):
    node, refused = postgres_node, []
    entered, taken_over, thawed, finished = (asyncio.Event() for _ in range(4))

    @node.app.on("star")
    async def handler(event, ctx):
        if entered.is_set():
            await ctx.store.put("owner", "successor")
            taken_over.set()
            return
        entered.set()
        await thawed.wait()
        ctx.store.put_later("buffered", True)
        for write in (
            ctx.store.put("owner", "zombie"),
            ctx.services.github.api.post("/x", data={}),
        ):
            with pytest.raises(StoreError, match="lost its lanes") as caught:
                await write
            refused.append(caught.value)
        finished.set()

    stalled = await node.start(replica_timeout=TIMEOUT)
    await node.send(payload(), delivery="d")
    await entered.wait()
    beat = await silence(stalled)
    successor = await node.start(replica_timeout=TIMEOUT)
    await taken_over.wait()
    thawed.set()
    await finished.wait()
    await successor.idle()
    assert len(refused) == 2
    assert await successor.store.get("owner", str) == "successor"
    assert await stalled.store.get("buffered", bool) is None

    await node.servers.pop().stop()
    await beat()  # it finds itself written off, and rejoins
    await node.deliver(payload(), delivery="next")
    assert (await node.store.inbox.find("next")).state == "done"


async def test_a_timer_outlives_the_replica_that_set_it(postgres_node):
    node, woken = postgres_node, asyncio.Event()

    @node.app.on(Wake, "installation")
    async def handler(event, ctx):
        woken.set()

    await node.start(replica_timeout=TIMEOUT)
    await node.server.idle()
    await node.start(replica_timeout=TIMEOUT)
    node.store.wake("installation/7", node.clock.now() + 60)
    await node.servers.pop().stop()
    node.clock.advance_to(node.clock.now() + 60)
    await asyncio.wait_for(woken.wait(), 30)


async def test_dropped_connections_are_replaced_without_a_lost_webhook(postgres_node):
    psycopg = pytest.importorskip("psycopg")
    node = postgres_node
    url = node.options["database_url"]
    name = url[-32:]
    await node.start(database_url=f"{url}&application_name={name}")
    await asyncio.gather(*(node.send(payload(n)) for n in range(1, 20)))
    await node.server.idle()
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE application_name = %s",
            [name],
        )
    answers = [(await node.send(payload(), delivery="d"))[0] for _ in range(2)]
    assert answers in ([503, 202], [202, 202])
    await node.advance(10)
    assert (await node.store.inbox.find("d")).state == "done"
