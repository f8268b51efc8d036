"""The fleet page: how the fleets compare, now and over time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shunter.dashboard.charts import DURATIONS, SHARES, Chart, Scale, chart_of
from shunter.dashboard.labels import Label
from shunter.durations import DAY, HOUR
from shunter.fleet.report import FleetReport, Series
from shunter.fleet.tallies import Tally

_SHOWN_TWINS = 100
_LEAST_STEPS = 6


@dataclass(frozen=True, slots=True)
class Span:
    words: str
    seconds: float
    step: int


SPANS = {
    "6h": Span("6 hours", 6 * HOUR, 900),
    "24h": Span("24 hours", DAY, 3600),
    "7d": Span("7 days", 7 * DAY, 6 * 3600),
    "30d": Span("30 days", 30 * DAY, 24 * 3600),
}
DEFAULT_SPAN = "24h"


@dataclass(frozen=True, slots=True)
class Fleet:
    name: str
    series: Series
    share: float  # of the jobs that started
    starved_labels: Sequence[str]
    untested_labels: Sequence[Label]


@dataclass(frozen=True, slots=True)
class Comparison:
    fleets: Sequence[Fleet]
    charts: Sequence[Chart]
    twins: Sequence[Sequence[Label]]
    labels_left_out: int


def comparison_of(report: FleetReport, twins: Sequence[Sequence[Label]]) -> Comparison:
    fleets = _fleets(report, [label for each in twins for label in each])
    left_out = sum(map(len, twins[_SHOWN_TWINS:]))
    return Comparison(fleets, _charts(report), twins[:_SHOWN_TWINS], left_out)


def fleet_name(prefix: str) -> str:
    return prefix or "default"


def _fleets(report: FleetReport, labels: Sequence[Label]) -> list[Fleet]:
    started = sum(series.total.started for series in report.fleets.values())
    silent = {label.fleet: Series([]) for label in labels if label.fleet not in report.fleets}
    return [
        Fleet(
            fleet_name(prefix),
            series,
            series.total.started / (started or 1),
            [each.name for each in labels if (each.fleet, each.condition) == (prefix, "starved")],
            [each for each in labels if (each.fleet, each.condition) == (prefix, "untested")],
        )
        for prefix, series in (report.fleets | silent).items()
    ]


def _charts(report: FleetReport) -> list[Chart]:
    first = _first_step(report)
    times = range(report.times[first], report.times[-1] + report.step, report.step)
    points = {fleet_name(prefix): each.points[first:] for prefix, each in report.fleets.items()}

    def chart(title: str, scale: Scale, value: Callable[[Tally], float | None]) -> Chart:
        series = {name: [value(each) for each in tallies] for name, tallies in points.items()}
        return chart_of(title, scale, times, series)

    started = [sum(each.started for each in step) for step in zip(*points.values(), strict=True)]
    shares = {
        name: [
            each.started / total if total else None
            for each, total in zip(tallies, started, strict=True)
        ]
        for name, tallies in points.items()
    }
    return [
        chart("Queue time, median", DURATIONS, lambda tally: tally.median),
        chart("Queue time, 95th percentile", DURATIONS, lambda tally: tally.p95),
        # A fleet that starts nothing has no queue times, so only this chart shows its outage.
        chart("Oldest job still waiting", DURATIONS, _oldest_waiting),
        chart_of("Share of jobs started", SHARES, times, shares),
    ]


def _first_step(report: FleetReport) -> int:
    """Charts begin where the data does, or a young installation's would be mostly blank."""
    busy = [
        index
        for series in report.fleets.values()
        for index, tally in enumerate(series.points)
        if tally.started or tally.oldest_waiting
    ]
    return min([*busy, max(len(report.times) - _LEAST_STEPS, 0)])


def _oldest_waiting(tally: Tally) -> float | None:
    return tally.oldest_waiting if tally.oldest_waiting or tally.started else None
