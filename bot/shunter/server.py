"""The server: an `App`, with a store, a GitHub client and HTTP routes around it."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from shunter.app import App
from shunter.clock import Clock, SystemClock
from shunter.context import Services
from shunter.github import GitHubApp
from shunter.github.session import open_session
from shunter.metrics import Metrics
from shunter.runtime.scheduler import Scheduler
from shunter.settings import Settings
from shunter.store import Store, StoreError, open_store
from shunter.store.move import require_whole
from shunter.store.owner import Owner, claim
from shunter.web.front_page import front_page
from shunter.web.routes import ROUTES, Page, Site

_LOGGER = logging.getLogger("shunter.server")

_REQUEST_DRAIN_SECONDS = 4.0
_BACKLOG = 1024


class Server:
    """Either `start()` it on a port of its own, or `mount()` it in your aiohttp application."""

    def __init__(self, app: App, settings: Settings, *, clock: Clock | None = None) -> None:
        self._app = app
        self._settings = settings
        self._clock = clock or SystemClock()
        self._services: Services | None = None
        self._scheduler: Scheduler | None = None
        self._site: Site | None = None
        self._runner: web.AppRunner | None = None

    @property
    def services(self) -> Services:
        if self._services is None:
            raise RuntimeError("The server has not been started.")
        return self._services

    @property
    def store(self) -> Store:
        return self.services.store

    @property
    def url(self) -> str:
        if self._runner is None:
            raise RuntimeError("The server listens on no port of its own.")
        host, port, *_ = self._runner.addresses[0]
        return str(URL.build(scheme="http", host=host, port=port))

    async def start(self) -> None:
        """Open the store, start the lanes and listen. GitHub need not be reachable."""
        if self._runner is not None:
            raise RuntimeError("The server is already running.")
        application = web.Application()
        self.mount(application)
        application.router.add_get("/", front_page)  # not in `mount`: there, `/` is the host's
        runner = web.AppRunner(
            application,
            access_log=None,
            shutdown_timeout=_REQUEST_DRAIN_SECONDS,
            auto_decompress=False,  # GitHub compresses nothing, and signs what it sends
        )
        await runner.setup()
        try:
            settings = self._settings
            await web.TCPSite(runner, settings.host, settings.port, backlog=_BACKLOG).start()
        except BaseException:
            await runner.cleanup()
            raise
        self._runner = runner

    async def idle(self) -> None:
        """Return once nothing is running, and nothing is due at the clock's present time."""
        if self._scheduler is not None:
            await self._scheduler.idle()

    async def stop(self) -> None:
        """Stop listening, let running handlers finish, and close the store."""
        runner, self._runner = self._runner, None
        if runner is not None:
            await runner.cleanup()

    def mount(self, application: web.Application, prefix: str = "") -> None:
        """Add the routes under `prefix`. The server starts and stops with the application."""
        root = f"/{prefix.strip('/')}".rstrip("/")
        application.add_routes(
            [web.route(method, root + path, self._handler(page)) for method, path, page in ROUTES]
        )
        application.cleanup_ctx.append(self._lifetime)

    def _handler(self, page: Page) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            if self._site is None:
                raise web.HTTPServiceUnavailable(text="Shunter is not running.\n")
            return await page(self._site, request)

        return handle

    async def _lifetime(self, application: web.Application) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await self._open(stack)
            yield
            self._site = None
            try:
                await stack.aclose()
            except StoreError as error:
                _LOGGER.error("Stopped with unsaved work, which will be done again: %s", error)

    async def _open(self, stack: AsyncExitStack) -> None:
        settings, clock = self._settings, self._clock
        store = await open_store(settings.database_url, clock)
        stack.push_async_callback(store.close)
        await require_whole(store)
        await claim(store, Owner(settings.app_id, URL(settings.github_api_url).host or ""))
        session = await stack.enter_async_context(open_session(settings.github_api_url))
        metrics = Metrics()
        github = GitHubApp(session, settings, clock, metrics=metrics)
        self._services = Services(self._app, settings, clock, store, github, metrics)
        self._scheduler = Scheduler(self._services)
        stack.push_async_callback(self._scheduler.stop)
        await self._scheduler.start()
        self._site = Site(self._services, self._scheduler)
