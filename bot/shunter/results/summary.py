"""The wording of the checks: failures first, then platforms, fleet and what was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shunter.durations import duration
from shunter.markdown import code, line, link, listing, table_row, text
from shunter.results.checks import OVERALL, Button, Check, digest, platform_check
from shunter.results.facts import Job
from shunter.results.triage import Failure, Kind
from shunter.results.verdict import Outcome, Platform, State, Verdict, worst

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
_HEADINGS: dict[Kind, str] = {
    "new": "New failures",
    "infrastructure": "Infrastructure failures",
    "base": "Also failing on the base branch",
    "unstable": "Unstable jobs",
    "cancelled": "Cancelled jobs",
    "tolerated": "Failures that the workflow tolerates",
}


@dataclass(frozen=True, slots=True)
class Hold:
    """Something that keeps a commit from passing, apart from its runs. `detail` is Markdown."""

    state: State
    title: str
    detail: str = ""
    button: Button | None = None


@dataclass(frozen=True, slots=True)
class Briefing:
    """What the overall check tells beside the results. All lines are Markdown."""

    name: str = OVERALL
    hold: Hold | None = None
    override: tuple[str, str] | None = None  # who, and why
    warnings: Sequence[str] = ()
    fleet: Sequence[str] = ()
    left_out: Sequence[str] = ()
    takes_commands: bool = False
    refreshes: int = 0


def overall_state(verdict: Verdict, briefing: Briefing) -> State:
    if briefing.override:
        return State.PASSED
    return worst([verdict.state, briefing.hold.state]) if briefing.hold else verdict.state


def write_checks(verdict: Verdict, briefing: Briefing) -> list[Check]:
    platforms = [_platform_check(platform) for platform in verdict.platforms]
    return [overall_check(verdict, briefing), *platforms]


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


def workflow_line(outcome: Outcome) -> str:
    track, run = outcome.track, outcome.track.run
    name = link(code(track.workflow), run.url if run else "")
    attempt = f"attempt {run.attempt}" if run and run.attempt > 1 else ""
    notes = "; ".join(filter(None, [track.why, attempt]))
    status = outcome.remark or _WORDS[outcome.state]
    return f"{_SIGNS[outcome.state]} {name}: {status}" + (f" ({notes})" if notes else "")


def overall_check(verdict: Verdict, briefing: Briefing) -> Check:
    state = overall_state(verdict, briefing)
    failures = [failure for outcome in verdict.outcomes for failure in outcome.failures]
    troubled = [
        outcome
        for outcome in verdict.outcomes
        if outcome.remark and outcome.state not in (State.PASSED, State.PENDING)
    ]
    lead = [
        *_opening(verdict, briefing),
        *section("Workflows that did not pass", map(workflow_line, troubled)),
        *_failure_sections(failures),
        *section("Warnings", [*_starvation(verdict.outcomes), *briefing.warnings]),
    ]
    others = [outcome for outcome in verdict.outcomes if outcome not in troubled]
    rest = [
        *_recovered(job for platform in verdict.platforms for job in platform.recovered),
        *section("Workflows", map(workflow_line, others)),
        *section("Fleet", briefing.fleet),
        *section("Left out", briefing.left_out),
    ]
    buttons = _buttons(state, verdict, briefing.hold)
    if briefing.takes_commands and "retry" in buttons:
        rest.append("Comment `/ci retry` to run what failed again, or `/ci help` for more.")
    summary = fit([*lead, *_platform_table(verdict.platforms), *rest])
    plan = [(outcome.track.key, outcome.state, outcome.track.why) for outcome in verdict.outcomes]
    retries = [outcome.track.retrying or outcome.retry_due for outcome in verdict.outcomes]
    settled = all(outcome.track.finished for outcome in verdict.outcomes)
    gist = digest(plan, retries, briefing, settled and summary)
    title = line(_title(verdict, briefing), 250)
    return Check(briefing.name, state, title, summary, gist, digest(lead), buttons)


def _opening(verdict: Verdict, briefing: Briefing) -> list[str]:
    if briefing.override:
        who, why = briefing.override
        return [f"**Overridden by {text(who)}:** {text(why)}", "", "The results stand below.", ""]
    if briefing.hold:
        return [*(briefing.hold.detail or briefing.hold.title).split("\n"), ""]
    return [] if verdict.outcomes else ["No workflow applies to this change.", ""]


def _buttons(state: State, verdict: Verdict, hold: Hold | None) -> tuple[Button, ...]:
    if state in (State.PASSED, State.PENDING):
        return ()
    buttons: set[Button] = {hold.button} if hold and hold.button else set()
    for outcome in verdict.outcomes:
        if outcome.state is State.WAITING:
            buttons.add("approve")
        elif outcome.state not in (State.PASSED, State.PENDING):
            buttons.add("retry")
    return tuple(sorted(buttons))


def _title(verdict: Verdict, briefing: Briefing) -> str:
    if briefing.override:
        return f"Overridden by {briefing.override[0]}"
    state = overall_state(verdict, briefing)
    if briefing.hold and briefing.hold.state is state:
        return briefing.hold.title
    if not verdict.outcomes:
        return "No workflow applies"
    if state is State.WAITING:
        return "Waiting for approval"
    passed = sum(platform.passed for platform in verdict.platforms)
    running = sum(platform.running for platform in verdict.platforms)
    if state is State.PENDING:
        if labels := [name for each in verdict.outcomes for name in each.track.starved_labels]:
            return f"No runner picks up {', '.join(dict.fromkeys(labels))}"
        if not verdict.platforms:
            return f"Starting {', '.join(each.track.workflow for each in verdict.outcomes)}"
        return f"Running: {_count(passed, 'job')} passed, {running} in progress"
    if state is State.PASSED:
        title = f"{_count(passed, 'job')} passed on {_count(len(verdict.platforms), 'platform')}"
        let_through = sum(len(platform.failures) for platform in verdict.platforms)
        return f"{title}, {_count(let_through, 'failure')} let through" if let_through else title
    culprits = [platform.name for platform in verdict.platforms if platform.state is state]
    if state is not State.FAILED or not culprits:
        culprits = [each.track.workflow for each in verdict.outcomes if each.state is state]
    title = f"{_WORDS[state].capitalize()}: {', '.join(culprits)}"
    unfinished = any(each.track.running and not each.track.stuck for each in verdict.outcomes)
    return f"{title} (still running)" if unfinished and state is State.FAILED else title


def _platform_check(platform: Platform) -> Check:
    name = platform_check(platform.name)
    if platform.state is State.PENDING:
        # Counts would go stale here: only the overall check is updated while jobs run.
        runs = [
            link(code(each.track.workflow), each.track.run.url)
            for each in platform.outcomes
            if each.track.run
        ]
        summary = f"Running in {', '.join(runs)}. The `{OVERALL}` check shows the progress."
        return Check(name, State.PENDING, "Running", fit([summary]))

    lines = [*_failure_sections(platform.failures), *_recovered(platform.recovered)]
    title = ", ".join(filter(None, [_tally(platform.failures), f"{platform.passed} passed"]))
    if platform.state is State.FAILED and platform.running:
        title = f"{_tally(platform.failures)} so far"
    else:
        explained = {job.id for job in platform.recovered}
        explained |= {failure.job.id for failure in platform.failures}
        passed = [job for job in platform.jobs if job.finished and job.id not in explained]
        stopped = [each for each in platform.outcomes if each.state is platform.state]
        lines += section("Workflows", [workflow_line(each) for each in stopped if each.remark])
        lines += section("Passed", map(_job_link, passed))
    if platform.state in (State.CANCELLED, State.TIMED_OUT):
        title = f"{_WORDS[platform.state].capitalize()}: {title}"
    summary = fit(lines) or title
    buttons: tuple[Button, ...] = () if platform.state is State.PASSED else ("retry",)
    # The overall check carries the news; this one follows it once its runs are over.
    gist = digest(summary) if all(each.track.finished for each in platform.outcomes) else ""
    return Check(name, platform.state, title, summary, gist, buttons=buttons)


def _tally(failures: Sequence[Failure]) -> str:
    cancelled = sum(failure.kind == "cancelled" for failure in failures)
    let_through = sum(not failure.blocks for failure in failures)
    counts = {
        "failed": len(failures) - cancelled - let_through,
        "cancelled": cancelled,
        "let through": let_through,
    }
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count)


def _failure_sections(failures: Sequence[Failure]) -> list[str]:
    lines = []
    for blocks in (True, False):
        for kind, heading in _HEADINGS.items():
            group = [each for each in failures if each.kind == kind and each.blocks == blocks]
            if not blocks and kind != "tolerated":
                heading += ", let through by the config"
            lines += section(heading, map(_failure_line, group))
    return lines


def _failure_line(failure: Failure) -> str:
    job = failure.job
    facts = [
        text(failure.detail),
        f"step {code(job.failed_step, 120)}" if job.failed_step else "",
        code(failure.error, 240) if failure.error else "",
        link("same on the base branch", failure.base_url) if failure.base_url else "",
    ]
    return " · ".join([_job_link(job), *filter(None, facts)])


def _recovered(jobs: Iterable[Job]) -> list[str]:
    return section("Passed on retry", [f"{_job_link(job)} passed on retry" for job in jobs])


def _starvation(outcomes: Iterable[Outcome]) -> list[str]:
    return [
        f"No runner picks up {listing(list(each.track.starved_labels), 30)}, "
        f"so jobs of {code(each.track.workflow)} stay queued."
        for each in outcomes
        if each.track.starved_labels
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


def _job_link(job: Job) -> str:
    return link(code(job.name), job.url)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
