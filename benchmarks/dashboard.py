"""Times each dashboard page with 3 and with 30 days of history.

    python -m benchmarks.dashboard

What the demo's traffic stores is copied into the past, at the rate of a large repository. Exits 1
if a page in its default period takes over 1.5 times as long.
"""

import asyncio
import hashlib
import statistics
import sys
import time
from contextlib import AsyncExitStack

import aiohttp
import msgspec
from msgspec.structs import replace

from shunter.ci import views
from shunter.ci.bills import save_periods
from shunter.cli.demo import EXAMPLE
from shunter.cli.demo_dashboard import fast_forward
from shunter.cli.demo_traffic import Traffic
from shunter.dashboard.reading import read_repositories
from shunter.durations import DAY, HOUR
from shunter.fleet.cost import Bill
from shunter.repositories import RECORDS, data_prefix
from shunter.simulator import Rig
from shunter.store import Store

DAYS = (3, 30)
TARGET_GROWTH = 1.5
PAGES = (
    *("", "pulls", "trunk", "pull/102", "search?q=kernel", "search?q=mira", "search?q=102"),
    *("flaky", "fleets", "outages", "moves", "cost", "../../status", "../../?format=json"),
)
LONG_PERIODS = ("fleets?span=30d", "cost?span=30d")  # these show ten times as much, too

_PER_DAY = {"pulls": 400, "trunk": 100, "tally": 1000, "move": 40, "outage": 20}
_PLAYED = 3 * HOUR
_REQUESTS = 15
_TOKEN = "benchmark-benchmark-benchmark"


async def _copy_changes(store: Store, repository: int, days: int, end: float) -> None:
    found = await store.scan(views.key(repository, "snapshot", ""), views.Snapshot)
    for section in ("pulls", "trunk"):
        models = [each for _, each in found if each.card.section == section]
        for index in range(days * _PER_DAY[section]):
            model, number = models[index % len(models)], 1000 + index
            head = hashlib.sha1(f"{section}{index}".encode()).hexdigest()
            card = replace(
                model.card,
                change=replace(model.card.change, number=number, head=head),
                began_at=end - index * DAY / _PER_DAY[section],
            )
            lane = ("pr", number) if section == "pulls" else ("commit", head)
            store.put_later(views.key(repository, "snapshot", *lane), replace(model, card=card))
            store.put_later(views.key(repository, "head", head), number)
            for key, value in views.entries_of(repository, card).items():
                store.put_later(key, value)
            if index % 100 == 0:
                await store.flush()


async def _copy_series(store: Store, prefix: str, count: int, step: float, end: float) -> None:
    """Documents whose keys are times."""
    models = [bytes(value) for _, value in await store.scan(prefix, msgspec.Raw)]
    for index in range(1, count):
        value = msgspec.Raw(models[index % len(models)])
        store.put_later(f"{prefix}{end - index * step:012.0f}", value)
    await store.flush()


async def _copy_bills(store: Store, repository: int, days: int) -> None:
    prefix = views.key(repository, "cost", "day", "")
    ((key, bill), *_) = await store.scan(prefix, Bill)
    spend = next(iter(bill.by["change"].values()))
    for day in range(days):
        numbers = range(day * _PER_DAY["pulls"], (day + 1) * _PER_DAY["pulls"])
        bill.by["change"] = {f"#{1000 + number}": spend for number in numbers}
        store.put_later(f"{prefix}{int(key.removeprefix(prefix)) - day * int(DAY):012}", bill)


async def _play() -> list[tuple[str, msgspec.Raw]]:
    async with Rig() as rig:
        Traffic(rig, EXAMPLE)
        await fast_forward(rig, _PLAYED)
        store = rig.server.store
        return await store.scan(RECORDS, msgspec.Raw) + await store.scan("r/", msgspec.Raw)


async def _fill(rig: Rig, played: list[tuple[str, msgspec.Raw]], days: int) -> None:
    start, store = rig.clock.now(), rig.server.store
    await fast_forward(rig, _PLAYED)
    for key, value in played:
        store.put_later(key, value)
    repository = (await read_repositories(store))[0].id
    fleet = f"{data_prefix(repository)}fleet/"
    await _copy_changes(store, repository, days, start)
    await _copy_bills(store, repository, days)
    await save_periods(store, repository, rig.clock.now())
    await _copy_series(store, f"{fleet}bucket/3600/", days * 24, HOUR, start // HOUR * HOUR)
    for prefix, rate in (
        (views.tallies_prefix(repository), _PER_DAY["tally"]),
        (views.key(repository, "outage", ""), _PER_DAY["outage"]),
        (f"{fleet}move/", _PER_DAY["move"]),
    ):
        await _copy_series(store, prefix, days * rate, DAY / rate, start)


async def _cpu_time(session: aiohttp.ClientSession, rig: Rig, page: str) -> float:
    before = time.process_time()
    async with session.get(f"{rig.server.url}/dashboard/example/minitorch/{page}") as reply:
        reply.raise_for_status()
        await reply.read()
    return time.process_time() - before


async def main() -> int:
    async with AsyncExitStack() as stack:
        headers = {"Authorization": f"Bearer {_TOKEN}"}
        session = await stack.enter_async_context(aiohttp.ClientSession(headers=headers))
        rigs = [await stack.enter_async_context(Rig(access_token=_TOKEN)) for _ in DAYS]
        played = await _play()
        for rig, days in zip(rigs, DAYS, strict=True):
            await _fill(rig, played, days)
        print(f"| Page | {DAYS[0]} days | {DAYS[1]} days | Ratio |\n|---|--:|--:|--:|")
        missed = False
        for page in (*PAGES, *LONG_PERIODS):
            # In turns, so that a busy machine slows both alike.
            turns = [
                [await _cpu_time(session, rig, page) for rig in rigs] for _ in range(_REQUESTS)
            ]
            short, long = (statistics.median(each) * 1000 for each in zip(*turns, strict=True))
            print(f"| `{page or './'}` | {short:.1f} ms | {long:.1f} ms | {long / short:.2f} |")
            missed |= page in PAGES and long > TARGET_GROWTH * short
    return int(missed)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
