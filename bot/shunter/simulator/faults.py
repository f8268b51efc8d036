"""What can go wrong, and the facts about GitHub that could go either way."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from shunter.simulator.rules import Rule, Rules
from shunter.simulator.traffic import ApiCall, Webhook

CallMatch = str | Callable[[ApiCall], bool]
WebhookMatch = str | Callable[[Webhook], bool]
Hook = Callable[[ApiCall], Awaitable[object] | object]
CheckUpdate = Literal["applied", "ignored", "refused"]


@dataclass(frozen=True, slots=True)
class Failure:
    status: int
    after: bool = False
    retry_after: int | None = None
    message: str | None = None
    errors: list[Any] | None = None


@dataclass(frozen=True, slots=True)
class Mishap:
    kind: Literal["fail", "lose", "repeat", "delay", "hold"]
    seconds: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Chaos:
    """The chance of each fault, from 0 to 1, for every webhook, request or run."""

    seed: int = 0
    # A failed webhook shows in the delivery log. A lost one leaves no trace.
    fail_webhook: float = 0.0
    lose_webhook: float = 0.0
    repeat_webhook: float = 0.0
    # Random delays also reorder.
    delay_webhook: float = 0.0
    max_webhook_delay: float = 120.0
    error_before: float = 0.0
    error_after: float = 0.0
    rate_limit: float = 0.0
    list_run_late: float = 0.0
    title_run_late: float = 0.0
    max_run_lag: float = 30.0
    stale_dispatch: float = 0.0
    missing_ref: float = 0.0


@dataclass(slots=True, kw_only=True)
class Faults:
    """Set a field, or add a rule with a method. docs/simulator.md describes each."""

    # Seconds.
    merge_delay: float = 2.0
    stale_merge_for: float = 0.0
    run_list_lag: float = 0.0
    run_title_lag: float = 0.0
    ref_read_lag: float = 0.0
    clock_offset: float = 0.0
    filtered_run_list_lag: float = 0.0
    new_token_lag: float = 0.0

    # When API version 2022-11-28 ends, on the simulator's clock.
    old_api_ends_at: float | None = None
    max_jobs_per_page: int | None = None
    failed_ref_creations: int = 0

    # How many of the next dispatches go wrong, of those that closely follow a write to their ref.
    stale_dispatches: int = 0
    missing_ref_dispatches: int = 0

    enterprise_server: bool = False
    dispatch_returns_run: bool = True
    run_details_key_is_refused: bool = False
    webhooks_beat_reply: bool = False
    string_inputs_only: bool = True
    unknown_workflow_status: int = 404
    callable_only_status: int = 422
    app_refs_start_workflows: bool = True
    skip_ci_holds_for_app_refs: bool = True
    fork_merge_can_be_recommitted: bool = True
    deleting_branch_cancels_runs: bool = False
    deleting_branch_blocks_reruns: bool = False
    path_filters_see_old_names: bool = True
    partial_rerun_lists_all_jobs: bool = True
    startup_failure_webhook: bool = False
    runs_list_pull_requests: bool = True
    fork_runs_list_pull_requests: bool = False
    job_check_run_webhooks: bool = False
    external_id_deduplicates: bool = False
    members_are_private: bool = True
    failure_filter_sees_timeouts: bool = False
    etags_change_with_token: bool = True
    null_fields: bool = False
    stacking_starts_workflows: bool = False
    stack_paths_from_trunk: bool = False
    broken_file_conclusion: Literal["startup_failure", "failure"] = "startup_failure"
    broken_file_fails_pull_requests: bool = False
    failed_rerun_covers_cancelled: bool = True
    stale_check_update: CheckUpdate = "refused"
    completed_check_update: CheckUpdate = "applied"
    step_logs: bool = True
    log_ranges: bool = True
    log_storage_status: int | None = None

    failures: Rules[ApiCall, Failure] = field(default_factory=Rules, repr=False)
    hooks_before: Rules[ApiCall, Hook] = field(default_factory=Rules, repr=False)
    hooks_after: Rules[ApiCall, Hook] = field(default_factory=Rules, repr=False)
    mishaps: Rules[Webhook, Mishap] = field(default_factory=Rules, repr=False)
    _chaos: Chaos = field(default=Chaos(), repr=False)
    _random: random.Random = field(default_factory=random.Random, repr=False)

    def fail(
        self,
        match: CallMatch,
        status: int = 500,
        *,
        times: int | None = 1,
        after: bool = False,
        retry_after: int | None = None,
        message: str | None = None,
        errors: list[Any] | None = None,
    ) -> Rule[ApiCall, Failure]:
        """Answer requests such as `POST */dispatches` with a status, before or `after` acting.

        Status 0 drops the connection, and 520 has an HTML body.
        """
        return self.failures.add(match, Failure(status, after, retry_after, message, errors), times)

    def on_request(
        self, match: CallMatch, hook: Hook, *, times: int | None = 1, after: bool = False
    ) -> Rule[ApiCall, Hook]:
        """Call or await `hook(call)` when a request arrives, or between acting and replying."""
        return (self.hooks_after if after else self.hooks_before).add(match, hook, times)

    def drop_webhooks(
        self, match: WebhookMatch = "*", *, times: int | None = None, logged: bool = False
    ) -> Rule[Webhook, Mishap]:
        """Lose webhooks such as `pull_request.opened`. `logged` ones can be redelivered."""
        return self.mishaps.add(match, Mishap("fail" if logged else "lose"), times)

    def repeat_webhooks(
        self, match: WebhookMatch = "*", *, times: int | None = None, seconds: float = 0.0
    ) -> Rule[Webhook, Mishap]:
        return self.mishaps.add(match, Mishap("repeat", seconds), times)

    def delay_webhooks(
        self, match: WebhookMatch, seconds: float, *, times: int | None = None
    ) -> Rule[Webhook, Mishap]:
        return self.mishaps.add(match, Mishap("delay", seconds), times)

    def hold_webhooks(
        self, match: WebhookMatch = "*", *, times: int | None = None
    ) -> Rule[Webhook, Mishap]:
        """Keep webhooks back until `github.webhooks.release()`."""
        return self.mishaps.add(match, Mishap("hold"), times)

    def start_chaos(self, chaos: Chaos) -> None:
        self._chaos = chaos
        self._random.seed(chaos.seed)

    def clear(self) -> None:
        """End the chaos and remove every rule. The fields stay as they are."""
        self._chaos = Chaos()
        for rules in (self.failures, self.hooks_before, self.hooks_after, self.mishaps):
            rules.clear()

    def _happens(self, chance: float) -> bool:
        return chance > 0 and self._random.random() < chance

    def mishap_for(self, webhook: Webhook) -> Mishap | None:
        if mishap := self.mishaps.first(webhook):
            return mishap
        chaos = self._chaos
        if self._happens(chaos.fail_webhook):
            return Mishap("fail")
        if self._happens(chaos.lose_webhook):
            return Mishap("lose")
        if self._happens(chaos.repeat_webhook):
            return Mishap("repeat", self._random.uniform(0, chaos.max_webhook_delay))
        if self._happens(chaos.delay_webhook):
            return Mishap("delay", self._random.uniform(0, chaos.max_webhook_delay))
        return None

    def random_failure(self) -> Failure | None:
        if self._happens(self._chaos.error_before):
            return Failure(self._random.choice((500, 502, 503, 520)))
        if self._happens(self._chaos.error_after):
            return Failure(self._random.choice((0, 500, 502, 504)), after=True)
        if self._happens(self._chaos.rate_limit):
            retry_after = self._random.choice((None, 5, 30))
            return Failure(self._random.choice((403, 429)), retry_after=retry_after)
        return None

    def next_list_lag(self) -> float:
        return self.run_list_lag or self._random_lag(self._chaos.list_run_late)

    def next_title_lag(self) -> float:
        return self.run_title_lag or self._random_lag(self._chaos.title_run_late)

    def _random_lag(self, chance: float) -> float:
        return self._random.uniform(0, self._chaos.max_run_lag) if self._happens(chance) else 0.0

    def next_dispatch_is_stale(self) -> bool:
        if self.stale_dispatches > 0:
            self.stale_dispatches -= 1
            return True
        return self._happens(self._chaos.stale_dispatch)

    def next_dispatch_misses_ref(self) -> bool:
        if self.missing_ref_dispatches > 0:
            self.missing_ref_dispatches -= 1
            return True
        return self._happens(self._chaos.missing_ref)
