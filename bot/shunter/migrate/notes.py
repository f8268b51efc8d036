"""Warnings: what a migration may change where the proof cannot look, and a person must decide."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from shunter.config import CONFIG_PATH, Config
from shunter.migrate.action_steps import action_of, deciders, earlier_checkout, leaves_workflow
from shunter.migrate.actions import known_action
from shunter.migrate.fleet import questions
from shunter.migrate.identity import Place, identity_notes, once
from shunter.migrate.meaning import never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.routing_workflow import PATH as ROUTING_PATH
from shunter.migrate.scenarios import BRANCH, FLEET, PULL_REQUEST, Wiring, for_origin
from shunter.migrate.script_files import Reader, event_scripts
from shunter.migrate.sources import PlacedStep, Source, is_router
from shunter.migrate.triggers import Move
from shunter.problems import Problem
from shunter.validate.names import clashing_jobs
from shunter.workflows import Workflow
from shunter.workflows.calls import passed_inputs

_RUN_VARIABLES = re.compile(
    r"\b(?:GITHUB_(?:REF(?:_NAME|_TYPE)?|(?:TRIGGERING_)?ACTOR)|context\.(?:ref|actor))\b"
)
_RUN_PROPERTY = re.compile(
    r"workflow_run\.(?:name|display_title|event|head_\w+|pull_requests|actor|triggering_actor)"
)
_MERGE_REF = re.compile(r"pr-number && format\('refs/pull/\{0\}/merge'")
_GENERATED = re.compile(r"^#.*(@generated|auto-?generated|do not edit)", re.I | re.M)
_TEST_HEAD = f"To test the head as before, set `test: head` in {CONFIG_PATH}."
_KEEP_OUT = "convert only the others with --only, and route the rest with --no-dispatch."
_TRUNKS = {"main", "master"}


def conversion_notes(
    converted: Mapping[str, tuple[Reach, Move]], config: Config, read: Reader
) -> Iterator[Problem]:
    for reach, move in converted.values():
        scenario = for_origin(move.origin, FLEET, Wiring())
        yield from (e for e in event_scripts(reach, scenario, read) if e.severity == "warning")
        for clash in clashing_jobs(reach.workflow, config, reach.load):
            yield replace(clash, severity="warning")
        if len({question.opt_out for _, _, question in questions(reach)}) > 1:
            cause = "The run gets one `label-type`, so an opt-out of any of its jobs holds for all."
            yield _warning(reach.top.path, None, cause, f"See its entry in {CONFIG_PATH}.")
    yield from _unread_deciders(converted.values())
    of_pull_requests = [reach for reach, move in converted.values() if move.pull_request]
    yield from _step_notes(of_pull_requests)
    yield from identity_notes(of_pull_requests)
    if config.test != "head":
        yield from _head_checkouts(converted)


def prefix_note(wiring: Wiring) -> Problem:
    default = f"`{wiring.default_prefix}`" if wiring.default_prefix else "empty"
    runs = "With the determinator gone, `push`, `schedule` and manual runs"
    if wiring.variable:
        cause = f"{runs} take `vars.{wiring.variable}`, or else the default prefix ({default})."
        return _warning(CONFIG_PATH, None, cause, "Give the App write access to Actions variables.")
    cause = f"{runs} get the default prefix ({default})."
    return _warning(CONFIG_PATH, None, cause, "To route them too, add --variable NAME.")


def edit_notes(edited: Iterable[Source]) -> Iterator[Problem]:
    generated: list[Place] = []
    moving: list[Place] = []
    for source in edited:
        if _GENERATED.search(source.text, 0, 500):
            generated.append((source.path, 1))
        if found := _MERGE_REF.search(source.text):
            moving.append((source.path, source.text.count("\n", 0, found.start()) + 1))
    cause = "The file says that it is generated"
    yield from once(generated, cause, "Make the same change in what generates it.")
    cause = "`github.ref` still gives `refs/pull/N/merge`, which moves with every push"
    remedy = "If a step checks it out, use `github.sha`: a later commit may not be approved."
    yield from once(moving, cause, remedy)


def kept_tags_note(workflow: Workflow) -> Problem:
    cause = "Its ciflow tags stay GitHub's: it runs differently for them than for a pull request."
    return _warning(workflow.path, workflow.raw.line_of("on"), cause, "To move them, use --only.")


def bystander_notes(reach: Reach, converted: list[Workflow], config: Config) -> Iterator[Problem]:
    """What the conversion of other workflows means for this one."""
    workflow, events = reach.workflow, reach.top.raw["on"]
    line = workflow.raw.line_of("on")
    push = workflow.triggers.get("push")
    if push and push.admits_branch(BRANCH) and config.test == "head":
        cause = "With `test: head`, Shunter's branches fire its `push` trigger."
        yield _warning(workflow.path, line, cause, "Exclude the branches `shunter/**`.")
    for event in ("create", "delete"):
        if event in workflow.triggers:
            cause = f"Shunter's branches fire its `{event}` trigger."
            yield _warning(workflow.path, line, cause, "Skip its jobs for refs under `shunter/`.")
    trigger = events.get("workflow_run") if isinstance(events, dict) else None
    if not isinstance(trigger, dict):
        return
    named = trigger.get("workflows")
    named = named if isinstance(named, list) else [named]
    followed = [each.file for each in converted if (each.name or each.path) in named]
    found = _RUN_PROPERTY.search(reach.top.text)
    if followed and (found or "branches" in trigger or "branches-ignore" in trigger):
        what = f"reads `{found[0]}`" if found else "filters by branch"
        if found:
            line = reach.top.text.count("\n", 0, found.start()) + 1
        cause = (
            f"It follows {', '.join(followed)} and {what}. A dispatched run has Shunter's title "
            "as its name, the event `workflow_dispatch`, and the branch `shunter/pr-N`."
        )
        yield _warning(workflow.path, line, cause, "Match on `workflow_run.path` and that branch.")


def _unread_deciders(converted: Iterable[tuple[Reach, Move]]) -> Iterator[Problem]:
    """Those that are no reason to leave a workflow. One warning for each."""
    places: dict[str, list[Place]] = {}
    for reach, move in converted:
        for use, site in deciders(reach, for_origin(move.origin, FLEET, Wiring())):
            if not leaves_workflow(use, site):
                places.setdefault(use.name, []).append((use.path, use.line))
    for name, found in places.items():
        cause = f"`{name}` decides what runs, and no longer sees a pull request event"
        yield from once(found, cause, "Read it: a job that it skips does not fail `CI`.")


def _step_notes(reaches: Iterable[Reach]) -> Iterator[Problem]:
    """One warning of each kind."""
    places: dict[tuple[str, str], list[Place]] = {}
    run = for_origin(PULL_REQUEST, FLEET, Wiring()).before
    for reach in reaches:
        bases = reach.workflow.triggers[PULL_REQUEST].branches
        has_other_bases = not bases or not set(bases) <= _TRUNKS
        for source in reach.sources.values():
            contexts = run.contexts(reach.workflow, source)
            for step in source.steps:
                found = list(_about_step(source, step, contexts, has_other_bases))
                for line, cause, remedy in (
                    found if found and not never_runs(step.guards, contexts) else ()
                ):
                    places.setdefault((cause, remedy), []).append((source.path, line))
    for (cause, remedy), found_at in places.items():
        yield from once(found_at, cause, remedy)


def _about_step(
    source: Source, step: PlacedStep, contexts: Mapping[str, object], has_other_bases: bool
) -> Iterator[tuple[int, str, str]]:
    line, action = step.node.line_of("uses"), action_of(step)
    for script, first_line in step.scripts:
        if found := _RUN_VARIABLES.search(script):
            cause = "A script reads the run's ref or actor, which are Shunter's branch and App now"
            yield source.line_with(found[0], first_line, script), cause, "Check that those will do."
    if action.caution and (known := known_action(step.action)):
        yield line, f"`{known[0]}` now {action.caution}", f"If that will not do, {_KEEP_OUT}"
    passed = passed_inputs(step.node)
    is_cache = action.is_cache or "cache" in step.action or passed.get("cache")
    if has_other_bases and (is_cache or passed.get("enable-cache")):
        cause = "A pull request into a release branch loses that branch's caches"
        yield line, cause, f"If cold builds cost too much, {_KEEP_OUT}"
    checkout = earlier_checkout(source, step, contexts) if action.needs_checkout else None
    if checkout:
        granted = source.at((*step.path[:2], "permissions")) or source.raw.get("permissions")
        keeps_token = passed_inputs(checkout.node).get("persist-credentials") not in (
            False,
            "false",
        )
        if not keeps_token or (isinstance(granted, dict) and "contents" not in granted):
            cause = f"`{step.action}` now fetches with git, and has no credentials for it"
            remedy = "In a private repository, keep the checkout's, with `contents: read`."
            yield line, cause, remedy


def routing_notes(sources: Iterable[Source]) -> Iterator[Problem]:
    places = [
        (source.path, job.line)
        for source in sources
        for job in source.jobs.values()
        if source.is_shared and is_router(job) and "permissions" not in job
    ]
    cause = "A routing job in a reusable workflow has only the permissions of its caller"
    yield from once(places, cause, "In a private repository, give the callers `checks: read`.")


def routing_runner_notes(reaches: Iterable[Reach]) -> Iterator[Problem]:
    """For a new routing job on its default runner. Enterprise Server has no hosted runners."""
    if not any("ubuntu-" in each.text for reach in reaches for each in reach.sources.values()):
        cause = "Routed runs wait for a job on `ubuntu-latest`, which no other workflow uses."
        remedy = "If you have no such runners, name others with --routing-runner."
        yield _warning(ROUTING_PATH, None, cause, remedy)


def _head_checkouts(converted: Mapping[str, tuple[Reach, Move]]) -> Iterator[Problem]:
    """Shunter's branch holds the merge. One warning for each action, and one for all tags."""
    wrappers: dict[str, tuple[str, int]] = {}
    for reach, _ in converted.values():
        for unread in reach.unread:
            if "checkout" in unread.name and unread.name != "actions/checkout":
                wrappers.setdefault(unread.name, (unread.path, unread.line))
    for name, (path, line) in wrappers.items():
        cause = f"If `{name}` takes the pull request's head from the event, it now takes the merge."
        yield _warning(path, line, cause, _TEST_HEAD)
    tagged = [reach.top for reach, move in converted.values() if move.labels]
    if tagged:
        who = tagged[0].file + (f" and {len(tagged) - 1} more" if tagged[1:] else "")
        cause = f"A ciflow tag is on the head, so checkouts in {who} now take the merge instead."
        yield _warning(tagged[0].path, tagged[0].raw.line_of("on"), cause, _TEST_HEAD)


def _warning(path: str, line: int | None, cause: str, remedy: str) -> Problem:
    return Problem(path, line, cause, remedy, "warning")
