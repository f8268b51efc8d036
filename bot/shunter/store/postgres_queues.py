"""Shares the lanes between replicas, as jobs of procrastinate.

A job says only "this lane has work", and is deferred after that work is committed. The work stays
in Shunter's tables, where a sweep finds it if the job was lost. A job's `lock` keeps the lane to
one replica, which holds the job until the lane has nothing more to do.

Jobs are never retried, which would collide with a waiting successor: a new one is deferred.
"""

import asyncio
import itertools
import logging
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import procrastinate
from procrastinate.exceptions import ProcrastinateException
from procrastinate.jobs import Status
from psycopg_pool import AsyncConnectionPool

from shunter.store.database import Database, StoreError
from shunter.store.postgres_deferrals import Deferrals, lane_of
from shunter.store.postgres_errors import translated
from shunter.store.postgres_listener import Connector
from shunter.store.postgres_workers import FencedJobs
from shunter.store.queues import Lease, Queue, WaitingLanes, Watcher
from shunter.store.tasks import cancel_all

_LOGGER = logging.getLogger("shunter.store")

# A replica holds every job that it can get, and they wait in its own queues, which serve the
# installations in turn. With a cap, one whose handlers hang could take all the room, and a worker
# that has reached it would never fetch, which is how it learns that it was given up for dead.
_JOBS_HELD = sys.maxsize
_BEATS_PER_TIMEOUT = 10
_POLL_SECONDS = 1.0
# The first condition is that of the partial index.
_ANY_NEW = "SELECT 1 FROM shunter_deliveries WHERE state <> 'done' AND state = 'new' LIMIT 1"


class SharedQueues:
    def __init__(
        self, database: Database, pool: AsyncConnectionPool[Any], connector: Connector
    ) -> None:
        self._database = database
        self._pool = pool
        self._connector = connector
        self._app = procrastinate.App(connector=connector)
        self._app.job_manager = self._jobs = FencedJobs(self._app.connector, database)
        task = self._app.task(name="shunter.lane", pass_context=True)(self._hold)
        self._deferrals = Deferrals(self._jobs, task, self._sweep_soon)
        self._watcher: Watcher | None = None
        self._held: dict[str, asyncio.Event] = {}  # each is set to end the lane's job
        self._lanes = WaitingLanes()  # of those held
        self._must_sweep = False
        self._loops: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        await self._app.open_async(self._pool)

    async def join(self, watcher: Watcher, dead_after: float) -> None:
        self._watcher, self._jobs.timeout = watcher, dead_after
        await self._recover()
        self._loops = [
            asyncio.create_task(self._work(watcher)),
            asyncio.create_task(self._sweep(watcher)),
        ]

    def add(self, lane: str, queue: Queue) -> None:
        """The lane has work, which is committed."""
        if lane in self._held:
            self._lanes.add(lane, queue)
        else:
            self._deferrals.add(lane, queue)

    def waiting(self) -> list[Queue]:
        return self._lanes.queues() if self._jobs.worker is not None else []

    def claim(self, queue: Queue) -> Lease:
        worker = self._jobs.worker
        assert worker is not None
        return Lease(self._lanes.take(queue), queue, worker, partial(self._jobs.check, worker))

    def release(self, lease: Lease) -> None:
        if lease.worker != self._jobs.worker:
            return
        if not self._lanes.give_back(lease.lane):
            self._held.pop(lease.lane).set()
        elif not self._jobs.fetching:
            self.wind_down()

    def wind_down(self) -> None:
        self._jobs.fetching = False
        while queues := self._lanes.queues():
            lane = self._lanes.take(queues[0])
            self._lanes.give_back(lane)
            self._held.pop(lane).set()
            self.add(lane, queues[0])

    async def busy(self) -> bool:
        if self._held or self._deferrals.busy or await self._database.read(_ANY_NEW):
            return True
        with translated("read"):
            return bool(await self._jobs.list_jobs_async())  # a finished one is deleted

    async def leave(self) -> None:
        await cancel_all(self._loops)
        await self._connector.stop_listening()
        if self._loops:
            with translated("write to"):
                await self._jobs.resign()
            await self._recover()

    async def close(self) -> None:
        await self._deferrals.flush()

    async def _hold(self, context: procrastinate.JobContext) -> None:
        """The task. The scheduler runs the lane's turns meanwhile."""
        lane, queue = lane_of(context.job)
        self._held[lane] = done = asyncio.Event()
        self._lanes.add(lane, queue)
        assert self._watcher is not None
        self._watcher.poke()
        if not self._jobs.fetching:
            self.wind_down()
        await done.wait()

    def _sweep_soon(self) -> None:
        self._must_sweep = True

    async def _work(self, watcher: Watcher) -> None:
        """Any error of the database ends a worker. Its lanes go to whoever is first to recover."""
        beat = self._jobs.timeout / _BEATS_PER_TIMEOUT
        while True:
            try:
                with translated("write to"):
                    await self._jobs.resign()
                    await self._recover()
                    watcher.rescan(deliveries=True)
                    await self._app.run_worker_async(
                        concurrency=_JOBS_HELD,
                        delete_jobs="always",
                        update_heartbeat_interval=beat,
                        stalled_worker_timeout=self._jobs.timeout,
                        fetch_job_polling_interval=_POLL_SECONDS,
                        shutdown_graceful_timeout=0,  # the scheduler has waited for its turns
                        install_signal_handlers=False,
                    )
            except StoreError as error:
                _LOGGER.warning("%s", error)
            finally:
                self._jobs.worker, self._held, self._lanes = None, {}, WaitingLanes()
                watcher.abandon()
            if (task := asyncio.current_task()) and task.cancelling():
                return
            _LOGGER.warning("This replica drops its lanes and rejoins.")
            await self._pool.drain()
            await asyncio.sleep(min(beat, _POLL_SECONDS))

    async def _sweep(self, watcher: Watcher) -> None:
        """Finds timers that other replicas have set, and work whose job was never deferred."""
        for beat in itertools.count(1):
            await asyncio.sleep(self._jobs.timeout / _BEATS_PER_TIMEOUT)
            with suppress(StoreError):  # the worker reports an outage
                await self._recover()
                watcher.rescan(deliveries=self._must_sweep or beat % _BEATS_PER_TIMEOUT == 0)
                self._must_sweep = False

    async def _recover(self) -> None:
        """Free the lanes of workers that are gone."""
        jobs = self._jobs
        with translated("write to"):
            await jobs.prune_stalled_workers(jobs.timeout)
            stalled = list(await jobs.get_stalled_jobs(seconds_since_heartbeat=jobs.timeout))
            if silent := await jobs.fence_silent_workers():
                _LOGGER.warning("Taking over the lanes of %d silent replica(s).", silent)
                self._must_sweep = True
            for job in stalled:
                await self._deferrals.send(dict([lane_of(job)]))
                with suppress(ProcrastinateException):  # another replica was first
                    await jobs.finish_job_by_id_async(job.id or 0, Status.FAILED, delete_job=True)
                await jobs.nudge()
