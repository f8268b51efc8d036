"""What jobs cost: runner-minutes, rounded as GitHub bills them, and money if there is a price."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from shunter import globs
from shunter.results.facts import Job
from shunter.runners.tables import GROUP

Dimension = Literal["fleet", "platform", "workflow", "change", "label"]

OTHERS = "(others)"
_MAX_NAMES = 1000  # in one dimension: a fork chooses its workflows' names and labels

# https://docs.github.com/en/billing/reference/actions-runner-pricing
_STANDARD_PRICES = {
    re.compile(r"ubuntu-slim"): 0.002,
    re.compile(r"ubuntu-(latest|\d\d\.\d\d)"): 0.006,
    re.compile(r"ubuntu-\d\d\.\d\d-arm"): 0.005,
    re.compile(r"windows-(latest|\d{4}|\d\d-arm)(-vs\d{4})?"): 0.010,
    re.compile(r"macos-(latest|\d\d(-intel)?)"): 0.062,
}


class Spend(Struct, array_like=True):
    """Cancelled, retried and unpriced minutes are parts of `minutes`, and so for dollars."""

    jobs: int = 0
    minutes: int = 0
    dollars: float = 0.0
    unpriced_minutes: int = 0
    cancelled_minutes: int = 0
    cancelled_dollars: float = 0.0
    retried_minutes: int = 0  # of jobs that were later run again
    retried_dollars: float = 0.0

    @property
    def priced(self) -> bool:
        return self.unpriced_minutes < self.minutes

    @classmethod
    def sum(cls, parts: Iterable["Spend"]) -> "Spend":
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))

    def add(self, other: "Spend") -> None:
        self.jobs += other.jobs
        self.minutes += other.minutes
        self.dollars += other.dollars
        self.unpriced_minutes += other.unpriced_minutes
        self.cancelled_minutes += other.cancelled_minutes
        self.cancelled_dollars += other.cancelled_dollars
        self.retried_minutes += other.retried_minutes
        self.retried_dollars += other.retried_dollars


class Bill(Struct):
    """The spend of one run, hour or day. Each dimension adds up to the total."""

    total: Spend = field(default_factory=Spend)
    by: dict[Dimension, dict[str, Spend]] = field(default_factory=dict)

    def charge(self, spend: Spend, names: Mapping[Dimension, str]) -> None:
        self.total.add(spend)
        for dimension, name in names.items():
            self._row(dimension, name).add(spend)

    @classmethod
    def sum(cls, bills: Iterable["Bill"]) -> "Bill":
        result = cls()
        for bill in bills:
            result.total.add(bill.total)
            for dimension, rows in bill.by.items():
                for name, spend in rows.items():
                    result._row(dimension, name).add(spend)
        return result

    def _row(self, dimension: Dimension, name: str) -> Spend:
        rows = self.by.setdefault(dimension, {})
        if name not in rows:
            return rows.setdefault(name if len(rows) < _MAX_NAMES else OTHERS, Spend())
        return rows[name]


def price_of(labels: Sequence[str], group: str, prices: Mapping[str, float]) -> float | None:
    """By the first pattern that matches a label, or `group=NAME`."""
    names = [name.lower() for name in (*labels, *([GROUP + group] if group else []))]
    for pattern, price in prices.items():
        if any(globs.matches(pattern.lower(), name) for name in names):
            return price
    only = names[0] if len(labels) == 1 else ""  # GitHub's own runners are asked for so
    return next((price for label, price in _STANDARD_PRICES.items() if label.fullmatch(only)), None)


def charges(
    jobs: Iterable[Job], prices: Mapping[str, float], *, replaced: bool = False
) -> Iterator[tuple[Job, Spend]]:
    """Each time that a job of one run held a runner. Another run has `replaced` it, if so."""
    last_attempt: dict[str, int] = defaultdict(int)
    reports: dict[tuple[str, float, float], list[Job]] = defaultdict(list)
    for job in jobs:
        last_attempt[job.name] = max(last_attempt[job.name], job.attempt)
        if job.finished and job.had_runner and job.started_at and job.completed_at:
            reports[job.name, job.started_at, job.completed_at].append(job)
    price = cache(partial(price_of, prices=prices))
    for (name, started_at, completed_at), alike in reports.items():
        # A partial re-run lists the jobs that it leaves alone once more, under new ids.
        attempts = {job.attempt for job in alike}
        retried = replaced or max(attempts) < last_attempt[name]
        minutes = math.ceil(max(completed_at - started_at, 0) / 60)
        for job in (each for each in alike if each.attempt == min(attempts)):
            yield job, _spend(job, minutes, price(job.labels, job.runner_group), retried)


def spend_of(runs: Iterable[tuple[Iterable[Job], bool]], prices: Mapping[str, float]) -> Spend:
    """Of several runs: the jobs of each, and whether it was replaced."""
    return Spend.sum(
        spend for jobs, replaced in runs for _, spend in charges(jobs, prices, replaced=replaced)
    )


def money(dollars: float) -> str:
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def cost_line(spend: Spend) -> str:
    text = f"{spend.minutes:,} runner-minute{'' if spend.minutes == 1 else 's'}"
    if not spend.priced:
        text += ", with no price"
    elif spend.unpriced_minutes:
        text += f", {money(spend.dollars)} plus {spend.unpriced_minutes:,} min with no price"
    else:
        text += f", {money(spend.dollars)}"
    if lost := spend.cancelled_minutes + spend.retried_minutes:
        text += f"; {lost:,} min went to cancelled or retried jobs"
    return text


def _spend(job: Job, minutes: int, price: float | None, retried: bool) -> Spend:
    spend = Spend(1, minutes, minutes * (price or 0.0), minutes if price is None else 0)
    if job.conclusion == "cancelled":
        spend.cancelled_minutes, spend.cancelled_dollars = minutes, spend.dollars
    elif retried:
        spend.retried_minutes, spend.retried_dollars = minutes, spend.dollars
    return spend
