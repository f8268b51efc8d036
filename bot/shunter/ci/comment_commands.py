"""Carrying out a person's command: permission, rate limit, the handler, and the answer."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shunter.ci import configs, people, replies
from shunter.ci.inbox import Origin
from shunter.ci.state import AuditEntry, PendingReply
from shunter.ci.storage import Storage
from shunter.ci.target import Target
from shunter.commands import Call, Command, Invocation, Refusal, parse_commands
from shunter.commands.table import WHO
from shunter.config import CommandsConfig, Role
from shunter.durations import MINUTE
from shunter.github import GitHubError, models
from shunter.markdown import code, line
from shunter.problems import nearest
from shunter.store import StoreError

if TYPE_CHECKING:
    from shunter.context import Context

MAX_PER_COMMENT = 10
MAX_WORDS, MAX_LENGTH = 100, 2000  # of one command
# For people without write access: every answer spends the App's hourly quota of comments.
RATE_LIMIT = 5
RATE_WINDOW = 10 * MINUTE


class Commenter:
    """The person behind a comment or a button, whose roles are looked up once."""

    def __init__(self, ctx: Context, login: str, author: str, level: int | None = None) -> None:
        self._ctx = ctx
        self.login = login
        self._is_author = bool(login) and login.casefold() == author.casefold()
        self._level = level

    async def has(self, role: Role) -> bool:
        if self._level is None:
            self._level = await people.access_level(self._ctx, self.login)
        return self._level >= people.LEVELS[role]

    async def may(self, role: Role) -> bool:
        return role == "anyone" or (role == "author" and self._is_author) or await self.has(role)

    async def is_within_limit(self, occasion: str, commands: int) -> bool:
        """Count the commands, a retry's only once, and say whether the rate limit admits them."""
        ctx = self._ctx
        if await self.has("write"):
            return True
        if ctx.github.quota_low and not self._is_author:
            return False
        prefix = ctx.key("throttle", self.login.casefold(), "")
        used = dict(await ctx.store.scan(prefix, int))
        if prefix + occasion not in used:
            if sum(used.values()) + commands > RATE_LIMIT:
                return False
            await ctx.store.put(prefix + occasion, commands, ttl=RATE_WINDOW)
        return True


async def obey(
    ctx: Context, target: Target, body: str, user: models.User, origin: Origin, author: str
) -> None:
    """Carry out the commands in a new comment or review."""
    if not any(line.lstrip().startswith("/") for line in body.splitlines()):
        return
    config = (await configs.load_config(ctx)).config
    invocations = await asyncio.to_thread(parse_commands, body, config.commands.aliases)
    if not invocations:
        return
    if user.is_bot and not await people.is_listed(ctx, user.login, config.trust):
        return
    # An App's bot cannot be given a role on GitHub, so being trusted is its write access.
    commenter = Commenter(ctx, user.login, author, people.LEVELS["write"] if user.is_bot else None)
    if await _is_throttled(ctx, target, commenter, origin, len(invocations)):
        return
    try:
        await replies.react(ctx, origin, replies.HEARD)
    except GitHubError as error:
        ctx.log.warning("Could not react to a command: %s", error)  # it must still be obeyed

    if len(invocations) > MAX_PER_COMMENT:
        refusal = f"A comment may hold {MAX_PER_COMMENT} commands, so none of these was run."
        await _answer(ctx, target, [PendingReply(origin, "refused", refusal)])
        return
    pending = []
    for index, invocation in enumerate(invocations):
        own = replace(origin, id=f"{origin.id}/{index}")
        if answer := await _carry_out(ctx, target, invocation, commenter, own, config.commands):
            pending.append(answer)
            _audit(ctx, invocation, answer)
    await _answer(ctx, target, pending)


async def press(ctx: Context, target: Target, command: str, origin: Origin) -> Target | None:
    """Check a button like its command. Returns the target to make the request on, if allowed."""
    config = (await configs.load_config(ctx)).config.commands
    commenter = Commenter(ctx, origin.login, await target.author())
    if await _is_throttled(ctx, target, commenter, origin):
        return None
    try:
        origin = await _authorise(ctx.services.app.commands[command], config, commenter, origin)
    except Refusal as refusal:
        text = f"Refused the {command.capitalize()} button"
        entry = AuditEntry(
            origin.id, ctx.clock.now(), "refusal", text, origin.login, origin.head or ""
        )
        Storage(ctx.store, ctx.repository.id).note_audit(target.lane, [entry])
        await _answer(ctx, target, [PendingReply(origin, "refused", str(refusal))])
        return None
    return target.on_behalf_of(origin)


