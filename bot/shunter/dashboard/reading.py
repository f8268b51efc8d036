"""All that the dashboard reads. It comes from the store alone, and each scan has a limit."""

from dataclasses import dataclass

from shunter.ci import views
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.state import AuditEntry
from shunter.ci.storage import Storage
from shunter.dashboard import operations
from shunter.dashboard.fleets import Span
from shunter.dashboard.grid import Listing
from shunter.fleet.report import FleetReport
from shunter.lanes import Lane
from shunter.repositories import RECORDS, RepositoryRecord
from shunter.results.facts import Job
from shunter.runtime.status import read_status
from shunter.store import Store

AUDIT_ENTRIES = 200
TALLIED_RUNS = 1000


@dataclass(frozen=True, slots=True)
class History:
    snapshot: views.Snapshot
    jobs: dict[int, list[Job]]  # by run id
    audit: list[AuditEntry]  # newest first


async def read_repositories(store: Store) -> list[RepositoryRecord]:
    records = [record for _, record in await store.scan(RECORDS, RepositoryRecord)]
    return sorted(records, key=lambda record: record.full_name.casefold())


async def read_cards(
    store: Store, repository_id: int, section: views.Section, limit: int, after: str = ""
) -> Listing:
    prefix = views.cards_prefix(repository_id, section)
    found = await store.scan(
        prefix,
        views.Card,
        after=prefix + after if after else None,
        limit=limit + 1,
        reverse=True,
    )
    older = found[limit - 1][0].removeprefix(prefix) if len(found) > limit else None
    return Listing([card for _, card in found[:limit]], older)


async def read_history(store: Store, lane: Lane) -> History | None:
    snapshot = await store.get(views.snapshot_key(lane), views.Snapshot)
    if snapshot is None:
        return None
    storage = Storage(store, lane.id or 0)
    runs = [each.run for each in (*snapshot.replaced, *snapshot.workflows) if each.run]
    jobs = {run.id: list((await storage.details(run.id)).jobs.values()) for run in runs}
    prefix = storage.key("audit", lane.kind, lane.name, "")
    audit = await store.scan(prefix, AuditEntry, limit=AUDIT_ENTRIES, reverse=True)
    return History(snapshot, jobs, [entry for _, entry in audit])


async def read_tallies(store: Store, repository_id: int) -> list[views.Tally]:
    prefix = views.tallies_prefix(repository_id)
    found = await store.scan(prefix, views.Tally, limit=TALLIED_RUNS, reverse=True)
    return [tally for _, tally in found]


async def read_fleets(store: Store, repository_id: int, span: Span, now: float) -> FleetReport:
    return await FleetStorage(store, repository_id).report(now, span=span.seconds, step=span.step)


async def read_starved_labels(store: Store, repository_id: int, now: float) -> list[str]:
    health = await FleetStorage(store, repository_id).health()
    return sorted(health.labels(now, "starved"))


async def read_operations(
    store: Store, repositories: list[RepositoryRecord], now: float
) -> operations.Operations:
    waiting = await store.inbox.newest(("new", "held"), operations.SHOWN)
    parked = await store.inbox.newest(("parked",), operations.SHOWN)
    return operations.operations_of(await read_status(store), waiting, parked, repositories, now)
