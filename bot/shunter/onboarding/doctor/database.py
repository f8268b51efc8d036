"""Whether the store can be read and written, and whether work is stuck in it."""

from collections.abc import Iterator

from shunter.clock import Clock
from shunter.onboarding.doctor.findings import Finding, counted
from shunter.runtime.status import Status, read_status
from shunter.store import StoreError, open_store
from shunter.store.move import require_whole

_STUCK_SECONDS = 10 * 60
_REMEDY = (
    "`shunter serve` creates the store when it first starts. Run doctor as the server's user, in "
    "its folder, with its SHUNTER_DATABASE_URL."
)


async def examine_database(url: str, clock: Clock) -> list[Finding]:
    try:
        # Creating it here would hide a wrong address, and could leave it with the wrong owner.
        store = await open_store(url, clock, create=False)
        try:
            await require_whole(store)
            await store.put("probe", clock.now(), ttl=60)
            status = await read_status(store)
        finally:
            await store.close()
    except StoreError as error:
        return [Finding("database", "error", str(error), _REMEDY)]
    kind = "SQLite" if url.startswith("sqlite") else "PostgreSQL"
    works = Finding("database", "ok", f"{kind} can be read and written.")
    return [works, *_stuck_work(status, clock.now())]


def _stuck_work(status: Status, now: float) -> Iterator[Finding]:
    if status.oldest is not None and now - status.oldest > _STUCK_SECONDS:
        yield Finding(
            "database",
            "warning",
            f"The backlog has {counted(status.backlog, 'webhook')}, the oldest for "
            f"{(now - status.oldest) / 60:.0f} minutes.",
            "See that the server runs. `shunter deliveries list` shows what holds them up.",
        )
    if status.parked:
        yield Finding(
            "database",
            "warning",
            f"Handlers gave up on {counted(status.parked, 'webhook')}.",
            "See why with `shunter deliveries list`, then run `shunter deliveries replay --all`.",
        )
    if status.failing_wakes:
        first = status.failing_wakes[0]
        yield Finding(
            "database",
            "warning",
            f"{counted(len(status.failing_wakes), 'timer')} failed at the last try, such as "
            f"{first.handler} on {first.lane}.",
            "The server's log has the cause. It tries again by itself.",
        )
