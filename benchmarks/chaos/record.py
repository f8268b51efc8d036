"""What happened on GitHub's side. It is all that the judge gets to see."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from benchmarks.chaos.project import FLEET_PREFIX, Fate, Shape
from shunter.simulator import ApiCall, Comment, GitHub, Job, PullRequest, Repository, Run, Webhook

Verb = Literal["approve", "retry", "cancel", "run", "bench", "why", "status", "help", "nonsense"]
# Time stands still while the bot works. A change in the middle of that is dated this much later,
# and what the bot does at that time may follow the shape before it or the one after.
INSTANT = 0.001


@dataclass(frozen=True, slots=True)
class Change:
    """A pull request took this shape."""

    at: float
    shape: Shape
    webhook: Webhook


@dataclass(frozen=True, slots=True)
class Command:
    at: float
    verb: Verb
    argument: str
    allowed: bool  # whether this person may give it
    webhook: Webhook
    comment: Comment | None  # None for a button


@dataclass(frozen=True, slots=True)
class Start:
    """A run that a dispatch started."""

    at: float
    run: Run
    inputs: dict[str, str]
    stale: bool  # GitHub ran it on what the branch had held before

    @property
    def prefix(self) -> str:
        return self.inputs.get("label-type", "")


@dataclass(slots=True)
class Group:
    """A merge group, from its `checks_requested` until the queue destroyed it."""

    sha: str
    webhook: Webhook
    ended: float = math.inf
    starts: list[Start] = field(default_factory=list)
    requests: list[ApiCall] = field(default_factory=list)


@dataclass(slots=True)
class Story:
    pull: PullRequest
    trusted: bool
    changes: list[Change] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    requests: list[ApiCall] = field(default_factory=list)  # the dispatches that GitHub looked at
    groups: list[Group] = field(default_factory=list)
    merge_fate: Fate = Fate.SOUND  # of its merge groups, and of its commit on trunk
    landed: str | None = None  # that commit

    @property
    def heads(self) -> list[str]:
        return list(dict.fromkeys(change.shape.head for change in self.changes))

    @property
    def merge_commits(self) -> list[str]:
        shas = [*(group.sha for group in self.groups), self.landed]
        return list(dict.fromkeys(filter(None, shas)))

    @property
    def branch(self) -> str:
        return f"shunter/pr-{self.pull.number}"

    @property
    def shape(self) -> Shape:
        return self.changes[-1].shape

    def shape_at(self, time: float) -> Shape:
        return next(each.shape for each in reversed(self.changes) if each.at <= time)

    def changes_in(self, after: float, until: float = math.inf) -> list[Change]:
        return [each for each in self.changes if after < each.at <= until + INSTANT]


class Record:
    def __init__(self, github: GitHub, repo: Repository) -> None:
        self.github = github
        self.repo = repo
        self.stories: dict[int, Story] = {}
        # The base branch that each commit is, or was, the tip of.
        self.bases: dict[str, str] = {}
        self.fates: dict[str, Fate] = {}  # by head
        self.outage_began = math.inf
        self._groups: dict[str, Group] = {}  # by branch
        self._dispatches = 0
        self._deliveries = 0
        self._acknowledged: dict[str, float] = {}
        github.faults.on_request("POST */dispatches", self._note_dispatch, times=None, after=True)
        github.webhooks.observers.append(self._note_merges)

    def _note_merges(self, webhook: Webhook) -> None:
        """The queue acts by itself, so what it does is read from its webhooks."""
        payload = webhook.payload
        if webhook.event == "merge_group":
            branch = payload["merge_group"]["head_ref"].removeprefix("refs/heads/")
            if webhook.action == "destroyed":
                self._groups[branch].ended = webhook.at
                return
            story = self.stories[int(branch.split("-")[-2])]
            group = self._groups[branch] = Group(payload["merge_group"]["head_sha"], webhook)
            story.groups.append(group)
            self.fates[group.sha] = story.merge_fate
        elif webhook.name == "pull_request.closed" and payload["pull_request"]["merged"]:
            story, sha = (
                self.stories[payload["number"]],
                payload["pull_request"]["merge_commit_sha"],
            )
            story.landed, self.bases[sha], self.fates[sha] = sha, story.shape.base, story.merge_fate
            story.changes.append(Change(webhook.at, replace(story.shape, open=False), webhook))

    def start_outage(self, seconds: float) -> None:
        self.outage_began = self.github.timeline.now()
        self.github.runners.outage(f"{FLEET_PREFIX}*", seconds)

    def sharing(self, head: str) -> list[Story]:
        """The pull requests that have, or have had, this head."""
        return [story for story in self.stories.values() if head in story.heads]

    def _note_dispatch(self, call: ApiCall) -> None:
        ref = call.body["ref"]
        owner = self._groups.get(ref) or self.stories[int(ref.rpartition("-")[2])]
        owner.requests.append(call)
        for dispatch in self.repo.dispatches[self._dispatches :]:
            self._dispatches += 1
            stale = dispatch.run.head_sha != self.repo.branches[dispatch.ref]
            owner.starts.append(Start(dispatch.at, dispatch.run, dispatch.inputs, stale))

    def is_logged(self, webhook: Webhook) -> bool:
        """Whether GitHub's delivery log shows an attempt, be it one that failed."""
        self._read_log()
        return webhook.guid in self._acknowledged

    def acknowledged_at(self, webhook: Webhook) -> float:
        """When a server first answered it with 2xx. Infinite if none has."""
        self._read_log()
        return self._acknowledged.get(webhook.guid, math.inf)

    def _read_log(self) -> None:
        for delivery in self.github.webhooks.deliveries[self._deliveries :]:
            self._deliveries += 1
            guid, at = delivery.webhook.guid, delivery.at if delivery.ok else math.inf
            self._acknowledged[guid] = min(at, self._acknowledged.get(guid, math.inf))

    def merged(self, commit: str) -> tuple[str, str]:
        """The head and the base branch that a commit is the merge of."""
        parents = self.repo.at(commit).parents
        if len(parents) != 2:
            return commit, ""
        return parents[1], self.bases.get(parents[0], "")

    def is_fated_to_fail(self, job: Job) -> bool:
        return self.fates.get(self.head_tested(job.run), Fate.SOUND).fails(job.name, job.attempt)

    def head_tested(self, run: Run) -> str:
        return self.merged(run.head_sha)[0] if run.branch.startswith("shunter/") else run.head_sha
