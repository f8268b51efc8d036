"""The status page: backlog, parked deliveries and API quota."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shunter.lanes import Lane
from shunter.repositories import RepositoryRecord
from shunter.runtime.status import FailingWake, Status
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
    waiting: Sequence[tuple[Place, Delivery]]
    parked: Sequence[tuple[Place, Delivery]]
    failing: Sequence[tuple[Place, FailingWake]]
    quotas: Sequence[QuotaLeft]  # the lowest first


def operations_of(
    status: Status,
    waiting: Sequence[Delivery],
    parked: Sequence[Delivery],
    repositories: Sequence[RepositoryRecord],
    now: float,
) -> Operations:
    names = {each.id: each.full_name for each in repositories}
    accounts = {each.installation: each.owner for each in repositories}
    quotas = [
        QuotaLeft(
            accounts.get(installation, f"installation {installation}"),
            quota.remaining if quota.reset > now else quota.limit,
            quota.limit,
            quota.reset if quota.reset > now else None,
        )
        for installation, quota in status.quotas.items()
    ]
    return Operations(
        status,
        [(_place(each.lane, names), each) for each in waiting],
        [(_place(each.lane, names), each) for each in parked],
        [(_place(each.lane, names), each) for each in status.failing_wakes[:SHOWN]],
        sorted(quotas, key=lambda each: each.share),
    )


def _place(text: str, names: Mapping[int, str]) -> Place:
    lane = Lane.parse(text)
    name = names.get(lane.repository_id or 0)
    if name is None:
        return Place(text)
    if lane.kind == "pr":
        return Place(f"{name}#{lane.name}", f"{name}/pull/{lane.name}")
    return Place(f"{name}@{lane.name[:7]}" if lane.name else name, f"{name}/")
