"""Whether a command has had its effect.

Each function returns None while that is open, an empty text when it has, and otherwise the reason
why it never will, in Markdown.
"""

from collections.abc import Mapping, Sequence

from shunter.ci.rules.watching import is_older
from shunter.ci.state import Dispatch, PendingCancel
from shunter.markdown import code, text
from shunter.results.summary import Blocker
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State


def started(
    runs: Sequence[TrackedRun], asked: Sequence[str], blocker: Blocker | None
) -> str | None:
    causes = [f"{code(each.workflow)}: {each.obstacle}" for each in runs if each.obstacle]
    causes += [f"{code(each.workflow)} was cancelled" for each in runs if each.cancelled_by]
    refused = (each.workflow for each in runs if each.retry_refused)
    causes += [f"GitHub refused to run {code(workflow)} again" for workflow in refused]
    # An older run stops counting for as long as a newer one is running again.
    if not all(map(is_older, set(asked) - {each.key for each in runs})):
        causes.append("a workflow has left the plan")
    if blocker is not None and blocker.state in (State.FAILED, State.TIMED_OUT):
        causes.append(text(blocker.title))
    if causes:
        return f"Not started. {'; '.join(causes[:5]).rstrip('.')}."
    begun = (each.after or (each.run is not None and not each.retrying) for each in runs)
    return "" if all(begun) else None


def later_stages(runs: Sequence[TrackedRun]) -> str:
    """What a command did not start. An earlier stage can take hours, so the reply does not wait."""
    return " ".join(f"{code(each.workflow)} {each.waiting}." for each in runs if each.after)


def cancelled(
    runs: Sequence[TrackedRun],
    pending: Mapping[int, PendingCancel],
    dispatches: Mapping[str, Dispatch],
) -> str | None:
    cancels = [pending[each.run.id] for each in runs if each.run and each.run.id in pending]
    if refusal := next((each.refusal for each in cancels if each.refusal), ""):
        return f"GitHub refused to cancel: {code(refusal)}"
    runless = (dispatches[each.key] for each in runs if not each.run and each.key in dispatches)
    may_yet_start = any(not (each.obstacle or each.unsent) for each in runless)
    return "" if all(each.accepted for each in cancels) and not may_yet_start else None


def released(runs: Sequence[TrackedRun], answers: Mapping[int, str]) -> str | None:
    held = [each.run.id for each in runs if each.run and each.run.held]
    if refusal := next(filter(None, map(answers.get, held)), ""):
        return f"The commit is approved, but GitHub refused to release its runs: {code(refusal)}"
    return "" if all(run_id in answers for run_id in held) else None
