"""procrastinate's connector, with a listener that always stops.

Its own waits for each notification in a task of its own. If psycopg swallows that task's one
cancellation, the task and its connection outlive the worker, and the event loop cannot close.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psycopg
from procrastinate import PsycopgConnector
from procrastinate.connector import Notify
from psycopg import sql

from shunter.store.postgres_errors import translated
from shunter.store.tasks import cancel_all

_PING_SECONDS = 30.0


class Connector(PsycopgConnector):
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        super().__init__()
        self._url = url
        self._options: dict[str, Any] = options | {"autocommit": True}
        self._listeners: set[asyncio.Task[Any]] = set()

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        if task := asyncio.current_task():
            self._listeners.add(task)
            task.add_done_callback(self._listeners.discard)
        with translated("listen to"):
            while True:
                connection = await psycopg.AsyncConnection.connect(self._url, **self._options)
                try:
                    for channel in channels:
                        await connection.execute(
                            sql.SQL("LISTEN {}").format(sql.Identifier(channel))
                        )
                    with suppress(psycopg.OperationalError):  # it was dropped, so connect again
                        await _pass_on(connection, on_notification)
                finally:
                    await connection.close()

    async def stop_listening(self) -> None:
        await cancel_all(self._listeners)


async def _pass_on(connection: psycopg.AsyncConnection[Any], on_notification: Notify) -> None:
    while True:
        async for each in connection.notifies(timeout=_PING_SECONDS):
            await on_notification(channel=each.channel, payload=each.payload)
        await connection.execute("SELECT 1")
