"""Wires a checkout's workflows to the fleets, and keeps the edits that pass the proof."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shunter.config import Config
from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT
from shunter.migrate.repository import Reach
from shunter.migrate.routing import FilePlan, plan_routing
from shunter.migrate.routing_edits import routed
from shunter.migrate.routing_proof import file_faults, run_faults
from shunter.migrate.routing_workflow import JOB_ID, PATH, routing_workflow
from shunter.migrate.runs_on import Shapes, unwired, wired
from shunter.migrate.sources import Source
from shunter.migrate.text.emit import flow_text
from shunter.migrate.triggers import check_input_count
from shunter.problems import InputError, Problem
from shunter.runners import Runner
from shunter.workflows import parse_workflow

_IF_SENT = f"github.event.inputs.{RUN_INPUT} && "


@dataclass(slots=True)
class Wired:
    """`refused` has the workflows that stay as they were, each with the reason."""

    files: dict[str, Source] = field(default_factory=dict)
    refused: dict[str, Problem] = field(default_factory=dict)


def wire(
    reaches: Mapping[str, Reach],
    chosen: Collection[str],
    dispatched: Collection[str],
    config: Config,
    rollout_issue: str,
    max_inputs: int,
) -> Wired:
    """`chosen` are the workflows to wire. The others must not notice."""
    sources = {path: s for reach in reaches.values() for path, s in reach.sources.items()}
    result = Wired()
    while True:
        roots = {path: reaches[path] for path in chosen if path not in result.refused}
        plans = plan_routing(roots, dispatched, config, rollout_issue)
        for path in result.refused:
            plans.pop(path, None)
        faults: dict[str, Problem] = {}
        result.files = {}
        for path, plan in plans.items():
            try:
                new = _edited(sources[path], plan, sources, max_inputs)
            except InputError as error:
                faults[path] = replace(error.problems[0], file=path)
            else:
                result.files |= {path: new} if new is not sources[path] else {}
        for path, reach in reaches.items() if not faults else ():
            after = reach.with_sources(result.files)
            found = () if after is reach else run_faults(reach, after, config, path in dispatched)
            if fault := next(iter(found), None):
                faults |= {used: fault for used in reach.sources if used in result.files}
        if not faults:
            return result
        for path, reach in roots.items():
            if fault := next((faults[used] for used in reach.sources if used in faults), None):
                result.refused[path] = fault


def _edited(source: Source, plan: FilePlan, files: Mapping[str, Source], limit: int) -> Source:
    if plan == FilePlan() and "runners" not in source.text:
        return source
    new = routed(source, plan, files)
    if new is not source:
        assert new.workflow is not None
        check_input_count(new.workflow, limit)
        if fault := next(file_faults(source, new), None):
            raise InputError(fault)
    return new


def routing_file(old: str | None, prefix: str, runner: str | None, in_dispatches: bool) -> str:
    """The text of the routing workflow. Without `runner`, it stays on the one that it has.

    `in_dispatches` says that dispatched runs have the job too. There it moves with the others,
    or it would hold them up on a starved fleet.
    """
    runs_on: object = runner and Runner.from_key(runner).runs_on
    if not runs_on and old:
        with suppress(InputError, KeyError):
            runs_on = unwired(
                parse_workflow(old.replace(_IF_SENT, ""), PATH).jobs[JOB_ID]["runs-on"]
            )
    runs_on = runs_on or "ubuntu-latest"
    if in_dispatches:
        runs_on = wired(runs_on, f"{_IF_SENT}github.event.inputs.{RUNNERS_INPUT}", Shapes())
    text = routing_workflow(prefix, flow_text(runs_on, in_flow=False))
    return text.replace("\n", "\r\n") if old and "\r\n" in old else text
