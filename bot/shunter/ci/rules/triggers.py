"""The pull request events that start a workflow again on the same commit."""

import re
from collections.abc import Iterable, Sequence

from shunter.ci.state import Change, HeadTest, PullEvent
from shunter.config import WorkflowConfig
from shunter.config.workflow_keys import COMMIT_TYPES, RESTART_TYPES
from shunter.results.tracked import TrackedRun
from shunter.workflows import Workflow
from shunter.workflows.graph import JobGraph

_STARTS_AGAIN = (*RESTART_TYPES, "ready_for_review")
_KEPT_EVENTS = 250
_READS_EVENT = re.compile(r"event\W{1,4}(?:action|label|changes)\b", re.IGNORECASE)
_READS_LABELS = re.compile(r"\blabels\b", re.IGNORECASE)


def head_event(before: Change | None, after: Change, announced: PullEvent | None) -> PullEvent:
    """The event that began a test. A new base branch counts as a reopening: all is tested anew."""
    if before is None:
        return announced or PullEvent("opened")
    if before.open and before.head != after.head:
        return PullEvent("synchronize", before=before.head)
    return PullEvent("reopened")


def with_events(
    known: Sequence[PullEvent],
    actions: Iterable[tuple[str, str]],
    before: Change | None,
    after: Change,
) -> tuple[PullEvent, ...]:
    """An event takes the place of an earlier one of its action and label."""
    events = {(each.action, each.label): each for each in known}
    serial = max((each.serial for each in known), default=0)
    for action, label in actions:
        if action in _STARTS_AGAIN:
            serial += 1
            events.pop((action, label), None)
            changes = _changes(before, after) if before and action == "edited" else {}
            events[action, label] = PullEvent(action, label, changes=changes, serial=serial)
    return tuple(events.values())[-_KEPT_EVENTS:]


def _changes(before: Change, after: Change) -> dict[str, str]:
    """The old title and body are left out, as nobody may have approved them."""
    changed = [name for name in ("title", "body") if getattr(before, name) != getattr(after, name)]
    return dict.fromkeys(changed, "") | ({"base": before.base} if before.base != after.base else {})


def types_of(listed: WorkflowConfig) -> tuple[str, ...]:
    return (listed.on.pull_request.types or ()) if listed.on.pull_request else ()


def runs_on_commits(listed: WorkflowConfig) -> bool:
    return not set(COMMIT_TYPES).isdisjoint(types_of(listed) or COMMIT_TYPES)


def pending_events(workflow: str, listed: WorkflowConfig, test: HeadTest) -> list[PullEvent]:
    handled, types = test.handled.get(workflow, 0), types_of(listed)
    return [each for each in test.events if each.serial > handled and each.action in types]


def reads_event(workflows: Iterable[Workflow], listed: WorkflowConfig) -> bool:
    return _mentions(_READS_EVENT, workflows, listed)


def reads_labels(workflows: Iterable[Workflow], listed: WorkflowConfig) -> bool:
    return _mentions(_READS_LABELS, workflows, listed)


def _mentions(
    pattern: re.Pattern[str], workflows: Iterable[Workflow], listed: WorkflowConfig
) -> bool:
    """Anywhere at all, since a script can read it as well as a condition."""
    seen: set[int] = set()  # YAML's aliases can repeat a node very many times
    pending: list[object] = [dict(listed.inputs), *(each.raw for each in workflows)]
    while pending:
        if id(node := pending.pop()) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
        elif isinstance(node, str) and pattern.search(node):
            return True
    return False


def may_replace(tracked: TrackedRun, old: JobGraph | None, new: JobGraph | None) -> bool:
    """Whether a run for a new event is sure to run each job that this one has yet to pass."""
    if tracked.finished and not any(job.unsuccessful for job in tracked.jobs):
        return True
    if old is None or new is None:
        return False
    passed: set[str] = set()
    others: set[str] = set()
    for job in tracked.jobs if tracked.finished else ():
        if node := old.find(job.name):
            (others if job.unsuccessful else passed).update({node.key, *node.other_keys})
    return all(
        key in new.nodes and new.nodes[key].runs
        for key, node in old.nodes.items()
        if node.runs is not False and not node.is_call and key not in passed - others
    )
