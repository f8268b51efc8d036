"""The runner-minutes and money of some days, by day and by what they went to."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from shunter.fleet.cost import OTHERS, Bill, Dimension, Spend

PERIODS = {"1d": 1, "7d": 7, "30d": 30}  # in days of UTC, today included
DEFAULT_PERIOD = "7d"

_SHOWN = 25


@dataclass(frozen=True, slots=True)
class Spending:
    total: Spend
    days: Mapping[int, Spend]  # by the start of each, the newest first
    by: Mapping[Dimension, Mapping[str, Spend]]  # the largest first
    unpriced_labels: Sequence[str]


def spending_of(bills: Mapping[int, Bill]) -> Spending:
    total = Spend.sum(bill.total for bill in bills.values())
    rows = {name: _rows(bills.values(), name) for name in get_args(Dimension)}
    labels = sorted(rows["label"].items(), key=lambda each: -each[1].unpriced_minutes)
    # Money ranks the rows only if it covers nearly all the minutes.
    by_money = total.unpriced_minutes * 10 < total.minutes
    return Spending(
        total=total,
        days={day: each.total for day, each in bills.items()},
        by={name: _largest(each, by_money) for name, each in rows.items()},
        unpriced_labels=[label for label, spend in labels if spend.unpriced_minutes],
    )


def _rows(bills: Iterable[Bill], dimension: Dimension) -> dict[str, Spend]:
    """There are thousands of pull requests, most with one day each, so only repeats are added."""
    rows: dict[str, Spend] = {}
    for bill in bills:
        day = bill.by.get(dimension, {})
        repeats = {name: Spend.sum([rows[name], day[name]]) for name in day.keys() & rows.keys()}
        rows |= day | repeats
    return rows


def _largest(rows: Mapping[str, Spend], by_money: bool) -> dict[str, Spend]:
    """The rest is one row, so that each table adds up to the total."""
    sizes = [(s.dollars * by_money, s.minutes, name) for name, s in rows.items() if name != OTHERS]
    shown = {name: rows[name] for *_, name in heapq.nlargest(_SHOWN, sizes)}
    rest = [spend for name, spend in rows.items() if name not in shown]
    return shown | {OTHERS: Spend.sum(rest)} if rest else shown
