"""What a change's checks say beside the results."""

from collections.abc import Sequence

from shunter.config import CONFIG_PATH
from shunter.durations import duration
from shunter.markdown import code, listing, text
from shunter.planning.failover import failover_warnings
from shunter.planning.fleets import describe_fleets
from shunter.planning.plan import held_back_as_draft
from shunter.planning.situation import Situation
from shunter.planning.tracking import left_out_of_verdict
from shunter.problems import Problem
from shunter.results.checks import OVERALL, OVERALL_FOR_SIDE_BRANCH, VALIDATION, Check, digest
from shunter.results.summary import (
    Briefing,
    Hold,
    fit,
    section,
    write_checks,
)
from shunter.results.verdict import State, Verdict

_SHOWN_PROBLEMS = 20


def checks_of(situation: Situation, verdict: Verdict) -> list[Check]:
    checks = write_checks(verdict, brief(situation, verdict))
    basis = situation.round.basis
    if basis is not None and basis.findings is not None:
        checks.append(_validation_check(basis.findings))
    return checks


def brief(situation: Situation, verdict: Verdict) -> Briefing:
    change, round, plan = situation.change, situation.round, situation.plan
    hold = hold_of(situation)
    if hold is None and verdict.state is State.PASSED and not round.confirmed:
        hold = Hold(State.PENDING, "Confirming the results with GitHub")
    if situation.has_unread_news and round.override:
        hold = Hold(State.PENDING, "Reading the latest change")
    counted = {outcome.track.workflow for outcome in verdict.outcomes}
    unwatched = [
        (each.workflow, left_out_of_verdict(situation, each.workflow)) for each in plan.entries
    ]
    on_side_branch = change.kind == "push" and change.branch != situation.default_branch
    return Briefing(
        name=OVERALL_FOR_SIDE_BRANCH if on_side_branch else OVERALL,
        hold=hold,
        override=None if situation.has_unread_news else round.override,
        warnings=_warnings(situation),
        fleet=describe_fleets(situation),
        left_out=[
            f"{code(workflow)}: {reason}."
            for workflow, reason in [*plan.left_out, *unwatched]
            if reason and workflow not in counted
        ]
        + ([] if counted else _untriggered(situation)),
        takes_commands=change.kind == "pull_request",
        refreshes=round.refreshes,
    )


def _untriggered(situation: Situation) -> list[str]:
    """Worth a line only when nothing applies: the tests may be started in some other way."""
    basis, kind = situation.round.basis, situation.change.kind
    candidates = basis.candidates if basis else ()
    others = [each.workflow for each in candidates if each.mode == "never" and not each.reason]
    return [f"{listing(others, 30)}: no {code(kind)} trigger."] if others else []


def hold_of(situation: Situation) -> Hold | None:
    round, basis, plan = situation.round, situation.round.basis, situation.plan
    if basis is None:
        detail = round.trouble and f"The plan cannot be read yet: {code(round.trouble)}"
        if situation.now < max(round.began_at, round.stirred_at) + situation.config.timeout:
            return Hold(State.PENDING, "Planning", detail)
        return Hold(State.TIMED_OUT, "Planning timed out", detail)
    if not basis.usable:
        lines = [
            f"{code(CONFIG_PATH)} on the default branch is broken, and there is no earlier good "
            "one to go by. CI starts once it is corrected there.",
            "",
            *(f"- {problem_line(each)}" for each in situation.config_problems[:_SHOWN_PROBLEMS]),
        ]
        return Hold(State.FAILED, f"{CONFIG_PATH} is broken", "\n".join(lines))
    if basis.fault:
        return Hold(State.FAILED, "The config does not match the workflows", basis.fault)
    if plan.dispatched and not situation.cleared:
        vetted = round.vetted == situation.people
        return _approval_hold(situation) if vetted else Hold(State.PENDING, "Planning")
    if plan.dispatched and (hold := _branch_hold(situation)):
        return hold
    if held_back_as_draft(plan, basis.candidates):
        detail = "Some workflows start only when this pull request is marked ready for review."
        return Hold(State.PENDING, "Waiting until it is ready for review", detail)
    return None


