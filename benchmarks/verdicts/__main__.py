"""`python -m benchmarks.verdicts`: hold `CI` to the oracle on many made-up pull requests."""

import sys
import time
from collections import Counter

import click
import uvloop

from benchmarks.verdicts.findings import Kind
from benchmarks.verdicts.generator import make_case
from benchmarks.verdicts.play import play
from benchmarks.verdicts.reproduction import describe, shrink


@click.command(context_settings={"show_default": True})
@click.option("--pulls", default=500, type=click.IntRange(1), help="Pull requests.")
@click.option("--seed", default=1, help="The seed of the first. Each further one has the next.")
@click.option(
    "--shrink",
    "to_shrink",
    default=20,
    type=click.IntRange(0),
    help="So many findings are cut down before they are printed. Each takes some 20 plays.",
)
def main(pulls: int, seed: int, to_shrink: int) -> None:
    """Play made-up pull requests, each in a repository of its own. Exits 1 on any finding."""
    counts = uvloop.run(_run(range(seed, seed + pulls), to_shrink))
    rows = {"Pull requests": pulls, **dict(sorted(counts.items()))}
    found = {kind.value: rows.pop(kind.value, 0) for kind in Kind}
    for name, count in (rows | found | {"CPU seconds": round(time.process_time())}).items():
        click.echo(f"{name:40}{count:8,}")
    sys.exit(any(found.values()))


async def _run(seeds: range, to_shrink: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for seed in seeds:
        case = make_case(seed)
        outcome = await play(case)
        counts += outcome.counts
        if outcome.findings:
            counts[outcome.findings[0].kind.value] += 1
            if (to_shrink := to_shrink - 1) >= 0:
                case, outcome = await shrink(case, outcome)
            finding = outcome.findings[0]
            click.echo(f"## Seed {seed}. {finding.kind.value}: {finding.text}")
            click.echo(describe(case, outcome) + "\n")
    return counts


if __name__ == "__main__":
    main()
