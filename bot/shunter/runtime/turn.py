"""One turn of one lane: retries that are due, new deliveries in order, then the timer."""

import asyncio
import logging

from shunter.app import Handler
from shunter.context import Context, Services
from shunter.events import Event, Wake, parse_event
from shunter.lanes import Lane
from shunter.repositories import RepositoryRecord
from shunter.runtime import retries
from shunter.runtime.budgets import Budgets
from shunter.runtime.calls import call_handler
from shunter.runtime.parsed import ParsedEvents
from shunter.runtime.records import Repositories
from shunter.store.documents import Undecodable
from shunter.store.inbox import Delivery, Progress
from shunter.store.queues import Lease
from shunter.store.timers import Backoff, PendingRetries
from shunter.store.writer import Write

_LOGGER = logging.getLogger("shunter.runtime")

_KEPT_WHILE_SUSPENDED = 3600.0
_HELD_PAUSE = 30.0
_SUSPENDED_PAUSE = 600.0
BATCH = 100
_BATCHES_PER_TURN = 10  # then the timer and other lanes get their chance


class Turn:
    def __init__(
        self,
        services: Services,
        budgets: Budgets,
        parsed: ParsedEvents,
        lease: Lease,
        stopping: asyncio.Event,
    ) -> None:
        self._parsed = parsed
        self._budgets = budgets
        self._services = services
        self._store = services.store
        self._now = services.clock.now
        self._repositories = Repositories(services)
        self._lease = lease
        self._stopping = stopping
        self._name = lease.lane
        self._lane = Lane.parse(lease.lane)
        self._pending = PendingRetries()
        self._record: RepositoryRecord | None = None

    async def run(self) -> None:
        timers = self._store.timers
        wake_at, self._pending = await timers.load(self._name)
        if wake_at <= self._now():
            timers.take_later(self._name, self._pending)
        retried = await self._retry_held()
        handled, drained = await self._handle_new()
        if retried or handled or self._pending.waking:
            await timers.take(self._name, self._pending)
        woke = not self._stopping.is_set() and await self._wake()
        if not drained or self._stopping.is_set():
            await self._store.writer.now(Write(lane=self._name, urgency=self._lease.queue.urgency))
        elif woke:
            await self._store.writer.now(Write())

    async def _retry_held(self) -> bool:
        backoffs = self._pending.deliveries
        due = {name for name, backoff in backoffs.items() if backoff.until <= self._now()}
        if not due:
            return False
        after = 0
        while due and (
            batch := await self._store.inbox.next(self._name, "held", after=after, limit=BATCH)
        ):
            for delivery in batch:
                if self._stopping.is_set():
                    return True
                if delivery.progress and not due.isdisjoint(delivery.progress.waiting):
                    await self._handle(delivery, due)
            after = batch[-1].seq
        for name in due:  # these have caught up
            del backoffs[name]
        self._store.timers.save(self._name, self._pending)
        return True

    async def _handle_new(self) -> tuple[bool, bool]:
        """Returns whether there were new deliveries, and whether none is left."""
        for number in range(_BATCHES_PER_TURN):
            batch = await self._store.inbox.next(self._name, "new", limit=BATCH)
            for delivery in batch:
                if self._stopping.is_set():
                    return True, False
                await self._handle(delivery, set())
                await asyncio.sleep(0)  # a handler may never wait, and intake must go on
            if len(batch) < BATCH:
                return bool(number or batch), True
            await self._store.flush()
            self._record = None
        return True, False

    async def _handle(self, delivery: Delivery, due: set[str]) -> None:
        """Run the handlers that have no backoff, or are `due`. One that fails leaves `due`."""
        try:
            event = self._parsed.take(delivery.id) or await self._read(delivery)
        except ValueError as error:  # an upgrade made the event's class stricter
            self._park_unreadable(delivery, error)
            return
        try:
            ctx = await self._context(event, delivery)
        except (ValueError, OverflowError, Undecodable) as error:  # must not stop all lanes
            self._park_unreadable(delivery, error)
            return
        before = delivery.progress or Progress()
        progress = Progress(parked=before.parked, errors=before.errors)
        backoffs = self._pending.deliveries
        unchanged = dict(backoffs)
        if ctx is None and self._record and self._now() < delivery.received + _KEPT_WHILE_SUSPENDED:
            # A late webhook can suspend a repository that GitHub has since unsuspended.
            names = self._handlers(delivery.event, delivery.action, event)
            progress.waiting = list(before.waiting if delivery.progress else names)
            for name in progress.waiting:
                backoffs[name] = Backoff(self._now() + _HELD_PAUSE)
                due.discard(name)
        elif ctx is not None:
            handlers = self._handlers(delivery.event, delivery.action, event)
            for name in _current_names(before.waiting, handlers) if delivery.progress else handlers:
                if name not in handlers:
                    progress.parked.append(name)
                    progress.errors[name] = "This handler is no longer registered."
                elif name in backoffs and name not in due:
                    progress.waiting.append(name)
                else:
                    await self._try(handlers[name], event, ctx, progress, due)
        if self._store.inbox.mark(delivery, progress) == "done":
            self._services.metrics.handled.inc()
        if backoffs != unchanged:
            self._store.timers.save(self._name, self._pending)

    async def _read(self, delivery: Delivery) -> Event:
        return parse_event(delivery.event, await self._store.inbox.body(delivery) or b"")

    def _handlers(
        self, name: str, action: str | None, event: Event | None = None
    ) -> dict[str, Handler]:
        # By name, as one function may be registered twice, for overlapping actions.
        return {each.name: each for each in self._services.app.handlers_for(name, action, event)}

    async def _try(
        self, handler: Handler, event: Event, ctx: Context, progress: Progress, due: set[str]
    ) -> None:
        name, backoffs = handler.name, self._pending.deliveries
        failure = await call_handler(handler, event, ctx)
        if failure is None:
            progress.errors.pop(name, None)
            if name in backoffs:
                backoffs[name] = Backoff(backoffs[name].until)
            return
        progress.errors[name] = failure.error
        if backoff := retries.after_delivery(backoffs.get(name), failure, self._now()):
            backoffs[name] = backoff
            progress.waiting.append(name)
            due.discard(name)
        else:
            backoffs[name] = Backoff(backoffs[name].until, gave_up=True)
            progress.parked.append(name)
            ctx.log.error("%s gave up. See `shunter deliveries show %s`.", name, ctx.delivery)

    def _park_unreadable(self, delivery: Delivery, error: Exception) -> None:
        _LOGGER.error("A stored delivery is unreadable: %s", error, extra={"delivery": delivery.id})
        names = list(self._handlers(delivery.event, delivery.action))
        if delivery.progress:
            names = delivery.progress.parked + delivery.progress.waiting
        errors = dict.fromkeys(names, f"The payload is unreadable: {error}")
        self._store.inbox.mark(delivery, Progress(parked=names, errors=errors))

    async def _context(self, event: Event, delivery: Delivery) -> Context | None:
        """None when the event is for a repository on which the App may no longer act."""
        installation = event.installation.id if event.installation else None
        if event.repository is not None:
            self._record = await self._repositories.notice(event, delivery.received, self._record)
            if await self._repositories.barred(event, self._record):
                return None
        return Context(
            self._services,
            self._lane,
            delivery=delivery.id,
            cause=event.cause,
            installation=installation,
            repository=self._record,
        )

    async def _wake(self) -> bool:
        pending = self._pending
        due = {name for name, backoff in pending.wakes.items() if backoff.until <= self._now()}
        if not pending.waking and not due:
            return False
        backoffs = {}
        if ctx := await self._wake_context():
            installation = ctx.repository.installation if ctx.has_repository else None
            if installation:  # passes and checks, which make nearly all writes, run on timers
                await self._budgets.load(installation)
            for name, handler in self._handlers(Wake.name, self._lane.kind).items():
                backoff = pending.wakes.get(name)
                if pending.waking or name in due:
                    backoff = await self._try_wake(handler, ctx, backoff)
                if backoff:
                    backoffs[name] = backoff
            if installation:
                self._budgets.save(installation)
        pending.waking, pending.wakes = False, backoffs
        self._store.timers.save(self._name, pending)
        return True

    async def _try_wake(
        self, handler: Handler, ctx: Context, backoff: Backoff | None
    ) -> Backoff | None:
        failure = await call_handler(handler, Wake(action=self._lane.kind), ctx)
        if failure is None:
            return None
        # Without this, a handler that sets the timer and then fails would spin.
        self._store.timers.postpone(self._name, self._now() + retries.FIRST_DELAY)
        return retries.after_wake(backoff, failure, self._now())

    async def _wake_context(self) -> Context | None:
        if (repository := self._lane.repository_id) is None:
            return Context(self._services, self._lane, installation=self._lane.id)
        record = await self._repositories.get(repository)
        if record is None:
            return None
        if record.suspended:  # keep the timer, or open work would never be looked at again
            self._store.wake(self._name, self._now() + _SUSPENDED_PAUSE)
            return None
        return Context(self._services, self._lane, repository=record)


def _current_names(stored: list[str], handlers: dict[str, Handler]) -> list[str]:
    """Older stores add a `'` to a router's callback for each further event that it handles."""
    mounted = {name for name, handler in handlers.items() if handler.mounted}
    names = (
        name.rstrip("'") if name not in handlers and name.rstrip("'") in mounted else name
        for name in stored
    )
    return list(dict.fromkeys(names))
