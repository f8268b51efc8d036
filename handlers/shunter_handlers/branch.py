"""The branch `shunter/pr-N`, which holds what `pull_request` would test."""

from typing import Literal

from shunter import Pass, Refused


async def choose_commit(ci: Pass) -> str | None:
    """The commit to test, settled once for each head. None while there is none yet."""
    test, change, repo = ci.test, ci.change, ci.ctx.repo
    if test.commit is not None:
        pass
    elif not change.is_pull or ci.planned_config.test == "head":
        test.commit, test.base_commit = change.head, change.base_sha
    elif change.mergeable is False:
        _wait(ci, "conflict")
    else:
        sha = change.test_merge if change.mergeable else None
        merge = await repo.commit(sha) if sha else None
        parents = [parent.sha for parent in merge.parents] if merge else []
        if merge is None or parents[1:] != [test.head]:
            _wait(ci, "computing")
        elif not await _is_in_base(ci, parents[0]):
            _wait(ci, "stale")
        else:
            message = f"Merge {test.head} into {parents[0]} [skip ci]"
            try:
                test.commit = await repo.create_commit(message, merge.tree.sha, parents)
                test.base_commit, test.merge_wait = parents[0], ""
            except Refused as refusal:
                test.branch_refusal = refusal.message
    return test.commit


async def write(ci: Pass) -> bool:
    """Point the branch at the commit to test. False if GitHub refuses."""
    state, test, repo = ci.state, ci.test, ci.ctx.repo
    assert test.commit is not None and ci.cleared
    if test.branch_refusal or not ci.change.is_pull or state.branch_sha == test.commit:
        return not test.branch_refusal
    writes = [repo.create_branch, repo.move_branch]
    if state.branch_written:
        writes.reverse()
    state.branch_written, state.branch_sha = True, None
    await ci.save()
    cause = ""  # stored only when it is final, as the second write may raise
    for attempt in writes:
        try:
            await attempt(ci.ref, test.commit)
        except Refused as refusal:
            cause = refusal.message
            if not any(hint in cause for hint in ("already exists", "does not exist")):
                break
        else:
            state.branch_sha = test.commit
            return True
    test.branch_refusal = cause
    return False


def write_again(ci: Pass) -> None:
    ci.state.branch_sha = None


def reset_errors(ci: Pass) -> None:
    ci.test.branch_refusal, ci.test.merge_wait, ci.test.merge_polled_at = "", "", 0.0


async def delete(ci: Pass) -> None:
    """Delete the branch once its pull request is closed."""
    if ci.testing or not ci.state.branch_written:
        return
    ci.state.branch_sha = None
    await ci.save()
    try:
        await ci.ctx.repo.delete_branch(ci.ref)
    except Refused as refusal:
        if "does not exist" not in refusal.message:
            ci.ctx.log.warning("GitHub refused to delete our branch: %s", refusal.message)
    ci.state.branch_written = False


async def _is_in_base(ci: Pass, commit: str) -> bool:
    """After a retarget, GitHub can go on offering the merge into the old base."""
    if await _has(ci, commit):
        return True
    # In a stack it is the test merge of the layer below, whose head is our base.
    below = await ci.ctx.repo.commit(commit) if ci.change.stack_base else None
    return below is not None and len(below.parents) == 2 and await _has(ci, below.parents[1].sha)


async def _has(ci: Pass, commit: str) -> bool:
    history = await ci.ctx.repo.compare(commit, ci.change.base)
    return history is not None and history.status in ("ahead", "identical")


def _wait(ci: Pass, why: Literal["computing", "conflict", "stale"]) -> None:
    test = ci.test
    if not test.merge_wait:
        test.merge_wait_since = ci.now
    # While the base moves GitHub gives no answer for a moment, and the conflict stays on the check.
    if (test.merge_wait, why) != ("conflict", "computing"):
        test.merge_wait = why
    test.merge_polled_at, test.merge_computing = ci.now, why == "computing"
