"""Jobs that a fleet's table names, and that do not look their runner up in it."""

from collections.abc import Iterator, Mapping

from shunter.budget import spend
from shunter.config import Config
from shunter.config.inputs import RUNNERS_INPUT
from shunter.config.shapes import quote
from shunter.fleet.routing import is_routing_job
from shunter.problems import InputError, Problem
from shunter.runners import Runner, Table
from shunter.workflows import Filters, Job, Workflow, expand
from shunter.workflows.calls import (
    Loader,
    called_workflows,
    is_determinator,
    local_callee,
    passed_inputs,
)
from shunter.workflows.expressions import Partial

# Other events start bots and releases. They come too often, or matter too little, for a first job.
_TESTING_EVENTS = (
    "pull_request",
    "pull_request_target",
    "merge_group",
    "schedule",
    "workflow_dispatch",
    "workflow_run",
)
_MOVED = Runner(("on-another-fleet",))


def is_worth_routing(workflow: Workflow) -> bool:
    """Whether GitHub starts it for a pull request or on a branch."""
    return runs_on_push(workflow) or any(event in workflow.triggers for event in _TESTING_EVENTS)


def runs_on_push(workflow: Workflow) -> bool:
    push = workflow.triggers.get("push")
    return push is not None and (bool(push.branches or push.branches_ignore) or _has_no_tags(push))


def _has_no_tags(push: Filters) -> bool:
    return push.tags is None and push.tags_ignore is None


def all_rows(config: Config) -> Table:
    """One table that moves whatever any fleet moves."""
    spend(20 * sum(len(table.rows) for table in config.runners.fleets.values()))
    rows = {old.key: old for table in config.runners.fleets.values() for old, _ in table.rows}
    return Table(tuple((old, _MOVED) for old in rows.values()))


def runner_of(job: Job) -> Runner:
    return Runner(job.runner, job.runner_group or "")


def jobs_with_table(
    workflow: Workflow, load: Loader, table: Table, prefix: str, *, dispatched: bool
) -> list[Job]:
    """The jobs that may run for any event, if Shunter answers with this table and this prefix.

    Raises `InputError` if the run would not start.
    """
    text = table.as_json()
    spend(4 * len(text))
    answer = {"label-type": prefix, RUNNERS_INPUT: text}
    declared = {name.lower() for name in workflow.dispatch_inputs or ()} if dispatched else ()
    sent = {name: value if name in declared else "" for name, value in answer.items()}
    inputs = Partial("inputs", sent | {"shunter-runners": ""})
    event = Partial("github.event", {"inputs": inputs})
    routed: Mapping[str, object] = answer | {RUNNERS_INPUT: "{}"} if dispatched else answer
    run = expand(
        workflow,
        github=Partial("github", {"event": event}),
        inputs=inputs,
        load=load,
        vars=Partial("vars"),
        determinator=lambda _: prefix,
        outputs_of=lambda job, _: routed if is_routing_job(job.name) else None,
    )
    working = (job for job in run.jobs if not job.is_determinator and not is_routing_job(job.name))
    return [job for job in working if not job.skipped]


def unmoved_jobs(workflow: Workflow, config: Config, load: Loader) -> Iterator[Problem]:
    """One warning for a workflow, at its first such job."""
    is_listed = workflow.file in config.workflows
    if not config.runners.fleets or not (is_listed or is_worth_routing(workflow)):
        return
    table, prefix = all_rows(config), config.runners.naming.default_prefix
    try:
        jobs = jobs_with_table(workflow, load, table, prefix, dispatched=is_listed)
        files = [workflow, *called_workflows(workflow, load).values()]
    except InputError:
        return  # another check reports it
    keys = {old.key for old, _ in table.rows}
    for file in files:
        yield from _passed_elsewhere(file, keys)
    stuck = [job for job in jobs if runner_of(job).key in keys]
    if not stuck:
        return
    first, others = stuck[0], len({(job.path, job.line) for job in stuck}) - 1
    runner = runner_of(first)
    fleet = next(name for name, each in config.runners.fleets.items() if each.get(runner))
    cause = f"The fleet {quote(fleet)} replaces {quote(runner.key)}, but cannot move this job"
    cause += f" or {others} more" if others else ""
    remedy = "Run `shunter migrate --write`, or look the runner up as docs/runners.md shows."
    yield Problem(first.path, first.line, f"{cause} of {workflow.file}.", remedy, "warning")


def _passed_elsewhere(workflow: Workflow, keys: set[str]) -> Iterator[Problem]:
    """The first job that names a runner for a workflow in another repository."""
    for job in workflow.jobs.values():
        if "uses" not in job or local_callee(job) or is_determinator(job):
            continue
        spend(len(str(job)))
        values = passed_inputs(job).values()
        texts = [*values, *(_leaves(job.get("strategy")) if "matrix" in str(values) else ())]
        texts = [] if RUNNERS_INPUT in str(values) else texts  # it is looked up already
        if key := next((text for text in texts if Runner.of(text).key in keys), None):
            cause = (
                f"A fleet replaces {quote(str(key))}, but cannot move jobs of another repository."
            )
            remedy = "Look the runner up in what you pass, as docs/runners.md shows."
            yield Problem(workflow.path, job.line_of("uses"), cause, remedy, "warning")
            return


def _leaves(node: object) -> list[object]:
    if not isinstance(node, dict | list):
        return [node]
    items = node.values() if isinstance(node, dict) else node
    return [leaf for item in items for leaf in _leaves(item)]
