"""One pull request's story in order of time, for whoever has to explain a finding."""

from collections.abc import Iterator

from benchmarks.chaos.judge.facts import attempts
from benchmarks.chaos.record import Record, Story
from shunter.simulator import Webhook


def history(record: Record, number: int) -> str:
    story = record.stories[number]
    began = story.changes[0].at
    entries = [*_by_people(record, story), *_runs(record, story), *_by_bot(record, story)]
    entries.sort(key=lambda entry: entry[0])
    lines = [f"{time - began:8.0f} s  {text}" for time, text in entries]
    return "\n".join([f"#{number} by {story.pull.author}, opened at {began:.0f}", *lines])


def _by_people(record: Record, story: Story) -> Iterator[tuple[float, str]]:
    def arrival(webhook: Webhook) -> str:
        return f"(acknowledged after {record.acknowledged_at(webhook) - webhook.at:.0f} s)"

    for change in story.changes:
        shape, webhook = change.shape, change.webhook
        state = f"{shape.head[:7]} in {shape.area}/ on {shape.base} {sorted(shape.labels)}"
        yield change.at, f"{webhook.action}: {state} {arrival(webhook)}"
        for other in record.sharing(shape.head):
            if other is not story:
                yield change.at, f"  #{other.pull.number} has this head too, at some time"
    for group in story.groups:
        yield group.webhook.at, f"merge group {group.sha[:7]} {arrival(group.webhook)}"
        yield group.ended, f"merge group {group.sha[:7]} is destroyed"
    yield record.outage_began, "a fleet goes down"
    for command in story.commands:
        said = command.comment.body if command.comment else f"{command.verb} button"
        yield (
            command.at,
            f"{said}{'' if command.allowed else ' (no right)'} {arrival(command.webhook)}",
        )
        for reaction in command.comment.reactions if command.comment else ():
            yield reaction.at, f"  reaction {reaction.content} to {said}"


def _runs(record: Record, story: Story) -> Iterator[tuple[float, str]]:
    stale = {start.run for start in story.starts if start.stale}
    merges = [run for run in record.repo.runs if run.head_sha in story.merge_commits]
    for run in (*story.pull.runs, *merges):
        fleet = run.inputs.get("label-type", "")
        name = f"{run.workflow} {run.id} on {fleet}{record.head_tested(run)[:7]}"
        listed, titled = run.listed_at - run.created_at, run.named_at - run.created_at
        lags = f"listed after {listed:.0f} s, titled after {titled:.0f} s"
        for number, attempt in enumerate(attempts(run), start=1):
            yield attempt.began, f"  {name} attempt {number}{' stale' * (run in stale)}, {lags}"
            yield attempt.ended, f"  {name} ended: {attempt.conclusion}"


def _by_bot(record: Record, story: Story) -> Iterator[tuple[float, str]]:
    for head in (*story.heads, *story.merge_commits):
        for write in record.repo.at(head).check_writes:
            if write.name == "CI":
                yield write.written_at, f"  CI on {head[:7]}: {write.state}, {write.title}"
    for comment in story.pull.comments:
        if comment.user is record.github.app.bot:
            yield comment.created_at, f"  reply {comment.body[:100]!r}"
    for call in record.github.calls:
        if isinstance(call.body, dict) and call.body.get("ref") == story.branch:
            yield call.at, f"  {call.path.split('/')[-2]} dispatch answered {call.status}"
