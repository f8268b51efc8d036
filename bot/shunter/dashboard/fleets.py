"""The fleet page: how the fleets compare, now and over time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shunter.dashboard.charts import DURATIONS, SHARES, Chart, Scale, chart_of
from shunter.durations import DAY, HOUR
from shunter.fleet.report import FleetReport, LabelReport, Series
from shunter.fleet.tallies import Tally

_SHOWN_LABELS = 100
_LEAST_FAILURE_SCALE = 0.1
_LEAST_STEPS = 6
_URGENCY = {"starved": 0, "recovering": 1, "healthy": 2}


@dataclass(frozen=True, slots=True)
class Span:
    words: str
    seconds: float
    step: int
    tick_format: str


SPANS = {
    "6h": Span("6 hours", 6 * HOUR, 900, "%H:%M"),
    "24h": Span("24 hours", DAY, 3600, "%H:%M"),
    "7d": Span("7 days", 7 * DAY, 6 * 3600, "%b %d"),
    "30d": Span("30 days", 30 * DAY, 24 * 3600, "%b %d"),
}
DEFAULT_SPAN = "24h"


@dataclass(frozen=True, slots=True)
class Fleet:
    name: str
    series: Series
    share: float  # of the jobs that started
    failure_bar: float  # its failure rate, on a scale that makes small ones comparable
    starved_labels: Sequence[str]


@dataclass(frozen=True, slots=True)
class Comparison:
    fleets: Sequence[Fleet]
    charts: Sequence[Chart]
    labels: Sequence[tuple[str, LabelReport]]  # those in trouble first, then the busiest


def comparison_of(report: FleetReport) -> Comparison:
    labels = sorted(report.labels.items(), key=lambda each: _trouble_first(each[1]))
    return Comparison(_fleets(report), _charts(report), labels[:_SHOWN_LABELS])


def fleet_name(prefix: str) -> str:
    return prefix or "default"


def _trouble_first(label: LabelReport) -> tuple[int, int]:
    return _URGENCY[label.condition], -label.series.total.started


def _fleets(report: FleetReport) -> list[Fleet]:
    totals = [series.total for series in report.fleets.values()]
    started = sum(total.started for total in totals)
    worst = max([_LEAST_FAILURE_SCALE, *(total.failure_rate or 0.0 for total in totals)])
    return [
        Fleet(
            fleet_name(prefix),
            series,
            series.total.started / (started or 1),
            (series.total.failure_rate or 0.0) / worst,
            [
                name
                for name, label in report.labels.items()
                if label.fleet == prefix and label.condition == "starved"
            ],
        )
        for prefix, series in report.fleets.items()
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
