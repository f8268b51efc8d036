"""`shunter runners`: ask the determinator."""

import json
from typing import BinaryIO

import click

from shunter import yamldoc
from shunter.cli.base_config import base_config_option
from shunter.config import BaseConfig, RunnersConfig, parse_config
from shunter.logs import printable
from shunter.problems import InputError
from shunter.runners import Request, Rollout, choices_from_labels, decide, parse_rollout
from shunter.runners.text import MAX_SIZE


@click.command()
@click.option("--config", type=click.File("rb"), metavar="FILE", help="Your .github/shunter.yml.")
@base_config_option
@click.option("--rollout", metavar="FILE", help="The rollout text, or - for stdin.")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="A pull request label.")
@click.option("--actor", metavar="LOGIN", required=True, help="Who caused the run.")
@click.option("--author", metavar="LOGIN", default="", help="The pull request's author.")
@click.option("--branch", metavar="NAME", required=True, help="The head branch.")
@click.option("--pr", metavar="N", type=int, help="The pull request's number, for the draw.")
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    default="example/project",
    show_default=True,
    help="The repository, for the draw.",
)
@click.option("--canary", is_flag=True, help="Use the canary fleet's name.")
@click.option("--only", metavar="EXP", multiple=True, help="An experiment that is eligible.")
@click.option("--without", metavar="EXP", multiple=True, help="An experiment to opt out of.")
@click.option("--workflow", metavar="NAME", default="", help="The workflow's name or file.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    *,
    config: BinaryIO | None,
    base_config: BaseConfig | None,
    rollout: str | None,
    labels: tuple[str, ...],
    actor: str,
    author: str,
    branch: str,
    pr: int | None,
    repo: str,
    canary: bool,
    only: tuple[str, ...],
    without: tuple[str, ...],
    workflow: str,
    as_json: bool,
) -> None:
    """Say which fleet a run gets, and why.

    A rollout that cannot be read gives the default prefix and a warning, as it does in the bot.
    """
    runners = _runners(config, base_config) if config else RunnersConfig()
    if rollout is None and (config is None or runners.rollout):
        raise click.UsageError("Give the rollout with --rollout, or a --config that holds it.")
    request = Request(
        repository=repo,
        pr=pr,
        actor=actor.removeprefix("@"),
        author=author.removeprefix("@"),
        branch=branch,
        canary=canary or runners.canary,
        workflow=workflow,
        only=_names(only),
        without=_names(without),
        choices=choices_from_labels(labels, runners.labels),
    )
    decision = decide(_load(rollout) if rollout else runners.inline, request, runners.naming)
    if as_json:
        answer = {
            "label_type": decision.label_type,
            **({"table": decision.table} if decision.table else {}),
            "reasons": decision.reasons,
            "warnings": decision.warnings,
        }
        click.echo(json.dumps(answer))
        return
    click.echo(f"label-type: {json.dumps(decision.label_type)}")
    if decision.table:
        click.echo(f"table: {decision.table}")
    for reason in decision.reasons:
        click.echo(f"  {printable(reason)}")
    for warning in decision.warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


def _runners(file: BinaryIO, base: BaseConfig | None) -> RunnersConfig:
    try:
        return parse_config(file.read(yamldoc.MAX_SIZE + 1), file.name, base).runners
    except InputError as error:
        raise click.ClickException(printable(str(error))) from None


def _load(path: str) -> Rollout:
    try:
        with click.open_file(path, "rb") as stream:
            return parse_rollout(stream.read(MAX_SIZE + 1))
    except OSError as error:
        return Rollout(warnings=(f"Cannot read {path}: {error.strerror}.",), readable=False)


def _names(options: tuple[str, ...]) -> tuple[str, ...]:
    """Workflows list experiments with commas, so that form is taken too."""
    return tuple(name for option in options for name in option.replace(",", " ").split())
