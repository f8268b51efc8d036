"""What people do on a pull request, and what they see there."""

from collections.abc import Iterable, Mapping

from shunter.simulator import merging, pulls, refs
from shunter.simulator.actions.state import Dispatch, Job, Run
from shunter.simulator.commit_page import CommitPage
from shunter.simulator.edits import make_commit
from shunter.simulator.events import emit
from shunter.simulator.git import Files
from shunter.simulator.merge_queue import MergeGroup
from shunter.simulator.payloads import issues
from shunter.simulator.state import HEADS, Account, Comment, Json, Pull, Refusal
from shunter.simulator.world import World


class PullRequest(CommitPage):
    """Where `by` is None, the author acts. The checks are those of the current head."""

    def __init__(self, world: World, pull: Pull) -> None:
        super().__init__(world, pull.repo)
        self._pull = pull
        self.number = pull.number
        self.author = pull.user.login
        self.branch = pull.head_ref

    def __repr__(self) -> str:
        return f"<PullRequest {self._repo.full_name}#{self.number} at {self.head[:7]}>"

    @property
    def head(self) -> str:
        return self._pull.head_sha

    @property
    def base(self) -> str:
        return self._pull.base_ref

    @property
    def is_open(self) -> bool:
        return self._pull.closed_at is None

    @property
    def is_merged(self) -> bool:
        return self._pull.merged_by is not None

    @property
    def is_queued(self) -> bool:
        return self._repo.merge_queue is not None and self._pull in self._repo.merge_queue

    @property
    def is_draft(self) -> bool:
        return self._pull.draft

    @property
    def title(self) -> str:
        return self._pull.title

    @property
    def merge_groups(self) -> list[MergeGroup]:
        """Oldest first. A queue makes a new one when what is ahead of it changes."""
        return list(self._pull.merge_groups)

    @property
    def labels(self) -> list[str]:
        return list(self._pull.labels)

    @property
    def comments(self) -> list[Comment]:
        return list(self._pull.comments)

    @property
    def replies(self) -> list[str]:
        """What the App wrote."""
        return [each.body for each in self._pull.comments if each.user is self._world.app.bot]

    @property
    def dispatches(self) -> list[Dispatch]:
        """Those on the branch `shunter/pr-N`."""
        return [each for each in self._repo.dispatches if each.ref == f"shunter/pr-{self.number}"]

    @property
    def runs(self) -> list[Run]:
        """Those that were dispatched for it, and those that its own events started."""
        dispatched = {dispatch.run for dispatch in self.dispatches}
        return [
            run
            for run in self._repo.runs.values()
            if run in dispatched or run.cause.pull is self._pull
        ]

    @property
    def jobs(self) -> list[Job]:
        """The jobs of each workflow's newest run."""
        newest = {run.workflow: run for run in self.runs}
        return [job for run in newest.values() for job in run.jobs]

    def _who(self, login: str | None) -> Account:
        return self._world.account(login or self.author)

    def _announce(self, action: str, by: str | None, extra: Json | None = None) -> None:
        pulls.announce(self._world, self._pull, action, self._who(by), extra)

    def push(
        self,
        files: Files | None = None,
        *,
        changed: Iterable[str] | None = None,
        renamed: Mapping[str, str] | None = None,
        message: str = "Address the review",
        force: bool = False,
        by: str | None = None,
    ) -> str:
        """Add a commit, or with `force` amend the last one. Returns the new head."""
        world, pull, git = self._world, self._pull, self._repo.git
        tip, pusher = pull.head_repo.tip(self.branch), self._who(by).login
        sha = make_commit(
            world,
            self._repo,
            tip,
            files=files,
            changed=changed,
            renamed=renamed,
            message=message,
            by=pusher,
            default_change=f"src/feature_{self.number}.py",
        )
        if force:
            tree, parents = git.commits[sha].tree, git.commits[tip].parents
            sha = git.add_commit(tree, parents, message, pusher, world.now()).sha
        self.reset(sha, by=by)
        return sha

    def reset(self, sha: str, *, by: str | None = None) -> None:
        """Push an existing commit, such as an earlier head."""
        refs.write_ref(self._world, self._pull.head_repo, HEADS + self.branch, sha, self._who(by))

    def label(self, *names: str, by: str = "maintainer") -> None:
        for name in names:
            pulls.add_label(self._world, self._pull, name, self._who(by))

    def unlabel(self, *names: str, by: str = "maintainer") -> None:
        for name in names:
            pulls.remove_label(self._world, self._pull, name, self._who(by))

    def retarget(self, base: str, *, by: str | None = None) -> None:
        if self._pull.stack:
            raise Refusal(422, f"#{self.number} is in a stack, which decides its base")
        pulls.retarget(self._world, self._pull, base, self._who(by))

    def edit_title(self, title: str, *, by: str | None = None) -> None:
        old, self._pull.title = self._pull.title, title
        rename = {"rename": {"from": old, "to": title}}
        pulls.record(self._world, self._pull, "renamed", self._who(by), rename)
        self._announce("edited", by, {"changes": {"title": {"from": old}}})

    def edit_body(self, body: str, *, by: str | None = None) -> None:
        old, self._pull.body = self._pull.body, body or None
        self._announce("edited", by, {"changes": {"body": {"from": old or ""}}})

    def mark_ready(self, *, by: str | None = None) -> None:
        self._pull.draft = False
        pulls.record(self._world, self._pull, "ready_for_review", self._who(by))
        self._announce("ready_for_review", by)

    def convert_to_draft(self, *, by: str | None = None) -> None:
        self._pull.draft = True
        pulls.record(self._world, self._pull, "convert_to_draft", self._who(by))
        self._announce("converted_to_draft", by)

    def close(self, *, by: str | None = None) -> None:
        if not self.is_open:
            raise Refusal(422, f"#{self.number} is closed")
        pulls.close(self._world, self._pull, self._who(by))

    def reopen(self, *, by: str | None = None) -> None:
        if self.is_open or self._pull.merged_by:
            raise Refusal(422, f"#{self.number} is open or merged")
        pulls.catch_up(self._pull)
        self._pull.closed_at = None
        pulls.record(self._world, self._pull, "reopened", self._who(by))
        self._announce("reopened", by)

    def merge(self, *, by: str = "maintainer") -> str:
        """Merge it whatever the checks say. Returns the base branch's new tip."""
        world, pull, merger = self._world, self._pull, self._who(by)
        sha = merging.merge_commit(world, pull, self._repo.tip(pull.target), merger)
        merging.land(world, pull, sha, merger)
        return sha

    def enqueue(self, *, by: str = "maintainer") -> MergeGroup:
        """Make its merge group. It stays until `destroy`, unless `use_merge_queue` was called."""
        world, pull, person = self._world, self._pull, self._who(by)
        if self._repo.merge_queue:
            return self._repo.merge_queue.add(pull, person)
        sha = merging.merge_commit(world, pull, self._repo.tip(pull.target), person)
        return MergeGroup(world, pull, sha, person)

    def comment(self, body: str, *, by: str = "maintainer") -> Comment:
        """A login that ends in `[bot]` is a bot."""
        return pulls.add_comment(self._world, self._pull, body, self._who(by))

    def review(
        self,
        body: str | None = None,
        *,
        state: str = "commented",
        commit: str | None = None,
        by: str = "maintainer",
    ) -> None:
        world, pull, reviewer = self._world, self._pull, self._who(by)
        pull.updated_at = world.now()
        details = {
            "action": "submitted",
            "review": issues.review(world, pull, reviewer, body, state, commit or self.head),
            "pull_request": issues.listed_pull(world, pull),
        }
        emit(world, self._repo, "pull_request_review", reviewer, details)
