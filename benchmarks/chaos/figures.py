"""What a run went through, counted on GitHub's side, so that a pass can be seen to mean much."""

from collections import Counter

from benchmarks.chaos.judge import Kind, fleets
from benchmarks.chaos.record import Story
from benchmarks.chaos.run import Outcome


def totals(outcome: Outcome) -> dict[str, int]:
    record = outcome.record
    github, stories = record.github, record.stories.values()
    deliveries = github.webhooks.deliveries
    first_tries = Counter(each.webhook.guid for each in deliveries if not each.redelivery)
    starts = [start for story in stories for start in story.starts]
    groups = [group for story in stories for group in story.pull.merge_groups]
    return {
        "Pull requests": len(stories),
        "Pushes, labels, retargets, closes": sum(len(story.changes) - 1 for story in stories),
        "Commands and buttons": sum(len(story.commands) for story in stories),
        "Runs dispatched": len(starts),
        "Runs started on a stale commit": sum(start.stale for start in starts),
        "Runs listed late": sum(run.listed_at > run.created_at for run in record.repo.runs),
        "Runs moved to another fleet": sum(map(_moves, stories)),
        "Pull requests that shared a head": sum(
            len(record.sharing(story.heads[0])) > 1 for story in stories
        ),
        "Merge groups": len(groups),
        "Merge groups ejected": sum(group.state == "ejected" for group in groups),
        "Commits on trunk": sum(story.landed is not None for story in stories),
        "Re-runs": len(record.repo.reruns),
        "Check writes": len(record.repo.check_writes),
        "Webhooks": len(github.webhooks.sent),
        "Webhooks lost without trace": len(github.webhooks.sent) - len(first_tries),
        "Deliveries that failed": sum(not each.ok for each in deliveries),
        "Webhooks repeated": sum(count > 1 for count in first_tries.values()),
        "Deliveries that came late": sum(each.at > each.webhook.at + 10 for each in deliveries),
        "API calls": len(github.calls),
        "API calls that got a 5xx or no answer": sum(
            not call.status or call.status >= 500 for call in github.calls
        ),
        "API calls that met a rate limit": sum(call.status in (403, 429) for call in github.calls),
        "Servers killed": outcome.kills.total(),
        **{f"Killed during a {moment}": count for moment, count in sorted(outcome.kills.items())},
        "Virtual hours": round(outcome.hours),
    }


def _moves(story: Story) -> int:
    """Runs that were cancelled with a job still queued, and followed by one on the fallback."""
    return sum(
        any(job.conclusion == "cancelled" and not job.started_at for job in stuck.run.jobs)
        and any(
            fleets.is_move(stuck, later)
            and (later.run.workflow, later.run.head_sha) == (stuck.run.workflow, stuck.run.head_sha)
            for later in story.starts[index:]
        )
        for index, stuck in enumerate(story.starts)
    )


def findings(outcome: Outcome) -> dict[str, int]:
    found = Counter(finding.kind for finding in outcome.findings)
    return {kind.value: found[kind] for kind in Kind}
