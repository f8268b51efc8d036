"""Where lanes that have work wait for a worker."""

from collections import OrderedDict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol


class Urgency(IntEnum):
    """Each urgency has workers of its own, so that none can crowd out another."""

    PROGRESS = 0  # the stream of job, run and check events
    TIMER = 1
    PERSON = 2  # somebody pushed, commented or clicked


class Queue(NamedTuple):
    urgency: Urgency
    installation: int  # 0 when there is none


@dataclass(frozen=True, slots=True, eq=False)
class Lease:
    """The sole right to work one lane. `worker` is set when replicas share lanes."""

    lane: str
    queue: Queue
    worker: int | None = None
    check: Callable[[], None] = lambda: None  # raises LeaseLost when the right is in doubt


current_lease: ContextVar[Lease | None] = ContextVar("shunter.lease", default=None)


class WaitingLanes:
    """A lane waits in one queue at most, and is handed to nobody while it is taken."""

    def __init__(self) -> None:
        self._queues: dict[Queue, OrderedDict[str, None]] = {}
        self._wanted: dict[str, Queue] = {}
        self._taken: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._wanted or self._taken)

    def queues(self) -> list[Queue]:
        return list(self._queues)

    def add(self, lane: str, queue: Queue) -> None:
        before = self._wanted.get(lane)
        if before is not None and before.urgency >= queue.urgency:
            return
        self._wanted[lane] = queue
        if lane not in self._taken:
            if before is not None:
                self._remove(lane, before)
            self._append(lane, queue)

    def take(self, queue: Queue) -> str:
        lane = next(iter(self._queues[queue]))
        self._remove(lane, queue)
        del self._wanted[lane]
        self._taken.add(lane)
        return lane

    def take_in_turn(self, enough: int | None = None) -> dict[str, Queue]:
        """Remove a lane from each queue in turn, until there are `enough` or none."""
        lanes: dict[str, Queue] = {}
        while self._queues and (enough is None or len(lanes) < enough):
            queue = next(iter(self._queues))
            self._queues[queue] = self._queues.pop(queue)  # its next turn is the last
            lanes[lane := self.take(queue)] = queue
            self.give_back(lane)
        return lanes

    def give_back(self, lane: str) -> bool:
        """Whether the lane got more work meanwhile, and so waits again."""
        self._taken.discard(lane)
        if (queue := self._wanted.get(lane)) is not None:
            self._append(lane, queue)
        return queue is not None

    def _append(self, lane: str, queue: Queue) -> None:
        self._queues.setdefault(queue, OrderedDict())[lane] = None

    def _remove(self, lane: str, queue: Queue) -> None:
        del self._queues[queue][lane]
        if not self._queues[queue]:
            del self._queues[queue]


class Watcher(Protocol):
    """Is told when other processes add work."""

    def poke(self) -> None:
        """A lane may be waiting."""

    def rescan(self, *, deliveries: bool) -> None:
        """Timers, and perhaps deliveries, may have been written that no queue knows of."""

    def abandon(self) -> None:
        """All leases are void."""


class LaneQueues(Protocol):
    """The lanes that this process may work. No other works them meanwhile."""

    async def join(self, watcher: Watcher, dead_after: float) -> None:
        """Become a worker, which counts as dead when silent for `dead_after` real seconds."""

    def waiting(self) -> list[Queue]:
        """The queues that have a lane to hand out."""

    def claim(self, queue: Queue) -> Lease:
        """The next lane of a queue that is `waiting`."""

    def release(self, lease: Lease) -> None: ...

    async def busy(self) -> bool:
        """Whether any process still has a lane to work."""

    def wind_down(self) -> None:
        """No more lanes will be claimed, so other processes should have those that wait."""

    async def leave(self) -> None:
        """Stop being a worker. Lanes that are still leased go to whoever comes next."""
