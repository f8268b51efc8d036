"""Each lane's timer, and its pending retries."""

import math
import re

import msgspec

from shunter.clock import Clock
from shunter.store.database import Database, Statement
from shunter.store.writer import Write, Writer

LANE = re.compile(r"app|(repo|installation)/[0-9]{1,19}|(pr|commit)/[0-9]{1,19}/[!-~]{1,200}")

_SET = """
    INSERT INTO shunter_lanes AS old (lane, wake_at) VALUES (?, ?)
    ON CONFLICT (lane) DO UPDATE SET wake_at = excluded.wake_at
    WHERE old.wake_at IS NULL OR old.wake_at > excluded.wake_at
"""
_TAKE = """
    UPDATE shunter_lanes SET wake_at = NULL, retry_at = ?, debts = ?
    WHERE lane = ? AND wake_at <= ?
"""
_SAVE = """
    INSERT INTO shunter_lanes (lane, retry_at, debts) VALUES (?, ?, ?)
    ON CONFLICT (lane) DO UPDATE SET retry_at = excluded.retry_at, debts = excluded.debts
"""
_DUE = """
    SELECT lane, wake_at FROM shunter_lanes WHERE wake_at BETWEEN ? AND ?
    UNION ALL SELECT lane, retry_at FROM shunter_lanes WHERE retry_at BETWEEN ? AND ? ORDER BY 2
"""
_NEXT = """
    SELECT (SELECT min(wake_at) FROM shunter_lanes WHERE wake_at > ?),
           (SELECT min(retry_at) FROM shunter_lanes WHERE retry_at > ?)
"""


class Backoff(msgspec.Struct, frozen=True, omit_defaults=True):
    """One handler does not run in one lane before `until`, usually after a failure."""

    until: float
    failures: int = 0
    error: str = ""
    gave_up: bool = False  # it parked the previous delivery
    limited: bool = False  # it waits for a rate limit to end


class PendingRetries(msgspec.Struct, omit_defaults=True):
    """A lane's backoffs by handler name, in the column `debts`. Only its worker writes them."""

    waking: bool = False  # the timer has been taken, and its Wake has not been handled
    deliveries: dict[str, Backoff] = msgspec.field(default_factory=dict)
    wakes: dict[str, Backoff] = msgspec.field(default_factory=dict)

    def due(self, now: float) -> float:
        backoffs = [*self.deliveries.values(), *self.wakes.values()]
        return now if self.waking else min((each.until for each in backoffs), default=math.inf)


_decode_pending = msgspec.json.Decoder(PendingRetries).decode


class Timers:
    def __init__(self, database: Database, writer: Writer, clock: Clock) -> None:
        self._database = database
        self._writer = writer
        self._clock = clock
        self._batch = -1
        self._buffered: dict[str, float] = {}

    def set(self, lane: str, at: float) -> None:
        if not LANE.fullmatch(lane):
            raise ValueError(f"{lane!r} is not a lane. Use str(ctx.lane), or str(Lane(...)).")
        if not math.isfinite(at):
            raise ValueError(f"Cannot wake {lane} at {at}.")
        # Skip the write if this batch already sets the timer as early.
        if self._batch != self._writer.batch:
            self._batch, self._buffered = self._writer.batch, {}
        if self._buffered.get(lane, math.inf) <= at:
            return
        self._buffered[lane] = at
        statement = Statement(_SET, (lane, max(float(at), 0.0)))
        if at <= self._clock.now():
            self._writer.later(Write(statement, lane=lane))
        else:
            self._writer.later(Write(statement, due=at))

    async def load(self, lane: str) -> tuple[float, PendingRetries]:
        """When the lane's timer is due, and its pending retries."""
        sql = "SELECT wake_at, debts FROM shunter_lanes WHERE lane = ?"
        rows = await self._database.read(sql, lane)
        wake_at, pending = rows[0] if rows else (None, None)
        retries = _decode_pending(pending) if pending else PendingRetries()
        return math.inf if wake_at is None else wake_at, retries

    def take_later(self, lane: str, pending: PendingRetries) -> None:
        """Move a timer that is known to be due into `pending`, so that a new one can be set."""
        self._writer.later(self._take(lane, pending))
        pending.waking = True

    async def take(self, lane: str, pending: PendingRetries) -> None:
        """Commit what is buffered, and move the timer into `pending` if it is due by then."""
        if await self._writer.now(self._take(lane, pending)):
            pending.waking = True

    def _take(self, lane: str, pending: PendingRetries) -> Write:
        self._buffered.pop(lane, None)
        now = self._clock.now()
        stored = msgspec.json.encode(msgspec.structs.replace(pending, waking=True))
        return Write(Statement(_TAKE, (now, stored, lane, now), counted=True))

    def save(self, lane: str, pending: PendingRetries) -> None:
        due = pending.due(self._clock.now())
        if due < math.inf:
            statement = Statement(_SAVE, (lane, due, msgspec.json.encode(pending)))
            self._writer.later(Write(statement, due=math.inf if pending.waking else due))
            return
        for sql in (
            "DELETE FROM shunter_lanes WHERE lane = ? AND wake_at IS NULL",
            "UPDATE shunter_lanes SET retry_at = NULL, debts = NULL WHERE lane = ?",
        ):
            self._writer.later(Write(Statement(sql, (lane,))))

    def postpone(self, lane: str, until: float) -> None:
        """Move the timer to `until`, if it is set for earlier."""
        self._buffered.pop(lane, None)
        sql = "UPDATE shunter_lanes SET wake_at = ? WHERE lane = ? AND wake_at < ?"
        self._writer.later(Write(Statement(sql, (until, lane, until)), due=until))

    async def queue_due(self, since: float, now: float) -> float:
        """Queue the lanes that fell due from `since` on, and tell when the next one does."""
        due = await self._database.read(_DUE, since, now, since, now)
        for lane, _ in due:
            self._writer.later(Write(lane=lane))
        if due:
            await self._writer.flush()
        (times,) = await self._database.read(_NEXT, now, now)
        return min((float(time) for time in times if time is not None), default=math.inf)

    async def pending_retries(self) -> dict[str, PendingRetries]:
        sql = "SELECT lane, debts FROM shunter_lanes WHERE retry_at IS NOT NULL"
        return {lane: _decode_pending(pending) for lane, pending in await self._database.read(sql)}
