"""The rollout comment: an edit takes effect at once, and one that breaks it gets a reply."""

import re

from shunter import App, CommentEvent, Context, markdown, parse_rollout

app = App()

_SHOWN = 10


@app.on(CommentEvent, "created", "edited", "deleted")
async def rollout_edited(event: CommentEvent, ctx: Context) -> None:
    number = event.issue.number
    if event.issue.pull_request is not None or not await ctx.ci.rollout_changed(number):
        return
    first = await ctx.repo.first_comment(number) if event.action == "edited" else None
    if first is None or first.id != event.comment.id:
        return

    before = event.payload.get("changes", {}).get("body", {}).get("from") or ""
    old = set(map(_without_line_numbers, parse_rollout(before).warnings))
    rollout = parse_rollout(event.comment.body or "")
    new = [each for each in rollout.warnings if _without_line_numbers(each) not in old]
    if new:
        effect = "The rest of it is in force." if rollout.readable else "The last good text stays."
        lines = [f"- {markdown.text(warning)}" for warning in new[:_SHOWN]]
        heading = (
            f"The edit by {markdown.code(event.actor)} left a problem in the rollout. {effect}"
        )
        await ctx.ci.comment(number, "\n".join([heading, "", *lines]))


def _without_line_numbers(warning: str) -> str:
    """An old mistake that has moved down a line is not a new one."""
    return re.sub(r"\b[Ll]ine \d+", "", warning)
