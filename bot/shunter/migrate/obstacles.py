"""Reasons against converting a workflow that no comparison of its jobs would show."""

import re
from collections.abc import Iterator, Mapping

from shunter.config import WorkflowConfig
from shunter.migrate.fleet import questions
from shunter.migrate.idle import reads_draft, skipped_pull_requests, skips_drafts
from shunter.migrate.meaning import never_runs
from shunter.migrate.refs import ref_obstacles
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import (
    NUMBER,
    OUR_INPUTS,
    PULL_REQUEST,
    Scenario,
    own_inputs,
)
from shunter.migrate.sources import PlacedStep, Source
from shunter.migrate.triggers import Move
from shunter.problems import Problem
from shunter.validate.lines import line_of
from shunter.validate.triggers import follows_commits
from shunter.workflows import ExpressionError, Workflow, render
from shunter.workflows.event_reads import EVENT_IN_SCRIPT, PULL_REQUEST_IN_SCRIPT
from shunter.workflows.expressions import parse_template, to_text

_DISPATCHED_TYPES = ("opened", "synchronize", "reopened", "ready_for_review")
_PER_PULL_REQUEST = re.compile(rf"{NUMBER}|head_ref|(?<!base_)sha\b|run_id|run_number|title")
_OTHER_OUTPUT = r"needs\.{job}\.(?!outputs\.label-type\b)[\w.-]+"
_HANDED_ON = r"\bjobs\.{job}\.[\w.-]+"
_THROUGH_ENV = (
    "Pass in what it needs through `env`, as `${{ github.event... }}`, which can be rewritten."
)


def blockers(reach: Reach, listed: WorkflowConfig | None) -> Iterator[Problem]:
    """Reasons that `--only` cannot overrule: the result would not run."""
    workflow = reach.workflow
    for spec in own_inputs(workflow):
        name = spec.name
        if name.lower() in OUR_INPUTS:
            cause = f"The workflow has its own input `{name}`, which Shunter would fill in."
            yield Problem(workflow.path, spec.line, cause, "Rename the input.")
        elif spec.required and spec.default is None and not (listed and name in listed.inputs):
            cause = f"A dispatch has to give the input `{name}`, and Shunter has no value for it."
            yield Problem(workflow.path, spec.line, cause, "Give it a default, or drop `required`.")
    for source in reach.sources.values():
        yield from _other_uses_of_determinator(source)
    for source, job, question in questions(reach):
        if "${{" in repr(question):
            cause = "The determinator's experiments or issue are given by an expression."
            yield Problem(source.path, job.line_of("with"), cause, "Write them out.")


def obstacles(reach: Reach, move: Move, scenario: Scenario) -> Iterator[Problem]:
    if move.pull_request:
        yield from _trigger_types(reach)
        yield from _second_trigger(reach.workflow)
        if skipped := skipped_pull_requests(reach):
            cause = f"It skips every job for {skipped}, and `CI` would not pass then."
            remedy = "Drop the condition, or convert it with --only and give it a `label` trigger."
            yield Problem(reach.top.path, reach.top.raw.line_of("jobs"), cause, remedy)
    yield from _differing_questions(reach)
    yield from _shared_group(reach, scenario)
    yield from ref_obstacles(reach, scenario)
    for source in reach.sources.values():
        contexts = scenario.before.contexts(reach.workflow, source)
        for step in source.steps:
            yield from _step_hazards(source, step, move, contexts)


def _trigger_types(reach: Reach) -> Iterator[Problem]:
    types = reach.workflow.triggers[PULL_REQUEST].types
    if types is None:
        return
    path, line = reach.top.path, reach.top.raw["on"][PULL_REQUEST].line_of("types")
    remedy = "Leave it to GitHub, or move the jobs that test commits to a workflow of their own."
    if others := [name for name in types if name not in _DISPATCHED_TYPES]:
        cause = f"It also runs on `{'`, `'.join(others)}`, and Shunter does not dispatch on that."
        yield Problem(path, line, cause, remedy)
    elif missing := [name for name in ("opened", "synchronize") if name not in types]:
        cause = f"It does not run on `{missing[0]}`, and Shunter dispatches for every commit."
        yield Problem(path, line, cause, remedy)
    elif "ready_for_review" in types and reads_draft(reach) and not skips_drafts(reach):
        cause = "It runs less for a draft, and Shunter runs a commit once, draft or not."
        yield Problem(path, line, cause, "Convert it with --only, and set `drafts: false` for it.")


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
            pattern = (_HANDED_ON if is_output else _OTHER_OUTPUT).format(job=re.escape(job))
            if found := re.search(pattern, site.text, re.IGNORECASE):
                cause = f"`{found[0]}` has no counterpart: Shunter gives only `label-type`."
                remedy = "Derive it from `label-type`, or drop it."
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
    hazards = {EVENT_IN_SCRIPT: "describes the dispatch"}
    if move.pull_request:
        hazards[PULL_REQUEST_IN_SCRIPT] = "says nothing of the pull request"
    for script, first_line in step.scripts:
        for pattern, effect in hazards.items():
            found = pattern.search(script)
            if found and not never_runs(step.guards, contexts):
                cause = f"The step reads `{found[0]}`, which {effect} in a dispatched run."
                line = source.line_with(found[0], first_line, script)
                yield Problem(source.path, line, cause, _THROUGH_ENV)
