"""Where one repository's fleet statistics live in the store, and for how long.

Any lane may add to the feed and the moves. All else is written by the repository's lane alone.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any

from msgspec import Struct

from shunter.durations import DAY, MINUTE
from shunter.fleet.health import Health
from shunter.fleet.queues import (
    BUCKET,
    REMEMBERED,
    FeedItem,
    HeadRouted,
    JobGrouped,
    JobReport,
    Queues,
    RunEnded,
    report_of,
)
from shunter.fleet.report import FleetReport, Move, Records, Setup, build_report
from shunter.fleet.tallies import Bucket, OpenBucket, merge
from shunter.lanes import Lane
from shunter.repositories import data_prefix
from shunter.results.facts import Job
from shunter.store import Store

KEPT = 30 * DAY
SLOT = 10  # the feed is filed by time, so that what has been read can be deleted at once

_HOUR = 3600
_MOVES = 100
_FEED_PAGE = 500
_PAGE_PAUSE = 0.01  # real seconds. SQLite's reads never wait, and a dispatch must get its turn


class Variable(Struct, frozen=True, omit_defaults=True):
    """What is known of the Actions variable that holds trunk's prefix."""

    name: str
    value: str | None = None  # as written or refused at `checked_at`; None when not known
    checked_at: float = 0.0
    trouble: str = ""  # plain text


_NAMES = {Queues: "queues", Health: "health", Setup: "setup", Variable: "variable"}


class FleetStorage:
    def __init__(self, store: Store, repository_id: int) -> None:
        self._store = store
        self._lane = Lane("repo", repository_id)
        self._prefix = f"{data_prefix(repository_id)}fleet/"

    # The feed

    def note_job(self, job: Job, lane: Lane, now: float) -> None:
        if report := report_of(job, str(lane), now):
            self.note(report)

    def note(self, item: FeedItem) -> None:
        match item:
            case JobReport():
                name = f"job/{item.id}/{item.status[:20]}"
            case JobGrouped():
                name = f"job/{item.id}/~group"  # after the job's reports, whatever page has them
            case RunEnded():
                name = f"run/{item.run_id}"
            case HeadRouted():
                name = f"head/{item.head}"
        self._store.put_later(self._slot(item.at) + name, item, ttl=REMEMBERED)

    def wake_reader(self, now: float) -> None:
        """Have the repository's lane read the feed. All who ask within a minute share one read."""
        self._store.wake(str(self._lane), (now // MINUTE + 1) * MINUTE)

    async def feed(self) -> AsyncIterator[list[FeedItem]]:
        """In small pages, which end with a slot where they can: only a whole one can be sorted."""
        kind: Any = FeedItem
        prefix, after = self._prefix + "feed/", None
        while page := await self._store.scan(prefix, kind, after=after, limit=_FEED_PAGE):
            if is_full := len(page) == _FEED_PAGE:
                cut_short = self._slot(page[-1][1].at)
                page = [each for each in page if not each[0].startswith(cut_short)] or page
            yield [item for _, item in page]
            if not is_full:
                return
            after = page[-1][0]
            await asyncio.sleep(_PAGE_PAUSE)

    async def clear_feed(self, times: Iterable[float]) -> None:
        """Delete the slots of these times."""
        for slot in sorted(set(map(self._slot, times))):
            await self._store.delete_prefix(slot)

    def _slot(self, moment: float) -> str:
        return f"{self._prefix}feed/{int(moment // SLOT):012}/"

    # Buckets

    async def buckets(self, starts: Iterable[int]) -> dict[int, OpenBucket]:
        return {
            start: await self._store.get(self._bucket(BUCKET, start), OpenBucket) or OpenBucket()
            for start in starts
        }

    async def save_counts(self, queues: Queues, buckets: Mapping[int, OpenBucket]) -> None:
        """Store them, and sum up anew the hours that the buckets lie in."""
        self.save(queues)
        for start, bucket in buckets.items():
            self._store.put_later(self._bucket(BUCKET, start), bucket, ttl=REMEMBERED + DAY)
        for hour in {start - start % _HOUR for start in buckets}:
            parts = await self._read_buckets(BUCKET, hour, hour + _HOUR)
            self._store.put_later(self._bucket(_HOUR, hour), merge(parts.values()), ttl=KEPT)

    async def _read_buckets(self, size: int, since: int, until: float) -> dict[int, Bucket]:
        found = await self._store.scan(
            f"{self._prefix}bucket/{size}/",
            Bucket,
            after=self._bucket(size, max(since - 1, 0)),
            limit=math.ceil((until - since) / size),
        )
        by_start = {int(key.rpartition("/")[2]): bucket for key, bucket in found}
        return {start: bucket for start, bucket in by_start.items() if start < until}

    def _bucket(self, size: int, start: int) -> str:
        return f"{self._prefix}bucket/{size}/{start:012}"

    # The present

    async def queues(self) -> Queues:
        return await self._store.get(self._prefix + "queues", Queues) or Queues()

    async def health(self) -> Health:
        return await self._store.get(self._prefix + "health", Health) or Health()

    async def setup(self) -> Setup:
        return await self._store.get(self._prefix + "setup", Setup) or Setup()

    async def variable(self) -> Variable | None:
        return await self._store.get(self._prefix + "variable", Variable)

    def save(self, document: Queues | Health | Setup | Variable) -> None:
        self._store.put_later(self._prefix + _NAMES[type(document)], document, ttl=KEPT)

    async def forget_variable(self) -> None:
        await self._store.delete(self._prefix + "variable")

    # Moves

    def note_move(self, move: Move) -> None:
        self._store.put_later(f"{self._prefix}move/{move.at:012.0f}-{move.run_id}", move, ttl=KEPT)

    async def moves(self) -> list[Move]:
        """The latest ones, the newest first."""
        found = await self._store.scan(self._prefix + "move/", Move, limit=_MOVES, reverse=True)
        return [move for _, move in found]

    async def count_move(self) -> int:
        """Claim a place among this minute's moves, on whichever replica. The first is 1."""
        return await self._store.increment(self._prefix + "move-count", ttl=MINUTE)

    async def recent_move_count(self) -> int:
        return await self._store.get(self._prefix + "move-count", int) or 0

    # Reading

    async def report(self, now: float, *, span: float = DAY, step: int = _HOUR) -> FleetReport:
        """The last `span` seconds, in steps of whole hours or, for three days, of five minutes."""
        size = BUCKET if step % _HOUR else _HOUR
        if step <= 0 or step % size or not 0 < span <= (KEPT if size == _HOUR else REMEMBERED):
            raise ValueError(f"There are no statistics for {span:g} s in steps of {step} s.")
        end = int(now // step + 1) * step
        times = range(end - math.ceil(span / step) * step, end, step)
        variable = await self.variable()
        records = Records(
            buckets=await self._read_buckets(size, times.start, end),
            queues=await self.queues(),
            health=await self.health(),
            setup=await self.setup(),
            moves=[move for move in await self.moves() if move.at >= times.start],
            warnings=[variable.trouble] if variable and variable.trouble else [],
        )
        return build_report(records, times, now)
