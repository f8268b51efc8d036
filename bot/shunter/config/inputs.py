"""The inputs that a config maps, as templates over the `ci` context."""

import json
from collections.abc import Mapping

from shunter.config.shapes import quote, suggest
from shunter.config.types import CONFIG_PATH, WorkflowConfig
from shunter.problems import InputError, Problem
from shunter.workflows.expressions import Evaluator, ExpressionError, parse_template, to_text
from shunter.workflows.expressions.syntax import Call, Node, property_path

RUN_INPUT = "shunter-run"
CI_PROPERTIES = ("label-type", "pr-number", "head-sha", "pull-request")
STANDARD_INPUTS = (RUN_INPUT, *CI_PROPERTIES)  # sent to every workflow that declares them
# Sent only if the config has `runners.fleets`, so that others may use the name for their own input.
RUNNERS_INPUT = "runners"
_TEMPLATE_PROPERTIES = (*CI_PROPERTIES, RUNNERS_INPUT)

_RUN_TIME_FUNCTIONS = ("hashfiles", "success", "failure", "cancelled", "always")


def render_inputs(workflow: WorkflowConfig, ci: Mapping[str, object]) -> dict[str, str]:
    """The workflow's inputs with their templates filled in.

    `ci["pull-request"]` may be a mapping or its JSON. An object or a list is written as JSON.
    Raises `InputError` if an expression fails on these values, as `fromJSON` may.
    """
    context = dict(ci)
    if isinstance(pull_request := ci.get("pull-request"), str) and pull_request:
        context["pull-request"] = json.loads(pull_request)
    evaluator = Evaluator({"ci": context})
    rendered = {}
    for name, template in workflow.inputs.items():
        try:
            rendered[name] = "".join(map(_as_text, parse_template(template).parts(evaluator)))
        except ExpressionError as error:
            cause = f"The input {quote(name)} cannot be worked out. {error}"
            raise InputError(Problem(CONFIG_PATH, None, cause, "Correct its template.")) from None
    return rendered


def template_fault(template: str) -> tuple[str, str] | None:
    """The cause and the remedy, if the template could never be filled in."""
    try:
        expressions = parse_template(template).expressions
    except ExpressionError as error:
        return f"The expression cannot be read. {error}", "Write it as in a workflow file."
    faults = (_node_fault(node) for expression in expressions for node in expression.tree.walk())
    return next(filter(None, faults), None)


def _node_fault(node: Node) -> tuple[str, str] | None:
    match property_path(node):
        case ("ci", name) if name not in _TEMPLATE_PROPERTIES:
            known = (f"ci.{name}" for name in _TEMPLATE_PROPERTIES)
            return f"{quote(f'ci.{name}')} does not exist.", suggest(f"ci.{name}", known)
        case (context,) if context != "ci":
            remedy = f"Use {', '.join(f'`ci.{name}`' for name in _TEMPLATE_PROPERTIES)}."
            return f"The context {quote(context)} is not available in the config.", remedy
    if not isinstance(node, Call):
        return None
    if node.name in _RUN_TIME_FUNCTIONS:
        return f"`{node.name}()` only works inside a run.", "Move it into the workflow."
    if node.name == "fromjson" and property_path(node.children[0]) == ("ci", "pull-request"):
        return "`ci.pull-request` is an object already.", "Leave out `fromJSON`."
    return None


def _as_text(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return to_text(value)
