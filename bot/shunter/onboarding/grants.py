"""The permissions and events that the App needs, in each of its modes."""

from collections.abc import Mapping

from shunter.app import App
from shunter.events import Wake
from shunter.manifest import load_manifest

VARIABLES = "actions_variables"
REASONS = {
    "actions": "To start, re-run, cancel and release runs, and read their logs",
    VARIABLES: "To keep trunk's fleet in a variable",
    "checks": "For the CI checks and their buttons",
    "contents": "To read the config and workflows and, with write access, keep the test branches",
    "issues": "To hear of comments, and read and answer the rollout issue",
    "members": "To see who is in a trusted team",
    "merge_queues": "To hear of merge groups",
    "metadata": "To look up a person's role",
    "pull_requests": "To read pull requests, and reply to commands",
    "workflows": "For a test branch whose commit changes workflow files",
}

# GitHub sends these to every App, and refuses a manifest that names them.
_ALWAYS_SENT = {"ping", "installation", "installation_repositories", "github_app_authorization"}
_RANKS = {"read": 1, "write": 2, "admin": 3}


def permissions(*, watch_only: bool = False, variables: bool = False) -> dict[str, str]:
    wanted: dict[str, str] = load_manifest()["default_permissions"]
    if watch_only:
        wanted["contents"] = "read"
        del wanted["workflows"]
    if variables:
        wanted[VARIABLES] = "write"
    return wanted


def is_watch_only(granted: Mapping[str, str]) -> bool:
    """Only dispatch needs more. Whether a repository wants that is for its config to say."""
    return granted.get("contents") != "write"


def lacking(wanted: Mapping[str, str], granted: Mapping[str, str]) -> dict[str, str]:
    return {
        name: access
        for name, access in wanted.items()
        if _RANKS.get(granted.get(name, ""), 0) < _RANKS[access]
    }


def subscriptions(app: App) -> frozenset[str]:
    """The events that must be ticked on the App's settings page for these handlers."""
    return app.events - _ALWAYS_SENT - {Wake.name}
