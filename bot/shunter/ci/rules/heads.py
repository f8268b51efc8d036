"""Following a change: a new head or base ends one test and begins the next."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from shunter.ci.inbox import Denied, HeadSeen, Origin
from shunter.ci.state import Change, HeadTest, Moment
from shunter.markdown import code
from shunter.results.checks import digest

_T = TypeVar("_T")

_KEPT_MOMENTS = 20
QUEUE_PREFIX = "gh-readonly-queue/"
_QUEUE_BRANCH = re.compile(rf"{QUEUE_PREFIX}(?P<base>.+)/pr-(?P<number>\d{{1,10}})-(?P<sha>\w+)")


def change_on(branch: str, sha: str) -> Change:
    """The merge group or the push that put a commit on a branch."""
    if queued := _QUEUE_BRANCH.fullmatch(branch):
        return Change(
            kind="merge_group",
            head=sha,
            branch=branch,
            base=queued["base"],
            base_sha=queued["sha"],
            number=int(queued["number"]),
        )
    return Change(kind="push", head=sha, branch=branch, base=branch)


def stage_of(change: Change, default_branch: str) -> int:
    """One commit can pass from a side branch to the queue to the default branch, never back."""
    if change.kind == "merge_group":
        return 1
    return 2 if change.branch == default_branch else 0


def why_test_ends(before: Change, after: Change) -> str:
    """Empty if the test of `before` goes on."""
    if before.kind == "merge_group" and (after.kind == "push" or not after.open):
        return "the merge group left the queue"
    if not after.open:
        return f"the pull request was {'merged' if after.merged else 'closed'}"
    if after.head != before.head:
        return f"the head moved on to {after.head[:7]}"
    same = (after.kind, after.base, after.target) == (before.kind, before.base, before.target)
    return "" if same else "the base branch was changed"


def new_test(change: Change, ended: HeadTest | None, heads: Sequence[str], now: float) -> HeadTest:
    test = HeadTest(head=change.head, base=change.base, began_at=now, head_since=change.updated_at)
    if ended is not None and ended.head == change.head:
        # An approval and a request name the commit, whatever the base. An override does not last.
        test.retargeted, test.approved_by = True, ended.approved_by
        test.history = ended.history
        test.requested, test.requested_inputs = ended.requested, ended.requested_inputs
        # Watched runs still count, so what was asked of them stands. Ours have a file as key.
        ours = {each.workflow for each in ended.inputs.matches} if ended.inputs else set()
        by_people = {key: each for key, each in ended.user_cancels.items() if not each.automatic}
        test.user_cancels = _without(by_people, ours)
        test.reruns = _without(ended.reruns, ours)
        test.refused_retries = ended.refused_retries
    else:
        test.pushed = any(head != change.head for head in heads)
    return test


def _without(by_key: Mapping[str, _T], keys: set[str]) -> dict[str, _T]:
    return {key: each for key, each in by_key.items() if key not in keys}


def pushes_of(head: str, seen: Sequence[HeadSeen]) -> list[HeadSeen]:
    return [each for each in seen if (each.sha, each.action) == (head, "synchronize")]


def check_override(origin: Origin | None, test: HeadTest) -> None:
    """Raises `Denied` if the comment may be older than the head. GitHub counts whole seconds."""
    at = origin.at if origin else None
    if at is not None and (at <= test.head_since if test.pushed else at < test.head_since):
        raise _overtaken("override", test)


def check_cancel(origin: Origin | None, test: HeadTest, seen: Sequence[HeadSeen]) -> None:
    """Raises `Denied` if the head's push is known to be later. In doubt, cancelling is safer."""
    at = origin.at if origin else None
    if at is not None and any(at < each.changed_at for each in pushes_of(test.head, seen)):
        raise _overtaken("cancel", test)


def _overtaken(command: str, test: HeadTest) -> Denied:
    return Denied(
        "The pull request changed around the time of your comment. "
        f"The head is {code(test.head)}. Comment again if the {command} is meant for it."
    )


def with_moment(
    test: HeadTest, change: Change, actions: Sequence[tuple[str, str]]
) -> tuple[Moment, ...]:
    """The head's history with this state at its end. The first state and the newest are kept."""
    if not test.history and not actions:  # labels that it was opened with have events of their own
        labels = (("labeled", label) for label in change.labels)
        actions = [("synchronize", "")] if test.pushed else [("opened", ""), *labels]
    if not actions:
        return test.history
    moment = Moment(
        at=change.updated_at,
        actions=tuple(actions),
        base=change.base,
        draft=change.draft,
        title=change.title,
        labels=change.labels,
        body=digest(change.body),
    )
    return (*test.history[:1], *test.history[1:][-_KEPT_MOMENTS:], moment)


def actions_between(before: Change | None, after: Change) -> list[tuple[str, str]]:
    """The `pull_request` actions that lead from one to the other, each with its label if any."""
    if before is None:
        return []
    happened = {
        "reopened": after.open and not before.open,
        "synchronize": after.head != before.head,
        "edited": (after.title, after.body, after.base) != (before.title, before.body, before.base),
        "ready_for_review": before.draft and not after.draft,
        "converted_to_draft": after.draft and not before.draft,
        "closed": before.open and not after.open,
    }
    return [
        *((action, "") for action, did in happened.items() if did),
        *(("labeled", label) for label in after.labels if label not in before.labels),
        *(("unlabeled", label) for label in before.labels if label not in after.labels),
    ]
