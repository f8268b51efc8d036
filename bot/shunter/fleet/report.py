"""The fleets of one repository, as the dashboard shows them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from shunter.fleet.fleets import owner_of
from shunter.fleet.health import Condition, Health
from shunter.fleet.queues import Queues
from shunter.fleet.tallies import Bucket, Tally, merge


class Move(Struct, frozen=True, omit_defaults=True):
    """A stuck run that was replaced by one on another fleet."""

    at: float
    workflow: str
    source: str  # the names of fleets
    target: str
    labels: tuple[str, ...]  # that nothing picked up
    run_id: int
    head: str
    pull: int | None = None
    unshown: tuple[str, ...] = ()  # those of `labels` that the workflow's files do not show
    replacements: tuple[str, ...] = ()  # the pools that took the place of `labels`


class Setup(Struct, frozen=True, omit_defaults=True):
    """What the config and the rollout said at the last look."""

    prefixes: tuple[str, ...] = ()
    rollout: dict[str, float] = {}  # `rollout_perc`, by experiment
    failover: bool = False
    probe_percent: float = 0.0
    tables: dict[str, str] = {}  # the table fleet that gives each pool


@dataclass(slots=True)
class Series:
    """One fleet or one label. `points` has a tally for each of the report's `times`."""

    points: list[Tally]
    total: Tally = field(default_factory=Tally)
    waiting: int = 0  # jobs in the queue now
    oldest_waiting: float = 0.0  # and for how many seconds the oldest has been


@dataclass(frozen=True, slots=True)
class LabelReport:
    fleet: str
    series: Series
    condition: Condition
    since: float | None  # when it became starved, or began to recover
    admitted_percent: float  # of new runs; 100 without failover


@dataclass(frozen=True, slots=True)
class ExperimentShare:
    name: str
    rollout_perc: float | None  # None if the rollout does not declare it
    heads: int  # that got it
    percent: float | None  # of all heads; None if there were none


@dataclass(frozen=True, slots=True)
class FleetReport:
    times: list[int]  # the start of each step
    step: int
    fleets: dict[str, Series]  # by name; the empty one holds all other pools
    labels: dict[str, LabelReport]
    heads: int  # of pull requests, dispatched with a workflow that takes a prefix
    experiments: list[ExperimentShare]
    moves: list[Move]  # the newest first
    failover: bool
    warnings: list[str]  # plain text


@dataclass(frozen=True, slots=True)
class Records:
    """What is stored about a repository's fleets."""

    buckets: Mapping[int, Bucket]  # by the time at which each starts
    queues: Queues
    health: Health
    setup: Setup
    moves: Sequence[Move] = ()
    warnings: Sequence[str] = ()


def build_report(records: Records, times: range, now: float) -> FleetReport:
    by_label = _series_by_label(records, times, now)
    labels = {label: _label(records, label, by_label[label], now) for label in sorted(by_label)}
    fleets: dict[str, Series] = {}
    for report in labels.values():
        _add(fleets.setdefault(report.fleet, Series([Tally() for _ in times])), report.series)
    heads = merge(Bucket(heads=each.heads) for each in records.buckets.values()).heads
    got = Counter(name for experiments in heads.values() for name in experiments)
    declared = records.setup.rollout
    return FleetReport(
        times=list(times),
        step=times.step,
        fleets=dict(sorted(fleets.items())),
        labels=labels,
        heads=len(heads),
        experiments=[
            ExperimentShare(
                name, declared.get(name), got[name], 100 * got[name] / len(heads) if heads else None
            )
            for name in dict.fromkeys([*declared, *sorted(got)])
        ],
        moves=list(records.moves),
        failover=records.setup.failover,
        warnings=list(records.warnings),
    )


def _series_by_label(records: Records, times: range, now: float) -> dict[str, Series]:
    waiting = records.queues.by_label()
    names = {label for bucket in records.buckets.values() for label in bucket.labels}
    names |= waiting.keys() | records.health.labels(now, "starved", "recovering")
    found = {label: Series([Tally() for _ in times]) for label in names}
    for start, bucket in records.buckets.items():
        index = min((start - times.start) // times.step, len(times) - 1)
        for label, tally in bucket.labels.items():
            found[label].points[index].add(tally)
            found[label].total.add(tally)
    for label, jobs in waiting.items():
        found[label].waiting = len(jobs)
        found[label].oldest_waiting = max(now - jobs[0].since, 0.0)
    return found


def _label(records: Records, label: str, series: Series, now: float) -> LabelReport:
    setup, outage = records.setup, records.health.outages.get(label)
    fleet = owner_of(label, setup.prefixes, setup.tables)
    if outage is None or (condition := outage.condition(now)) == "healthy":
        return LabelReport(fleet, series, "healthy", None, 100.0)
    since = outage.since if condition == "starved" else outage.ends_at
    admitted = outage.admitted(now, setup.probe_percent) if setup.failover else 100.0
    return LabelReport(fleet, series, condition, since, admitted)


def _add(fleet: Series, label: Series) -> None:
    for point, part in zip(fleet.points, label.points, strict=True):
        point.add(part)
    fleet.total.add(label.total)
    fleet.waiting += label.waiting
    fleet.oldest_waiting = max(fleet.oldest_waiting, label.oldest_waiting)
