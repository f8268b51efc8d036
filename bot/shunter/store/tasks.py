"""Cancels background tasks."""

import asyncio
from collections.abc import Iterable

_RETRY_SECONDS = 0.5


async def cancel_all(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Cancel until they have ended: psycopg, like a careless handler, can swallow one request."""
    pending = set(tasks)
    while pending:
        for task in pending:
            task.cancel()
        _, pending = await asyncio.wait(pending, timeout=_RETRY_SECONDS)
