"""What the `CI` check says about fleets. It names one only where a job shows that it was used."""

from collections.abc import Callable, Iterable, Sequence

from shunter.ci.rules.fleets import fleet_text, name_of, on_other_fleet
from shunter.ci.rules.trust import approval_command
from shunter.ci.state import HeadTest
from shunter.fleet.fleets import Fleet
from shunter.fleet.pools import pool_for, pool_of
from shunter.fleet.routing import is_routing_job
from shunter.markdown import code, listing, text
from shunter.results.tracked import TrackedRun

_SHOWN_ROWS = 3


def fleet_lines(
    tracked_runs: Iterable[TrackedRun], test: HeadTest, named: Callable[[str], Fleet]
) -> list[str]:
    """One line for each set of workflows of which the same is to be said."""
    groups: dict[str, list[str]] = {}
    for tracked in tracked_runs:
        if tracked.key in test.fleets:
            for sentence in _sentences(tracked, test, named):
                groups.setdefault(sentence, []).append(tracked.workflow)
    return [f"{listing(names, 30)} {sentence}" for sentence, names in groups.items()]


def unapproved_line(head: str) -> str:
    return (
        "Routed workflows get the default runners until this commit is approved: "
        f"{approval_command(head)}."
    )


def _sentences(tracked: TrackedRun, test: HeadTest, named: Callable[[str], Fleet]) -> list[str]:
    decision, sent = test.fleets[tracked.key], test.dispatches.get(tracked.key)
    fleet, pools = named(name_of(decision)), _pools(tracked)
    reasons = " ".join(map(text, decision.reasons))
    own = ["picks its own runners."]
    if sent is not None and sent.sends and not sent.uses_fleet:
        return own
    if sent is not None and on_other_fleet(sent, decision):
        before = _used(named(sent.fleet), pools)
        return [f"ran on {fleet_text(before.name)}. A retry would use {fleet_text(fleet.name)}."]
    used = _used(fleet, pools)
    for earlier in map(named, reversed(test.rerouted.get(tracked.key, ()))):
        if (before := _used(earlier, pools)).name and (not used.name or before.name != used.name):
            return [f"ran on {fleet_text(before.name)}, which had been chosen when it began."]
    if used.name or not fleet.name:
        sentences = [f"on {fleet_text(used.name)}{_rows(used, pools)}: {reasons}"]
    elif tracked.finished:
        return own if sent else ["ran on its own runners."]
    else:
        sentences = [f"is offered {fleet_text(fleet.name)}: {reasons}"]
    if probes := test.probes_of(tracked.key):
        sentences.append(
            f"is one of the few runs sent to find out whether {listing(list(probes))} has "
            "runners again. If not, it is moved."
        )
    return sentences


def _pools(tracked: TrackedRun) -> list[str]:
    """A job that has started tells its runner's group, whether or not it asked for that."""
    jobs = [job for job in tracked.jobs if not is_routing_job(job.name)]
    asked = {(job.labels, group, job.run_id) for job in jobs for group in ("", job.runner_group)}
    return [pool_of(*each) for each in asked]


def _used(fleet: Fleet, pools: Sequence[str]) -> Fleet:
    """The fleet without the prefix or the table, if no job shows it."""
    prefix = fleet.prefix if any(map(Fleet(fleet.prefix).has, pools)) else ""
    if fleet.table_pools.isdisjoint(pools):
        return Fleet(prefix)
    return Fleet(prefix, fleet.table_name, fleet.table)


def _rows(fleet: Fleet, pools: Sequence[str]) -> str:
    rows = [
        f"{code(pool_for(new))} for {code(pool_for(old))}"
        for old, new in fleet.table.rows
        if pool_for(new) in pools and old.key != new.key
    ]
    more = f" and {len(rows) - _SHOWN_ROWS} more" if len(rows) > _SHOWN_ROWS else ""
    return f" ({', '.join(rows[:_SHOWN_ROWS])}{more})" if rows else ""
