"""Shows that wiring a workflow to the fleets changes its runners by the tables, and nothing else.

Like the proof of a conversion, it reads the edited text anew.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shunter.config import Config
from shunter.config.inputs import RUNNERS_INPUT
from shunter.migrate.flow import reads
from shunter.migrate.proof import all_gates, changed_paths
from shunter.migrate.repository import Reach
from shunter.migrate.routing_workflow import JOB_ID
from shunter.migrate.runs_on import SPARE_INPUT, is_wiring
from shunter.migrate.sources import Source
from shunter.migrate.text import Path
from shunter.problems import InputError, Problem
from shunter.runners import Table
from shunter.validate.fleets import jobs_with_table, runner_of
from shunter.workflows import ExpressionError, Job, jobs
from shunter.workflows.calls import called_workflows, passed_inputs
from shunter.workflows.expressions import Unknown
from shunter.workflows.workflow import needed_ids

_OUR_INPUTS = {RUNNERS_INPUT, SPARE_INPUT}
_CONTEXTS = ("github", "inputs", "vars", "needs", "matrix", "strategy")
_BY_HAND = "Wire it by hand, as docs/runners.md shows."


def file_faults(old: Source, new: Source) -> Iterator[Problem]:
    for path in changed_paths(old.raw, new.raw, lambda path: _may_change(old, new, path)):
        yield Problem(old.path, None, f"`{'.'.join(map(str, path))}` would change.", _BY_HAND)
    if _triggers(old) != _triggers(new):
        yield Problem(old.path, old.raw.line_of("on"), "Its triggers would change.", _BY_HAND)
    unknown = {name: Unknown(name) for name in _CONTEXTS}
    gates = all_gates(old, unknown), all_gates(new, unknown)
    for job_id, job in old.jobs.items():
        if job_id != JOB_ID and job_id in new.jobs:
            was, now = (
                (gate[job_id.lower()], *_job_facts(source, job_id, old))
                for gate, source in zip(gates, (old, new), strict=True)
            )
            if was != now:
                cause = f"`{job_id}` would run otherwise, even with no fleet on."
                yield Problem(old.path, job.line, cause, _BY_HAND)


def run_faults(before: Reach, after: Reach, config: Config, dispatched: bool) -> Iterator[Problem]:
    """Each job must stay as it is, or move to just where a table says."""
    prefix = config.runners.naming.default_prefix

    def expanded(reach: Reach, table: Table, dispatched: bool) -> dict[str, Job]:
        run = jobs_with_table(reach.workflow, reach.load, table, prefix, dispatched=dispatched)
        return {job.key: job for job in run}

    try:
        called_workflows(after.workflow, after.load)
    except InputError as error:
        yield from error.problems
    try:
        old = expanded(before, Table(), dispatched) if config.runners.fleets else None
    except InputError:
        old = None
    if old is None:
        return  # comparing the files has shown all that can be shown
    for table in (Table(), *config.runners.fleets.values()):
        for is_dispatched in {False, dispatched}:
            try:
                new = expanded(after, table, is_dispatched)
            except InputError as error:
                yield from error.problems
                return
            for key in old.keys() | new.keys():
                if not _agrees(old.get(key), new.get(key), table):
                    job = old.get(key) or new[key]
                    yield Problem(job.path, None, f"The job `{job.name}` would change.", _BY_HAND)


def _agrees(was: Job | None, now: Job | None, table: Table) -> bool:
    if was is None or now is None or (was.name, bool(was.error)) != (now.name, bool(now.error)):
        return False
    runner = runner_of(was)
    # One that only a run knows was compared by samples.
    return "${{" in str(runner) or runner_of(now) in (runner, table.get(runner))


def _may_change(old: Source, new: Source, path: Path) -> bool:
    """These are compared for what they mean."""
    match path:
        case ("on",) | ("jobs", _, "needs" | "runs-on" | "with"):
            return True
        case ("jobs", str(job_id)):
            return job_id == JOB_ID and job_id in old.determinators | new.determinators
        case ("jobs", str(job_id), "uses" | "permissions" | "secrets"):
            return job_id.lower() in old.determinators.keys() & new.determinators.keys()
    return False


def _triggers(source: Source) -> object:
    workflow = source.workflow
    assert workflow is not None
    inputs = [
        {replace(spec, line=None) for name, spec in declared.items() if name not in _OUR_INPUTS}
        for declared in (workflow.dispatch_inputs or {}, workflow.call_inputs or {})
    ]
    others = [source.at(("on", *path)) for path in (("workflow_call", "secrets"), ("schedule",))]
    return workflow.triggers, inputs, workflow.call_outputs, others


def _job_facts(source: Source, job_id: str, old: Source) -> tuple[object, ...]:
    """What it waits for, what it passes on, and where it runs with no table."""
    job = source.jobs[job_id]
    passed = {
        name: value
        for name, value in passed_inputs(job).items()
        if not is_wiring(("jobs", job_id, "with", name)) and job_id.lower() not in old.determinators
    }
    runners: list[object] = []
    for samples in _samples(old, job_id) if "runs-on" in job else ():
        try:
            runners.append(jobs.runner_of(job, samples))
        except ExpressionError:
            runners.append(None)
    return set(needed_ids(job)) - {JOB_ID}, passed, runners


def _samples(source: Source, job_id: str) -> Iterator[dict[str, Any]]:
    """Contexts in which all that a `runs-on` reads is empty, or has a value of its own."""
    yield {name: {} for name in _CONTEXTS}
    contexts: dict[str, Any] = {name: {} for name in _CONTEXTS}
    sites = source.sites_under(("jobs", job_id, "runs-on"))
    found = (read for site in sites for e in site.template.expressions for read in reads(e.tree))
    # Digits, so that `fromJSON` can read them. The longest come first, and make the objects.
    for number, (*owners, name) in enumerate(sorted(found, key=len, reverse=True), 100):
        owner = contexts
        for key in owners:
            owner = owner.setdefault(key, {})
        if name not in _OUR_INPUTS:
            owner.setdefault(name, str(number))
    yield contexts
