"""What follows when a ref is written: webhooks, workflows, and the pull requests on it."""

from shunter.simulator import pulls
from shunter.simulator.actions import runs, triggers
from shunter.simulator.events import emit
from shunter.simulator.git import NULL_SHA
from shunter.simulator.payloads import checks, commits
from shunter.simulator.payloads.basics import web_url
from shunter.simulator.state import HEADS, Account, Json, RefWrite, Repo
from shunter.simulator.world import World

_MAX_PUSHED_COMMITS = 2048


def write_ref(world: World, repo: Repo, ref: str, sha: str | None, by: Account) -> None:
    """Create or move a ref, or delete it if `sha` is None."""
    before = repo.refs.get(ref)
    if before == sha:
        return
    if sha is None:
        del repo.refs[ref]
    else:
        repo.refs[ref] = sha
    write = RefWrite(ref, before, sha, by.login, world.now())
    repo.ref_writes.append(write)
    repo.last_ref_write[ref] = write

    forced = bool(before and sha and before not in repo.git.ancestors(sha))
    payload = emit(world, repo, "push", by, _push(repo, write, forced))
    if before is None or sha is None:
        _announce_existence(world, repo, write, by)
    if sha is not None:
        _request_suite(world, repo, sha, by)
        triggers.on_push(world, repo, write, by, payload)
    elif world.faults.deleting_branch_cancels_runs:
        for run in list(repo.runs.values()):
            if run.cause.ref == ref and run.status != "completed":
                runs.cancel(world, run, by)

    if repo.merge_queue:
        repo.merge_queue.look_soon()
    for pull in (repo.parent or repo).pulls:
        if pull.closed_at is not None:
            continue
        is_head = pull.head_repo is repo and HEADS + pull.head_ref == ref
        is_base = pull.repo is repo and HEADS + pull.base_ref == ref
        if sha is None and (is_head or is_base):
            pulls.close(world, pull, by)
        elif is_head:
            pulls.synchronize(world, pull, by, forced=forced)


def as_read(world: World, repo: Repo, ref: str) -> str | None:
    """What a read of the ref gives, which may lag behind the last write."""
    write = repo.last_ref_write.get(ref)
    if write and world.now() < write.at + world.faults.ref_read_lag:
        return write.before
    return repo.refs.get(ref)


def _push(repo: Repo, write: RefWrite, forced: bool) -> Json:
    before, after = write.before or NULL_SHA, write.after or NULL_SHA
    pushed, head = [], None
    if write.after:
        known = write.before or repo.refs.get(HEADS + repo.default_branch)
        pushed = repo.git.log(write.after, without=known)[:_MAX_PUSHED_COMMITS]
        head = commits.pushed_commit(repo, repo.git.commits[write.after])
    return {
        "ref": write.ref,
        "before": before,
        "after": after,
        "created": write.before is None,
        "deleted": write.after is None,
        "forced": forced,
        "base_ref": None,
        "compare": f"{web_url(repo)}/compare/{before[:12]}...{after[:12]}",
        "commits": [commits.pushed_commit(repo, commit) for commit in reversed(pushed)],
        "head_commit": head,
        "pusher": commits.identity(write.by),
    }


def _announce_existence(world: World, repo: Repo, write: RefWrite, by: Account) -> None:
    details = {
        "ref": write.ref.split("/", 2)[2],
        "ref_type": "branch" if write.ref.startswith(HEADS) else "tag",
        "pusher_type": "user",
    }
    emit(world, repo, "create" if write.after else "delete", by, details)


def _request_suite(world: World, repo: Repo, sha: str, by: Account) -> None:
    if repo.installation and sha not in repo.suites:
        repo.suites[sha] = world.new_id()
        details = {"action": "requested", "check_suite": checks.check_suite(world, repo, sha)}
        emit(world, repo, "check_suite", by, details)
