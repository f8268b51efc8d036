"""API calls for one head, from its webhook to its verdict, as the simulator counts them."""

import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.load import BenchmarkError
from shunter.durations import DAY
from shunter.simulator import PullRequest, Rig

_WORKFLOW = ".github/workflows/pull.yml"
_SHARD = re.compile(r"^( *\{ config: .*?shard: )([0-9]+)(.*)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Calls:
    total: int
    job_pages: int
    log_pages: int  # of the App's delivery log
    file_reads: int
    charged: int  # to the installation's quota, if a 304 is not free
    check_creations: int
    check_updates: int
    other_writes: int
    jobs: int
    webhooks: int

    @property
    def pages(self) -> int:
        return self.job_pages + self.log_pages


@dataclass(frozen=True, slots=True)
class Heads:
    first: Calls  # the first pull request, on an empty store
    push: Calls


async def count_calls(checkout: Path, *, shards: int = 1, short_quota: bool = False) -> Heads:
    """`shards` multiplies each test matrix of the checkout's `pull.yml`."""
    files = {_WORKFLOW: _with_more_shards((checkout / _WORKFLOW).read_text(), shards)}
    async with Rig() as rig:
        repo = rig.github.create_repository(
            "pytorch/pytorch", files, folder=checkout, installed=False
        )
        repo.install()
        if short_quota:  # a tenth is left, for the whole day
            quota = rig.github.limits.quota(repo.installation.id, rig.clock.now())
            quota.used, quota.reset = quota.limit * 9 // 10, int(rig.clock.now() + DAY)
        await rig.advance(1)
        pull = repo.open_pull_request()
        first = await _see_through(rig, pull)
        pull.push()
        return Heads(first, await _see_through(rig, pull))


def _with_more_shards(text: str, factor: int) -> str:
    def copies(line: re.Match[str]) -> str:
        return "\n".join(f"{line[1]}{int(line[2]) + 100 * n}{line[3]}" for n in range(factor))

    return _SHARD.sub(copies, text)


async def _see_through(rig: Rig, pull: PullRequest) -> Calls:
    """Counts every call since the last count, whatever it was for."""
    github = rig.github
    await rig.finish()
    if pull.verdicts.get("CI") != "success":
        raise BenchmarkError(f"The reference workflow ended with {pull.verdicts}.")
    creations = len(github.calls_to("POST */check-runs"))
    updates = len(github.calls_to("PATCH */check-runs/*"))
    writes = sum(call.method != "GET" and call.path != "/graphql" for call in github.calls)
    counted = Calls(
        total=len(github.calls),
        job_pages=len(github.calls_to("GET */jobs")),
        log_pages=len(github.calls_to("GET /app/hook/deliveries")),
        file_reads=len(github.calls_to("GET */git/blobs/*") + github.calls_to("POST /graphql")),
        charged=sum(call.installation_id is not None for call in github.calls),
        check_creations=creations,
        check_updates=updates,
        other_writes=writes - creations - updates - len(github.calls_to("POST */access_tokens")),
        jobs=len(pull.jobs),
        webhooks=len(github.webhooks.deliveries),
    )
    github.calls.clear()
    github.webhooks.deliveries.clear()
    return counted
