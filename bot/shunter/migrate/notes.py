"""Warnings: what a conversion may change where the proof cannot look."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from shunter.config import CONFIG_PATH, Config
from shunter.migrate.fleet import questions
from shunter.migrate.identity import identity_notes
from shunter.migrate.idle import may_skip_everything
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import BRANCH, Wiring
from shunter.migrate.sources import Source
from shunter.migrate.triggers import Move
from shunter.migrate.variables import Setting, Variables
from shunter.problems import InputError, Problem
from shunter.validate.names import clashing_jobs
from shunter.workflows import Workflow
from shunter.workflows.jobs import written_steps
from shunter.yamldoc import YamlMap

_RUN_VARIABLES = re.compile(
    r"\b(?:GITHUB_(?:REF(?:_NAME|_TYPE)?|(?:TRIGGERING_)?ACTOR)|context\.(?:ref|actor))\b"
)
_EVENT_VARIABLES = re.compile(r"GITHUB_(?:EVENT_PATH|EVENT_NAME|HEAD_REF|BASE_REF|REF(?:_NAME)?)\b")
_SCRIPT_PATH = re.compile(r"(?<![\w/.$}-])[\w./-]{1,200}\.(?:py|sh|bash|js|mjs|ps1|rb)\b")
_RUN_PROPERTY = re.compile(
    r"workflow_run\.(?:name|display_title|event|head_\w+|pull_requests|actor|triggering_actor)"
)
_STEP_OUTPUT = re.compile(r"\bsteps\.([\w-]+)\.outputs\b", re.IGNORECASE)
_GENERATED = re.compile(r"^#.*(@generated|auto-?generated|do not edit)", re.I | re.M)
_TEST_HEAD = f"To test the head as before, set `test: head` in {CONFIG_PATH}."


def conversion_notes(
    converted: Mapping[str, tuple[Reach, Move]], config: Config, read: Callable[[str], str | None]
) -> Iterator[Problem]:
    sources = {s.path: s for reach, _ in converted.values() for s in reach.sources.values()}
    for source in sources.values():
        yield from _variables_in_scripts(source, read)
    for reach, move in converted.values():
        for clash in clashing_jobs(reach.workflow, config, reach.load):
            yield replace(clash, severity="warning")
        if move.pull_request and may_skip_everything(reach):
            cause = "For some pull requests it may skip every job, and then `CI` does not pass."
            remedy = "Add a job that always runs, or say when it applies in the config."
            yield _warning(reach.top.path, reach.top.raw.line_of("jobs"), cause, remedy)
        if len({question.opt_out for _, _, question in questions(reach)}) > 1:
            cause = "The run gets one `label-type`, so an opt-out of any of its jobs holds for all."
            yield _warning(reach.top.path, None, cause, f"See its entry in {CONFIG_PATH}.")
    of_pull_requests = [reach for reach, move in converted.values() if move.pull_request]
    yield from _unread_deciders(of_pull_requests)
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


def edit_notes(edited: Source) -> Iterator[Problem]:
    if _GENERATED.search(edited.text, 0, 500):
        cause = "The file says that it is generated."
        yield _warning(edited.path, 1, cause, "Make the same change in what generates it.")
    if (at := edited.text.find("format('refs/pull/{0}/merge'")) >= 0:
        cause = "`github.ref` still gives `refs/pull/N/merge` here, which moves with every push."
        remedy = "If a step checks it out, use `github.sha`: a later commit may not be approved."
        yield _warning(edited.path, edited.text.count("\n", 0, at) + 1, cause, remedy)


def kept_tags_note(workflow: Workflow) -> Problem:
    cause = "Its ciflow tags stay GitHub's: it runs differently for them than for a pull request."
    return _warning(workflow.path, workflow.raw.line_of("on"), cause, "To move them, use --only.")


def bystander_notes(reach: Reach, converted: list[Workflow]) -> Iterator[Problem]:
    """What the conversion of other workflows means for this one."""
    workflow, events = reach.workflow, reach.top.raw["on"]
    line = workflow.raw.line_of("on")
    if "push" in workflow.triggers and workflow.triggers["push"].admits_branch(BRANCH):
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


def _unread_deciders(reaches: Iterable[Reach]) -> Iterator[Problem]:
    """Actions out of sight whose outputs say which jobs run. One warning for each."""
    deciders: dict[str, tuple[str, int]] = {}
    for reach in reaches:
        unread = {(use.path, use.line): use.name for use in reach.unread}
        jobs = (job for source in reach.sources.values() for job in source.jobs.values())
        choices = "\n".join(f"{job.get('if')} {job.get('strategy')}" for job in jobs)
        for setting in Variables(reach).behind(choices):
            for step in _steps_read_by(setting):
                place = setting.source.path, step.line_of("uses")
                if place in unread:
                    deciders.setdefault(unread[place], place)
    for name, place in deciders.items():
        cause = f"`{name}` decides which jobs run, and no longer sees a pull request event."
        remedy = "Check that it still finds what changed: a job that it skips does not fail `CI`."
        yield _warning(*place, cause, remedy)


def _steps_read_by(setting: Setting) -> list[YamlMap]:
    """The steps that an output of a job or an action comes from."""
    path = setting.site.path
    owner = setting.source.at(path[:2] if path[0] == "jobs" else ("runs",))
    ids = {name.lower() for name in _STEP_OUTPUT.findall(setting.site.text)}
    steps = written_steps(owner) if isinstance(owner, YamlMap) else ()
    return [step for step in steps if "uses" in step and str(step.get("id")).lower() in ids]


def _variables_in_scripts(source: Source, read: Callable[[str], str | None]) -> Iterator[Problem]:
    remedy = "Check that Shunter's branch, event and App will do there."
    for step in source.steps:
        for script, first_line in step.scripts:
            if found := _RUN_VARIABLES.search(script):
                line = source.line_with(found[0], first_line, script)
                cause = f"The step reads `{found[0]}`, which differs in a dispatched run."
                yield _warning(source.path, line, cause, remedy)
            for path in _SCRIPT_PATH.findall(script):
                try:
                    text = read(path) or ""
                except InputError:
                    continue
                if found := _EVENT_VARIABLES.search(text):
                    line = text.count("\n", 0, found.start()) + 1
                    cause = f"The script reads `{found[0]}`, which differs in a dispatched run."
                    yield _warning(path.removeprefix("./"), line, cause, remedy)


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
