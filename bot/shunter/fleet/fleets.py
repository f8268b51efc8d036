"""A fleet, and the pools that belong to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from shunter.config import RunnersConfig
from shunter.fleet.pools import pool_for, runner_in
from shunter.runners import Runner, Table

JOINER = "+"  # neither a prefix nor an experiment's name can hold it


@dataclass(frozen=True, slots=True)
class Fleet:
    """Jobs put `prefix` before their label, and then look the result up in `table`."""

    prefix: str = ""
    table_name: str = ""
    table: Table = Table()  # noqa: RUF009 (frozen)

    @classmethod
    def named(cls, name: str, tables: Mapping[str, Table]) -> "Fleet":
        """A table that the config no longer has replaces nothing."""
        prefix, joiner, table_name = name.partition(JOINER)
        if not joiner and name in tables:
            prefix, table_name = "", name
        return cls(prefix, table_name, tables.get(table_name, Table()))

    @property
    def name(self) -> str:
        return fleet_name(self.prefix, self.table_name)

    @property
    def outputs(self) -> dict[str, str]:
        """What a workflow is told, as inputs or by the routing job."""
        return {"label-type": self.prefix, "runners": self.table.as_json()}

    @property
    def table_pools(self) -> set[str]:
        return {pool_for(new) for old, new in self.table.rows if old.key != new.key}

    def has(self, pool: str) -> bool:
        """Whether the pool's name shows that it is this fleet's. None shows the default fleet."""
        return pool in self.table_pools or _carries(pool, self.prefix)

    def counterparts(self, pool: str, target: "Fleet") -> tuple[str, ...]:
        """The pools that take the place of one of ours on `target`, as far as names tell."""
        asked = [old for old, new in self.table.rows if pool_for(new) == pool] or [runner_in(pool)]
        moved = (_with_prefix(runner, self.prefix, target.prefix) for runner in asked)
        return tuple(sorted({pool_for(target.table.get(each) or each) for each in moved}))


def fleet_name(prefix: str, table: str) -> str:
    """How a fleet is stored and shown: `lf.`, `big` or `lf.+big`. The default one is empty."""
    return JOINER.join(filter(None, (prefix, table)))


def default_fleet(runners: RunnersConfig) -> Fleet:
    return Fleet(runners.naming.default_prefix)


def fallback_fleet(runners: RunnersConfig) -> Fleet | None:
    """Where failover moves runs to, or None if failover is off."""
    if runners.failover is None:
        return None
    name = runners.failover.fallback
    if name is None:
        return default_fleet(runners)
    if name in runners.fleets:
        return Fleet(runners.naming.default_prefix, name, runners.fleets[name])
    return Fleet(name)


def all_prefixes(runners: RunnersConfig, experiments: Iterable[str]) -> set[str]:
    """Every prefix that the determinator or failover can give."""
    naming, canary = runners.naming, runners.canary
    prefixes = {naming.prefix(()), naming.prefix([naming.fleet], canary)}
    for name in experiments:
        prefixes |= {naming.prefix([name], canary), naming.prefix([naming.fleet, name], canary)}
    return prefixes | {(fallback_fleet(runners) or default_fleet(runners)).prefix}


def table_owners(runners: RunnersConfig) -> dict[str, str]:
    """The name of the table that gives each pool. Of several, the first in the config."""
    fleets = [Fleet.named(name, runners.fleets) for name in runners.fleets]
    return {pool: fleet.name for fleet in reversed(fleets) for pool in sorted(fleet.table_pools)}


def owner_of(pool: str, prefixes: Iterable[str], tables: Mapping[str, str]) -> str:
    """The name of the pool's fleet: a table that gives it, or the longest prefix that it has."""
    carried = (prefix for prefix in prefixes if _carries(pool, prefix))
    return tables.get(pool) or max(carried, key=len, default="")


def _carries(pool: str, prefix: str) -> bool:
    runner = runner_in(pool)
    names = (*runner.labels, runner.group)
    return bool(prefix) and any(name.startswith(prefix.lower()) for name in names)


def _with_prefix(runner: Runner, old: str, new: str) -> Runner:
    """A name with no prefix stays, as nothing says that it takes one."""

    def swap(name: str) -> str:
        return new + name[len(old) :] if old and name.lower().startswith(old.lower()) else name

    return Runner(tuple(map(swap, runner.labels)), swap(runner.group))
