"""Runs the lanes that have work, concurrently, one turn at a time in each."""

import asyncio
import logging
import math
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial

from shunter.clock import Timer
from shunter.context import Services
from shunter.lanes import Lane
from shunter.runtime.budgets import Budgets
from shunter.runtime.parsed import ParsedEvents
from shunter.runtime.periodic import SCHEDULE
from shunter.runtime.records import Repositories
from shunter.runtime.slots import Slots
from shunter.runtime.throttle import Throttle
from shunter.runtime.turn import Turn
from shunter.runtime.upkeep import Upkeep
from shunter.store import StoreError
from shunter.store.queues import Lease, current_lease
from shunter.store.tasks import cancel_all

_LOGGER = logging.getLogger("shunter.runtime")

_STORE_RETRY = 2.0
# These two are in real time, whatever the server's clock.
_UPKEEP_SECONDS = 5.0
_REPLICA_POLL_SECONDS = 0.003


class Scheduler:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._clock = services.clock
        self._store = services.store
        self._queues = services.store.database.queues
        self._upkeep = Upkeep(services)
        self.parsed = ParsedEvents()
        self._budgets = Budgets(services)
        self._slots = Slots()
        self._throttle = Throttle(self.poke)
        self._installations: dict[int, int] = {}
        self._poked = asyncio.Event()
        self._stopping = asyncio.Event()
        self._turns: set[asyncio.Task[None]] = set()
        self._background: set[asyncio.Task[None]] = set()
        self._loops: list[asyncio.Task[None]] = []
        self._failed_leases: list[Lease] = []  # of turns that a store error ended
        self._idle_waiters: list[asyncio.Future[None]] = []
        self._unqueued = True  # there may be new deliveries whose lanes are in no queue
        self._due = 0.0  # no timer before this time is waiting to be queued
        self._resume_at = math.inf  # after a failure of the store
        self._alarm: tuple[float, Timer] | None = None

    async def start(self) -> None:
        await self._queues.join(self, self._services.settings.replica_timeout)
        await self._load_installations()
        self._store.writer.installation_of = self._installation_of
        self._store.writer.on_work = self._note_due
        await self._store.delete_prefix(SCHEDULE)
        self._store.wake(str(Lane("app")))
        self._loops = [asyncio.create_task(self._schedule()), asyncio.create_task(self._tick())]
        self.poke()

    async def stop(self) -> None:
        """Let the handlers that are running finish. The rest of the work stays in the store."""
        self._stopping.set()
        await cancel_all([*self._loops, *self._background])
        self._set_alarm(math.inf)
        self._queues.wind_down()
        if self._turns:
            await asyncio.wait(self._turns, timeout=self._services.settings.drain_timeout)
        if self._turns:
            _LOGGER.warning("Interrupting %d lane(s); they will run again.", len(self._turns))
            await cancel_all(self._turns)
        self._release_idle_waiters()
        try:
            await self._store.flush()
        finally:
            await self._queues.leave()

    async def idle(self) -> None:
        """Return when nothing runs and nothing is due, or the store is failing."""
        while not self._stopping.is_set():
            with suppress(StoreError):
                await self._store.flush()
            await self._turns_ended()
            if self._resume_at < math.inf or self._stopping.is_set():
                return
            if self._store.writer.busy and not self._store.writer.failure:
                continue
            try:
                if not await self._queues.busy() and self._is_idle():
                    self._upkeep.save_quotas()
                    await self._store.flush()
                    return
            except StoreError:
                return
            await asyncio.sleep(_REPLICA_POLL_SECONDS)

    def note_installation(self, repository: int, installation: int) -> None:
        """Count the repository's lanes against this installation's share of the workers."""
        self._installations[repository] = installation

    def note_webhooks(self, waiting: int) -> None:
        """Tell the throttle how many webhooks are waiting for the disk."""
        self._throttle.note_webhooks(waiting)

    def poke(self) -> None:
        self._poked.set()

    def rescan(self, *, deliveries: bool) -> None:
        self._unqueued |= deliveries
        self._note_due(0.0)

    def abandon(self) -> None:
        self._failed_leases.clear()
        for turn in self._turns:
            turn.cancel()
        self._resume_at = math.inf
        self.poke()

    def _note_due(self, due: float) -> None:
        self._due = min(self._due, due)
        self.poke()

    def _is_idle(self) -> bool:
        return not (self._turns or self._background or self._due <= self._clock.now())

    def _installation_of(self, name: str) -> int:
        lane = Lane.parse(name)
        if lane.repository_id is None:
            return lane.id or 0
        return self._installations.get(lane.repository_id, 0)

    async def _load_installations(self) -> None:
        for record in await Repositories(self._services).all():
            self.note_installation(record.id, record.installation)

    async def _schedule(self) -> None:
        while not self._stopping.is_set():
            await self._poked.wait()
            self._poked.clear()
            if self._clock.now() >= self._resume_at:
                self._resume()
            if self._resume_at == math.inf:
                try:
                    await self._queue_work()
                    self._start_turns()
                except Exception as error:
                    self.rescan(deliveries=True)
                    self._pause(error)
            self._set_alarm(self._due if self._resume_at == math.inf else self._resume_at)
            if not self._poked.is_set() and not self._turns and not self._background:
                self._release_idle_waiters()

    async def _queue_work(self) -> None:
        if self._unqueued:
            self._unqueued = False
            await self._store.inbox.queue_new()
        if self._due <= (now := self._clock.now()):
            since, self._due = self._due, math.inf
            following = await self._store.timers.queue_due(since, now)
            self._due = min(self._due, following)
        if self._upkeep.pruning_due() and not self._background:
            self._spawn(self._prune(), self._background)

    def _start_turns(self) -> None:
        while queue := self._slots.choose(filter(self._throttle.admits, self._queues.waiting())):
            self._begin_turn(self._queues.claim(queue))

    def _spawn(
        self, work: Coroutine[None, None, None], group: set[asyncio.Task[None]]
    ) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        group.add(task)
        task.add_done_callback(group.discard)
        task.add_done_callback(lambda _: self.poke())
        return task

    def _begin_turn(self, lease: Lease, *, resumed: bool = False) -> None:
        self._slots.take(lease.queue)
        self._throttle.begin(lease.queue)
        task = self._spawn(self._turn(lease, resumed), self._turns)
        task.add_done_callback(partial(self._end_turn, lease))

    async def _turn(self, lease: Lease, resumed: bool) -> None:
        current_lease.set(lease)
        if resumed:
            await self._store.flush()  # what the last try left in the buffer
        await Turn(self._services, self._budgets, self.parsed, lease, self._stopping).run()
        self._queues.release(lease)

    def _end_turn(self, lease: Lease, task: asyncio.Task[None]) -> None:
        self._slots.give_back(lease.queue)
        self._throttle.end(lease.queue)
        error = None if task.cancelled() else task.exception()
        if error and not task.cancelling():
            # The lease is kept, since this turn's buffered writes are still to be committed.
            self._failed_leases.append(lease)
            self._pause(error)

    def _pause(self, error: BaseException) -> None:
        if self._resume_at == math.inf:
            self._resume_at = self._clock.now() + _STORE_RETRY
            trace = None if isinstance(error, StoreError) else error
            _LOGGER.error("Work pauses for %g s: %s", _STORE_RETRY, error, exc_info=trace)

    def _resume(self) -> None:
        self._resume_at = math.inf
        leases, self._failed_leases = self._failed_leases, []
        for lease in leases:
            self._begin_turn(lease, resumed=True)

    def _set_alarm(self, when: float) -> None:
        if self._alarm and self._alarm[0] == when:
            return
        if self._alarm:
            self._alarm[1].cancel()
        self._alarm = (when, self._clock.call_at(when, self._on_alarm)) if when < math.inf else None

    def _on_alarm(self) -> None:
        self._alarm = None
        self.poke()

    async def _turns_ended(self) -> None:
        if not self._stopping.is_set():  # `stop` may have released the waiters for the last time
            self._idle_waiters.append(ended := asyncio.get_running_loop().create_future())
            self.poke()
            await ended

    def _release_idle_waiters(self) -> None:
        waiters, self._idle_waiters = self._idle_waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def _prune(self) -> None:
        try:
            await self._upkeep.prune()
            await self._load_installations()
        except StoreError as error:
            _LOGGER.warning("Pruning failed: %s", error)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            self._upkeep.save_quotas()
            self.poke()  # also catches a wall clock that was set forward
