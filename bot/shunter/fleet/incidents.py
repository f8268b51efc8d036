"""The history of outages. `health` says what to do now, and forgets; this says what happened."""

from collections.abc import Iterable

from msgspec import Struct, field

from shunter.durations import DAY, HOUR, MINUTE
from shunter.fleet.fleets import owner_of
from shunter.fleet.health import Health
from shunter.fleet.queues import Queues
from shunter.fleet.report import Setup
from shunter.fleet.tallies import MAX_LABELS

_JOINS_WITHIN = HOUR  # a label that starves this soon after others of its fleet shares their outage
_FOLLOWED_AFTER_END = 6 * HOUR  # runs are routed around a label while it recovers
_FOLLOWED_UNSEEN = 30 * DAY
_WATCHED_WITHIN = 10 * MINUTE  # a waiting job is looked at every five
_MAX_SPELLS = 100
_MAX_FOLLOWED = 50


class Spell(Struct, omit_defaults=True):
    """One label's time without runners."""

    label: str
    since: float  # when a job began to wait in vain
    seen_at: float  # when one was last seen to
    ended_at: float | None = None  # when a job started again

    @property
    def end_is_a_guess(self) -> bool:
        """No job was waiting, so the runners came back at some time between the two."""
        return self.ended_at is not None and self.ended_at > self.seen_at + _WATCHED_WITHIN


class Incident(Struct, omit_defaults=True):
    """The labels of one fleet that starved together, and what failover did about it."""

    fleet: str
    since: float
    spells: list[Spell] = field(default_factory=list)
    moved: int = 0  # runs that were cancelled, and started again elsewhere
    routed_around: int = 0  # new runs that were sent elsewhere

    @property
    def seen_at(self) -> float:
        return max(spell.seen_at for spell in self.spells)

    @property
    def ended_at(self) -> float | None:
        ends = [spell.ended_at for spell in self.spells if spell.ended_at is not None]
        return max(ends) if len(ends) == len(self.spells) else None


class Detour(Struct, frozen=True):
    """Failover kept one run off these labels."""

    labels: tuple[str, ...]
    moved: bool


class OutageLog(Struct):
    """What the next look needs. Each incident is also stored by itself."""

    since: float  # nothing is known of earlier outages
    followed: list[Incident] = field(default_factory=list)  # the oldest first
    last_starts: dict[str, float] = field(default_factory=dict)  # by label

    def unended(self) -> dict[str, Spell]:
        spells = (spell for incident in self.followed for spell in incident.spells)
        return {spell.label: spell for spell in spells if spell.ended_at is None}


def follow(log: OutageLog, queues: Queues, health: Health, setup: Setup, now: float) -> None:
    """Bring the log up to date. Only a job that starts ends a spell: silence proves nothing."""
    starts = {label: each.last_start for label, each in queues.activity.items() if each.last_start}
    newest_first = sorted((log.last_starts | starts).items(), key=lambda each: -each[1])
    log.last_starts = dict(newest_first[:MAX_LABELS])
    log.followed = [each for each in log.followed if _is_followed(each, now)][-_MAX_FOLLOWED:]

    waiting = queues.by_label()
    for label, spell in log.unended().items():
        if starts.get(label, 0.0) > spell.since:
            spell.ended_at = starts[label]
        elif label in waiting:
            spell.seen_at = now
    for label in sorted(health.labels(now, "starved") - log.unended().keys()):
        outage = health.outages[label]
        if starts.get(label, 0.0) <= outage.since:
            spell = Spell(label, outage.since, outage.confirmed_at)
            _add(log, spell, owner_of(label, setup.prefixes, setup.tables))


def count(log: OutageLog, detours: Iterable[Detour]) -> None:
    for detour in detours:
        for incident in reversed(log.followed):
            if any(spell.label in detour.labels for spell in incident.spells):
                incident.moved += detour.moved
                incident.routed_around += not detour.moved
                break


def _is_followed(incident: Incident, now: float) -> bool:
    if incident.ended_at is None:
        return now < incident.seen_at + _FOLLOWED_UNSEEN
    return now < incident.ended_at + _FOLLOWED_AFTER_END


def _add(log: OutageLog, spell: Spell, fleet: str) -> None:
    incident = next((each for each in reversed(log.followed) if each.fleet == fleet), None)
    if incident is None or spell.since > incident.seen_at + _JOINS_WITHIN:
        log.followed.append(Incident(fleet, spell.since, [spell]))
    elif len(incident.spells) < _MAX_SPELLS:
        incident.spells.append(spell)