def problem_line(problem: Problem) -> str:
    where = code(problem.file) + (f", line {problem.line}" if problem.line else "")
    return f"{where}: {_with_code(problem.cause)} {_with_code(problem.remedy)}".rstrip()


def _approval_hold(situation: Situation) -> Hold:
    round = situation.round
    strangers = ", ".join(text(login) or "a deleted account" for login in round.strangers)
    touched = list(round.basis.github_changes) if round.basis else []
    lines = [
        f"Nothing is dispatched for this commit until it is approved. Not trusted: {strangers}.",
        "",
        f"With write access, press **Approve** or comment {situation.approval_command}.",
        "",
        "Approving is as powerful as pushing the commit to a branch yourself: its code runs with "
        "this repository's secrets. Each push needs a new approval.",
        "",
        *section("It changes these files under `.github/`", map(code, touched)),
    ]
    if not touched:
        lines.append("It changes nothing under `.github/`.")
    return Hold(State.WAITING, "Waiting for approval", "\n".join(lines).strip(), "approve")


def _branch_hold(situation: Situation) -> Hold | None:
    round, base = situation.round, code(situation.change.base)
    if round.branch_refusal:
        detail = (
            f"GitHub refused to write the branch {code(situation.ref)}: "
            f"{code(round.branch_refusal)}\n\n"
            "If a ruleset covers `shunter/**`, add the App to its bypass list. The App also needs "
            "write access to contents and workflows. Then comment `/ci retry`."
        )
        return Hold(State.FAILED, "GitHub refused the branch", detail, "retry")
    if round.merge_wait == "conflict":
        detail = f"The head cannot be merged into {base}. Resolve the conflict and push."
        return Hold(State.FAILED, "Merge conflict", detail, "retry")
    if not round.merge_wait:
        return None
    detail = f"GitHub has not yet merged this head into {base}."
    if round.merge_wait == "stale":
        detail += " Its test merge is out of date; a push makes it build a new one."
    timeout = situation.config.timeout
    if situation.now >= round.merge_wait_since + timeout:
        return Hold(State.TIMED_OUT, f"No test merge after {duration(timeout)}", detail, "retry")
    return Hold(State.PENDING, "Waiting for GitHub's test merge", detail)


def _warnings(situation: Situation) -> list[str]:
    round, basis = situation.round, situation.round.basis
    if basis is None:
        return []
    warnings = [*failover_warnings(situation), *basis.notes]
    if situation.variable_trouble:
        warnings.append(text(situation.variable_trouble))
    if basis.usable:
        warnings += [
            f"The config is broken, so the last good one is in force. {problem_line(problem)}"
            for problem in situation.config_problems[:_SHOWN_PROBLEMS]
        ]
    if any(problem.severity == "error" for problem in basis.findings or ()):
        warnings.append(f"Merging this would break CI's set-up: see the check `{VALIDATION}`.")
    routing = dict.fromkeys(each for fleet in round.fleets.values() for each in fleet.warnings)
    return warnings + [f"Rollout: {text(each)}" for each in list(routing)[:_SHOWN_PROBLEMS]]


def _validation_check(findings: Sequence[Problem]) -> Check:
    """It stands beside `CI` and not within it: a pull request's config has no say in its run."""
    errors = [problem for problem in findings if problem.severity == "error"]
    warnings = [problem for problem in findings if problem not in errors]
    lines = [
        *section("Errors", map(problem_line, errors)),
        *section("Warnings", map(problem_line, warnings)),
        "`shunter check .` makes the same checks on a checkout.",
    ]
    title = f"Errors in {listing(sorted({each.file for each in errors}), 3).replace('`', '')}"
    state = State.FAILED if errors else State.PASSED
    title = title[:250] if errors else "The config and the workflows agree"
    return Check(VALIDATION, state, title, fit(lines), digest(lines))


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
