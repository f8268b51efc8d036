"""A later stage starts only once the earlier ones have passed on its head."""

from collections.abc import Iterator, Mapping

from benchmarks.chaos.judge import facts
from benchmarks.chaos.project import AFTER
from benchmarks.chaos.record import Record, Story
from shunter.simulator import Run


def early_starts(record: Record, story: Story) -> Iterator[str]:
    for start in story.starts:
        head = start.inputs["head-sha"]
        # Pull requests that share a head also share the runs that GitHub starts on it.
        runs = [run for run in record.repo.runs if run.head_sha == head]
        runs += [each.run for each in story.starts if each.inputs["head-sha"] == head]
        passed = {
            run.workflow
            for run in runs
            for attempt in facts.attempts(run)
            if attempt.conclusion == "success" and attempt.ended <= start.at
        }
        for earlier in sorted(set(AFTER.get(start.run.workflow, ())) - passed):
            yield f"{start.run.workflow} started on {head[:7]} before {earlier} had passed"


def is_kept_back(workflow: str, standing: Mapping[str, Run]) -> bool:
    """Whether an earlier stage has ended without a pass, so that this one need not have run."""
    ends = (
        standing[name].conclusion if name in standing else None for name in AFTER.get(workflow, ())
    )
    return any(end != "success" for end in ends)
