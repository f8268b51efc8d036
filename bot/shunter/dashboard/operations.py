"""The Server page: what holds work up, the backlog, parked deliveries and API quota."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from shunter.ci import views
from shunter.dashboard.holdups import Holdups, read_all_holdups
from shunter.lanes import Lane
from shunter.repositories import RepositoryRecord
from shunter.runtime.status import FailingWake, Status, read_status
from shunter.store import Store
from shunter.store.inbox import Delivery

SHOWN = 50


@dataclass(frozen=True, slots=True)
class Place:
    """A lane in words, and the path of its page if it has one."""

    name: str
    path: str = ""


@dataclass(frozen=True, slots=True)
class QuotaLeft:
    account: str
    remaining: int
    limit: int
    reset: float | None  # None once the last reported hour is over

    @property
    def share(self) -> float:
        return self.remaining / self.limit if self.limit else 0.0


@dataclass(frozen=True, slots=True)
class Operations:
    status: Status
    holdups: Sequence[Holdups]
    waiting: Sequence[Delivery]
    parked: Sequence[Delivery]
    failing: Sequence[FailingWake]
    quotas: Sequence[QuotaLeft]  # the lowest first
    places: Mapping[str, Place]  # by lane


async def read_operations(
    store: Store, repositories: Sequence[RepositoryRecord], now: float
) -> Operations:
    status = await read_status(store)
    waiting = await store.inbox.newest(("new", "held"), SHOWN)
    parked = await store.inbox.newest(("parked",), SHOWN)
    failing = status.failing_wakes[:SHOWN]
    lanes = {each.lane for each in (*waiting, *parked)} | {each.lane for each in failing}
    names = {each.id: each.full_name for each in repositories}
    return Operations(
        status,
        await read_all_holdups(store, status.limited, now),
        waiting,
        parked,
        failing,
        _quotas(status, repositories, now),
        {lane: await _place(store, Lane.parse(lane), names) for lane in lanes},
    )


def _quotas(
    status: Status, repositories: Iterable[RepositoryRecord], now: float
) -> list[QuotaLeft]:
    accounts = {each.installation: each.owner for each in repositories}
    quotas = (
        QuotaLeft(
            accounts.get(installation, f"installation {installation}"),
            quota.remaining if quota.reset > now else quota.limit,
            quota.limit,
            quota.reset if quota.reset > now else None,
        )
        for installation, quota in status.quotas.items()
    )
    return sorted(quotas, key=lambda each: each.share)


async def _place(store: Store, lane: Lane, names: Mapping[int, str]) -> Place:
    """A lane that has been failing from its first event has no page."""
    name = names.get(lane.repository_id or 0)
    if name is None:
        return Place(str(lane))
    if lane.name is None:
        return Place(name, f"{name}/")
    text, page = (f"#{lane.name}", "pull") if lane.kind == "pr" else (f"@{lane.name[:7]}", "commit")
    has_page = await store.get(views.snapshot_key(lane), msgspec.Raw) is not None
    return Place(name + text, f"{name}/{page}/{lane.name}" if has_page else "")
