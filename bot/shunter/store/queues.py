"""Where lanes that have work wait for a worker."""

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
    """The sole right to work one lane. `job` and `worker` are set when replicas share lanes."""

    lane: str
    queue: Queue
    job: int = 0
    worker: int | None = None
    check: Callable[[], None] = lambda: None  # raises LeaseLost when the right is in doubt


current_lease: ContextVar[Lease | None] = ContextVar("shunter.lease", default=None)


class Watcher(Protocol):
    """Is told when other processes add work."""

    def poke(self) -> None:
        """A lane may be waiting."""

    def rescan(self, *, deliveries: bool) -> None:
        """Timers, and perhaps deliveries, may have been written that no queue knows of."""

    def abandon(self) -> None:
        """All leases are void."""


class LaneQueues(Protocol):
    """A lane waits in one queue at most, and is handed to nobody while it is leased."""

    async def join(self, watcher: Watcher, dead_after: float) -> None:
        """Become a worker, which counts as dead when silent for `dead_after` real seconds."""

    async def waiting(self) -> list[Queue]:
        """The queues that have a lane to hand out."""

    async def claim(self, queue: Queue) -> Lease | None: ...

    async def release(self, lease: Lease) -> None: ...

    async def busy(self) -> bool:
        """Whether any process still has a lane to work."""

    async def leave(self) -> None:
        """Stop being a worker. Lanes that are still leased go to whoever comes next."""
