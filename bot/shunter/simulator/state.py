"""What the simulated GitHub knows. Tests may read all of it; they change it by user actions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shunter.simulator.git import Objects
from shunter.simulator.rules import Rules

if TYPE_CHECKING:
    from shunter.simulator.actions.state import Dispatch, Job, Outcome, Rerun, Run, WorkflowFile
    from shunter.simulator.merge_queue import MergeGroup, MergeQueue

Json = dict[str, Any]
HEADS = "refs/heads/"
MAX_COMMENT = 65536


class Refusal(Exception):
    """GitHub says no, to an API call or to a person."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        errors: list[Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.errors = errors
        self.headers = headers or {}


@dataclass(eq=False, slots=True)
class Account:
    id: int
    login: str
    type: str
    # Team slug, then login in lower case, to "active" or "pending".
    teams: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)


@dataclass(eq=False, slots=True)
class Registration:
    """The App, as its settings page shows it."""

    id: int
    slug: str
    name: str
    owner: Account
    bot: Account
    permissions: dict[str, str]
    events: list[str]
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    webhook_url: str = ""
    webhook_content_type: str = "json"
    setup_url: str = ""

    @property
    def client_id(self) -> str:
        return f"Iv23li{self.id:014d}"


@dataclass(eq=False, slots=True)
class Installation:
    id: int
    account: Account
    permissions: dict[str, str]
    events: list[str]
    created_at: float
    suspended_at: float | None = None


@dataclass(frozen=True, slots=True)
class Ruleset:
    id: int
    pattern: str
    rules: tuple[str, ...]
    app_may_bypass: bool


@dataclass(frozen=True, slots=True)
class Reaction:
    id: int
    user: Account
    content: str
    at: float


@dataclass(eq=False, slots=True)
class Comment:
    id: int
    issue: Issue = field(repr=False)
    user: Account
    body: str
    created_at: float
    updated_at: float
    reactions: list[Reaction] = field(default_factory=list)

    @property
    def reacted(self) -> list[str]:
        """The reactions that stand, such as `["eyes", "rocket"]`."""
        return [reaction.content for reaction in self.reactions]


@dataclass(frozen=True, slots=True)
class IssueEvent:
    id: int
    event: str
    actor: Account
    at: float
    details: Json


@dataclass(eq=False, kw_only=True)
class Issue:
    id: int
    repo: Repo = field(repr=False)
    number: int
    title: str
    user: Account
    created_at: float
    updated_at: float
    body: str | None = None
    closed_at: float | None = None
    labels: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list, repr=False)
    events: list[IssueEvent] = field(default_factory=list, repr=False)

    @property
    def state(self) -> str:
        return "open" if self.closed_at is None else "closed"


@dataclass(frozen=True, slots=True)
class TestMerge:
    """The outcome of merging a head into a base. `sha` is None on a conflict."""

    __test__ = False

    head: str
    base_ref: str
    base: str
    sha: str | None
    at: float


@dataclass(eq=False, slots=True)
class Stack:
    id: int
    base_ref: str
    # The open pull requests, from the bottom.
    layers: list[Pull] = field(default_factory=list, repr=False)


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head_repo: Repo = field(repr=False)
    head_ref: str
    head_sha: str
    base_ref: str
    # The base's tip when the pull request last changed. It does not follow the branch.
    base_sha: str
    draft: bool = False
    merged_by: Account | None = None
    merge_commit_sha: str | None = None
    mergeable: bool | None = None
    test_merge: TestMerge | None = None
    merge_ready_at: float | None = None
    retargeted_at: float = 0.0
    stack: Stack | None = None
    merge_groups: list[MergeGroup] = field(default_factory=list, repr=False)

    @property
    def target(self) -> str:
        """The branch that it ends up in, and that filters go by."""
        return self.stack.base_ref if self.stack else self.base_ref

    @property
    def layers(self) -> list[Pull]:
        """The layers below it in its stack, then itself."""
        return self.stack.layers[: self.stack.layers.index(self) + 1] if self.stack else [self]

    @property
    def from_fork(self) -> bool:
        return self.head_repo is not self.repo


