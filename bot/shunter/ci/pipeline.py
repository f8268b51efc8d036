"""The pass: it compares what should run with what has run, and makes up the difference.

Webhooks and timers only wake it, so an event that is late, doubled or lost changes the timing
and not the result. The steps are in `shunter_handlers/__init__.py`.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from msgspec.json import encode

from shunter.ci import configs
from shunter.ci.fleet_storage import FleetStorage
from shunter.ci.inbox import HeadSeen, Item, Origin, needs_runs
from shunter.ci.rules import gate, trust
from shunter.ci.rules.fleets import known_prefixes
from shunter.ci.rules.plan import Plan, make_plan
from shunter.ci.rules.routing import Route, routes_of
from shunter.ci.rules.tracking import track_runs
from shunter.ci.state import AuditEntry, Change, HeadTest, LaneState, PendingCommand, PendingReply
from shunter.ci.storage import Storage
from shunter.config import Config
from shunter.fleet.fleets import Fleet
from shunter.fleet.health import Health
from shunter.github import GitHubError, RateLimited
from shunter.lanes import BRANCH_PREFIX, Lane, pull_branch
from shunter.problems import Problem
from shunter.results.facts import RunFacts
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import Verdict, judge
from shunter.runners import Table
from shunter.store import StoreError

if TYPE_CHECKING:
    from shunter.context import Context

Step = Callable[["Pass"], Awaitable[None]]
# What a step can ask to have read from GitHub in this very pass: the pull request, the inputs of
# its plan, the access of its people, the list of runs on its head, the runs that have ended and
# may have been run again, or each of its runs.
Reading = Literal["change", "plan", "trust", "head", "reruns", "runs"]


class _StartOver(BaseException):
    """Not an `Exception`, so that no step's error handling swallows it."""


