"""What a handler is given beside its event."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from shunter.ci.api import CI
from shunter.ci.storage import Storage
from shunter.events import Event, WorkflowRunEvent
from shunter.github.repo import RepoAPI
from shunter.lanes import Lane
from shunter.repositories import data_prefix

if TYPE_CHECKING:
    from shunter.app import App
    from shunter.clock import Clock
    from shunter.config import Config
    from shunter.github import GitHub, GitHubApp
    from shunter.github.models import AppIdentity
    from shunter.metrics import Metrics
    from shunter.repositories import RepositoryRecord
    from shunter.settings import Settings
    from shunter.store import Store

_LOGGER = logging.getLogger("shunter.handlers")


@dataclass(frozen=True, slots=True)
class Services:
    """What one server shares between all its handlers."""

    app: App
    settings: Settings
    clock: Clock
    store: Store
    github: GitHubApp
    metrics: Metrics


class Context:
    """The installation's client, the repository's config, the store and a logger."""

    def __init__(
        self,
        services: Services,
        lane: Lane,
        *,
        delivery: str | None = None,
        cause: str | None = None,
        installation: int | None = None,
        repository: RepositoryRecord | None = None,
    ) -> None:
        self.services = services
        self.store = services.store
        self.clock = services.clock
        self.lane = lane
        self.delivery = delivery  # GitHub's id, the same on every retry; None for a timer
        self.cause = cause or delivery  # requests with one cause are applied once
        self.pull_number = lane.pull_number  # the pull request that the event belongs to
        self._installation = repository.installation if repository else installation
        self._repository = repository

    @property
    def repository(self) -> RepositoryRecord:
        if self._repository is None:
            raise LookupError("This event belongs to no repository on which the App is installed.")
        return self._repository

    @property
    def has_repository(self) -> bool:
        return self._repository is not None

    @property
    def github(self) -> GitHub:
        """A gidgethub client that acts as the installation."""
        if self._installation is None:
            raise LookupError("This event belongs to no installation.")
        return self.services.github.installation(self._installation)

    @cached_property
    def repo(self) -> RepoAPI:
        """Typed calls on this event's repository."""
        return RepoAPI(self.github, self.repository.full_name)

    @cached_property
    def ci(self) -> CI:
        """Tell a lane what happened, and make requests of it."""
        return CI(self)

    @cached_property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        fields = {
            "delivery": self.delivery,
            "repository": self._repository and self._repository.full_name,
            "pull_request": self.pull_number,
        }
        return logging.LoggerAdapter(_LOGGER, fields)

    async def find_pull_request(self, event: Event) -> None:
        """An event in a commit's lane belongs to a pull request if just one has that head."""
        if self.lane.kind != "commit" or self.pull_number or self._repository is None:
            return
        reports = await Storage(self.store, self._repository.id).reports(self.lane.name or "")
        numbers = {Lane.parse(each.lane).pull_number for each in reports} - {None}
        if not numbers and isinstance(event, WorkflowRunEvent):  # it can precede our first pass
            numbers = {each.number for each in event.workflow_run.pull_requests or () if each}
        self.pull_number = numbers.pop() if len(numbers) == 1 else None

    async def config(self) -> Config:
        """The config in force: the default branch's, or the last good one if that is broken."""
        return await self.ci.config()

    def is_own_app(self, app: AppIdentity | None) -> bool:
        """Whether the App that a check belongs to is this one."""
        return app is not None and self.services.github.app_id in (str(app.id), app.client_id)

    def key(self, *parts: object) -> str:
        """A store key that belongs to this repository, and goes when the App is uninstalled."""
        return data_prefix(self.repository.id) + "/".join(map(str, parts))

    def wake(self, *, after: float = 0.0) -> None:
        """Have a `Wake` event sent in this lane. Of several timers the earliest wins."""
        self.store.wake(str(self.lane), self.clock.now() + after)
