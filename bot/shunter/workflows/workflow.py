"""A workflow file, read as far as is needed to plan, dispatch and expand it."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from shunter.budget import spend
from shunter.problems import InputError, Problem, nearest, work_limit
from shunter.workflows.filters import Filters, parse_filters, scalar_text
from shunter.yamldoc import MAX_STEPS, YamlList, YamlMap, load_yaml

WORKFLOWS = ".github/workflows"
MAX_DISPATCH_INPUTS = 25
ENTERPRISE_SERVER_INPUTS = 10
_FILTERED_EVENTS = ("push", "pull_request", "pull_request_target", "merge_group", "workflow_run")


@dataclass(frozen=True, slots=True)
class Input:
    """A declared input. `default` is None when there is none."""

    name: str
    type: str = "string"
    required: bool = False
    default: str | bool | int | float | None = None
    options: tuple[str, ...] = ()
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Concurrency:
    """In a `Workflow` the fields may hold expressions. In an expansion they are evaluated."""

    group: str
    cancel_in_progress: bool | str = False
    queue: str = "single"  # with `max`, up to 100 wait their turn and none is cancelled


@dataclass(frozen=True, slots=True, eq=False)
class Workflow:
    """`jobs` maps each job's id to its YAML, with every job after those that it needs."""

    path: str
    name: str | None
    run_name: str | None
    triggers: Mapping[str, Filters]
    dispatch_inputs: Mapping[str, Input] | None
    call_inputs: Mapping[str, Input] | None
    call_outputs: Mapping[str, object]
    concurrency: Concurrency | None
    env: Mapping[str, object]
    jobs: Mapping[str, YamlMap]
    raw: YamlMap

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]


def parse_workflow(source: str | bytes, path: str) -> Workflow:
    """Raises `InputError` where GitHub would refuse the file. Unknown keys are let through."""
    with work_limit(MAX_STEPS, path):
        return _workflow(load_yaml(source, path), path)


def _workflow(root: object, path: str) -> Workflow:
    spend(50)
    if not isinstance(root, YamlMap):
        raise _error(path, None, "The file is not a workflow.", "Give it `on` and `jobs`.")
    events = _events(root, path)
    dispatch_inputs = _inputs(events, "workflow_dispatch", path)
    if dispatch_inputs and len(dispatch_inputs) > MAX_DISPATCH_INPUTS:
        cause = f"`workflow_dispatch` has {len(dispatch_inputs)} inputs."
        remedy = f"GitHub allows {MAX_DISPATCH_INPUTS}: remove some."
        raise _error(path, events.line_of("workflow_dispatch"), cause, remedy)
    outputs = _mapping(_mapping(events, "workflow_call", path), "outputs", path)
    env = root.get("env")
    return Workflow(
        path=path,
        name=_text(root, "name", path),
        run_name=_text(root, "run-name", path),
        triggers={event: _trigger(events, event, path) for event in events},
        dispatch_inputs=dispatch_inputs,
        call_inputs=_inputs(events, "workflow_call", path),
        call_outputs={name: _mapping(outputs, name, path).get("value") for name in outputs},
        concurrency=parse_concurrency(root, path),
        env=env if isinstance(env, YamlMap) else {},
        jobs=_jobs(root, path),
        raw=root,
    )


def parse_concurrency(owner: YamlMap, path: str) -> Concurrency | None:
    """The `concurrency` of a workflow or a job."""
    node = owner.get("concurrency")
    if not isinstance(node, YamlMap):
        group = _text(owner, "concurrency", path)
        return Concurrency(group) if group else None
    group = _text(node, "group", path)
    if group is None:
        raise _error(path, node.line, "`concurrency` has no group.", "Add `group`.")
    cancel = node.get("cancel-in-progress")
    queue = _text(node, "queue", path) or "single"
    return Concurrency(group, cancel if isinstance(cancel, str) else bool(cancel), queue)


