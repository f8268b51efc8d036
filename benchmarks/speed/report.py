"""The figures beside their targets, as Markdown tables."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from benchmarks.speed.calls import Calls, Heads
from benchmarks.speed.measures import Storm
from benchmarks.speed.quota import Delays
from benchmarks.speed.targets import ALONE, Results, targets

_SHORT = ("First, short quota", "Push, short quota")


def render(results: Results) -> str:
    verdicts = {True: "met", False: "**missed**", None: "left out"}
    summary = [(t.measure, t.wanted, t.found, verdicts[t.met]) for t in targets(results)]
    tables = [_table([("Measure", "Target", "Measured", "Result"), *summary], align="---")]
    if results.floods:
        tables.append(_table(list(_flood_rows(results))))
    replica = {"A replica on PostgreSQL": results.replica} if results.replica else {}
    if storms := results.storms | replica:
        tables.append(_table(list(_storm_rows(storms))))
    if results.heads and results.heads_with_shards and results.heads_on_short_quota:
        rows = _call_rows(results.heads, results.heads_with_shards, results.heads_on_short_quota)
        tables.append(_table(list(rows)))
    if results.delays:
        tables.append(_table(list(_delay_rows(results.delays))))
    if results.growth:
        sizes = results.growth.megabytes
        pulls, peaks = (f"{n:,}" for n in sizes), (f"{mb:.1f}" for mb in sizes.values())
        tables.append(_table([("Pull requests", *pulls), ("Peak MB", *peaks)]))
    return "\n\n".join(tables)


def _delay_rows(loads: Mapping[str, Delays]) -> Iterator[Sequence[str]]:
    yield "Load", "Heads", "p95 min", "Max min", "Refusals", "Calls a head", "Platforms posted"
    for load, found in loads.items():
        yield (
            load,
            f"{found.heads}",
            f"{found.p95 / 60:.1f}",
            f"{found.longest / 60:.1f}",
            f"{found.refusals}",
            f"{found.calls_per_head:.1f}",
            f"{found.platform_checks:.0%}",
        )


def _flood_rows(results: Results) -> Iterator[Sequence[str]]:
    yield "Flood", "Accepted/s", "Range", "Processed/s", "CPU µs/event", "Peak MB", "Generator"
    for server, floods in results.floods.items():
        rates = [flood.accepted for flood in floods]
        yield (
            server,
            f"{median(rates):,.0f}",
            f"{min(rates):,.0f} to {max(rates):,.0f}",
            "" if server == ALONE else f"{results.median(server, 'processed'):,.0f}",
            f"{results.median(server, 'cpu') * 1e6:,.0f}",
            f"{results.median(server, 'megabytes'):,.0f}",
            f"{results.median(server, 'generator'):.0%}",
        )


def _storm_rows(storms: Mapping[str, Storm]) -> Iterator[Sequence[str]]:
    yield "Storm", "Events/s", "Peak MB", "CPU µs/event", "Dispatches", "p50 ms", "p99 ms", "Max ms"
    for server, storm in storms.items():
        delays = [""] * 4
        if storm.delays:
            seconds = (storm.delay(50), storm.delay(99), max(storm.delays))
            delays = [f"{len(storm.delays)}", *(f"{each * 1000:,.0f}" for each in seconds)]
        costs = (storm.rate, storm.megabytes, storm.cpu * 1e6)
        yield server, *(f"{each:,.0f}" for each in costs), *delays


def _call_rows(heads: Heads, sharded: Heads, short: Heads) -> Iterator[Sequence[str]]:
    columns: list[Calls] = [heads.first, heads.push, sharded.push, short.first, short.push]
    yield "One head", "First pull request", "Push", "Push, 10× the shards", *_SHORT
    for title, name in (
        ("Jobs", "jobs"),
        ("Webhooks", "webhooks"),
        ("**API calls**", "total"),
        ("Reads of files", "file_reads"),
        ("Pages of jobs", "job_pages"),
        ("Pages of the delivery log", "log_pages"),
        ("Checks created", "check_creations"),
        ("Checks updated", "check_updates"),
        ("Other writes", "other_writes"),
        ("From the installation's quota", "charged"),
    ):
        yield title, *(f"{getattr(calls, name):,}" for calls in columns)


def _table(rows: Sequence[Sequence[str]], *, align: str = "--:") -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *(align.rjust(width, "-") for width in widths[1:])]
    padded = (map(str.ljust, row, widths) for row in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)
