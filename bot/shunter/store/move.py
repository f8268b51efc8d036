"""Copies a whole store into an empty one, such as from SQLite to PostgreSQL."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from shunter.store.database import Database, Row, Statement, StoreError
from shunter.store.documents import Store

_ROWS_READ = 200
_BYTES_PER_COMMIT = 8 * 1024 * 1024
_UNFINISHED = "move/unfinished"  # stands in the target while it holds only part of the source


@dataclass(frozen=True, slots=True)
class _Table:
    name: str
    order: str
    first: object  # sorts before every row
    columns: str


_TABLES = (
    _Table("documents", "key", b"", "key, expires, rank, number, value"),
    _Table("lanes", "lane", "", "lane, wake_at, retry_at, debts"),
    # The target numbers these anew, in the same order.
    _Table(
        "deliveries", "seq", 0, "id, lane, event, action, urgency, received, state, progress, body"
    ),
)


async def move(source: Store, target: Store) -> dict[str, int]:
    """Copy everything and count it. The source is left as it was; a move cut short can rerun."""
    async with source.database.exclusive(), target.database.exclusive():
        await require_whole(source)
        if not await target.get(_UNFINISHED, bool):
            await _require_empty(target.database)
            await target.put(_UNFINISHED, True)
        await _clear(target)
        counts = {table.name: await _copy(table, source, target) for table in _TABLES}
        await target.delete(_UNFINISHED)
    return counts


async def require_whole(store: Store) -> None:
    """Raise `StoreError` if the store is damaged, or holds only part of a move."""
    await store.database.check_integrity()
    if await store.get(_UNFINISHED, bool):
        raise StoreError("A move into this store has not finished. Run `shunter store move` again.")


async def _require_empty(database: Database) -> None:
    for table in _TABLES:
        if await database.read(f"SELECT 1 FROM shunter_{table.name} LIMIT 1"):
            raise StoreError(
                f"The target already holds {table.name}. "
                "Move into a new database, before any server has started on it."
            )


async def _clear(target: Store) -> None:
    execute = target.writer.execute
    await execute("DELETE FROM shunter_documents WHERE key <> ?", _UNFINISHED.encode())
    await execute("DELETE FROM shunter_lanes")
    await execute("DELETE FROM shunter_deliveries")


async def _copy(table: _Table, source: Store, target: Store) -> int:
    marks = ", ".join("?" for _ in table.columns.split(","))
    insert = f"INSERT INTO shunter_{table.name} ({table.columns}) VALUES ({marks})"
    statements: list[Statement] = []
    count = size = 0
    async for row in _rows(table, source.database):
        statements.append(Statement(insert, row))
        count += 1
        size += 1000 + len(row[-1] or b"")
        if size >= _BYTES_PER_COMMIT:
            await target.database.commit(statements, {}, set())
            statements, size = [], 0
    await target.database.commit(statements, {}, set())
    return count


async def _rows(table: _Table, database: Database) -> AsyncIterator[Row]:
    select = f"SELECT {table.order}, {table.columns} FROM shunter_{table.name}"
    position, beyond = table.first, ">="
    while rows := await database.read(
        f"{select} WHERE {table.order} {beyond} ? ORDER BY 1 LIMIT {_ROWS_READ}", position
    ):
        for row in rows:
            yield row[1:]
        position, beyond = rows[-1][0], ">"
