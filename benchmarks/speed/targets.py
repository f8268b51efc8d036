"""What a run found, and the target for each figure."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from benchmarks.speed.calls import Heads
from benchmarks.speed.growth import Growth
from benchmarks.speed.measures import REPLICA_RATE, Flood, Storm
from benchmarks.speed.quota import Delays

PROBOT = "Probot"
GIDGETHUB = "gidgethub"
SHUNTER = "Shunter"
ALONE = "Shunter, lanes held up"
LARGE = "Shunter, 10× the store"
POSTGRESQL = "Shunter on PostgreSQL"


@dataclass(slots=True)
class Results:
    floods: defaultdict[str, list[Flood]] = field(default_factory=lambda: defaultdict(list))
    storms: dict[str, Storm] = field(default_factory=dict)
    replica: Storm | None = None
    heads: Heads | None = None
    heads_with_shards: Heads | None = None
    heads_on_short_quota: Heads | None = None
    delays: dict[str, Delays] = field(default_factory=dict)
    growth: Growth | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # why, by measure

    def median(self, server: str, figure: str) -> float:
        return float(median(getattr(flood, figure) for flood in self.floods[server]))


@dataclass(frozen=True, slots=True)
class Target:
    measure: str
    wanted: str
    found: str
    met: bool | None = None  # None when it was left out


def targets(results: Results) -> Iterator[Target]:
    for load, delays in results.delays.items():
        found = f"{delays.p95 / 60:.1f} min"
        yield Target(f"Delay added to `CI`: {load}", "p95 of 3 min", found, delays.p95 <= 180)
    if results.heads and results.heads_with_shards:
        yield from _calls(results.heads, results.heads_with_shards)
    if results.floods:
        yield _rate("Webhooks accepted", results, "accepted", 1.1)
        yield _rate("Job events processed", results, "processed", 0.8)
        yield _scaling("flood", results.median(LARGE, "cpu") / results.median(SHUNTER, "cpu"))
    if results.storms:
        yield from _storms(results.storms)
    if replica := results.replica:
        # The checks' updates begin after a minute, so the last two thirds are compared.
        _, middle, last = waits = replica.longest_waits
        yield Target(
            "A replica on PostgreSQL",
            f"keeps up with {REPLICA_RATE} a second",
            f"{replica.rate:.0f}/s, events wait up to {', '.join(f'{w:.0f}' for w in waits)} s",
            replica.rate >= 0.99 * REPLICA_RATE and last <= 1.25 * middle + 1,
        )
    if growth := results.growth:
        measure = f"Memory over {max(growth.megabytes):,} pull requests"
        yield Target(measure, "within 1.05×", f"{growth.ratio:.2f}×", growth.ratio <= 1.05)
    for measure, reason in results.left_out.items():
        yield Target(measure, "", reason)


def _calls(heads: Heads, sharded: Heads) -> Iterator[Target]:
    for what, calls, most in (("push", heads.push, 40), ("first pull request", heads.first, 55)):
        yield Target(
            f"API calls for a {what}", f"at most {most}", f"{calls.total}", calls.total <= most
        )
    more, pages = sharded.push.total - heads.push.total, sharded.push.pages - heads.push.pages
    yield Target(
        "API calls for a push with 10× the shards",
        "more only by list pages",
        f"{more:+} calls, of which {pages:+} are pages",
        more <= pages,
    )


def _rate(measure: str, results: Results, figure: str, share: float) -> Target:
    wanted, own = f"at least {share}× {PROBOT}", results.median(SHUNTER, figure)
    if PROBOT not in results.floods:
        return Target(measure, wanted, f"{own:,.0f}/s; {PROBOT} was not run")
    ratio = own / results.median(PROBOT, "accepted")
    return Target(measure, wanted, f"{own:,.0f}/s, {ratio:.2f}×", ratio >= share)


def _storms(storms: dict[str, Storm]) -> Iterator[Target]:
    for server, most in ((SHUNTER, 100), (POSTGRESQL, 250)):
        if server in storms:
            measure, delay = f"Webhook to dispatch: {server}", storms[server].delay(99) * 1000
            yield Target(measure, f"p99 of {most} ms", f"{delay:.0f} ms", delay <= most)
    own = storms[SHUNTER].megabytes
    measure, wanted = "Memory in the storm", f"at most 0.75× {PROBOT}"
    if PROBOT in storms:
        ratio = own / storms[PROBOT].megabytes
        yield Target(measure, wanted, f"{own:.0f} MB, {ratio:.2f}×", ratio <= 0.75)
    else:
        yield Target(measure, wanted, f"{own:.0f} MB; {PROBOT} was not run")
    yield _scaling("storm", storms[LARGE].cpu / storms[SHUNTER].cpu)


def _scaling(where: str, ratio: float) -> Target:
    measure = f"CPU per event with 10× the store, in the {where}"
    return Target(measure, "within 1.5×", f"{ratio:.2f}×", ratio <= 1.5)
