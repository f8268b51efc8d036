"""Whether a workflow can be dispatched, and whether the config's inputs fit it."""

import math
from collections.abc import Iterator, Mapping

from shunter.config import CONFIG_PATH, Triggers, WorkflowConfig
from shunter.config.inputs import RUN_INPUT, STANDARD_INPUTS
from shunter.config.shapes import quote
from shunter.problems import Problem, nearest
from shunter.validate.lines import line_of
from shunter.validate.samples import SampleDispatch
from shunter.workflows import ExpressionError, Input, Workflow, render
from shunter.workflows.expressions.values import to_number
from shunter.workflows.workflow import ENTERPRISE_SERVER_INPUTS
from shunter.yamldoc import YamlMap

_PREFIX_INPUT = "label-type"


def dispatch_obstacle(workflow: Workflow, listed: WorkflowConfig) -> Problem | None:
    """The first reason why Shunter cannot dispatch this workflow and recognise its run."""
    return next(dispatch_obstacles(workflow, listed), None)


def dispatch_obstacles(workflow: Workflow, listed: WorkflowConfig) -> Iterator[Problem]:
    path = workflow.path
    if workflow.dispatch_inputs is None:
        cause = "The workflow has no `workflow_dispatch` trigger, so Shunter cannot start it."
        remedy = f"Add one with the input `{RUN_INPUT}`, or run `shunter migrate`."
        yield Problem(path, line_of(workflow.raw, "on"), cause, remedy)
        return
    yield from (problem for problem in misplaced_inputs(workflow) if problem.severity == "error")
    declared = _by_folded_name(workflow.dispatch_inputs)
    if RUN_INPUT not in declared:
        cause = f"`workflow_dispatch` does not declare the input `{RUN_INPUT}`."
        remedy = "Add it under `inputs`, with `type: string`."
        yield Problem(path, line_of(workflow.raw, "on", "workflow_dispatch"), cause, remedy)
    elif problem := _nonce_problem(workflow, listed):
        yield problem
    if (prefix := declared.get(_PREFIX_INPUT)) and prefix.default not in (None, ""):
        yield _default_hides_prefix(path, prefix)

    supplied = [*STANDARD_INPUTS, *listed.inputs]
    if listed.on == Triggers():  # only a command starts it, and that can bring inputs
        supplied += listed.command_inputs
    for name in sorted(declared.keys() - {name.lower() for name in supplied}):
        spec = declared[name]
        if spec.required and spec.default in (None, ""):
            cause = f"The input {quote(spec.name)} is required, and nothing supplies it."
            remedy = f"Give it a default, or set it under the workflow's `inputs` in {CONFIG_PATH}."
            yield Problem(path, spec.line, cause, remedy)


def misplaced_inputs(workflow: Workflow) -> Iterator[Problem]:
    """`inputs` is the only key that `workflow_dispatch` takes."""
    events = workflow.raw["on"]
    trigger = events.get("workflow_dispatch") if isinstance(events, YamlMap) else None
    if not isinstance(trigger, YamlMap):
        return
    for key, value in trigger.items():
        if key == "inputs":
            continue
        cause = f"{quote(key)} stands directly under `workflow_dispatch`, so it is not an input."
        if isinstance(value, list):
            # Filters such as `branches` are often left here, and do no harm.
            cause = f"{quote(key)} has no effect under `workflow_dispatch`."
            yield Problem(workflow.path, trigger.line_of(key), cause, "Remove it.", "warning")
        elif key.lower() in ("input", "inputs"):
            yield Problem(workflow.path, trigger.line_of(key), cause, "Did you mean `inputs`?")
        else:
            yield Problem(workflow.path, trigger.line_of(key), cause, "Move it under `inputs:`.")


