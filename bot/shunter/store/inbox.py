"""Webhook deliveries, from their arrival until GitHub can no longer repeat them."""

import asyncio
import time
from collections.abc import Sequence
from typing import Literal

import msgspec

from shunter.store.compression import compress, decompress
from shunter.store.database import Database, Row, Statement
from shunter.store.queues import Urgency
from shunter.store.writer import Write, Writer

# new: not looked at yet. held: some handler has yet to finish it. parked: some handler gave up.
State = Literal["new", "held", "parked", "done"]

ADD_SECONDS = 5.0  # of real time. GitHub waits ten for its answer, whatever the database does

_INLINE_BYTES = 128 * 1024  # larger bodies are read one at a time, to bound a batch's memory
_COLUMNS = "seq, id, lane, event, action, received, state, progress"
_OPEN = "state <> 'done'"  # spelled as in the partial index, or SQLite will not use that
_ADD = """
    INSERT INTO shunter_deliveries (id, lane, event, action, urgency, received, state, body)
    VALUES (?, ?, ?, ?, ?, ?, 'new', ?) ON CONFLICT (id) DO NOTHING
"""
_NEXT = f"""
    SELECT {_COLUMNS}, CASE WHEN length(body) <= {_INLINE_BYTES} THEN body END
    FROM shunter_deliveries WHERE {_OPEN} AND state = ? AND lane = ? AND seq > ?
    ORDER BY seq LIMIT ?
"""
_DONE = "UPDATE shunter_deliveries SET state = 'done', progress = NULL, body = NULL WHERE seq = ?"
# Sequence follows time, so the oldest are found without an index that intake would pay for.
_PRUNE = """
    DELETE FROM shunter_deliveries WHERE received < ? AND seq IN
    (SELECT seq FROM shunter_deliveries WHERE state = 'done' ORDER BY seq LIMIT ?) RETURNING 1
"""
_PRUNE_PARKED = f"""
    DELETE FROM shunter_deliveries WHERE {_OPEN} AND state = 'parked' AND received < ? RETURNING id
"""


class Progress(msgspec.Struct, omit_defaults=True):
    """The handlers that have not finished a delivery, by name."""

    waiting: list[str] = msgspec.field(default_factory=list)
    parked: list[str] = msgspec.field(default_factory=list)
    errors: dict[str, str] = msgspec.field(default_factory=dict)


class Delivery(msgspec.Struct, frozen=True):
    seq: int
    id: str
    lane: str
    event: str
    action: str | None
    received: float
    state: State
    progress: Progress | None  # None before the first try, and once it is done
    body: bytes | None = None  # compressed, and not always loaded: ask `Inbox.body`


