"""The six rules of the verdict, in the order of docs/checks.md. `verdict.judge` applies them.

They hold for watched and dispatched runs alike, on pull requests, merge groups and pushes. Reasons
are Markdown, and empty when the rule has nothing to object to.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from shunter import globs
from shunter.config import FailuresConfig
from shunter.markdown import listing
from shunter.results.facts import Job, Run
from shunter.results.platforms import strip_prefix
from shunter.results.tracked import TrackedRun
from shunter.results.triage import Failure, sort_failures

_Keys = Mapping[str, frozenset[str]]  # `JobRole.keys`, by job name


# 1. No evidence, no pass.


def lacks_evidence(
    tracked: TrackedRun, failures: Sequence[Failure], everything: Sequence[TrackedRun]
) -> str:
    """For a run that has ended with nothing that blocks. Its own conditions may skip all of it."""
    if tracked.passed:
        return ""
    own = [each for each in everything if each.workflow == tracked.workflow]
    if tracked.required and not any(each.passed or not each.finished for each in own):
        return "`require` lists it, and none of its jobs has passed"
    # A run whose every job lost its runner has tested nothing, whatever the others did.
    never_ran = any(failure.kind == "infrastructure" for failure in failures)
    tested = any(each.passed or not each.finished for each in everything)
    is_empty = never_ran or (failures and not tested)
    return "no job passed, so nothing was tested" if is_empty else ""


# 2. A skip is judged by its cause.


def untested(
    tracked: TrackedRun,
    failures: Sequence[Failure],
    policy: FailuresConfig,
    prefixes: Sequence[str],
) -> str:
    """Why jobs that a finished run skipped leave the commit untested."""
    skipped = [
        job
        for job in tracked.skipped
        if not _is_optional(job, policy, prefixes) and job.name not in tracked.passed_elsewhere
    ]
    stoppers = [failure.job for failure in failures if failure.kind not in ("tolerated", "repeat")]
    if kept_back := [job.name for job in skipped if _was_kept_back(job, stoppers, tracked)]:
        return f"{listing(kept_back)} did not run after a failure. `/ci retry` runs both"
    if due := [job.name for job in skipped if is_due(job.name, tracked)]:
        remedy = "`/ci run` starts it anew" if tracked.dispatched else "Push, or close and reopen"
        return f"it skipped {listing(due)}, which the pull request now calls for. {remedy}"
    return ""


def _was_kept_back(job: Job, stoppers: Sequence[Job], tracked: TrackedRun) -> bool:
    role = tracked.roles.get(job.name)
    if role is None:
        return bool(stoppers)
    roles = [tracked.roles.get(each.name) for each in stoppers]
    return role.runs is not False and any(not each or each.keys & role.needs for each in roles)


def is_due(name: str, tracked: TrackedRun) -> bool:
    """Whether its own condition skipped a job that the pull request now calls for."""
    role = tracked.roles.get(name)
    if role is None:
        return tracked.left_draft
    stoppers = (tracked.roles.get(job.name) for job in tracked.jobs if job.unsuccessful)
    kept_back = any(each and not each.may_fail and each.keys & role.needs for each in stoppers)
    return role.due and not kept_back


# 3. A cancelled run does not count once another run of that workflow has made it good.


def standing(runs: Sequence[TrackedRun], *, shares_branch: bool = False) -> list[TrackedRun]:
    """Of one workflow's runs on the commit, those that count. A key stands for one trigger.

    For each trigger the newest run counts, and an older one for the jobs that the newer skipped.
    """
    if len(runs) == 1:
        return list(runs)
    keys = {name: role.keys for each in runs for name, role in each.roles.items() if role}
    newest = {each.key: each for each in sorted(runs, key=lambda each: _run(each).id)}
    ordered = sorted(runs, key=lambda each: (_run(each).conclusion == "skipped", -_run(each).id))
    cancelled = [each for each in ordered if _is_cancelled(each)]
    others = [
        each
        for each in ordered
        if not _is_cancelled(each) and (shares_branch or not _is_moot(each, newest[each.key], keys))
    ]
    counted: list[TrackedRun] = []
    for key in newest:
        if alike := [each for each in others if each.key == key]:
            # With a shared branch an older run may be another pull request's, and as current.
            counted += alike if shares_branch else _not_repeated(alike, keys)
    ran = {job.name for each in others for job in each.jobs if job.conclusion != "cancelled"}
    not_made_good = {
        each.key: each
        for each in reversed(cancelled)
        if not _is_made_good(each, counted, ran, keys)
    }
    kept = {_run(each).id for each in (*counted, *not_made_good.values())}
    passed = {job.name for each in runs for job in each.passed}
    return [
        replace(
            each,
            passed_elsewhere=frozenset(
                job.name for job in each.skipped if _ran(job.name, passed, keys)
            ),
        )
        for each in ordered
        if _run(each).id in kept
    ]


def _is_cancelled(tracked: TrackedRun) -> bool:
    """A job that failed before the cancel still counts, unless a newer run has repeated it."""
    return _run(tracked).conclusion == "cancelled" and not _failed_jobs(tracked)


def _failed_jobs(tracked: TrackedRun) -> list[Job]:
    roles = ((job, tracked.roles.get(job.name)) for job in tracked.jobs if job.failed)
    return [job for job, role in roles if not (role and (role.summary or role.may_fail))]


def _is_moot(tracked: TrackedRun, newest: TrackedRun, keys: _Keys) -> bool:
    """Whether only jobs failed that the pull request no longer calls for, as after a label."""
    failed = _failed_jobs(tracked) if tracked.finished and _run(newest).finished else []
    all_skipped = _run(newest).conclusion == "skipped"
    return bool(failed) and all(
        (role := tracked.roles.get(job.name))
        and role.moot
        and (all_skipped or any(_is_part_of(job.name, each.name, keys) for each in newest.skipped))
        for job in (*failed, *(job for job in tracked.jobs if job.conclusion == "cancelled"))
    )


def _is_made_good(
    cancelled: TrackedRun, counted: Sequence[TrackedRun], ran: Collection[str], keys: _Keys
) -> bool:
    alike = (each for each in counted if each.key == cancelled.key)
    is_newest = all(_run(each).id < _run(cancelled).id for each in alike)
    is_resumed = is_newest and (cancelled.retrying or cancelled.retry_refused)
    if cancelled.cancelled_by or is_resumed or not counted:
        return False
    if not all(each.finished for each in counted):
        return True  # until they have ended, they keep `CI` from passing themselves
    skipped = {job.name: each for each in counted for job in each.skipped}
    if not cancelled.finished or not (ran or skipped):
        return False
    names = {*skipped, *(job.name for job in cancelled.jobs if job.unsuccessful)}
    unrun = (name for name in names if not _ran(name, ran, keys))
    return not any(_left_undone(cancelled, name, skipped.get(name), keys) for name in unrun)


def _not_repeated(newest_first: Sequence[TrackedRun], keys: _Keys) -> list[TrackedRun]:
    newest, *older = newest_first
    kept, skipped = [newest], {job.name for job in newest.skipped} if newest.finished else set()
    for tracked in older:
        undone = (
            not tracked.finished or _left_undone(tracked, each, newest, keys) for each in skipped
        )
        if any(undone):
            kept.append(tracked)
        ran = [job.name for job in tracked.jobs]
        skipped = {name for name in skipped if not _ran(name, ran, keys)}
    return kept


def _left_undone(
    tracked: TrackedRun, name: str, skipped_by: TrackedRun | None, keys: _Keys
) -> bool:
    """Whether this run should have passed a job that no newer run has run, and did not."""
    if tracked.roles_unread:
        return True
    if own := [job for job in tracked.jobs if _is_part_of(job.name, name, keys)]:
        if any(job.failed or (job.unsuccessful and job.had_runner) for job in own):
            return True
        if not any(job.unsuccessful for job in own):
            return False
    role, other = tracked.roles.get(name), skipped_by.roles.get(name) if skipped_by else None
    if _run(tracked).conclusion in ("success", "skipped"):
        return bool(role and role.due and other and other.ruled_out)
    if role is None or role.runs is not None:
        return role is None or bool(role.runs)
    # The file does not decide its condition. A skip in a run of the same event does, unless that
    # run's own action or labels were the cause.
    same_event = skipped_by is not None and _run(skipped_by).event == _run(tracked).event
    return not same_event or other is None or other.ruled_out


def _ran(name: str, names: Collection[str], keys: _Keys) -> bool:
    return name in names or any(_is_part_of(each, name, keys) for each in names)


def _is_part_of(name: str, whole: str, keys: _Keys) -> bool:
    """A matrix or a call that never started is listed as one job, with its name not expanded."""
    extends = name.startswith((f"{whole} (", f"{whole} / "))
    if name == whole or name not in keys or whole not in keys:
        return name == whole or extends
    is_below = any(f"{key}/".startswith(f"{top}/") for key in keys[name] for top in keys[whole])
    return is_below and (extends or "${{" in whole)


def _run(tracked: TrackedRun) -> Run:
    assert tracked.run is not None
    return tracked.run


# 4. A failure blocks unless there is evidence that it is harmless, or of an allowed class.


def failures_of(
    tracked: TrackedRun, policy: FailuresConfig, prefixes: Sequence[str]
) -> list[Failure]:
    """`triage` sorts failures into classes. What the workflow or the config says comes first."""
    failures = sort_failures(tracked, policy, prefixes)
    for index, failure in enumerate(failures):
        role = tracked.roles.get(failure.job.name)
        if role and role.may_fail and failure.job.failed:
            failures[index] = replace(failure, kind="tolerated", blocks=False)
        elif _is_optional(failure.job, policy, prefixes):
            failures[index] = replace(failure, kind="optional", blocks=False)
    causes = [tracked.roles.get(each.job.name) for each in failures if each.kind != "tolerated"]
    failed = {key for role in causes if role for key in role.keys}
    return [
        replace(each, kind="repeat", blocks=False)
        if each.blocks
        and (role := tracked.roles.get(each.job.name))
        and role.summary
        and role.needs & failed
        else each
        for each in failures
    ]


def _is_optional(job: Job, policy: FailuresConfig, prefixes: Sequence[str]) -> bool:
    names = (job.name, strip_prefix(job.name, prefixes)) if policy.optional else ()
    return any(globs.matches(pattern, name) for name in names for pattern in policy.optional)


# 5. `CI` does not conclude on what may still turn out harmless.


def undecided(tracked: TrackedRun, failures: Iterable[Failure]) -> str:
    """What must be known before these failures can be said to block, or a run to have passed."""
    if tracked.roles_unread:
        return "reading its workflow file"
    reasons = [
        _may_be_harmless(each, tracked)
        for each in failures
        if each.blocks and each.kind != "cancelled"
    ]
    return reasons[0] if reasons and all(reasons) else ""


def _may_be_harmless(failure: Failure, tracked: TrackedRun) -> str:
    role = tracked.roles.get(failure.job.name)
    if role and role.may_fail is None and not tracked.finished:
        return "only the end of the run shows whether `continue-on-error` covers its failure"
    return failure.waits_for


# 6. Every wait names its cause and a way out.


def wait_of(tracked: TrackedRun) -> str:
    """What an unfinished run waits for, other than its own jobs."""
    if tracked.run is None or tracked.run.finished:
        return ""
    if tracked.waits_for_reviewer:
        return "waits for a reviewer to approve a deployment, on the run's page"
    if "pending" in (tracked.run.status, *(job.status for job in tracked.jobs)):
        return "waits for another run in its concurrency group, until that ends or is cancelled"
    return ""
