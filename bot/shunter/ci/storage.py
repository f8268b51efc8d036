"""Where one repository's CI state lives in the store, and for how long.

Facts about runs and jobs carry a rank, so any lane may write them and they only move forward.
A lane's state is written by that lane alone, and a commit's checks by that commit's lane.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from shunter.ci import timing
from shunter.ci.inbox import AnyItem, Item, Refresh
from shunter.ci.state import AuditEntry, Change, LaneState
from shunter.durations import DAY
from shunter.lanes import Lane
from shunter.repositories import data_prefix
from shunter.results.checks import Report
from shunter.results.evidence import Evidence
from shunter.results.facts import Job, Run, RunDetails
from shunter.store import Store

# Facts that have expired under an open pull request are read from GitHub again when needed.
FACTS_KEPT = 30 * DAY
LIVE_JOBS_KEPT = 3 * DAY
HISTORY_KEPT = 30 * DAY

_INBOX_ORDER = itertools.count()


class RunResults(Struct, frozen=True):
    """A finished run's jobs, in one document."""

    attempt: int
    jobs: tuple[Job, ...]


class _Version1(Struct):
    """Version 1 of a lane's state had flags for what now waits in its inbox."""

    stale: bool = True
    recheck: bool = False
    expected_update: tuple[float, float] | None = None


