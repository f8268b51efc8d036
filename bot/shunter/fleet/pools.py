"""A pool is the runners that a job may land on. Its name lists their labels and their group."""

import re
from collections.abc import Iterable

from shunter.runners import Runner
from shunter.runners.tables import GROUP

_SEPARATOR = ", "
_SHORTEST_RUN_ID = 1000  # a smaller number in a label is more likely a size or a version


def pool_of(labels: Iterable[str], group: str | None = None, run_id: int = 0) -> str:
    """GitHub ignores order and letter case. Empty if nothing is known of the runner.

    Autoscalers have jobs put the run's id in a label, often with the attempt or a job's index
    behind it. All such jobs wait for the same machines, so those numbers become `*`.
    """
    parts = {label.lower() for label in labels}
    if run_id >= _SHORTEST_RUN_ID and any(str(run_id) in part for part in parts):
        numbers = re.compile(rf"(?<![0-9]){run_id}[0-9]*(?:[-_.][0-9]+(?![0-9a-z]))*")
        parts = {numbers.sub("*", part) for part in parts}
    if group:
        parts.add(GROUP + group.lower())
    return _SEPARATOR.join(sorted(parts))


def pool_for(runner: Runner) -> str:
    return pool_of(runner.labels, runner.group)


def runner_in(pool: str) -> Runner:
    """What to ask for, to get a runner of the pool."""
    parts = pool.split(_SEPARATOR) if pool else []
    group = next((part.removeprefix(GROUP) for part in parts if part.startswith(GROUP)), "")
    return Runner(tuple(part for part in parts if not part.startswith(GROUP)), group)


def in_group(pool: str, group: str) -> str:
    return pool_of(runner_in(pool).labels, group) if group else pool
