"""Lane queues for the one process that works an SQLite store."""

import asyncio
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Protocol

from shunter.store.queues import Lease, Queue, WaitingLanes, Watcher

_WATCH_SECONDS = 1.0


class _File(Protocol):
    def exclusive(self) -> AbstractAsyncContextManager[None]: ...

    def changed_elsewhere(self) -> bool: ...


class LocalQueues:
    """Queues in memory. A new process fills them again from the deliveries and timers."""

    def __init__(self, database: _File) -> None:
        self._database = database
        self._lanes = WaitingLanes()
        self._joined = AsyncExitStack()
        self._watcher: Watcher | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def join(self, watcher: Watcher, dead_after: float) -> None:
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
        self._lanes.add(lane, queue)

    def waiting(self) -> list[Queue]:
        return self._lanes.queues()

    def claim(self, queue: Queue) -> Lease:
        return Lease(self._lanes.take(queue), queue)

    def release(self, lease: Lease) -> None:
        self._lanes.give_back(lease.lane)

    async def busy(self) -> bool:
        return self._notice_changes() or bool(self._lanes)

    def wind_down(self) -> None:
        """There is no other process."""

    async def leave(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._joined.aclose()
