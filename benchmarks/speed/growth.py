"""Whether a server's memory grows with the pull requests that it has seen through."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import servers
from benchmarks.speed.load import BenchmarkError
from benchmarks.speed.project import await_dispatches, unlimited_repository, until
from shunter.simulator import GitHub, PullRequest

_AT_ONCE = 50
_SAMPLES = 5


@dataclass(frozen=True, slots=True)
class Growth:
    megabytes: dict[int, float]  # the peak resident size so far, by pull requests opened

    @property
    def ratio(self) -> float:
        """From the second sample on: the caches, which have bounds, fill before that."""
        sizes = list(self.megabytes.values())
        return sizes[-1] / sizes[min(1, len(sizes) - 1)]


async def measure_growth(folder: Path, pulls: int) -> Growth:
    """Each is opened, dispatched, passed and closed."""
    megabytes: dict[int, float] = {}
    under_way: list[PullRequest] = []

    def close_passed() -> bool:
        for pull in [each for each in under_way if each.verdicts.get("CI") == "success"]:
            pull.close()
            under_way.remove(pull)
        return not under_way

    async with GitHub() as github:
        repo = unlimited_repository(github)
        repo.set_duration("*", 0.1)
        github.runners.pickup_seconds = 0.1
        async with servers.shunter(github, f"sqlite:///{folder}/growth.db") as server:
            opened = 0
            for mark in sorted({pulls * n // _SAMPLES for n in range(1, _SAMPLES + 1)}):
                while count := min(_AT_ONCE, mark - opened):
                    batch = [repo.open_pull_request() for _ in range(count)]
                    await await_dispatches(repo, batch)
                    under_way += batch
                    opened += count
                    close_passed()
                try:
                    await until(close_passed)
                except TimeoutError:
                    raise BenchmarkError(f"{len(under_way)} pull requests did not pass.") from None
                await github.webhooks.drain()
                await server.drain()
                megabytes[mark] = server.peak_megabytes()
    return Growth(megabytes)
