"""The repository's config and its rollout comment: cached, and the last good one kept."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from shunter.ci import timing
from shunter.ci.base_config import base_of, fetch_base, usable_base
from shunter.config import CONFIG_PATH, BaseRef, Config, IssueRef, config_in_force, parse_config
from shunter.durations import DAY, MINUTE
from shunter.github import GitHubError, Unavailable
from shunter.github.repo import RepoAPI
from shunter.lanes import Lane
from shunter.markdown import code
from shunter.problems import InputError, Problem
from shunter.results.checks import digest
from shunter.runners import Rollout, parse_rollout

if TYPE_CHECKING:
    from shunter.context import Context

MAX_AGE = 5 * MINUTE  # webhooks refresh both sooner; this covers the lost ones
_ROLLOUT_KEPT = 90 * DAY

config_from = lru_cache(maxsize=128)(parse_config)
_in_force = lru_cache(maxsize=128)(config_in_force)
_base_of = lru_cache(maxsize=128)(base_of)


class StoredConfig(Struct, frozen=True):
    read_at: float
    good: str | None = None  # the newest text that parsed, merged with its base; empty for no file
    problems: tuple[Problem, ...] = ()  # of the newest text
    base: BaseRef | None = None  # what the newest text extends
    base_version: str = ""  # empty if GitHub gave no answer about it
    good_source: str = ""  # a digest of the repository's own file that went into `good`

    @property
    def config(self) -> Config:
        return config_from(self.good or "")


class _StoredRollout(Struct, frozen=True):
    read_at: float
    good: str | None = None
    trouble: str = ""  # Markdown


async def stored_config(ctx: Context) -> StoredConfig | None:
    """Whatever was read last, however old."""
    return await ctx.store.get(ctx.key("config"), StoredConfig)


async def load_config(ctx: Context, *, max_age: float = MAX_AGE) -> StoredConfig:
    stored, now = await stored_config(ctx), ctx.clock.now()
    if stored is not None and 0 <= now - stored.read_at < max_age:
        return stored
    fresh = await _read_config(ctx, stored or StoredConfig(now), now)
    # Lanes read side by side, and the slower one must not put back the older text.
    ctx.store.put_later(ctx.key("config"), fresh, rank=int(now * 1000))
    if stored is not None and stored.good is None and fresh.good is not None:
        await _wake_blocked(ctx)
    if fresh.base is not None and (stored is None or stored.base is None):
        await ctx.store.flush()
        ctx.store.wake(str(Lane("repo", ctx.repository.id)))  # which polls the base from now on
    return fresh


async def _read_config(ctx: Context, last: StoredConfig, now: float) -> StoredConfig:
    fresh = StoredConfig(now, last.good, good_source=last.good_source)
    name, base = ctx.repository.full_name, None
    try:
        source = await _own_file(ctx)
        if ref := _base_of(source, name):
            fresh = replace(fresh, base=ref)
            try:
                remote = await fetch_base(ctx.github, ref)
            except Unavailable as error:
                if digest(source) != last.good_source:
                    raise  # the last good config is known to be out of date
                cause = f"`{ref}` cannot be read: {error.message}"
                raise InputError(
                    Problem(CONFIG_PATH, None, cause, "Shunter tries again.")
                ) from None
            fresh = replace(fresh, base_version=remote.version)
            base = await usable_base(ctx.github, name, source, remote)
        text = _in_force(source, CONFIG_PATH, base)
        config_from(text)
    except InputError as error:
        return replace(fresh, problems=error.problems)
    return replace(fresh, good=text, good_source=digest(source))


async def _own_file(ctx: Context) -> bytes:
    """With no config nothing is dispatched, so a single 404 is checked against the folder."""
    if (source := await ctx.repo.file(CONFIG_PATH)) is not None:
        return source
    for entry in await ctx.repo.directory(".github"):
        if entry.path == CONFIG_PATH:
            raise Unavailable(404, f"GitHub lists {CONFIG_PATH}, but does not serve it")
        if entry.name.casefold() in ("shunter.yml", "shunter.yaml"):
            cause = "Shunter does not read a config by this name."
            raise InputError(Problem(entry.path, None, cause, f"Rename it to `{CONFIG_PATH}`."))
    return b""


def wait_for_config(ctx: Context) -> None:
    """Have this lane woken when the repository first has a good config."""
    ctx.store.put_later(ctx.key("blocked", ctx.lane), str(ctx.lane), ttl=30 * DAY)


async def any_blocked(ctx: Context) -> bool:
    return bool(await ctx.store.scan(ctx.key("blocked", ""), str, limit=1))


async def _wake_blocked(ctx: Context) -> None:
    for key, lane in await ctx.store.scan(ctx.key("blocked", ""), str):
        ctx.store.wake(lane)
        await ctx.store.delete(key)


async def load_rollout(
    ctx: Context, issue: IssueRef, *, max_age: float = MAX_AGE
) -> tuple[Rollout, str]:
    """The rollout, and in Markdown what went wrong with it. Routing never blocks CI."""
    key, now = _rollout_key(ctx, issue), ctx.clock.now()
    stored = await ctx.store.get(key, _StoredRollout)
    if stored is None or stored.trouble or now - stored.read_at >= max_age:
        repository = issue.repository or ctx.repository.full_name
        good, trouble = stored.good if stored else None, ""
        try:
            comment = await RepoAPI(ctx.github, repository).first_comment(issue.number)
        except GitHubError as error:
            trouble = f"could not be fetched ({code(error.message, 100)})"
        else:
            if comment is None:
                trouble = "has no comment"
            elif (rollout := parse_rollout(comment.body or "")).readable:
                good = comment.body or ""
            else:
                trouble = f"could not be read ({code(' '.join(rollout.warnings[:1]))})"
        if trouble:
            fallback = "the default prefix" if good is None else "its last good text"
            name = code(f"{repository}#{issue.number}")
            trouble = f"The rollout in {name} {trouble}, so {fallback} is used."
        stored = _StoredRollout(now, good, trouble)
        ctx.store.put_later(key, stored, ttl=_ROLLOUT_KEPT, rank=int(now * 1000))
    return parse_rollout(stored.good) if stored.good else Rollout(), stored.trouble


async def is_rollout_issue(ctx: Context, number: int) -> bool:
    """Whether this repository, or another of its installation, takes its rollout from there."""
    issue = IssueRef("", number)
    if await ctx.store.get(_rollout_key(ctx, issue), _StoredRollout):
        return True
    own = (await load_config(ctx)).config.runners.rollout
    return own is not None and _rollout_key(ctx, own) == _rollout_key(ctx, issue)


async def known_rollout(ctx: Context, config: Config, max_age: float = math.inf) -> Rollout:
    """The rollout for frequent readers: one that cannot be read is not fetched every time."""
    if config.runners.rollout is None:
        return config.runners.inline
    if stand_in := await ctx.store.get(_stand_in_key(ctx), Rollout):
        return stand_in
    rollout, trouble = await load_rollout(ctx, config.runners.rollout, max_age=max_age)
    if trouble:
        ctx.store.put_later(_stand_in_key(ctx), rollout.for_users(()), ttl=timing.SILENCE)
    return rollout


async def setup_changed(ctx: Context) -> None:
    """The config or the rollout may have been edited."""
    await ctx.store.delete(_stand_in_key(ctx))
    ctx.store.wake(str(Lane("repo", ctx.repository.id)))


def _stand_in_key(ctx: Context) -> str:
    return ctx.key("fleet", "makeshift-rollout")


def _rollout_key(ctx: Context, issue: IssueRef) -> str:
    # By installation, so that no one's config can read a private issue out of another's cache.
    repository = (issue.repository or ctx.repository.full_name).casefold()
    return f"rollout/{ctx.repository.installation}/{repository}/{issue.number}"
