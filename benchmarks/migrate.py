"""Times `shunter migrate` on each checkout in a folder, and counts what it converts.

    python benchmarks/migrate.py ../shared/corpus/repos

A checkout is FOLDER/NAME or FOLDER/OWNER/NAME.
Nothing is written. Exits 1 if a checkout takes longer than the target.
"""

import resource
import statistics
import subprocess
import sys
from pathlib import Path

import click

from shunter.migrate import Checkout, plan_migration
from shunter.workflows import parse_workflow

TARGET_SECONDS = 5.0


def children_cpu_time() -> float:
    """The command has one thread and hardly waits, so this is its time on an idle machine."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_for(checkout: Path) -> float:
    """CPU time of the whole command, with Python's start-up and the diff."""
    command = [sys.executable, "-m", "shunter", "migrate", str(checkout)]
    start = children_cpu_time()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return children_cpu_time() - start


def counts_for(checkout: Path) -> list[int]:
    files = list(checkout.glob(".github/workflows/*.y*ml"))
    workflows = [parse_workflow(file.read_bytes(), file.name) for file in files]
    moves = plan_migration(Checkout(checkout)).converted.values()
    return [
        len(files),
        sum("pull_request" in workflow.triggers for workflow in workflows),
        sum(move.pull_request for move in moves),
        sum(not move.pull_request for move in moves),
    ]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--repeat", default=5, show_default=True, help="Runs to take the median of.")
def main(folder: Path, repeat: int) -> None:
    print("| Repository | Files | On `pull_request` | Converted | Converted to labels | Seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    rows, slowest = [], 0.0
    found = [*folder.glob("*/.github"), *folder.glob("*/*/.github")]
    for checkout in sorted(path.parent for path in found):
        rows.append(counts_for(checkout))
        seconds = statistics.median(seconds_for(checkout) for _ in range(repeat))
        slowest = max(slowest, seconds)
        print(f"| {checkout.name} | {' | '.join(map(str, rows[-1]))} | {seconds:.1f} |")
    totals = [sum(column) for column in zip(*rows, strict=True)]
    print(f"| All | {' | '.join(map(str, totals))} | |")
    if slowest > TARGET_SECONDS:
        raise SystemExit(f"The slowest took {slowest:.1f} s, and the target is {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
