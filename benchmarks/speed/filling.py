"""Makes a store large far quicker than living through its history would."""

import hashlib
import random
import re
import time

import msgspec

from benchmarks.speed.events import STAGES, Source, delivery_id, job_payload
from shunter.ci.storage import Storage
from shunter.ci.translate import job_from
from shunter.github.models import WorkflowJob
from shunter.store import Store
from shunter.store.database import Statement
from shunter.store.writer import Write

_DAY = 86400
_JOBS_PER_OLD_RUN = 100
_FIRST_OLD_RUN = 10**12
_OLD_DELIVERY = """
    INSERT INTO shunter_deliveries (id, lane, event, action, urgency, received, state)
    VALUES (?, ?, 'workflow_job', ?, 0, ?, 'done')
"""
_PULL_NUMBER = re.compile(r"(?:(?<=/pr/)|(?<=/open/))[0-9]+|(?<=^pr/)(?:[0-9]+/[0-9]+)")
_SHA = re.compile(r"\b[0-9a-f]{40}\b")


async def put_off_timers(store: Store) -> None:
    """Or each copy of the store would begin with whatever has fallen due since."""
    sql = "UPDATE shunter_lanes SET wake_at = wake_at + ?, retry_at = retry_at + ?"
    await store.writer.execute(sql, _DAY, _DAY)


async def put_off_sweep(store: Store, source: Source) -> None:
    """It would test the pull requests of earlier measurements, which this copy does not know."""
    key = Storage(store, source.repository_id).key("census")
    await store.put(key, {**(await store.get(key, dict) or {}), "at": time.time()})


async def multiply_pulls(store: Store, factor: int) -> None:
    """Copy each pull request's documents and timer, under other numbers and commits."""
    documents = await store.scan("r/", msgspec.Raw)
    timers = await store.database.read(
        "SELECT lane, wake_at FROM shunter_lanes WHERE wake_at IS NOT NULL"
    )
    for copy in range(1, factor):
        for key, value in documents:
            if (renamed := _renamed(key, copy)) != key:
                store.put_later(renamed, value)
        for lane, wake_at in timers:
            store.wake(_renamed(lane, copy), wake_at)
        await store.flush()


async def add_history(store: Store, source: Source, events: int) -> None:
    """What earlier job events leave behind: their ids, and their jobs."""
    dice = random.Random("history")
    storage = Storage(store, source.repository_id)
    payload = job_payload(source, source.runs[0], 0, "completed")
    model = job_from(msgspec.convert(payload, WorkflowJob))
    for number in range(events // len(STAGES)):
        run = number // _JOBS_PER_OLD_RUN
        storage.note_job(msgspec.structs.replace(model, id=number, run_id=_FIRST_OLD_RUN + run))
        for stage in STAGES:
            row = (delivery_id(dice), f"pr/{source.repository_id}/{run + 1}", stage, time.time())
            store.writer.later(Write(Statement(_OLD_DELIVERY, row)))
        if number % 10_000 == 0:
            await store.flush()


def _renamed(name: str, copy: int) -> str:
    name = _PULL_NUMBER.sub(lambda number: f"{number[0]}0000{copy}", name)
    return _SHA.sub(lambda sha: hashlib.sha1(f"{sha[0]}{copy}".encode()).hexdigest(), name)
