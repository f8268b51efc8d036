"""`workflow_dispatch`: what GitHub refuses, and which commit it runs."""

import json
from collections.abc import Mapping

from shunter.problems import InputError
from shunter.simulator.actions import files, runs
from shunter.simulator.actions.state import Cause, Dispatch, Run, WorkflowFile
from shunter.simulator.events import emit
from shunter.simulator.state import HEADS, Account, Json, Refusal, Repo
from shunter.simulator.world import World
from shunter.workflows import Input
from shunter.workflows.filters import scalar_text

_MAX_INPUTS = 25
_MAX_INPUT_CHARACTERS = 65535
# For how many seconds after a write to a ref a dispatch can miss that write.
_RACE_SECONDS = 300
_NO_TRIGGER = "Workflow does not have 'workflow_dispatch' trigger"


def dispatch(
    world: World, repo: Repo, file: WorkflowFile, name: str, inputs: Json, by: Account
) -> Run:
    _check_size(world, inputs)
    if file.disabled:
        raise Refusal(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    ref, sha = _find_ref(world, repo, name)
    _check_inputs(world, _declared_inputs(world, repo, sha, file), inputs)

    details = {"inputs": inputs, "ref": ref, "workflow": file.path}
    payload = emit(world, repo, "workflow_dispatch", by, details)
    cause = Cause("workflow_dispatch", payload, by, ref, sha, ref.split("/", 2)[2], sha)
    texts = {key: scalar_text(value) for key, value in inputs.items()}
    run = runs.create(world, repo, file, cause, texts)
    repo.dispatches.append(Dispatch(run.workflow, run.branch, inputs, run, world.now()))
    return run


def _find_ref(world: World, repo: Repo, name: str) -> tuple[str, str]:
    missing = Refusal(422, f"No ref found for: {name}")
    candidates = [name] if name.startswith("refs/") else [HEADS + name, f"refs/tags/{name}"]
    ref = next((each for each in candidates if each in repo.refs), None)
    if ref is None or not ref.startswith((HEADS, "refs/tags/")):
        raise missing
    write = repo.last_ref_write.get(ref)
    if write and world.now() < write.at + _RACE_SECONDS:
        if world.faults.next_dispatch_misses_ref():
            raise missing
        if write.before and world.faults.next_dispatch_is_stale():
            return ref, write.before
    return ref, repo.refs[ref]


def _declared_inputs(world: World, repo: Repo, sha: str, file: WorkflowFile) -> Mapping[str, Input]:
    try:
        workflow = files.definition(world, repo, sha, file)
    except InputError as error:
        raise Refusal(422, f"Invalid Argument - failed to parse workflow: {error}") from None
    if workflow and workflow.dispatch_inputs is not None:
        return workflow.dispatch_inputs
    callable_only = workflow is not None and set(workflow.triggers) == {"workflow_call"}
    if callable_only and world.faults.callable_only_status == 404:
        raise Refusal(404, "Not Found")
    raise Refusal(422, _NO_TRIGGER)


def _check_size(world: World, inputs: Json) -> None:
    limit = files.MAX_ENTERPRISE_INPUTS if world.faults.enterprise_server else _MAX_INPUTS
    if len(inputs) > limit:
        cause = f"No more than {limit} properties are allowed; {len(inputs)} were supplied."
        raise Refusal(422, f"Invalid request.\n\n{cause}")
    if len(json.dumps(inputs, ensure_ascii=False)) > _MAX_INPUT_CHARACTERS:
        raise Refusal(422, "inputs are too large.")


def _check_inputs(world: World, declared: Mapping[str, Input], given: Json) -> None:
    if unexpected := [name for name in given if name not in declared]:
        raise Refusal(422, f"Unexpected inputs provided: {json.dumps(unexpected)}")
    for name, spec in declared.items():
        value = given.get(name, "")
        allowed_types = str if world.faults.string_inputs_only else (str, int, float)
        if not isinstance(value, allowed_types):
            raise Refusal(422, f"Invalid value for input '{name}'")
        text = scalar_text(value)
        if not text:
            if spec.required and spec.default is None:
                raise Refusal(422, f"Required input '{name}' not provided")
        elif not _is_allowed(spec, text):
            raise Refusal(
                422, f"Provided value '{text}' for input '{name}' not in the list of allowed values"
            )


def _is_allowed(spec: Input, text: str) -> bool:
    if spec.type == "choice":
        return text in spec.options
    return spec.type != "boolean" or text in ("true", "false")
