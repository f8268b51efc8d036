"""The store in one SQLite file, worked by one process."""

import asyncio
import sqlite3
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from shunter.store import schema
from shunter.store.database import Row, Statement, StoreError
from shunter.store.queues import Lease, Queue, Watcher

_BUSY_MS = 5000
_WATCH_SECONDS = 1.0


class SQLite:
    """Statements run on the event loop, and only what waits for the disk runs on a thread.

    A thread would have to win the GIL back after every row, which costs more than the row.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with ExitStack() as stack:
                if not path.exists():
                    path.touch(mode=0o600)  # it will hold private repositories' payloads
                self._writer = stack.enter_context(closing(_connect(path)))
                self._prepare()
                self._reader = stack.enter_context(closing(_connect(path)))
                self._connections = stack.pop_all()
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot open the store {path}: {error}") from error
        self._disk = ThreadPoolExecutor(1, thread_name_prefix="shunter-store")
        self._committing = False
        self._data_version = self._writer.execute("PRAGMA data_version").fetchone()
        self.queues = LocalQueues(self)

    def _prepare(self) -> None:
        writer = self._writer
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("PRAGMA synchronous = FULL")
        writer.execute("PRAGMA wal_autocheckpoint = 4000")
        writer.execute("PRAGMA journal_size_limit = 33554432")
        writer.execute("PRAGMA secure_delete = FAST")
        writer.execute(schema.VERSION_TABLE)
        if self._upgrade():
            writer.execute("BEGIN IMMEDIATE")
            for sql in self._upgrade():  # asked again, under the lock
                writer.execute(sql)
            writer.execute("COMMIT")
        writer.execute("PRAGMA busy_timeout = 0")

    def _upgrade(self) -> list[str]:
        return schema.upgrade(self._writer.execute(schema.VERSION).fetchone()[0], postgresql=False)

    async def read(self, sql: str, *params: object) -> list[Row]:
        # Each commit empties the other connection's cache, so that one reads only when it must.
        connection = self._reader if self._committing else self._writer
        try:
            return connection.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"Cannot read the store {self.path}: {error}") from error

    async def commit(
        self, statements: Sequence[Statement], ready: Mapping[str, Queue], workers: set[int]
    ) -> list[list[Row]]:
        results = await self._transact(statements) if statements else []
        for lane, queue in ready.items():
            self.queues.add(lane, queue)
        return results

    async def _transact(self, statements: Sequence[Statement]) -> list[list[Row]]:
        loop = asyncio.get_running_loop()
        self._committing = True
        try:
            try:
                self._writer.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                await loop.run_in_executor(self._disk, self._wait_to_begin)
            results = self._execute(statements)
            await loop.run_in_executor(self._disk, self._writer.commit)
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self._writer.rollback()
            raise StoreError(f"Cannot write to the store {self.path}: {error}") from error
        finally:
            self._committing = False
        return results

    def _execute(self, statements: Sequence[Statement]) -> list[list[Row]]:
        cursor = self._writer.cursor()
        results: list[list[Row]] = []
        for statement in statements:
            cursor.execute(statement.sql, statement.params)
            results.append([()] * cursor.rowcount if statement.counted else cursor.fetchall())
        return results

    def _wait_to_begin(self) -> None:
        self._writer.execute(f"PRAGMA busy_timeout = {_BUSY_MS}")
        try:
            self._writer.execute("BEGIN IMMEDIATE")
        finally:
            self._writer.execute("PRAGMA busy_timeout = 0")

    def changed_elsewhere(self) -> bool:
        """Whether another process, such as `shunter deliveries`, wrote since the last call."""
        before = self._data_version
        if not self._committing:
            with suppress(sqlite3.Error):
                self._data_version = self._writer.execute("PRAGMA data_version").fetchone()
        return bool(self._data_version != before)

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        # SQLite's own file lock is portable, and ends with the process however that ends.
        path = self.path.resolve()
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(closing(sqlite3.connect(f"{path}.lock", timeout=0)))
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise StoreError(f"Cannot lock {path}.lock: {error}") from error
                raise StoreError(
                    f"Another Shunter is using {path}. Stop it first: replicas need PostgreSQL."
                ) from error
            yield

    async def close(self) -> None:
        self._disk.shutdown()
        self._connections.close()


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=_BUSY_MS / 1000, isolation_level=None, check_same_thread=False
    )


class LocalQueues:
    """Queues in memory. A new process fills them again from the deliveries and timers."""

    def __init__(self, database: SQLite) -> None:
        self._database = database
        self._queues: dict[Queue, OrderedDict[str, None]] = {}
        self._wanted: dict[str, Queue] = {}
        self._leased: set[str] = set()
        self._joined = AsyncExitStack()
        self._watcher: Watcher | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def join(self, watcher: Watcher, timeout: float) -> None:
        await self._joined.enter_async_context(self._database.exclusive())
        self._watcher = watcher
        self._watch()

    def _watch(self) -> None:
        self._notice_changes()
        self._timer = asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._watch)

    def _notice_changes(self) -> bool:
        changed = self._database.changed_elsewhere()
        if changed and self._watcher:
            self._watcher.rescan(deliveries=True)
        return changed

    def add(self, lane: str, queue: Queue) -> None:
        before = self._wanted.get(lane)
        if before is not None and before.urgency >= queue.urgency:
            return
        self._wanted[lane] = queue
        if lane not in self._leased:
            if before is not None:
                self._remove(lane, before)
            self._append(lane, queue)

    def _append(self, lane: str, queue: Queue) -> None:
        self._queues.setdefault(queue, OrderedDict())[lane] = None

    def _remove(self, lane: str, queue: Queue) -> None:
        del self._queues[queue][lane]
        if not self._queues[queue]:
            del self._queues[queue]

    async def waiting(self) -> list[Queue]:
        return list(self._queues)

    async def claim(self, queue: Queue) -> Lease | None:
        if queue not in self._queues:
            return None
        lane = next(iter(self._queues[queue]))
        self._remove(lane, queue)
        del self._wanted[lane]
        self._leased.add(lane)
        return Lease(lane, queue)

    async def release(self, lease: Lease) -> None:
        self._leased.discard(lease.lane)
        if (queue := self._wanted.get(lease.lane)) is not None:
            self._append(lease.lane, queue)

    async def busy(self) -> bool:
        return self._notice_changes() or bool(self._wanted or self._leased)

    async def leave(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._joined.aclose()
