"""Backlog, failures and quotas over all replicas, for metrics, the CLI and the dashboard."""

from collections.abc import Iterable
from dataclasses import dataclass

from shunter.github.limits import Quota
from shunter.store.documents import Store
from shunter.store.timers import Backoff, PendingRetries

QUOTAS = "quota/"


@dataclass(frozen=True, slots=True)
class FailingWake:
    lane: str
    handler: str
    backoff: Backoff


@dataclass(frozen=True, slots=True)
class Status:
    backlog: int  # deliveries that some handler has yet to finish
    oldest: float | None  # when the first of those arrived
    parked: int
    failing_wakes: tuple[FailingWake, ...]
    quotas: dict[int, Quota]  # by installation, as last saved
    limited: dict[str, Backoff]  # the lanes that a rate limit holds up


async def read_status(store: Store) -> Status:
    totals = await store.inbox.totals()
    parked, _ = totals.pop("parked", (0, 0.0))
    retries = sorted((await store.timers.pending_retries()).items())
    failing = tuple(
        FailingWake(lane, handler, backoff)
        for lane, pending in retries
        for handler, backoff in pending.wakes.items()
        if backoff.failures
    )
    quotas = await store.scan(QUOTAS, Quota)
    return Status(
        backlog=sum(count for count, _ in totals.values()),
        oldest=min((oldest for _, oldest in totals.values()), default=None),
        parked=parked,
        failing_wakes=failing,
        quotas={int(key.removeprefix(QUOTAS)): quota for key, quota in quotas},
        limited=_limited(retries),
    )


async def read_limited(store: Store) -> dict[str, Backoff]:
    """The lanes that a rate limit holds up, without the cost of counting deliveries."""
    return _limited((await store.timers.pending_retries()).items())


def _limited(retries: Iterable[tuple[str, PendingRetries]]) -> dict[str, Backoff]:
    return {
        lane: backoff
        for lane, pending in retries
        for backoff in (*pending.deliveries.values(), *pending.wakes.values())
        if backoff.limited
    }