class Storage:
    def __init__(self, store: Store, repository_id: int) -> None:
        self._store = store
        self._repository_id = repository_id
        self._prefix = data_prefix(repository_id)

    def key(self, *parts: object) -> str:
        return self._prefix + "/".join(map(str, parts))

    # A lane's state and inbox

    async def state(self, lane: Lane) -> LaneState | None:
        key = self.key("subject", lane.kind, lane.name)
        state = await self._store.get(key, LaneState)
        if state is not None and state.version == 1:
            old = await self._store.get(key, _Version1) or _Version1()
            if old.stale or old.recheck or old.expected_update:
                changed_at, until = old.expected_update or (0.0, timing.GRACE)
                self.add_to_inbox(lane, Refresh(old.recheck, changed_at, at=until - timing.GRACE))
        return state

    async def save_state(self, lane: Lane, state: LaneState) -> None:
        state.version = 2
        lasting = state.change is not None and state.change.is_pull and state.change.open
        key = self.key("subject", lane.kind, lane.name)
        await self._store.put(key, state, ttl=None if lasting else HISTORY_KEPT)

    def index_pull(self, change: Change) -> None:
        """Keep the small record by which a sweep tells that a pull request has changed."""
        key = self.key("open", change.number)
        # A closed one stays for a while, or a reopening between two sweeps would go unseen.
        self._store.put_later(
            key, change.fingerprint if change.open else "", ttl=None if change.open else DAY
        )

    async def open_pulls(self) -> dict[int, str]:
        """The fingerprint of each pull request that is followed, by number. Empty once closed."""
        found = await self._store.scan(self.key("open", ""), str)
        return {int(key.rpartition("/")[2]): fingerprint for key, fingerprint in found}

    def note_dormant(self, number: int, head: str) -> None:
        """Remember a pull request from before the App came, which is left alone."""
        self._store.put_later(self.key("dormant", head, number), number, ttl=365 * DAY)

    async def track_dormant(self, head: str, now: float, *, except_for: Lane) -> bool:
        """Start following those at this head, since its checks will show on them too."""
        found = await self._store.scan(self.key("dormant", head, ""), int)
        others = {Lane.of_pull(self._repository_id, number) for _, number in found} - {except_for}
        for lane in others:
            self.add_to_inbox(lane, Refresh(at=now))
        for key, _ in found:
            await self._store.delete(key)
        return bool(others)

    def add_to_inbox(self, lane: Lane, item: Item) -> None:
        key = self.key("wish", lane.kind, lane.name, f"{item.at:018.6f}-{next(_INBOX_ORDER):012}")
        self._store.put_later(f"{key}-{item.id}", item, ttl=HISTORY_KEPT)
        self._store.wake(str(lane))

    async def inbox(self, lane: Lane) -> list[tuple[str, Item]]:
        """In the order in which they were added, with their keys."""
        kind: Any = AnyItem
        return await self._store.scan(self.key("wish", lane.kind, lane.name, ""), kind)

    # Runs and jobs

    def lane_of(self, run: Run) -> Lane:
        # A fork may call its branch `shunter/pr-1` too.
        branch = run.branch if run.event in ("workflow_dispatch", "push") else None
        return Lane.of_run(self._repository_id, branch, run.tested_sha or run.head_sha)

    def note_run(self, run: Run) -> None:
        self._store.put_later(self._run_key(run), run, ttl=FACTS_KEPT, rank=run.rank)

    async def forget_run(self, run: Run) -> None:
        await self._store.delete(self._run_key(run))

    async def runs(self, lanes: Iterable[Lane]) -> dict[int, Run]:
        runs: dict[int, Run] = {}
        for lane in dict.fromkeys(lanes):
            found = await self._store.scan(self.key("run", lane.kind, lane.name, ""), Run)
            runs |= {run.id: run for _, run in found}
        return runs

    def note_job(self, job: Job) -> None:
        key = self.key("job", job.run_id, job.id)
        self._store.put_later(key, job, ttl=LIVE_JOBS_KEPT, rank=job.rank)

    async def save_results(self, run_id: int, attempt: int, jobs: Iterable[Job]) -> None:
        results = RunResults(attempt, tuple(jobs))
        await self._store.put(self.key("results", run_id), results, ttl=FACTS_KEPT, rank=attempt)
        await self._store.delete_prefix(self.key("job", run_id, ""))

    def note_evidence(self, run_id: int, evidence: Evidence) -> None:
        self._store.put_later(self.key("evidence", run_id), evidence, ttl=FACTS_KEPT)

    async def details(self, run_id: int) -> RunDetails:
        live = await self._store.scan(self.key("job", run_id, ""), Job)
        details = RunDetails(jobs={job.id: job for _, job in live})
        if results := await self._store.get(self.key("results", run_id), RunResults):
            details.listed_attempt = results.attempt
            details.jobs |= details.newer(results.jobs)
        if any(job.unsuccessful for job in details.jobs.values()):
            evidence = await self._store.get(self.key("evidence", run_id), Evidence)
            details.evidence = evidence or Evidence()
        return details

    def _run_key(self, run: Run) -> str:
        lane = self.lane_of(run)
        return self.key("run", lane.kind, lane.name, run.id)

    # Reports

    async def reports(self, sha: str) -> list[Report]:
        return [each for _, each in await self._store.scan(self.key("report", sha, ""), Report)]

    async def file_report(self, sha: str, lane: Lane, report: Report, *, lasting: bool) -> None:
        key = self.key("report", sha, lane.kind, lane.name)
        if await self._store.get(key, Report) != report:
            self._store.put_later(key, report, ttl=None if lasting else HISTORY_KEPT)
            self._store.wake(str(Lane.of_commit(self._repository_id, sha)))

    async def withdraw_report(self, sha: str, lane: Lane) -> None:
        await self._store.delete(self.key("report", sha, lane.kind, lane.name))
        self._store.wake(str(Lane.of_commit(self._repository_id, sha)))

    # The audit trail

    def note_audit(self, lane: Lane, entries: Sequence[AuditEntry]) -> None:
        for entry in entries:
            key = self.key("audit", lane.kind, lane.name, f"{entry.at:012.0f}-{entry.id}")
            self._store.put_later(key, entry, ttl=HISTORY_KEPT)

    async def audit(self, lane: Lane) -> list[AuditEntry]:
        found = await self._store.scan(self.key("audit", lane.kind, lane.name, ""), AuditEntry)
        return [entry for _, entry in found]
