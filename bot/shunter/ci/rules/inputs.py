"""The inputs of a dispatch, and the nonce by which its run is known."""

import json
import re
from collections.abc import Mapping

from shunter.ci.state import Change
from shunter.config import WorkflowConfig, render_inputs
from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT
from shunter.fleet.fleets import Fleet
from shunter.markdown import line
from shunter.workflows import Workflow

NONCE_LENGTH = 12
_NONCE = re.compile(rf"\[shunter:([0-9a-f]{{{NONCE_LENGTH}}})\]")


def run_title(workflow: Workflow, change: Change, nonce: str) -> str:
    # The title is a stranger's text, and workflows put this input into shells and groups.
    title = line(re.sub(r"[^\w .,:/+=-]+", " ", change.title[:200]), 80)
    subject = f"#{change.number}" if change.kind == "pull_request" else "merge queue"
    name = line(workflow.name or workflow.file, 60)
    return " ".join(f"{name} {subject} {title} [shunter:{nonce}]".split())


def nonces_in(title: str) -> list[str]:
    return _NONCE.findall(title)


def build_inputs(
    workflow: Workflow,
    listed: WorkflowConfig,
    change: Change,
    repository: str,
    *,
    nonce: str,
    fleet: Fleet,
    has_tables: bool,
    overrides: Mapping[str, str],
) -> dict[str, str]:
    """Only what the file declares at the commit under test: GitHub refuses anything else."""
    is_pull = change.kind == "pull_request"
    pull = _pull_request(change, repository) if is_pull else None
    number = str(change.number) if is_pull else ""
    ci = {**fleet.outputs, "pr-number": number, "head-sha": change.head}
    inputs = {
        **{name: value for name, value in ci.items() if has_tables or name != RUNNERS_INPUT},
        "pull-request": json.dumps(pull, separators=(",", ":")) if pull else "",
        **render_inputs(listed, {**ci, "pull-request": pull}),
        **overrides,
        RUN_INPUT: run_title(workflow, change, nonce),
    }
    if not is_pull:
        inputs = {name: value for name, value in inputs.items() if value or name == "label-type"}
    declared = {name.casefold(): name for name in workflow.dispatch_inputs or {}}
    return {
        declared[name.casefold()]: value
        for name, value in inputs.items()
        if name.casefold() in declared
    }


def _pull_request(change: Change, repository: str) -> dict[str, object]:
    return {
        "number": change.number,
        "title": change.title,
        "draft": change.draft,
        "user": {"login": change.author},
        "labels": [{"name": label} for label in change.labels],
        "head": {
            "ref": change.branch,
            "sha": change.head,
            "repo": {"full_name": change.head_repository, "fork": change.fork},
        },
        "base": {"ref": change.base, "sha": change.base_sha, "repo": {"full_name": repository}},
    }
