"""Slows job events and timers during a burst of webhooks, or while a person's event is handled.

All workers share one core, so only slowing the others makes intake or a pull request faster.
"""

import asyncio
from collections.abc import Callable

from shunter.store.queues import Queue, Urgency

BURST = 16  # this many webhooks waiting for the disk means that it is not keeping up

_TICK_SECONDS = 0.025  # of real time
_JOB_EVENT_PAUSE = 5  # ticks, in a burst: stored events can wait, but GitHub's webhooks time out


class Throttle:
    """Pauses a queue between turns, and never stops it.

    A paused lane collects events, so its next turn handles more of them in one commit.
    """

    def __init__(self, on_tick: Callable[[], None]) -> None:
        self._on_tick = on_tick
        self._tick: asyncio.TimerHandle | None = None
        self._burst_ticks = 0
        self._people = 0  # turns under way for a person's event
        self._paused: dict[Queue, int] = {}  # ticks left

    def note_webhooks(self, waiting: int) -> None:
        if waiting >= BURST:
            self._burst_ticks = 2  # what is left of this one, and a whole one
            self._arm()

    def admits(self, queue: Queue) -> bool:
        return queue not in self._paused or not self._active

    def begin(self, queue: Queue) -> None:
        if queue.urgency is Urgency.PERSON:
            self._people += 1
        elif self._active:
            yields_to_intake = self._burst_ticks and queue.urgency is Urgency.PROGRESS
            self._paused[queue] = _JOB_EVENT_PAUSE if yields_to_intake else 1
            self._arm()

    def end(self, queue: Queue) -> None:
        if queue.urgency is Urgency.PERSON:
            self._people -= 1

    @property
    def _active(self) -> bool:
        return bool(self._people or self._burst_ticks)

    def _arm(self) -> None:
        if self._tick is None:
            self._tick = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._next_tick)

    def _next_tick(self) -> None:
        self._tick = None
        self._paused = {queue: left - 1 for queue, left in self._paused.items() if left > 1}
        self._burst_ticks = max(self._burst_ticks - 1, 0)
        if self._burst_ticks or self._paused:
            self._arm()
        self._on_tick()
