"""Reading, once per head, what its plan rests on."""

import asyncio
from collections.abc import Mapping, Sequence

from shunter.config import CONFIG_PATH, Config
from shunter.context import Context
from shunter.github import Refused, Unavailable, models
from shunter.markdown import code, listing
from shunter.planning import timing
from shunter.planning.briefing import problem_line
from shunter.planning.plan import Outline, Trigger, expects_more, native_types, orphans, survey
from shunter.planning.situation import Situation
from shunter.planning.state import Basis, Change
from shunter.problems import InputError, Problem
from shunter.reconcile.configs import load_config, load_rollout, wait_for_config
from shunter.reconcile.files import WORKFLOWS, WorkflowFiles, is_workflow_file
from shunter.validate import check_repository

_LISTED_FILES = 3000  # the most that GitHub's API lists, and that its own filters look at
_KEPT_FINDINGS = 100
_KEPT_PATHS = 200


async def read_basis(ctx: Context, situation: Situation) -> Basis:
    stored = await load_config(ctx, max_age=0)
    situation.config, situation.config_problems = stored.config, stored.problems
    if stored.good is None:
        wait_for_config(ctx)
        return Basis(at=situation.now, usable=False)

    change, config = situation.change, stored.config
    if change.kind == "push" and change.branch != situation.default_branch:
        return Basis(at=situation.now, config=stored.good)  # it may as well be a tag
    files = await _base_files(ctx, change)
    outlines, notes = await _outlines(files)
    changed, complete = await _changed_files(ctx, situation)
    paths = [path for each in changed for path in (each.filename, each.previous_filename) if path]

    sighting = situation.sighting
    announced = sighting.action if sighting else None
    action = "synchronize" if situation.round.pushed else announced
    trigger = Trigger(change, paths, complete, action)

    rollout = config.runners.inline
    if config.runners.rollout is not None and change.kind != "push":
        rollout, trouble = await load_rollout(ctx, config.runners.rollout)
        notes += filter(None, [trouble])
    if _is_pull(change) and not complete:
        notes.append("GitHub does not list every changed file, so path filters count as met.")
    actor = sighting.sender if sighting else change.author
    return Basis(
        at=situation.now,
        config=stored.good,
        candidates=tuple(survey(config, outlines, trigger)),
        fault=_fault(config, outlines)
        if change.base == situation.default_branch and change.kind != "push"
        else "",
        expects_more=expects_more(outlines, trigger),
        reacts_to=native_types(outlines),
        rollout=rollout.for_users((change.author, actor)),
        actor=actor,
        notes=tuple(notes),
        github_changes=_github_changes(paths, complete),
        findings=await _validate(ctx, change, changed, files, stored.good, config),
    )


def _is_pull(change: Change) -> bool:
    return change.kind == "pull_request"


async def _changed_files(
    ctx: Context, situation: Situation
) -> tuple[list[models.ChangedFile], bool]:
    """The files that GitHub lists, and whether those are all."""
    change = situation.change
    if not _is_pull(change):
        return [], False
    try:
        changed = await ctx.repo.changed_files(change.number or 0)
    except Refused as refusal:
        if refusal.status != 422:  # the diff takes GitHub too long
            raise
        return [], False
    expected = change.changed_files or len(changed)
    is_short = len(changed) < min(expected, _LISTED_FILES)
    if is_short and situation.now < situation.round.began_at + timing.WEBHOOK_LAG:
        situation.subject.stale = True  # another push may have come in between
        raise Unavailable(0, "GitHub listed fewer files than the pull request changes")
    return changed, len(changed) >= expected


def _fault(config: Config, base: Mapping[str, Outline]) -> str:
    if not (forgotten := orphans(config, base)):
        return ""
    missing = [name for name in config.workflows if name not in base]
    cause = (
        f"lists {listing(missing)}, which the default branch does not have"
        if missing
        else "lists no workflow"
    )
    return (
        f"{code(CONFIG_PATH)} {cause}, while {listing(forgotten)} is made to be dispatched and is "
        "not listed. Correct the config, or remove the input `shunter-run` there, and push again."
    )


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


async def _outlines(files: WorkflowFiles) -> tuple[dict[str, Outline], list[str]]:
    outlines, notes = {}, []
    for name, outline in sorted((await files.outlines()).items()):
        if isinstance(outline, InputError):
            problem = problem_line(outline.problems[0])
            notes.append(f"A workflow on the base branch cannot be read. {problem}")
            outlines[name] = Outline("", {}, readable=False)
        else:
            outlines[name] = outline
    return outlines, notes[:10]


def _github_changes(paths: Sequence[str], complete: bool) -> tuple[str, ...]:
    touched = sorted({path for path in paths if path.startswith(".github/")})
    if len(touched) > _KEPT_PATHS or not complete:
        return (*touched[:_KEPT_PATHS], "(the list is cut short: there may be more)")
    return tuple(touched)


async def _validate(
    ctx: Context,
    change: Change,
    changed: Sequence[models.ChangedFile],
    base: WorkflowFiles,
    config_text: str,
    config: Config,
) -> tuple[Problem, ...] | None:
    """What `shunter check` would say once the change is merged, if it edits what Shunter reads."""
    touched = {path for each in changed for path in (each.filename, each.previous_filename) if path}
    if not touched & {CONFIG_PATH, *(f"{WORKFLOWS}/{name}" for name in config.workflows)}:
        return None
    head = await WorkflowFiles.at(ctx, change.head)
    edited = {path.rpartition("/")[2] for path in touched if is_workflow_file(path)}
    sources = await base.sources(base.blobs.keys() - edited)
    sources |= await head.sources(head.blobs.keys() & edited)
    files = {f"{WORKFLOWS}/{name}": source for name, source in sources.items()}
    if CONFIG_PATH not in touched:
        files[CONFIG_PATH] = config_text.encode()
    elif (source := await ctx.repo.file(CONFIG_PATH, change.head)) is not None:
        files[CONFIG_PATH] = source
    problems = await asyncio.to_thread(check_repository, files)
    relevant = [each for each in problems if each.severity == "error" or each.file in touched]
    return tuple(relevant[:_KEPT_FINDINGS])
