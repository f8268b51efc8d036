"""`shunter explain`: say why a job failed, from its log."""

import codecs
import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import click
import msgspec

from shunter.cli.base_config import base_config_option
from shunter.config import BaseConfig, parse_config
from shunter.joblogs import Finding, LogRule, explain
from shunter.logs import printable
from shunter.problems import InputError

_CHUNK = 1 << 20
_TESTS_SHOWN = 20
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b")


@click.command()
@click.argument("log", type=click.File("rb"))
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A shunter.yml whose `failures.rules` come first.",
)
@base_config_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    *, log: BinaryIO, config: Path | None, base_config: BaseConfig | None, as_json: bool
) -> None:
    """Say why a job failed, from its log. LOG is a file, or - for standard input."""
    finding = explain(_chunks(log), _rules(config, base_config))
    if as_json:
        fields = ("kind", "headline", "excerpt", "tests", "signature", "step", "locations")
        click.echo(json.dumps(msgspec.to_builtins({key: getattr(finding, key) for key in fields})))
    else:
        click.echo("\n".join(map(printable, _report(finding))))


def _rules(config: Path | None, base: BaseConfig | None) -> tuple[LogRule, ...]:
    if config is None:
        return ()
    try:
        return parse_config(config.read_bytes(), str(config), base).failures.rules
    except InputError as error:
        raise click.ClickException(str(error)) from None


def _chunks(log: BinaryIO) -> Iterable[bytes]:
    first = log.read(_CHUNK)
    if first.startswith(_ARCHIVES):
        raise click.ClickException("This is an archive. Unpack it, and give one job's log.")
    chunks = chain([first], iter(partial(log.read, _CHUNK), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # from PowerShell's `>`
        return (text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace"))
    return chunks


def _report(finding: Finding) -> Iterator[str]:
    headline = finding.headline
    yield headline.text if headline else "The log shows no cause."
    yield ""
    yield f"Kind:       {finding.kind}"
    if finding.step:
        yield f"Step:       {finding.step}"
    yield f"Signature:  {finding.signature}"
    for index, test in enumerate(finding.tests[:_TESTS_SHOWN]):
        yield f"{'' if index else 'Tests:':12}{test}"
    if len(finding.tests) > _TESTS_SHOWN:
        yield f"{'':12}and {len(finding.tests) - _TESTS_SHOWN} more"
    if finding.excerpt:
        yield ""
    for each in finding.excerpt:
        mark = ">" if headline and each.line == headline.line else " "
        yield f"{mark} {each.line:>{len(str(finding.excerpt[-1].line))}}  {each.text}"
