"""The store in PostgreSQL, shared by any number of replicas."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import psycopg
from procrastinate.schema import SchemaManager
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool

from shunter.store import schema
from shunter.store.database import LeaseLost, Row, Statement, StoreError
from shunter.store.postgres_queues import SharedQueues, enqueue, translated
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
_LOST = "SH001"
# The lock makes the removal of a silent worker wait for its last commit.
_FENCE = f"""
    CREATE FUNCTION shunter_fence(worker bigint) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM FROM procrastinate_workers WHERE id = worker FOR KEY SHARE;
        IF NOT FOUND THEN
            RAISE 'worker % is gone', worker USING ERRCODE = '{_LOST}', DETAIL = worker::text;
        END IF;
    END $$
"""


class PostgreSQL:
    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        self._pool = pool
        self.queues = SharedQueues(self, pool)

    @classmethod
    async def open(cls, url: str, *, create: bool) -> Self:
        given = _parse(url)
        options: dict[str, Any] = {
            name: value for name, value in _DEFAULTS.items() if name not in given
        }
        with translated("open"):
            async with await psycopg.AsyncConnection.connect(url, **options) as connection:
                await _migrate(connection, create=create)
            pool: AsyncConnectionPool[Any] = AsyncConnectionPool(
                url,
                kwargs={**options, "autocommit": True},
                configure=_configure,
                min_size=1,
                max_size=8,
                timeout=_WAIT_SECONDS,
                reconnect_timeout=_WAIT_SECONDS,  # or its back-off outlasts the outage
                open=False,
            )
            await pool.open()
        return cls(pool)

    async def read(self, sql: str, *params: object) -> list[Row]:
        with translated("read"):
            async with self._connection() as connection:
                cursor = await connection.execute(sql.replace("?", "%s"), params, binary=True)
                return list(await cursor.fetchall())

    async def commit(
        self, statements: Sequence[Statement], ready: Mapping[str, Queue], workers: set[int]
    ) -> list[list[Row]]:
        fences = [Statement("SELECT shunter_fence(?)", (worker,)) for worker in workers]
        script = [*fences, *statements, *([enqueue(ready)] if ready else [])]
        if not script:
            return []
        with translated("write to"):
            results = await self._run(script, _DEADLOCK_TRIES)
        return results[len(fences) : len(fences) + len(statements)]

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
            if error.sqlstate == _LOST:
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
        sql = "SELECT 1 FROM procrastinate_workers WHERE last_heartbeat > now() - interval '1 min'"
        if await self.read(sql):
            raise StoreError("Another Shunter is using this database. Stop all replicas first.")
        yield

    async def close(self) -> None:
        await self._pool.close()


async def _rows(cursor: psycopg.AsyncClientCursor[Row], statement: Statement) -> list[Row]:
    if statement.counted:
        return [()] * cursor.rowcount
    return await cursor.fetchall() if cursor.rownumber is not None else []


async def _configure(connection: psycopg.AsyncConnection[Any]) -> None:
    # Every query here has an index. The tables swing between empty and large faster than
    # their statistics follow, and a plan made for an empty table would scan the large one.
    await connection.execute(
        "SET enable_seqscan = off; SET jit = off; SET statement_timeout = '60s'"
    )


async def _migrate(connection: psycopg.AsyncConnection[Any], *, create: bool) -> None:
    async def value(sql: str) -> Any:
        rows = await (await connection.execute(sql)).fetchall()
        return rows[0][0]

    if not create and await value("SELECT to_regclass('shunter_schema')") is None:
        raise StoreError("This database has no store. Set SHUNTER_DATABASE_URL as the server has.")
    await connection.execute("SET idle_in_transaction_session_timeout = '30s'")
    await value("SELECT pg_advisory_xact_lock(hashtext('shunter ' || current_schema()))")
    await connection.execute(schema.VERSION_TABLE)
    version = await value(schema.VERSION)
    statements = schema.upgrade(version, postgresql=True)
    if version == 0:
        if await value("SELECT to_regclass('procrastinate_jobs')") is not None:
            raise StoreError(
                "Another program keeps its procrastinate jobs in this database. "
                "Give Shunter a database or a schema of its own."
            )
        statements = [SchemaManager.get_schema(), _FENCE, *statements]
    for sql in statements:
        await connection.execute(sql)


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
