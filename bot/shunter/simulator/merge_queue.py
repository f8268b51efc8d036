"""Merge groups, and the queue that merges or ejects them by their checks."""

from functools import partial

from shunter.simulator import merging, pulls, refs
from shunter.simulator.actions import triggers
from shunter.simulator.actions.state import Run
from shunter.simulator.commit_page import CommitPage
from shunter.simulator.events import emit
from shunter.simulator.payloads import commits
from shunter.simulator.state import HEADS, Account, CheckRun, Json, Pull, Refusal
from shunter.simulator.world import World

_QUEUE = "github-merge-queue[bot]"
_PASSES = ("success", "neutral", "skipped")
_REACTION_SECONDS = 1


class MergeGroup(CommitPage):
    """`state` is `waiting`, then `merged`, `ejected`, `invalidated` or `dequeued`."""

    def __init__(
        self, world: World, pull: Pull, sha: str, by: Account, base: str | None = None
    ) -> None:
        super().__init__(world, pull.repo)
        repo = pull.repo
        self.number = pull.number
        self.base = pull.target
        self.base_sha = base or repo.tip(self.base)
        self.branch = f"gh-readonly-queue/{self.base}/pr-{pull.number}-{self.base_sha}"
        self.state = "waiting"
        self._queue = world.account(_QUEUE)
        self._group: Json = {
            "head_sha": sha,
            "head_ref": HEADS + self.branch,
            "base_sha": self.base_sha,
            "base_ref": HEADS + self.base,
            "head_commit": commits.simple_commit(repo.git.commits[sha]),
        }
        pull.merge_groups.append(self)
        refs.write_ref(world, repo, HEADS + self.branch, sha, self._queue)
        details = {"action": "checks_requested", "merge_group": self._group}
        triggers.on_merge_group(world, repo, by, emit(world, repo, "merge_group", by, details))

    @property
    def head(self) -> str:
        return str(self._group["head_sha"])

    @property
    def runs(self) -> list[Run]:
        return [run for run in self._repo.runs.values() if run.branch == self.branch]

    def destroy(self, reason: str = "dequeued") -> None:
        """`reason` is `merged`, `invalidated` or `dequeued`. The group's branch goes with it."""
        if self.state == "waiting":
            self.state = reason
        details = {"action": "destroyed", "reason": reason, "merge_group": self._group}
        emit(self._world, self._repo, "merge_group", self._queue, details)
        refs.write_ref(self._world, self._repo, HEADS + self.branch, None, self._queue)
        if self._repo.merge_queue:
            self._repo.merge_queue.look_soon()


class MergeQueue:
    """Each group is built on the one ahead. The first conclusion of a required check is final."""

    def __init__(self, world: World, required: tuple[str, ...], timeout: float) -> None:
        self._world = world
        self._required = required
        self._timeout = timeout
        self._line: dict[Pull, MergeGroup] = {}
        self._passed: dict[MergeGroup, set[str]] = {}
        self._failed: dict[MergeGroup, str] = {}

    def __contains__(self, pull: Pull) -> bool:
        return pull in self._line

    def add(self, pull: Pull, by: Account) -> MergeGroup:
        if pull in self._line:
            raise Refusal(422, f"#{pull.number} is in the queue already")
        ahead = [each for each in self._line.values() if each.base == pull.target]
        group = self._build(pull, ahead[-1].head if ahead else pull.repo.tip(pull.target), by)
        pulls.announce(self._world, pull, "enqueued", by)
        return group

    def on_check(self, check: CheckRun) -> None:
        if check.name not in self._required or check.conclusion is None:
            return
        for group in self._line.values():
            if group.head == check.head_sha:
                if check.conclusion in _PASSES:
                    self._passed.setdefault(group, set()).add(check.name)
                    self.look_soon()
                else:
                    self._fail(group, "CI_FAILURE")

    def look_soon(self) -> None:
        if self._line:
            self._world.timeline.after(_REACTION_SECONDS, self._look)

    def _build(self, pull: Pull, base: str, by: Account) -> MergeGroup:
        world = self._world
        group = MergeGroup(world, pull, merging.merge_commit(world, pull, base, by), by, base)
        self._line[pull] = group
        world.timeline.deadline(self._timeout, partial(self._fail, group, "CI_TIMEOUT"))
        return group

    def _has_passed(self, group: MergeGroup) -> bool:
        return self._passed.get(group, set()).issuperset(self._required)

    def _fail(self, group: MergeGroup, reason: str) -> None:
        if group.state == "waiting" and not self._has_passed(group):
            self._failed.setdefault(group, reason)
            self.look_soon()

    def _look(self) -> None:
        """Go down the line, merging, ejecting and rebuilding."""
        world, queue = self._world, self._world.account(_QUEUE)
        tips: dict[str, str] = {}
        for pull, group in list(self._line.items()):
            tip = pull.repo.refs.get(HEADS + group.base)
            base = tips.get(group.base, tip)
            heads = pull.repo.git.commits[group.head].parents[1:]
            changed = pull.closed_at is not None or heads != (pull.head_sha,)
            if base is None or changed or group.state != "waiting" or pull.target != group.base:
                self._remove(pull, "dequeued", "MANUAL")
            elif group.base_sha != base:
                group.destroy("invalidated")
                try:
                    tips[group.base] = self._build(pull, base, queue).head
                except Refusal:
                    self._remove(pull, "invalidated", "MERGE_CONFLICT")
            elif group in self._failed:
                self._remove(pull, "ejected", self._failed[group])
            elif base == tip and self._has_passed(group):
                del self._line[pull]
                merging.land(world, pull, group.head, queue)
                group.destroy("merged")
            else:
                tips[group.base] = group.head

    def _remove(self, pull: Pull, state: str, reason: str) -> None:
        group = self._line.pop(pull)
        if group.state == "waiting":
            group.state = state
            group.destroy("dequeued")
        queue = self._world.account(_QUEUE)
        pulls.announce(self._world, pull, "dequeued", queue, {"reason": reason})
