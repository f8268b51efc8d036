"""Following the runner queues through reports on jobs, which may come late, twice or never."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from shunter.fleet.pools import in_group, pool_of
from shunter.fleet.tallies import OTHER_LABELS, OpenBucket
from shunter.results.facts import Job

BUCKET = 300
REMEMBERED = 3 * 24 * 3600.0  # GitHub redelivers no older webhook
_QUEUE_LIMIT = 24 * 3600.0  # GitHub cancels a job that has waited this long
_WEBHOOK_LAG = 60.0
_ACTIVITY_KEPT = 3 * 3600.0
_RUNNING_KEPT = 20


class JobReport(Struct, frozen=True, tag="Sighting", omit_defaults=True):
    """A job, as a webhook or the API showed it at that time."""

    at: float
    id: int
    run_id: int
    lane: str
    label: str  # its pool, as far as its labels tell
    status: str
    created_at: float
    started_at: float | None = None  # None unless a runner took it
    ended_at: float | None = None
    passed: bool | None = None  # None when it is unfinished or was cancelled
    group: str = ""  # of the runner that took it


class JobGrouped(Struct, frozen=True, tag=True):
    """A queued job's pool with its runner group, which only its workflow's files tell."""

    at: float
    id: int
    pool: str


class RunEnded(Struct, frozen=True, tag=True):
    at: float
    run_id: int
    ended_at: float


class HeadRouted(Struct, frozen=True, tag=True):
    """A pull request's head was dispatched with these experiments."""

    at: float
    head: str
    began_at: float
    experiments: tuple[str, ...]


FeedItem = JobReport | JobGrouped | RunEnded | HeadRouted


class Waiting(Struct, frozen=True, omit_defaults=True):
    label: str
    run_id: int
    lane: str
    since: float
    gated: bool = False  # by an environment or a concurrency group, and so not yet in the queue


class Activity(Struct, omit_defaults=True):
    """What the runners of one label have been doing."""

    last_start: float = 0.0
    freed_at: float | None = None  # when a job first ended after that
    running: list[int] = field(default_factory=list)  # the latest few jobs that have not ended

    def note(self, job: JobReport, started_at: float, *, is_new: bool) -> None:
        self.last_start = max(self.last_start, started_at)
        ends = [each for each in (self.freed_at, job.ended_at) if each and each > self.last_start]
        self.freed_at = min(ends, default=None)
        if job.status == "completed":
            self.running = [each for each in self.running if each != job.id]
        elif is_new:
            self.running = [*self.running, job.id][-_RUNNING_KEPT:]


class Queues(Struct, omit_defaults=True):
    waiting: dict[int, Waiting] = field(default_factory=dict)  # by job id
    activity: dict[str, Activity] = field(default_factory=dict)  # by label

    def by_label(self) -> dict[str, list[Waiting]]:
        """The jobs that wait for a runner, the oldest first."""
        found = defaultdict(list)
        for job in sorted(self.waiting.values(), key=lambda job: job.since):
            if job.label and not job.gated:
                found[job.label].append(job)
        return dict(found)

    def activity_on(self, label: str) -> Activity:
        return self.activity.get(label) or Activity()


def report_of(job: Job, lane: str, at: float) -> JobReport | None:
    """None for a job that tells nothing about runners."""
    if job.skipped or job.created_at is None:
        return None
    # GitHub gives a queued job a `started_at` too.
    started_at = job.started_at if job.had_runner or job.status == "in_progress" else None
    if started_at is not None and job.finished and (job.completed_at or at) < job.created_at:
        return None  # a partial re-run copies the jobs that it keeps, under new ids
    return JobReport(
        at=at,
        id=job.id,
        run_id=job.run_id,
        lane=lane,
        label=pool_of(job.labels, run_id=job.run_id),
        status=job.status,
        created_at=job.created_at,
        started_at=None if job.status == "queued" else started_at,
        ended_at=job.completed_at if job.finished else None,
        passed=not job.failed if job.finished and job.conclusion != "cancelled" else None,
        group=job.runner_group,
    )


