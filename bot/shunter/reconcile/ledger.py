"""Where one repository's CI state lives in the store, and for how long.

Facts about runs and jobs carry a rank, so any lane may write them and they only move forward.
A subject is written by its own lane alone, and a commit's checks by that commit's lane.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from shunter.durations import DAY
from shunter.lanes import Lane
from shunter.planning.situation import RunDetails
from shunter.planning.state import AuditEntry, Change, Subject
from shunter.planning.wishes import AnyWish, Refresh, Wish
from shunter.repositories import data_prefix
from shunter.results.checks import Report
from shunter.results.facts import Evidence, Job, Run
from shunter.store import Store

# Facts that have expired under an open pull request are read from GitHub again when needed.
FACTS_KEPT = 30 * DAY
LIVE_JOBS_KEPT = 3 * DAY
HISTORY_KEPT = 30 * DAY

_WISH_ORDER = itertools.count()


class _Results(Struct, frozen=True):
    """A finished run's jobs, in one document."""

    attempt: int
    jobs: tuple[Job, ...]


class Ledger:
    def __init__(self, store: Store, repository_id: int) -> None:
        self._store = store
        self._repository_id = repository_id
        self._prefix = data_prefix(repository_id)

    def key(self, *parts: object) -> str:
        return self._prefix + "/".join(map(str, parts))

    # Subjects and wishes

    async def subject(self, lane: Lane) -> Subject | None:
        return await self._store.get(self.key("subject", lane.kind, lane.name), Subject)

    async def save_subject(self, lane: Lane, subject: Subject) -> None:
        change = subject.change
        lasting = change is not None and change.kind == "pull_request" and change.open
        key = self.key("subject", lane.kind, lane.name)
        await self._store.put(key, subject, ttl=None if lasting else HISTORY_KEPT)

    def index_pull(self, change: Change) -> None:
        """Keep the small record by which a sweep tells that a pull request has changed."""
        key = self.key("open", change.number)
        # A closed one stays for a while, or a reopening between two sweeps would go unseen.
        self._store.put_later(
            key, change.shape if change.open else "", ttl=None if change.open else DAY
        )

    async def open_pulls(self) -> dict[int, str]:
        """The shape of each pull request that is being followed, by number. Empty once closed."""
        found = await self._store.scan(self.key("open", ""), str)
        return {int(key.rpartition("/")[2]): shape for key, shape in found}

    def note_dormant(self, number: int, head: str) -> None:
        """Remember a pull request from before the App came, which is left alone."""
        self._store.put_later(self.key("dormant", head, number), number, ttl=365 * DAY)

    async def rouse_dormant(self, head: str, now: float, *, except_for: Lane) -> bool:
        """Start following those at this head, since its checks are about to speak for them."""
        found = await self._store.scan(self.key("dormant", head, ""), int)
        others = {Lane.of_pull(self._repository_id, number) for _, number in found} - {except_for}
        for lane in others:
            self.add_wish(lane, Refresh(at=now))
        for key, _ in found:
            await self._store.delete(key)
        return bool(others)

    def add_wish(self, lane: Lane, wish: Wish) -> None:
        key = self.key("wish", lane.kind, lane.name, f"{wish.at:018.6f}-{next(_WISH_ORDER):012}")
        self._store.put_later(f"{key}-{wish.id}", wish, ttl=HISTORY_KEPT)
        self._store.wake(str(lane))

    async def wishes(self, lane: Lane) -> list[tuple[str, Wish]]:
        """In the order in which they were made, with their keys."""
        kind: Any = AnyWish
        return await self._store.scan(self.key("wish", lane.kind, lane.name, ""), kind)

    # Runs and jobs

    def lane_of(self, run: Run) -> Lane:
        # A fork may call its branch `shunter/pr-1` too.
        branch = run.branch if run.event in ("workflow_dispatch", "push") else None
        return Lane.of_run(self._repository_id, branch, run.head_sha)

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
        results = _Results(attempt, tuple(jobs))
        await self._store.put(self.key("results", run_id), results, ttl=FACTS_KEPT, rank=attempt)
        await self._store.delete_prefix(self.key("job", run_id, ""))

    def note_evidence(self, run_id: int, evidence: Evidence) -> None:
        self._store.put_later(self.key("evidence", run_id), evidence, ttl=FACTS_KEPT)

    async def details(self, run_id: int) -> RunDetails:
        live = await self._store.scan(self.key("job", run_id, ""), Job)
        details = RunDetails(jobs={job.id: job for _, job in live})
        if results := await self._store.get(self.key("results", run_id), _Results):
            details.listed_attempt = results.attempt
            details.learn(results.jobs)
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
            self._wake_publisher(sha, lane)

    async def withdraw_report(self, sha: str, lane: Lane) -> None:
        await self._store.delete(self.key("report", sha, lane.kind, lane.name))
        self._wake_publisher(sha, lane)

    def _wake_publisher(self, sha: str, reporter: Lane) -> None:
        lane = Lane.of_commit(self._repository_id, sha)
        if lane != reporter:  # a commit's own lane publishes right after it reconciles
            self._store.wake(str(lane))

    # The audit trail

    def note_audit(self, lane: Lane, entries: Sequence[AuditEntry]) -> None:
        for entry in entries:
            key = self.key("audit", lane.kind, lane.name, f"{entry.at:012.0f}-{entry.id}")
            self._store.put_later(key, entry, ttl=HISTORY_KEPT)

    async def audit(self, lane: Lane) -> list[AuditEntry]:
        found = await self._store.scan(self.key("audit", lane.kind, lane.name, ""), AuditEntry)
        return [entry for _, entry in found]
