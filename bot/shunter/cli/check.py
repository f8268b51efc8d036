"""`shunter check`: validate a repository's config against its workflows, offline."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

import click

from shunter.cli.base_config import base_config_option
from shunter.config import CONFIG_PATH, BaseConfig, config_in_force, config_schema
from shunter.logs import printable
from shunter.problems import InputError, Problem
from shunter.validate import check_repository, check_rollout, what_counts
from shunter.validate.counting import Counting
from shunter.workflows import WORKFLOWS
from shunter.yamldoc import MAX_SIZE


def _on_enterprise_server() -> bool:
    """By Shunter's own setting, or by the one that a workflow run has."""
    url = os.environ.get("SHUNTER_GITHUB_API_URL") or os.environ.get("GITHUB_API_URL", "")
    return url.strip().rstrip("/").endswith("/api/v3")


enterprise_server_option = click.option(
    "--enterprise-server/--no-enterprise-server",
    default=_on_enterprise_server,
    help="Hold to Enterprise Server's 10 dispatch inputs. Default: if the API's URL is one's.",
)


@click.command()
@click.argument(
    "directory",
    metavar="[DIR]",
    required=False,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    help="`github` prints annotations for a workflow run.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--rollout", type=click.File("rb"), metavar="FILE", help="Check a rollout text.")
@click.option("--schema", is_flag=True, help="Print the config's JSON Schema, and check nothing.")
@click.option(
    "--print-config", is_flag=True, help="Print the config in force, merged with its base."
)
@base_config_option
@enterprise_server_option
def command(
    directory: Path | None,
    output: str,
    as_json: bool,
    rollout: BinaryIO | None,
    schema: bool,
    print_config: bool,
    base_config: BaseConfig | None,
    enterprise_server: bool,
) -> None:
    """Validate a checkout's Shunter config and workflows. Exits 1 on errors.

    DIR is the current directory, unless only a --rollout is to be checked.
    """
    if schema:
        click.echo(json.dumps(config_schema(), indent=2))
        return
    if print_config:
        _print_config(directory or Path(), base_config)
        return
    problems: list[Problem] = []
    counting = None
    if directory or not rollout:
        problems, counting = _check_directory(directory or Path(), enterprise_server, base_config)
    if rollout:
        problems += check_rollout(rollout.read(MAX_SIZE + 1), rollout.name)

    errors = sum(problem.severity == "error" for problem in problems)
    warnings = len(problems) - errors
    if as_json or output == "json":
        found = [asdict(problem) for problem in problems]
        report = {"errors": errors, "warnings": warnings, "problems": found}
        click.echo(json.dumps(report | {"counting": counting and asdict(counting)}, indent=2))
    else:
        if counting and output == "text":
            click.echo("\n".join(map(printable, counting.lines())) + "\n")
        for problem in problems:
            click.echo(_annotation(problem) if output == "github" else _text(problem))
        click.echo(f"{_count(errors, 'error')}, {_count(warnings, 'warning')}")
    if errors:
        raise SystemExit(1)


def _print_config(root: Path, base: BaseConfig | None) -> None:
    files = _Checkout(root)
    try:
        if CONFIG_PATH not in files:
            absent = Problem(CONFIG_PATH, None, "There is no such file.", "Shunter only watches.")
            raise InputError(files.unreadable.get(CONFIG_PATH, absent))
        click.echo(config_in_force(files[CONFIG_PATH], CONFIG_PATH, base), nl=False)
    except InputError as error:
        click.echo("\n".join(map(_text, error.problems)), err=True)
        raise SystemExit(1) from None


def _check_directory(
    root: Path, enterprise_server: bool, base: BaseConfig | None
) -> tuple[list[Problem], Counting | None]:
    if not (root / WORKFLOWS).is_dir() and not (root / CONFIG_PATH).exists():
        cause = f"There is no {WORKFLOWS} folder here."
        return [Problem(str(root), None, cause, "Give the root of a checkout.")], None
    files = _Checkout(root)
    problems = check_repository(files, enterprise_server=enterprise_server, base=base)
    return [*problems, *files.unreadable.values()], what_counts(files, base)


class _Checkout(dict[str, bytes]):
    """The YAML files that may matter. An action, which can be anywhere, is read when asked for."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.unreadable: dict[str, Problem] = {}
        self._root = root.resolve()
        for folder in (".", ".github", WORKFLOWS):
            for path in (root / folder).glob("*.[yY]*[mM][lL]"):
                self._read(path.relative_to(root).as_posix())

    def __contains__(self, name: object) -> bool:
        if not super().__contains__(name):
            self._read(str(name))
        return super().__contains__(name)

    def _read(self, name: str) -> None:
        path = self._root / name
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for an overlong name)
            return
        # In CI the checkout may be a stranger's, and findings quote what they are about.
        if not path.resolve().is_relative_to(self._root):
            self._refuse(name, "it lies outside the checkout")
            return
        try:
            with path.open("rb") as stream:
                self[name] = stream.read(MAX_SIZE + 1)
        except OSError as error:
            self._refuse(name, error.strerror)

    def _refuse(self, name: str, reason: str | None) -> None:
        remedy = "Make it a plain, readable file."
        self.unreadable[name] = Problem(name, None, f"The file cannot be read: {reason}.", remedy)


def _text(problem: Problem) -> str:
    colour = "red" if problem.severity == "error" else "yellow"
    place = click.style(printable(problem.place), bold=True)
    severity = click.style(problem.severity, fg=colour)
    return f"{place}: {severity}: {printable(problem.cause)}\n    {printable(problem.remedy)}"


def _annotation(problem: Problem) -> str:
    """A workflow command, which GitHub turns into an annotation."""
    file = _escaped(problem.file).replace(":", "%3A").replace(",", "%2C")
    line = f",line={problem.line}" if problem.line else ""
    message = _escaped(f"{problem.cause} {problem.remedy}")
    return f"::{problem.severity} file={file}{line},title=shunter check::{message}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
