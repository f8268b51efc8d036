"""Every route of the server. To add a page, add its handler to `Site` and a line to ROUTES."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from shunter import dashboard
from shunter.context import Services
from shunter.dashboard.holdups import read_all_holdups
from shunter.runtime.scheduler import Scheduler
from shunter.runtime.status import read_status
from shunter.store import StoreError
from shunter.web import access
from shunter.web.intake import Intake

_PROBE_SECONDS = 3.0


class Site:
    """The handlers of a server that is running."""

    def __init__(self, services: Services, scheduler: Scheduler) -> None:
        self.services = services
        self._intake = Intake(services, scheduler)

    async def webhook(self, request: web.BaseRequest) -> web.Response:
        return await self._intake.receive(request)

    async def health(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(self, request: web.Request) -> web.Response:
        if await self._store_works():
            return web.Response(text="ready\n")
        return web.Response(status=503, text="The store is failing. The log has the cause.\n")

    async def metrics(self, request: web.Request) -> web.Response:
        services = self.services
        if services.settings.access_token or not access.is_private(request, services.settings):
            access.require_token(request, services.settings)
        store, now = services.store, services.clock.now()
        try:
            status = await read_status(store) if await self._store_works() else None
            if status is not None:
                services.metrics.show_holdups(await read_all_holdups(store, status.limited, now))
        except StoreError:
            status = None
        services.metrics.show(status, now)
        body = generate_latest(services.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def dashboard(self, request: web.Request) -> web.Response:
        access.require_token(request, self.services.settings)
        from shunter.dashboard import pages  # only now: with the dashboard off, that saves 3 MB

        return await pages.respond(self.services, request)

    async def _store_works(self) -> bool:
        store = self.services.store
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await store.get("probe", float)
                if store.writer.failure:
                    # An unready replica gets no webhooks, so nothing else would try again.
                    await store.put("probe", self.services.clock.now(), ttl=60)
        except (StoreError, TimeoutError):
            return False
        return True


Page = Callable[[Site, web.Request], Awaitable[web.StreamResponse]]

ROUTES: list[tuple[str, str, Page]] = [
    ("POST", "/webhook", Site.webhook),
    ("GET", "/healthz", Site.health),
    ("GET", "/readyz", Site.readiness),
    ("GET", "/metrics", Site.metrics),
    ("GET", dashboard.ROUTE, Site.dashboard),
]
