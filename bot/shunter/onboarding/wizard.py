"""The pages on loopback that lead a browser to GitHub and receive it back."""

import asyncio
import hmac
import json
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from yarl import URL

from shunter.github import GitHubError
from shunter.onboarding import credentials, grants
from shunter.onboarding.addresses import without_secrets
from shunter.onboarding.credentials import SetupError
from shunter.onboarding.registration import Application, RegisteredApp, convert, environment

_HOST = "127.0.0.1"
_CODE = re.compile(r"[\w-]{1,200}", re.ASCII)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "strict-origin",
}
_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
)


@dataclass(frozen=True, slots=True)
class Outcome:
    app: RegisteredApp
    saved: Path


class Wizard:
    """Use it as `async with Wizard(...) as wizard:`, and send a browser to `wizard.url`."""

    def __init__(
        self, application: Application, folder: Path, *, port: int, warn: Callable[[str], None]
    ) -> None:
        self._application = application
        self._folder = folder
        self._port = port
        self._warn = warn
        self._state = secrets.token_urlsafe(24)
        self._converting = asyncio.Lock()
        self._outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        site = web.Application()
        site.router.add_get("/", self._start)
        site.router.add_get("/registered", self._finish, allow_head=False)
        self._runner = web.AppRunner(site, access_log=None, shutdown_timeout=2)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, _HOST, self._port).start()
        except OSError as error:
            await self._runner.cleanup()
            raise SetupError(
                f"Cannot listen on {_HOST}:{self._port}: {error.strerror}. Choose another --port."
            ) from error
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._runner.cleanup()

    @property
    def url(self) -> URL:
        """The first page reveals the secret `state`, so it too requires that value."""
        port = self._runner.addresses[0][1]
        return URL.build(scheme="http", host=_HOST, port=port, path="/") % {"state": self._state}

    async def outcome(self) -> Outcome:
        return await self._outcome

    def _is_ours(self, request: web.Request) -> bool:
        offered = request.query.get("state", "").encode(errors="replace")
        return hmac.compare_digest(offered, self._state.encode())

    async def _start(self, request: web.Request) -> web.Response:
        if not self._is_ours(request):
            return _foreign()
        application = self._application
        # The browser's own view of this address, which differs behind a forwarded port.
        manifest = application.manifest(request.url.with_path("/registered"))
        form = application.github.app_settings(application.organization) / "new"
        return _page(
            "start.html",
            application=application,
            manifest=manifest,
            reasons=grants.REASONS,
            manifest_json=json.dumps(manifest),
            webhook=without_secrets(application.webhook),
            form=form % {"state": self._state},
        )

    async def _finish(self, request: web.Request) -> web.Response:
        if not self._is_ours(request):
            self._warn("Ignored a redirect whose state is not this setup's. Still waiting.")
            return _foreign()
        code = request.query.get("code", "")
        if not _CODE.fullmatch(code):
            return _trouble(400, "GitHub sent no code", "Start again from the terminal's address.")
        async with self._converting:  # a browser may ask twice, and the code works once
            if not self._outcome.done():
                try:
                    self._outcome.set_result(await self._register(code))
                except GitHubError as error:
                    advice = f"Reload the page to try again. If that fails too, {self._rescue()}"
                    self._warn(f"GitHub gave no credentials ({error}). {advice}")
                    return _trouble(502, "GitHub gave no credentials", str(error), advice)
                except SetupError as error:
                    self._outcome.set_exception(error)
        if failure := self._outcome.exception():
            return _trouble(500, "The credentials are not saved", str(failure))
        outcome = self._outcome.result()
        done = _page("done.html", app=outcome.app, saved=outcome.saved)
        # It holds no secret, and setup has exited by the time that someone comes back to it.
        done.headers["Cache-Control"] = "private, max-age=86400"
        return done

    async def _register(self, code: str) -> Outcome:
        app = await convert(self._application.github, code)
        try:
            return Outcome(app, credentials.save(self._folder, environment(self._application, app)))
        except OSError as error:
            raise SetupError(
                f"The App is registered, but {self._folder} cannot take its credentials: "
                f"{error.strerror}. Put that right, {self._rescue()}"
            ) from error

    def _rescue(self) -> str:
        listing = self._application.github.app_settings(self._application.organization)
        return f"delete the App at {listing} and run `shunter setup` again."


def _foreign() -> web.Response:
    return _trouble(
        403,
        "This link is not from this setup",
        "Its state does not match, so nothing was saved.",
        "Open the address that `shunter setup` printed in your terminal.",
    )


def _trouble(status: int, title: str, *paragraphs: str) -> web.Response:
    return _page("trouble.html", status, title=title, paragraphs=paragraphs)


def _page(template: str, status: int = 200, **values: object) -> web.Response:
    text = _TEMPLATES.get_template(template).render(values)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)
