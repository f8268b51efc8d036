"""app.yaml asks for exactly what the handlers use."""

import inspect
import re
from contextlib import suppress
from pathlib import Path

import aiohttp
import pytest

import shunter_handlers
from shunter import App, Refused, Settings
from shunter.clock import SystemClock
from shunter.github import GitHubApp
from shunter.github import repo as repo_module
from shunter.github.repo import RepoAPI
from shunter.manifest import load_manifest
from shunter.onboarding import grants
from shunter.simulator import Rig
from shunter.simulator.api.routing import find_route
from shunter.simulator.events import EVENT_PERMISSIONS

# The simulator decides these by what a request is about, so its table cannot hold them.
# `test_what_the_table_cannot_say_is_needed` shows that each is real.
BY_SUBJECT = {r"\w+ /repos/\S+/issues/.*": ["issues", "pull_requests"]}
BY_CONTENT = {r"(POST|PATCH) /repos/\S+/git/refs.*": ["workflows"]}

WORKFLOW = """\
on: pull_request
jobs:
  test:
    runs-on: linux
    steps: [{run: make}]
"""


class Sent(Exception):
    pass


class Recorder:
    """Stands in for the client, and ends each call at its request."""

    api_version = ""

    def __init__(self):
        self.requests = []

    async def fetch(self, path, kind, *, method="GET", **options):
        self.requests.append((method, path))
        raise Sent

    pages = page = fetch

    async def link(self, path):
        await self.fetch(path, bytes)


def called_methods():
    """Those of RepoAPI that the bot calls. An unused one is no reason for a permission."""
    own = Path(repo_module.__file__)
    folders = [own.parents[1], Path(shunter_handlers.__file__).parent]
    files = [path for folder in folders for path in folder.rglob("*.py") if path != own]
    elsewhere = {"simulator", "onboarding"}
    source = "".join(path.read_text() for path in files if elsewhere.isdisjoint(path.parts))
    methods = inspect.getmembers(RepoAPI, inspect.iscoroutinefunction)
    return [name for name, _ in methods if name[0] != "_" and re.search(rf"\.{name}\b", source)]


async def requests_of_the_bot():
    recorder = Recorder()
    for name in called_methods():
        method = getattr(RepoAPI(recorder, "example/project"), name)
        samples = {"int": 1, "float": 1.0, "str": "x"}
        arguments = {
            parameter.name: samples.get(parameter.annotation, {})
            for parameter in inspect.signature(method).parameters.values()
            if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD
        }
        with suppress(Sent):
            await method(**arguments)
    return recorder.requests


def needed_permissions(requests, events):
    needs = [(EVENT_PERMISSIONS[event], "read") for event in events]
    for method, path in requests:
        route, _ = find_route(method, path)
        names = [route.permission] if route.permission else []
        for pattern, more in (BY_SUBJECT | BY_CONTENT).items():
            names += more if re.fullmatch(pattern, f"{method} {path}") else []
        assert names, f"Which permission does {method} {path} need?"
        needs += [(name, "read" if method == "GET" else "write") for name in names]
    return dict(sorted(needs))  # write sorts after read, and so wins


@pytest.fixture
def events():
    app = App()
    app.load(shunter_handlers)
    return grants.subscriptions(app)


def test_the_events_are_those_with_a_handler(events):
    assert sorted(load_manifest()["default_events"]) == sorted(events)
    assert events <= App.with_installed_handlers().events


async def test_the_permissions_are_those_that_calls_and_events_need(events):
    needed = needed_permissions(await requests_of_the_bot(), events)
    optional = needed.pop(grants.VARIABLES, "write")
    assert load_manifest()["default_permissions"] == needed
    assert grants.permissions(variables=True) == needed | {grants.VARIABLES: optional}


async def test_watch_only_lacks_just_the_branch(events):
    requests = await requests_of_the_bot()
    watching = [
        (method, path) for method, path in requests if method == "GET" or "/git/" not in path
    ]
    needed = needed_permissions(watching, events)
    needed.pop(grants.VARIABLES, None)
    assert grants.permissions(watch_only=True) == needed


@pytest.mark.parametrize(
    ("permission", "less"), [("issues", "read"), ("pull_requests", "read"), ("workflows", None)]
)
async def test_what_the_table_cannot_say_is_needed(github, permission, less):
    repository = github.create_repository()
    fork = repository.open_pull_request({".github/workflows/ci.yml": WORKFLOW}, fork=True)
    repository.open_rollout_issue("---", number=9)
    async with aiohttp.ClientSession() as session:
        app = GitHubApp(session, Settings.from_env(github.environment()), SystemClock())
        api = RepoAPI(app.installation(repository.installation.id), repository.full_name)
        call = {
            "issues": lambda: api.comment(9, "The rollout is broken."),
            "pull_requests": lambda: api.comment(fork.number, "Done."),
            "workflows": lambda: api.create_branch("shunter/pr-1", fork.head),
        }[permission]
        github.set_permission(permission, less)
        with pytest.raises(Refused, match="not accessible"):
            await call()
        github.set_permission(permission, "write")
        await call()


async def test_a_watch_only_app_checks_retries_cancels_and_replies():
    async with Rig() as rig:
        watch_only = grants.permissions(watch_only=True)
        for name in grants.permissions():
            rig.github.set_permission(name, watch_only.get(name))
        repository = rig.github.create_repository(files={".github/workflows/ci.yml": WORKFLOW})
        repository.flaky_jobs()
        pull = repository.open_pull_request()
        await rig.finish()
        assert pull.verdicts["CI"] == "failure"

        pull.comment("/ci retry")
        pull.comment("/ci help")
        await rig.finish()
        assert pull.verdicts["CI"] == "success"
        assert pull.replies

        pull.push()
        await rig.advance(60)
        pull.comment("/ci cancel")
        await rig.finish()
        assert "cancelled" in [run.conclusion for run in pull.runs]
        assert not [call for call in rig.github.calls if call.status == 403]
