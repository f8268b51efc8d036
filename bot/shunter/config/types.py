"""The shape of `.github/shunter.yml`, after parsing. Durations are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Literal

from shunter import globs
from shunter.joblogs import Kind, LogRule
from shunter.runners import Naming, Rollout, Table
from shunter.workflows import Filters

CONFIG_PATH = ".github/shunter.yml"

# `author` adds the pull request's author to those with write access.
Role = Literal["anyone", "author", "triage", "write", "maintain", "admin"]
ExcusableFailure = Literal["base", "infrastructure", "unstable"]


@dataclass(frozen=True, slots=True)
class Triggers:
    """When a listed workflow applies. With none set, only `/ci run` starts it."""

    pull_request: Filters | None = None
    merge_group: Filters | None = None
    label: tuple[str, ...] = ()  # fnmatch patterns


@dataclass(frozen=True, slots=True)
class WorkflowConfig:
    on: Triggers = field(default_factory=Triggers)
    # Templates over the `ci` context: see `shunter.config.inputs`.
    inputs: Mapping[str, str] = field(default_factory=dict)
    command_inputs: tuple[str, ...] = ()  # what `/ci run name=value` may set
    eligible_experiments: tuple[str, ...] = ()
    opt_out_experiments: tuple[str, ...] = ()
    drafts: bool | None = None  # None follows the top-level `drafts`
    after: tuple[str, ...] = ()  # workflow file names that must pass before it is dispatched


@dataclass(frozen=True, slots=True)
class IssueRef:
    repository: str  # OWNER/NAME, or empty for the repository that holds the config
    number: int


@dataclass(frozen=True, slots=True)
class FailoverConfig:
    queued_over: float
    fallback: str | None = None  # a prefix, or a key of `fleets`; None is the default prefix
    moves_per_minute: int = 10
    probe_percent: float = 5.0
    recovery: float = 30 * 60.0  # how long traffic takes to return in full


@dataclass(frozen=True, slots=True)
class RunnersConfig:
    rollout: IssueRef | None = None
    inline: Rollout = field(default_factory=Rollout)  # the keys `experiments` and `users`
    # Label to choice: `exp`, `-exp`, several of them with commas, or `none`.
    labels: Mapping[str, str] = field(default_factory=dict)
    # The keys `fleet`, `canary_fleet`, `separator`, `default_prefix`, `exception_branches`.
    naming: Naming = field(default_factory=Naming)
    canary: bool = False
    failover: FailoverConfig | None = None
    variable: str | None = None  # the Actions variable that holds trunk's prefix
    fleets: Mapping[str, Table] = field(default_factory=dict)  # by experiment
    prices: Mapping[str, float] = field(default_factory=dict)  # of a minute, by label pattern


@dataclass(frozen=True, slots=True)
class TrustConfig:
    users: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()  # SLUG in the repository's organisation, or ORG/SLUG


@dataclass(frozen=True, slots=True)
class CommandsConfig:
    roles: Mapping[str, Role] = field(default_factory=dict)  # by command name
    aliases: Mapping[str, str] = field(default_factory=dict)  # `/retest` to `retry`


@dataclass(frozen=True, slots=True)
class RetryRule:
    """fnmatch patterns, all of which must match a failed job."""

    workflow: str = "*"
    job: str = "*"
    step: str = "*"
    error: str = "*"  # on a line of the excerpt, or an annotation
    kind: Kind | None = None


@dataclass(frozen=True, slots=True)
class RetryConfig:
    rules: tuple[RetryRule, ...] = ()
    max_attempts: int = 2  # the first one included
    max_failed_jobs: int = 5


@dataclass(frozen=True, slots=True)
class FailuresConfig:
    unstable: tuple[str, ...] = ()  # fnmatch patterns on job names
    allow: tuple[ExcusableFailure, ...] = ()
    rules: tuple[LogRule, ...] = ()
    optional: tuple[str, ...] = ()  # fnmatch patterns on the names of jobs that never block


@dataclass(frozen=True, slots=True)
class WatchConfig:
    ignore: tuple[str, ...] = ()  # fnmatch patterns on workflow file names


@dataclass(frozen=True, slots=True)
class Config:
    """The defaults are watch mode."""

    workflows: Mapping[str, WorkflowConfig] = field(default_factory=dict)  # by file name
    runners: RunnersConfig = field(default_factory=RunnersConfig)
    # Platform to fnmatch patterns on job names and runner labels; the first match wins.
    platforms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    trust: TrustConfig = field(default_factory=TrustConfig)
    commands: CommandsConfig = field(default_factory=CommandsConfig)
    retry: RetryConfig = field(default_factory=RetryConfig)
    failures: FailuresConfig = field(default_factory=FailuresConfig)
    watch: WatchConfig = field(default_factory=WatchConfig)
    test: Literal["merge", "head"] = "merge"
    drafts: bool = True
    debounce: float = 5.0  # how long a new push must stand before it runs
    timeout: float = 26 * 3600.0  # silence after which work counts as stuck
    require: tuple[str, ...] = ()  # workflow file names that must pass, whatever starts them
    cancel_on_failure: tuple[str, ...] = ()  # file names whose failure cancels the other runs

    @property
    def in_stage_order(self) -> list[str]:
        """Workflows, each behind those that it is `after`. Raises `graphlib.CycleError`."""
        earlier = {name: each.after for name, each in self.workflows.items()}
        return list(TopologicalSorter(earlier).static_order())

    def ignores(self, workflow: str) -> bool:
        """Whether `watch.ignore` leaves that file out. `require` outranks it."""
        ignored = any(globs.matches(pattern, workflow) for pattern in self.watch.ignore)
        return ignored and workflow not in self.require
