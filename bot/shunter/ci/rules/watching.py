"""Which of the runs that GitHub started belong to a change."""

from collections.abc import Iterator

from shunter.ci.rules.plan import PlannedWorkflow
from shunter.ci.state import Change, HeadTest
from shunter.config import Config
from shunter.lanes import BRANCH_PREFIX
from shunter.results.facts import Run, RunFacts


def watched_runs(
    change: Change, test: HeadTest, facts: RunFacts, config: Config
) -> Iterator[tuple[str, Run]]:
    """Each with the key of its trigger, which is its `TrackedRun.key` if it is the newest."""
    matches = {each.workflow: each for each in test.inputs.matches} if test.inputs else {}
    for run in facts.runs.values():
        match = None if run.ruleset_id else matches.get(run.workflow)
        required = change.is_pull and run.workflow in config.require and not run.ruleset_id
        if run.tested_sha != change.head or config.ignores(run.workflow):
            continue
        if match and match.ignored:
            continue
        name = f"{run.workflow}@{run.ruleset_id}" if run.ruleset_id else run.workflow
        is_ours = run.branch.startswith(BRANCH_PREFIX)
        if run.event == change.kind or (required and run.event == "pull_request_target"):
            if _is_own(run, change) and not (
                match and match.for_other_base and tested_base(run, test)
            ):
                yield f"{run.event}:{name}", run
            elif run.event == "push" and not is_ours:
                yield f"push:{name}:{run.branch}", run
        elif run.event == "push" and not is_ours:
            yield f"push:{name}:{run.branch}", run
        elif required and run.event in ("workflow_run", "workflow_dispatch") and not is_ours:
            yield f"{run.event}:{name}", run


def key_of(change: Change, awaited: PlannedWorkflow) -> str:
    if awaited.by_push:
        return f"push:{awaited.workflow}:{change.branch}"
    return f"{change.kind}:{awaited.workflow}"


def older_key(key: str, run_id: int) -> str:
    """The key of a run that has a newer one of its trigger."""
    return f"{key}:{run_id}"


def is_older(key: str) -> bool:
    return key.rpartition(":")[2].isdecimal()


def tested_base(run: Run, test: HeadTest) -> str:
    """For a run from before the base branch was changed, the base that it had. Otherwise empty."""
    if not test.retargeted or run.created_at > test.head_since or run.event == "push":
        return ""
    bases = [each.base for each in test.history if each.base != test.base]
    before = [
        each.base for each in test.history if each.base != test.base and each.at <= run.created_at
    ]
    return (before or bases or ["an earlier base"])[-1]


def _is_own(run: Run, change: Change) -> bool:
    # Another fork can have a branch of that name at that commit.
    repositories = {run.head_repository_id, change.head_repository_id} - {None}
    return run.branch == change.branch and len(repositories) < 2
