"""Brings a PostgreSQL database up to date: Shunter's tables, and procrastinate's."""

from pathlib import Path
from typing import Any

import procrastinate
import psycopg
from procrastinate.schema import SchemaManager

from shunter.store import postgres_workers, schema
from shunter.store.database import StoreError

# procrastinate keeps no record of its migrations, so Shunter does.
_APPLIED = "shunter_procrastinate_migrations"
# A store from before that record has the schema of procrastinate 3.10.
_BEFORE_THE_RECORD = "03.04.00_50_post_add_retry_failed_job_procedure.sql"


async def migrate(connection: psycopg.AsyncConnection[Any], *, create: bool) -> None:
    """In the connection's transaction, so that it is done whole or not at all."""
    if not create and not await _exists(connection, "shunter_schema"):
        raise StoreError("This database has no store. Set SHUNTER_DATABASE_URL as the server has.")
    await connection.execute("SET idle_in_transaction_session_timeout = '30s'")
    await connection.execute(
        "SELECT pg_advisory_xact_lock(hashtext('shunter ' || current_schema()))"
    )
    await connection.execute(schema.VERSION_TABLE)
    (version,) = await _column(connection, schema.VERSION)
    for sql in schema.upgrade(version, postgresql=True):
        await connection.execute(sql)
    if not await _exists(connection, "shunter_workers"):
        await connection.execute(postgres_workers.SCHEMA)
    await _migrate_procrastinate(connection, is_new=version == 0)


def procrastinate_migrations() -> dict[str, Path]:
    return {path.name: path for path in Path(SchemaManager.get_migrations_path()).glob("*.sql")}


async def _migrate_procrastinate(connection: psycopg.AsyncConnection[Any], *, is_new: bool) -> None:
    shipped = procrastinate_migrations()
    if not await _exists(connection, _APPLIED):
        await connection.execute(f"CREATE TABLE {_APPLIED} (name TEXT PRIMARY KEY)")
    recorded = set(await _column(connection, f"SELECT name FROM {_APPLIED}"))
    if unknown := recorded - shipped.keys():
        raise StoreError(
            f"The store has procrastinate's migration {max(unknown)}, which the installed "
            f"procrastinate {procrastinate.__version__} does not know. Upgrade procrastinate."
        )
    if is_new and await _exists(connection, "procrastinate_jobs"):
        raise StoreError(
            "Another program keeps its procrastinate jobs in this database. "
            "Give Shunter a database or a schema of its own."
        )
    if is_new:
        await connection.execute(SchemaManager.get_schema())
    for name in sorted(shipped.keys() - recorded):
        if not is_new and (recorded or name > _BEFORE_THE_RECORD):
            await connection.execute(shipped[name].read_bytes())
        await connection.execute(f"INSERT INTO {_APPLIED} VALUES (%s)", [name])


async def _exists(connection: psycopg.AsyncConnection[Any], table: str) -> bool:
    return await _column(connection, f"SELECT to_regclass('{table}')") != [None]


async def _column(connection: psycopg.AsyncConnection[Any], sql: str) -> list[Any]:
    return [row[0] for row in await (await connection.execute(sql)).fetchall()]
