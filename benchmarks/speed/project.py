"""A simulated repository with open pull requests, and a store that has followed them."""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from benchmarks.speed import filling, servers
from benchmarks.speed.events import OpenRun, Source
from benchmarks.speed.load import CONNECTIONS, BenchmarkError
from shunter.clock import SystemClock
from shunter.simulator import GitHub, PullRequest, Repository
from shunter.store import Store, open_store

_FILES = {
    ".github/shunter.yml": """\
debounce: 0
workflows:
  pull.yml:
    on: {pull_request: }
""",
    ".github/workflows/pull.yml": """\
name: pull
run-name: ${{ inputs.shunter-run }}
on:
  workflow_dispatch:
    inputs:
      shunter-run: {type: string}
      label-type: {type: string}
jobs:
  linux-build:
    runs-on: ${{ inputs.label-type }}linux.large
    steps: [{run: make}]
""",
}
_OPENED_AT_ONCE = 50


@dataclass(frozen=True, slots=True)
class Project:
    github: GitHub
    repo: Repository
    source: Source
    file: Path

    async def grown(self, *, factor: int, history: int) -> Self:
        """With `factor` times the pull requests in its store, and that many earlier events."""
        file = shutil.copy(self.file, self.file.with_stem(f"{factor}-fold"))
        async with opened(f"sqlite:///{file}") as store:
            await filling.multiply_pulls(store, factor)
            await filling.add_history(store, self.source, history)
        return replace(self, file=Path(file))

    @asynccontextmanager
    async def copy_of_store(self) -> AsyncIterator[str]:
        """The URL of a copy, so that every measurement starts from the same state."""
        with TemporaryDirectory(dir=self.file.parent) as folder:
            _copy_to_disk(self.file, Path(folder))
            self.github.webhooks.deliveries.clear()  # the copy is not to catch up on them
            url = f"sqlite:///{folder}/{self.file.name}"
            async with opened(url) as store:
                await filling.put_off_sweep(store, self.source)
            yield url


@asynccontextmanager
async def project(folder: Path, *, pulls: int) -> AsyncIterator[Project]:
    """Each pull request has a run under way."""
    file = folder / "shunter.db"
    url = f"sqlite:///{file}"
    async with GitHub() as github:
        repo = unlimited_repository(github)
        github.runners.starve("*")  # so that the simulator sends no events of its own
        async with servers.shunter(github, url) as server:
            for start in range(0, pulls, _OPENED_AT_ONCE):
                numbers = range(start + 1, min(start + _OPENED_AT_ONCE, pulls) + 1)
                await await_dispatches(repo, [repo.open_pull_request(number=n) for n in numbers])
            await github.webhooks.drain()
            await server.drain()
            await until(_silence(github))
        runs = [OpenRun(d.run.id, d.ref, d.run.head_sha) for d in repo.dispatches]
        secret = github.app.webhook_secret
        source = Source(repo.id, repo.full_name, repo.installation.id, secret, runs)
        async with opened(url) as store:
            await filling.put_off_timers(store)
        yield Project(github, repo, source, file)


def unlimited_repository(github: GitHub) -> Repository:
    limits = github.limits
    limits.per_hour = 10**9
    limits.points_per_minute = limits.content_per_minute = limits.content_per_hour = None
    github.faults.merge_delay = 0
    # On one connection, a pull request's webhook would wait here, behind those of the checks.
    github.webhooks.connections = CONNECTIONS
    return github.create_repository("example/a-large-project", _FILES)


@asynccontextmanager
async def opened(url: str) -> AsyncIterator[Store]:
    store = await open_store(url, SystemClock())
    try:
        yield store
    finally:
        await store.close()


async def await_dispatches(repo: Repository, pulls: list[PullRequest]) -> dict[int, float]:
    """When each pull request's one dispatch arrived, by its number."""
    numbers = {f"shunter/pr-{pull.number}": pull.number for pull in pulls}
    await until(lambda: numbers.keys() <= {dispatch.ref for dispatch in repo.dispatches})
    sent = [dispatch for dispatch in repo.dispatches if dispatch.ref in numbers]
    if len(sent) != len(pulls):
        raise BenchmarkError(f"{len(pulls)} pull requests got {len(sent)} dispatches.")
    return {numbers[dispatch.ref]: dispatch.at for dispatch in sent}


async def until(condition: Callable[[], bool]) -> None:
    async with asyncio.timeout(120):
        while not condition():  # noqa: ASYNC110 (it depends on another process)
            await asyncio.sleep(0.02)


def _copy_to_disk(file: Path, folder: Path) -> None:
    with Path(shutil.copy(file, folder)).open("rb") as copy:
        os.fsync(copy.fileno())  # or the server's own writes would wait for this


def _silence(github: GitHub) -> Callable[[], bool]:
    return lambda: time.time() > github.calls[-1].at + 0.5
