"""`shunter migrate`: convert a checkout's workflows, and wire them to the fleets."""

import gc
import re
from pathlib import Path

import click

from shunter.cli.base_config import base_config_option
from shunter.cli.check import enterprise_server_option
from shunter.config import BaseConfig
from shunter.logs import printable
from shunter.migrate import Checkout, Migration, plan_migration
from shunter.migrate.diff import diff_lines
from shunter.migrate.report import report_sections, summary
from shunter.problems import InputError
from shunter.workflows.workflow import ENTERPRISE_SERVER_INPUTS, MAX_DISPATCH_INPUTS

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def _variable_name(_ctx: click.Context, _param: click.Parameter, name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"(?!GITHUB_)[A-Z_][A-Z0-9_]*", name, re.I | re.A):
        raise click.BadParameter("use letters, digits and _, and start with no digit or GITHUB_.")
    return name


@click.command()
@click.argument(
    "directory",
    metavar="[DIR]",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.argument("more", metavar="", nargs=-1)
@click.option("--write", is_flag=True, help="Apply the changes. Without it they are only shown.")
@click.option(
    "--only",
    multiple=True,
    metavar="WORKFLOW...",
    help="Change just these, and convert them even if they would behave differently.",
)
@click.option(
    "--variable",
    metavar="NAME",
    callback=_variable_name,
    help="The Actions variable that gives push, schedule and manual runs their fleet prefix.",
)
@click.option(
    "--no-dispatch",
    is_flag=True,
    help="Change no trigger: only route the workflows. Forks then need no approval.",
)
@click.option(
    "--routing-runner",
    metavar="LABELS",
    help="Where the routing job runs, with commas. At first it is ubuntu-latest.",
)
@base_config_option
@enterprise_server_option
def command(
    directory: Path,
    more: tuple[str, ...],
    write: bool,
    only: tuple[str, ...],
    variable: str | None,
    no_dispatch: bool,
    routing_runner: str | None,
    base_config: BaseConfig | None,
    enterprise_server: bool,
) -> None:
    """Convert the pull request workflows in DIR, and wire all workflows to the config's fleets.

    Prints a diff and a report. Exits 1 if a file is broken or cannot be written.
    """
    if more and not only:
        raise click.UsageError("Give one directory. To name workflows, put --only before them.")
    checkout = Checkout(directory)
    gc.disable()  # nearly all that is built lives to the end, and tracing it takes a tenth longer
    try:
        migration = plan_migration(
            checkout,
            only + more,
            variable,
            dispatch=not no_dispatch,
            routing_runner=routing_runner,
            max_inputs=ENTERPRISE_SERVER_INPUTS if enterprise_server else MAX_DISPATCH_INPUTS,
            base=base_config,
        )
        if write:
            checkout.write(migration.changes)
    except InputError as error:
        for problem in error.problems:
            click.echo(f"error: {printable(str(problem))}", err=True)
        raise SystemExit(1) from None
    finally:
        gc.enable()
    _show(migration)
    click.echo(summary(migration, written=write, dispatch=not no_dispatch))
    if migration.errors or (only and migration.left):
        raise SystemExit(1)


def _show(migration: Migration) -> None:
    for change in migration.changes:
        lines = (_coloured(line) for line in diff_lines(change))
        click.echo("".join(lines), nl=False)
    if migration.changes:
        click.echo()
    for heading, lines_of_section in report_sections(migration):
        click.secho(heading, bold=True)
        click.echo("".join(f"  {printable(line)}\n" for line in lines_of_section))


def _coloured(line: str) -> str:
    text = line.removesuffix("\n")
    if text.startswith(("--- ", "+++ ")):
        text = printable(text)  # YAML allows no control characters, but a file's name does
    return (click.style(text, fg=_COLOURS[line[0]]) if line[0] in _COLOURS else text) + "\n"
