"""Whose commit may run, and which approvals count."""

import re
from collections.abc import Iterable, Sequence

from shunter.ci.inbox import Denied, HeadSeen, Origin
from shunter.ci.rules.heads import pushes_of
from shunter.ci.state import Change, HeadTest, LaneState
from shunter.markdown import code
from shunter.results.checks import digest
from shunter.results.facts import Run

_ABBREVIATED_SHA = re.compile(r"[0-9a-f]{7,64}")


def people_behind(change: Change, seen: Sequence[HeadSeen], runs: Iterable[Run]) -> tuple[str, ...]:
    """Those who must all be trusted for the head to run without approval.

    A dispatch's actor is the App, so GitHub cannot hold it for a pusher such as a coding agent.
    """
    if not change.is_pull:
        return ()  # only write access puts a commit on a branch or into the queue
    pushers = [each.sender for each in pushes_of(change.head, seen)]
    if not change.fork:  # where the webhook was lost, a run that GitHub holds names the pusher
        own = (
            run
            for run in runs
            if run.held and run.head_sha == change.head and _is_from(run, change)
        )
        pushers += sorted(run.actor for run in own if run.actor)
    owner = [change.head_repository.partition("/")[0]] if change.fork else []
    return tuple(dict.fromkeys([change.author, *owner, *pushers]))


def _is_from(run: Run, change: Change) -> bool:
    return (run.branch, run.head_repository_id) == (change.branch, change.head_repository_id)


def is_cleared(test: HeadTest, people: Sequence[str]) -> bool:
    return test.approved_by is not None or (test.vetted == people and not test.strangers)


def text_of(change: Change) -> str:
    return digest(change.title, change.body)


def text_unapproved(change: Change, test: HeadTest, state: LaneState) -> bool:
    """Workflows get the title and the body as inputs, so a stranger's needs approval too."""
    if test.approved_by is None or not state.edited_at or _has_trusted_author(change, test):
        return False
    return state.approved_text != text_of(change)


def check_text_approval(at: float, change: Change, test: HeadTest, edited_at: float) -> None:
    """Raises `Denied` if the approval may be older than the text. GitHub counts whole seconds."""
    if edited_at and int(at) <= edited_at and not _has_trusted_author(change, test):
        raise Denied(
            "The title or the description changed around the time of your approval. "
            f"Read them again, and comment {approval_command(test.head)}."
        )


def _has_trusted_author(change: Change, test: HeadTest) -> bool:
    return test.vetted is not None and change.author not in test.strangers


def approval_command(head: str) -> str:
    return code(f"/ci approve {head}")


def check_approval(sha: str, origin: Origin | None, test: HeadTest, heads: Sequence[str]) -> None:
    """Raises `Denied` unless `sha` can only mean the head under test."""
    sha, head = sha.lower(), test.head
    remedy = f"The head is {code(head)}. To let it run, comment {approval_command(head)}."
    if not _ABBREVIATED_SHA.fullmatch(sha):
        raise Denied(f"An approval names its commit, by 7 or more digits of its SHA. {remedy}")
    if not head.startswith(sha):
        raise Denied(f"{code(sha)} is not the head, so nothing was approved. {remedy}")
    # A short prefix can be forged, by a push after the maintainer has read the commit.
    ambiguous = any(each != head and each.startswith(sha) for each in heads)
    too_early = origin is not None and origin.at is not None and origin.at < test.head_since
    if sha != head and (ambiguous or too_early):
        raise Denied(f"{code(sha)} could also mean an earlier head. {remedy}")
