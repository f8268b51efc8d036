"""Writes that must happen once. GitHub has no idempotency keys, and a 5xx may still have acted."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from shunter.github import RateLimited, Refused


class Record(Protocol):
    """The stored note of a write: how many requests may have acted, and when the last was sent."""

    sends: int
    sent_at: float | None


async def send_once(
    record: Record,
    now: float,
    *,
    save: Callable[[], Awaitable[None]],
    send: Callable[[], Awaitable[None]],
    look: Callable[[], Awaitable[bool]] | None = None,
) -> None:
    """Record the write on disk, then send it.

    If an earlier request may have acted, `look` is asked first, and says whether nothing is to be
    sent; leave it out where an earlier step has looked. Errors propagate. After a refusal or a
    rate limit GitHub has done nothing, so the record is put back.
    """
    if record.sends and look is not None and await look():
        return
    before = record.sends, record.sent_at
    record.sends, record.sent_at = record.sends + 1, now
    await save()
    try:
        await send()
    except (Refused, RateLimited):
        record.sends, record.sent_at = before
        await save()
        raise
