"""Which writes share a commit while webhooks stream in."""

import asyncio

import pytest

from shunter.store import writer as module
from shunter.store.database import Statement
from shunter.store.queues import Lease, Queue, Urgency, current_lease
from shunter.store.writer import Write, Writer


class Disk:
    def __init__(self):
        self.commits = asyncio.Queue()

    async def commit(self, statements, ready, workers):
        self.commits.put_nowait([each.sql for each in statements])
        await asyncio.sleep(0)
        return [[] for _ in statements]


def webhook(writer):
    return writer.now(Write(Statement("webhook", ()), can_wait=True))


@pytest.mark.parametrize(
    ("urgency", "webhooks"), [(Urgency.PROGRESS, 16), (Urgency.TIMER, 1), (Urgency.PERSON, 1)]
)
async def test_only_a_turn_for_job_events_waits_for_more_webhooks(monkeypatch, urgency, webhooks):
    monkeypatch.setattr(module, "_GATHER_SECONDS", 3600)
    writer = Writer(disk := Disk())
    first = webhook(writer)
    await disk.commits.get()
    webhook(writer)
    await first
    current_lease.set(Lease("pr/1/1", Queue(urgency, 0)))
    writer.now(Write(Statement("turn", ())))
    current_lease.set(None)
    for _ in range(15):
        for _ in range(5):
            await asyncio.sleep(0)
        webhook(writer)
    commit = await disk.commits.get()
    assert (commit.count("webhook"), commit.count("turn")) == (webhooks, 1)
    await writer.close()