async def _is_throttled(
    ctx: Context, target: Target, commenter: Commenter, origin: Origin, commands: int = 1
) -> bool:
    if await commenter.is_within_limit(origin.id, commands):
        return False
    # Only the first refusal in a window is answered, and none while quota is short.
    key = ctx.key("throttled", commenter.login.casefold())
    await ctx.store.add(key, origin.id, ttl=RATE_WINDOW)
    if await ctx.store.get(key, str) == origin.id and not ctx.github.quota_low:
        text = (
            f"Without write access the limit is {RATE_LIMIT} commands in {RATE_WINDOW / 60:g} "
            f"minutes. Until then, further ones from {code(commenter.login)} get no answer."
        )
        await _answer(ctx, target, [PendingReply(origin, "refused", text)])
    return True


async def _carry_out(
    ctx: Context,
    target: Target,
    invocation: Invocation,
    commenter: Commenter,
    origin: Origin,
    config: CommandsConfig,
) -> PendingReply | None:
    """The answer to give now, or None if the pass will give it."""
    try:
        if len(invocation.args) > MAX_WORDS or len(invocation.rest) > MAX_LENGTH:
            raise Refusal(f"A command may have {MAX_WORDS} words and {MAX_LENGTH:,} characters.")
        command = _look_up(ctx, invocation.name or "help")
        pull = target.on_behalf_of(await _authorise(command, config, commenter, origin))
        call = Call(invocation.args, invocation.rest, commenter.login, target.number or 0, pull)
        reply = await command.handler(call, ctx) or ""
    except Refusal as refusal:
        return PendingReply(origin, "refused", str(refusal))
    except (GitHubError, StoreError):
        raise  # temporary: the delivery is retried
    except Exception:
        # A retry would repeat the comment's other commands, and hold up all later comments.
        ctx.log.exception("The handler of a command failed")
        return PendingReply(origin, "refused", "That command failed. The App's log has the reason.")
    if pull.answers_for_itself:
        return (
            PendingReply(replace(origin, id=f"{origin.id}/reply"), "noted", reply)
            if reply
            else None
        )
    return PendingReply(origin, "done", reply)


def _audit(ctx: Context, invocation: Invocation, answer: PendingReply) -> None:
    """Record a command that ends here. The pass records those that become requests."""
    origin, words = answer.origin, line(f"/ci {invocation.name} {invocation.rest}", 120)
    if answer.outcome != "noted":
        kind, text = (
            ("command", words) if answer.outcome == "done" else ("refusal", f"Refused {words}")
        )
        entry = AuditEntry(origin.id, origin.at or ctx.clock.now(), kind, text, origin.login)
        Storage(ctx.store, ctx.repository.id).note_audit(ctx.lane, [entry])


def _look_up(ctx: Context, name: str) -> Command:
    commands = ctx.services.app.commands
    if name in commands:
        return commands[name]
    guess = nearest(name, commands)
    remedy = f"Did you mean {code(commands[guess].form)}?" if guess else "`/ci help` lists them."
    raise Refusal(f"There is no command {code(name, 40)}. {remedy}")


async def _authorise(
    command: Command, config: CommandsConfig, commenter: Commenter, origin: Origin
) -> Origin:
    role = command.role_in(config)
    if not await commenter.may(role):
        raise Refusal(
            f"{code('/ci ' + command.name)} needs {WHO[role]}, so {code(commenter.login)} "
            "cannot use it. Ask a maintainer."
        )
    # However wide the role is set, someone without a role of their own acts as a guest.
    return replace(
        origin, as_guest=role in ("anyone", "author") and not await commenter.has("write")
    )


async def _answer(ctx: Context, target: Target, pending: Sequence[PendingReply]) -> None:
    """One reply for each kind of outcome, however many commands the comment held."""
    if target.number is None:
        return
    for outcome in ("done", "noted", "refused"):
        if alike := [answer for answer in pending if answer.outcome == outcome]:
            text = "\n\n".join(dict.fromkeys(answer.text for answer in alike if answer.text))
            await replies.post(ctx, target.number, replace(alike[0], text=text))
