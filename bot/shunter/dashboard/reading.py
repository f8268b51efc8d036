"""What the dashboard reads of a repository: from the store alone, and each scan has a limit."""

from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec

from shunter.ci import views
from shunter.ci.configs import StoredConfig
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.state import AuditEntry
from shunter.ci.storage import Storage
from shunter.dashboard.grid import Listing
from shunter.dashboard.trunk import Trunk, trunk_of
from shunter.fleet.incidents import Incident, OutageLog
from shunter.fleet.report import Move
from shunter.lanes import Lane
from shunter.repositories import RECORDS, RepositoryRecord
from shunter.results.facts import Job
from shunter.store import Store

T = TypeVar("T")

AUDIT_ENTRIES = 200
TALLIED_RUNS = 1000
COUNTED_MOVES = 10_000

_TRUNK_COMMITS = 100
_RED_TRUNK_COMMITS = 1000  # how far back to look for the commit that turned a platform red
_GROUPS = 20


@dataclass(frozen=True, slots=True)
class History:
    snapshot: views.Snapshot
    jobs: dict[int, list[Job]]  # by run id
    audit: list[AuditEntry]  # newest first
    groups: list[views.QueueEntry]  # of a pull request, the oldest first


async def read_repositories(store: Store) -> list[RepositoryRecord]:
    records = [record for _, record in await store.scan(RECORDS, RepositoryRecord)]
    return sorted(records, key=lambda record: record.full_name.casefold())


class Reader:
    def __init__(self, store: Store, repository_id: int) -> None:
        self.store = store
        self.id = repository_id
        self.fleets = FleetStorage(store, repository_id)
        self._storage = Storage(store, repository_id)

    async def page(
        self, family: str, kind: type[T], limit: int, *, after: str = "", before: str = ""
    ) -> Listing[tuple[str, T]]:
        """Documents with their positions: older than `after`, or newer than `before`."""
        return await self._page(views.key(self.id, family, ""), kind, limit, after, before)

    async def cards(
        self, section: views.Section, limit: int, *, after: str = "", before: str = ""
    ) -> Listing[views.Card]:
        found = await self.page(f"card/{section}", views.Card, limit, after=after, before=before)
        return _values(found)

    async def trunk(self) -> Trunk:
        """The newest commits, and more of them while a red platform's last pass is not found."""
        listing = await self.cards("trunk", _TRUNK_COMMITS)
        cards = list(listing.items)
        trunk = trunk_of(cards)
        while listing.older and len(cards) < _RED_TRUNK_COMMITS:
            if all(each.since_is_known for each in trunk.red):
                break
            listing = await self.cards("trunk", _TRUNK_COMMITS, after=listing.older)
            cards += listing.items
            shown = {each.platform for each in trunk.red}
            trunk = replace(trunk, red=[r for r in trunk_of(cards).red if r.platform in shown])
        return trunk

    async def snapshot(self, lane: Lane) -> views.Snapshot | None:
        return await self.store.get(views.snapshot_key(lane), views.Snapshot)

    async def history(self, lane: Lane) -> History | None:
        snapshot = await self.snapshot(lane)
        if snapshot is None:
            return None
        runs = [each.run for each in (*snapshot.replaced, *snapshot.workflows) if each.run]
        jobs = {run.id: list((await self._storage.details(run.id)).jobs.values()) for run in runs}
        prefix = self._storage.key("audit", lane.kind, lane.name, "")
        audit = _values(await self._page(prefix, AuditEntry, AUDIT_ENTRIES))
        groups = _values(await self.page(f"group/{lane.pull_number}", views.QueueEntry, _GROUPS))
        return History(snapshot, jobs, list(audit.items), sorted(groups.items, key=lambda g: g.at))

    async def config(self) -> StoredConfig | None:
        return await self.store.get(self._storage.key("config"), StoredConfig)

    async def tallies(self) -> list[views.Tally]:
        return list(_values(await self.page("tally", views.Tally, TALLIED_RUNS)).items)

    async def billed_since(self) -> float | None:
        return await self.store.get(views.key(self.id, "cost", "since"), float)

    async def outage_log(self) -> OutageLog | None:
        return await self.store.get(views.key(self.id, "outages"), OutageLog)

    async def incidents(
        self, limit: int, *, after: str = "", before: str = ""
    ) -> Listing[Incident]:
        return _values(await self.page("outage", Incident, limit, after=after, before=before))

    async def moves(self, limit: int, *, after: str = "", before: str = "") -> Listing[Move]:
        return _values(await self._page(self._moves, Move, limit, after, before))

    async def count_moves(self, since: float) -> int:
        first = f"{self._moves}{since:012.0f}"
        return len(
            await self.store.scan(self._moves, msgspec.Raw, after=first, limit=COUNTED_MOVES)
        )

    @property
    def _moves(self) -> str:
        return self._storage.key("fleet", "move", "")

    async def _page(
        self, prefix: str, kind: type[T], limit: int, after: str = "", before: str = ""
    ) -> Listing[tuple[str, T]]:
        start = prefix + (before or after) if before or after else None
        found = await self.store.scan(
            prefix, kind, after=start, limit=limit + 1, reverse=not before
        )
        more = len(found) > limit
        if before and not more:  # the newest page is shown in full
            return await self._page(prefix, kind, limit)
        items = [(key.removeprefix(prefix), value) for key, value in found[:limit]]
        if before:
            items.reverse()
        older = items[-1][0] if more else None
        newer = (items[0][0] if items else after) if start else None
        return Listing(items, older, newer)


def _values(listing: Listing[tuple[str, T]]) -> Listing[T]:
    return Listing([value for _, value in listing.items], listing.older, listing.newer)
