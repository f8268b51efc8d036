"""`shunter simulate`: play a pull request on a checkout, against a simulated GitHub."""

import asyncio
import codecs
import io
import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import click
from click.core import ParameterSource
from rich.console import Console

from shunter.app import App
from shunter.cli.base_config import base_config_option
from shunter.cli.serve import load_app
from shunter.config import CONFIG_PATH, BaseConfig, base_named
from shunter.config.parse import missing_base
from shunter.logs import printable
from shunter.problems import InputError
from shunter.simulator import Refusal, Rig
from shunter.simulator.actions.state import WORKFLOWS
from shunter.simulator.edits import DEFAULT_CHANGE
from shunter.simulator.folders import read_folder
from shunter.simulator.narrator import Narrator
from shunter.simulator.scenario import Scenario, Simulation
from shunter.simulator.state import MAX_COMMENT
from shunter.yamldoc import decode_text

_MAX_WIDTH = 110
_MAX_LOG_MB = 200


def _shaped(pattern: str, expected: str) -> Callable[[click.Context, click.Parameter, Any], Any]:
    def check(ctx: click.Context, parameter: click.Parameter, given: Any) -> Any:
        for value in given if isinstance(given, tuple) else [given]:
            # Bytes that are not UTF-8 arrive as surrogates, which JSON cannot carry.
            if not re.fullmatch(pattern, value, re.DOTALL) or re.search("[\ud800-\udfff]", value):
                raise click.BadParameter(f"{value[:80]!a} is not {expected}.")
        return given

    return check


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    default="example/project",
    show_default=True,
    callback=_shaped(r"[A-Za-z0-9_-]+/(?!\.+$)[A-Za-z0-9_.-]+", "of the form OWNER/NAME"),
    help="The repository's name, which workflows may test.",
)
@click.option(
    "--base",
    metavar="BRANCH",
    default="main",
    show_default=True,
    callback=_shaped(r"(?!.*(\.\.|//|[/.]$))(?!/)[^\x00-\x20\x7f~^:?*\[\\]+", "a branch name"),
    help="The base branch, which is also the default branch.",
)
@click.option(
    "--author",
    metavar="LOGIN",
    default="author",
    callback=_shaped(r"@?[A-Za-z0-9_-]+(\[bot\])?", "a login"),
    help="Who opens the pull request. They have write access, unless --fork.",
)
@click.option("--fork", is_flag=True, help="Open it from a stranger's fork.")
@click.option(
    "--label",
    "labels",
    metavar="L",
    multiple=True,
    callback=_shaped(r".{1,50}", "a label of 1 to 50 characters"),
    help="A label at opening.",
)
@click.option(
    "--changed",
    metavar="PATH",
    multiple=True,
    callback=_shaped(r"(?!/|\.\./|\.*$).*[^/]", "the path of a file, from the repository's root"),
    help=f"A changed file.  [default: {DEFAULT_CHANGE}]",
)
@click.option("--fail", metavar="GLOB", multiple=True, help="Jobs, by full name, that always fail.")
@click.option(
    "--flaky", metavar="GLOB", multiple=True, help="Jobs that fail in their first attempt."
)
@click.option(
    "--log",
    type=click.File("rb"),
    metavar="FILE",
    help="The log of the jobs that --fail or --flaky fails.",
)
@click.option(
    "--rollout", type=click.File("rb"), metavar="FILE", help="The rollout issue's first comment."
)
@click.option(
    "--starve", metavar="GLOB", multiple=True, help="Runner labels that nothing picks up."
)
@click.option(
    "--comment",
    "comments",
    metavar="TEXT",
    multiple=True,
    callback=_shaped(rf"(?=.*\S).{{1,{MAX_COMMENT}}}", "a comment of 1 to 65,536 characters"),
    help="A comment to post once the runs have finished. {head} becomes the head's SHA.",
)
@click.option(
    "--commenter",
    type=click.Choice(["maintainer", "author", "stranger"]),
    default="maintainer",
    show_default=True,
    help="Who posts the comments.",
)
@click.option(
    "--handlers",
    "modules",
    metavar="MODULE",
    multiple=True,
    help="Also run this module's handlers.",
)
@base_config_option
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON.")
def command(
    *,
    folder: Path,
    author: str,
    changed: tuple[str, ...],
    rollout: BinaryIO | None,
    log: BinaryIO | None,
    modules: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Open one pull request on a copy of DIR's .github folder, and show what Shunter does.

    The real server and handlers run against a simulated GitHub, on a virtual clock. Nothing leaves
    this machine, and no workflow step is run. It exits 0 whatever the verdict.
    """
    workflows = folder / WORKFLOWS
    if not any(path.suffix in (".yml", ".yaml") for path in workflows.glob("*")):
        raise click.ClickException(
            f"There are no workflows in {printable(str(workflows))}. "
            "Give the root of a checkout, or try `shunter demo`."
        )
    repo = _beside_base(folder, options.pop("repo"), options["base_config"])
    scenario = Scenario(
        repo=repo,
        folder=folder,
        author=author.removeprefix("@"),
        changed=tuple(path.removeprefix("./") for path in changed) or (DEFAULT_CHANGE,),
        rollout=_read_rollout(rollout) if rollout else None,
        log=_read_log(log) if log else None,
        **options,
    )
    perform(scenario, load_app(modules), as_json=as_json)


def _beside_base(folder: Path, repo: str, base: BaseConfig | None) -> str:
    """The repository's name. Without --repo, it has the owner of the config's base."""
    named = None
    with suppress(InputError):  # a broken config is for the bot to report
        source = read_folder(folder).get(CONFIG_PATH, b"")
        named = base_named(source)
    if named is None:
        return repo
    if base is None:
        raise click.ClickException(printable(str(missing_base(*named))))
    is_default = click.get_current_context().get_parameter_source("repo") is ParameterSource.DEFAULT
    return f"{named[0].owner}/{repo.partition('/')[2]}" if is_default else repo


def _read_log(file: BinaryIO) -> bytes:
    content = file.read(_MAX_LOG_MB * 2**20 + 1)
    if len(content) > _MAX_LOG_MB * 2**20:
        raise click.ClickException(
            f"{printable(file.name)} is larger than {_MAX_LOG_MB} MB. Give the end of the log."
        )
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # PowerShell's `>` saves UTF-16, and GitHub serves UTF-8.
        return content.decode("utf-16", errors="replace").encode()
    return content


def _read_rollout(file: BinaryIO) -> str:
    # A character takes at most four bytes, and a byte order mark four more.
    content = file.read(4 * (MAX_COMMENT + 2))
    try:
        text = decode_text(content, file.name)
    except InputError as error:
        raise click.ClickException(printable(str(error))) from None
    if len(text) > MAX_COMMENT:
        raise click.ClickException(
            f"{printable(file.name)} has more than the {MAX_COMMENT:,} characters of a comment."
        )
    return text if text.strip() else ""


def perform(scenario: Scenario, app: App, *, as_json: bool = False, pause: float = 0.0) -> None:
    async def run() -> None:
        async with Rig(app) as rig:
            simulation = Simulation(rig, scenario)
            if as_json:
                await simulation.play()
                click.echo(json.dumps(simulation.report(), indent=2))
            else:
                await Narrator(simulation, _console(), pause=pause).narrate()

    try:
        asyncio.run(run())
    except (InputError, Refusal, TimeoutError) as error:
        raise click.ClickException(printable(str(error))) from None


def _console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Summaries hold emoji, which a legacy code page lacks.
        sys.stdout.reconfigure(errors="replace")
    console = Console(highlight=False)
    console.width = min(console.width, _MAX_WIDTH)
    return console
