"""The cost page: runner-minutes and money, by day and by what they went to."""

import math
from collections.abc import Mapping, Sequence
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
    counted_since: float | None


def spending_of(bills: Mapping[int, Bill], counted_since: float | None) -> Spending:
    bill = Bill.sum(bills.values(), max_names=math.inf)
    labels = sorted(bill.by.get("label", {}).items(), key=lambda each: -each[1].unpriced_minutes)
    return Spending(
        total=bill.total,
        days={day: each.total for day, each in bills.items()},
        by={name: _largest(bill.by[name]) for name in get_args(Dimension) if name in bill.by},
        unpriced_labels=[label for label, spend in labels if spend.unpriced_minutes],
        counted_since=counted_since,
    )


def _largest(rows: Mapping[str, Spend]) -> dict[str, Spend]:
    """The rest is one row, so that each table adds up to the total."""
    # Money ranks them only if it covers nearly all the minutes.
    unpriced = sum(each.unpriced_minutes for each in rows.values())
    by_money = unpriced * 10 < sum(each.minutes for each in rows.values())
    ranked = sorted(
        rows.keys() - {OTHERS},
        key=lambda name: (-rows[name].dollars * by_money, -rows[name].minutes, name),
    )
    shown = {name: rows[name] for name in ranked[:_SHOWN]}
    for name in rows.keys() - shown.keys():
        shown.setdefault(OTHERS, Spend()).add(rows[name])
    return shown
