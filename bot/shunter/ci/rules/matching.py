"""Which of the base branch's workflows apply to a change, and why the others do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from shunter.ci.rules.triggers import runs_on_commits, types_of
from shunter.ci.state import Change, WorkflowMatch
from shunter.config import CONFIG_PATH, Config, WorkflowConfig
from shunter.fleet.routing import Question
from shunter.markdown import code, listing
from shunter.problems import Problem
from shunter.validate.triggers import follows_commits
from shunter.workflows import WORKFLOWS, Filters

DEFAULT_TYPES = ("opened", "synchronize", "reopened")


@dataclass(frozen=True, slots=True)
class WorkflowTriggers:
    """The part of a workflow file that planning needs."""

    name: str
    events: Mapping[str, Filters]
    dispatchable: bool = False
    questions: tuple[Question, ...] = ()  # of its routing jobs
    calls: tuple[str, ...] = ()  # the local workflows, by file name
    uncounted: str = ""  # see `WorkflowMatch`
    waits_for_checks: bool = False  # one of its jobs waits for all other checks, and so for ours
    problem: Problem | None = None  # why the file cannot be read
    names_pull_request: bool = False  # of a file that cannot be read


@dataclass(frozen=True, slots=True)
class Trigger:
    """The event that GitHub saw."""

    change: Change
    paths: Sequence[str] = ()
    all_paths: bool = False  # whether those are all that changed
    action: str | None = None  # what brought this head, if known
    moved: Mapping[str, str] = field(default_factory=dict)  # new paths by old; empty if deleted


def match_workflows(
    config: Config, base: Mapping[str, WorkflowTriggers], trigger: Trigger
) -> list[WorkflowMatch]:
    """Judge each workflow by the base branch's files, which the change cannot edit."""
    matches = []
    for workflow in dict.fromkeys([*config.workflows, *sorted(base)]):
        if workflow in base:
            listed = config.workflows.get(workflow)
            match = _match(workflow, base[workflow], listed, trigger)
            matches.append(_after_edits(match, base[workflow], trigger))
        else:
            reason = f"the branch {code(trigger.change.base)} does not have it"
            matches.append(WorkflowMatch(workflow, reason=reason, filtered=True))
    return matches


def expects_more(base: Mapping[str, WorkflowTriggers], trigger: Trigger) -> bool:
    """Whether GitHub may start a run that the plan does not wait for."""
    return any(path.startswith(f"{WORKFLOWS}/") for path in trigger.paths) or any(
        file.problem or _follows_pushes(file, trigger, surely=False) for file in base.values()
    )


def has_no_tests(config: Config, base: Mapping[str, WorkflowTriggers]) -> bool:
    """Whether the base has workflows, but none whose filters or conditions judge each new head."""
    listed = [each.on.pull_request for name, each in config.workflows.items() if name in base]
    native = {name: file.events.get("pull_request") for name, file in base.items()}
    watched = [each for name, each in native.items() if each and not config.ignores(name)]
    if any(each and follows_commits(each) for each in listed) or any(
        "synchronize" in (each.types or DEFAULT_TYPES) for each in watched
    ):
        return False
    # What a label or a command starts may be the tests. A greeter is not.
    pushes = [each for file in base.values() if (each := file.events.get("push"))]
    if listed or any("labeled" in (each.types or ()) for each in watched):
        pushes = [each for each in pushes if each.admits_branch("topic") and not _only_tags(each)]
    if listed or any(native.values()):
        return bool(pushes) or any(file.uncounted for file in base.values())
    return any(not file.problem for file in base.values())


def native_types(base: Mapping[str, WorkflowTriggers]) -> tuple[str, ...]:
    triggers = filter(None, (file.events.get("pull_request") for file in base.values()))
    return tuple(sorted({each for filters in triggers for each in filters.types or DEFAULT_TYPES}))


def config_fault(
    config: Config, base: Mapping[str, WorkflowTriggers], trigger: Trigger, *, is_default: bool
) -> str:
    """In Markdown, why the config cannot be meant for this base: a workflow would go untested."""
    kind = trigger.change.kind
    if kind == "push":
        return ""
    if is_default and (unknown := [name for name in config.require if name not in base]):
        return f"`require` lists {listing(unknown)}, which the default branch does not have."
    missing = [
        name
        for name, listed in config.workflows.items()
        if name not in base
        if is_default or ((filters := getattr(listed.on, kind)) and not _miss(filters, trigger))
    ]
    forgotten = [
        name
        for name, file in sorted(base.items())
        if file.dispatchable and name not in config.workflows and "pull_request" not in file.events
    ]
    if not forgotten or (config.workflows and not missing):
        return ""
    cause = (
        f"lists {listing(missing)}, which {code(trigger.change.base)} does not have"
        if missing
        else "lists no workflow"
    )
    return (
        f"{code(CONFIG_PATH)} {cause}, while {listing(forgotten)} is made to be dispatched and is "
        "not listed. Correct the config, or remove the input `shunter-run` there, and push again."
    )


