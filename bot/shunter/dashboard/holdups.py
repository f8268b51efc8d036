"""What keeps work from moving, apart from the server's own backlog. Pages and metrics share it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shunter.dashboard.reading import Reader, read_repositories
from shunter.lanes import Lane
from shunter.problems import Problem
from shunter.repositories import RepositoryRecord
from shunter.store import Store
from shunter.store.timers import Backoff


@dataclass(frozen=True, slots=True)
class RateLimit:
    until: float
    message: str
    pulls: int  # that wait for it to end
    commits: int  # whose runs or checks do


@dataclass(frozen=True, slots=True)
class Holdups:
    """Of one repository."""

    repository: RepositoryRecord
    rate_limit: RateLimit | None
    starved_labels: Sequence[str]
    config_problems: Sequence[Problem]
    has_good_config: bool  # an earlier one, if the newest has problems

    def __bool__(self) -> bool:
        troubles = self.rate_limit, self.starved_labels, self.config_problems
        return any(troubles) or self.repository.suspended


async def read_holdups(
    store: Store, repository: RepositoryRecord, limited: Mapping[str, Backoff], now: float
) -> Holdups:
    """`limited` holds the lanes of all repositories that wait for a rate limit."""
    reader = Reader(store, repository.id)
    config, health = await reader.config(), await reader.fleets.health()
    return Holdups(
        repository,
        _rate_limit(limited, repository.id),
        sorted(health.labels(now, "starved")),
        config.problems if config else (),
        config is None or config.good is not None,
    )


async def read_all_holdups(
    store: Store, limited: Mapping[str, Backoff], now: float
) -> list[Holdups]:
    """Of the repositories that have any."""
    repositories = await read_repositories(store)
    return list(
        filter(None, [await read_holdups(store, each, limited, now) for each in repositories])
    )


def _rate_limit(limited: Mapping[str, Backoff], repository_id: int) -> RateLimit | None:
    lanes = {Lane.parse(name): backoff for name, backoff in limited.items()}
    ours = {lane: backoff for lane, backoff in lanes.items() if lane.repository_id == repository_id}
    if not ours:
        return None
    last, kinds = max(ours.values(), key=lambda each: each.until), [lane.kind for lane in ours]
    return RateLimit(last.until, last.error, kinds.count("pr"), kinds.count("commit"))
