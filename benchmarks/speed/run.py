"""One run of everything, with the servers taking turns."""

import gc
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos.postgres import empty_schema
from benchmarks.speed import servers
from benchmarks.speed.calls import count_calls
from benchmarks.speed.growth import measure_growth
from benchmarks.speed.measures import (
    REPLICA_RATE,
    flood_peer,
    flood_shunter,
    storm_peer,
    storm_shunter,
)
from benchmarks.speed.project import Project, opened, project
from benchmarks.speed.quota import LOADS, measure_delays
from benchmarks.speed.targets import ALONE, GIDGETHUB, LARGE, POSTGRESQL, PROBOT, SHUNTER, Results
from shunter.store.move import move

MEASURES = ("calls", "quota", "flood", "storm", "replica", "growth")

_UNDER_LOAD = {"flood", "storm", "replica"}
_SCALE = 10
_SLOWER = 3  # a flood on PostgreSQL is that much smaller, and so takes about as long


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    measures: frozenset[str]
    rounds: int
    events: int
    storm_seconds: float
    pulls: int
    history: int
    growth_pulls: int
    quota_scale: float = 1.0
    probot: Path | None = None
    postgres_url: str | None = None
    reference: Path | None = None  # the checkout whose `pull.yml` the API calls are counted for


async def run(plan: Plan, folder: Path) -> Results:
    results = Results()
    if "calls" in plan.measures and plan.reference:
        _say("Counting API calls")
        results.heads = await count_calls(plan.reference)
        results.heads_with_shards = await count_calls(plan.reference, shards=_SCALE)
        results.heads_on_short_quota = await count_calls(plan.reference, short_quota=True)
    elif "calls" in plan.measures:
        results.left_out["API calls"] = "needs the ../shared test data"
    for name, load in LOADS.items() if "quota" in plan.measures else ():
        _say(f"Quota: {name}")
        results.delays[name] = await measure_delays(load, plan.quota_scale)
    if plan.measures & _UNDER_LOAD:
        await _under_load(plan, folder, results)
    if "growth" in plan.measures:
        _say(f"Seeing {plan.growth_pulls:,} pull requests through")
        results.growth = await measure_growth(folder, plan.growth_pulls)
    _say("Done")
    return results


async def _under_load(plan: Plan, folder: Path, results: Results) -> None:
    if not plan.postgres_url:
        results.left_out[POSTGRESQL] = "needs PostgreSQL"
    _say(f"Opening {plan.pulls:,} pull requests")
    async with project(folder, pulls=plan.pulls) as young:
        usual = large = await young.grown(factor=1, history=plan.history)
        if plan.measures & {"flood", "storm"}:
            large = await young.grown(factor=_SCALE, history=plan.history * _SCALE)
        gc.freeze()  # a collection of the simulator would pass for a server's delay
        try:
            for number in range(1, plan.rounds + 1) if "flood" in plan.measures else ():
                _say(f"Flood {number} of {plan.rounds}")
                await _floods(plan, usual, large, results)
            if "storm" in plan.measures:
                await _storms(plan, usual, large, results)
            if "replica" in plan.measures and plan.postgres_url:
                _say(f"{REPLICA_RATE} events a second: {POSTGRESQL}")
                async with _on_postgres(usual, plan.postgres_url) as url:
                    results.replica = await storm_shunter(
                        usual, url, 3 * plan.storm_seconds, REPLICA_RATE
                    )
        finally:
            gc.unfreeze()


async def _floods(plan: Plan, usual: Project, large: Project, results: Results) -> None:
    floods, events = results.floods, plan.events
    if plan.probot:
        probot = servers.probot(usual.github, plan.probot)
        floods[PROBOT].append(await flood_peer(probot, usual.source, events))
    gidgethub = servers.gidgethub(usual.github)
    floods[GIDGETHUB].append(await flood_peer(gidgethub, usual.source, events))
    for name, each in ((SHUNTER, usual), (ALONE, usual), (LARGE, large)):
        async with each.copy_of_store() as url:
            floods[name].append(await flood_shunter(each, url, events, alone=name == ALONE))
    if plan.postgres_url:
        async with _on_postgres(usual, plan.postgres_url) as url:
            floods[POSTGRESQL].append(await flood_shunter(usual, url, events // _SLOWER))


async def _storms(plan: Plan, usual: Project, large: Project, results: Results) -> None:
    storms, seconds = results.storms, plan.storm_seconds
    if plan.probot:
        _say(f"Storm: {PROBOT}")
        probot = servers.probot(usual.github, plan.probot)
        storms[PROBOT] = await storm_peer(probot, usual.source, seconds)
    for name, each in ((SHUNTER, usual), (LARGE, large)):
        _say(f"Storm: {name}")
        async with each.copy_of_store() as url:
            storms[name] = await storm_shunter(each, url, seconds)
    if plan.postgres_url:
        _say(f"Storm: {POSTGRESQL}")
        async with _on_postgres(usual, plan.postgres_url) as url:
            storms[POSTGRESQL] = await storm_shunter(usual, url, seconds)


@asynccontextmanager
async def _on_postgres(usual: Project, database_url: str) -> AsyncIterator[str]:
    with empty_schema(database_url) as url:
        async with usual.copy_of_store() as copy, opened(copy) as source, opened(url) as target:
            await move(source, target)
        yield url


def _say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)
