"""The runners. There are enough for every label, unless a test says otherwise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from shunter.simulator.actions.state import Job
from shunter.simulator.rules import matches_label
from shunter.simulator.timeline import Timeline


@dataclass(eq=False, slots=True)
class _Pool:
    pattern: str
    size: float
    busy: set[Job] = field(default_factory=set)


class Runners:
    """A job needs a free runner in every pool whose pattern matches one of its labels.

    A job's runner group counts as the label `group=NAME`.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._pools: list[_Pool] = []
        self._running: set[Job] = set()
        # One queue for each set of labels, so that a blocked one is passed over at a glance.
        self._queues: dict[tuple[str, ...], dict[Job, Callable[[], None]]] = {}
        self.pickup_seconds = 10.0

    @property
    def waiting(self) -> list[Job]:
        """The jobs that no runner is free for."""
        return [job for queue in self._queues.values() for job in queue]

    def set_capacity(self, pattern: str, size: int | None) -> None:
        """Let so many jobs run at once on the labels that match. None is no limit."""
        self._pools = [pool for pool in self._pools if pool.pattern != pattern]
        self._add_pool(pattern, math.inf if size is None else size)
        self._assign()

    def starve(self, pattern: str) -> None:
        """From now on, no runner picks up a job with such a label."""
        self.set_capacity(pattern, 0)

    def restore(self, pattern: str) -> None:
        self.set_capacity(pattern, None)

    def outage(self, pattern: str, seconds: float) -> None:
        """Starve the labels for a while. Jobs that are running carry on."""
        pool = self._add_pool(pattern, 0)

        def end() -> None:
            self._pools = [other for other in self._pools if other is not pool]
            self._assign()

        self._timeline.after(seconds, end)

    def request(self, job: Job, start: Callable[[], None]) -> None:
        self._queues.setdefault(job.wanted, {})[job] = start
        self._assign()

    def release(self, job: Job) -> None:
        """The job is over, whether it ran or not."""
        if job in self._running:
            self._running.remove(job)
            for pool in self._pools:
                pool.busy.discard(job)
            self._assign()
        else:
            self._dequeue(job)

    def _add_pool(self, pattern: str, size: float) -> _Pool:
        pool = _Pool(pattern, size)
        self._pools.append(pool)
        pool.busy = {job for job in self._running if pool in self._pools_for(job)}
        return pool

    def _pools_for(self, job: Job) -> list[_Pool]:
        return [pool for pool in self._pools if matches_label(pool.pattern, job.wanted)]

    def _dequeue(self, job: Job) -> None:
        queue = self._queues.get(job.wanted, {})
        queue.pop(job, None)
        if not queue:
            self._queues.pop(job.wanted, None)

    def _next(self) -> Job | None:
        """The oldest job that a runner is free for."""
        first_in_line = (next(iter(queue)) for queue in self._queues.values())
        ready = (
            job
            for job in first_in_line
            if all(len(pool.busy) < pool.size for pool in self._pools_for(job))
        )
        return min(ready, key=lambda job: job.id, default=None)

    def _assign(self) -> None:
        while job := self._next():
            start = self._queues[job.wanted][job]
            self._dequeue(job)
            self._running.add(job)
            for pool in self._pools_for(job):
                pool.busy.add(job)
            start()
