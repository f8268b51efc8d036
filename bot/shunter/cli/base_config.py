"""`--base-config`: offline commands take the base of a config from a file."""

from typing import BinaryIO

import click

from shunter.config import BaseConfig
from shunter.yamldoc import MAX_SIZE


def _read(_ctx: click.Context, _param: click.Parameter, file: BinaryIO | None) -> BaseConfig | None:
    return BaseConfig(file.name, file.read(MAX_SIZE + 1)) if file else None


base_config_option = click.option(
    "--base-config",
    type=click.File("rb"),
    metavar="FILE",
    callback=_read,
    help="A copy of the config that `extends` names.",
)
