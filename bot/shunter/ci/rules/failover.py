"""Keeping a change's runs off pools of runners that nothing picks up."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from shunter.ci.rules.fleets import fleet_text, name_of, on_other_fleet
from shunter.ci.rules.tracking import starved_jobs
from shunter.ci.state import Diversion, HeadTest
from shunter.config import FailoverConfig
from shunter.durations import MINUTE
from shunter.fleet.fleets import Fleet
from shunter.fleet.health import Health
from shunter.fleet.needs import Needs, Transfer, job_pool
from shunter.fleet.report import Move
from shunter.fleet.routing import is_routing_job
from shunter.markdown import code, listing
from shunter.results.tracked import TrackedRun

# A job that joins a starved queue gets this long to show that the runners are back.
_LAST_CHANCE = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class Stuck:
    """A dispatched or routed run with jobs that are queued on starved pools."""

    tracked: TrackedRun
    run_id: int
    waiting: dict[str, float]  # since when, by pool
    is_probe: bool


def has_fallback(key: str, test: HeadTest, fallback: Fleet) -> bool:
    """Whether the tracked run may be moved there. Once it has been moved, it stays."""
    decision, diversion = test.fleets.get(key), test.diversions.get(key)
    if decision is None or decision.chosen or name_of(decision) == fallback.name:
        return False
    return diversion is None or diversion.target != name_of(decision)


def unhealthy_labels(
    workflow: str, transfer: Transfer, moves: Iterable[Move], health: Health, now: float
) -> list[str]:
    """Those that the fallback would spare it. Earlier moves tell of pools that no file shows."""
    needed = set(transfer.needs.labels)
    for move in moves:
        if (move.workflow, move.source) == (workflow, transfer.needs.source):
            needed.update(move.unshown)
    pools = sorted(filter(transfer.changes, needed & health.labels(now, "starved", "recovering")))
    return [] if transfer.replacements(pools) & health.labels(now, "starved") else pools


def route(
    labels: Sequence[str],
    needs: Needs,
    health: Health,
    policy: FailoverConfig,
    now: float,
    *,
    draw: float,
    may_probe: bool,
) -> Diversion | tuple[str, ...]:
    """For a run that needs unhealthy labels: where it goes, or the starved ones that it probes."""
    admitted = min(health.outages[label].admitted(now, policy.probe_percent) for label in labels)
    starved = tuple(label for label in labels if label in health.labels(now, "starved"))
    if (may_probe or not starved) and draw < admitted:
        return starved
    if starved:
        return Diversion(needs.source, needs.target, starved, "starved")
    return Diversion(needs.source, needs.target, tuple(labels), "recovering")


def stuck_runs(
    tracked_runs: Iterable[TrackedRun], test: HeadTest, health: Health, now: float
) -> Iterator[Stuck]:
    for tracked in tracked_runs:
        decision, sent = test.fleets.get(tracked.key), test.dispatches.get(tracked.key)
        if tracked.run is None or decision is None or tracked.cancelled_by:
            continue
        if sent is not None and (not sent.uses_fleet or on_other_fleet(sent, decision)):
            continue
        needs, waiting = test.needs.get(tracked.key), dict[str, float]()
        for job in starved_jobs(tracked, needs, health, now):
            pool, since = job_pool(job, needs), job.created_at or now
            if not is_routing_job(job.name):  # its runner is the same on every fleet
                waiting[pool] = min(since, waiting.get(pool, since))
        if waiting:
            yield Stuck(tracked, tracked.run.id, waiting, bool(test.probes_of(tracked.key)))


def move_at(stuck: Stuck, health: Health, policy: FailoverConfig) -> float:
    """When the run has waited long enough to be moved."""
    patience = policy.queued_over if stuck.is_probe else min(policy.queued_over, _LAST_CHANCE)
    # With failover off, or a shorter limit, a label was called starved sooner.
    stalled = min(health.outages[label].since for label in stuck.waiting)
    return max(min(stuck.waiting.values()) + patience, stalled + policy.queued_over)


def why_it_stays(pools: Collection[str], transfer: Transfer, starved: set[str]) -> str:
    """In Markdown, why a move would not free a run. Empty if it would."""
    if fixed := sorted(pool for pool in pools if not transfer.changes(pool)):
        return f"it would need {listing(fixed)} there too"
    if others := sorted(transfer.replacements(pools) & starved):
        return f"no runner picks up {listing(others)} either"
    return ""


def stuck_warning(
    stuck: Stuck,
    test: HeadTest,
    fallback: Fleet | None,
    named: Callable[[str], Fleet],
    starved: set[str],
) -> str:
    """In Markdown, why a stuck run is still where it is. Empty if it is about to move."""
    decision, needs = test.fleets[stuck.tracked.key], test.needs.get(stuck.tracked.key)
    if fallback is None or name_of(decision) == fallback.name:
        return ""
    stays = f"{code(stuck.tracked.workflow)} is not moved to {fleet_text(fallback.name)}"
    if decision.chosen:
        return (
            f"{stays}, because its fleet was chosen by a label or a command. "
            "Remove the label, or comment `/ci runners auto`, to let it move."
        )
    if needs is None:
        return ""
    cause = why_it_stays(stuck.waiting, Transfer(needs, named(needs.source), fallback), starved)
    return cause and f"{stays}: {cause}."
