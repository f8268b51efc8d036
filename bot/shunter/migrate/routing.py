"""Decides which jobs look their runner up, and how the fleet's table gets to each file."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from shunter.config import Config
from shunter.config.inputs import RUNNERS_INPUT
from shunter.migrate.fleet import can_drop_in
from shunter.migrate.repository import Reach
from shunter.migrate.runs_on import Shapes, is_wired, may_move, unwired
from shunter.migrate.scenarios import OUR_MARK
from shunter.migrate.sources import Source, is_router
from shunter.problems import InputError
from shunter.runners import Runner, Table
from shunter.validate.fleets import (
    all_rows,
    is_worth_routing,
    jobs_with_table,
    runner_of,
    runs_on_push,
)
from shunter.workflows import ExpressionError, jobs
from shunter.workflows.calls import is_determinator, local_callee
from shunter.workflows.expressions import Unknown
from shunter.yamldoc import YamlMap

_NOTHING_KNOWN = {
    name: Unknown(name) for name in ("github", "inputs", "vars", "needs", "matrix", "strategy")
}


@dataclass(slots=True)
class FilePlan:
    """`jobs` look their runner up, and `calls` hand the table on. The flags say whence it comes."""

    jobs: dict[str, Shapes] = field(default_factory=dict)
    calls: set[str] = field(default_factory=set)
    drop_ins: set[str] = field(default_factory=set)
    is_dispatched: bool = False
    is_called: bool = False
    is_routed: bool = False


def plan_routing(
    roots: Mapping[str, Reach], dispatched: Collection[str], config: Config, rollout_issue: str
) -> dict[str, FilePlan]:
    """A plan for each workflow file that `roots` use. An empty one takes its wiring away."""
    table = all_rows(config)
    plans: dict[str, FilePlan] = {}
    for path, reach in roots.items():
        sources = [source for source in reach.sources.values() if source.workflow]
        for source in sources:
            plans.setdefault(source.path, FilePlan())
        is_dispatched = path in dispatched
        is_routed = _is_routed(reach.top, is_dispatched, config)
        # Its callers may be in other repositories.
        is_called = reach.top.is_shared and _is_wired_by_hand(reach.top)
        if not (is_dispatched or is_routed or is_called):
            continue
        for source in sources if is_routed and not is_dispatched else ():
            plans[source.path].drop_ins |= {
                job_id
                for job_id, job in source.jobs.items()
                if is_determinator(job) and can_drop_in(source, job_id, rollout_issue)
            }
        movable = dict(_movable_jobs(reach, table, config))
        if _supply(reach, reach.top, movable, plans, {}):
            plans[path].is_dispatched, plans[path].is_routed = is_dispatched, is_routed
            plans[path].is_called |= is_called
    return plans


def _is_wired_by_hand(source: Source) -> bool:
    declared = source.at(("on", "workflow_call", "inputs", RUNNERS_INPUT))
    is_read = any(is_wired(job.get("runs-on")) for job in source.jobs.values())
    return is_read and declared is not None and OUR_MARK not in source.text


def _is_routed(source: Source, is_dispatched: bool, config: Config) -> bool:
    workflow = source.workflow
    assert workflow is not None
    if not is_dispatched:
        has_job = any(map(is_router, source.jobs.values())) and not source.is_shared
        return has_job or is_worth_routing(workflow)
    # Its dispatched runs would pay for the job too, and no label can move a run on trunk.
    runners = config.runners
    moves_trunk = runners.rollout or runners.inline.experiments or runners.failover
    is_on_trunk = runs_on_push(workflow) or {"schedule", "merge_group"} & workflow.triggers.keys()
    return bool(moves_trunk and is_on_trunk)


def _supply(
    reach: Reach,
    source: Source,
    movable: Mapping[tuple[str, str], Shapes],
    plans: dict[str, FilePlan],
    needs_table: dict[str, bool],
) -> bool:
    """Plans one file and those that it calls, and says whether it needs the table."""
    plan, needs_table[source.path] = plans[source.path], False
    for job_id, job in source.jobs.items():
        if shapes := movable.get((source.path, job_id)):
            plan.jobs[job_id] = shapes | plan.jobs.get(job_id, shapes)
            needs_table[source.path] = True
        elif callee := reach.sources.get(local_callee(job) or ""):
            if callee.path not in needs_table:
                _supply(reach, callee, movable, plans, needs_table)
            if needs_table[callee.path]:
                plans[callee.path].is_called = needs_table[source.path] = True
                plan.calls.add(job_id)
    return needs_table[source.path]


def _movable_jobs(
    reach: Reach, table: Table, config: Config
) -> Iterator[tuple[tuple[str, str], Shapes]]:
    found: dict[tuple[str, int], list[Runner]] = {}
    with suppress(InputError):  # then each job goes by its own text
        prefix = config.runners.naming.default_prefix
        run = jobs_with_table(reach.workflow, reach.load, Table(), prefix, dispatched=False)
        for each in run if table.rows else ():
            found.setdefault((each.path, each.line), []).append(runner_of(each))
    for source in reach.sources.values():
        for job_id, job in source.jobs.items():
            if "runs-on" not in job:
                continue
            runs_on = unwired(job["runs-on"])
            line = source.raw["jobs"].line_of(job_id)
            runners = found.get((source.path, line)) or _as_written(runs_on)
            is_kept = is_wired(runs_on)  # by hand, in a form that cannot be taken back
            if is_kept or may_move(runs_on, runners, table):
                groups = [runner for runner in runners if runner.group]
                labels = any(runner.labels for runner in groups)
                shapes = Shapes(_may_be_list(job, runs_on), bool(groups), labels)
                yield (source.path, job_id), shapes


def _as_written(runs_on: object) -> list[Runner]:
    job = YamlMap()
    job["runs-on"] = runs_on
    try:
        labels, group = jobs.runner_of(job, _NOTHING_KNOWN)
    except ExpressionError:
        return []
    return [Runner(labels, group or "")]


def _may_be_list(job: YamlMap, runs_on: object) -> bool:
    """Inputs and outputs are strings. Only `fromJSON` and a matrix give anything else."""
    text = str(runs_on).lower()
    names = re.findall(r"\bmatrix(?:\.|\[')((?:[\w-]+\.)*[\w-]+)", text)
    strategy = job.get("strategy")
    matrix = strategy.get("matrix") if isinstance(strategy, dict) else strategy
    return "fromjson" in text or any(_holds_list(matrix, name.split(".")) for name in names)


def _holds_list(matrix: object, keys: list[str]) -> bool:
    if not isinstance(matrix, dict):
        return matrix is not None
    first, *rest = keys
    included = matrix.get("include") or []
    values = [value for axis in _values_of([matrix], first) for value in _items(axis)]
    values += _values_of(_items(included), first)
    for key in rest:
        values = _values_of(values, key)
    return any(isinstance(value, list) or _is_open(value) for value in values)


def _items(value: object) -> list[object]:
    return list(value) if isinstance(value, list) else [value]


def _values_of(owners: list[object], name: str) -> list[object]:
    values: list[object] = [owner for owner in owners if _is_open(owner)]
    for owner in owners:
        if isinstance(owner, dict):
            values += (value for key, value in owner.items() if key.lower() == name)
    return values


def _is_open(value: object) -> bool:
    return isinstance(value, str) and "fromjson" in value.lower()
