"""Runs the callbacks of a gidgethub `Router` as handlers, through `Router.fetch` alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from gidgethub import routing, sansio

if TYPE_CHECKING:
    from shunter.context import Context
    from shunter.events import Event

Call = Callable[["Event", "Context"], Awaitable[None]]

# A Router cannot list its events, so it is asked about each of these. Others run all the same.
# https://docs.github.com/en/webhooks/webhook-events-and-payloads
_WEBHOOKS = """
    branch_protection_configuration branch_protection_rule check_run check_suite
    code_scanning_alert commit_comment create custom_property custom_property_values delete
    dependabot_alert deploy_key deployment deployment_protection_rule deployment_review
    deployment_status discussion discussion_comment fork github_app_authorization gollum
    installation installation_repositories installation_target issue_comment issue_dependencies
    issues label marketplace_purchase member membership merge_group meta milestone org_block
    organization package page_build personal_access_token_request ping project project_card
    project_column projects_v2 projects_v2_item projects_v2_status_update public pull_request
    pull_request_review pull_request_review_comment pull_request_review_thread push
    registry_package release repository repository_advisory repository_dispatch repository_import
    repository_ruleset repository_vulnerability_alert secret_scanning_alert
    secret_scanning_alert_location secret_scanning_scan security_advisory security_and_analysis
    sponsorship star status sub_issues team team_add watch workflow_dispatch workflow_job
    workflow_run
"""


class _Probe(dict[str, Any]):
    """An empty payload that notices whether a route looks for a key in it."""

    searched = False

    def __contains__(self, key: object) -> bool:
        self.searched = True
        return False


def name_of(callback: object) -> str:
    """The name under which a callback's pending retries are stored."""
    named = callback if hasattr(callback, "__qualname__") else type(callback)
    return f"{named.__module__}.{getattr(named, '__qualname__', '')}"


def routed_events(router: routing.Router) -> set[str]:
    return {name for name in _WEBHOOKS.split() if _has_routes(router, name)}


def calls_for(
    router: routing.Router, name: str, action: str | None, event: Event | None
) -> dict[str, Call]:
    """The callbacks that match, by name. Without `event`, only routes by action can match.

    A Router keeps no order, so they run in the order of their definitions. Callbacks with one
    name cannot be told apart after a restart, so they are retried together.
    """
    if not _has_routes(router, name):  # spares decoding the payload
        return {}
    payload = event.payload if event else {"action": action}
    groups = defaultdict(list)
    found = router.fetch(sansio.Event(payload, event=name, delivery_id=""))
    for callback in sorted(found, key=_definition):
        groups[name_of(callback)].append(callback)
    return {each: _adapt(name, callbacks) for each, callbacks in groups.items()}


def _has_routes(router: routing.Router, name: str) -> bool:
    probe = _Probe()
    return bool(router.fetch(sansio.Event(probe, event=name, delivery_id=""))) or probe.searched


def _definition(callback: object) -> tuple[str, int, str]:
    code = getattr(callback, "__code__", None)
    return (
        getattr(callback, "__module__", ""),
        code.co_firstlineno if code else 0,
        name_of(callback),
    )


def _adapt(name: str, callbacks: Sequence[routing.AsyncCallback[...]]) -> Call:
    async def call(event: Event, ctx: Context) -> None:
        raw = sansio.Event(event.payload, event=name, delivery_id=ctx.delivery or "")
        github = ctx.github if event.installation else ctx.services.github.api
        errors = []
        for callback in callbacks:
            try:
                await callback(raw, github)
            except Exception as error:  # the others still run
                errors.append(error)
        if errors:
            raise errors[0]

    return call