class Inbox:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self._writer = writer
        self._deadlines: dict[Write, float] = {}  # the earliest first
        self._timer: asyncio.TimerHandle | None = None

    @property
    def arriving(self) -> int:
        """How many deliveries wait for the disk."""
        return len(self._deadlines)

    async def add(
        self,
        delivery_id: str,
        *,
        lane: str,
        event: str,
        action: str | None,
        urgency: Urgency,
        received: float,
        body: bytes,
    ) -> bool:
        """Put a delivery on disk. False means that it has been here before."""
        row = (delivery_id, lane, event, action, int(urgency), received, compress(body))
        statement, can_wait = Statement(_ADD, row, counted=True), urgency is Urgency.PROGRESS
        write = Write(statement, lane=lane, urgency=urgency, can_wait=can_wait)
        self._deadlines[write] = time.monotonic() + ADD_SECONDS
        if self._timer is None:  # one for all, as a timer each would slow intake
            self._timer = asyncio.get_running_loop().call_later(ADD_SECONDS, self._give_up_overdue)
        try:
            return bool(await self._writer.now(write))
        finally:
            del self._deadlines[write]

    def _give_up_overdue(self) -> None:
        self._timer = None
        for write, deadline in self._deadlines.items():
            if (left := deadline - time.monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(left, self._give_up_overdue)
                return
            self._writer.give_up(write)

    async def next(self, lane: str, state: State, *, after: int = 0, limit: int) -> list[Delivery]:
        return _deliveries(await self._database.read(_NEXT, state, lane, after, limit))

    async def body(self, delivery: Delivery) -> bytes | None:
        """The payload, which is kept until the delivery is done."""
        if delivery.body is not None:
            return decompress(delivery.body)
        sql = "SELECT body FROM shunter_deliveries WHERE seq = ?"
        rows = await self._database.read(sql, delivery.seq)
        return decompress(rows[0][0]) if rows and rows[0][0] is not None else None

    def mark(self, delivery: Delivery, progress: Progress) -> State:
        """Record, buffered, how far the handlers got."""
        if not progress.waiting and not progress.parked:
            self._writer.later(Write(Statement(_DONE, (delivery.seq,))))
            return "done"
        state: State = "held" if progress.waiting else "parked"
        sql = "UPDATE shunter_deliveries SET state = ?, progress = ? WHERE seq = ?"
        params = (state, msgspec.json.encode(progress), delivery.seq)
        self._writer.later(Write(Statement(sql, params)))
        return state

    async def replay(self, deliveries: Sequence[Delivery]) -> int:
        """Give parked deliveries back to the handlers that gave up on them, and count them."""
        sql = """
            UPDATE shunter_deliveries SET state = 'new', progress = ?
            WHERE seq = ? AND state = 'parked' RETURNING 1
        """
        results = []
        for delivery in deliveries:  # all in one commit, so that they run in their old order
            progress = Progress(waiting=delivery.progress.parked if delivery.progress else [])
            statement = Statement(sql, (msgspec.json.encode(progress), delivery.seq))
            results.append(self._writer.now(Write(statement, lane=delivery.lane)))
        return sum(map(len, await asyncio.gather(*results)))

    async def find(self, delivery_id: str) -> Delivery | None:
        sql = f"SELECT {_COLUMNS} FROM shunter_deliveries WHERE id = ?"
        found = _deliveries(await self._database.read(sql, delivery_id))
        return found[0] if found else None

    async def newest(self, states: Sequence[State], limit: int) -> list[Delivery]:
        sql = f"""
            SELECT {_COLUMNS} FROM shunter_deliveries
            WHERE {"" if "done" in states else f"{_OPEN} AND"}
            state IN ({", ".join("?" * len(states))}) ORDER BY seq DESC LIMIT ?
        """
        return _deliveries(await self._database.read(sql, *states, limit))

    async def totals(self) -> dict[State, tuple[int, float]]:
        """For each unfinished state, how many are in it and when the oldest arrived."""
        sql = f"""
            SELECT state, count(*), min(received) FROM shunter_deliveries
            WHERE {_OPEN} GROUP BY state
        """
        return {state: (count, oldest) for state, count, oldest in await self._database.read(sql)}

    async def queue_new(self) -> None:
        """Queue every lane that has a new delivery."""
        sql = f"""
            SELECT lane, max(urgency) FROM shunter_deliveries WHERE {_OPEN} AND state = 'new'
            GROUP BY lane ORDER BY min(seq)
        """
        for lane, urgency in await self._database.read(sql):
            self._writer.later(Write(lane=lane, urgency=Urgency(urgency)))
        await self._writer.flush()

    async def prune_done(self, before: float, limit: int) -> int:
        return len(await self._writer.execute(_PRUNE, before, limit))

    async def prune_parked(self, before: float) -> list[str]:
        return [row[0] for row in await self._writer.execute(_PRUNE_PARKED, before)]


_decode_progress = msgspec.json.Decoder(Progress).decode


def _deliveries(rows: list[Row]) -> list[Delivery]:
    deliveries = []
    for seq, delivery_id, lane, event, action, received, state, stored, *body in rows:
        progress = _decode_progress(stored) if stored else None
        deliveries.append(
            Delivery(seq, delivery_id, lane, event, action, received, state, progress, *body)
        )
    return deliveries
