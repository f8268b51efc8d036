"""Everything that one simulated GitHub holds."""

import itertools
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shunter.clock import Clock
from shunter.manifest import load_manifest
from shunter.simulator.actions.runners import Runners
from shunter.simulator.actions.state import Run
from shunter.simulator.faults import Faults
from shunter.simulator.git import Objects
from shunter.simulator.keys import shared_private_key
from shunter.simulator.limits import Limits
from shunter.simulator.log_storage import LogStorage
from shunter.simulator.state import Account, Installation, Json, Refusal, Registration, Repo
from shunter.simulator.timeline import Timeline
from shunter.simulator.traffic import ApiCall
from shunter.simulator.webhooks import Webhooks


@dataclass(frozen=True, slots=True)
class Token:
    installation: Installation
    permissions: dict[str, str]
    expires_at: float
    issued_at: float


class World:
    def __init__(self, clock: Clock) -> None:
        self.url = ""
        self.timeline = Timeline(clock)
        self.faults = Faults()
        self.limits = Limits()
        self.runners = Runners(self.timeline)
        self.log_storage = LogStorage(self.timeline, self.faults)
        # Past 32 bits, as real run and job ids are.
        self._ids = itertools.count(20_000_000_001)
        self._small_ids = itertools.count(1001)

        self.accounts: dict[str, Account] = {}
        # By name in lower case. A repository stays under its former names too.
        self.repos: dict[str, Repo] = {}
        self.repos_by_id: dict[int, Repo] = {}
        self.installations: dict[int, Installation] = {}
        self.tokens: dict[str, Token] = {}
        # Manifests that a person has confirmed, by code, with their owner and the time.
        self.manifests: dict[str, tuple[Json, Account, float]] = {}

        self.calls: list[ApiCall] = []
        self.crashes: list[Exception] = []
        self.call_observers: list[Callable[[ApiCall, Any], None]] = []
        # Each gets a run and the payload of its `workflow_run` event.
        self.run_observers: list[Callable[[Run, Json], None]] = []
        # Rendered JSON that rarely changes. Entries are replaced and never edited.
        self.rendered: dict[object, Json] = {}

        manifest = load_manifest()
        self.app = Registration(
            id=self.small_id(),
            slug="shunter",
            name=manifest["name"],
            owner=self.account("example", organization=True),
            bot=self.account("shunter[bot]"),
            permissions=manifest["default_permissions"],
            events=manifest["default_events"],
            private_key=shared_private_key(),
            webhook_secret=secrets.token_hex(20),
        )
        self.webhooks = Webhooks(self.timeline, self.faults, self.app)

    def now(self) -> float:
        return self.timeline.now()

    def new_id(self) -> int:
        return next(self._ids)

    def small_id(self) -> int:
        return next(self._small_ids)

    def account(self, login: str, *, organization: bool = False) -> Account:
        """The account of that name. It is made on first use."""
        key = login.lower()
        if key not in self.accounts:
            person = "Bot" if key.endswith("[bot]") else "User"
            kind = "Organization" if organization else person
            self.accounts[key] = Account(self.small_id(), login, kind)
        return self.accounts[key]

    def add_repo(
        self,
        owner: Account,
        name: str,
        *,
        default_branch: str,
        private: bool,
        parent: Repo | None = None,
    ) -> Repo:
        repo = Repo(
            id=self.small_id(),
            owner=owner,
            name=name,
            private=private,
            default_branch=default_branch,
            created_at=self.now(),
            updated_at=self.now(),
            git=parent.git if parent else Objects(),
            parent=parent,
        )
        self.claim_name(repo, repo.full_name)
        self.repos_by_id[repo.id] = repo
        return repo

    def claim_name(self, repo: Repo, full_name: str) -> None:
        key = full_name.lower()
        holder = self.repos.get(key)
        if holder and holder is not repo and holder.full_name.lower() == key:
            raise Refusal(422, f"The repository {full_name} already exists.")
        self.repos[key] = repo

    def repos_of(self, installation: Installation) -> list[Repo]:
        return [repo for repo in self.repos_by_id.values() if repo.installation is installation]
