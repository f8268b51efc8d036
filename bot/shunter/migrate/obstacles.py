"""Reasons against converting a workflow that no comparison of its jobs would show."""

import re
from collections.abc import Callable, Iterator, Mapping

from shunter.config import Config
from shunter.config.inputs import RUNNERS_INPUT
from shunter.config.workflow_keys import PULL_REQUEST_TYPES
from shunter.migrate.action_steps import action_obstacles
from shunter.migrate.fleet import questions
from shunter.migrate.idle import needs_label
from shunter.migrate.meaning import never_runs
from shunter.migrate.refs import ref_obstacles
from shunter.migrate.repository import Reach
from shunter.migrate.runs_on import is_wiring
from shunter.migrate.scenarios import (
    NUMBER,
    OUR_INPUTS,
    PULL_REQUEST,
    Scenario,
    own_inputs,
)
from shunter.migrate.script_files import deciding_scripts
from shunter.migrate.sources import PlacedStep, Source, is_router
from shunter.migrate.triggers import CLOSED, TO_DRAFT, Move
from shunter.migrate.untrusted import injections, variables_run_as_code
from shunter.problems import Problem
from shunter.validate.lines import line_of
from shunter.validate.triggers import follows_commits
from shunter.workflows import ExpressionError, Workflow, render
from shunter.workflows.event_reads import EVENT_IN_SCRIPT, PULL_REQUEST_IN_SCRIPT
from shunter.workflows.expressions import parse_template, to_text

_COMMIT_TYPES = ("opened", "synchronize", "reopened", "ready_for_review")
_ACTIVITY_IN_SCRIPT = re.compile(r"context\.payload\??\.(?:action|label|before|after|changes)\b")
_PER_PULL_REQUEST = re.compile(rf"{NUMBER}|head_ref|(?<!base_)sha\b|run_id|run_number|title")
_OTHER_OUTPUT = r"needs\.{job}\.(?!outputs\.label-type\b)[\w.-]+"
_HANDED_ON = r"\bjobs\.{job}\.[\w.-]+"
_THROUGH_ENV = (
    "Pass in what it needs through `env`, as `${{ github.event... }}`, which can be rewritten."
)


def blockers(reach: Reach, move: Move, config: Config) -> Iterator[Problem]:
    """Reasons that `--only` cannot overrule: the result would not run."""
    workflow = reach.workflow
    listed = config.workflows.get(workflow.file)
    given = {*dict(move.fillers), *(listed.inputs if listed else ())}
    for spec in own_inputs(workflow):
        name = spec.name
        if name.lower() in OUR_INPUTS or (config.runners.fleets and name.lower() == RUNNERS_INPUT):
            cause = f"The workflow has its own input `{name}`, which Shunter would fill in."
            yield Problem(workflow.path, spec.line, cause, "Rename the input.")
        elif spec.required and spec.default in (None, "") and name not in given:
            cause = f"A dispatch has to give the input `{name}`, and Shunter has no value for it."
            yield Problem(workflow.path, spec.line, cause, "Give it a default, or drop `required`.")
    if move.pull_request:
        yield from _other_types(reach)
    for source in reach.sources.values():
        yield from _other_uses_of_determinator(source)
    for source, job, question in questions(reach):
        if "${{" in repr(question):
            cause = "The determinator's experiments or issue are given by an expression."
            yield Problem(source.path, job.line_of("with"), cause, "Write them out.")


def obstacles(
    reach: Reach, move: Move, scenario: Scenario, read: Callable[[str], str | None]
) -> Iterator[Problem]:
    """Reasons that `--only` turns into warnings. Raises `InputError` if no run could start."""
    if move.pull_request:
        yield from _missing_types(reach.workflow, needs_label(reach))
        yield from _second_trigger(reach.workflow)
        yield from (each.problem for each in injections(reach, scenario.before))
        yield from variables_run_as_code(reach, scenario.before)
    yield from _differing_questions(reach)
    yield from _shared_group(reach, scenario)
    yield from ref_obstacles(reach, scenario)
    yield from action_obstacles(reach, scenario)
    yield from deciding_scripts(reach, scenario, read)
    for source in reach.sources.values():
        contexts = scenario.before.contexts(reach.workflow, source)
        for step in source.steps:
            yield from _step_hazards(source, step, move, contexts)


def _other_types(reach: Reach) -> Iterator[Problem]:
    workflow = reach.workflow
    types = workflow.triggers[PULL_REQUEST].types or ()
    others = [name for name in types if name not in PULL_REQUEST_TYPES]
    acts_on_draft = any(TO_DRAFT in site.text for s in reach.sources.values() for site in s.sites)
    harmless = {CLOSED} if acts_on_draft else {CLOSED, TO_DRAFT}
    if others and (not set(others) <= harmless or len(others) == len(types)):
        cause = f"It runs on `{'`, `'.join(others)}`, and Shunter does not dispatch on that."
        yield _of_types(workflow, cause)


