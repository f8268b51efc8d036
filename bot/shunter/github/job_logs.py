"""Downloading a job's log, and reading it off the event loop."""

import asyncio
import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import aiohttp
from msgspec.structs import replace
from yarl import URL

from shunter.joblogs import Finding, LogReader, LogRule

MAX_LOG = 32 << 20  # of a longer log, this much of the end is read
_MAX_DOWNLOAD = 8 * MAX_LOG  # where the end cannot be asked for
_BATCH = 1 << 20
_READING_SECONDS = 10.0
_TIMEOUT = aiohttp.ClientTimeout(total=45, sock_connect=10, sock_read=10)
_AT_ONCE = 4  # each can hold some 20 MB

_slots: WeakKeyDictionary[aiohttp.ClientSession, asyncio.Semaphore] = WeakKeyDictionary()


class LogUnavailable(Exception):
    """The log's storage did not answer. The message never holds the link, which is signed."""


async def read_log(session: aiohttp.ClientSession, link: URL, rules: Sequence[LogRule]) -> Finding:
    """`session` must add no credentials: the link is on another host."""
    async with _slots.setdefault(session, asyncio.Semaphore(_AT_ONCE)):
        try:
            async with session.get(link, timeout=_TIMEOUT) as response:
                # The storage takes `bytes=A-` but not `bytes=-N`, so the length is needed first.
                excess = (response.content_length or 0) - MAX_LOG
                if excess <= 0 or response.status != 200:
                    return await _read(response, rules, skip=0)
            end = {"Range": f"bytes={excess}-", "Accept-Encoding": "identity"}
            async with session.get(link, headers=end, timeout=_TIMEOUT) as response:
                finding = await _read(response, rules, skip=excess * (response.status == 200))
                return replace(finding, partial=True)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise LogUnavailable(type(error).__name__) from None


async def _read(response: aiohttp.ClientResponse, rules: Sequence[LogRule], skip: int) -> Finding:
    if response.status not in (200, 206):
        raise LogUnavailable(f"HTTP {response.status}")
    deadline = time.monotonic() + _READING_SECONDS
    reader = await asyncio.to_thread(
        LogReader, rules, out_of_time=lambda: time.monotonic() > deadline
    )
    batch, received = bytearray(), 0
    async for chunk in response.content.iter_any():
        batch += chunk[max(skip - received, 0) :]
        received += len(chunk)
        if received > _MAX_DOWNLOAD:
            raise LogUnavailable("the log is too long")
        if len(batch) >= _BATCH:
            await asyncio.to_thread(reader.feed, bytes(batch))
            batch.clear()
    await asyncio.to_thread(reader.feed, bytes(batch))
    return await asyncio.to_thread(reader.finish)