def too_many_for_enterprise_server(workflow: Workflow) -> Iterator[Problem]:
    if (count := len(workflow.dispatch_inputs or ())) > ENTERPRISE_SERVER_INPUTS:
        cause = f"`workflow_dispatch` has {count} inputs."
        remedy = f"Enterprise Server allows {ENTERPRISE_SERVER_INPUTS}: remove some."
        line = line_of(workflow.raw, "on", "workflow_dispatch")
        yield Problem(workflow.path, line, cause, remedy)


def input_problems(workflow: Workflow, listed: WorkflowConfig, root: object) -> Iterator[Problem]:
    """Inputs that would be dropped, refused or replaced. `root` is the config's YAML."""
    if workflow.dispatch_inputs is None:
        return
    declared = _by_folded_name(workflow.dispatch_inputs)
    entry = ("workflows", workflow.file)
    named = [("inputs", name) for name in listed.inputs]
    named += [("command_inputs", name) for name in listed.command_inputs]
    for key, name in named:
        if name.lower() not in declared:
            guess = nearest(name, workflow.dispatch_inputs)
            cause = f"{workflow.file} declares no dispatch input {quote(name)}."
            remedy = f"Did you mean `{guess}`?" if guess else "Declare it there, or remove it here."
            yield Problem(CONFIG_PATH, line_of(root, *entry, key, name), cause, remedy)

    for name, value in listed.inputs.items():
        spec = declared.get(name.lower())
        if spec is None:
            continue
        if "".join(value.split()) == "${{ci.label-type}}" and spec.default not in (None, ""):
            yield _default_hides_prefix(workflow.path, spec)
        elif "${{" not in value and (wanted := _unmet_type(spec, value)):
            cause = f"{workflow.file} does not take {quote(value)} for the input {quote(name)}."
            yield Problem(
                CONFIG_PATH, line_of(root, *entry, "inputs", name), cause, f"Write {wanted}."
            )

    for name in STANDARD_INPUTS:
        spec = declared.get(name)
        if spec and spec.type != "string" and (name, spec.type) != ("pr-number", "number"):
            cause = f"The input `{name}` has the type {quote(spec.type)}, and Shunter sends text."
            yield Problem(workflow.path, spec.line, cause, "Use `type: string`.")
    if (prefix := declared.get(_PREFIX_INPUT)) and prefix.required:
        cause = f"`{_PREFIX_INPUT}` is required, so GitHub may refuse the empty prefix."
        yield Problem(workflow.path, prefix.line, cause, "Use `required: false`.", "warning")


def _nonce_problem(workflow: Workflow, listed: WorkflowConfig) -> Problem | None:
    sample = SampleDispatch(workflow, listed)
    try:
        if sample.nonce in render(workflow.run_name or "", sample.contexts):
            return None
        cause = f"`run-name` does not show `{RUN_INPUT}`, so Shunter cannot recognise its runs."
    except ExpressionError as error:
        cause = f"`run-name` cannot be worked out. {error}"
    remedy = f"Write `run-name: ${{{{ inputs.{RUN_INPUT} }}}}`. Other runs keep their usual title."
    return Problem(workflow.path, line_of(workflow.raw, "run-name"), cause, remedy)


def _default_hides_prefix(path: str, spec: Input) -> Problem:
    cause = f"{quote(spec.name)} has a default, which GitHub would use for the empty prefix."
    remedy = "Remove the default. To change the prefix, set `runners.default_prefix` in the config."
    return Problem(path, spec.line, cause, remedy)


def _unmet_type(spec: Input, value: str) -> str | None:
    if not value:
        return "a value, as the input is required" if spec.required and not spec.default else None
    if spec.type == "choice" and value not in spec.options:
        return f"one of: {', '.join(spec.options)}"
    if spec.type == "boolean" and value not in ("true", "false"):
        return "true or false"
    if spec.type == "number" and math.isnan(to_number(value)):
        return "a number"
    return None


def _by_folded_name(inputs: Mapping[str, Input]) -> dict[str, Input]:
    return {name.lower(): spec for name, spec in inputs.items()}
