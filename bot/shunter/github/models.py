"""The parts of GitHub's JSON that Shunter reads. Unknown fields are ignored."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

from msgspec import Struct, field
from msgspec.structs import force_setattr

T = TypeVar("T")

# A field that GitHub may send as null. `__post_init__` replaces that, so readers never see None.
if TYPE_CHECKING:
    OrNull = Annotated[T, ""]
else:
    OrNull = T | None


class Model(Struct, frozen=True, kw_only=True):
    def _replace_nulls(self, **defaults: object) -> None:
        for name, default in defaults.items():
            if getattr(self, name) is None:
                force_setattr(self, name, default)


class User(Model, frozen=True):
    login: str = ""
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class Repository(Model, frozen=True):
    id: int
    full_name: str = ""
    owner: OrNull[User] = User()
    default_branch: str = ""
    fork: bool = False
    archived: bool = False

    def __post_init__(self) -> None:
        if self.owner is None:
            self._replace_nulls(owner=User(self.full_name.partition("/")[0]))


class Installation(Model, frozen=True):
    id: int
    account: User | None = None
    suspended_at: str | None = None


class Label(Model, frozen=True):
    name: str


class Branch(Model, frozen=True):
    """One side of a pull request. `repo` is None once a fork has been deleted."""

    ref: str
    sha: str
    repo: Repository | None = None


class Stack(Model, frozen=True):
    """`base` is the branch that the whole stack merges into. `position` is 1 at the bottom."""

    base: Branch
    size: int | None = None
    position: int | None = None


class PullRequest(Model, frozen=True):
    number: int
    state: str
    head: Branch
    base: Branch
    created_at: datetime
    updated_at: datetime
    title: str = ""
    html_url: str = ""
    user: User | None = None
    draft: bool = False
    labels: OrNull[tuple[Label, ...]] = ()
    merged: OrNull[bool] = False
    mergeable: bool | None = None
    merge_commit_sha: str | None = None
    changed_files: int | None = None
    body: OrNull[str] = ""
    stack: Stack | None = None

    def __post_init__(self) -> None:
        self._replace_nulls(labels=(), merged=False, body="")

    @property
    def target(self) -> Branch:
        """The branch that workflows' filters go by: the stack's base, or else its own."""
        return self.stack.base if self.stack else self.base

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def from_fork(self) -> bool:
        head, base = self.head.repo, self.base.repo
        return head is None or base is None or head.id != base.id


class Issue(Model, frozen=True):
    number: int
    state: str = "open"
    user: User | None = None
    pull_request: dict[str, object] | None = None


class Comment(Model, frozen=True):
    id: int
    created_at: datetime
    body: str | None = None
    user: User | None = None
    html_url: str = ""


class Review(Model, frozen=True):
    id: int
    body: str | None = None
    user: User | None = None
    submitted_at: datetime | None = None
    commit_id: str | None = None


class GitObject(Model, frozen=True):
    sha: str


class Commit(Model, frozen=True):
    sha: str
    tree: GitObject
    parents: tuple[GitObject, ...]
    message: str = ""


class Ref(Model, frozen=True):
    ref: str
    object: GitObject


class DirectoryEntry(Model, frozen=True):
    path: str
    name: str
    sha: str
    type: str
    size: int = 0


class ChangedFile(Model, frozen=True):
    filename: str
    status: str = "modified"
    previous_filename: str | None = None


class Comparison(Model, frozen=True):
    status: str
    files: tuple[ChangedFile, ...] = ()


class CommitAuthor(Model, frozen=True):
    name: str | None = None


class HeadCommit(Model, frozen=True):
    message: str = ""
    author: CommitAuthor | None = None


class RunPullRequest(Model, frozen=True):
    """A pull request that has a run's head now, which need not be the one that started it."""

    number: int
    base: Branch


class WorkflowRun(Model, frozen=True):
    id: int
    head_sha: str
    event: str
    created_at: datetime
    updated_at: datetime
    path: str = ""
    name: str | None = None
    display_title: str = ""
    head_branch: str | None = None
    status: str | None = None
    conclusion: str | None = None
    run_attempt: int = 1
    html_url: str = ""
    actor: User | None = None
    head_commit: HeadCommit | None = None
    head_repository: Repository | None = None
    workflow_id: int = 0
    workflow_url: str = ""
    triggering_actor: User | None = None
    run_started_at: datetime | None = None
    pull_requests: OrNull[tuple[OrNull[RunPullRequest], ...]] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "pull_requests", tuple(filter(None, self.pull_requests or ())))

    @property
    def required_by_ruleset(self) -> bool:
        """If so, `path` names a file of another repository."""
        return "/actions/required_workflows/" in self.workflow_url


class Step(Model, frozen=True):
    name: str
    number: int = 0
    status: str = ""
    conclusion: str | None = None


class WorkflowJob(Model, frozen=True):
    id: int
    run_id: int
    name: str
    head_sha: str
    status: str
    run_attempt: int = 1
    conclusion: str | None = None
    head_branch: str | None = None
    html_url: str | None = None
    check_run_url: str = ""
    labels: OrNull[tuple[str, ...]] = ()
    runner_name: str | None = None
    runner_group_name: str | None = None
    created_at: datetime | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    steps: OrNull[tuple[Step, ...]] = ()

    def __post_init__(self) -> None:
        self._replace_nulls(labels=(), steps=())


class AppIdentity(Model, frozen=True):
    id: int | None = None
    client_id: str | None = None


class CheckRun(Model, frozen=True):
    id: int
    name: str
    head_sha: str
    status: str = "queued"
    conclusion: str | None = None
    external_id: str | None = None
    app: AppIdentity | None = None


class CheckSuite(Model, frozen=True):
    id: int
    head_sha: str
    app: AppIdentity | None = None


class Annotation(Model, frozen=True):
    annotation_level: str | None = None
    message: str | None = None
    title: str | None = None
    path: str | None = None
    start_line: int | None = None


class MergeGroup(Model, frozen=True):
    head_sha: str
    head_ref: str
    base_sha: str
    base_ref: str


class Permission(Model, frozen=True):
    permission: str
    role_name: str = ""


class Membership(Model, frozen=True):
    state: str


class WorkflowState(Model, frozen=True):
    state: str


class Variable(Model, frozen=True):
    value: str


class DispatchedRun(Model, frozen=True):
    run_id: int = field(name="workflow_run_id")