def needed_ids(job: YamlMap) -> tuple[str, ...]:
    """The ids under a job's `needs`, as they are written."""
    needs = job.get("needs") or []
    ids = tuple(map(scalar_text, needs if isinstance(needs, list) else [needs]))
    spend(sum(2 + len(each) // 32 for each in ids))
    return ids


def _events(root: YamlMap, path: str) -> YamlMap:
    on = root.get("on")
    if on and isinstance(on, YamlMap):
        return on
    names = on if isinstance(on, YamlList) else [on]
    if not names or not all(name and isinstance(name, str) for name in names):
        remedy = "Add `on` with an event, a list of events or a mapping."
        raise _error(path, root.line_of("on"), "The workflow names no event.", remedy)
    events = YamlMap(root.line_of("on"))
    events.update(dict.fromkeys(map(str, names)))
    return events


def _trigger(events: YamlMap, event: str, path: str) -> Filters:
    if event not in _FILTERED_EVENTS and not isinstance(events[event], YamlMap):
        return Filters()
    return parse_filters(_mapping(events, event, path), path, strict=False)


def _inputs(events: YamlMap, event: str, path: str) -> dict[str, Input] | None:
    if event not in events:
        return None
    declared = _mapping(_mapping(events, event, path), "inputs", path)
    inputs = {}
    for name in declared:
        spec = _mapping(declared, name, path)
        default, options = spec.get("default"), spec.get("options")
        if isinstance(default, dict | list):
            cause = f"The default of the input `{name}` is not a single value."
            raise _error(path, spec.line_of("default"), cause, "Put quotes around it.")
        inputs[name] = Input(
            name=name,
            type=_text(spec, "type", path) or "string",
            required=spec.get("required") is True,
            default=default,
            options=tuple(map(scalar_text, options)) if isinstance(options, list) else (),
            line=declared.line_of(name),
        )
    return inputs


def _jobs(root: YamlMap, path: str) -> dict[str, YamlMap]:
    jobs = _mapping(root, "jobs", path)
    if not jobs:
        raise _error(path, root.line_of("jobs"), "The workflow has no jobs.", "Add `jobs`.")
    ids = {job_id.lower(): job_id for job_id in jobs}
    graph: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(jobs, ()))
    for job_id in jobs:
        spend(5)
        job = _mapping(jobs, job_id, path)
        if "runs-on" not in job and _text(job, "uses", path) is None:
            cause = f"The job `{job_id}` has neither `runs-on` nor `uses`."
            raise _error(path, jobs.line_of(job_id), cause, "Add one of them.")
        for needed in needed_ids(job):
            if needed.lower() not in ids:
                cause = f"The job `{job_id}` needs `{needed}`, which is not a job."
                guess = nearest(needed, jobs)
                remedy = f"Did you mean `{guess}`?" if guess else "Remove it from `needs`."
                raise _error(path, job.line_of("needs"), cause, remedy)
            graph.add(job_id, ids[needed.lower()])
    try:
        return {job_id: jobs[job_id] for job_id in graph.static_order()}
    except CycleError as error:
        cycle = error.args[1]
        cause = f"These jobs need each other: {' -> '.join(cycle)}."
        raise _error(path, jobs.line_of(cycle[0]), cause, "Remove one `needs`.") from None


def _mapping(owner: YamlMap, key: str, path: str) -> YamlMap:
    value = owner.get(key)
    if value is None:
        return YamlMap(owner.line_of(key))
    if not isinstance(value, YamlMap):
        remedy = "Write `key: value` lines, indented under it."
        raise _error(path, owner.line_of(key), f"`{key}` must be a mapping.", remedy)
    return value


def _text(owner: YamlMap, key: str, path: str) -> str | None:
    value = owner.get(key)
    if isinstance(value, dict | list):
        raise _error(path, owner.line_of(key), f"`{key}` must be text.", "Put quotes around it.")
    return None if value is None else scalar_text(value)


def _error(path: str, line: int | None, cause: str, remedy: str) -> InputError:
    return InputError(Problem(path, line, cause, remedy))
