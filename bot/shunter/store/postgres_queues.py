"""Lane queues on procrastinate, shared by all replicas.

A job says only "this lane has work"; the work itself stays in Shunter's tables. Its `lock` keeps
the lane to one worker, and its `queueing_lock` keeps it to one waiting job. Jobs are never
retried, which would collide with a waiting successor: a new one is queued instead.

procrastinate's own worker is not used, because it knows neither fairness between queues nor a
clock other than the system's.
"""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import procrastinate
import psycopg
from procrastinate.exceptions import ProcrastinateException
from procrastinate.jobs import Status
from procrastinate.manager import JobManager
from psycopg_pool import AsyncConnectionPool

from shunter.store.database import Database, LeaseLost, Statement, StoreError
from shunter.store.queues import Lease, Queue, Urgency, Watcher
from shunter.store.tasks import cancel_all

_LOGGER = logging.getLogger("shunter.store")

_INSERT = (
    "INSERT INTO procrastinate_jobs AS old (task_name, lock, queueing_lock, queue_name, priority)"
)
# Not procrastinate's `defer`, which aborts the transaction when the lane already waits. This
# also locks the waiting job, so that nobody can run it before the new work is committed.
_UNLESS_WAITING = """
    ON CONFLICT (queueing_lock) WHERE status = 'todo'
    DO UPDATE SET priority = excluded.priority, queue_name = excluded.queue_name
    WHERE old.priority < excluded.priority
"""
_ENQUEUE = f"""
    {_INSERT} SELECT 'shunter.lane', lane, lane, queue, urgency
    FROM unnest(?::text[], ?::text[], ?::int[]) AS ready (lane, queue, urgency) {_UNLESS_WAITING}
"""
# Jobs of workers that are gone, and those of this one that it lost track of in an outage.
_RECOVER = f"""
    WITH lost AS (
        DELETE FROM procrastinate_jobs WHERE status = 'doing'
        AND (worker_id IS NULL OR worker_id = ? AND id <> ALL (?::bigint[])) RETURNING *
    )
    {_INSERT} SELECT task_name, lock, lock, queue_name, priority FROM lost ORDER BY lock
    {_UNLESS_WAITING}
"""
_WAITING = """
    SELECT queue_name, count(*) FROM procrastinate_jobs WHERE status = 'todo'
    AND lock NOT IN (SELECT lock FROM procrastinate_jobs WHERE status = 'doing') GROUP BY queue_name
"""
_HEARTBEAT = "UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id = ? RETURNING 1"
_BEATS_PER_TIMEOUT = 10
_TRUSTED_SHARE = 2 / 3  # of the timeout; the rest is for a request that is already on its way
_SMALL_BACKLOG = 100


@contextmanager
def translated(verb: str) -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, ProcrastinateException) as error:
        # The first line only: the others quote the statement, and with it a payload.
        cause = error.__cause__ if isinstance(error, ProcrastinateException) else None
        reason = str(cause or error).partition("\n")[0]
        raise StoreError(f"Cannot {verb} the PostgreSQL store: {reason}") from None


def enqueue(ready: Mapping[str, Queue]) -> Statement:
    lanes = sorted(ready)  # all replicas lock in one order
    names = [_name(ready[lane]) for lane in lanes]
    return Statement(_ENQUEUE, (lanes, names, [ready[lane].urgency.value for lane in lanes]))


def _name(queue: Queue) -> str:
    return f"{queue.urgency.value}/{queue.installation}"


def _queue(name: str) -> Queue:
    urgency, installation = map(int, name.split("/"))
    return Queue(Urgency(urgency), installation)


