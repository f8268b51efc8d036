"""What a change's checks say beside the results of its runs."""

from collections.abc import Sequence

from shunter.ci.rules.plan import Plan
from shunter.ci.rules.tracking import why_not_awaited
from shunter.ci.rules.trust import approval_command
from shunter.ci.state import Change, HeadTest, PlanInputs, WorkflowMatch
from shunter.config import CONFIG_PATH, Config
from shunter.durations import duration
from shunter.markdown import code, listing, text
from shunter.problems import Problem
from shunter.results.checks import VALIDATION, Check, digest
from shunter.results.summary import (
    Blocker,
    CheckDetails,
    fit,
    overall_check,
    section,
    workflow_line,
)
from shunter.results.verdict import State, Verdict

_SHOWN_PROBLEMS = 20
_COMMENT_BYTES = 60_000

CONFIRMING = Blocker(State.PENDING, "Confirming the results with GitHub")
READING = Blocker(State.PENDING, "Reading the latest change")
DRAFT = Blocker(
    State.PENDING,
    "Waiting until it is ready for review",
    "Some workflows start only when this pull request is marked ready for review.",
)


def no_plan(error: str, *, timed_out: bool) -> Blocker:
    detail = error and f"The plan cannot be read yet: {code(error)}"
    if timed_out:
        return Blocker(State.TIMED_OUT, "Planning timed out", detail)
    return Blocker(State.PENDING, "Planning", detail)


def broken_config(problems: Sequence[Problem]) -> Blocker:
    lines = [
        f"{code(CONFIG_PATH)} on the default branch is broken, and there is no earlier good "
        "one to go by. CI starts once it is corrected there.",
        "",
        *(f"- {problem_line(each)}" for each in problems[:_SHOWN_PROBLEMS]),
    ]
    return Blocker(State.FAILED, f"{CONFIG_PATH} is broken", "\n".join(lines))


def needs_approval(head: str, strangers: Sequence[str], github_changes: Sequence[str]) -> Blocker:
    names = ", ".join(text(login) or "a deleted account" for login in strangers)
    touched = section("It changes these files under `.github/`", map(code, github_changes))
    lines = [
        f"Nothing is dispatched for this commit until it is approved. Not trusted: {names}.",
        "",
        f"With write access, press **Approve** or comment {approval_command(head)}.",
        "",
        "Approving is as powerful as pushing the commit to a branch yourself: its code runs with "
        "this repository's secrets, and workflows get the title and the description. Each push or "
        "edit needs a new approval.",
        "",
        *(touched or ["It changes nothing under `.github/`."]),
    ]
    return Blocker(State.WAITING, "Waiting for approval", "\n".join(lines).strip(), "approve")


def edit_needs_approval(head: str) -> Blocker:
    detail = (
        "The title or the description has changed since this commit was approved, and workflows "
        "get both. Nothing more is dispatched until someone with write access has read them, and "
        f"presses **Approve** or comments {approval_command(head)}."
    )
    return Blocker(State.WAITING, "Waiting for approval", detail, "approve")


def refused_branch(branch: str, refusal: str) -> Blocker:
    detail = (
        f"GitHub refused to write the branch {code(branch)}: {code(refusal)}\n\n"
        "If a ruleset covers `shunter/**`, add the App to its bypass list. The App also needs "
        "write access to contents and workflows. Then comment `/ci retry`."
    )
    return Blocker(State.FAILED, "GitHub refused the branch", detail, "retry")


def no_test_merge(test: HeadTest, timeout: float, now: float) -> Blocker:
    if test.merge_wait == "conflict":
        detail = f"The head cannot be merged into {code(test.base)}. Resolve the conflict and push."
        return Blocker(State.FAILED, "Merge conflict", detail, "retry")
    detail = f"GitHub has not yet merged this head into {code(test.base)}."
    if test.merge_wait == "stale":
        detail += " Its test merge is out of date; a push makes it build a new one."
    if now >= test.merge_wait_since + timeout:
        return Blocker(State.TIMED_OUT, f"No test merge after {duration(timeout)}", detail, "retry")
    return Blocker(State.PENDING, "Waiting for GitHub's test merge", detail)


def no_tests(matches: Sequence[WorkflowMatch], config: Config) -> Blocker:
    detail = (
        "No job has passed on this commit, and the base branch has no workflow that "
        "`pull_request` starts for it. `CI` passes once a run on a push of this commit has. "
        f"{_require_advice(matches, config)} A maintainer can also `/ci override`."
    )
    return Blocker(State.PENDING, "Waiting for tests to start", " ".join(detail.split()))


