"""The App's own client, and one for each installation."""

from collections import defaultdict
from functools import partial

import aiohttp

from shunter.clock import Clock
from shunter.github.auth import AppCredentials, Credentials, InstallationCredentials, IssuedToken
from shunter.github.client import GitHub
from shunter.github.limits import Limits, Quota
from shunter.github.transport import ReplyCache, Transport
from shunter.github.versions import ApiVersion
from shunter.metrics import Metrics
from shunter.settings import Settings


class GitHubApp:
    """Tokens, rate limits and cached replies are kept apart by installation."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        settings: Settings,
        clock: Clock,
        *,
        metrics: Metrics | None = None,
    ) -> None:
        self.app_id = settings.app_id
        self.version = ApiVersion()
        self._session = session
        self._base_url = settings.github_api_url
        self._clock = clock
        self._metrics = metrics or Metrics()
        self._installations: dict[int, GitHub] = {}
        self._limits: defaultdict[int, Limits] = defaultdict(Limits)
        self._cache = ReplyCache()
        self._credentials = AppCredentials(self.app_id, settings.signing_key, clock)
        self.api = self._client(self._credentials)

    def installation(self, installation_id: int) -> GitHub:
        if installation_id not in self._installations:
            path = f"/app/installations/{installation_id}/access_tokens"
            # A client of its own, or a limit that another call runs into would stop all tokens.
            mint = partial(self._client(self._credentials).fetch, path, IssuedToken, method="POST")
            credentials = InstallationCredentials(mint, self._clock)
            limits = self._limits[installation_id]
            self._installations[installation_id] = self._client(credentials, limits)
        return self._installations[installation_id]

    def forget(self, installation_id: int) -> None:
        """Start afresh with a new token and no cached replies. The limits stay as they are."""
        self._installations.pop(installation_id, None)

    def quotas(self) -> dict[int, Quota]:
        clients = self._installations.items()
        return {number: client.quota for number, client in clients if client.quota}

    def _client(self, credentials: Credentials, limits: Limits | None = None) -> GitHub:
        return GitHub(
            Transport(
                self._session,
                self._base_url,
                credentials,
                self._clock,
                self._metrics,
                self.version,
                cache=self._cache,
                limits=limits,
            )
        )
