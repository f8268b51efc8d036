"""The simulator as a whole: its HTTP server, its App, and its repositories."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from os import PathLike
from typing import Any, Self

import jwt
from aiohttp import web

from shunter.clock import Clock, SystemClock
from shunter.simulator import installations
from shunter.simulator.actions import triggers
from shunter.simulator.api import auth, server
from shunter.simulator.faults import CallMatch
from shunter.simulator.folders import read_folder
from shunter.simulator.git import Files
from shunter.simulator.keys import loaded_key
from shunter.simulator.repository import Repository
from shunter.simulator.rules import matches
from shunter.simulator.state import HEADS
from shunter.simulator.traffic import ApiCall
from shunter.simulator.world import World

_HOST = "127.0.0.1"
_DEFAULT_ROLES = {"admin": "admin", "maintainer": "maintain"}


class GitHub:
    """Use it as `async with GitHub(clock) as github:`. It listens on loopback only."""

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        self._world = world = World(clock or SystemClock())
        world.run_observers.append(partial(triggers.on_workflow_run, world))
        self._port = port
        self._servers: list[web.ServerRunner] = []
        self.app = world.app
        self.faults = world.faults
        self.limits = world.limits
        self.runners = world.runners
        self.webhooks = world.webhooks
        self.timeline = world.timeline
        self.calls = world.calls
        self.log_downloads = world.log_storage.downloads

    async def start(self) -> None:
        world = self._world
        world.url = await self._listen(partial(server.handle, world), self._port)
        world.log_storage.url = await self._listen(world.log_storage.handle, 0)
        world.rendered.clear()

    async def _listen(
        self, handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], port: int
    ) -> str:
        runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=1)
        await runner.setup()
        self._servers.append(runner)
        await web.TCPSite(runner, _HOST, port).start()
        return f"http://{_HOST}:{runner.addresses[0][1]}"

    async def stop(self) -> None:
        """Raises what a hook or an observer raised while a request was being answered."""
        self.timeline.close()
        await self.webhooks.close()
        while self._servers:
            await self._servers.pop().cleanup()
        if self._world.crashes:
            raise self._world.crashes[0]

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    @property
    def url(self) -> str:
        """Where the API is. It also answers under `/api/v3`."""
        return self._world.url

    @property
    def awaits_verdict(self) -> bool:
        """Whether a check is still open, or an open pull request has no check at all."""
        for repo in self._world.repos_by_id.values():
            if repo.installation is None:
                continue
            heads = {pull.head_sha for pull in repo.pulls if pull.closed_at is None}
            if not heads <= repo.checks_by_sha.keys():
                return True
            newest = {(check.head_sha, check.name): check for check in repo.checks.values()}
            if any(check.status != "completed" for check in newest.values()):
                return True
        return False

    def environment(self) -> dict[str, str]:
        """The variables that point `shunter serve` at this simulator."""
        return {
            "SHUNTER_APP_ID": str(self.app.id),
            "SHUNTER_PRIVATE_KEY": self.app.private_key,
            "SHUNTER_WEBHOOK_SECRET": self.app.webhook_secret,
            "SHUNTER_GITHUB_API_URL": self.url,
        }

    def create_repository(
        self,
        full_name: str = "example/project",
        files: Files | None = None,
        *,
        folder: str | PathLike[str] | None = None,
        default_branch: str = "main",
        private: bool = False,
        installed: bool = True,
    ) -> Repository:
        """A repository whose first commit holds the folder's `.github`, then `files`.

        It is as if it had always been there: no webhook is sent, and no workflow runs.
        """
        world = self._world
        owner_name, name = full_name.split("/")
        owner = world.account(owner_name, organization=True)
        repo = world.add_repo(owner, name, default_branch=default_branch, private=private)
        found = read_folder(folder) if folder else {}
        tree = repo.git.edited_tree(None, {"README.md": f"# {name}\n", **found, **(files or {})})
        first = repo.git.add_commit(tree, (), "Initial commit", "maintainer", world.now())
        repo.refs[HEADS + default_branch] = first.sha
        if installed:
            installations.install(world, owner, [repo], announce=False)
        repository = Repository(world, repo)
        for login, role in _DEFAULT_ROLES.items():
            repository.set_role(login, role)
        return repository

    def repository(self, full_name: str) -> Repository:
        return Repository(self._world, self._world.repos[full_name.lower()])

    def set_team(self, team: str, members: Iterable[str], *, invited: Iterable[str] = ()) -> None:
        """`team` is `ORG/SLUG`. Those who are only `invited` have the state `pending`."""
        organization, slug = team.split("/")
        states = dict.fromkeys(members, "active") | dict.fromkeys(invited, "pending")
        self._world.account(organization, organization=True).teams[slug.lower()] = {
            self._world.account(login).login.lower(): state for login, state in states.items()
        }

    def set_permission(self, name: str, access: str | None) -> None:
        """Grant the App a permission everywhere, or withdraw it with None."""
        world = self._world
        grants = [
            world.app.permissions,
            *(installation.permissions for installation in world.installations.values()),
            *(token.permissions for token in world.tokens.values()),
        ]
        for permissions in grants:
            if access is None:
                permissions.pop(name, None)
            else:
                permissions[name] = access

    def subscribe(self, *events: str) -> None:
        """Send the App more events than `app.yaml` asks for."""
        self.app.events = list(dict.fromkeys([*self.app.events, *events]))
        for installation in self._world.installations.values():
            installation.events = list(self.app.events)

    def revoke_tokens(self) -> None:
        """Every installation token stops working before its time."""
        self._world.tokens.clear()

    def app_jwt(self) -> str:
        """A JWT, for calling the API as the App."""
        now = int(self._world.now())
        claims = {"iss": str(self.app.id), "iat": now - 60, "exp": now + 540}
        return jwt.encode(claims, loaded_key(self.app.private_key), "RS256")

    def token(self, repository: Repository) -> str:
        """A token, for calling the API as the repository's installation."""
        return auth.issue_token(self._world, repository.installation)

    def calls_to(self, match: CallMatch) -> list[ApiCall]:
        """The API calls that match a pattern such as `POST */dispatches`."""
        return [call for call in self.calls if matches(match, call)]

    def observe_calls(self, observer: Callable[[ApiCall, Any], None]) -> None:
        """Have `observer(call, reply)` see each API call with the body of its reply."""
        self._world.call_observers.append(observer)
