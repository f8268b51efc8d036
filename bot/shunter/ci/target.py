"""Requests about a pull request."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shunter.ci import inbox
from shunter.ci.storage import Storage
from shunter.lanes import Lane
from shunter.results.checks import digest

if TYPE_CHECKING:
    from shunter.context import Context


class Target:
    """A pull request or a merge group, to make requests about.

    A request is on disk when its call returns, and is applied once however often the handler
    runs for one event. Only `approve` lets an untrusted commit run. Workflows are named by file
    or by name, and globs work.
    """

    def __init__(self, ctx: Context, lane: Lane, origin: inbox.Origin | None = None) -> None:
        self._ctx = ctx
        self.lane = lane
        self._origin = origin
        self.answers_for_itself = False  # a request was made, and the pass will reply to it

    @property
    def number(self) -> int | None:
        """None unless it is a pull request."""
        return self.lane.pull_number

    def on_behalf_of(self, origin: inbox.Origin) -> Target:
        """The same target, for a person who is to be told what came of each request."""
        return Target(self._ctx, self.lane, origin)

    async def author(self) -> str:
        """The pull request's author, once a pass has seen it."""
        state = await Storage(self._ctx.store, self._ctx.repository.id).state(self.lane)
        return state.change.author if state and state.change else ""

    async def run(
        self, *workflows: str, inputs: Mapping[str, str] | None = None, again: bool = False
    ) -> None:
        """Add listed workflows to this commit's plan. With `again`, repeat the finished ones."""
        await self._request(inbox.Start(workflows, tuple((inputs or {}).items()), again))

    async def retry(self, *workflows: str, check: str | None = None) -> None:
        """Run failed jobs again: all, those of some workflows, or those behind one check."""
        await self._request(inbox.Retry(workflows, check))

    async def cancel(self, *workflows: str) -> None:
        await self._request(inbox.Cancel(workflows))

    async def approve(self, sha: str) -> None:
        """Let that commit run with the repository's secrets, if it is still the head."""
        await self._request(inbox.Approve(sha))

    async def choose_runners(self, spec: str | None) -> None:
        """`exp`, `-exp` or `none`, as in a label's mapping. None undoes the choice."""
        await self._request(inbox.ChooseRunners(spec))

    async def override(self, reason: str) -> None:
        """Pass `CI` for the current head, whatever its results."""
        await self._request(inbox.Override(reason))

    async def explain(self) -> None:
        """Reply to the command with the plan and the fleet."""
        await self._request(inbox.Explain())

    async def refresh(self) -> None:
        """Read the pull request and its runs from GitHub again."""
        await self._request(inbox.Refresh(runs=True))

    async def _request(self, request: inbox.Item) -> None:
        ctx, now = self._ctx, self._ctx.clock.now()
        cause = self._origin.id if self._origin else ctx.cause or now
        request = replace(request, id=digest(cause, request), at=now, origin=self._origin)
        Storage(ctx.store, ctx.repository.id).add_to_inbox(self.lane, request)
        await ctx.store.flush()
        self.answers_for_itself = True
