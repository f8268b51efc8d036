"""The order of the tests. One that fails stops only those that depend on it."""

from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from pathlib import Path

from shunter.app import App
from shunter.clock import Clock
from shunter.github import GitHub, GitHubApp, GitHubError
from shunter.github.models import Repository
from shunter.github.session import open_session
from shunter.logs import Secrets
from shunter.onboarding import grants
from shunter.onboarding.credentials import ENV_FILE
from shunter.onboarding.doctor import identity, installations, webhooks
from shunter.onboarding.doctor.database import examine_database
from shunter.onboarding.doctor.findings import Finding, listed, unanswered
from shunter.onboarding.doctor.identity import RemoteApp
from shunter.onboarding.doctor.installations import Installation
from shunter.onboarding.doctor.repository import examine_repository
from shunter.settings import Settings, SettingsError, read_environment

_NOT_TESTED = "Webhooks, permissions and repositories can be tested once that is put right."


async def examine(
    handlers: App, clock: Clock, *, repositories: Collection[str] = (), ping: bool = True
) -> AsyncIterator[Finding]:
    """Test what `shunter serve` would run with here. `repositories` narrows it to those."""
    try:
        environment = read_environment()
        settings = Settings.from_env(environment)
    except SettingsError as error:
        remedy = f"Correct it in the environment, or in {Path.cwd() / ENV_FILE}."
        yield Finding("settings", "error", str(error), remedy)
        return
    yield Finding("settings", "ok", "They are complete, and the private key loads.")
    key_file = environment.get("SHUNTER_PRIVATE_KEY_FILE", "")
    for finding in identity.exposed_files(ENV_FILE, key_file):
        yield finding

    hide = Secrets(settings).hide
    examination = _Examination(handlers, settings, clock, repositories, ping=ping)
    async for finding in examination.findings():
        yield replace(finding, text=hide(finding.text), remedy=hide(finding.remedy))


class _Examination:
    def __init__(
        self,
        handlers: App,
        settings: Settings,
        clock: Clock,
        repositories: Collection[str],
        *,
        ping: bool,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._ping = ping
        self._chosen = {name.casefold() for name in repositories}
        self._seen: set[str] = set()
        self._events = grants.subscriptions(handlers)

    async def findings(self) -> AsyncIterator[Finding]:
        settings = self._settings
        for finding in await examine_database(settings.database_url, self._clock):
            yield finding
        async with open_session(settings.github_api_url) as session:
            yield (reached := await identity.reach(session, settings, self._clock))
            if reached.test == "github":
                yield Finding("the rest", "skipped", _NOT_TESTED)
                return
            async for finding in self._app(GitHubApp(session, settings, self._clock)):
                yield finding

    async def _app(self, github: GitHubApp) -> AsyncIterator[Finding]:
        try:
            app = await github.api.fetch("/app", RemoteApp)
        except GitHubError as error:
            yield identity.refused_key(self._settings, error)
            yield Finding("the rest", "skipped", _NOT_TESTED)
            return
        yield Finding("key", "ok", f"GitHub knows it as {app.name} (App {app.id}).")
        if warning := github.version.warning:
            yield Finding("api version", "warning", warning, "Keep Shunter up to date.")
        for finding in installations.judge_app(app, self._events):
            yield finding
        secret = self._settings.webhook_secret
        tests = {
            "webhook": webhooks.examine_webhook(github.api, app, secret, ping=self._ping),
            "deliveries": webhooks.examine_deliveries(github.api, app),
            "installations": self._installations(github, app),
        }
        for test, findings in tests.items():
            async for finding in _guarded(test, findings):
                yield finding

    async def _installations(self, github: GitHubApp, app: RemoteApp) -> AsyncIterator[Finding]:
        found = await github.api.pages("/app/installations", Installation)
        for finding in installations.judge_allow_list(app, found, self._settings):
            yield finding
        for installation in found:
            if self._settings.allows(installation.id, installation.login):
                findings = self._installation(
                    github.installation(installation.id), app, installation
                )
                async for finding in _guarded("installation", findings, installation.name):
                    yield finding
        for name in sorted(self._chosen - self._seen):
            remedy = f"Check the name, or add it at {app.html_url}/installations/new"
            yield Finding("repository", "error", "Shunter has no access to it.", remedy, name)

    async def _installation(
        self, github: GitHub, app: RemoteApp, installation: Installation
    ) -> AsyncIterator[Finding]:
        yield installations.judge_installation(app, installation, self._events)
        if installation.suspended_at:
            return
        found = await github.pages("/installation/repositories", Repository, key="repositories")
        if not found:
            remedy = f"Select some at {installation.html_url}"
            yield Finding("installation", "warning", "It has no repository.", remedy)
        waiting = [each for each in found if self._wants(each)]
        self._seen |= {each.full_name.casefold() for each in waiting}
        for index, repository in enumerate(waiting):
            # The server lives on the same quota.
            if github.quota_low and not self._chosen:
                names = listed(each.full_name for each in waiting[index:])
                text = f"The API quota is low, so these were not tested: {names}."
                yield Finding("installation", "warning", text, "Test them singly, with --repo.")
                return
            enterprise = self._settings.is_enterprise_server
            findings = examine_repository(github, app, repository, enterprise_server=enterprise)
            async for finding in _guarded("repository", findings, repository.full_name):
                yield finding

    def _wants(self, repository: Repository) -> bool:
        if self._chosen:
            return repository.full_name.casefold() in self._chosen
        return not repository.archived


async def _guarded(
    test: str, findings: AsyncIterator[Finding], subject: str = ""
) -> AsyncIterator[Finding]:
    try:
        async for finding in findings:
            yield replace(finding, subject=finding.subject or subject)
    except GitHubError as error:
        yield replace(unanswered(test, error), subject=subject)
