"""What people do in a repository, and what they see there."""

from collections.abc import Iterable, Mapping

from shunter.simulator import installations, merging, pulls, refs, rulesets
from shunter.simulator.actions_tab import ActionsTab
from shunter.simulator.commit_page import Commit
from shunter.simulator.edits import make_commit
from shunter.simulator.events import emit
from shunter.simulator.git import Files
from shunter.simulator.merge_queue import MergeQueue
from shunter.simulator.payloads import basics
from shunter.simulator.pull_request import PullRequest
from shunter.simulator.state import (
    HEADS,
    CheckRun,
    Comment,
    Installation,
    Issue,
    Json,
    Pull,
    Refusal,
    RefWrite,
    Repo,
    Ruleset,
)


class Repository(ActionsTab):
    """`admin` and `maintainer` have those roles from the start. Any other login has none."""

    def __repr__(self) -> str:
        return f"<Repository {self.full_name}>"

    @property
    def id(self) -> int:
        return self._repo.id

    @property
    def full_name(self) -> str:
        return self._repo.full_name

    @property
    def installation(self) -> Installation:
        if self._repo.installation is None:
            raise LookupError(f"The App is not installed on {self.full_name}")
        return self._repo.installation

    @property
    def branches(self) -> dict[str, str]:
        listed = self._repo.refs.items()
        return {ref.removeprefix(HEADS): sha for ref, sha in listed if ref.startswith(HEADS)}

    @property
    def ref_writes(self) -> list[RefWrite]:
        """The App's writes to refs, in order."""
        return [write for write in self._repo.ref_writes if write.by == self._world.app.bot.login]

    @property
    def check_writes(self) -> list[CheckRun]:
        """Each check, on whatever commit, as it stood after each write."""
        return list(self._repo.check_writes)

    @property
    def pull_requests(self) -> list[PullRequest]:
        return [PullRequest(self._world, pull) for pull in self._repo.pulls]

    def at(self, ref: str) -> Commit:
        """The commit that a SHA or a branch names now, with its checks."""
        return Commit(self._world, self._repo, self._resolve(ref))

    def _resolve(self, ref: str | None) -> str:
        sha = self._repo.resolve(ref or self._repo.default_branch)
        if sha is None:
            raise Refusal(404, f"No commit found for the ref {ref}")
        return sha

    # People and settings

    def set_role(self, login: str, role: str | None) -> None:
        """`read`, `triage`, `write`, `maintain`, `admin`, a custom role, or None for none."""
        key = self._world.account(login).login.lower()
        if role is None:
            self._repo.roles.pop(key, None)
        else:
            self._repo.roles[key] = role

    def add_ruleset(self, pattern: str, *rules: str, app_may_bypass: bool = False) -> None:
        if unknown := set(rules) - rulesets.MESSAGES.keys():
            raise ValueError(f"Unknown rules {sorted(unknown)}. Use {list(rulesets.MESSAGES)}.")
        ruleset = Ruleset(self._world.small_id(), pattern, rules or ("creation",), app_may_bypass)
        self._repo.rulesets.append(ruleset)

    def clear_rulesets(self) -> None:
        self._repo.rulesets.clear()

    def use_merge_queue(self, *required: str, timeout: float = 6 * 3600) -> None:
        """Merge each group whose required checks pass, by default `CI`, and eject the others."""
        self._repo.merge_queue = MergeQueue(self._world, required or ("CI",), timeout)

    def rename(self, name: str, *, by: str = "admin") -> None:
        repo = self._repo
        self._world.claim_name(repo, f"{repo.owner.login}/{name}")
        old, repo.name = repo.name, name
        self._announce("renamed", {"repository": {"name": {"from": old}}}, by)

    def transfer(self, owner: str, *, installed: bool = True, by: str = "admin") -> None:
        """The old owner's installation loses it. If `installed`, the new owner's gains it."""
        world, repo = self._world, self._repo
        old, new = repo.owner, world.account(owner, organization=True)
        world.claim_name(repo, f"{new.login}/{repo.name}")
        installations.remove_repository(world, repo)
        repo.owner = new
        if installed:
            self.install()
        previous = {"organization": basics.organization(world, old)}
        self._announce("transferred", {"owner": {"from": previous}}, by)

    def set_default_branch(self, branch: str, *, by: str = "admin") -> None:
        self._repo.tip(branch)
        old, self._repo.default_branch = self._repo.default_branch, branch
        self._announce("edited", {"default_branch": {"from": old}}, by)

    def _announce(self, action: str, changes: Json, by: str) -> None:
        self._repo.updated_at = self._world.now()
        details = {"action": action, "changes": changes}
        emit(self._world, self._repo, "repository", self._world.account(by), details)

    def install(self) -> None:
        installations.install(self._world, self._repo.owner, [self._repo])

    def deselect(self) -> None:
        """Take this one repository out of its installation."""
        installations.remove_repository(self._world, self._repo)

    def uninstall(self) -> None:
        """Remove the App from the owner's account, and so from all of its repositories."""
        installations.uninstall(self._world, self.installation)

    def suspend(self) -> None:
        installations.set_suspended(self._world, self.installation, True)

    def unsuspend(self) -> None:
        installations.set_suspended(self._world, self.installation, False)

    # Branches

    def commit(
        self,
        files: Files | None = None,
        *,
        changed: Iterable[str] | None = None,
        branch: str | None = None,
        message: str = "Update",
        by: str = "maintainer",
    ) -> str:
        """Push a commit. A branch that does not exist starts from the default branch."""
        world, repo = self._world, self._repo
        ref = HEADS + (branch or repo.default_branch)
        parent = repo.refs.get(ref) or self._resolve(None)
        sha = make_commit(world, repo, parent, files=files, changed=changed, message=message, by=by)
        refs.write_ref(world, repo, ref, sha, world.account(by))
        return sha

    def create_branch(self, name: str, at: str | None = None, *, by: str = "maintainer") -> None:
        """Or force-push it, if it exists."""
        self._write(HEADS + name, self._resolve(at), by)

    def create_tag(self, name: str, at: str | None = None, *, by: str = "maintainer") -> None:
        self._write(f"refs/tags/{name}", self._resolve(at), by)

    def delete_branch(self, name: str, *, by: str = "maintainer") -> None:
        self._write(HEADS + name, None, by)

    def _write(self, ref: str, sha: str | None, by: str) -> None:
        refs.write_ref(self._world, self._repo, ref, sha, self._world.account(by))

    # Pull requests and issues

    def open_pull_request(
        self,
        files: Files | None = None,
        *,
        changed: Iterable[str] | None = None,
        renamed: Mapping[str, str] | None = None,
        author: str | None = None,
        fork: bool | str = False,
        branch: str | None = None,
        base: str | None = None,
        labels: Iterable[str] = (),
        title: str = "Add a feature",
        message: str | None = None,
        draft: bool = False,
        number: int | None = None,
        head: str | None = None,
        body: str | None = None,
    ) -> PullRequest:
        """Push a branch and open a pull request for it.

        `fork` is True for the author's fork, or the login of its owner. Without it, a person who
        has no role gets write access, since they could not have pushed otherwise. `head` is an
        existing commit to use, such as the head of another pull request.
        """
        world, repo = self._world, self._repo
        user = world.account(author or ("contributor" if fork else "author"))
        number = self._claim_number(number)
        source = self._fork(user.login if fork is True else fork) if fork else repo
        if not fork and user.type == "User":
            repo.roles.setdefault(user.login.lower(), "write")
        base, branch = base or repo.default_branch, branch or f"feature-{number}"
        if source is repo and branch == base:
            raise Refusal(422, f"No commits between {base} and {branch}")
        sha = head or make_commit(
            world,
            repo,
            repo.tip(base),
            files=files,
            changed=changed,
            renamed=renamed,
            message=message or title,
            by=user.login,
            default_change=f"src/feature_{number}.py",
        )
        refs.write_ref(world, source, HEADS + branch, sha, user)
        pull = repo.issues[number] = Pull(
            id=world.new_id(),
            repo=repo,
            number=number,
            title=title,
            body=body,
            user=user,
            created_at=world.now(),
            updated_at=world.now(),
            labels=[labels] if isinstance(labels, str) else list(labels),
            head_repo=source,
            head_ref=branch,
            head_sha=sha,
            base_ref=base,
            base_sha=repo.tip(base),
            draft=draft,
        )
        pulls.catch_up(pull)
        pulls.announce(world, pull, "opened", user)
        # Each label that it opens with also gets an event of its own.
        labeler = user if user.login.lower() in repo.roles else world.account("maintainer")
        for name in pull.labels:
            pulls.announce_label(world, pull, "labeled", name, labeler)
        return PullRequest(world, pull)

    def stack(self, *layers: PullRequest, by: str | None = None) -> None:
        """Join pull requests, bottom first. Each was opened with the branch below as its base."""
        known = {pull.number: pull for pull in self._repo.pulls}
        person = self._world.account(by or layers[0].author)
        merging.stack(self._world, [known[layer.number] for layer in layers], person)

    def _claim_number(self, number: int | None) -> int:
        repo = self._repo
        if number is None:
            number = max((pull.number for pull in repo.pulls), default=0) + 1
            while number in repo.issues:
                number += 1
        elif number in repo.issues:
            raise Refusal(422, f"#{number} exists already")
        return number

    def _fork(self, login: str) -> Repo:
        world, repo = self._world, self._repo
        owner, name = world.account(login), repo.name
        while taken := world.repos.get(f"{owner.login}/{name}".lower()):
            if taken.parent is repo:
                return taken
            name += "-1"
        return world.add_repo(
            owner, name, default_branch=repo.default_branch, private=repo.private, parent=repo
        )

    def open_rollout_issue(self, text: str, *, number: int | None = None) -> Comment:
        """An issue whose first comment is `text`, as if it had always been there."""
        world, repo = self._world, self._repo
        number, user, now = self._claim_number(number), world.account("maintainer"), world.now()
        issue = repo.issues[number] = Issue(
            id=world.new_id(),
            repo=repo,
            number=number,
            title="Runner experiments",
            body="The first comment holds the rollout.",
            user=user,
            created_at=now,
            updated_at=now,
        )
        return pulls.store_comment(world, issue, text, user)

    def set_determinator_rollout(self, text: str) -> None:
        """The rollout that this repository's calls of `_runner-determinator.yml` answer from."""
        self._repo.rollout = text

    def edit_comment(self, comment: Comment, body: str, *, by: str | None = None) -> None:
        editor = self._world.account(by) if by else comment.user
        pulls.edit_comment(self._world, comment, body, editor)

    def delete_comment(self, comment: Comment) -> None:
        pulls.delete_comment(self._world, comment, comment.user)
