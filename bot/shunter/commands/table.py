"""The rows of the command table, which drives parsing, permissions, help and the docs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shunter.config import CommandsConfig, Role
from shunter.markdown import code, table_row

if TYPE_CHECKING:
    from shunter.ci.target import Target
    from shunter.context import Context

WHO: dict[Role, str] = {
    "anyone": "anyone",
    "author": "write access, or the author",
    "triage": "triage access",
    "write": "write access",
    "maintain": "maintain or admin access",
    "admin": "admin access",
}


class Refusal(Exception):
    """Raise it in a command's handler to reply, in Markdown, why nothing was done."""


@dataclass(frozen=True, slots=True)
class Call:
    """One use of a command, by someone who has its role."""

    args: tuple[str, ...]
    rest: str  # the raw text after the command's name
    login: str
    number: int
    pull: Target  # the success reaction waits until requests made through it are applied


CommandHandler = Callable[[Call, "Context"], Awaitable[str | None]]


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    usage: str
    role: Role
    help: str
    handler: CommandHandler

    @property
    def form(self) -> str:
        return f"/ci {self.name} {self.usage}".rstrip()

    def role_in(self, config: CommandsConfig) -> Role:
        return config.roles.get(self.name, self.role)


def describe_commands(commands: Iterable[Command], config: CommandsConfig) -> str:
    """The Markdown table that `/ci help` replies with."""
    rows = [table_row(code(each.form), each.help, WHO[each.role_in(config)]) for each in commands]
    lines = [table_row("Command", "Does", "Needs"), "|---|---|---|", *rows]
    if aliases := [f"{code(a)} for {code('/ci ' + b)}" for a, b in config.aliases.items()]:
        lines += ["", f"Also {', '.join(aliases)}."]
    return "\n".join(lines)
