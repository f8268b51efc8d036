"""The inputs of a dispatch, and the nonce by which its run is known."""

import json
import re
from bisect import bisect
from collections.abc import Mapping
from datetime import UTC, datetime

from shunter.ci.state import Change, PullEvent
from shunter.config import WorkflowConfig, render_inputs
from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT
from shunter.fleet.fleets import Fleet
from shunter.markdown import line
from shunter.workflows import Workflow

NONCE_LENGTH = 12
# GitHub's limit is 65,535 characters. It does not say how it counts, so this is in bytes of JSON.
MAX_INPUTS_SIZE = 65_000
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
    api_url: str,
    event: PullEvent,
    nonce: str,
    fleet: Fleet,
    has_tables: bool,
    overrides: Mapping[str, str],
) -> dict[str, str]:
    """Only what the file declares at the commit under test: GitHub refuses anything else."""
    number = str(change.number) if change.is_pull else ""
    ci = {**fleet.outputs, "pr-number": number, "head-sha": change.head}
    declared = {name.casefold(): name for name in workflow.dispatch_inputs or {}}

    def with_body(length: int) -> dict[str, str]:
        pull = None
        if change.is_pull:
            body = {"body": change.body[:length] or None, "event": _event(event, change)}
            pull = _pull_request(change, repository, api_url) | body
        inputs = {
            **{name: value for name, value in ci.items() if has_tables or name != RUNNERS_INPUT},
            "pull-request": _as_json(pull) if pull else "",
            **render_inputs(listed, {**ci, "pull-request": pull}),
            **overrides,
            RUN_INPUT: run_title(workflow, change, nonce),
        }
        return {
            declared[name.casefold()]: value
            for name, value in inputs.items()
            if name.casefold() in declared and (change.is_pull or value or name == "label-type")
        }

    def size(inputs: Mapping[str, str]) -> int:
        return len(_as_json(inputs).encode())

    if size(whole := with_body(len(change.body))) <= MAX_INPUTS_SIZE:
        return whole
    fitting = bisect(range(len(change.body)), MAX_INPUTS_SIZE, key=lambda n: size(with_body(n)))
    return with_body(max(fitting - 1, 0))


def _pull_request(change: Change, repository: str, api_url: str) -> dict[str, object]:
    head_repository = _repository(change.head_repository) | {"fork": change.fork}
    return {
        "number": change.number,
        "title": change.title,
        "state": "open",
        "draft": change.draft,
        "merged": False,
        "url": f"{api_url.rstrip('/')}/repos/{repository}/pulls/{change.number}",
        "html_url": change.url,
        "updated_at": f"{datetime.fromtimestamp(change.updated_at, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "changed_files": change.changed_files,
        "user": {"login": change.author},
        "labels": [{"name": label} for label in change.labels],
        "head": {
            "ref": change.branch,
            "sha": change.head,
            "label": f"{change.head_repository.partition('/')[0]}:{change.branch}",
            "repo": head_repository,
        },
        "base": {"ref": change.base, "sha": change.base_sha, "repo": _repository(repository)},
    }


def _repository(full_name: str) -> dict[str, object]:
    owner, _, name = full_name.partition("/")
    return {"full_name": full_name, "name": name, "owner": {"login": owner}}


def _event(event: PullEvent, change: Change) -> dict[str, object]:
    found: dict[str, object] = {"action": event.action}
    if event.label:
        found["label"] = {"name": event.label}
    if event.before:
        found |= {"before": event.before, "after": change.head}
    if event.changes:
        changes = event.changes.items()
        found["changes"] = {name: {"ref": {"from": old}} if old else {} for name, old in changes}
    return found


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
