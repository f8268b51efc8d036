"""`python -m benchmarks.chaos`: the chaos run against real server processes."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import click
import uvloop
from rich.console import Console
from rich.table import Table

from benchmarks.chaos import figures, postgres
from benchmarks.chaos.history import history
from benchmarks.chaos.processes import ServerCrashed, server_processes
from benchmarks.chaos.run import Outcome, Trial, run

_REPLICAS = {"sqlite": 1, "postgresql": 3}


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Decides what people do and which faults are drawn.")
@click.option("--pulls", default=200, type=click.IntRange(1), help="Pull requests.")
@click.option("--kills", default=32, type=click.IntRange(0), help="Times that a server is killed.")
@click.option(
    "--database",
    "databases",
    type=click.Choice(list(_REPLICAS)),
    multiple=True,
    default=list(_REPLICAS),
    help="PostgreSQL gets three replicas, of which the first to be killed never comes back.",
)
@click.option("--postgres-url", help="Use a new schema there, and start no server of its own.")
def main(
    seed: int, pulls: int, kills: int, databases: tuple[str, ...], postgres_url: str | None
) -> None:
    """Put real servers through a failing GitHub and SIGKILL. Exits 1 on any finding."""
    trial, outcomes = Trial(seed=seed, pulls=pulls, kills=kills), {}
    for database in dict.fromkeys(databases):
        folder = Path(mkdtemp(prefix=f"shunter-chaos-{database}-"))
        click.echo(f"Running on {database}. The logs go to {folder}.", err=True)
        began = time.monotonic()
        try:
            with _empty_store(database, folder, postgres_url) as url:
                outcome = uvloop.run(_run(trial, folder, url, _REPLICAS[database]))
        except (postgres.NoPostgres, ServerCrashed) as error:
            raise click.ClickException(str(error)) from None
        click.echo(f"That took {time.monotonic() - began:.0f} s.", err=True)
        _explain(outcome, folder)
        outcomes[database] = outcome
    Console().print(_table(seed, outcomes))
    sys.exit(any(outcome.findings for outcome in outcomes.values()))


@contextmanager
def _empty_store(database: str, folder: Path, postgres_url: str | None) -> Iterator[str]:
    if database == "sqlite":
        yield f"sqlite:///{folder}/shunter.db"
        return
    with ExitStack() as stack:
        server = postgres_url or stack.enter_context(postgres.throwaway_server())
        yield stack.enter_context(postgres.empty_schema(server))


async def _run(trial: Trial, folder: Path, url: str, replicas: int) -> Outcome:
    async with server_processes(folder, url, replicas) as stage:
        return await run(stage, replace(trial, left_dead=int(replicas > 1)))


def _explain(outcome: Outcome, folder: Path) -> None:
    for finding in outcome.findings:
        file = folder / f"pull-{finding.pull}.txt"
        file.write_text(history(outcome.record, finding.pull) + "\n")
        click.echo(f"{finding}. See {file}.")


def _table(seed: int, outcomes: dict[str, Outcome]) -> Table:
    table = Table(f"Seed {seed}")
    for database in outcomes:
        table.add_column(database, justify="right")
    for count in (figures.totals, figures.findings):
        columns = [count(outcome) for outcome in outcomes.values()]
        for name in dict.fromkeys(name for column in columns for name in column):
            table.add_row(name, *(f"{column.get(name, 0):,}" for column in columns))
        table.add_section()
    return table


if __name__ == "__main__":
    main()
