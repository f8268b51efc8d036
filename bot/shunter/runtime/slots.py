"""Which waiting lane gets the next free worker."""

import itertools
from collections import Counter
from collections.abc import Iterable

from shunter.store.queues import Queue, Urgency

# For each urgency. One installation can fill only half, and stays well below the hundred
# concurrent requests that GitHub allows it.
PER_URGENCY = 32
PER_QUEUE = 16


class Slots:
    def __init__(self) -> None:
        self._by_queue: Counter[Queue] = Counter()
        self._by_urgency: Counter[Urgency] = Counter()
        self._served: dict[Queue, int] = {}
        self._order = itertools.count(1)

    def choose(self, waiting: Iterable[Queue]) -> Queue | None:
        """The most urgent queue with room; among equals, the one with the fewest workers."""
        return min(filter(self._has_room, waiting), key=self._priority, default=None)

    def take(self, queue: Queue) -> None:
        self._by_queue[queue] += 1
        self._by_urgency[queue.urgency] += 1
        self._served[queue] = next(self._order)

    def give_back(self, queue: Queue) -> None:
        self._by_queue[queue] -= 1
        self._by_urgency[queue.urgency] -= 1

    def _has_room(self, queue: Queue) -> bool:
        return self._by_queue[queue] < PER_QUEUE and self._by_urgency[queue.urgency] < PER_URGENCY

    def _priority(self, queue: Queue) -> tuple[int, int, int]:
        return -queue.urgency, self._by_queue[queue], self._served.get(queue, 0)