class SharedQueues:
    def __init__(self, database: Database, pool: AsyncConnectionPool[Any]) -> None:
        self._database = database
        self._pool = pool
        self._connector = procrastinate.PsycopgConnector()
        self._jobs = JobManager(self._connector)
        self._worker: int | None = None
        self._timeout = 0.0
        self._trusted_until = 0.0
        self._held: set[int] = set()
        self._claiming = asyncio.Lock()
        self._analyzed_at = _SMALL_BACKLOG
        self._tasks: list[asyncio.Task[None]] = []

    async def join(self, watcher: Watcher, dead_after: float) -> None:
        self._timeout = dead_after
        await self._connector.open_async(self._pool)
        await self._beat(watcher)
        self._tasks = [
            asyncio.create_task(self._keep_beating(watcher)),
            asyncio.create_task(self._listen(watcher)),
        ]

    async def waiting(self) -> list[Queue]:
        rows = await self._database.read(_WAITING)
        backlog = max(sum(count for _, count in rows), _SMALL_BACKLOG)
        if backlog > 4 * self._analyzed_at:
            # With statistics from a short queue, fetching from a long one is seven times slower.
            await self._execute("ANALYZE (SKIP_LOCKED) procrastinate_jobs")
            self._analyzed_at = backlog
        self._analyzed_at = min(self._analyzed_at, backlog)
        return [_queue(name) for name, _ in rows]

    async def claim(self, queue: Queue) -> Lease | None:
        async with self._claiming:
            if (worker := self._worker) is None:
                return None
            with translated("write to"):
                job = await self._jobs.fetch_job([_name(queue)], worker)
            if job is None or job.id is None or job.lock is None:
                return None
            self._held.add(job.id)
            return Lease(job.lock, queue, job.id, worker, partial(self._check, worker))

    def _check(self, worker: int) -> None:
        if worker != self._worker or time.monotonic() > self._trusted_until:
            raise LeaseLost(worker)

    async def release(self, lease: Lease) -> None:
        # Should this fail, the next heartbeat finds the job.
        with suppress(ProcrastinateException, psycopg.Error):
            await self._jobs.finish_job_by_id_async(lease.job, Status.SUCCEEDED, delete_job=True)
        self._held.discard(lease.job)

    async def busy(self) -> bool:
        sql = "SELECT 1 FROM procrastinate_jobs WHERE status IN ('todo', 'doing') LIMIT 1"
        return bool(await self._database.read(sql))

    async def leave(self) -> None:
        await cancel_all(self._tasks)
        worker, self._worker = self._worker, None
        if worker is not None:
            with translated("write to"):
                await self._jobs.unregister_worker(worker)
            await self._execute(_RECOVER, worker, [])

    async def _keep_beating(self, watcher: Watcher) -> None:
        # On real time, whatever the server's clock: the database judges it by its own.
        while True:
            await asyncio.sleep(self._timeout / _BEATS_PER_TIMEOUT)
            try:
                await self._beat(watcher)
            except StoreError as error:
                _LOGGER.warning("No heartbeat: %s", error)
            else:
                watcher.rescan(deliveries=False)  # for timers that a dead replica had set

    async def _beat(self, watcher: Watcher) -> None:
        started = time.monotonic()
        if self._worker is not None and not await self._execute(_HEARTBEAT, self._worker):
            _LOGGER.warning("This replica missed its heartbeats. It drops its lanes and rejoins.")
            async with self._claiming:
                self._worker = None
                self._held.clear()
                watcher.abandon()
        with translated("write to"):
            if self._worker is None:
                self._worker = await self._jobs.register_worker()
            self._trusted_until = started + self._timeout * _TRUSTED_SHARE
            if dead := await self._jobs.prune_stalled_workers(self._timeout):
                _LOGGER.warning("Taking over the lanes of %d silent replica(s).", len(dead))
        async with self._claiming:
            await self._execute(_RECOVER, self._worker, list(self._held))

    async def _listen(self, watcher: Watcher) -> None:
        async def notified(**_: object) -> None:
            watcher.poke()

        while True:
            with suppress(ProcrastinateException, psycopg.Error):  # the heartbeat reports outages
                await self._jobs.listen_for_jobs(on_notification=notified)
            await asyncio.sleep(self._timeout / _BEATS_PER_TIMEOUT)

    async def _execute(self, sql: str, *params: object) -> bool:
        (rows,) = await self._database.commit([Statement(sql, params)], {}, set())
        return bool(rows)
