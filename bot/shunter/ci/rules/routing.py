"""Which workflows ask for their runners in a routing job, and what they are told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shunter.ci import timing
from shunter.ci.rules.matching import WorkflowTriggers
from shunter.ci.state import Change, HeadTest
from shunter.fleet.routing import Question, is_routing_job
from shunter.markdown import listing, text
from shunter.results.facts import RunFacts
from shunter.results.summary import fit
from shunter.runners import Decision


@dataclass(frozen=True, slots=True)
class Route:
    """One call of the routing job. The empty `workflow` stands for those that the base lacks."""

    key: str  # in `HeadTest.fleets`. For a workflow's first call, it is its `TrackedRun.key`
    workflow: str
    question: Question


def questions_by_workflow(
    base: Mapping[str, WorkflowTriggers], kind: str
) -> dict[str, tuple[Question, ...]]:
    """Those that GitHub may start for this kind of change, with what they and their callees ask."""
    found = {}
    for name, file in base.items():
        if any(event.startswith(kind) for event in file.events):
            reached, pending = {name}, list(file.calls)
            while pending:
                if (callee := pending.pop()) in base and callee not in reached:
                    reached.add(callee)
                    pending += base[callee].calls
            if asked := {question for each in reached for question in base[each].questions}:
                found[name] = tuple(sorted(asked))
    return found


def routes_of(change: Change, test: HeadTest, facts: RunFacts, default_branch: str) -> list[Route]:
    """Empty if nothing asks. Other branches' pushes are answered one run at a time."""
    if test.inputs is None or (change.kind == "push" and change.branch != default_branch):
        return []
    jobs = (
        job
        for run_id, details in facts.details.items()
        if run_id in facts.runs and facts.runs[run_id].event == change.kind
        for job in details.jobs.values()
    )
    if not test.inputs.questions and not any(is_routing_job(job.name) for job in jobs):
        return []
    return [
        Route(f"{change.kind}:{name}{f'#{index}' if index else ''}", name, question)
        for name, questions in {"": (Question(),), **test.inputs.questions}.items()
        for index, question in enumerate(questions)
    ]


def pusher_unknown(test: HeadTest, announced: bool, now: float) -> bool:
    """Only the webhook tells who pushed, and that may be a stranger."""
    awaited = test.pushed and not announced and now < test.began_at + timing.WEBHOOK_LAG
    return awaited and test.approved_by is None


def summary(decisions: Sequence[tuple[str, Decision]]) -> str:
    """For the check that holds the answer. It says what is offered, not what a job did."""
    groups: dict[tuple[str, ...], dict[str, None]] = {}
    for workflow, decision in decisions:
        groups.setdefault(decision.reasons, {})[workflow] = None
    lines = [
        "Routing jobs read their runners from this check. It says nothing about the tests.",
        "",
    ]
    for reasons, workflows in groups.items():
        named = listing([each for each in workflows if each], 30) or "Other workflows"
        lines.append(f"- {named}: {' '.join(map(text, reasons))}")
    return fit(lines)
