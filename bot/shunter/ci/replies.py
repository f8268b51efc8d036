"""Reactions and replies, each posted once."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct, field

from shunter.ci.inbox import Origin
from shunter.ci.once import send_once
from shunter.ci.state import PendingReply
from shunter.durations import DAY, MINUTE
from shunter.github import Refused
from shunter.results.checks import digest

if TYPE_CHECKING:
    from shunter.context import Context

HEARD = "eyes"
_REACTIONS = {"done": "rocket", "refused": "confused"}
_REMEMBERED = 7 * DAY
_CLOCK_SKEW = 10 * MINUTE


class CommentRecord(Struct):
    sent_at: float | None = field(name="at")
    posted: bool = False
    sends: int = 1


async def post(ctx: Context, number: int, reply: PendingReply) -> None:
    origin, text = reply.origin, reply.text
    # A review takes no reactions, and a button's effect shows on its check.
    if not text and origin.comment_id is None and not origin.button:
        text = "Done."
    if text:
        await comment_once(ctx, number, f"{origin.id}/{reply.outcome}", text)
    if reaction := _REACTIONS.get(reply.outcome):
        await react(ctx, origin, reaction)


async def react(ctx: Context, origin: Origin, reaction: str) -> None:
    if origin.comment_id is not None:
        with suppress(Refused):  # deleted meanwhile, or the conversation is locked
            await ctx.repo.react(origin.comment_id, reaction)


async def comment_once(ctx: Context, number: int, purpose: str, text: str) -> None:
    """Comment on an issue or pull request, unless a comment for this purpose was made before."""
    name, now = digest(number, purpose), ctx.clock.now()
    key, marker = ctx.key("said", name), f"<!-- shunter:{name} -->"
    record = await ctx.store.get(key, CommentRecord) or CommentRecord(now, sends=0)
    first_sent = record.sent_at or now
    if record.posted:
        return

    async def is_posted() -> bool:
        recent = await ctx.repo.comments(number, since=first_sent - _CLOCK_SKEW)
        return any(
            marker in (each.body or "") and each.user and each.user.is_bot for each in recent
        )

    try:
        await send_once(
            record,
            first_sent,
            save=lambda: ctx.store.put(key, record, ttl=_REMEMBERED),
            look=is_posted,
            send=lambda: ctx.repo.comment(number, f"{text}\n\n{marker}"),
        )
    except Refused as refusal:
        ctx.log.warning("GitHub refused a reply: %s", refusal.message)
    ctx.store.put_later(key, CommentRecord(first_sent, posted=True), ttl=_REMEMBERED)
