"""Runner labels, each beside its twins: those that take the same jobs on the other fleets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shunter.config import RunnersConfig
from shunter.durations import HOUR
from shunter.fleet.fleets import Fleet
from shunter.fleet.incidents import OutageLog
from shunter.fleet.report import FleetReport, LabelReport, Series
from shunter.fleet.tallies import Tally

Condition = Literal["starved", "untested", "recovering", "healthy", "idle", "full"]

_URGENCY: dict[Condition, int] = {"starved": 0, "untested": 1, "recovering": 2}
_IDLE_AFTER = HOUR


@dataclass(frozen=True, slots=True)
class Label:
    """An `untested` label starved, and no job has tried it since."""

    name: str
    fleet: str
    condition: Condition
    since: float | None
    admitted_percent: float
    series: Series


def twins_of(
    report: FleetReport, log: OutageLog, runners: RunnersConfig, now: float
) -> list[Sequence[Label]]:
    """Those in trouble first, then the busiest."""
    reports = dict(report.labels)
    # A label that starved for good has no job in a later period, and must still be shown.
    for incident in log.followed:
        for spell in incident.spells:
            if spell.ended_at is None and spell.label not in reports:
                series = Series([Tally() for _ in report.times])
                reports[spell.label] = LabelReport(incident.fleet, series, "healthy", None, 100.0)
    unended = {label: spell.since for label, spell in log.unended().items()}
    groups: dict[tuple[str, ...], list[Label]] = defaultdict(list)
    for name, each in sorted(reports.items(), key=lambda item: item[1].fleet):
        condition, since = _condition(each, unended.get(name), log.last_starts.get(name), now)
        label = Label(name, each.fleet, condition, since, each.admitted_percent, each.series)
        groups[Fleet.named(each.fleet, runners.fleets).counterparts(name, Fleet())[:1]].append(
            label
        )
    return sorted(groups.values(), key=_trouble_first)


def _condition(
    label: LabelReport, starved_since: float | None, last_start: float | None, now: float
) -> tuple[Condition, float | None]:
    if label.condition == "starved":
        return "starved", label.since
    if starved_since is not None:
        return "untested", last_start or starved_since
    if label.condition == "recovering":
        return "recovering", label.since
    if last_start is None or last_start < now - _IDLE_AFTER:
        return "full" if label.series.waiting else "idle", last_start
    return "healthy", None


def _trouble_first(twins: Sequence[Label]) -> tuple[int, int]:
    urgency = min(_URGENCY.get(label.condition, len(_URGENCY)) for label in twins)
    return urgency, -sum(label.series.total.started for label in twins)
