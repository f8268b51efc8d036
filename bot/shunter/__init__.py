"""Shunter's public API. Everything that a handler needs is imported from here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shunter import markdown
    from shunter.app import App
    from shunter.ci.api import CI
    from shunter.ci.inbox import Origin
    from shunter.ci.pipeline import Pass
    from shunter.ci.target import Target
    from shunter.commands import Call, Refusal, describe_commands
    from shunter.config import Config
    from shunter.context import Context
    from shunter.events import (
        CheckRunEvent,
        CheckSuiteEvent,
        CommentEvent,
        Event,
        InstallationEvent,
        InstallationRepositoriesEvent,
        MergeGroupEvent,
        PullRequestEvent,
        PushEvent,
        RepositoryEvent,
        ReviewEvent,
        Wake,
        WorkflowJobEvent,
        WorkflowRunEvent,
    )
    from shunter.github import GitHub, GitHubError, NotFound, RateLimited, Refused, Unavailable
    from shunter.lanes import Lane
    from shunter.runners import Request, Ruling, parse_rollout
    from shunter.runtime.periodic import periodic
    from shunter.runtime.records import ListedRepository, Repositories
    from shunter.server import Server
    from shunter.settings import Settings
    from shunter.store import Store, StoreError

__all__ = [
    "CI",
    "App",
    "Call",
    "CheckRunEvent",
    "CheckSuiteEvent",
    "CommentEvent",
    "Config",
    "Context",
    "Event",
    "GitHub",
    "GitHubError",
    "InstallationEvent",
    "InstallationRepositoriesEvent",
    "Lane",
    "ListedRepository",
    "MergeGroupEvent",
    "NotFound",
    "Origin",
    "Pass",
    "PullRequestEvent",
    "PushEvent",
    "RateLimited",
    "Refusal",
    "Refused",
    "Repositories",
    "RepositoryEvent",
    "Request",
    "ReviewEvent",
    "Ruling",
    "Server",
    "Settings",
    "Store",
    "StoreError",
    "Target",
    "Unavailable",
    "Wake",
    "WorkflowJobEvent",
    "WorkflowRunEvent",
    "describe_commands",
    "markdown",
    "parse_rollout",
    "periodic",
]

# Searched in order, on first use: the offline commands need not import a web server.
_HOMES = (
    "events",
    "runners",
    "config",
    "commands",
    "ci.inbox",
    "app",
    "context",
    "lanes",
    "runtime.periodic",
    "runtime.records",
    "github",
    "store",
    "settings",
    "ci.api",
    "ci.pipeline",
    "server",
)


def __getattr__(name: str) -> object:
    if name == "markdown":
        return import_module(f"{__name__}.markdown")
    if name in __all__:
        for home in _HOMES:
            if (value := getattr(import_module(f"{__name__}.{home}"), name, None)) is not None:
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
