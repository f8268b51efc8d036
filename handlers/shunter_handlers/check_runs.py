"""Writing a commit's check runs. Writes are paced, so they grow with platforms and not jobs.

While quota is short they go by priority, and each asks anew, so only the latest state is written.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct, field

from shunter import App, Context, GitHubError, RateLimited, Refused, Wake
from shunter.ci import timing
from shunter.ci.once import send_once
from shunter.ci.storage import HISTORY_KEPT, Storage
from shunter.durations import DAY, HOUR, MINUTE
from shunter.github.limits import Priority
from shunter.results.checks import (
    OVERALL,
    OVERALL_FOR_SIDE_BRANCH,
    Button,
    Check,
    Report,
    combine,
    digest,
    platform_check,
)
from shunter.results.verdict import State

app = App()

_EXTERNAL_ID = "shunter"
_BUTTONS: dict[Button, dict[str, str]] = {
    "approve": {"label": "Approve", "description": "Run this commit, with the secrets"},
    "retry": {"label": "Retry", "description": "Run the failed jobs again"},
}
_PROGRESS = (5 * MINUTE, 30 * MINUTE)  # the shortest and the longest pause
_QUOTA_PAUSES = {Priority.HIGH: (MINUTE, 5 * MINUTE), Priority.LOW: (10 * MINUTE, 30 * MINUTE)}
_STALE = 2 * HOUR
_GOES_STALE = 14 * DAY - HOUR
_PASSING = ("success", "neutral")


class PostedCheck(Struct, kw_only=True, omit_defaults=True):
    """The newest check run of one name, as far as we know."""

    id: int | None = None
    conclusion: str | None = None
    outline: str = field(default="", name="gist")
    failures: str = field(default="", name="news")
    text: str = ""  # a digest
    created_at: float = 0.0
    written_at: float = 0.0
    failure_writes: int = field(default=0, name="news_writes")
    sends: int = 0  # writes that got no answer, after which GitHub is asked how it stands
    sent_at: float | None = None
    doubt: bool = False  # how version 1 stored that
    may_have_twin: bool = False  # a creation that seemed lost was repeated, and may yet act
    refused_since: float | None = None
    annotated: tuple[str, ...] = ()  # digests: GitHub appends annotations, so each is sent once

    def __post_init__(self) -> None:
        self.sends, self.doubt = self.sends or int(self.doubt), False


class PostedChecks(Struct):
    checks: dict[str, PostedCheck] = field(default_factory=dict)


class _Want(Struct, frozen=True):
    check: Check
    conclusion: str | None

    @property
    def text(self) -> str:
        return digest(
            self.check.title, self.check.summary, self.check.buttons, *self.check.annotations
        )


@app.on(Wake, "commit", stored_as="shunter_handlers.timers.publish")
async def publish(event: Wake, ctx: Context) -> None:
    storage, sha = Storage(ctx.store, ctx.repository.id), ctx.lane.name or ""
    key, reports = storage.key("checks", sha), await storage.reports(sha)
    # Runs that GitHub starts report to the commit, and its pull requests must hear of them.
    for report in reports:
        if report.lane != str(ctx.lane):
            ctx.store.wake(report.lane)
    board = await ctx.store.get(key, PostedChecks) or PostedChecks()
    now, written = ctx.clock.now(), False
    errors: list[GitHubError] = []
    for want in _wants(reports, board.checks):
        if not _is_due(ctx, want, board.checks):
            continue
        written = True
        posted = board.checks.setdefault(want.check.name, PostedCheck())
        try:
            await send_once(
                posted,
                now,
                save=lambda: ctx.store.put(key, board, ttl=HISTORY_KEPT),
                look=partial(_look_up, ctx, sha, want.check.name, posted),
                send=partial(_write, ctx, sha, want, posted),
            )
            posted.sends, posted.refused_since = 0, None
        except Refused as refusal:
            # A permission can be granted, but a lost commit or an archived repository stays so.
            posted.refused_since = posted.refused_since or now
            if now < posted.refused_since + DAY:
                errors.append(refusal)
            else:
                ctx.log.warning("Giving up on the check %s: %s", want.check.name, refusal)
        except GitHubError as error:
            errors.append(error)
            if isinstance(error, RateLimited):
                break
    if written:
        await ctx.store.put(key, board, ttl=HISTORY_KEPT)
    if errors:
        raise errors[0]


def _wants(reports: Sequence[Report], posted: Mapping[str, PostedCheck]) -> list[_Want]:
    checks = combine(reports)
    wants = [
        _Want(each, None if each.state is State.PENDING else each.state.value) for each in checks
    ]
    wanted = {check.name for check in checks}
    for name, old in posted.items():
        if name not in wanted and (want := _leftover(name, old, reports)):
            wants.append(want)
    return wants


def _leftover(name: str, old: PostedCheck, reports: Sequence[Report]) -> _Want | None:
    """What becomes of a check that no report asks for any more. None leaves it as it is."""
    if old.id is None and not old.sends:
        return None
    if any(report.gates for report in reports) and name.startswith(platform_check("")):
        under_way = [report for report in reports if report.checks[0].state is State.PENDING]
        if old.conclusion != "neutral" and any(report.expects_jobs for report in under_way):
            summary = f"Its runs start anew. The `{OVERALL}` check shows the progress."
            return _Want(Check(name, State.PENDING, "Running", summary), None)
        summary = "No job of the current plan belongs to this platform."
        return _Want(Check(name, State.CANCELLED, "No jobs", summary), "neutral")
    if old.sends or old.conclusion in (None, State.WAITING.value):
        summary = "This commit is no longer being tested: it was replaced, or its change closed."
        return _Want(Check(name, State.CANCELLED, "Superseded", summary), State.CANCELLED.value)
    return None


def _is_due(ctx: Context, want: _Want, board: Mapping[str, PostedCheck]) -> bool:
    """Whether to write now. What has to wait sets the timer."""
    now, posted = ctx.clock.now(), board.get(want.check.name)
    if posted is not None and posted.id is None and not posted.sends:
        posted = None  # GitHub refused it
    if (when := _write_at(want, posted, now)) is None:
        return False
    if when > now:
        ctx.wake(after=when - now)
        return False
    priority = _priority(want, posted)
    if ctx.github.affords(priority):
        return True
    overall = board.get(OVERALL)
    since_verdict = now - overall.written_at if overall and overall.conclusion else 0.0
    # Long after the verdict, which names every platform, a new check tells nobody anything.
    if posted is not None or since_verdict < _STALE:
        ctx.wake(after=timing.backoff(2 * since_verdict, *_QUOTA_PAUSES[priority]))
    return False


def _priority(want: _Want, posted: PostedCheck | None) -> Priority:
    is_overall = want.check.name in (OVERALL, OVERALL_FOR_SIDE_BRANCH)
    shown = posted.conclusion if posted else None
    # After a write without an answer, the check may be green for all we know.
    if (posted and posted.sends) or (shown in _PASSING and want.conclusion not in _PASSING):
        return Priority.ESSENTIAL
    if is_overall and (posted is None or shown != want.conclusion):
        return Priority.ESSENTIAL
    # A check turns red or stops being so, or a red `CI` has more to say.
    is_red, was_red = (each not in (None, *_PASSING) for each in (want.conclusion, shown))
    return Priority.HIGH if is_red != was_red or (is_overall and is_red) else Priority.LOW


def _write_at(want: _Want, posted: PostedCheck | None, now: float) -> float | None:
    """When to write, if at all, while there is quota for it."""
    if posted is None or posted.sends or posted.conclusion != want.conclusion:
        return now
    if posted.text == want.text:
        return None
    if posted.outline != want.check.outline:
        return now
    if posted.failures != want.check.failures:
        return posted.written_at + min(5.0 * 2 ** min(posted.failure_writes, 10), _PROGRESS[1] / 2)
    if want.conclusion is not None and want.check.name != OVERALL:
        return None  # a red platform is written again when its runs are over
    age = posted.written_at - posted.created_at
    return posted.written_at + timing.backoff(4 * age, *_PROGRESS)


async def _write(ctx: Context, sha: str, want: _Want, posted: PostedCheck) -> None:
    check, now = want.check, ctx.clock.now()
    if posted.may_have_twin and posted.sends == 1 and want.conclusion is not None:
        await _look_up(ctx, sha, check.name, posted)
    body: dict[str, object] = {
        "status": "in_progress" if want.conclusion is None else "completed",
        "output": _output(check, posted.annotated),
        "actions": [{**_BUTTONS[button], "identifier": button} for button in check.buttons],
    }
    if want.conclusion is not None:
        body["conclusion"] = want.conclusion

    # GitHub may refuse or ignore a new conclusion for a completed or stale check, so that takes a
    # new check run of the same name: https://github.community/t/stale-check-runs/120566
    is_stale = posted.conclusion is None and now > posted.created_at + _GOES_STALE
    replaces = is_stale or posted.conclusion not in (None, want.conclusion)
    if posted.id is not None and not replaces:
        try:
            await ctx.repo.update_check(posted.id, body)
        except Refused as refusal:
            if refusal.status not in (404, 422):
                raise
            replaces = True
    if posted.id is None or replaces:
        identity = {"name": check.name, "head_sha": sha, "external_id": _EXTERNAL_ID}
        posted.may_have_twin |= posted.sends > 1
        posted.id = await ctx.repo.create_check({**identity, **body, "output": _output(check, ())})
        posted.annotated = ()
        posted.created_at, posted.failure_writes = now, 0
    elif posted.failures != check.failures:
        posted.failure_writes += 1
    posted.conclusion, posted.written_at = want.conclusion, now
    posted.annotated = tuple({*posted.annotated, *map(digest, check.annotations)})
    posted.outline, posted.failures, posted.text = check.outline, check.failures, want.text


def _output(check: Check, annotated: Sequence[str]) -> dict[str, object]:
    output: dict[str, object] = {"title": check.title, "summary": check.summary}
    if places := [each for each in check.annotations if digest(each) not in annotated]:
        output["annotations"] = [
            {
                "path": each.path,
                "start_line": each.line,
                "end_line": each.line,
                "annotation_level": "failure",
                "message": each.message,
            }
            for each in places
        ]
    return output


async def _look_up(ctx: Context, sha: str, name: str, posted: PostedCheck) -> bool:
    """Adopt the newest check run of that name. The write goes ahead either way, as an update."""
    ours = [run for run in await ctx.repo.check_runs(sha, name) if ctx.is_own_app(run.app)]
    if newest := max(ours, key=lambda run: run.id, default=None):
        for twin in ours:
            if twin is not newest and twin.status != "completed":
                await ctx.repo.update_check(twin.id, {"conclusion": State.CANCELLED.value})
        if posted.id != newest.id:
            posted.created_at = ctx.clock.now()
        posted.id, posted.conclusion = newest.id, newest.conclusion
    return False