class Pass:
    """One pull request, merge group or push, as the steps of one pass see it."""

    def __init__(self, ctx: Context, state: LaneState, inbox: list[Item]) -> None:
        self.ctx = ctx
        self.now = ctx.clock.now()
        self.storage = Storage(ctx.store, ctx.repository.id)
        self.fleet_storage = FleetStorage(ctx.store, ctx.repository.id)
        self.state = state
        self.inbox = inbox  # a step removes what it has dealt with
        # The newest good config rules people and verdicts. The plan has its own, fixed per head.
        self.config = Config()
        self.config_problems: tuple[Problem, ...] = ()
        self.health = Health()
        self.facts = RunFacts()
        self.required: set[Reading] = {"change"} if inbox else set()
        if any(map(needs_runs, inbox)):
            self.required.add("runs")
        self.fresh: set[Reading] = set()
        self.runs_read: set[int] = set()  # by their id, in this pass
        self.errors: list[Exception] = []
        self.failed = False  # a step of `observe` or `decide` raised
        self.next_pass: float | None = None
        self._audit: list[AuditEntry] = []
        self._loaded_for: tuple[Lane, ...] = ()
        self._tracked: tuple[object, list[TrackedRun]] | None = None
        self._judged: tuple[object, Verdict] | None = None

    # Questions, which change nothing

    @property
    def testing(self) -> bool:
        """Whether a head is under test. Without one, there is no `change` or `test` to ask for."""
        return self.state.test is not None

    @property
    def change(self) -> Change:
        assert self.state.change is not None
        return self.state.change

    @property
    def test(self) -> HeadTest:
        assert self.state.test is not None
        return self.state.test

    @property
    def ref(self) -> str:
        """The branch that runs are dispatched on."""
        return pull_branch(self.change.number or 0) if self.change.is_pull else self.change.branch

    @property
    def head_seen(self) -> HeadSeen | None:
        """The webhook that announced the current head, if one arrived."""
        seen = reversed(self.state.heads_seen)
        return next((each for each in seen if each.sha == self.change.head), None)

    @property
    def planned_config(self) -> Config:
        return configs.config_from(self.test.inputs.config if self.test.inputs else "")

    @property
    def plan(self) -> Plan:
        matches = self.test.inputs.matches if self.test.inputs else ()
        draft, actions = not self.test.ready, {each.action for each in self.test.events}
        return make_plan(
            matches, self.planned_config, self.change, self.test.requested, draft, actions
        )

    @property
    def people(self) -> tuple[str, ...]:
        return trust.people_behind(self.change, self.state.heads_seen, self.facts.runs.values())

    @property
    def cleared(self) -> bool:
        """Whether this very head is trusted or approved."""
        return trust.is_cleared(self.test, self.people)

    @property
    def text_unapproved(self) -> bool:
        """Whether a stranger's title or body has changed since the head was approved."""
        return trust.text_unapproved(self.change, self.test, self.state)

    def wait_for(self, workflow: str) -> gate.Wait | None:
        """Why that workflow may not start now, and until when. None if it may."""
        sent = self.test.dispatches.get(workflow)
        cleared = self.cleared and not (sent and sent.unsent and self.text_unapproved)
        debounce = gate.debounce(self.test, self.head_seen, self.planned_config)
        return gate.wait_for(workflow, self.test, cleared, debounce, self.config, self.now)

    @property
    def routes(self) -> list[Route]:
        return routes_of(self.change, self.test, self.facts, self.ctx.repository.default_branch)

    @property
    def tables(self) -> dict[str, Table]:
        """Those of the plan, and any that the config has gained since, for failover."""
        return {**self.config.runners.fleets, **self.planned_config.runners.fleets}

    def fleet(self, name: str) -> Fleet:
        return Fleet.named(name, self.tables)

    @property
    def prefixes(self) -> tuple[str, ...]:
        return known_prefixes(self.planned_config.runners, self.test)

    @property
    def tracked(self) -> list[TrackedRun]:
        """The workflows that count toward the verdict, each with its run."""
        # Most steps ask, and few change anything, so the answer is kept while its inputs stay.
        details = [
            (*each.jobs.values(), each.listed_attempt, each.evidence)
            for each in self.facts.details.values()
        ]
        inputs = encode(self.state), dict(self.facts.runs), details, self.config, self.health
        if self._tracked is None or self._tracked[0] != inputs:
            plan = self.plan
            waits = {each.workflow: self.wait_for(each.workflow) for each in plan.dispatched}
            self._tracked = (
                inputs,
                track_runs(
                    self.change,
                    self.test,
                    plan,
                    waits,
                    self.facts,
                    self.config,
                    self.health,
                    self.now,
                ),
            )
        return list(self._tracked[1])

    @property
    def verdict(self) -> Verdict:
        inputs = self.tracked, self.config, self.prefixes
        if self._judged is None or self._judged[0] != inputs:
            self._judged = inputs, judge(*inputs)
        return self._judged[1]

    @property
    def error_text(self) -> str:
        """The first error, fit to be shown. Only GitHub's own words are: ours may hold a secret."""
        error = self.errors[0] if self.errors else ""
        return str(error) if isinstance(error, GitHubError | str) else "see the App's log"

    def is_due(self, when: float | None) -> bool:
        return when is not None and when <= self.now

    def must_read(self, reading: Reading) -> bool:
        return reading in self.required and reading not in self.fresh

    # Actions

    def require(self, *readings: Reading) -> None:
        """Go on only if these were read in this pass. If not, the pass starts over to read them."""
        if missing := set(readings) - self.fresh:
            if missing <= self.required:
                raise RuntimeError(f"No step has read {', '.join(sorted(missing))}.")
            self.required |= missing
            raise _StartOver

    def wake_at(self, *times: float | None) -> None:
        """Have another pass made by the earliest of these times that is still ahead."""
        ahead = [each for each in (*times, self.next_pass) if each is not None and each > self.now]
        self.next_pass = min(ahead, default=None)

    @contextmanager
    def independently(self) -> Iterator[None]:
        """Work whose failure holds up nothing else. The pass raises it at its end, for a retry."""
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            self.errors.append(error)

    def next_serial(self) -> int:
        self.state.serial += 1
        return self.state.serial

    def audit(self, kind: str, text: str, actor: str = "") -> None:
        head = self.state.change.head if self.state.change else ""
        self._audit.append(
            AuditEntry(f"{self.next_serial():06}", self.now, kind, text, actor, head)
        )

    def reply(
        self, origin: Origin | None, outcome: Literal["done", "refused", "noted"], text: str = ""
    ) -> None:
        if outcome == "refused":
            self.audit("refusal", text, origin.login if origin else "")
        if origin and (reply := PendingReply(origin, outcome, text)) not in self.state.replies:
            self.state.replies.append(reply)

    def reply_later(
        self,
        origin: Origin | None,
        action: Literal["start", "cancel", "release", "why", "status"],
        keys: Sequence[str] = (),
    ) -> None:
        """Reply once the command has had its effect on the tracked runs with these keys."""
        if origin:
            self.state.commands.append(PendingCommand(origin, action, tuple(keys)))

    async def save(self) -> None:
        self.storage.note_audit(self.ctx.lane, self._audit)
        self._audit = []
        await self.storage.save_state(self.ctx.lane, self.state)

    async def load_facts(self) -> None:
        """Load what is stored about the runs of the current head, where that is not done yet."""
        lane, test, facts = self.ctx.lane, self.state.test, self.facts
        lanes = (lane, Lane.of_commit(self.ctx.repository.id, test.head)) if test else (lane,)
        if lanes != self._loaded_for:
            self._loaded_for, facts.runs = lanes, await self.storage.runs(lanes)
            reports = await self.storage.reports(test.head) if test else []
            others = (each.branch for each in reports if each.lane != str(lane))
            facts.shares_branch = test is not None and self.change.source in others
        ours = {each.run_id for each in test.dispatches.values()} if test else set()
        for run in facts.runs.values() if test else ():
            may_count = (
                run.id in ours
                or not run.branch.startswith(BRANCH_PREFIX)
                or run.event == "pull_request"
            )
            if may_count and run.id not in facts.details:
                facts.details[run.id] = await self.storage.details(run.id)


