import asyncio

import pytest

from shunter import Wake
from shunter.runtime.throttle import BURST, Throttle
from shunter.store.queues import Queue, Urgency
from tests.runtime.node import job_payload, payload

JOBS, OTHERS_JOBS = Queue(Urgency.PROGRESS, 1), Queue(Urgency.PROGRESS, 2)
TIMERS, PEOPLE = Queue(Urgency.TIMER, 1), Queue(Urgency.PERSON, 1)


@pytest.fixture
async def ticks():
    return asyncio.Queue()


@pytest.fixture
async def throttle(ticks):
    return Throttle(lambda: ticks.put_nowait(None))


def starts(throttle, queue):
    """How many of five waiting lanes get a turn at once."""
    count = 0
    while count < 5 and throttle.admits(queue):
        throttle.begin(queue)
        count += 1
    return count


async def test_nothing_is_held_back_without_a_reason(throttle):
    throttle.note_webhooks(BURST - 1)
    assert (starts(throttle, JOBS), starts(throttle, TIMERS)) == (5, 5)


async def test_a_burst_of_webhooks_slows_each_queue_until_it_is_gone(throttle, ticks):
    throttle.note_webhooks(BURST)
    assert [starts(throttle, queue) for queue in (JOBS, OTHERS_JOBS, TIMERS)] == [1, 1, 1]
    started = []
    for _ in range(5):
        throttle.note_webhooks(BURST)
        await ticks.get()
        started.append((starts(throttle, TIMERS), starts(throttle, JOBS)))
    assert started == [(1, 0)] * 4 + [(1, 1)]
    await ticks.get()
    assert starts(throttle, JOBS) == 5


async def test_people_hold_back_the_others_and_never_each_other(throttle):
    assert (starts(throttle, PEOPLE), starts(throttle, JOBS)) == (5, 1)
    for _ in range(5):
        assert not throttle.admits(JOBS)
        throttle.end(PEOPLE)
    assert starts(throttle, JOBS) == 5


async def test_a_persons_slow_handler_stops_no_other_lane(node):
    entered, gate, handled = asyncio.Event(), asyncio.Event(), asyncio.Queue()

    @node.app.on("star")
    async def slow(event, ctx):
        entered.set()
        await gate.wait()

    @node.app.on("workflow_job")
    async def quick(event, ctx):
        handled.put_nowait(ctx.lane.pull_number)

    await node.start()
    await node.send(payload())
    await entered.wait()
    await asyncio.gather(*(node.send(job_payload(pull), "workflow_job") for pull in range(1, 6)))
    assert sorted([await handled.get() for _ in range(5)]) == [1, 2, 3, 4, 5]
    gate.set()


async def test_a_queue_that_never_runs_dry_hides_no_person(postgres_node):
    node, handled, under_way = postgres_node, [], asyncio.Event()

    @node.app.on(Wake, "pr")
    async def timer(event, ctx):
        handled.append("timer")
        under_way.set()

    @node.app.on("star")
    async def person(event, ctx):
        handled.append("person")

    await node.start()
    await node.deliver(payload(), "watch")
    for pull in range(1, 301):
        node.store.wake(f"pr/1/{pull}")
    await under_way.wait()
    await node.deliver(payload())
    assert handled.index("person") < 150
