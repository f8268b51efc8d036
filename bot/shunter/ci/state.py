"""What a lane remembers between passes.

It is stored as JSON: a new field needs a default, and a renamed one keeps its stored `name`.
Each field is written only by the module of `shunter_handlers` under whose name it is listed.
"""

from typing import Literal

from msgspec import Struct, field

from shunter.ci import timing
from shunter.ci.inbox import HeadSeen, Origin
from shunter.durations import MINUTE
from shunter.fleet.fleets import fleet_name
from shunter.fleet.needs import Needs
from shunter.fleet.routing import Question
from shunter.problems import Problem
from shunter.results.checks import digest
from shunter.results.facts import JobRole
from shunter.runners import Choice, Decision, Rollout

MAX_SENDS = 5


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A pull request, a merge group or a pushed commit, as it was last seen."""

    kind: Literal["pull_request", "merge_group", "push"]
    head: str
    branch: str
    base: str
    open: bool = True
    merged: bool = False
    number: int | None = None
    title: str = ""
    url: str = ""
    author: str = ""
    draft: bool = False
    labels: tuple[str, ...] = ()
    fork: bool = False
    head_repository: str = ""  # empty once a fork has been deleted
    head_repository_id: int | None = None
    base_sha: str = ""
    mergeable: bool | None = None
    test_merge: str | None = None
    changed_files: int | None = None
    updated_at: float = 0.0  # GitHub's time
    body: str = ""
    stack_base: str = ""  # for an upper layer of a stack, the branch under the whole stack

    @property
    def is_pull(self) -> bool:
        return self.kind == "pull_request"

    @property
    def source(self) -> str:
        return f"{self.head_repository}:{self.branch}"

    @property
    def fingerprint(self) -> str:
        """A digest of all that affects its verdict. Version 1 stored only the first half."""
        plan = digest(self.head, self.base, self.draft, self.labels)
        return plan + digest(self.title, self.body, self.stack_base)

    @property
    def target(self) -> str:
        """The branch that workflows' filters go by."""
        return self.stack_base or self.base


class Moment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A state that the pull request was seen in, as far as a job's condition can read it."""

    at: float  # GitHub's time
    actions: tuple[tuple[str, str], ...]  # that led to it, each with its label if any
    base: str
    draft: bool = False
    title: str = ""
    labels: tuple[str, ...] = ()
    body: str = ""  # a digest


class PullEvent(Struct, frozen=True, omit_defaults=True):
    """What a dispatch tells its workflow in place of `github.event`."""

    action: str
    label: str = ""
    before: str = ""  # the head that a push replaced
    changes: dict[str, str] = {}  # what an edit changed; for `base`, with the old one
    serial: int = 0  # its place among a head's events


class RunRoles(Struct, frozen=True):
    fingerprint: str  # of the change that they were worked out for
    roles: dict[str, JobRole | None]  # by job name


class WorkflowMatch(Struct, frozen=True, omit_defaults=True):
    """How one workflow of the base branch, or of the config, relates to a change."""

    workflow: str
    name: str = ""
    # `dispatch` and `await` apply by their trigger, `ask` needs a label or a command.
    mode: Literal["dispatch", "await", "ask", "never"] = "never"
    reason: str = ""  # Markdown: why its trigger does not apply
    by_push: bool = False  # the awaited run is the one for the push to the head's branch
    by_event: bool = False  # its filters apply, but only a label or an edit starts it
    for_other_base: bool = False  # GitHub starts it only for other base branches
    obstacle: str = ""  # Markdown: why its run is not going to come
    filtered: bool = False  # its own filters leave the change out, whatever `require` says
    follows_runs: bool = False  # `workflow_run` starts it
    ignored: bool = False  # its file is broken, so that GitHub fails it on every push
    uncounted: str = ""  # how it may test a pull request without counting, unless it is required


