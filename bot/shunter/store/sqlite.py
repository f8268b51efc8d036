"""The store in one SQLite file, worked by one process."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from shunter.store import schema
from shunter.store.database import Row, Statement, StoreError
from shunter.store.queues import Queue
from shunter.store.sqlite_queues import LocalQueues

_MIN_VERSION = (3, 35)  # for RETURNING
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_BUSY_MS = 5000


class SQLite:
    """Statements run on the event loop, and only what waits for the disk runs on a thread.

    A thread would have to win the GIL back after every row, which costs more than the row.
    """

    def __init__(self, path: Path) -> None:
        _require_version()
        self.path = path
        self._damage = ""
        try:
            with ExitStack() as stack:
                if not path.exists():
                    path.touch(mode=0o600)  # it will hold private repositories' payloads
                self._writer = stack.enter_context(closing(_connect(path)))
                self._prepare()
                self._reader = stack.enter_context(closing(_connect(path)))
                self._connections = stack.pop_all()
        except (sqlite3.Error, OSError) as error:
            raise self._error("open", error) from error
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

    async def check_integrity(self) -> None:
        try:
            found = await asyncio.to_thread(_quick_check, self.path)
        except sqlite3.Error as error:
            raise self._error("check", error) from error
        if found != "ok":
            self._damage = found.splitlines()[-1]  # the first line only names the database
        self._refuse_if_damaged()

    def _error(self, verb: str, error: Exception) -> StoreError:
        """Remembers damage, so that the store acknowledges no more webhooks that it may lose."""
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            self._damage = str(error)
            return _damaged(self.path, self._damage)
        return StoreError(f"Cannot {verb} the store {self.path}: {error}")

    def _refuse_if_damaged(self) -> None:
        if self._damage:
            raise _damaged(self.path, self._damage)

    async def read(self, sql: str, *params: object) -> list[Row]:
        self._refuse_if_damaged()
        # Each commit empties the other connection's cache, so that one reads only when it must.
        connection = self._reader if self._committing else self._writer
        try:
            return connection.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            raise self._error("read", error) from error

    async def commit(
        self, statements: Sequence[Statement], ready: Mapping[str, Queue], workers: set[int]
    ) -> list[list[Row]]:
        results = await self._transact(statements) if statements else []
        for lane, queue in ready.items():
            self.queues.add(lane, queue)
        return results

    async def _transact(self, statements: Sequence[Statement]) -> list[list[Row]]:
        self._refuse_if_damaged()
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
            raise self._error("write to", error) from error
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


def _require_version() -> None:
    if sqlite3.sqlite_version_info < _MIN_VERSION:
        found, needed = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, _MIN_VERSION))
        raise StoreError(
            f"This Python has SQLite {found}, and the store needs {needed} or newer. "
            "Use a newer Python or system, the container image, or PostgreSQL."
        )


def _quick_check(path: Path) -> str:
    with closing(_connect(path)) as connection:
        return str(connection.execute("PRAGMA quick_check(1)").fetchone()[0])


def _damaged(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"The store {path} is damaged: {cause}. Stop the server, then restore a backup, "
        "or copy what can be read with the `.recover` command of sqlite3."
    )


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=_BUSY_MS / 1000, isolation_level=None, check_same_thread=False
    )
