"""Group commit: whatever is written while one transaction waits for the disk forms the next."""

import asyncio
import contextvars
import math
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from shunter.store.database import Database, LeaseLost, Row, Statement, StoreError
from shunter.store.queues import Queue, Urgency, current_lease

_GATHER_SECONDS = 0.008  # of real time
_GATHER_WEBHOOKS = 16


class Write(Struct, eq=False):
    statement: Statement | None = None
    key: bytes | None = None  # the document that readers must wait for
    lane: str | None = None  # has work once this is committed
    urgency: Urgency = Urgency.TIMER
    due: float = math.inf  # a time at which to look at the timers
    worker: int | None = None
    result: asyncio.Future[list[Row]] | None = None
    can_wait: bool = False  # a webhook that can spare a few milliseconds, to share its commit


class Writer:
    """Commits writes in the order in which they were made.

    When a commit fails, the awaited writes in it fail. The buffered ones stay at the head of
    the line, so nothing that was written after them can reach the disk without them.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: list[Write] = []
        self._unwritten: dict[bytes, Write] = {}
        self._task: asyncio.Task[None] | None = None
        self._closed = False
        self._gathered = asyncio.Event()
        self._webhooks = 0  # among the pending writes, and able to wait
        self.batch = 0  # changes whenever the pending writes are taken
        self.failure: StoreError | None = None  # of the latest commit
        self.installation_of: Callable[[str], int] = lambda lane: 0
        self.on_work: Callable[[float], None] = lambda due: None

    @property
    def busy(self) -> bool:
        return bool(self._pending) or self._task is not None

    def later(self, write: Write) -> None:
        if self._closed:
            raise StoreError("The store is closed.")
        lease = current_lease.get()
        self._pending.append(write)
        if write.key is not None:
            self._unwritten[write.key] = write
        if lease is None:
            self._start()  # outside a lane, no turn will flush it
        else:
            write.worker = lease.worker

    def now(self, write: Write) -> asyncio.Future[list[Row]]:
        write.result = asyncio.get_running_loop().create_future()
        self.later(write)
        self._start()
        self._webhooks += write.can_wait
        if self._webhooks >= _GATHER_WEBHOOKS or not (write.can_wait or _is_for_job_events()):
            self._gathered.set()
        return write.result

    def give_up(self, write: Write) -> None:
        """Fail an awaited write. If its commit has begun, it may reach the disk all the same."""
        with suppress(ValueError):
            self._pending.remove(write)
        self._fail([write], StoreError("The store does not answer."))

    async def execute(self, sql: str, *params: object) -> list[Row]:
        return await self.now(Write(Statement(sql, params)))

    async def flush(self) -> None:
        if self.busy:
            await self.now(Write())

    def holds(self, key: bytes) -> bool:
        return key in self._unwritten

    def holds_prefix(self, prefix: bytes) -> bool:
        return any(key.startswith(prefix) for key in self._unwritten)

    async def close(self) -> None:
        try:
            await self.flush()
        finally:
            self._closed = True
            if self._task:
                await self._task

    def _start(self) -> None:
        if self._task is None:
            # A context of its own, because it commits for every lane.
            self._task = asyncio.create_task(self._drain(), context=contextvars.Context())

    async def _drain(self) -> None:
        try:
            while self._pending:
                batch, self._pending, self._webhooks = self._pending, [], 0
                self.batch += 1
                self._gathered.clear()
                await self._commit(batch)
                if not self._should_continue():
                    break
                await self._gather()
        finally:
            self._task = None

    async def _gather(self) -> None:
        """If webhooks came during a commit, more are coming, and a commit costs more than one."""
        if not self._gathered.is_set() and self._webhooks:
            timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._gathered.set)
            await self._gathered.wait()
            timer.cancel()

    def _should_continue(self) -> bool:
        """After a failed commit, try again at once only if a caller is waiting."""
        return self.failure is None or any(write.result for write in self._pending)

    async def _commit(self, batch: list[Write]) -> None:
        statements = [write.statement for write in batch if write.statement]
        workers = {write.worker for write in batch if write.worker is not None}
        ready = self._ready(batch)
        try:
            results = iter(await self._database.commit(statements, ready, workers))
        except LeaseLost as lost:
            self._fail([write for write in batch if write.worker == lost.worker], lost)
            self._pending[:0] = [write for write in batch if write.worker != lost.worker]
            return
        except Exception as error:  # whatever it is, the callers must get it
            self.failure = error if isinstance(error, StoreError) else StoreError(repr(error))
            self._fail([write for write in batch if write.result], self.failure)
            self._pending[:0] = [write for write in batch if not write.result]
            return
        if statements:
            self.failure = None
        for write in batch:
            rows = next(results) if write.statement else []
            self._forget(write)
            if write.result and not write.result.done():
                write.result.set_result(rows)
        due = min(write.due for write in batch)
        if ready or due < math.inf:
            self.on_work(due)

    def _ready(self, batch: list[Write]) -> dict[str, Queue]:
        urgencies: dict[str, Urgency] = {}
        for write in batch:
            if write.lane is not None and write.urgency > urgencies.get(write.lane, -1):
                urgencies[write.lane] = write.urgency
        return {
            lane: Queue(urgency, self.installation_of(lane)) for lane, urgency in urgencies.items()
        }

    def _fail(self, writes: list[Write], error: StoreError) -> None:
        for write in writes:
            self._forget(write)
            if write.result and not write.result.done():
                write.result.set_exception(error)

    def _forget(self, write: Write) -> None:
        if write.key is not None and self._unwritten.get(write.key) is write:
            del self._unwritten[write.key]


def _is_for_job_events() -> bool:
    lease = current_lease.get()
    return lease is not None and lease.queue.urgency is Urgency.PROGRESS
