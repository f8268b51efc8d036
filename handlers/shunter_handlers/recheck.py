"""Finding a run that was started, or run again, under a green `CI` while its webhooks were lost.

GitHub cannot list runs by when they last changed, so each passed head is asked for by itself.
"""

from collections.abc import Mapping, Sequence

from shunter import Context, GitHub, GitHubError, Lane, RateLimited
from shunter.ci.inbox import Refresh
from shunter.ci.storage import Storage
from shunter.ci.translate import run_from
from shunter.durations import DAY, MINUTE
from shunter.github.limits import Priority
from shunter.results.verdict import State

_STARTED_BY_HEAD = ("pull_request", "pull_request_target", "push")
_SHARE_OF_QUOTA, _SHARE_BEYOND_SPARE = 0.2, 0.1
# GitHub allows 900 a minute, and each of that minute's sweeps may go over by two.
_FEWEST_REQUESTS, _MOST_REQUESTS = 20, 500


async def recheck_passes(ctx: Context, heads: Mapping[int, str], after: int) -> int:
    """Go through the open pull requests in turn, from the one past `after`. Returns the last.

    If the installation has any allowance, each of its sweeps gets at least one head.
    """
    storage, now = Storage(ctx.store, ctx.repository.id), ctx.clock.now()
    lanes = {number: Lane.of_pull(ctx.repository.id, number) for number in heads}
    passed = [
        number for number in heads if await _has_passed(storage, lanes[number], heads[number])
    ]
    left = _allowance(ctx.github) * await _share(ctx, len(passed))
    # Shares add up to more than the whole until every repository has been swept once.
    minute, spent = f"rechecks/{ctx.repository.installation}/{now // MINUTE:.0f}", 0
    timeout = ctx.services.settings.handler_timeout
    for number in sorted(passed, key=lambda number: (number <= after, number)):
        if left <= 0 or spent >= _MOST_REQUESTS or ctx.clock.now() >= now + timeout / 3:
            break
        lane = lanes[number]
        commits = await _tested_commits(storage, lane, heads[number])
        left -= len(commits)
        for _ in commits:
            spent = await ctx.store.increment(minute, ttl=MINUTE + timeout)
        try:
            if await _has_new_run(ctx, lane, heads[number], commits):
                storage.add_to_inbox(lane, Refresh(runs=True, at=ctx.clock.now()))
        except RateLimited:
            break
        except GitHubError as error:  # one that keeps failing must not hold up the others
            ctx.log.warning("Cannot check the runs of #%d again: %s", number, error)
        after = number
    return after


async def _share(ctx: Context, passed: int) -> float:
    """This repository's part of the installation's green heads, so that each waits as long."""
    prefix = f"green/{ctx.repository.installation}/"
    if not passed:
        await ctx.store.delete(f"{prefix}{ctx.repository.id}")
        return 0.0
    await ctx.store.put(f"{prefix}{ctx.repository.id}", passed, ttl=DAY)
    return passed / max(sum(count for _, count in await ctx.store.scan(prefix, int)), passed)


async def _has_passed(storage: Storage, lane: Lane, head: str) -> bool:
    reports = (each for each in await storage.reports(head) if each.lane == str(lane))
    return any(each.checks[0].state is State.PASSED for each in reports)


async def _tested_commits(storage: Storage, lane: Lane, head: str) -> list[str]:
    state = await storage.state(lane)
    commit = state.test.commit if state and state.test else None
    return [head, commit] if commit and commit != head else [head]


async def _has_new_run(ctx: Context, lane: Lane, head: str, commits: Sequence[str]) -> bool:
    lanes = [lane, Lane.of_commit(ctx.repository.id, head)]
    known = await Storage(ctx.store, ctx.repository.id).runs(lanes)
    for sha in commits:
        listed = [run_from(run) for run in await ctx.repo.runs(head_sha=sha)]
        counting = (run for run in listed if run.id in known or run.event in _STARTED_BY_HEAD)
        if any(run.id not in known or run.rank > known[run.id].rank for run in counting):
            return True
    return False


def _allowance(github: GitHub) -> float:
    """For one round of sweeps. It goes before platform checks, which take all that is spare."""
    if (quota := github.quota) is None:
        return _MOST_REQUESTS
    if github.calls_for(Priority.HIGH) < 0:
        return 0
    spare = github.spare_calls + quota.limit * _SHARE_BEYOND_SPARE
    return max(min(quota.remaining * _SHARE_OF_QUOTA, spare, _MOST_REQUESTS), _FEWEST_REQUESTS)
