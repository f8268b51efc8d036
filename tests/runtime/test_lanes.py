import asyncio
import json
import random

import pytest

from shunter import App, RateLimited, StoreError, Wake, periodic
from shunter.runtime import retries, slots
from shunter.runtime.status import read_status
from tests.runtime.node import job_payload, payload

DAY = 24 * 3600


def recorder(node, event="star", fails=lambda n: False):
    """Register a handler that notes each event's `n`, in `tried` and if it passes in `done`."""
    tried, done = [], []

    @node.app.on(event)
    async def handler(event, ctx):
        tried.append(n := event.payload["n"])
        if fails(n):
            raise RuntimeError(f"no {n}")
        done.append(n)

    return tried, done


def wake_times(node, kind="repo", then=lambda ctx: None):
    start, times = node.clock.now(), []

    @node.app.on(Wake, kind)
    async def handler(event, ctx):
        times.append(ctx.clock.now() - start)
        then(ctx)

    return times


async def test_a_handler_gets_its_context(node):
    seen = []

    @node.app.on("workflow_job")
    async def handler(event, ctx):
        seen.append((str(ctx.lane), ctx.delivery, ctx.repository.full_name, event.workflow_job.id))

    await node.start()
    await node.deliver(job_payload(12), "workflow_job", "guid")
    assert seen == [("pr/1/12", "guid", "acme/r1", 1)]


async def test_a_lane_keeps_its_order_while_others_pass_it(node):
    gate, other_ran, order = asyncio.Event(), asyncio.Event(), []

    @node.app.on("star")
    async def handler(event, ctx):
        if ctx.repository.id == 2:
            other_ran.set()
        else:
            await gate.wait()
            order.append(event.payload["n"])

    await node.start()
    for n in range(5):
        await node.send(payload(n=n))
    await node.send(payload(repository=2))
    await other_ran.wait()
    gate.set()
    await node.server.idle()
    assert order == [0, 1, 2, 3, 4]


async def test_a_failing_handler_holds_back_only_its_own_events_in_that_lane(node):
    broken = {1}
    tried, done = recorder(node, fails=lambda n: n in broken)
    neighbour, _ = recorder(node)
    wakes = wake_times(node)
    await node.start()
    for n in (1, 2, 3):
        await node.deliver(payload(n=n))
    await node.deliver(payload(repository=2, n=4))
    wakes.clear()
    node.store.wake("repo/1")
    await node.advance(2 + 4)
    assert (tried, neighbour, wakes) == ([1, 4, 1, 1], [1, 2, 3, 4], [0])
    broken.clear()
    await node.restart()
    await node.advance(8)
    assert (done, neighbour) == ([4, 1, 2, 3], [1, 2, 3, 4])
    assert (await read_status(node.store)).backlog == 0
    assert await node.store.timers.pending_retries() == {}


async def test_work_that_keeps_failing_is_parked_and_can_be_replayed(node):
    broken = {1, 2}
    tried, done = recorder(node, fails=lambda n: n in broken)
    neighbour, _ = recorder(node)
    await node.start()
    for n in (1, 2, 3):
        await node.deliver(payload(n=n), delivery=f"d{n}")
    await node.advance(DAY)
    assert tried == [1] * retries.DELIVERY_TRIES + [2] * retries.TRIES_AFTER_GIVING_UP + [3]
    parked = await node.store.inbox.find("d1")
    assert (parked.state, [*parked.progress.errors.values()]) == ("parked", ["RuntimeError: no 1"])
    broken.clear()
    assert await node.store.inbox.replay([parked]) == 1
    await node.server.idle()
    assert (done, neighbour) == ([3, 1], [1, 2, 3])
    assert (await read_status(node.store)).parked == 1


async def test_work_for_a_handler_that_is_gone_is_parked_not_dropped(node):
    recorder(node, fails=lambda n: True)
    await node.start()
    await node.deliver(payload(n=1), delivery="d")
    node.app = App()
    await node.restart()
    await node.advance(2)
    assert (await node.store.inbox.find("d")).state == "parked"


@pytest.mark.parametrize("seed", range(3))
async def test_under_random_faults_each_handler_sees_each_event_once_and_in_order(node, seed):
    chance = random.Random(seed)
    results = [recorder(node, fails=lambda n: chance.random() < 0.3)[1] for _ in range(3)]
    await node.start()
    for n in range(30):
        await node.deliver(payload(n=n))
        await node.advance(chance.choice([0, 0, 3]))
        if chance.random() < 0.1:
            await node.restart()
    await node.advance(DAY)
    assert results == [list(range(30))] * 3


