"""One measurement of one server, with the proof that its work was done."""

import asyncio
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.speed import servers
from benchmarks.speed.events import STAGES, Source, job_requests
from benchmarks.speed.load import BenchmarkError, send
from benchmarks.speed.project import Project, await_dispatches, opened
from benchmarks.speed.servers import Process, Running
from shunter.ci.storage import Storage
from shunter.simulator import GitHub

STORM_RATE = 500
REPLICA_RATE = 200
PULLS_PER_SECOND = 3

_WARM_UP_SHARE = 4  # a quarter as many events go first, untimed, for Node's compiler above all
_AGE_SAMPLES = 30
_next_job = 10**10


@dataclass(frozen=True, slots=True)
class Flood:
    """As many events as the server takes."""

    accepted: float  # a second, until the last answer
    processed: float  # a second, until the last one was handled
    cpu: float  # seconds for each event
    megabytes: float
    generator: float  # the share of a core that the load generator used


@dataclass(frozen=True, slots=True)
class Storm:
    """Events at a steady rate."""

    megabytes: float
    cpu: float  # seconds for each event
    rate: float  # as achieved
    delays: Sequence[float] = ()  # from a pull request's opening to its dispatch
    ages: Sequence[float] = ()  # of the oldest unhandled event, at regular times

    def delay(self, percentile: int) -> float:
        return statistics.quantiles(self.delays, n=100, method="inclusive")[percentile - 1]

    @property
    def longest_waits(self) -> list[float]:
        """Of an event, in each third of the storm."""
        third = len(self.ages) // 3
        return [max(self.ages[n * third : (n + 1) * third]) for n in range(3)]


async def flood_peer(running: Running, source: Source, events: int) -> Flood:
    jobs = _new_jobs(events + events // _WARM_UP_SHARE)
    async with running as process:
        figures = await _flood(process, job_requests(source, jobs), events, drain=False)
        await _verify_peer(process, jobs)
    return figures


async def flood_shunter(project: Project, url: str, events: int, *, alone: bool = False) -> Flood:
    """With `alone` the lanes are held up, so that intake has the process to itself."""
    jobs = _new_jobs(events + events // _WARM_UP_SHARE)
    requests = job_requests(project.source, jobs)
    options = ("--handlers", "benchmarks.speed.peers.stall") if alone else ()
    async with servers.shunter(project.github, url, *options) as process:
        figures = await _flood(process, requests, events, drain=not alone)
        await _stop_webhooks(project.github)
        if not alone:
            await process.drain()
    if alone:
        # The simulator's own runs may have sent some too.
        others = sum(each.ok for each in project.github.webhooks.deliveries)
        await _verify_stored(url, len(requests) + others)
    else:
        await _verify_processed(url, project.source, jobs)
    return figures


async def storm_peer(running: Running, source: Source, seconds: float) -> Storm:
    jobs = _new_jobs(int(seconds * STORM_RATE))
    requests = job_requests(source, jobs)
    async with running as process:
        cpu = process.cpu_seconds()
        rate = await _storm(process, requests, STORM_RATE)
        await _verify_peer(process, jobs)
        return Storm(process.peak_megabytes(), (process.cpu_seconds() - cpu) / len(requests), rate)


async def storm_shunter(
    project: Project, url: str, seconds: float, rate: int = STORM_RATE
) -> Storm:
    """Pull requests are opened all the while, and their cost is counted too."""
    jobs = _new_jobs(int(seconds * rate))
    requests = job_requests(project.source, jobs)

    async with servers.shunter(project.github, url) as process:
        cpu = process.cpu_seconds()
        achieved, delays, ages = await asyncio.gather(
            _storm(process, requests, rate), _open_pulls(project, seconds), _ages(process, seconds)
        )
        await _stop_webhooks(project.github)
        await process.drain()
        cpu = (process.cpu_seconds() - cpu) / len(requests)
        figures = Storm(process.peak_megabytes(), cpu, achieved, delays, ages)
    await _verify_processed(url, project.source, jobs)
    return figures


async def _stop_webhooks(github: GitHub) -> None:
    """Or a check that a timer writes could bring one more, just as the server is stopped."""
    await github.webhooks.drain()
    github.app.webhook_url = ""


def _new_jobs(events: int) -> range:
    global _next_job
    jobs = range(_next_job, _next_job + events // len(STAGES))
    _next_job = jobs.stop
    return jobs


async def _flood(process: Process, requests: Sequence[bytes], events: int, *, drain: bool) -> Flood:
    await send(process.port, requests[:-events])
    if drain:
        await process.drain()
    cpu, own_cpu, began = process.cpu_seconds(), time.process_time(), time.perf_counter()
    await send(process.port, requests[-events:])
    answered, own_cpu = time.perf_counter() - began, time.process_time() - own_cpu
    if drain:
        await process.drain()
    handled, cpu = time.perf_counter() - began, process.cpu_seconds() - cpu
    return Flood(
        accepted=events / answered,
        processed=events / handled,
        cpu=cpu / events,
        megabytes=process.peak_megabytes(),
        generator=own_cpu / answered,
    )


async def _storm(process: Process, requests: Sequence[bytes], rate: int) -> float:
    began = time.perf_counter()
    await send(process.port, requests, rate=rate)
    return len(requests) / (time.perf_counter() - began)


async def _ages(process: Process, seconds: float) -> list[float]:
    ages = []
    for _ in range(_AGE_SAMPLES):
        await asyncio.sleep(seconds / _AGE_SAMPLES)
        ages.append(await process.metric("backlog_age_seconds"))
    return ages


async def _open_pulls(project: Project, seconds: float) -> list[float]:
    began, opened_at, pulls = time.time(), {}, []
    for count in range(1, int(seconds * PULLS_PER_SECOND) + 1):
        await asyncio.sleep(began + count / PULLS_PER_SECOND - time.time())
        pulls.append(pull := project.repo.open_pull_request())
        opened_at[pull.number] = time.time()  # its webhook leaves at the next await
    dispatched_at = await await_dispatches(project.repo, pulls)
    return [dispatched_at[number] - at for number, at in opened_at.items()]


async def _verify_peer(process: Process, jobs: range) -> None:
    _require("handled", int(await process.get("/handled")), len(jobs) * len(STAGES))


async def _verify_stored(url: str, sent: int) -> None:
    async with opened(url) as store:
        stored, _ = (await store.inbox.totals()).get("new", (0, 0.0))
    _require("stored", stored, sent)


async def _verify_processed(url: str, source: Source, jobs: range) -> None:
    """A job is on record as finished only if its last event went all the way."""
    finished = 0
    async with opened(url) as store:
        left = await store.inbox.totals()
        storage = Storage(store, source.repository_id)
        for run in source.runs:
            known = (await storage.details(run.id)).jobs.values()
            finished += sum(job.finished and job.id in jobs for job in known)
    _require("left unhandled", sum(count for count, _ in left.values()), 0)
    _require("recorded as finished", finished, len(jobs))


def _require(what: str, counted: int, expected: int) -> None:
    if counted != expected:
        raise BenchmarkError(f"{counted} were {what}, where {expected} should have been.")
