"""The two ends of GitHub's manifest flow: what is asked for, and what comes back."""

from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from shunter.github import Unavailable
from shunter.github.errors import error_for
from shunter.github.models import User
from shunter.github.session import open_session
from shunter.github.transport import USER_AGENT
from shunter.manifest import load_manifest
from shunter.onboarding import grants
from shunter.onboarding.addresses import GitHubAddress
from shunter.onboarding.credentials import one_line_key

MAX_NAME = 34

_TIMEOUT = aiohttp.ClientTimeout(total=30)
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": USER_AGENT,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Application:
    """The App that the user asks for."""

    github: GitHubAddress
    webhook: URL
    organization: str | None = None
    name: str | None = None
    watch_only: bool = False
    variables: bool = False
    public: bool = False

    def manifest(self, redirect: URL) -> dict[str, Any]:
        manifest = load_manifest()
        # A name is unique on all of GitHub, so the plain one would be refused.
        suggested = f"{manifest['name']} for {self.organization or self.webhook.host}"
        return manifest | {
            "name": self.name or suggested[:MAX_NAME],
            "url": str(self.webhook.origin()),
            "hook_attributes": {"url": str(self.webhook), "active": True},
            "redirect_url": str(redirect),
            "public": self.public,
            "default_permissions": grants.permissions(
                watch_only=self.watch_only, variables=self.variables
            ),
        }


class RegisteredApp(msgspec.Struct, frozen=True):
    id: int
    name: str
    slug: str
    html_url: str
    owner: User
    pem: str
    webhook_secret: str

    def __repr__(self) -> str:
        return f"<RegisteredApp {self.slug}>"

    @property
    def install_url(self) -> str:
        return f"{self.html_url}/installations/new"


async def convert(github: GitHubAddress, code: str) -> RegisteredApp:
    """Trade the redirect's code for the credentials. It works once. Raises `GitHubError`."""
    url = github.api / "app-manifests" / code / "conversions"
    try:
        async with (
            open_session(str(github.api)) as session,
            session.post(url, headers=_HEADERS, timeout=_TIMEOUT, allow_redirects=False) as reply,
        ):
            body = await reply.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = str(error).replace(code, "CODE") or type(error).__name__
        raise Unavailable(0, f"No reply from {github.api}: {cause}") from None
    if reply.status != 201:
        raise error_for(reply.status, reply.headers, body)
    try:
        return msgspec.json.decode(body, type=RegisteredApp)
    except ValueError as error:
        raise Unavailable(reply.status, f"GitHub's reply makes no sense: {error}") from None


def environment(application: Application, app: RegisteredApp) -> dict[str, str]:
    """The settings with which the server runs this App."""
    values = {
        "SHUNTER_APP_ID": str(app.id),
        "SHUNTER_PRIVATE_KEY": one_line_key(app.pem),
        "SHUNTER_WEBHOOK_SECRET": app.webhook_secret,
        "SHUNTER_GITHUB_API_URL": str(application.github.api),
    }
    if application.public:
        values["SHUNTER_INSTALLATIONS"] = app.owner.login
    return values
