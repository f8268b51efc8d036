"""Keeping a change's runs off runner labels that nothing picks up."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from shunter.ci.rules.fleets import experiments_of, fleet_name, on_other_fleet
from shunter.ci.rules.tracking import starved_jobs
from shunter.ci.state import Diversion, HeadTest
from shunter.config import FailoverConfig, RunnersConfig, WorkflowConfig
from shunter.durations import MINUTE
from shunter.fleet.health import Health
from shunter.fleet.labels import fallback_of, label_of
from shunter.fleet.needs import Needs
from shunter.fleet.report import Move
from shunter.markdown import code, listing
from shunter.results.tracked import TrackedRun

# A job that joins a starved queue gets this long to show that the runners are back.
_LAST_CHANCE = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class Stuck:
    """A run of ours with jobs that are queued on starved labels."""

    tracked: TrackedRun
    run_id: int
    waiting: dict[str, float]  # since when, by label
    is_probe: bool


def fallback_for(
    workflow: str, listed: WorkflowConfig, test: HeadTest, runners: RunnersConfig
) -> str | None:
    """The prefix that the workflow may be moved to. Once it is there, there is none."""
    fallback, decision = fallback_of(runners), test.fleets.get(workflow)
    if fallback is None or decision is None or decision.chosen or decision.label_type == fallback:
        return None
    diversion = test.diversions.get(workflow)
    if diversion is not None and diversion.target == decision.label_type:
        return None
    ruled_out = any(
        name in listed.opt_out_experiments
        or name not in (listed.eligible_experiments or (name,))
        or any(choice.refuses(name) for choice in test.choices)
        for name in (*experiments_of(test), runners.naming.fleet, *listed.opt_out_experiments)
        if runners.naming.prefix([name], runners.canary) == fallback
    )
    return None if ruled_out else fallback


def unhealthy_labels(
    workflow: str, needs: Needs, moves: Iterable[Move], health: Health, now: float
) -> list[str]:
    """Those that the fallback would spare it. Earlier moves tell of labels that no file shows."""
    needed = set(needs.labels)
    for move in moves:
        if (move.workflow, move.source) == (workflow, needs.source):
            needed.update(move.unshown)
    labels = sorted(filter(needs.changes, needed & health.labels(now, "starved", "recovering")))
    return [] if needs.replacements(labels) & health.labels(now, "starved") else labels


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
        dispatch = test.dispatches.get(tracked.key)
        if tracked.run is None or dispatch is None or tracked.cancelled_by:
            continue
        waiting: dict[str, float] = {}
        for job in starved_jobs(tracked, health, now):
            label, since = label_of(job.labels), job.created_at or now
            waiting[label] = min(since, waiting.get(label, since))
        moving = on_other_fleet(dispatch, test.fleets.get(tracked.key))
        if waiting and dispatch.uses_fleet and not moving:
            yield Stuck(tracked, tracked.run.id, waiting, bool(dispatch.probes))


def move_at(stuck: Stuck, health: Health, policy: FailoverConfig) -> float:
    """When the run has waited long enough to be moved."""
    patience = policy.queued_over if stuck.is_probe else min(policy.queued_over, _LAST_CHANCE)
    # With failover off, or a shorter limit, a label was called starved sooner.
    stalled = min(health.outages[label].since for label in stuck.waiting)
    return max(min(stuck.waiting.values()) + patience, stalled + policy.queued_over)


def why_it_stays(labels: Collection[str], needs: Needs, starved: set[str]) -> str:
    """In Markdown, why a move would not free a run. Empty if it would."""
    if fixed := sorted(label for label in labels if not needs.changes(label)):
        return f"it would need {listing(fixed)} there too"
    if others := sorted(needs.replacements(labels) & starved):
        return f"no runner picks up {listing(others)} either"
    return ""


def stuck_warning(stuck: Stuck, test: HeadTest, fallback: str | None, starved: set[str]) -> str:
    """In Markdown, why a stuck run is still where it is. Empty if it is about to move."""
    workflow = stuck.tracked.workflow
    decision, needs = test.fleets.get(workflow), test.needs.get(workflow)
    if fallback is None or decision is None or decision.label_type == fallback:
        return ""
    stays = f"{code(workflow)} is not moved to {fleet_name(fallback)}"
    if decision.chosen:
        return (
            f"{stays}, because its fleet was chosen by a label or a command. "
            "Remove the label, or comment `/ci runners auto`, to let it move."
        )
    cause = why_it_stays(stuck.waiting, needs, starved) if needs else ""
    return cause and f"{stays}: {cause}."
