"""The `shunter` command. Each subcommand is the `command` of the module with its name."""

from importlib import import_module

import click

# Modules load on demand, so that `shunter runners` does not pay for the server's imports.
_SUBCOMMANDS = (
    "demo",
    "simulate",
    "runners",
    "explain",
    "check",
    "migrate",
    "setup",
    "doctor",
    "serve",
    "deliveries",
    "store",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUBCOMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="shunter")
def main() -> None:
    """Pick the fleet, start the workflows, and report one verdict per platform."""