def bucket_of(moment: float) -> int:
    return int(moment // BUCKET) * BUCKET


def buckets_for(items: Iterable[FeedItem], now: float) -> set[int]:
    """The buckets that `absorb` needs."""
    moments: list[float | None] = [now]
    for item in items:
        if isinstance(item, JobReport):
            moments += [item.created_at, item.started_at, item.ended_at]
        elif isinstance(item, HeadRouted):
            moments.append(item.began_at)
    return {bucket_of(each) for each in moments if each is not None and each > now - REMEMBERED}


def absorb(
    queues: Queues,
    buckets: Mapping[int, OpenBucket],
    items: Iterable[FeedItem],
    table_pools: Collection[str] = (),
) -> None:
    """Take in reports. Taking one in again changes nothing."""
    for item in sorted(items, key=lambda item: (item.at, isinstance(item, JobGrouped))):
        if isinstance(item, RunEnded):
            _end_run(queues, item)
        elif isinstance(item, HeadRouted):
            if bucket := buckets.get(bucket_of(item.began_at)):
                bucket.heads[item.head] = item.experiments
        elif isinstance(item, JobGrouped):
            if known := queues.waiting.get(item.id):
                queues.waiting[item.id] = replace(known, label=item.pool)
        elif item.status in ("in_progress", "completed"):
            _dequeue(queues, buckets, item, table_pools)
        else:
            _enqueue(queues, buckets, item)


def measure_waits(queues: Queues, buckets: Mapping[int, OpenBucket], now: float) -> None:
    """Once all reports are in, forget what is too old, and note how long the rest has waited."""
    queues.waiting = {
        job_id: job for job_id, job in queues.waiting.items() if now < job.since + _QUEUE_LIMIT
    }
    by_label = queues.by_label()
    queues.activity = {
        label: activity
        for label, activity in queues.activity.items()
        if label in by_label or now < activity.last_start + _ACTIVITY_KEPT
    }
    for label, jobs in by_label.items():
        tally = buckets[bucket_of(now)].tally(label)
        tally.oldest_waiting = max(tally.oldest_waiting, now - jobs[0].since)


def _enqueue(queues: Queues, buckets: Mapping[int, OpenBucket], job: JobReport) -> None:
    origin = buckets.get(bucket_of(job.created_at))
    if origin is None or job.id in origin.dequeued:
        return
    known, gated = queues.waiting.get(job.id), job.status != "queued"
    if known is not None and (known.gated == gated or job.at < known.since):
        return
    # A job that was held back keeps its `created_at`, and a concurrency group sends no event.
    # So a `queued` that comes well after the job was created dates the queueing itself.
    on_time = known is None and job.at <= job.created_at + _WEBHOOK_LAG
    since = job.created_at if on_time and not gated else job.at
    queues.waiting[job.id] = Waiting(
        known.label if known else job.label, job.run_id, job.lane, since, gated
    )


def _dequeue(
    queues: Queues, buckets: Mapping[int, OpenBucket], job: JobReport, table_pools: Collection[str]
) -> None:
    known = queues.waiting.pop(job.id, None)
    if origin := buckets.get(bucket_of(job.created_at)):
        origin.dequeued.add(job.id)
    if job.started_at is None:
        return
    bucket = buckets.get(bucket_of(job.started_at))
    is_new = bucket is not None and job.id not in bucket.started
    # The runner serves jobs that name its group, and those that name only its labels.
    grouped = in_group(job.label, job.group)
    for pool in {job.label, grouped} - {""}:
        queues.activity.setdefault(pool, Activity()).note(job, job.started_at, is_new=is_new)
    pool = job.label if job.label and grouped not in table_pools else grouped or OTHER_LABELS
    if bucket is not None and is_new:
        bucket.started.add(job.id)
        bucket.tally(pool).started += 1
        if (since := _queued_since(known, job.created_at, job.started_at)) is not None:
            bucket.tally(pool).note_wait(job.started_at - since)
    bucket = buckets.get(bucket_of(job.ended_at or 0.0))
    if bucket is not None and job.passed is not None and job.id not in bucket.ended:
        bucket.ended.add(job.id)
        bucket.tally(pool).passed += job.passed
        bucket.tally(pool).failed += not job.passed
        if job.passed and job.ended_at:
            bucket.tally(pool).note_run_time(job.ended_at - job.started_at)


def _queued_since(known: Waiting | None, created_at: float, started_at: float) -> float | None:
    """None if it was held back, and nothing tells until when."""
    if known is None:
        return created_at
    if known.gated:
        return None
    if known.since > started_at + _WEBHOOK_LAG:  # the event was late, and so dates nothing
        return created_at
    return min(known.since, started_at)


def _end_run(queues: Queues, run: RunEnded) -> None:
    """Its jobs wait no more, even if their own events were lost. A later attempt's still do."""
    for job_id, job in list(queues.waiting.items()):
        if job.run_id == run.run_id and job.since < run.ended_at:
            del queues.waiting[job_id]
