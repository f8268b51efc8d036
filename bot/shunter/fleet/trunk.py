"""The fleet for runs on branches and tags, which have no labels and no author."""

from collections.abc import Iterable
from dataclasses import replace

from shunter.config import RunnersConfig
from shunter.fleet.fleets import Fleet, all_prefixes, owner_of
from shunter.fleet.health import Health
from shunter.fleet.report import Move
from shunter.runners import Naming, Rollout


def naming_for(runners: RunnersConfig, branch: str, default_branch: str) -> Naming:
    """The default branch is an exception branch, whether or not the config lists it."""
    if branch != default_branch:
        return runners.naming
    return replace(runners.naming, exception_branches=("*",))


def after_failover(
    fleet: Fleet,
    fallback: Fleet,
    runners: RunnersConfig,
    rollout: Rollout,
    health: Health,
    moves: Iterable[Move],
    now: float,
) -> Fleet:
    """One answer for all runs. It cannot probe, so it returns once recovery is complete."""
    prefixes = all_prefixes(runners, (each.name for each in rollout.experiments))
    # Only a move shows the pools of a fleet whose names follow no rule.
    moved_to = {
        pool: move.replacements
        for move in moves
        if (move.source, move.target) == (fleet.name, fallback.name)
        for pool in move.labels
    }
    starved = health.labels(now, "starved")
    for pool in health.labels(now, "starved", "recovering"):
        others = set(moved_to.get(pool) or fleet.counterparts(pool, fallback))
        named = pool in fleet.table_pools or owner_of(pool, prefixes, {}) == fleet.prefix
        # Any pull request can ask for a label that never existed.
        known = named and health.outages[pool].proven and pool not in others
        if (known or pool in moved_to) and (others == {pool} or others - starved):
            return fallback
    return fleet
