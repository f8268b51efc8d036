"""Calls of reusable workflows: what they name, what they pass, and what GitHub refuses."""

import posixpath
from collections.abc import Callable, Mapping

from shunter.budget import spend
from shunter.problems import InputError, Problem, nearest
from shunter.workflows.expressions import Unknown, to_text
from shunter.workflows.expressions.values import to_number
from shunter.workflows.workflow import Input, Workflow
from shunter.yamldoc import YamlMap

MAX_LEVELS = 10
MAX_CALLED_FILES = 50
_MAX_USES = 1000  # longer than any path that can be checked out

Loader = Callable[[str], Workflow | None]
"""Reads a workflow by its path in the repository, such as `.github/workflows/_build.yml`."""

_OWN_REPOSITORY = ("./", "$/")
_EMPTY: dict[str, object] = {"boolean": False, "number": 0}


def is_determinator(job: YamlMap) -> bool:
    """Whether a job calls PyTorch's runner determinator, in this repository or another."""
    target = to_text(job.get("uses"))[:_MAX_USES].partition("@")[0]
    return target.endswith(("/_runner-determinator.yml", "/_runner-determinator.yaml"))


def local_callee(job: YamlMap) -> str | None:
    """The path of the workflow in this repository that a job calls, the determinator aside."""
    uses = job.get("uses")
    if isinstance(uses, str) and uses.startswith(_OWN_REPOSITORY) and not is_determinator(job):
        return uses[2:_MAX_USES]
    return None


def local_action_paths(step: YamlMap) -> list[str]:
    """Where in this repository a step's action may be described. Empty for a remote one."""
    uses = step.get("uses")
    if not isinstance(uses, str) or not uses.startswith(_OWN_REPOSITORY):
        return []
    folder = uses[2:_MAX_USES]
    spend(2 + len(folder) // 8)
    return [posixpath.normpath(f"./{folder}/action.{suffix}") for suffix in ("yml", "yaml")]


def passed_inputs(owner: YamlMap) -> YamlMap:
    """The `with` of a job or a step."""
    passed = owner.get("with")
    return passed if isinstance(passed, YamlMap) else YamlMap(owner.line)


def called_workflows(workflow: Workflow, load: Loader) -> dict[str, Workflow]:
    """Every local workflow that `workflow` calls, directly or not, by path.

    Raises `InputError` for what GitHub reports as a startup failure, whichever jobs would run.
    """
    found: dict[str, Workflow] = {}
    checked_at: dict[str, int] = {}

    def visit(caller: Workflow, chain: tuple[str, ...]) -> None:
        for job in caller.jobs.values():
            spend(3)
            path = local_callee(job)
            if path is None:
                continue
            _check_chain(caller, job, (*chain, path))
            callee = found.get(path) or load(path)
            if callee is None:
                raise _refusal(caller, job, f"`{path}` does not exist.", "Correct the path.")
            found[path] = callee
            if len(found) > MAX_CALLED_FILES:
                cause = f"The run calls more than {MAX_CALLED_FILES} different workflows."
                raise _refusal(caller, job, cause, "Split the workflow.")
            _check_inputs(caller, job, callee)
            if checked_at.get(path, 0) < len(chain):
                checked_at[path] = len(chain)
                visit(callee, (*chain, path))

    visit(workflow, (workflow.path,))
    return found


def typed_inputs(declared: Mapping[str, Input], given: Mapping[str, object]) -> dict[str, object]:
    """The `inputs` context: each declared input as given, or else its default."""
    _spend_on_names(declared, given)
    folded = {name.lower(): value for name, value in given.items()}
    return {
        name: _typed(spec.type, folded.get(name.lower(), spec.default))
        for name, spec in declared.items()
    }


def _spend_on_names(*mappings: Mapping[str, object]) -> None:
    spend(sum(1 + len(name) // 32 for names in mappings for name in names))


def _typed(kind: str, value: object) -> object:
    if isinstance(value, Unknown):
        return value
    if value is None or value == "":
        return _EMPTY.get(kind, "")
    if kind == "boolean":
        return to_text(value)[:5].lower() == "true"
    return to_number(value) if kind == "number" else to_text(value)


def _check_chain(caller: Workflow, job: YamlMap, chain: tuple[str, ...]) -> None:
    if chain[-1] in chain[:-1]:
        files = " -> ".join(path.rpartition("/")[2] for path in chain)
        cause = f"These workflows call each other in a cycle: {files}."
        raise _refusal(caller, job, cause, "Remove one call.")
    if len(chain) > MAX_LEVELS:
        cause = f"Reusable workflows are nested more than {MAX_LEVELS} levels deep."
        raise _refusal(caller, job, cause, "Flatten the calls.")


def _check_inputs(caller: Workflow, job: YamlMap, callee: Workflow) -> None:
    if callee.call_inputs is None:
        cause = f"`{callee.file}` is not reusable."
        raise _refusal(caller, job, cause, "Add `workflow_call` to its triggers.")
    passed = passed_inputs(job)
    _spend_on_names(callee.call_inputs, passed)
    declared = {name.lower() for name in callee.call_inputs}
    for name in passed:
        if name.lower() not in declared:
            guess = nearest(name, callee.call_inputs)
            remedy = f"Did you mean `{guess}`?" if guess else "Declare it there, or remove it here."
            cause = f"`{callee.file}` has no input `{name}`."
            raise InputError(Problem(caller.path, passed.line_of(name), cause, remedy))
    given = {name.lower() for name in passed}
    for name, spec in callee.call_inputs.items():
        if spec.required and spec.default is None and name.lower() not in given:
            cause = f"`{callee.file}` requires the input `{name}`."
            raise _refusal(caller, job, cause, "Pass it under `with`.")


def _refusal(caller: Workflow, job: YamlMap, cause: str, remedy: str) -> InputError:
    return InputError(Problem(caller.path, job.line_of("uses"), cause, remedy))
