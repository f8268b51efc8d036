"""Fences procrastinate's worker, so that one that was given up for dead can write nothing more.

procrastinate hands a silent worker's jobs to another, but cannot stop the first from waking up.
So each worker also has a row in `shunter_workers`, without which its commits are refused, and
that row is deleted before any of its jobs is given away.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from procrastinate.connector import BaseConnector
from procrastinate.exceptions import ProcrastinateException, UniqueViolation
from procrastinate.jobs import Job, Notification, Status
from procrastinate.manager import JobManager, NotificationCallback

from shunter.store.database import Database, LeaseLost, Row, Statement, StoreError

LOST = "SH001"
# The lock makes the removal of a silent worker wait for its last commit.
SCHEMA = f"""
    CREATE TABLE shunter_workers (id BIGINT PRIMARY KEY, seen TIMESTAMPTZ NOT NULL);
    CREATE FUNCTION shunter_require_worker(worker bigint) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM FROM shunter_workers WHERE id = worker FOR KEY SHARE;
        IF NOT FOUND THEN
            RAISE 'worker % is gone', worker USING ERRCODE = '{LOST}', DETAIL = worker::text;
        END IF;
    END $$
"""
ANY_ALIVE = "SELECT 1 FROM shunter_workers WHERE seen > now() - interval '1 min'"

_SILENT = "seen < now() - make_interval(secs => ?)"
_TRUSTED_SHARE = 2 / 3  # of the timeout; the rest is for a request that is already on its way


def fence(worker: int) -> Statement:
    return Statement("SELECT shunter_require_worker(?)", (worker,))


class FencedJobs(JobManager):
    """The worker calls these methods. Times are real: the database judges them by its clock.

    `seen` is read before procrastinate's own heartbeat and never revived, so a worker that
    procrastinate finds stalled is always silent in `shunter_workers` too.
    """

    def __init__(self, connector: BaseConnector, database: Database) -> None:
        super().__init__(connector)
        self._database = database
        self.timeout = 0.0
        self.worker: int | None = None
        self.fetching = True
        self._registered: int | None = None
        self._trusted_until = 0.0
        self._notify: NotificationCallback | None = None
        self._notified = False
        self._found_nothing = asyncio.Event()
        self._failure: Exception | None = None

    def check(self, worker: int) -> None:
        """Raise `LeaseLost` if another replica may have this worker's lanes by now."""
        if worker != self.worker or time.monotonic() > self._trusted_until:
            raise LeaseLost(worker)

    async def register_worker(self) -> int:
        started, seen = time.monotonic(), await self._database_time()
        self._registered = worker = await super().register_worker()
        self._failure = None
        await self._execute("INSERT INTO shunter_workers VALUES (?, ?)", worker, seen)
        self.worker, self._trusted_until = worker, started + self.timeout * _TRUSTED_SHARE
        return worker

    async def update_heartbeat(self, worker_id: int) -> None:
        async with self._ending_the_worker_on_error():
            started, seen = time.monotonic(), await self._database_time()
            await super().update_heartbeat(worker_id)
            sql = f"UPDATE shunter_workers SET seen = ? WHERE id = ? AND NOT {_SILENT} RETURNING 1"
            if not await self._execute(sql, seen, worker_id, self.timeout):
                raise LeaseLost(worker_id)
            self._trusted_until = started + self.timeout * _TRUSTED_SHARE

    async def unregister_worker(self, worker_id: int) -> None:
        self.worker = None
        await self._execute("DELETE FROM shunter_workers WHERE id = ?", worker_id)
        await super().unregister_worker(worker_id)
        self._registered = None

    async def resign(self) -> None:
        """Unregister a worker that could not do so itself, which makes its jobs stalled ones."""
        if self._registered is not None:
            await self.unregister_worker(self._registered)

    async def fence_silent_workers(self) -> int:
        sql = f"DELETE FROM shunter_workers WHERE {_SILENT} RETURNING 1"
        return len(await self._execute(sql, self.timeout))

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        if status is Status.ABORTED:
            return  # its turn may still write, so it stays locked until the worker is fenced
        async with self._ending_the_worker_on_error():
            await super().finish_job(job, status, delete_job)
        await self.nudge()

    @asynccontextmanager
    async def _ending_the_worker_on_error(self) -> AsyncIterator[None]:
        """Only a failed fetch ends it. Else it would go on deaf, silent, or with a lane locked."""
        try:
            yield
        except (ProcrastinateException, StoreError) as error:
            self._failure = error
            await self.nudge()

    # The worker hears of new jobs only between fetches, and never of a lock that has come free.
    # Without these three, such jobs would wait for its next poll.

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        while self.fetching:
            if self._failure:
                raise self._failure
            self._notified = False
            try:
                job = await super().fetch_job(queues, worker_id)
            except UniqueViolation:  # another replica took that lane's other job at the same time
                continue
            if job is None:
                self._found_nothing.set()
            if job or not self._notified:
                return job
        return None

    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        async def notify(*, channel: str, notification: Notification) -> None:
            self._notified = True
            await on_notification(channel=channel, notification=notification)

        self._notify = notify
        async with self._ending_the_worker_on_error():
            await super().listen_for_jobs(on_notification=notify, queues=queues)

    async def nudge(self) -> None:
        if self._notify:
            await self._notify(channel="", notification={"type": "job_inserted", "job_id": 0})

    async def catch_up(self, seconds: float) -> None:
        """Wait, for that long at most, until the worker finds no job that it could take."""
        if self.worker is None:
            return
        self._found_nothing.clear()
        await self.nudge()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._found_nothing.wait()

    async def _database_time(self) -> object:
        return (await self._database.read("SELECT now()"))[0][0]

    async def _execute(self, sql: str, *params: object) -> list[Row]:
        (rows,) = await self._database.commit([Statement(sql, params)], {}, set())
        return rows
