"""A case's `.github` folder."""

from typing import Any

import yaml

from benchmarks.verdicts.case import DEFAULT_TYPES, EXTRA, MAIN, Case, Condition, Job, Workflow

_PATHS = {"": {}, "src": {"paths": ["src/**"]}, "not docs": {"paths-ignore": ["docs/**"]}}
_INPUTS = ("shunter-run", "head-sha", "pull-request")


def files_of(case: Case) -> dict[str, str]:
    files = {f".github/workflows/{each.file}": _dump(_workflow(each)) for each in case.workflows}
    if config := _config(case):
        files[".github/shunter.yml"] = _dump(config)
    return files


def _dump(document: dict[str, Any]) -> str:
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=200)
    return text.replace("'on':", "on:")


def _config(case: Case) -> dict[str, Any]:
    listed = {
        each.file: {"on": _listed(each)} | _given({"after": list(each.after)})
        for each in case.workflows
        if each.dispatched
    }
    optional = [f"{job.name}*" for each in case.workflows for job in each.jobs if job.optional]
    failures = _given({"optional": optional, "allow": ["base"] * case.allow_base})
    required = [each.file for each in case.workflows if each.required]
    cancelling = [each.file for each in case.workflows if each.cancels_others]
    keys = {"require": required, "cancel_on_failure": cancelling, "failures": failures}
    return _given({"workflows": listed, **keys})


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _listed(workflow: Workflow) -> dict[str, Any]:
    on: dict[str, Any] = {"pull_request": _filters(workflow)} if workflow.types else {}
    return on | ({"label": EXTRA} if workflow.on_label else {})


def _filters(workflow: Workflow) -> dict[str, Any]:
    types = [] if workflow.types == DEFAULT_TYPES else list(workflow.types)
    paths = {key: list(patterns) for key, patterns in _PATHS[workflow.paths].items()}
    return _given({"types": types, "branches": [MAIN] * workflow.main_only}) | paths


def _workflow(workflow: Workflow) -> dict[str, Any]:
    on: dict[str, Any] = {}
    if workflow.dispatched:
        on["workflow_dispatch"] = {"inputs": {name: {"type": "string"} for name in _INPUTS}}
    elif workflow.types:
        on["pull_request"] = _filters(workflow)
    if workflow.on_target:
        on["pull_request_target"] = {}
    if workflow.push:
        on["push"] = {"branches": [MAIN]} if workflow.push == "main" else {}
    ref = "github.head_ref || github.ref_name" if workflow.concurrency == "twin" else "github.ref"
    group = {
        "group": f"{workflow.file}-${{{{ {ref} }}}}",
        "cancel-in-progress": workflow.concurrency != "wait",
    }
    return _given(
        {
            "run-name": workflow.dispatched and "${{ inputs.shunter-run }}",
            "on": on,
            "concurrency": workflow.concurrency and group,
            "jobs": {job.name: _job(job, workflow.dispatched) for job in workflow.jobs},
        }
    )


def _job(job: Job, dispatched: bool) -> dict[str, Any]:
    pull = "fromJSON(inputs.pull-request || 'null')" if dispatched else "github.event.pull_request"
    condition = job.condition.value.replace("PR.", f"{pull}.")
    gate = {"uses": "re-actors/alls-green@release/v1", "with": {"jobs": "${{ toJSON(needs) }}"}}
    return _given(
        {
            "needs": list(job.needs),
            "if": condition and f"${{{{ {condition} }}}}",
            "continue-on-error": job.continue_on_error,
            "strategy": job.matrix and {"matrix": {"os": ["x", "y"]}},
            "runs-on": "ubuntu-latest",
            "steps": job.condition is Condition.SUMMARY and [gate],
        }
    )
