"""The cost of each period that the dashboard offers, summed when runs are billed."""

from shunter.ci import views
from shunter.durations import DAY
from shunter.fleet.cost import Bill
from shunter.fleet.spending import PERIODS, Spending, spending_of
from shunter.store import Store


async def save_periods(store: Store, repository_id: int, now: float) -> None:
    """They expire at midnight, when each period loses its oldest day."""
    bills = await _days(store, repository_id, max(PERIODS.values()))
    for name, days in PERIODS.items():
        key = views.key(repository_id, "cost", "period", name)
        store.put_later(key, _last(bills, days, now), ttl=DAY - now % DAY)


async def read_period(store: Store, repository_id: int, name: str, now: float) -> Spending:
    """Until the day's first run is billed, this does the sums itself."""
    saved = await store.get(views.key(repository_id, "cost", "period", name), Spending)
    return saved or _last(await _days(store, repository_id, PERIODS[name]), PERIODS[name], now)


async def _days(store: Store, repository_id: int, limit: int) -> dict[int, Bill]:
    prefix = views.key(repository_id, "cost", "day", "")
    found = await store.scan(prefix, Bill, limit=limit, reverse=True)
    return {int(key.removeprefix(prefix)): bill for key, bill in found}


def _last(bills: dict[int, Bill], days: int, now: float) -> Spending:
    return spending_of({day: bill for day, bill in bills.items() if day > now - days * DAY})
