"""Measures Shunter beside Probot and plain gidgethub, on loopback, and prints each target.

Name the MEASURES to take, or none for all. `calls` and `quota` run on a virtual clock; the others
need Linux and a quiet machine. A missed target is printed; it fails only if work was lost.
"""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import uvloop

from benchmarks.chaos.postgres import NoPostgres, throwaway_server
from benchmarks.speed.load import BenchmarkError
from benchmarks.speed.report import render
from benchmarks.speed.run import MEASURES, Plan, run
from benchmarks.speed.servers import CHECKOUT, install_probot

_REFERENCE = CHECKOUT.parent / "shared" / "corpus" / "converted" / "pytorch"
_SCRATCH = CHECKOUT / "build"  # not /tmp, which may be memory, where waiting for the disk is free


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("measures", nargs=-1, type=click.Choice(MEASURES))
@click.option("--rounds", type=click.IntRange(1, 50), default=5, help="Floods for each server.")
@click.option("--events", type=click.IntRange(30, 200_000), default=12_000, help="In a flood.")
@click.option("--storm-seconds", type=click.FloatRange(1, 600), default=70)
@click.option("--pulls", type=click.IntRange(1, 2000), default=500, help="Open pull requests.")
@click.option("--history", type=click.IntRange(0, 10**6), default=50_000, help="Earlier events.")
@click.option("--growth-pulls", type=click.IntRange(5, 10**5), default=5000, help="For `growth`.")
@click.option("--quota-scale", type=click.FloatRange(0.1, 1), default=1, help="Of load and limits.")
@click.option("--probot/--no-probot", default=True, help="It is installed from npm into .tools/.")
@click.option("--postgres/--no-postgres", default=True, help="Also measure on PostgreSQL.")
@click.option("--postgres-url", metavar="URL", help="Use a new schema there, and start no server.")
def main(
    measures: tuple[str, ...],
    probot: bool,
    postgres: bool,
    postgres_url: str | None,
    storm_seconds: float,
    quota_scale: float,
    **sizes: int,
) -> None:
    _SCRATCH.mkdir(exist_ok=True)
    chosen = frozenset(measures or MEASURES)
    try:
        with ExitStack() as stack:
            if postgres and not postgres_url and chosen & {"flood", "storm", "replica"}:
                postgres_url = _own_postgres(stack)
            plan = Plan(
                measures=chosen,
                storm_seconds=storm_seconds,
                quota_scale=quota_scale,
                probot=install_probot() if probot and chosen & {"flood", "storm"} else None,
                postgres_url=postgres_url if postgres else None,
                reference=_REFERENCE if _REFERENCE.is_dir() else None,
                **sizes,
            )
            folder = stack.enter_context(TemporaryDirectory(prefix="bench-", dir=_SCRATCH))
            click.echo(render(uvloop.run(run(plan, Path(folder)))))
    except (BenchmarkError, NoPostgres) as error:
        raise click.ClickException(str(error)) from error


def _own_postgres(stack: ExitStack) -> str | None:
    try:
        return stack.enter_context(throwaway_server())
    except NoPostgres as error:
        click.echo(f"Leaving PostgreSQL out. {error}", err=True)
        return None


if __name__ == "__main__":
    main()