async def test_a_rate_limit_defers_the_work_and_costs_no_try(node):
    start, calls = node.clock.now(), []

    @node.app.on("star")
    async def handler(event, ctx):
        calls.append(ctx.clock.now() - start)
        if len(calls) <= 20:
            raise RateLimited(429, "slow down", ctx.clock.now() + 90)

    await node.start()
    await node.deliver(payload(), delivery="d")
    await node.advance(DAY)
    assert calls == [90 * n for n in range(21)]
    assert (await node.store.inbox.find("d")).state == "done"


async def test_a_handler_that_hangs_times_out(node):
    hanging = asyncio.Event()

    @node.app.on("star")
    async def hang(event, ctx):
        hanging.set()
        await asyncio.Event().wait()

    _, done = recorder(node)
    await node.start(handler_timeout=10)
    await node.send(payload(n=1), delivery="d")
    await hanging.wait()
    node.clock.advance_to(node.clock.now() + 10)
    await node.server.idle()
    errors = (await node.store.inbox.find("d")).progress.errors
    assert (done, [*errors.values()]) == ([1], ["TimeoutError: no result after 10 seconds"])


@pytest.mark.parametrize("error", [SystemExit(1), asyncio.CancelledError(), OSError("\0\ud800")])
async def test_an_odd_exception_is_a_failure_like_any_other(sqlite_node, error, caplog):
    caplog.set_level("CRITICAL", "shunter")  # xdist cannot carry a lone surrogate in a report

    @sqlite_node.app.on("star")
    async def handler(event, ctx):
        raise error

    await sqlite_node.start()
    await sqlite_node.deliver(payload(), delivery="d")
    assert (await sqlite_node.store.inbox.find("d")).state == "held"


async def test_the_earliest_timer_wins_and_survives_a_restart(node):
    wakes = wake_times(node, "pr")
    await node.start()
    await node.deliver(payload())
    for delay in (50, 20, 90):
        node.store.wake("pr/1/5", node.clock.now() + delay)
        await node.store.flush()
    node.store.wake("pr/999/5")  # no such repository
    await node.restart()
    await node.advance(DAY)
    assert wakes == [20]
    assert node.clock.next_timer() is None


async def test_a_timer_set_while_the_lane_runs_survives_that_run(node):
    wakes = wake_times(node, "pr", then=lambda ctx: len(wakes) == 2 and ctx.wake())

    @node.app.on("workflow_job")
    async def handler(event, ctx):
        ctx.wake(after=30)

    await node.start()
    await node.deliver(payload())
    body = node.store.inbox.add(
        "d",
        lane="pr/1/5",
        event="workflow_job",
        action=None,
        urgency=slots.Urgency.PROGRESS,
        received=0,
        body=json.dumps(job_payload(5)).encode(),
    )
    node.store.wake("pr/1/5")
    await body
    await node.advance(DAY)
    assert wakes == [0, 30, 30]


async def test_a_failing_wake_is_retried_for_ever_and_alone(node):
    def fail(ctx):
        if broken:
            raise RuntimeError("not yet")

    broken = True
    failing, fine = wake_times(node, "app", then=fail), wake_times(node, "app")
    await node.start()
    await node.advance(3 * 3600)
    assert (failing[:4], failing[-1] - failing[-2], fine) == ([0, 2, 6, 14], 300, [0])
    (listed,) = (await read_status(node.store)).failing_wakes
    assert (listed.lane, listed.backoff.failures) == ("app", len(failing))
    broken = False
    await node.advance(300)
    assert (await read_status(node.store)).failing_wakes == ()


async def test_a_wake_that_sets_the_timer_and_fails_does_not_spin(node):
    def wake_and_fail(ctx):
        ctx.wake()
        raise RuntimeError

    wakes = wake_times(node, "app", then=wake_and_fail)
    await node.start()
    await node.advance(5)
    assert wakes == [0, 2, 4]


async def test_periodic_jobs_share_the_timer_and_run_at_each_start(node):
    start, runs = node.clock.now(), []

    async def often(ctx):
        runs.append(("often", ctx.clock.now() - start))
        return 40

    async def seldom(ctx):
        runs.append(("seldom", ctx.clock.now() - start))
        return 70

    for job in (often, seldom):
        node.app.on(Wake, "app")(periodic(job))
    await node.start()
    await node.advance(75)
    await node.restart()
    assert [time for name, time in runs if name == "often"] == [0, 40, 75]
    assert [time for name, time in runs if name == "seldom"] == [0, 70, 75]


