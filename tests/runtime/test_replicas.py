"""Several servers on one PostgreSQL database. Their liveness runs on real time."""

import asyncio
from collections import defaultdict
from contextlib import suppress

import psycopg
import pytest

from shunter import RateLimited, Refused, StoreError, Wake
from shunter.clock import VirtualClock
from shunter.runtime.slots import PER_QUEUE
from shunter.store import open_store, postgres_deferrals
from shunter.store.postgres_deferrals import Deferrals
from shunter.store.queues import Queue, Urgency, WaitingLanes
from tests.runtime.node import job_payload, payload

TIMEOUT = 0.6


async def silence(server):
    """Stop a replica's heartbeat and its fetching, as a frozen process or a lost network would."""
    jobs, thawed = server.store.database.queues._jobs, asyncio.Event()

    def frozen(method):
        async def call(*args, **kwargs):
            await thawed.wait()
            return await method(*args, **kwargs)

        return call

    jobs.update_heartbeat, jobs.fetch_job = frozen(jobs.update_heartbeat), frozen(jobs.fetch_job)
    return thawed.set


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
    thaw = await silence(stalled)
    successor = await node.start(replica_timeout=TIMEOUT)
    await taken_over.wait()
    thawed.set()
    await finished.wait()
    await successor.idle()
    assert len(refused) == 2
    assert await successor.store.get("owner", str) == "successor"
    assert await stalled.store.get("buffered", bool) is None

    await node.servers.pop().stop()
    thaw()  # it finds itself written off, and rejoins
    taken_over.clear()
    await node.send(payload(), delivery="next")
    await asyncio.wait_for(taken_over.wait(), 30)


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


async def test_a_replica_that_is_stopping_hands_on_the_lanes_that_wait(postgres_node):
    node, entered, handled, gate = postgres_node, [], [], asyncio.Event()
    full, handed_on = asyncio.Event(), asyncio.Event()

    @node.app.on("star")
    async def handler(event, ctx):
        if ctx.services is first.services:
            entered.append(event)
            if len(entered) == PER_QUEUE:
                full.set()
            await gate.wait()
        else:
            handled.append(event)
            if len(handled) == 3:
                handed_on.set()

    first = await node.start()
    await node.server.idle()
    for number in range(1, PER_QUEUE + 4):
        await node.send(payload(number))
    await full.wait()
    stopping = asyncio.create_task(first.stop())
    await node.start()
    await asyncio.wait_for(handed_on.wait(), 20)
    assert not stopping.done()
    gate.set()
    await stopping


async def execute(url, *statements):
    psycopg = pytest.importorskip("psycopg")
    async with await psycopg.AsyncConnection.connect(url) as connection:
        for sql in statements:
            cursor = await connection.execute(sql)
        return await cursor.fetchall() if cursor.description else None


async def store_without_a_job(url, delivery, lane):
    """As a replica does that dies between its commit and the deferral."""
    store = await open_store(url, VirtualClock())
    store.database.queues.add = lambda lane, queue: None
    about = {"event": "star", "action": "created", "urgency": Urgency.PERSON, "received": 0.0}
    await store.inbox.add(delivery, lane=lane, body=b"{}", **about)
    await store.close()


async def test_two_replicas_that_fetch_one_lane_at_once_both_go_on(postgres_url):
    store = await open_store(postgres_url, VirtualClock())
    queues = store.database.queues
    first, second = [await queues._jobs.register_worker() for _ in range(2)]
    await queues._deferrals.send({"pr/2/1": Queue(Urgency.PROGRESS, 7)})
    async with await psycopg.AsyncConnection.connect(postgres_url) as uncommitted:
        await uncommitted.execute("SELECT procrastinate_fetch_job_v2(NULL, %s)", [first])
        await queues._deferrals.send({"pr/2/1": Queue(Urgency.TIMER, 7)})
        await queues._deferrals.send({"pr/2/2": Queue(Urgency.PROGRESS, 7)})
        fetch = asyncio.create_task(queues._jobs.fetch_job(None, second))
        blocked = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        while not await (await uncommitted.execute(blocked)).fetchall():
            assert not fetch.done()
    job = await fetch
    await store.close()
    assert job.lock == "pr/2/2"


async def test_a_listener_that_swallows_cancellations_still_ends_with_its_server(
    postgres_node, monkeypatch
):
    listening, listeners, notifies = asyncio.Event(), [], psycopg.AsyncConnection.notifies

    async def deaf(connection, **options):
        listeners.append((asyncio.current_task(), connection))
        listening.set()
        for _ in range(3):
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
        async for each in notifies(connection, **options):
            yield each

    monkeypatch.setattr(psycopg.AsyncConnection, "notifies", deaf)
    await postgres_node.start()
    await listening.wait()
    await postgres_node.servers.pop().stop()
    assert [(task.done(), connection.closed) for task, connection in listeners] == [(True, True)]


