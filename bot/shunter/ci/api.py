"""`ctx.ci`: how handlers tell a lane what happened, and make requests of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from shunter.app import App
from shunter.ci import comment_commands, configs, inbox, people, replies, timing
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.pipeline import run_pass
from shunter.ci.rules.plan import cares_about_label
from shunter.ci.storage import Storage
from shunter.ci.target import Target
from shunter.ci.translate import job_from, run_from
from shunter.config import Config, IssueRef, Role
from shunter.events import Wake
from shunter.fleet.queues import RunEnded
from shunter.github import models
from shunter.lanes import BRANCH_PREFIX, Lane
from shunter.results.checks import digest

if TYPE_CHECKING:
    from shunter.context import Context

_EVENTS_THAT_CAN_COUNT = {
    *("workflow_dispatch", "pull_request", "push", "merge_group"),
    *("pull_request_target", "workflow_run"),  # under `require`
}


class CI:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._storage = Storage(ctx.store, ctx.repository.id)
        self._fleets = FleetStorage(ctx.store, ctx.repository.id)

    # Requests

    def pull(self, number: int | None = None) -> Target:
        """A pull request: by default the one that this event belongs to."""
        number = self._ctx.pull_number if number is None else number
        if number is None:
            raise LookupError("This event belongs to no pull request. Give its number.")
        return Target(self._ctx, Lane.of_pull(self._ctx.repository.id, number))

    # Questions

    async def config(self, *, fresh: bool = False) -> Config:
        """The config in force, at most five minutes old."""
        stored = await configs.load_config(self._ctx, max_age=0 if fresh else configs.MAX_AGE)
        if fresh:
            await configs.setup_changed(self._ctx)
        return stored.config

    async def has_role(self, login: str, role: Role) -> bool:
        """Whether a person has at least that role on the repository."""
        return await people.has_role(self._ctx, login, role)

    async def follows(self, pull: models.PullRequest) -> bool:
        """False for a pull request from before the App came, until something starts its CI."""
        is_new = pull.created_at.timestamp() > self._ctx.repository.since
        return is_new or await self._storage.state(self._pull_lane(pull)) is not None

    async def uses_label(self, label: str) -> bool:
        """Whether the config gives a label a meaning."""
        return cares_about_label(await self.config(), label)

    # Events

    def pull_changed(self, pull: models.PullRequest) -> None:
        self._note(self._pull_lane(pull), inbox.Refresh(changed_at=pull.updated_at.timestamp()))

    def head_arrived(
        self, pull: models.PullRequest, *, action: str, sender: str, before: str | None = None
    ) -> None:
        """A webhook says who brought this head and when, which GitHub's API does not."""
        seen = inbox.HeadSeen(pull.head.sha, action, sender, before, pull.updated_at.timestamp())
        self._note(self._pull_lane(pull), seen)

    def group_changed(self, group: models.MergeGroup, *, exists: bool) -> None:
        branch = group.head_ref.removeprefix("refs/heads/")
        note = inbox.Appeared(branch) if exists else inbox.Disappeared(branch)
        self._note(Lane.of_commit(self._ctx.repository.id, group.head_sha), note)

    def run_changed(self, workflow_run: models.WorkflowRun) -> None:
        run, now = run_from(workflow_run), self._ctx.clock.now()
        if run.finished:
            self._fleets.note(RunEnded(now, run.id, run.updated_at))
            self._fleets.wake_reader(now)
        if run.event not in _EVENTS_THAT_CAN_COUNT or not run.tested_sha:
            return
        self._storage.note_run(run)
        lane = self._storage.lane_of(run)
        if run.event in ("push", "merge_group") and not run.branch.startswith(BRANCH_PREFIX):
            self._note(lane, inbox.Appeared(run.branch))
        self._ctx.store.wake(str(lane))

    def job_changed(self, workflow_job: models.WorkflowJob) -> None:
        job, lane, now = job_from(workflow_job), self._ctx.lane, self._ctx.clock.now()
        self._storage.note_job(job)
        self._fleets.note_job(job, lane, now)
        # A re-run announces itself only by its jobs, and takes back the verdict before it.
        if job.failed or (job.attempt > 1 and job.status == "queued"):
            self._ctx.wake(after=timing.COALESCE_URGENT)
        else:
            self._ctx.store.wake(str(lane), timing.staggered(str(lane), now, *timing.COALESCE))

    async def rollout_changed(self, issue: int) -> bool:
        """Read that issue's first comment again, if it is a rollout. Returns whether it is."""
        if not await configs.is_rollout_issue(self._ctx, issue):
            return False
        await configs.load_rollout(self._ctx, IssueRef("", issue), max_age=0)
        await configs.setup_changed(self._ctx)
        return True

    # People

    async def obey(
        self, body: str, user: models.User, origin: inbox.Origin, *, author: str
    ) -> None:
        """Carry out the `/ci` commands that `user` wrote on this event's pull request."""
        await comment_commands.obey(self._ctx, self.pull(), body, user, origin, author)

    async def press(self, command: str, origin: inbox.Origin) -> list[Target]:
        """Check a button on `origin.head` like that command. Returns what it may act on."""
        ctx, reports = self._ctx, await self._storage.reports(origin.head or "")
        # A push to the same commit counts only where nothing is merged on that check.
        lanes = [each.lane for each in reports if each.gates] or [each.lane for each in reports]
        targets = [Target(ctx, Lane.parse(lane)) for lane in lanes]
        allowed = [await comment_commands.press(ctx, each, command, origin) for each in targets]
        return [target for target in allowed if target is not None]

    async def comment(self, number: int, text: str, *, key: str | None = None) -> None:
        """Comment in Markdown: once for each `key`, or else for each event and text."""
        purpose = digest(key) if key else digest(self._ctx.cause, text)
        await replies.comment_once(self._ctx, number, purpose, text)

    # The work of the built-in timers, for an App that sets up its own

    async def reconcile(self) -> None:
        """Make one pass over this lane's pull request, merge group or push."""
        try:
            await run_pass(self._ctx, self._ctx.services.app.phases)
        finally:  # job events wake only their own lane
            self._fleets.wake_reader(self._ctx.clock.now())

    async def publish(self) -> None:
        """Write the checks of this lane's commit."""
        await self._run_timer("commit", "publish")

    async def sweep(self) -> None:
        """Look for what lost webhooks should have told about this repository."""
        await self._run_timer("repo", "sweep")

    async def watch_fleets(self) -> None:
        """Bring this repository's fleet statistics and the health of its labels up to date."""
        await self._run_timer("repo", "watch_fleets")

    async def keep_variable(self) -> None:
        """Hold the config's `runners.variable` at the prefix for trunk."""
        await self._run_timer("repo", "keep_variable")

    async def _run_timer(self, kind: str, name: str) -> None:
        await App.built_in_timer(kind, name).call(Wake(action=kind), self._ctx)

    def _pull_lane(self, pull: models.PullRequest) -> Lane:
        return Lane.of_pull(self._ctx.repository.id, pull.number)

    def _note(self, lane: Lane, note: inbox.Note) -> None:
        self._storage.add_to_inbox(lane, replace(note, at=self._ctx.clock.now()))