async def test_a_storm_of_job_events_costs_few_commits_and_one_wake(node):
    gate = asyncio.Event()
    wakes = wake_times(node, "pr")

    @node.app.on("workflow_job")
    async def handler(event, ctx):
        await gate.wait()
        ctx.store.put_later(ctx.key("job", ctx.delivery), True)
        ctx.wake(after=5)

    await node.start()
    await asyncio.gather(*(node.send(job_payload(1), "workflow_job") for _ in range(250)))
    before = node.store.writer.batch
    gate.set()
    await node.server.idle()
    # A commit for each event would make 250. A slow machine fits fewer events into one.
    assert node.store.writer.batch - before < 125
    await node.advance(60)
    assert (len(await node.store.scan("r/1/job/", bool)), wakes) == (250, [5])


async def test_a_storm_delays_neither_people_nor_other_installations(node):
    gate, passed, running = asyncio.Event(), asyncio.Queue(), []

    @node.app.on("workflow_job")
    @node.app.on("star")
    async def handler(event, ctx):
        if "n" in event.payload:
            passed.put_nowait(event.payload["n"])
        else:
            running.append(ctx.lane)
            await gate.wait()

    await node.start()
    for pull in range(1, slots.PER_URGENCY + 10):
        await node.send(job_payload(pull), "workflow_job")
    await node.send(payload(n="person"))
    assert await passed.get() == "person"
    await node.send(job_payload(1, repository=2, installation=8, n="other"), "workflow_job")
    assert await passed.get() == "other"
    assert len(running) == slots.PER_QUEUE
    gate.set()
    await node.server.idle()
    assert len(running) == slots.PER_URGENCY + 9


async def test_work_is_not_done_until_its_buffered_writes_are(node, monkeypatch):
    async def fail(*arguments):
        raise StoreError("disk full")

    calls = []

    @node.app.on("star")
    async def handler(event, ctx):
        ctx.store.put_later("fact", True)
        if not calls:
            monkeypatch.setattr(ctx.store.database, "commit", fail)
        calls.append(1)

    await node.start()
    await node.deliver(payload(), delivery="d")
    assert (await node.store.inbox.find("d")).state == "new"
    monkeypatch.undo()
    await node.advance(5)
    assert (await node.store.inbox.find("d")).state == "done"
    assert (await node.store.get("fact", bool), calls) == (True, [1])


async def test_stop_lets_a_running_handler_finish_and_keeps_the_rest(node):
    started, gate, done = asyncio.Event(), asyncio.Event(), []

    @node.app.on("star")
    async def handler(event, ctx):
        started.set()
        await gate.wait()
        done.append(event.payload["n"])

    await node.start()
    await node.send(payload(n=1))
    await started.wait()
    await node.send(payload(n=2))
    stopping = asyncio.create_task(node.server._scheduler._stopping.wait())
    stopping.add_done_callback(lambda _: gate.set())
    await node.server.stop()
    assert done == [1]
    await node.restart()
    assert done == [1, 2]


async def test_idle_returns_when_the_server_stops_while_it_waits_for_the_disk(node, monkeypatch):
    await node.start()
    flush, flushing, stopped = node.store.flush, asyncio.Event(), asyncio.Event()

    async def slow_once():
        if not flushing.is_set():
            flushing.set()
            await stopped.wait()
        await flush()

    monkeypatch.setattr(node.store, "flush", slow_once)
    idle = asyncio.create_task(node.server.idle())
    await flushing.wait()
    await node.server.stop()
    stopped.set()
    await asyncio.sleep(0)
    assert idle.done()
    assert idle.result() is None


async def test_a_wake_that_is_interrupted_runs_again(node):
    started, calls = asyncio.Event(), []

    @node.app.on(Wake, "installation")
    async def handler(event, ctx):
        calls.append(1)
        if len(calls) == 1:
            started.set()
            await asyncio.Event().wait()

    await node.start(drain_timeout=0.01)
    node.store.wake("installation/7")
    await started.wait()
    await node.restart()
    assert calls == [1, 1]


async def test_old_work_is_pruned(node):
    recorder(node, fails=lambda n: n == 2)
    await node.start()
    await node.deliver(payload(n=1), delivery="done")
    await node.deliver(payload(n=2), delivery="parked")
    await node.store.put("brief", 1, ttl=10)
    await node.advance(3.5 * DAY)
    assert await node.store.received("done")
    assert await node.store.prune(10) == 0
    await node.advance(DAY)
    assert (await node.store.received("done"), await node.store.received("parked")) == (False, True)
    await node.advance(26 * DAY)
    assert not await node.store.received("parked")
