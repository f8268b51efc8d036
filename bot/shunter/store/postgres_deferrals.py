"""Defers a procrastinate job for each lane that has work.

A job costs far more than a job event does, and the more of them wait, the slower each is fetched.
So in a rush the lanes of job events and timers wait here, where each collects its work for one
turn, and the database's queue stays short for people's events.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from procrastinate.exceptions import AlreadyEnqueued
from procrastinate.jobs import Job, Status
from procrastinate.tasks import Task

from shunter.store.database import StoreError
from shunter.store.postgres_errors import translated
from shunter.store.postgres_workers import FencedJobs
from shunter.store.queues import Queue, Urgency, WaitingLanes

_LOGGER = logging.getLogger("shunter.store")

# In real time, for each replica and urgency. PyTorch's busiest hour has under 20 webhooks a second.
JOBS_PER_SECOND = 50
_SAVED_SECONDS = 4.0  # of that rate, which a burst may spend at once
_ROUND = 3  # lanes. A dispatch shares the process with their turns
_CATCH_UP_SECONDS = 2.0  # then a round goes anyway, as others may keep the queue full


class Deferrals:
    def __init__(
        self, jobs: FencedJobs, task: "Task[..., Any, ...]", on_loss: Callable[[], None]
    ) -> None:
        self._jobs = jobs
        self._task = task
        self._on_loss = on_loss
        self._waiting = {urgency: WaitingLanes() for urgency in Urgency}
        self._senders: dict[Urgency, asyncio.Task[None]] = {}
        self._paid_until = dict.fromkeys(Urgency, 0.0)  # when the rate will cover the jobs so far

    @property
    def busy(self) -> bool:
        return bool(self._senders)

    def add(self, lane: str, queue: Queue) -> None:
        self._waiting[queue.urgency].add(lane, queue)
        if queue.urgency not in self._senders:
            self._senders[queue.urgency] = asyncio.create_task(self._send_all(queue.urgency))

    async def flush(self) -> None:
        await asyncio.gather(*self._senders.values())

    async def send(self, lanes: Mapping[str, Queue]) -> int:
        """Counts the new jobs. One that waits already will find the work, which is committed."""
        jobs = [self._job(*each) for each in sorted(lanes.items())]
        while jobs:
            try:
                await self._jobs.batch_defer_jobs_async(jobs)
                break
            except AlreadyEnqueued:  # one such job fails its whole batch
                if len(jobs) == 1:
                    return 0
                listed = await self._jobs.list_jobs_async(status=Status.TODO.value)
                waiting = {job.queueing_lock for job in listed}
                jobs = [job for job in jobs if job.queueing_lock not in waiting]
        await self._jobs.nudge()
        return len(jobs)

    async def _send_all(self, urgency: Urgency) -> None:
        waiting, is_paced = self._waiting[urgency], urgency is not Urgency.PERSON
        try:
            while waiting:
                lanes = waiting.take_in_turn(_ROUND if is_paced else None)
                with translated("write to"):
                    deferred = await self.send(lanes)
                if is_paced and self._jobs.fetching:
                    await self._keep_pace(urgency, deferred)
        except StoreError as error:
            waiting.take_in_turn()
            self._on_loss()
            _LOGGER.warning("Work waits for the next sweep: %s", error)
        finally:
            del self._senders[urgency]

    async def _keep_pace(self, urgency: Urgency, jobs: int) -> None:
        """The rate leaves time for people's events. A busy worker may not even manage that."""
        if jobs:
            await self._jobs.catch_up(_CATCH_UP_SECONDS)
        now = time.monotonic()
        self._paid_until[urgency] = max(self._paid_until[urgency], now) + jobs / JOBS_PER_SECOND
        if (pause := self._paid_until[urgency] - now - _SAVED_SECONDS) > 0:
            await asyncio.sleep(pause)

    def _job(self, lane: str, queue: Queue) -> Job:
        return self._task.configure(
            lock=lane,
            # With the urgency, or a person's event would wait as long as the job events before it.
            queueing_lock=f"{queue.urgency.value}/{lane}",
            queue=f"{queue.urgency.value}/{queue.installation}",
            priority=queue.urgency.value,
        ).make_new_job()


def lane_of(job: Job) -> tuple[str, Queue]:
    urgency, installation = map(int, job.queue.split("/"))
    return job.lock or "", Queue(Urgency(urgency), installation)
