"""Finding a run that was started, or run again, under a green `CI` while its webhooks were lost.

GitHub cannot list runs by when they last changed, so each passed head is asked for by itself.
"""

from collections.abc import Mapping

from shunter import Context, GitHub, Lane
from shunter.ci.inbox import Refresh
from shunter.ci.storage import Storage
from shunter.ci.translate import run_from
from shunter.results.verdict import State

_STARTED_BY_HEAD = ("pull_request", "pull_request_target", "push")
_SHARE_OF_QUOTA, _SHARE_BEYOND_SPARE = 0.2, 0.1
_FEWEST_REQUESTS, _WITHOUT_QUOTA = 20, 1000


async def recheck_passes(ctx: Context, heads: Mapping[int, str], after: int) -> int:
    """Go through the open pull requests in turn, from the one past `after`. Returns the last."""
    storage, left = Storage(ctx.store, ctx.repository.id), _allowance(ctx.github)
    for number in sorted(heads, key=lambda number: (number <= after, number)):
        if left <= 0:
            break
        lane, after = Lane.of_pull(ctx.repository.id, number), number
        reports = (each for each in await storage.reports(heads[number]) if each.lane == str(lane))
        if not any(each.checks[0].state is State.PASSED for each in reports):
            continue
        state = await storage.state(lane)
        commits = {heads[number], state.test.commit if state and state.test else None}
        known = await storage.runs([lane, Lane.of_commit(ctx.repository.id, heads[number])])
        for sha in filter(None, commits):
            left -= 1
            listed = [run_from(run) for run in await ctx.repo.runs(head_sha=sha)]
            counting = (run for run in listed if run.id in known or run.event in _STARTED_BY_HEAD)
            if any(run.id not in known or run.rank > known[run.id].rank for run in counting):
                storage.add_to_inbox(lane, Refresh(runs=True, at=ctx.clock.now()))
                break
    return after


def _allowance(github: GitHub) -> float:
    """It goes before platform checks, which use up all that is spare, and after dispatches."""
    if (quota := github.quota) is None:
        return _WITHOUT_QUOTA
    spare = github.spare_calls + quota.limit * _SHARE_BEYOND_SPARE
    return max(min(quota.remaining * _SHARE_OF_QUOTA, spare), _FEWEST_REQUESTS)
