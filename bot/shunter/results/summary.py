"""The wording of the checks: failures first, then platforms, fleet and what was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shunter.durations import duration
from shunter.markdown import code, line, link, listing, table_row, text
from shunter.results.checks import OVERALL, Button, Check, digest, platform_check
from shunter.results.failure_text import annotations, failure_sections, job_link
from shunter.results.triage import Failure, flaky_tests
from shunter.results.verdict import Platform, State, Verdict, WorkflowResult, worst

SUMMARY_BYTES = 65_535  # GitHub counts bytes, whatever its schema says

_SIGNS = {
    State.PASSED: "✅",
    State.PENDING: "⏳",
    State.CANCELLED: "🚫",
    State.TIMED_OUT: "⌛",
    State.FAILED: "❌",
    State.WAITING: "✋",
}
_WORDS = {
    State.PASSED: "passed",
    State.PENDING: "running",
    State.CANCELLED: "cancelled",
    State.TIMED_OUT: "timed out",
    State.FAILED: "failed",
    State.WAITING: "waiting",
}


@dataclass(frozen=True, slots=True)
class Blocker:
    """Something that keeps a commit from passing, apart from its runs. `detail` is Markdown."""

    state: State
    title: str
    detail: str = ""
    button: Button | None = None


@dataclass(frozen=True, slots=True)
class CheckDetails:
    """What the overall check tells beside the results. All lines are Markdown."""

    name: str = OVERALL
    blocker: Blocker | None = None
    override: tuple[str, str] | None = None  # who, and why
    warnings: Sequence[str] = ()
    fleet: Sequence[str] = ()
    left_out: Sequence[str] = ()
    takes_commands: bool = False
    refreshes: int = 0
    cost: str = ""


def overall_state(verdict: Verdict, details: CheckDetails) -> State:
    if details.override:
        return State.PASSED
    return worst([verdict.state, details.blocker.state]) if details.blocker else verdict.state


def write_checks(verdict: Verdict, details: CheckDetails) -> list[Check]:
    platforms = [_platform_check(platform) for platform in verdict.platforms]
    return [overall_check(verdict, details), *platforms]


def fit(lines: Sequence[str], limit: int = SUMMARY_BYTES) -> str:
    """Join as many lines as fit into `limit` bytes, and say how many did not."""
    room = limit - 300  # for the notice below, and one that a shared commit gets
    for count, each in enumerate(lines):
        room -= len(each.encode()) + 1
        if room < 0:
            left = sum(1 for rest in lines[count:] if rest)
            notice = f"**{left} more lines were cut to fit GitHub's size limit.**"
            return "\n".join([*lines[:count], "", notice])
    return "\n".join(lines).strip()


def section(heading: str, items: Iterable[str]) -> list[str]:
    bullets = [f"- {item}" for item in items]
    return [f"### {heading}", *bullets, ""] if bullets else []


def workflow_line(result: WorkflowResult) -> str:
    tracked, run = result.tracked, result.tracked.run
    name = link(code(tracked.workflow), run.url if run else "")
    attempt = f"attempt {run.attempt}" if run and run.attempt > 1 else ""
    notes = "; ".join(filter(None, [tracked.why, attempt]))
    status = result.remark or _WORDS[result.state]
    sign = "⏸️" if tracked.after else _SIGNS[result.state]
    return f"{sign} {name}: {status}" + (f" ({notes})" if notes else "")


def overall_check(verdict: Verdict, details: CheckDetails) -> Check:
    state = overall_state(verdict, details)
    failures = [failure for result in verdict.results for failure in result.failures]
    troubled = [
        result
        for result in verdict.results
        if (result.remark and result.state not in (State.PASSED, State.PENDING))
        or result.tracked.kept_back
    ]
    platforms = {job.id: each.name for each in verdict.platforms for job in each.jobs}
    lead = [
        *_opening(verdict, details),
        *section("Workflows that did not pass", map(workflow_line, troubled)),
        *failure_sections(failures, platforms),
        *section("Warnings", [*_starvation(verdict.results), *details.warnings]),
    ]
    others = [result for result in verdict.results if result not in troubled]
    rest = [
        *_recovered(verdict.platforms),
        *section("Workflows", map(workflow_line, others)),
        *section("Fleet", details.fleet),
        *section("Left out", details.left_out),
        *([details.cost, ""] if details.cost else []),
    ]
    buttons = _buttons(state, verdict, details.blocker)
    if details.takes_commands and "retry" in buttons:
        rest.append("Comment `/ci retry` to run what failed again, or `/ci help` for more.")
    summary = fit([*lead, *_platform_table(verdict.platforms), *rest])
    plan = [
        (result.tracked.key, result.state, result.tracked.why, result.tracked.run and result.remark)
        for result in verdict.results
    ]
    retries = [result.tracked.retrying or result.retry_due for result in verdict.results]
    settled = all(result.tracked.finished or result.tracked.kept_back for result in verdict.results)
    outline = digest(plan, retries, details, settled and summary)
    title = line(_title(verdict, details) + _later_stages(verdict, details), 250)
    places = annotations(failures)
    return Check(
        details.name, state, title, summary, outline, digest(lead, places), buttons, places
    )


def _opening(verdict: Verdict, details: CheckDetails) -> list[str]:
    if details.override:
        who, why = details.override
        return [f"**Overridden by {text(who)}:** {text(why)}", "", "The results stand below.", ""]
    if details.blocker:
        return [*(details.blocker.detail or details.blocker.title).split("\n"), ""]
    return [] if verdict.results else ["No workflow applies to this change.", ""]


def _buttons(state: State, verdict: Verdict, blocker: Blocker | None) -> tuple[Button, ...]:
    if state in (State.PASSED, State.PENDING):
        return ()
    buttons: set[Button] = {blocker.button} if blocker and blocker.button else set()
    for result in verdict.results:
        if result.state is State.WAITING:
            buttons.add("approve")
        elif result.state not in (State.PASSED, State.PENDING):
            buttons.add("retry")
    return tuple(sorted(buttons))


def _title(verdict: Verdict, details: CheckDetails) -> str:
    if details.override:
        return f"Overridden by {details.override[0]}"
    state = overall_state(verdict, details)
    if details.blocker and details.blocker.state is state:
        return details.blocker.title
    if not verdict.results:
        return "No workflow applies"
    if state is State.WAITING:
        return "Waiting for approval"
    passed = sum(platform.passed for platform in verdict.platforms)
    queued = sum(job.queued for platform in verdict.platforms for job in platform.jobs)
    running = sum(platform.running for platform in verdict.platforms) - queued
    if state is State.PENDING:
        if labels := [name for each in verdict.results for name in each.tracked.starved_labels]:
            return f"No runner picks up {', '.join(dict.fromkeys(labels))}"
        if not verdict.platforms:
            first = [each.tracked for each in verdict.results if not each.tracked.after]
            return f"Starting {', '.join(each.workflow for each in first)}".rstrip()
        waiting = [each.tracked for each in verdict.results if each.state is state and each.remark]
        if waiting and not (running or queued):
            return f"Waiting for {', '.join(each.workflow for each in waiting)}"
        counts = [f"{_count(passed, 'job')} passed"]
        counts += [f"{running} in progress"] if running or not queued else []
        counts += [f"{queued} queued"] if queued else []
        return f"Running: {', '.join(counts)}"
    if state is State.PASSED and not verdict.platforms:
        return "No job applies"
    if state is State.PASSED:
        title = f"{_count(passed, 'job')} passed on {_count(len(verdict.platforms), 'platform')}"
        let_through = sum(len(platform.failures) for platform in verdict.platforms)
        return f"{title}, {_count(let_through, 'failure')} let through" if let_through else title
    culprits = [platform.name for platform in verdict.platforms if platform.state is state]
    if state is not State.FAILED or not culprits:
        culprits = [each.tracked.workflow for each in verdict.results if each.state is state]
    title = f"{_WORDS[state].capitalize()}: {', '.join(culprits)}"
    unfinished = any(each.tracked.running and not each.tracked.stuck for each in verdict.results)
    return f"{title} (still running)" if unfinished and state is State.FAILED else title


def _later_stages(verdict: Verdict, details: CheckDetails) -> str:
    """The end of the title."""
    waiting = [each.tracked for each in verdict.results if each.tracked.after]
    if unstarted := [each.workflow for each in waiting if each.kept_back]:
        return f"; {', '.join(unstarted)} did not run"
    if not waiting or details.override:
        return ""
    return f"; {waiting[0].workflow} waits for {', '.join(waiting[0].after)}"


def _platform_check(platform: Platform) -> Check:
    name = platform_check(platform.name)
    if platform.state is State.PENDING:
        # Counts would go stale here: only the overall check is updated while jobs run.
        runs = [
            link(code(each.tracked.workflow), each.tracked.run.url)
            for each in platform.results
            if each.tracked.run
        ]
        summary = f"Running in {', '.join(runs)}. The `{OVERALL}` check shows the progress."
        return Check(name, State.PENDING, "Running", fit([summary]))

    lines = [*failure_sections(platform.failures, {}), *_recovered([platform])]
    title = ", ".join(filter(None, [_tally(platform.failures), f"{platform.passed} passed"]))
    if platform.state is State.FAILED and platform.running:
        title = f"{_tally(platform.failures)} so far"
    else:
        explained = {job.id for job in platform.recovered}
        explained |= {failure.job.id for failure in platform.failures}
        passed = [job for job in platform.jobs if job.finished and job.id not in explained]
        stopped = [each for each in platform.results if each.state is platform.state]
        lines += section("Workflows", [workflow_line(each) for each in stopped if each.remark])
        lines += section("Passed", map(job_link, passed))
    if platform.state in (State.CANCELLED, State.TIMED_OUT):
        title = f"{_WORDS[platform.state].capitalize()}: {title}"
    summary = fit(lines) or title
    buttons: tuple[Button, ...] = () if platform.state is State.PASSED else ("retry",)
    # The overall check shows new failures at once; this one when its runs are over.
    outline = digest(summary) if all(each.tracked.finished for each in platform.results) else ""
    return Check(name, platform.state, title, summary, outline, buttons=buttons)


def _tally(failures: Sequence[Failure]) -> str:
    cancelled = sum(failure.kind == "cancelled" for failure in failures)
    let_through = sum(not failure.blocks for failure in failures)
    counts = {
        "failed": len(failures) - cancelled - let_through,
        "cancelled": cancelled,
        "let through": let_through,
    }
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count)


def _recovered(platforms: Iterable[Platform]) -> list[str]:
    lines = []
    for platform in platforms:
        runs = {each.tracked.run.id: each.tracked for each in platform.results if each.tracked.run}
        for job in platform.recovered:
            tests = listing(flaky_tests(runs[job.run_id], job), 3)
            lines.append(
                f"{job_link(job)} passed on retry" + (f", after {tests} failed" * bool(tests))
            )
    return section("Passed on retry", lines)


def _starvation(results: Iterable[WorkflowResult]) -> list[str]:
    return [
        f"No runner picks up {listing(list(each.tracked.starved_labels), 30)}, "
        f"so jobs of {code(each.tracked.workflow)} stay queued."
        for each in results
        if each.tracked.starved_labels
    ]


def _platform_table(platforms: Sequence[Platform]) -> list[str]:
    if not platforms:
        return []
    rows = [
        table_row(
            f"{_SIGNS[each.state]} {text(each.name)}",
            each.passed,
            len(each.failures),
            each.running,
            duration(each.seconds),
        )
        for each in platforms
    ]
    header = table_row("Platform", "Passed", "Failed", "Running", "Time")
    return ["### Platforms", header, "|---|--:|--:|--:|--:|", *rows, ""]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
