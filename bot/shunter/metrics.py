"""Prometheus metrics. Each server has a registry of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

if TYPE_CHECKING:
    from collections.abc import Iterable

    from shunter.dashboard.holdups import Holdups
    from shunter.runtime.status import Status

_DELAY_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 900, 3600)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.webhooks = self._counter("webhooks", "Webhook requests.", "outcome")
        self.handled = self._counter("deliveries_handled", "Deliveries that all handlers finished.")
        self.handler_failures = self._counter("handler_failures", "Failed calls.", "handler")
        self.api_calls = self._counter(
            "api_calls", "Requests to GitHub; status 0 is no reply.", "method", "status"
        )
        self.verdicts = self._counter("verdicts", "Completed overall checks.", "conclusion")
        self.failovers = self._counter("failovers", "Moves of work to another fleet.")
        self.dispatch_delay = Histogram(
            "shunter_dispatch_delay_seconds",
            "From the event that asked for a workflow to its dispatch.",
            buckets=_DELAY_BUCKETS,
            registry=self.registry,
        )
        self._store_up = self._gauge("store_up", "Whether the store can be read and written.")
        self._backlog = self._gauge("backlog", "Deliveries that are not handled yet.")
        self._backlog_age = self._gauge("backlog_age_seconds", "Age of the oldest of those.")
        self._parked = self._gauge("parked_deliveries", "Deliveries that a handler gave up on.")
        self._failing = self._gauge("failing_wakes", "Timer handlers whose last try failed.")
        self._remaining = self._gauge("api_quota_remaining", "Calls left.", "installation")
        self._limit = self._gauge("api_quota_limit", "Calls allowed an hour.", "installation")
        self._limited = self._gauge("rate_limited_lanes", "Lanes that wait for a rate limit.")
        self._limited_for = self._gauge(
            "rate_limited_seconds", "Until the last of those limits ends."
        )
        self._starved = self._gauge("starved_labels", "Labels with no runner.", "repository")
        self._problems = self._gauge("config_errors", "Errors in the config.", "repository")
        self._suspended = self._gauge("suspended", "1 while the App is suspended.", "repository")

    def show(self, status: Status | None, now: float) -> None:
        """Set the gauges before a scrape. None means that the store is out of order."""
        self._store_up.set(status is not None)
        if status is None:
            return
        self._backlog.set(status.backlog)
        self._backlog_age.set(0 if status.oldest is None else max(0, now - status.oldest))
        self._parked.set(status.parked)
        self._failing.set(len(status.failing_wakes))
        self._limited.set(len(status.limited))
        self._limited_for.set(max([0, *(each.until - now for each in status.limited.values())]))
        self._remaining.clear()
        self._limit.clear()
        for installation, quota in status.quotas.items():
            remaining = quota.remaining if quota.reset > now else quota.limit
            self._remaining.labels(installation).set(remaining)
            self._limit.labels(installation).set(quota.limit)

    def show_holdups(self, repositories: Iterable[Holdups]) -> None:
        """A repository in which nothing is held up has no series."""
        for gauge in (self._starved, self._problems, self._suspended):
            gauge.clear()
        for each in repositories:
            name = each.repository.full_name
            self._starved.labels(name).set(len(each.starved_labels))
            self._problems.labels(name).set(len(each.config_problems))
            self._suspended.labels(name).set(each.repository.suspended)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"shunter_{name}", text, labels, registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"shunter_{name}", text, labels, registry=self.registry)
