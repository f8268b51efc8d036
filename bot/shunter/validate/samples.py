"""Made-up dispatches, to see what a workflow's expressions come to under Shunter."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from shunter.config import WorkflowConfig, render_inputs
from shunter.config.inputs import RUN_INPUT
from shunter.problems import InputError
from shunter.workflows import Unknown, Workflow
from shunter.workflows.expansion import run_contexts

_REPOSITORY = "example/project"


@dataclass(frozen=True, slots=True)
class SampleDispatch:
    """Two samples differ in all that two pull requests by different people would."""

    workflow: Workflow
    listed: WorkflowConfig
    number: int = 1

    @property
    def branch(self) -> str:
        return f"shunter/pr-{self.number}"

    @property
    def nonce(self) -> str:
        return f"sample-nonce-{self.number}"

    @property
    def github(self) -> Mapping[str, object]:
        return {
            "event_name": "workflow_dispatch",
            "event": {
                "ref": f"refs/heads/{self.branch}",
                "repository": {"full_name": _REPOSITORY, "default_branch": "main"},
            },
            "repository": _REPOSITORY,
            "repository_owner": Unknown("owner"),  # so that jobs that test it are expanded
            "actor": "shunter[bot]",
            "ref": f"refs/heads/{self.branch}",
            "ref_name": self.branch,
            "ref_type": "branch",
            "workflow_ref": f"{_REPOSITORY}/{self.workflow.path}@refs/heads/{self.branch}",
            "head_ref": "",
            "base_ref": "",
            "sha": f"{self.number:a>40}",
            "workflow_sha": f"{self.number:a>40}",
            "run_id": str(self.number),
            "run_number": str(self.number),
            "run_attempt": "1",
        }

    @property
    def inputs(self) -> Mapping[str, object]:
        head_sha = f"{self.number:b>40}"
        author, branch = f"author-{self.number}", f"topic-{self.number}"
        repository = {"full_name": _REPOSITORY}
        pull_request = {
            "number": self.number,
            "title": f"Change {self.number}",
            "draft": False,
            "user": {"login": author},
            "labels": [],
            "head": {"sha": head_sha, "ref": branch, "label": branch, "repo": repository},
            "base": {"sha": "c" * 40, "ref": "main", "repo": repository},
        }
        ci = {
            "label-type": "",
            "pr-number": str(self.number),
            "head-sha": head_sha,
            "pull-request": json.dumps(pull_request),
        }
        inputs = {RUN_INPUT: self.nonce, **ci}
        with suppress(InputError):  # the template may well work on real values
            inputs |= render_inputs(self.listed, ci)
        return inputs

    @property
    def contexts(self) -> Mapping[str, object]:
        return run_contexts(self.workflow, self.github, self.inputs, {})
