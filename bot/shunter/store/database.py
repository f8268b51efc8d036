"""What the store needs from a database. Its SQL is the subset that both databases share."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from msgspec import Struct

from shunter.store.queues import LaneQueues, Queue

Row = tuple[Any, ...]
Params = tuple[object, ...]


class StoreError(Exception):
    """The store cannot be opened, read or written."""


class LeaseLost(StoreError):
    """This replica was silent for so long that another may be working its lanes."""

    def __init__(self, worker: int) -> None:
        super().__init__("This replica lost its lanes, because it missed its heartbeats.")
        self.worker = worker


class Statement(Struct, frozen=True):
    sql: str  # with `?` for each parameter
    params: Params = ()
    # Give an empty row for each row changed. SQLite makes a temporary table for every RETURNING.
    counted: bool = False


class Database(Protocol):
    @property
    def queues(self) -> LaneQueues: ...

    async def read(self, sql: str, *params: object) -> list[Row]: ...

    async def commit(
        self, statements: Sequence[Statement], ready: Mapping[str, Queue], workers: set[int]
    ) -> list[list[Row]]:
        """Run all statements, durably and atomically, and then queue the `ready` lanes.

        Returns each statement's rows. Raises `LeaseLost` unless all `workers` are alive.
        """

    async def check_integrity(self) -> None:
        """Raise `StoreError` if the database is damaged. It may read all of it."""

    def exclusive(self) -> AbstractAsyncContextManager[None]:
        """Raise `StoreError` if a server is working this store."""

    async def close(self) -> None: ...