def _require_advice(matches: Sequence[WorkflowMatch], config: Config) -> str:
    names = [each.workflow for each in matches if each.uncounted][:_SHOWN_PROBLEMS]
    line = code(f"require: [{', '.join(dict.fromkeys([*config.require, *names]))}]", 1000)
    return f"To count tests that start in another way, add {line} to the config." if names else ""


def left_out_lines(
    change: Change, test: HeadTest, plan: Plan, config: Config, verdict: Verdict
) -> list[str]:
    counted = {result.tracked.workflow for result in verdict.results}
    planned = (each.workflow for each in plan.workflows)
    reasons = [*plan.left_out, *((name, why_not_awaited(name, test, config)) for name in planned)]
    lines = [f"{code(name)}: {why}." for name, why in reasons if why and name not in counted]
    matches = test.inputs.matches if test.inputs else ()
    uncounted = [
        each
        for each in matches
        if change.is_pull and each.uncounted and each.workflow not in counted
        if not config.ignores(each.workflow)
    ]
    for how in dict.fromkeys(each.uncounted for each in uncounted):
        names = [each.workflow for each in uncounted if each.uncounted == how]
        lines.append(f"{listing(names, 30)}: does not count ({how}).")
    if uncounted and (counted or not (test.inputs and test.inputs.no_tests)):
        follows = any(each.follows_runs for each in uncounted)
        title = " A `workflow_run` workflow needs its `head_sha` in `run-name`." if follows else ""
        lines.append(_require_advice(uncounted, config) + title)
    others = [
        each.workflow
        for each in matches
        if each.mode == "never" and not each.reason and each not in uncounted
    ]
    if others and not counted:  # the tests may be started in some other way
        lines.append(f"{listing(others, 30)}: no {code(change.kind)} trigger.")
    return lines


def config_warnings(inputs: PlanInputs, problems: Sequence[Problem], test: HeadTest) -> list[str]:
    warnings = [
        f"The config is broken, so the last good one is in force. {problem_line(problem)}"
        for problem in (problems[:_SHOWN_PROBLEMS] if inputs.usable else ())
    ]
    if any(problem.severity == "error" for problem in test.findings or ()):
        warnings.append(f"Merging this would break CI's set-up: see the check `{VALIDATION}`.")
    rollout = dict.fromkeys(each for fleet in test.fleets.values() for each in fleet.warnings)
    return warnings + [f"Rollout: {text(each)}" for each in list(rollout)[:_SHOWN_PROBLEMS]]


def validation_check(findings: Sequence[Problem]) -> Check:
    """It is apart from `CI`, because a pull request's config does not govern its own run."""
    errors = [problem for problem in findings if problem.severity == "error"]
    lines = [
        *section("Errors", map(problem_line, errors)),
        *section("Warnings", (problem_line(each) for each in findings if each not in errors)),
        "`shunter check .` makes the same checks on a checkout.",
    ]
    title = f"Errors in {listing(sorted({each.file for each in errors}), 3).replace('`', '')}"
    title = title[:250] if errors else "The config and the workflows agree"
    state = State.FAILED if errors else State.PASSED
    return Check(VALIDATION, state, title, fit(lines), digest(lines))


def status_reply(head: str, verdict: Verdict, details: CheckDetails) -> str:
    return f"`CI` on {head[:7]}: {text(overall_check(verdict, details).title)}"


def why_reply(head: str, verdict: Verdict, details: CheckDetails) -> str:
    lines = [
        status_reply(head, verdict, details),
        "",
        *([*details.blocker.detail.split("\n"), ""] if details.blocker else []),
        *section("Workflows", map(workflow_line, verdict.results)),
        *section("Fleet", details.fleet),
        *section("Left out", details.left_out),
        *section("Warnings", details.warnings),
    ]
    return fit(lines, _COMMENT_BYTES)


def problem_line(problem: Problem) -> str:
    where = code(problem.file) + (f", line {problem.line}" if problem.line else "")
    return f"{where}: {_with_code(problem.cause)} {_with_code(problem.remedy)}".rstrip()


def _with_code(message: str) -> str:
    """A problem's text marks names with backticks. All of it may quote the user."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return text(message)
    pieces = []
    for index, part in enumerate(parts):
        before, after = " " * part.startswith(" "), " " * part.endswith(" ")
        pieces.append(
            code(part) if index % 2 else f"{before}{text(part)}{after}" if part.strip() else " "
        )
    return "".join(pieces).strip()