def _missing_types(workflow: Workflow, needs_label: bool) -> Iterator[Problem]:
    types = workflow.triggers[PULL_REQUEST].types or ()
    needed = ["synchronize"] if needs_label and "labeled" in types else ["opened", "synchronize"]
    missing = [name for name in needed if name not in types]
    if missing and not set(types).isdisjoint(_COMMIT_TYPES):
        cause = f"It does not run on `{missing[0]}`, and Shunter dispatches for every commit."
        yield _of_types(workflow, cause)


def _of_types(workflow: Workflow, cause: str) -> Problem:
    remedy = "Leave it to GitHub, or move the jobs that test commits to a workflow of their own."
    return Problem(workflow.path, line_of(workflow.raw, "on", PULL_REQUEST, "types"), cause, remedy)


def _second_trigger(workflow: Workflow) -> Iterator[Problem]:
    target = workflow.triggers.get("pull_request_target")
    if target and follows_commits(target):
        cause = "It also runs for every commit on `pull_request_target`, which stays GitHub's."
        remedy = "Remove that trigger: an approved commit from a fork gets the secrets anyway."
        line = line_of(workflow.raw, "on", "pull_request_target")
        yield Problem(workflow.path, line, cause, remedy)


def _other_uses_of_determinator(source: Source) -> Iterator[Problem]:
    for job in source.determinators:
        for site in source.kept_sites:
            is_output = site.path[0] == "on"
            if is_router(source.determinators[job]) and is_wiring(site.path):
                continue
            pattern = (_HANDED_ON if is_output else _OTHER_OUTPUT).format(job=re.escape(job))
            if found := re.search(pattern, site.text, re.IGNORECASE):
                cause = f"`{found[0]}` has no counterpart: Shunter gives only `label-type`."
                remedy = "Derive it from `label-type`, or drop it."
                if found[0].lower().endswith(f".outputs.{RUNNERS_INPUT}"):
                    cause = f"`{found[0]}` is read by hand, and a dispatch sends an input instead."
                    remedy = f"Take that out, and read `inputs.{RUNNERS_INPUT}` once converted."
                if is_output:
                    cause = f"`{found[0]}` would be empty once the determinator's job is gone."
                    remedy = "Let the callers ask the determinator themselves."
                line = source.line_with(found[0], site.line, site.text)
                yield Problem(source.path, line, cause, remedy)


def _differing_questions(reach: Reach) -> Iterator[Problem]:
    asked = list(questions(reach))
    for source, job, question in asked:
        first_source, _, first = asked[0]
        same_rollout = (question.eligible, question.issue) == (first.eligible, first.issue)
        if not same_rollout or (source is first_source and question.opt_out != first.opt_out):
            cause = "The run asks the determinator different questions, and gets one `label-type`."
            yield Problem(source.path, job.line, cause, "Split the workflow by fleet.")
        if parse_template(to_text(job.get("if")), True).checks_status:
            cause = "The determinator's condition uses a status function, and cannot be passed on."
            yield Problem(source.path, job.line_of("if"), cause, "Move it to the jobs it is for.")


def _shared_group(reach: Reach, scenario: Scenario) -> Iterator[Problem]:
    workflow = reach.workflow
    if workflow.concurrency is None:
        return
    try:
        group = render(workflow.concurrency.group, scenario.before.contexts(workflow, reach.top))
    except ExpressionError:
        return  # the proof reports it
    if group and not _PER_PULL_REQUEST.search(group):
        cause = (
            "All pull requests share its concurrency group, and Shunter would fail each one "
            "whose run another cancels."
        )
        remedy = "Put `${{ github.ref }}` in the group."
        yield Problem(workflow.path, workflow.raw.line_of("concurrency"), cause, remedy)


def _step_hazards(
    source: Source, step: PlacedStep, move: Move, contexts: Mapping[str, object]
) -> Iterator[Problem]:
    hazards = {EVENT_IN_SCRIPT: "names another event"}
    if move.pull_request:
        for pattern in (PULL_REQUEST_IN_SCRIPT, _ACTIVITY_IN_SCRIPT):
            hazards[pattern] = "says nothing of the pull request"
    for script, first_line in step.scripts:
        for pattern, effect in hazards.items():
            found = pattern.search(script)
            if found and not never_runs(step.guards, contexts):
                cause = f"The step reads `{found[0]}`, which {effect} in a dispatched run."
                line = source.line_with(found[0], first_line, script)
                yield Problem(source.path, line, cause, _THROUGH_ENV)
