"""What a person may do in a repository. Only GitHub's permission API is believed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shunter.config import Role, TrustConfig

if TYPE_CHECKING:
    from shunter.context import Context

# `author` is for the caller to widen. `read` is everyone's on a public repository.
LEVELS = {"anyone": 0, "triage": 1, "author": 2, "write": 2, "maintain": 3, "admin": 4}


async def access_level(ctx: Context, login: str) -> int:
    found = await ctx.repo.permission(login) if login else None
    if found is None:
        return 0
    # A custom role may have any name, so only the two that `permission` rounds down are read.
    exact = {("read", "triage"): "triage", ("write", "maintain"): "maintain"}
    return LEVELS.get(exact.get((found.permission, found.role_name), found.permission), 0)


async def has_role(ctx: Context, login: str, role: Role) -> bool:
    return role == "anyone" or await access_level(ctx, login) >= LEVELS[role]


async def is_listed(ctx: Context, login: str, trust: TrustConfig) -> bool:
    if not login:
        return False
    if login.casefold() in map(str.casefold, trust.users):
        return True
    for team in trust.teams:
        org, _, slug = team.rpartition("/")
        if await ctx.repo.in_team(org or ctx.repository.owner, slug, login):
            return True
    return False


async def strangers_among(ctx: Context, logins: Sequence[str], trust: TrustConfig) -> list[str]:
    return [
        login
        for login in logins
        if not (await has_role(ctx, login, "write") or await is_listed(ctx, login, trust))
    ]
