"""Jobs that test nothing themselves: they sum up other jobs, or wait for the commit's checks."""

import re

from shunter.budget import spend, spend_on_text
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import (
    ExpressionError,
    Status,
    Unknown,
    holds,
    parse_template,
    to_text,
)
from shunter.workflows.jobs import written_steps
from shunter.workflows.shell import programs
from shunter.yamldoc import YamlMap

_SUMMARY_ACTIONS = {
    "re-actors/alls-green",
    "cgrindel/gha_join_jobs",
    "lwhiteley/dependent-jobs-result-check",
    "martialonline/workflow-status",
    "matrix-org/done-action",
    "technote-space/workflow-conclusion-action",
}
_CHECKOUT = "actions/checkout"
# These prepare or notify, and test nothing.
_SIDE_ACTION = re.compile(r"harden-runner|codecov-action|slack|discord|pull-request-comment")

# Each action, whoever has forked it, with the inputs that make it wait for some checks only.
_WAITING_ACTIONS = {
    "allcheckspassed": ("checks_include",),
    "await-check-suites": ("appSlugFilter",),
    "ensure-ci-success": (),
    "github-action-wait-for-status": (),
    "merge-gatekeeper": (),
    "wait-for-check-runs-action": (),
    "wait-for-green": (),
    "wait-for-status-checks": ("match_pattern",),
    "wait-on-check-action": ("check-name", "check-regexp"),
    "wait-other-jobs": ("wait-list",),
}
_IGNORING_INPUT = re.compile("ignore|exclude|skip", re.IGNORECASE)
_OUR_CHECK = re.compile(r"\bCI\b")
_LISTS_CHECKS = re.compile(r"gh pr checks|/check-runs\b|checks\.listForRef|statusCheckRollup")
_WAITS = re.compile(r"--watch\b|\bsleep\b|setTimeout")
_NAMES_A_CHECK = re.compile(r"check_name|\.name ===? ")

_READS_RESULTS = re.compile(r"\bneeds(?:\.[\w*-]+|\[[^\]]{1,100}\])\.result|\(\s*needs\s*\)", re.I)
_MAX_SCRIPT = 20_000
_PRINTING = {"echo", "printf", "exit", "true", "false", "set", "fi", ":"}
_INSPECTING = _PRINTING | {
    *("[", "[[", "test", "for", "done", "case", "esac", "read", "break", "continue", "return"),
    *("local", "declare", "export", "shift", "jq", "grep", "tr", "wc", "cut", "sort", "tee"),
}
_LEAVES_THE_SCRIPT = re.compile(
    r"\b(?:github\.(?:rest|request|graphql|paginate)|exec|require|fetch|subprocess|system|open)\b"
    r"|\b(?:import|from)\b(?! (?:json|os|sys)\b)"
)
_A_NEED_FAILED = Status(success=False, failure=True)
_NOTHING_KNOWN = {name: Unknown(name) for name in ("github", "needs", "inputs", "vars")}


def is_summary(job: YamlMap) -> bool:
    """Whether a job runs after a job that it needs has failed, and only repeats their results."""
    if not job.get("needs") or not _runs_after_failure(job.get("if")):
        return False
    steps = written_steps(job)
    checks_out = any(_action(step) == _CHECKOUT for step in steps)
    in_env = _reads_results(job.get("env"))
    in_condition = _reads_results(job.get("if")) or "failure()" in to_text(job.get("if"))
    repeats = False
    for step in steps:
        action = _action(step)
        if action == _CHECKOUT or _SIDE_ACTION.search(action):
            continue
        if "failure()" in to_text(step.get("if")) and "||" not in to_text(step.get("if")):
            continue  # it runs once the job has failed already
        looks = action in _SUMMARY_ACTIONS or _reads_results(step)
        # With the code at hand, even `grep` can be a test.
        allowed = _INSPECTING if looks or in_env or not checks_out else _PRINTING
        if action not in _SUMMARY_ACTIONS and not _is_plain_script(step, allowed):
            return False
        repeats |= looks or in_env or in_condition
    return repeats


def waits_for_checks(job: YamlMap) -> bool:
    """Whether a step waits for all other checks of the commit, and so for Shunter's."""
    return any(map(_step_waits, written_steps(job)))


def _step_waits(step: YamlMap) -> bool:
    passed = {name.lower(): to_text(value) for name, value in passed_inputs(step).items()}
    script = to_text(step.get("run")) or passed.get("script", "")
    spend(5 + len(passed))
    spend_on_text(4 * len(script))
    narrowing = _WAITING_ACTIONS.get(_action(step).partition("/")[2])
    if narrowing is None:
        polls = _LISTS_CHECKS.search(script) and _WAITS.search(script)
        return bool(polls) and not _NAMES_A_CHECK.search(script)
    return not any(passed.get(name.lower()) for name in narrowing) and not any(
        _IGNORING_INPUT.search(name) and _OUR_CHECK.search(value) for name, value in passed.items()
    )


def _action(step: YamlMap) -> str:
    return to_text(step.get("uses"))[:200].partition("@")[0].lower()


def _runs_after_failure(condition: object) -> bool:
    try:
        return holds(condition, _NOTHING_KNOWN, _A_NEED_FAILED) is not False
    except ExpressionError:
        return False


def _reads_results(node: object) -> bool:
    spend(2)
    if isinstance(node, dict):
        return any(_reads_results(value) for key, value in node.items() if key != "name")
    text = to_text(node)
    spend_on_text(4 * len(text))
    return bool(_READS_RESULTS.search(text))


def _is_plain_script(step: YamlMap, allowed: set[str]) -> bool:
    """Whether a step is a script that starts no program but those `allowed`."""
    in_javascript = _action(step) == "actions/github-script"
    written = passed_inputs(step).get("script") if in_javascript else step.get("run")
    if not isinstance(written, str) or len(written) > _MAX_SCRIPT:
        return False
    try:
        script = "x".join(parse_template(written).literals)
    except ExpressionError:
        return False
    spend_on_text(4 * len(script))
    if in_javascript or to_text(step.get("shell")).startswith("python"):
        return not _LEAVES_THE_SCRIPT.search(script)
    return programs(script) <= allowed