@dataclass(eq=False, slots=True, kw_only=True)
class CheckRun:
    """A check run of the App. Those of Actions are its jobs."""

    id: int
    suite_id: int
    name: str
    head_sha: str = field(repr=False)
    status: str = "queued"
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = field(default=None, repr=False)
    external_id: str = field(default="", repr=False)
    details_url: str | None = field(default=None, repr=False)
    actions: tuple[Json, ...] = field(default=(), repr=False)
    annotations: tuple[Json, ...] = field(default=(), repr=False)
    started_at: float = field(repr=False)
    completed_at: float | None = field(default=None, repr=False)
    written_at: float = field(repr=False)

    @property
    def state(self) -> str:
        """The conclusion, or the status until there is one."""
        return self.conclusion or self.status

    @property
    def buttons(self) -> list[str]:
        """The labels of the buttons that a person sees. They show once the check is completed."""
        return [action["label"] for action in self.actions if self.status == "completed"]


@dataclass(frozen=True, slots=True)
class Variable:
    value: str
    created_at: float
    updated_at: float


@dataclass(frozen=True, slots=True)
class RefWrite:
    """A ref was created (`before` is None), moved, or deleted (`after` is None)."""

    ref: str
    before: str | None
    after: str | None
    by: str
    at: float


@dataclass(eq=False, repr=False, kw_only=True)
class Repo:
    id: int
    owner: Account
    name: str
    private: bool
    default_branch: str
    created_at: float
    updated_at: float
    git: Objects
    parent: Repo | None = None
    installation: Installation | None = None
    # Logins in lower case.
    roles: dict[str, str] = field(default_factory=dict)

    refs: dict[str, str] = field(default_factory=dict)
    ref_writes: list[RefWrite] = field(default_factory=list)
    last_ref_write: dict[str, RefWrite] = field(default_factory=dict)
    rulesets: list[Ruleset] = field(default_factory=list)

    issues: dict[int, Issue] = field(default_factory=dict)
    comments: dict[int, Comment] = field(default_factory=dict)

    checks: dict[int, CheckRun] = field(default_factory=dict)
    checks_by_sha: dict[str, list[CheckRun]] = field(default_factory=dict)
    check_writes: list[CheckRun] = field(default_factory=list)
    suites: dict[str, int] = field(default_factory=dict)

    workflows: dict[str, WorkflowFile] = field(default_factory=dict)
    required_workflows: list[WorkflowFile] = field(default_factory=list)
    runs: dict[int, Run] = field(default_factory=dict)
    jobs: dict[int, Job] = field(default_factory=dict)
    dispatches: list[Dispatch] = field(default_factory=list)
    reruns: list[Rerun] = field(default_factory=list)
    concurrency_groups: dict[str, list[Run]] = field(default_factory=dict)
    job_groups: dict[str, dict[Job, Callable[[], None]]] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    outcomes: Rules[Job, Outcome] = field(default_factory=lambda: Rules(newest_first=True))
    durations: Rules[Job, float] = field(default_factory=lambda: Rules(newest_first=True))
    startup_failures: Rules[Run, str] = field(default_factory=Rules)
    protected_environments: set[str] = field(default_factory=set)
    # Events and logins that an Actions policy bars.
    barred: set[str] = field(default_factory=set)
    hold_fork_runs: bool = False
    # Logins, in lower case, whose events start runs only once a person approves.
    held_logins: set[str] = field(default_factory=lambda: {"copilot", "copilot-swe-agent[bot]"})
    merge_queue: MergeQueue | None = None
    # The text that calls of `_runner-determinator.yml` read.
    rollout: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def pulls(self) -> list[Pull]:
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    def tip(self, branch: str) -> str:
        try:
            return self.refs[HEADS + branch]
        except KeyError:
            raise Refusal(404, f"Branch not found: {branch}") from None

    def resolve(self, name: str) -> str | None:
        """The commit that a SHA, a branch, a tag or a ref stands for."""
        if name in self.git.commits:
            return name
        for prefix in ("", "refs/", "refs/tags/", HEADS):
            if prefix + name in self.refs:
                return self.refs[prefix + name]
        if len(name) >= 7:
            found = [sha for sha in self.git.commits if sha.startswith(name)]
            if len(found) == 1:
                return found[0]
        return None

    def __repr__(self) -> str:
        return f"<Repo {self.full_name}>"
