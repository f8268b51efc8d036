"""One made-up repository and pull request, and what its conditions mean, said without the bot."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Literal

MAIN, RELEASE = "main", "release"
FULL, QUICK, EXTRA, UNRELATED = LABELS = ("full", "quick", "ciflow/extra", "bug")
DEFAULT_TYPES = ("opened", "synchronize", "reopened")

Verb = Literal[
    "push",
    "push docs",
    "push [skip ci]",
    "toggle label",
    "toggle draft",
    "toggle WIP",
    "reword title",
    "close and reopen",
    "re-run all",
    "re-run failed",
    "cancel",
    "/ci retry",
    "/ci approve",
]


@dataclass(frozen=True, slots=True)
class Context:
    """What a job's `if` can see. The defaults are those of a `push`."""

    event: str = "push"
    action: str = ""
    label: str = ""
    draft: bool = False
    title: str = ""
    labels: frozenset[str] = frozenset()
    fork: bool = False


class Condition(Enum):
    """`PR` stands for the pull request's JSON."""

    NONE = ""
    NOT_DRAFT = "!PR.draft"
    NOT_WIP = "!contains(PR.title, 'WIP')"
    HAS_LABEL = f"contains(PR.labels.*.name, '{FULL}')"
    LACKS_LABEL = f"!contains(PR.labels.*.name, '{QUICK}')"
    NOT_FORK = "!PR.head.repo.fork"
    NOT_PUSH = "github.event_name != 'push'"
    DEPENDABOT = "github.actor == 'dependabot[bot]'"
    NOT_ANY_LABEL = f"github.event.action != 'labeled' || github.event.label.name == '{FULL}'"
    SUMMARY = "always()"

    def holds(self, context: Context) -> bool:
        return {
            Condition.NOT_DRAFT: not context.draft,
            Condition.NOT_WIP: "WIP" not in context.title,
            Condition.HAS_LABEL: FULL in context.labels,
            Condition.LACKS_LABEL: QUICK not in context.labels,
            Condition.NOT_FORK: not context.fork,
            Condition.NOT_PUSH: context.event != "push",
            Condition.DEPENDABOT: False,
            Condition.NOT_ANY_LABEL: context.action != "labeled" or context.label == FULL,
        }.get(self, True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    name: str
    needs: tuple[str, ...] = ()
    condition: Condition = Condition.NONE
    continue_on_error: bool = False
    optional: bool = False  # listed under `failures.optional`
    matrix: bool = False  # of two legs, with `fail-fast`
    seconds: int = 30
    # A matrix fails in its first leg. Runs are counted per commit.
    fails: Literal["", "always", "first attempt", "first run", "later runs", "first commit"] = ""
    # Whether it fails on trunk too. A `generic` error is only an exit code, on both sides.
    on_trunk: Literal["", "same error", "other error", "generic error"] = ""

    @property
    def keys(self) -> tuple[str, ...]:
        return (f"{self.name}[0]", f"{self.name}[1]") if self.matrix else (self.name,)

    @property
    def may_fail(self) -> bool:
        return self.continue_on_error or self.optional


@dataclass(frozen=True, slots=True, kw_only=True)
class Workflow:
    """For a dispatched one, `types`, `paths` and `main_only` are in Shunter's config."""

    file: str
    jobs: tuple[Job, ...]
    dispatched: bool = False
    types: tuple[str, ...] = DEFAULT_TYPES  # none: no `pull_request` trigger
    paths: Literal["", "src", "not docs"] = ""
    main_only: bool = False
    on_label: bool = False
    on_target: bool = False
    required: bool = False  # listed under `require`
    push: Literal["", "main", "any"] = ""
    # A `twin` group holds the `push` run and the `pull_request` run of a branch.
    concurrency: Literal["", "wait", "cancel", "twin"] = ""
    after: tuple[str, ...] = ()  # only for a dispatched one
    cancels_others: bool = False  # listed under `cancel_on_failure`

    def applies(self, base: str, folders: frozenset[str], labels: frozenset[str]) -> bool:
        """Whether each new commit of such a pull request is to start it."""
        paths = {"": True, "src": "src" in folders, "not docs": folders != {"docs"}}[self.paths]
        filters = paths and (base == MAIN or not self.main_only)
        return ("opened" in self.types and filters) or (self.on_label and EXTRA in labels)

    def would_run(self, context: Context) -> Iterator[Job]:
        """The jobs that run if none fails."""
        running: set[str] = set()
        for job in self.jobs:
            ready = running.issuperset(job.needs) or job.condition is Condition.SUMMARY
            if ready and job.condition.holds(context):
                running.add(job.name)
                yield job


@dataclass(frozen=True, slots=True)
class Act:
    """`after` is in seconds, or None to wait until all is at rest."""

    after: int | None
    verb: Verb
    label: str = ""
    pick: int = 0  # which run, counted from the newest that the verb fits


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    workflows: tuple[Workflow, ...]
    acts: tuple[Act, ...] = ()
    allow_base: bool = False
    base: str = MAIN
    folder: str = "src"
    origin: Literal["branch", "own fork", "stranger", "held stranger"] = "branch"
    draft: bool = False
    wip: bool = False
    labels: tuple[str, ...] = ()
