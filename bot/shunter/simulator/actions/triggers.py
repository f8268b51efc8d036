"""Which workflows an event starts."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from shunter.problems import InputError
from shunter.simulator.actions import files, runs
from shunter.simulator.actions.state import Cause, Run
from shunter.simulator.git import Change
from shunter.simulator.merges import test_merge
from shunter.simulator.state import HEADS, Account, Json, Pull, RefWrite, Repo
from shunter.simulator.world import World
from shunter.workflows import Filters, Workflow
from shunter.workflows.patterns import PatternError, selects

_SKIP_CI = re.compile(
    r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true\s*\Z", re.MULTILINE
)
_DEFAULT_TYPES = ("opened", "synchronize", "reopened")
_MAX_FILTERED_FILES = 3000
_MAX_CHAIN = 3


def on_push(world: World, repo: Repo, write: RefWrite, by: Account, payload: Json) -> None:
    sha, faults = write.after, world.faults
    by_app = by is world.app.bot
    if sha is None or repo.parent or (by_app and not faults.app_refs_start_workflows):
        return
    message = repo.git.commits[sha].message
    if _SKIP_CI.search(message) and (faults.skip_ci_holds_for_app_refs or not by_app):
        return
    name = write.ref.split("/", 2)[2]

    @cache
    def changed() -> list[str]:
        before = write.before or repo.git.merge_base(repo.tip(repo.default_branch), sha)
        return _paths(world, repo.git.diff(before, sha))

    def admits(filters: Filters) -> bool:
        if not write.ref.startswith(HEADS):
            return filters.admits_tag(name)
        return filters.admits_branch(name) and _admits_paths(filters, changed)

    title = message.partition("\n")[0]
    _start_all(world, repo, Cause("push", payload, by, write.ref, sha, name, sha, title), admits)


def on_pull_request(world: World, pull: Pull, by: Account, payload: Json) -> None:
    repo = pull.repo
    if HEADS + pull.base_ref not in repo.refs:
        return

    action = payload["action"]

    @cache
    def changed() -> list[str]:
        base = pull.layers[0].base_sha if world.faults.stack_paths_from_trunk else pull.base_sha
        return _paths(world, repo.git.three_dot_diff(base, pull.head_sha))

    def admits(filters: Filters) -> bool:
        types = filters.types or _DEFAULT_TYPES
        # By one report it starts nothing: https://github.com/github/gh-stack/issues/425
        opened_late = (
            action == "stacked"
            and world.faults.stacking_starts_workflows
            and "opened" in types
            and not filters.admits_branch(pull.base_ref)
        )
        return (
            (action in types or opened_late)
            and filters.admits_branch(pull.target)
            and _admits_paths(filters, changed)
        )

    def start(event: str, ref: str, sha: str) -> None:
        cause = Cause(event, payload, by, ref, sha, pull.head_ref, pull.head_sha, pull.title, pull)
        _start_all(world, repo, cause, admits)
        if action in _DEFAULT_TYPES:
            _start_required(world, repo, cause, pull.target)

    start("pull_request_target", HEADS + repo.default_branch, repo.tip(repo.default_branch))
    if _SKIP_CI.search(repo.git.commits[pull.head_sha].message):
        return
    if pull.merged_by and pull.merge_commit_sha:
        start("pull_request", HEADS + pull.base_ref, pull.merge_commit_sha)
    elif merge := test_merge(world, pull).sha:
        start("pull_request", f"refs/pull/{pull.number}/merge", merge)


def on_merge_group(world: World, repo: Repo, by: Account, payload: Json) -> None:
    group = payload["merge_group"]
    ref, sha = group["head_ref"], group["head_sha"]
    cause = Cause("merge_group", payload, by, ref, sha, ref.removeprefix(HEADS), sha)
    base = group["base_ref"].removeprefix(HEADS)
    _start_all(world, repo, cause, lambda filters: filters.admits_branch(base))
    _start_required(world, repo, cause, base)


def on_workflow_run(world: World, run: Run, payload: Json) -> None:
    """What follows a run is on the default branch's newest commit, and has no trace of that run."""
    repo, depth, upstream = run.repo, 0, run.cause.upstream
    while upstream:
        depth, upstream = depth + 1, upstream.cause.upstream
    if depth >= _MAX_CHAIN:
        return
    branch, sha = repo.default_branch, repo.tip(repo.default_branch)
    cause = Cause(
        "workflow_run",
        payload,
        run.triggering_actor,
        HEADS + branch,
        sha,
        branch,
        sha,
        upstream=run,
    )

    def admits(filters: Filters) -> bool:
        wanted = filters.types is None or payload["action"] in filters.types
        return wanted and filters.admits_branch(run.branch)

    _start_all(world, repo, cause, admits)


def _start_all(world: World, repo: Repo, cause: Cause, admits: Callable[[Filters], bool]) -> None:
    for path in files.workflow_paths(repo, cause.sha):
        try:
            workflow = files.load(repo, cause.sha, path)
        except InputError:
            starts = _is_reported(world, repo.git.read(cause.sha, path) or b"", cause)
        else:
            filters = workflow.triggers.get(cause.event) if workflow else None
            starts = filters is not None and admits(filters)
            if starts and workflow and cause.upstream:
                starts = path != cause.upstream.file.path and _follows(workflow, cause.upstream)
        if starts and not (file := files.registered(world, repo, path)).disabled:
            runs.create(world, repo, file, cause)


def _is_reported(world: World, source: bytes, cause: Cause) -> bool:
    """A broken file's triggers cannot be read, so GitHub fails it on every push."""
    if cause.event == "pull_request" and world.faults.broken_file_fails_pull_requests:
        named = re.search(rb"\bpull_request\b", source) is not None
        return named and cause.payload["action"] in _DEFAULT_TYPES
    return cause.event == "push"


def _follows(workflow: Workflow, run: Run) -> bool:
    """`workflows` lists names or patterns of names. A file's name is not enough."""
    on = workflow.raw["on"]
    trigger = on.get("workflow_run") if isinstance(on, dict) else None
    written = (trigger or {}).get("workflows") or []
    names = [str(name) for name in (written if isinstance(written, list) else [written])]
    with suppress(PatternError):
        return run.name in names or selects(names, run.name)
    return False


def _start_required(world: World, repo: Repo, cause: Cause, base: str) -> None:
    """A ruleset on the default branch starts its workflows whatever their filters say."""
    for file in repo.required_workflows if base == repo.default_branch else ():
        with suppress(InputError):
            workflow = files.definition(world, repo, cause.sha, file)
            if workflow and cause.event in workflow.triggers:
                runs.create(world, repo, file, cause)


def _admits_paths(filters: Filters, changed: Callable[[], list[str]]) -> bool:
    return not filters.filters_paths or filters.admits_paths(changed())


def _paths(world: World, changes: list[Change]) -> list[str]:
    seen = changes[:_MAX_FILTERED_FILES]
    paths = [change.path for change in seen]
    if world.faults.path_filters_see_old_names:
        paths += [change.previous_path for change in seen if change.previous_path]
    return paths
