"""Workflow files, as they stand at a commit."""

from contextlib import suppress
from functools import lru_cache

from shunter.problems import InputError, Problem
from shunter.simulator.actions.state import WORKFLOWS, WorkflowFile
from shunter.simulator.state import Repo
from shunter.simulator.world import World
from shunter.workflows import Workflow, parse_workflow

MAX_ENTERPRISE_INPUTS = 10

_parse = lru_cache(maxsize=1024)(parse_workflow)


def workflow_paths(repo: Repo, sha: str) -> list[str]:
    return [
        path
        for path in repo.git.tree_of(sha)
        if path.startswith(WORKFLOWS)
        and path.endswith((".yml", ".yaml"))
        and "/" not in path.removeprefix(WORKFLOWS)
    ]


def load(repo: Repo, sha: str, path: str) -> Workflow | None:
    """None if there is no such file. Raises `InputError` if GitHub would refuse it."""
    source = repo.git.read(sha, path)
    return None if source is None else _parse(source, path)


def definition(world: World, repo: Repo, sha: str, file: WorkflowFile) -> Workflow | None:
    """Like `load`, but also for a required workflow, and with Enterprise Server's limit."""
    workflow = load(repo, sha, file.path) if file.source is None else _parse(file.source, file.path)
    declared = len(workflow.dispatch_inputs or ()) if workflow else 0
    if world.faults.enterprise_server and declared > MAX_ENTERPRISE_INPUTS:
        cause = f"You may only define up to {MAX_ENTERPRISE_INPUTS} inputs for workflow_dispatch."
        raise InputError(Problem(file.path, None, cause))
    return workflow


def registered(world: World, repo: Repo, path: str) -> WorkflowFile:
    if path not in repo.workflows:
        repo.workflows[path] = WorkflowFile(world.small_id(), path)
    return repo.workflows[path]


def listed(world: World, repo: Repo) -> list[WorkflowFile]:
    """The workflows that the API knows by name: those on the default branch."""
    paths = workflow_paths(repo, repo.tip(repo.default_branch))
    return [registered(world, repo, path) for path in paths]


def name_of(repo: Repo, file: WorkflowFile) -> str:
    with suppress(InputError):
        source = file.source or repo.git.read(repo.tip(repo.default_branch), file.path)
        workflow = _parse(source, file.path) if source else None
        if workflow and workflow.name:
            return workflow.name
    return file.path