async def run_pass(ctx: Context, steps: Mapping[str, Sequence[Step]]) -> None:
    storage = Storage(ctx.store, ctx.repository.id)
    state, stored = await storage.state(ctx.lane), await storage.inbox(ctx.lane)
    if state is None and not stored:
        return
    ci = Pass(ctx, state or LaneState(), [item for _, item in stored])
    if config := await configs.stored_config(ctx):
        ci.config, ci.config_problems = config.config, config.problems
    ci.health = await ci.fleet_storage.health()

    while True:  # it ends, since each new start adds to the few readings that can be required
        try:
            await _run_phases(ci, steps)
            break
        except _StartOver:
            continue

    await ci.save()
    for key, item in stored:
        if item not in ci.inbox:
            await ctx.store.delete(key)
    if ci.next_pass is not None:
        ctx.store.wake(str(ctx.lane), ci.next_pass)
    if ci.errors:
        # A rate limit would put off the retry of everything else until it ends.
        raise min(ci.errors, key=lambda error: isinstance(error, RateLimited))


async def _run_phases(ci: Pass, steps: Mapping[str, Sequence[Step]]) -> None:
    """`observe` and `decide` end at their first error. In the others each step stands alone."""
    for step in steps["observe"]:
        ci.failed = ci.failed or not await _run_step(ci, step)
    for step in steps["decide"] if ci.testing else ():
        ci.failed = ci.failed or not await _run_step(ci, step)
    for step in steps["stop"]:
        await _run_step(ci, step)
    for step in steps["start"] if ci.testing and not ci.failed else ():
        await _run_step(ci, step)
    for step in steps["report"]:
        await _run_step(ci, step)


async def _run_step(ci: Pass, step: Step) -> bool:
    await ci.load_facts()
    with ci.independently():
        await step(ci)
        return True
    return False