class PlanInputs(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is read once for a head, so that later edits restart nothing."""

    at: float
    config: str = ""  # the text in force; empty in watch mode
    usable: bool = True  # False when the config is broken and there is no earlier good one
    matches: tuple[WorkflowMatch, ...] = field(default=(), name="candidates")
    no_tests: bool = False  # the base has workflows, but none that is made for pull requests
    fault: str = ""  # Markdown: why this plan cannot be what the maintainers meant
    expects_more: bool = False  # GitHub may start runs that the plan cannot foresee
    reacts_to: tuple[str, ...] = ()  # the `pull_request` types on which GitHub starts runs
    questions: dict[str, tuple[Question, ...]] = {}  # of routing jobs, by workflow
    rollout: Rollout = field(default_factory=Rollout)
    actor: str = ""
    notes: tuple[str, ...] = ()  # Markdown
    github_changes: tuple[str, ...] = ()  # changed paths under .github/
    to_validate: tuple[str, ...] = ()  # changed paths, if the config or a listed workflow is one
    findings: tuple[Problem, ...] | None = None  # where version 1 stored `HeadTest.findings`


class RunStart(Struct, kw_only=True, omit_defaults=True):
    """A write that starts a run. If its answer was unclear, polling tells whether it acted."""

    sends: int = 0
    sent_at: float | None = None
    polled_at: float = field(default=0.0, name="looked_at")

    @property
    def may_send(self) -> bool:
        """It was never sent, or polling found no run after the whole grace period."""
        return self.sent_at is None or self.polled_at >= self.sent_at + timing.GRACE

    @property
    def next_poll(self) -> float | None:
        if self.sent_at is None or self.may_send:
            return None
        last = max(self.polled_at, self.sent_at)
        pause = timing.backoff(last - self.sent_at, 10.0, 2 * MINUTE)
        return min(last + pause, self.sent_at + timing.GRACE)


class Dispatch(RunStart, kw_only=True, omit_defaults=True):
    """One run that Shunter means to start."""

    workflow: str
    nonce: str
    requested_at: float = field(name="wished_at")
    label_type: str = ""
    table: str = ""
    # Whether another prefix, or another table, would change its inputs.
    takes_prefix: bool = field(default=False, name="uses_fleet")
    takes_table: bool = False
    overrides: dict[str, str] = field(default_factory=dict)  # inputs from a command or handler
    event: PullEvent | None = None  # None is the one that began the test
    labels: tuple[str, ...] | None = None  # as first sent; None if its inputs hold none
    not_before: float = 0.0
    run_id: int | None = None
    stale_starts: int = field(default=0, name="misfires")  # GitHub saw an old branch, or none
    obstacle: str = ""  # Markdown: why it will have no run
    failed_before: tuple[str, ...] = ()
    earlier_attempts: int = 0  # of the runs that retries replaced
    probes: tuple[str, ...] = ()  # the starved labels that it is sent to try

    @property
    def fleet(self) -> str:
        return fleet_name(self.label_type, self.table)

    @property
    def uses_fleet(self) -> bool:
        return self.takes_prefix or self.takes_table

    @property
    def unsent(self) -> bool:
        return self.run_id is None and not self.obstacle and self.may_send


class Rerun(RunStart, kw_only=True, omit_defaults=True):
    """A finished run that is to run again. It is done when a later attempt exists."""

    run_id: int
    attempt: int
    failed_only: bool = True
    parts: tuple[str, ...] = ()  # the platforms and jobs that were named; none for the whole run
    job_id: int | None = None  # the one job to re-run, once the run has ended
    origin: Origin | None = None  # who is told if more than `parts` must run


class Diversion(Struct, frozen=True):
    """Failover put a workflow on another fleet, where it stays for this head."""

    source: str  # the names of fleets
    target: str
    labels: tuple[str, ...]
    cause: Literal["moved", "starved", "recovering"]  # only `moved` had a run to cancel


class UserCancel(Struct, frozen=True):
    """A cancel on request. It stands until a retry, whatever the run's own conclusion."""

    by: str
    run_id: int | None = None
    attempt: int = 1
    automatic: bool = False  # by `cancel_on_failure`, so it ends with the failure


class StageWait(Struct, frozen=True):
    """The workflows under `after` that keep a later one from starting."""

    after: tuple[str, ...]
    failed: bool = False  # otherwise they are under way


class PendingCancel(Struct, kw_only=True, omit_defaults=True):
    attempt: int
    requested_at: float = field(name="wished_at")
    sent_at: float | None = field(default=None, name="asked_at")
    accepted: bool = False
    refusal: str = ""  # GitHub's message


class Poll(Struct, frozen=True):
    """When GitHub was last asked about a run, and about its jobs."""

    at: float = 0.0
    jobs_at: float = 0.0
    reviewer_at: float = 0.0  # when it was last seen waiting for a reviewer
    unlisted_for: str = ""  # see `rules/unlisted.py`


class HeadTest(Struct, kw_only=True, omit_defaults=True):
    """The testing of one head against one base branch."""

    # pull_requests
    head: str
    base: str
    began_at: float
    head_since: float = 0.0  # GitHub's time, by which this commit had become the head
    pushed: bool = False  # it replaced another head
    retargeted: bool = False  # it replaced another base branch
    ready: bool = False  # it has been seen out of draft; going back cancels nothing
    history: tuple[Moment, ...] = ()

    # plan
    inputs: PlanInputs | None = field(default=None, name="basis")

    # validation
    findings: tuple[Problem, ...] | None = None

    # conditions
    roles: dict[int, RunRoles] = field(default_factory=dict)  # by run id
    redispatched: dict[str, str] = field(default_factory=dict)  # for which fingerprint

    # triggers
    began_with: PullEvent | None = None
    events: tuple[PullEvent, ...] = ()  # since then
    handled: dict[str, int] = field(default_factory=dict)  # the last `serial`, by workflow
    # By workflow: a digest of its nonce and the labels, and the jobs that those leave out.
    unwanted_jobs: dict[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)

    # trust
    vetted: tuple[str, ...] | None = None  # the people whom `strangers` was worked out for
    vetted_at: float = 0.0
    strangers: tuple[str, ...] = ()
    approved_by: str | None = None
    released: dict[int, str] = field(default_factory=dict)  # GitHub's refusal, if any, by run id

    # runners
    choices: tuple[Choice, ...] = ()
    choice_pending: bool = False  # dispatches have yet to follow a change of `choices`
    fleets: dict[str, Decision] = field(default_factory=dict)  # by `TrackedRun.key`
    diversions: dict[str, Diversion] = field(default_factory=dict)  # likewise

    # routing
    answered: dict[str, tuple[str, bool]] = field(default_factory=dict)  # fleet, and `chosen`
    rerouted: dict[str, tuple[str, ...]] = field(default_factory=dict)  # fleets taken back

    # run_pools
    needs: dict[str, Needs] = field(default_factory=dict)

    # failover
    routed_probes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in `Dispatch`
    routed: tuple[str, ...] | None = None  # the experiments that the statistics have for it

    # branch
    commit: str | None = None  # the one that the dispatched runs must be on
    base_commit: str | None = None
    merge_wait: Literal["", "computing", "conflict", "stale"] = ""
    merge_computing: bool = False  # at the last poll
    merge_wait_since: float = 0.0
    merge_polled_at: float = field(default=0.0, name="merge_looked_at")
    branch_refusal: str = ""  # GitHub's message

    # dispatch
    requested: dict[str, str] = field(default_factory=dict)  # who asked, by workflow
    requested_inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    dispatches: dict[str, Dispatch] = field(default_factory=dict)  # by workflow

    # runs
    polls: dict[int, Poll] = field(default_factory=dict)  # by run id
    listed_at: float = 0.0  # when the runs on the head were last listed
    disabled: dict[str, bool] = field(default_factory=dict)  # asked of workflows with no run
    skip_marker: str | None = None  # such as `[skip ci]` in the head's message; None until read

    # evidence
    merged_into: dict[int, str] = field(default_factory=dict)  # the base commit, by watched run

    # stages
    stage_waits: dict[str, StageWait] = field(default_factory=dict)  # by workflow
    stages_begun: list[str] = field(default_factory=list)  # dispatched, or asked for by name
    cancelled_for: list[tuple[int, int]] = field(default_factory=list)  # failed runs, and attempts

    # retries
    reruns: dict[str, Rerun] = field(default_factory=dict)  # by `TrackedRun.key`
    refused_retries: dict[str, int] = field(default_factory=dict)  # the attempt, by run id

    # cancels
    user_cancels: dict[str, UserCancel] = field(default_factory=dict, name="halts")  # by run key

    # commands
    commanded_at: float = field(default=0.0, name="stirred_at")  # timeouts count from here

    # checks
    override: tuple[str, str] | None = None  # who, and why
    refreshes: int = 0  # by `/ci status`, each of which has the check written at once
    confirmed: bool = False  # a pass has been checked against GitHub's API
    confirm_after: float = 0.0  # until then, GitHub may be about to start another run
    concluded: str = ""  # the last overall state, for the audit trail

    def __post_init__(self) -> None:
        if self.findings is None and self.inputs is not None:
            self.findings = self.inputs.findings

    def probes_of(self, key: str) -> tuple[str, ...]:
        sent = self.dispatches.get(key)
        return sent.probes if sent else self.routed_probes.get(key, ())

    def expect_runs(self, until: float) -> None:
        """Keep `CI` from passing before then, since another run may be about to start."""
        self.confirmed, self.confirm_after = False, max(until, self.confirm_after)


class PendingCommand(Struct, frozen=True, omit_defaults=True):
    """A command that is answered once it has had its effect on these tracked runs."""

    origin: Origin
    action: Literal["start", "cancel", "release", "why", "status"]
    keys: tuple[str, ...] = ()


class PendingReply(Struct, frozen=True, omit_defaults=True):
    origin: Origin
    outcome: Literal["done", "refused", "noted"]
    text: str = ""  # Markdown


class AuditEntry(Struct, frozen=True, omit_defaults=True):
    """One line of a pull request's history, in plain text."""

    id: str
    at: float
    kind: str  # such as command, approval, dispatch, retry, verdict
    text: str
    actor: str = ""
    head: str = ""


class LaneState(Struct, kw_only=True, omit_defaults=True):
    """One pull request, merge group or pushed commit."""

    version: int = 1
    serial: int = 0  # makes nonces and audit entries unique

    # pull_requests
    change: Change | None = None
    test: HeadTest | None = field(default=None, name="round")
    heads_seen: list[HeadSeen] = field(default_factory=list, name="sightings")
    heads: list[str] = field(default_factory=list)  # all that it is known to have had

    # triggers
    edited_at: float = 0.0  # GitHub's time, by which the title or the body had last changed

    # trust
    approved_text: str = ""  # a digest of the title and the body, as of the last approval

    # runners
    runners: Choice | None = None  # from `/ci runners`

    # branch
    branch_sha: str | None = None  # what our branch is known to hold
    branch_written: bool = False  # whether it may exist

    # dispatch
    superseded: list[Dispatch] = field(default_factory=list, name="abandoned")  # may yet get runs
    ignored_runs: list[int] = field(default_factory=list, name="dismissed")  # ours, never counted

    # cancels
    cancels: dict[int, PendingCancel] = field(default_factory=dict, name="cancellations")

    # checks
    reported_on: list[str] = field(default_factory=list)  # commits that hold a report of ours

    # commands
    applied: list[str] = field(default_factory=list, name="granted")  # ids of recent requests
    commands: list[PendingCommand] = field(default_factory=list, name="receipts")
    replies: list[PendingReply] = field(default_factory=list, name="notices")