async def test_a_rush_of_job_events_holds_up_no_person_and_loses_none(postgres_node, monkeypatch):
    node, handled, go_on = postgres_node, [], asyncio.Event()

    async def out_of_pace(self, urgency, jobs):
        if urgency is Urgency.PROGRESS:
            await go_on.wait()

    @node.app.on("workflow_job")
    async def progress(event, ctx):
        handled.append((ctx.pull_number, event.payload["n"]))

    @node.app.on("star")
    async def person(event, ctx):
        handled.append("person")
        go_on.set()

    monkeypatch.setattr(Deferrals, "_keep_pace", out_of_pace)
    await node.start()
    events = [(pull, n) for n in range(2) for pull in range(1, 31)]
    for pull, n in events:
        await node.send(job_payload(pull, n=n), "workflow_job")
    await node.deliver(payload())
    assert handled.index("person") <= 2
    handled.remove("person")
    assert sorted(handled, key=lambda each: each[0]) == sorted(events)


async def test_a_worker_that_is_behind_is_given_no_more_job_events(postgres_node, monkeypatch):
    node, handled = postgres_node, []

    @node.app.on("workflow_job")
    async def progress(event, ctx):
        handled.append(ctx.pull_number)

    monkeypatch.setattr(postgres_deferrals, "_CATCH_UP_SECONDS", 300)
    await node.start()
    await node.server.idle()
    thaw = await silence(node.server)
    for pull in range(1, 61):
        await node.send(job_payload(pull), "workflow_job")
    waiting = await node.store.database.queues._jobs.list_jobs_async()
    thaw()
    await node.server.idle()
    assert len(waiting) <= 2 * postgres_deferrals._ROUND  # a fetch may have been under way
    assert sorted(handled) == list(range(1, 61))


async def test_jobs_that_wait_already_fail_no_other_of_their_batch(postgres_url):
    store = await open_store(postgres_url, VirtualClock())
    queues, queue = store.database.queues, Queue(Urgency.PROGRESS, 7)
    for numbers in ([2], [2], [1, 2, 3], [1, 2, 3]):
        await queues._deferrals.send({f"repo/{n}": queue for n in numbers})
    jobs = await queues._jobs.list_jobs_async()
    await store.close()
    assert [job.lock for job in jobs] == ["repo/2", "repo/1", "repo/3"]


def test_installations_take_turns_in_a_rush():
    waiting = WaitingLanes()
    for installation, lanes in ((1, 50), (2, 2)):
        for n in range(lanes):
            waiting.add(f"pr/{installation}/{n}", Queue(Urgency.PROGRESS, installation))
    assert list(waiting.take_in_turn(3)) == ["pr/1/0", "pr/2/0", "pr/1/1"]
    assert list(waiting.take_in_turn(1)) == ["pr/2/1"]
    assert len(waiting.take_in_turn()) == 48 and not waiting


async def test_work_whose_job_was_never_deferred_is_found(postgres_node):
    node = postgres_node
    await node.start(replica_timeout=2 * TIMEOUT)
    await node.server.idle()
    await store_without_a_job(node.options["database_url"], "d", "app")
    await node.server.idle()
    assert (await node.store.inbox.find("d")).state == "done"


async def test_jobs_of_the_first_release_are_taken_up(postgres_node):
    """One is stalled and has a successor, and one waits."""
    node, url = postgres_node, postgres_node.options["database_url"]
    for delivery, lane in (("a", "installation/7"), ("b", "installation/8")):
        await store_without_a_job(url, delivery, lane)
    await execute(
        url,
        "DROP TABLE shunter_procrastinate_migrations, shunter_workers",
        "DROP FUNCTION shunter_require_worker",
        """INSERT INTO procrastinate_jobs (task_name, queue_name, lock, queueing_lock, status)
        VALUES ('shunter.lane', '2/7', 'installation/7', 'installation/7', 'doing'),
               ('shunter.lane', '2/7', 'installation/7', 'installation/7', 'todo'),
               ('shunter.lane', '0/8', 'installation/8', 'installation/8', 'todo')""",
    )
    await node.start()
    await node.server.idle()
    assert await node.store.inbox.totals() == {}
    assert await execute(url, "SELECT * FROM procrastinate_jobs") == []


async def test_procrastinates_migrations_are_applied_once_and_unknown_ones_refused(
    postgres_url, tmp_path, monkeypatch
):
    from shunter.store import postgres_schema

    async def open_and_close():
        await (await open_store(postgres_url, VirtualClock())).close()

    await open_and_close()
    later = tmp_path / "03.99.00_01_pre_more.sql"
    later.write_text("CREATE TABLE more AS SELECT '100%' AS sure")
    shipped = postgres_schema.procrastinate_migrations() | {later.name: later}
    with monkeypatch.context() as patch:
        patch.setattr(postgres_schema, "procrastinate_migrations", lambda: shipped)
        await open_and_close()
        await open_and_close()
    assert await execute(postgres_url, "SELECT * FROM more") == [("100%",)]
    with pytest.raises(StoreError, match=r"03\.99\.00.*Upgrade procrastinate"):
        await open_and_close()


async def test_replicas_share_one_budget(postgres_node):
    node, affords = postgres_node, []

    @node.app.on(Wake, "repo")
    async def handler(event, ctx):
        limits, now = ctx.github.limits, ctx.clock.now()
        affords.append(not ctx.github.quota_low)
        if len(affords) == 1:
            with pytest.raises(RateLimited):
                limits.observe(now, {"retry-after": "600"}, Refused(429, "Slow down"), write=True)

    first = await node.start()
    await node.deliver(payload())
    await node.start()
    await first.stop()
    node.store.wake("repo/1")
    await node.server.idle()
    assert affords == [True, False]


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
