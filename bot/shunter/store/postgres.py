"""The store in PostgreSQL, shared by any number of replicas."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool

from shunter.store.database import LeaseLost, Row, Statement, StoreError
from shunter.store.postgres_errors import translated
from shunter.store.postgres_listener import Connector
from shunter.store.postgres_queues import SharedQueues
from shunter.store.postgres_schema import migrate
from shunter.store.postgres_workers import ANY_ALIVE, LOST, fence
from shunter.store.queues import Queue

_WAIT_SECONDS = 3
_DEFAULTS = {
    "application_name": "shunter",
    "connect_timeout": _WAIT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
_DEADLOCK_TRIES = 5


class PostgreSQL:
    def __init__(self, pool: AsyncConnectionPool[Any], connector: Connector) -> None:
        self._pool = pool
        self.queues = SharedQueues(self, pool, connector)

    @classmethod
    async def open(cls, url: str, *, create: bool) -> Self:
        given = _parse(url)
        options: dict[str, Any] = {
            name: value for name, value in _DEFAULTS.items() if name not in given
        }
        with translated("open"):
            async with await psycopg.AsyncConnection.connect(url, **options) as connection:
                await migrate(connection, create=create)
            pool: AsyncConnectionPool[Any] = AsyncConnectionPool(
                url,
                kwargs=options,
                configure=_configure,
                min_size=1,
                max_size=8,
                timeout=_WAIT_SECONDS,
                reconnect_timeout=_WAIT_SECONDS,  # or its back-off outlasts the outage
                open=False,
            )
            await pool.open()
        database = cls(pool, Connector(url, options))
        await database.queues.open()
        return database

    async def read(self, sql: str, *params: object) -> list[Row]:
        with translated("read"):
            async with self._connection() as connection:
                cursor = await connection.execute(sql.replace("?", "%s"), params, binary=True)
                return list(await cursor.fetchall())

    async def commit(
        self, statements: Sequence[Statement], ready: Mapping[str, Queue], workers: set[int]
    ) -> list[list[Row]]:
        script = [*map(fence, workers), *statements]
        with translated("write to"):
            results = await self._run(script, _DEADLOCK_TRIES) if statements else []
        for lane, queue in ready.items():
            self.queues.add(lane, queue)
        return results[len(workers) :]

    async def _run(self, script: Sequence[Statement], tries: int) -> list[list[Row]]:
        # One message is one transaction: a replica that freezes never holds a lock meanwhile.
        try:
            async with self._connection() as connection:
                cursor = psycopg.AsyncClientCursor(connection)
                await cursor.execute(
                    ";".join(statement.sql for statement in script).replace("?", "%s"),
                    [param for statement in script for param in statement.params],
                )
                results = []
                for statement in script:
                    results.append(await _rows(cursor, statement))
                    cursor.nextset()
                return results
        except psycopg.Error as error:
            if error.sqlstate == LOST:
                raise LeaseLost(int(error.diag.message_detail or 0)) from error
            if isinstance(error, psycopg.errors.DeadlockDetected) and tries > 1:
                return await self._run(script, tries - 1)
            raise

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
        async with self._pool.connection() as connection:
            try:
                yield connection
            except psycopg.Error:
                if connection.broken:
                    # The others went with it, and each would cost a webhook to find that out.
                    await self._pool.drain()
                raise

    async def check_integrity(self) -> None:
        """PostgreSQL checks its own pages."""

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        if await self.read(ANY_ALIVE):
            raise StoreError("Another Shunter is using this database. Stop all replicas first.")
        yield

    async def close(self) -> None:
        await self.queues.close()
        await self._pool.close()


async def _rows(cursor: psycopg.AsyncClientCursor[Row], statement: Statement) -> list[Row]:
    if statement.counted:
        return [()] * cursor.rowcount
    return await cursor.fetchall() if cursor.rownumber is not None else []


async def _configure(connection: psycopg.AsyncConnection[Any]) -> None:
    await connection.set_autocommit(True)  # not in `kwargs`, where procrastinate adds its own
    # Every query here has an index. The tables swing between empty and large faster than
    # their statistics follow, and a plan made for an empty table would scan the large one.
    await connection.execute(
        "SET enable_seqscan = off; SET jit = off; SET statement_timeout = '60s'"
    )


def _parse(url: str) -> Mapping[str, Any]:
    """libpq's messages quote the URL, or the piece of a password that it took for a port."""
    with suppress(psycopg.Error):
        given = conninfo_to_dict(url)
        port = str(given.get("port", "")).replace(",", "")
        stray = "@" in f"{given.get('host', '')}{given.get('dbname', '')}"
        if not stray and (not port or port.isdecimal()):
            return given
    raise StoreError(
        "The database URL is malformed. Write postgresql://user:password@host/database, "
        "with special characters in the password percent-encoded."
    )
