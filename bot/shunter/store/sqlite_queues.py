"""Lane queues for the one process that works an SQLite store."""

import asyncio
from collections import OrderedDict
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Protocol

from shunter.store.queues import Lease, Queue, Watcher

_WATCH_SECONDS = 1.0


class _File(Protocol):
    def exclusive(self) -> AbstractAsyncContextManager[None]: ...

    def changed_elsewhere(self) -> bool: ...


class LocalQueues:
    """Queues in memory. A new process fills them again from the deliveries and timers."""

    def __init__(self, database: _File) -> None:
        self._database = database
        self._queues: dict[Queue, OrderedDict[str, None]] = {}
        self._wanted: dict[str, Queue] = {}
        self._leased: set[str] = set()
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