def _match(
    workflow: str, file: WorkflowTriggers, listed: WorkflowConfig | None, trigger: Trigger
) -> WorkflowMatch:
    kind = trigger.change.kind
    native = file.events.get(kind)
    reason = "" if native is None else _native_miss(native, trigger)
    if native is not None and not reason:
        return WorkflowMatch(workflow, file.name, "await")
    # A push runs the head's copy of the file. If that is edited, the run must still come.
    if _follows_pushes(file, trigger) and f"{WORKFLOWS}/{workflow}" in trigger.paths:
        return WorkflowMatch(workflow, file.name, "await", by_push=True)
    elsewhere = native is not None and not native.admits_branch(trigger.change.target)
    if listed is None or kind == "push":
        filtered = _is_filtered(file, trigger)
        return WorkflowMatch(
            workflow,
            file.name,
            "never",
            reason,
            for_other_base=elsewhere,
            filtered=filtered,
            follows_runs="workflow_run" in file.events,
            uncounted="" if filtered else file.uncounted,
        )
    filters = listed.on.pull_request if kind == "pull_request" else listed.on.merge_group
    # On a branch from before the conversion, the file's own filters decide.
    if filters is not None and (native is None or file.dispatchable):
        reason = _miss(filters, trigger)
        if not reason and kind == "pull_request" and not runs_on_commits(listed):
            reason = f"it starts only on {listing(list(types_of(listed)))}"
            return WorkflowMatch(workflow, file.name, "ask", reason, by_event=True)
        if not reason:
            return WorkflowMatch(workflow, file.name, "dispatch")
    if kind != "pull_request":
        return WorkflowMatch(workflow, file.name, "never", reason)
    return WorkflowMatch(workflow, file.name, "ask", reason, for_other_base=elsewhere)


def _after_edits(match: WorkflowMatch, file: WorkflowTriggers, trigger: Trigger) -> WorkflowMatch:
    """Allow for a file that is broken on the base, or that the change renames or deletes."""
    path, is_pull = f"{WORKFLOWS}/{match.workflow}", trigger.change.is_pull
    if file.problem and match.mode == "never" and path not in trigger.paths:
        if not (is_pull and file.names_pull_request):
            return replace(match, ignored=True)
        obstacle = "its file on the base branch is broken. Mend it there, or in this change"
        return replace(match, mode="await", obstacle=obstacle)
    if match.mode != "await" or path not in trigger.moved:
        return match
    folder, _, name = trigger.moved[path].rpartition("/")
    if folder == WORKFLOWS and name.endswith((".yml", ".yaml")):
        return replace(match, workflow=name)
    obstacle = "this change removes it. If that is meant, a maintainer can `/ci override`"
    return replace(match, obstacle=obstacle)


def _is_filtered(file: WorkflowTriggers, trigger: Trigger) -> bool:
    """Whether its own branch or path filters say that nothing starts it for this change."""
    own = [
        file.events[name] for name in ("pull_request", "pull_request_target") if name in file.events
    ]
    starts_otherwise = "workflow_run" in file.events or _follows_pushes(file, trigger)
    if not own and (push := file.events.get("push")) and "workflow_run" not in file.events:
        return trigger.all_paths and not push.admits_paths(trigger.paths)
    return bool(own) and not starts_otherwise and all(_miss(each, trigger) for each in own)


def _follows_pushes(file: WorkflowTriggers, trigger: Trigger, *, surely: bool = True) -> bool:
    """Whether a push to the pull request's own branch starts it."""
    change, filters = trigger.change, file.events.get("push")
    if filters is None or change.kind != "pull_request" or change.fork or _only_tags(filters):
        return False
    return filters.admits_branch(change.branch) and not (surely and filters.filters_paths)


def _only_tags(filters: Filters) -> bool:
    no_branches = filters.branches is None and filters.branches_ignore is None
    return no_branches and (filters.tags is not None or filters.tags_ignore is not None)


def _native_miss(filters: Filters, trigger: Trigger) -> str:
    """Why GitHub cannot be relied on to start a run. If it does start one, that run counts."""
    kind = trigger.change.kind
    if kind == "pull_request":
        needed = {trigger.action} if trigger.action else {"opened", "synchronize"}
        if not needed <= set(filters.types or DEFAULT_TYPES):
            return f"it starts only on {listing(list(filters.types or ()))}"
    if kind == "push" and _only_tags(filters):
        return "it starts only on tags"
    # GitHub ignores path filters in a merge queue, and elsewhere sees the same paths as we do.
    if kind != "merge_group" and not trigger.all_paths and not filters.admits_paths(trigger.paths):
        return "GitHub applies its path filter"
    return _miss(filters, trigger)


def _miss(filters: Filters, trigger: Trigger) -> str:
    base = trigger.change.target
    if not filters.admits_branch(base):
        return f"its branch filter does not admit {code(base)}"
    if not trigger.all_paths or filters.admits_paths(trigger.paths):
        return ""
    if filters.paths is not None:
        return f"no changed file matches its paths {listing(list(filters.paths))}"
    return f"every changed file is in its paths-ignore {listing(list(filters.paths_ignore or ()))}"
