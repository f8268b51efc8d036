"""The plan's inputs, read once for each head: config, base workflows and changed files."""

from collections.abc import Mapping, Sequence

from shunter import Context, Pass, Refused, Unavailable, budget
from shunter.ci import timing
from shunter.ci.configs import load_config, load_rollout, wait_for_config
from shunter.ci.files import WorkflowFiles, is_workflow_file
from shunter.ci.messages import problem_line
from shunter.ci.rules.matching import (
    Trigger,
    WorkflowTriggers,
    config_fault,
    expects_more,
    has_no_tests,
    match_workflows,
    native_types,
)
from shunter.ci.rules.routing import questions_by_workflow
from shunter.ci.state import Change, PlanInputs
from shunter.config import CONFIG_PATH, Config
from shunter.github import models
from shunter.markdown import code
from shunter.workflows import WORKFLOWS
from shunter_handlers import runners

_LISTED_FILES = 3000  # the most that GitHub's API lists, and that its own filters look at
_MATCHING_STEPS = 2_000_000  # the changed paths may be a stranger's
_KEPT_PATHS = 200


async def read(ci: Pass) -> None:
    if not ci.testing:
        return
    test, inputs = ci.test, ci.test.inputs
    mended = inputs is not None and not inputs.usable and not ci.config_problems
    if inputs is None or mended or ci.must_read("plan"):
        ci.require("change")
        test.inputs = await _read_inputs(ci)
        ci.fresh.add("plan")
        runners.forget(ci)
        shared = await ci.storage.track_dormant(test.head, ci.now, except_for=ci.ctx.lane)
        if shared or test.inputs.expects_more:
            test.expect_runs(ci.now + timing.WEBHOOK_LAG)
    elif "change" in ci.fresh and ci.change.labels:  # a label may have gained a meaning
        ci.config = await ci.ctx.config()


async def _read_inputs(ci: Pass) -> PlanInputs:
    ctx = ci.ctx
    stored = await load_config(ctx, max_age=0)
    ci.config, ci.config_problems = stored.config, stored.problems
    if stored.good is None:
        wait_for_config(ctx)
        return PlanInputs(at=ci.now, usable=False)

    change, config = ci.change, stored.config
    if change.kind == "push" and change.branch != ctx.repository.default_branch:
        return PlanInputs(at=ci.now, config=stored.good)  # it may as well be a tag
    files = await _base_files(ctx, change)
    base, is_default = await files.triggers(), change.base == ctx.repository.default_branch
    notes = _notes(base, config)
    changed, complete = await _changed_files(ci)
    paths = [path for each in changed for path in (each.filename, each.previous_filename) if path]

    seen = ci.head_seen
    announced = seen.action if seen else None
    action = "synchronize" if ci.test.pushed else announced
    moved = {
        each.previous_filename: each.filename
        for each in changed
        if each.previous_filename and each.status == "renamed"
    }
    moved |= {each.filename: "" for each in changed if each.status == "removed"}
    trigger = Trigger(change, paths, complete, action, moved)
    try:
        with budget.limit(_MATCHING_STEPS):
            matches = match_workflows(config, base, trigger)
    except budget.OverBudget:
        trigger = Trigger(change, action=action, moved=moved)
        matches = match_workflows(config, base, trigger)
        notes.append("The changed paths take too long to match, so path filters count as met.")

    rollout, questions = config.runners.inline, questions_by_workflow(base, change.kind)
    if config.runners.rollout is not None and (change.kind != "push" or questions):
        rollout, trouble = await load_rollout(ctx, config.runners.rollout)
        notes += filter(None, [trouble])
    if change.is_pull and not complete:
        notes.append("GitHub does not list every changed file, so path filters count as met.")
    actor = seen.sender if seen else change.author
    return PlanInputs(
        at=ci.now,
        config=stored.good,
        matches=tuple(matches),
        no_tests=change.is_pull and has_no_tests(config, base),
        fault=config_fault(config, base, trigger, is_default=is_default),
        # GitHub says only after `opened` that a pull request is part of a stack.
        expects_more=expects_more(base, trigger) or (change.is_pull and not is_default),
        reacts_to=native_types(base),
        questions=questions,
        rollout=rollout.for_users((change.author, actor)),
        actor=actor,
        notes=tuple(notes),
        github_changes=_github_changes(paths, complete),
        to_validate=_to_validate(paths, config),
    )


async def _changed_files(ci: Pass) -> tuple[list[models.ChangedFile], bool]:
    """The files that GitHub lists, and whether those are all."""
    change = ci.change
    if not change.is_pull:
        return [], False
    try:
        changed = await ci.ctx.repo.changed_files(change.number or 0)
    except Refused as refusal:
        if refusal.status != 422:  # the diff takes GitHub too long
            raise
        return [], False
    # GitHub lists the files of whichever commit is the head at that moment.
    pull = await ci.ctx.repo.pull(change.number or 0)
    if pull is None or (pull.head.sha, pull.base.ref) != (change.head, change.base):
        raise Unavailable(0, "The pull request changed while its files were read")
    expected = change.changed_files or len(changed)
    is_short = len(changed) < min(expected, _LISTED_FILES)
    if is_short and ci.now < ci.test.began_at + timing.WEBHOOK_LAG:
        raise Unavailable(0, "GitHub listed fewer files than the pull request changes")
    return changed, len(changed) >= expected


async def _base_files(ctx: Context, change: Change) -> WorkflowFiles:
    if change.kind == "push":
        return await WorkflowFiles.at(ctx, change.head)
    files = await WorkflowFiles.at(ctx, change.base)
    if not files.blobs:
        # A missing folder and a branch that GitHub does not show yet both answer 404.
        if await ctx.repo.branch_tip(change.base) is None:
            raise Unavailable(404, "GitHub does not show the base branch")
        files = await WorkflowFiles.at(ctx, change.base)  # one stray 404 must not pass a commit
    return files


def _notes(base: Mapping[str, WorkflowTriggers], config: Config) -> list[str]:
    notes = []
    for name, file in sorted(base.items()):
        if file.problem:
            notes.append(f"A workflow on the base branch is broken. {problem_line(file.problem)}")
        elif file.waits_for_checks and not config.ignores(name):
            notes.append(
                f"A job of {code(name)} waits for all other checks, and `CI` waits for it. "
                "Add the workflow to `watch.ignore`, or have the job ignore `CI`."
            )
    return notes[:10]


def _github_changes(paths: Sequence[str], complete: bool) -> tuple[str, ...]:
    touched = sorted({path for path in paths if path.startswith(".github/")})
    if len(touched) > _KEPT_PATHS or not complete:
        return (*touched[:_KEPT_PATHS], "(the list is cut short: there may be more)")
    return tuple(touched)


def _to_validate(paths: Sequence[str], config: Config) -> tuple[str, ...]:
    if {CONFIG_PATH, *(f"{WORKFLOWS}/{name}" for name in config.workflows)}.isdisjoint(paths):
        return ()
    return tuple(sorted({path for path in paths if path == CONFIG_PATH or is_workflow_file(path)}))
