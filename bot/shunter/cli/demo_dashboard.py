"""Serves the dashboard of a simulation that runs on, until it is cancelled."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from shunter.cli.demo_traffic import Traffic
from shunter.dashboard import ROUTE, pages
from shunter.durations import HOUR
from shunter.simulator import Rig

SPEED = 60  # simulated seconds in a real one

_REFRESH_SECONDS = 5
_STEP_SECONDS = 150.0
_BEFORE_OPENING = 0.4  # the share of the history that is played before the page opens


async def fast_forward(rig: Rig, seconds: float) -> None:
    """Cheaper than `Rig.advance`, as the bot gets a few minutes of events in one batch."""
    for _ in range(int(seconds // _STEP_SECONDS)):
        rig.clock.advance_to(rig.clock.now() + _STEP_SECONDS)
        await rig.settle()


class LiveDemo:
    """The simulator forgets nothing, so after `length` the demo starts over in a fresh one."""

    def __init__(self, example: Path, *, history: float = 5 * HOUR, length: float = 12 * HOUR):
        self._example = example
        self._history = history
        self._length = length
        self._rig: Rig | None = None
        self._banner = ""

    async def run(self, port: int, on_ready: Callable[[str], None]) -> None:
        """`on_ready` is given the address, each time that there is history to see."""
        application = web.Application()
        application.add_routes([web.get("/", self._home), web.get(ROUTE, self._page)])
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        async with AsyncExitStack() as stack:
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            # All data is made up, so loopback is protection enough and no token is asked for.
            await web.TCPSite(runner, "127.0.0.1", port).start()
            address = f"http://127.0.0.1:{runner.addresses[0][1]}/dashboard/"
            while True:
                await self._play(lambda: on_ready(address))

    async def _play(self, on_ready: Callable[[], None]) -> None:
        async with Rig() as rig:
            Traffic(rig, self._example)
            self._rig, self._banner = rig, "simulated, catching up"
            try:
                # Open the page early, since the whole history takes some seconds to play.
                await fast_forward(rig, self._history * _BEFORE_OPENING)
                on_ready()
                await fast_forward(rig, self._history * (1 - _BEFORE_OPENING))
                self._banner = f"simulated, at {SPEED}× speed"
                for _ in range(int(self._length // SPEED)):
                    next_second = time.monotonic() + 1
                    await rig.advance(SPEED)
                    await asyncio.sleep(next_second - time.monotonic())
            finally:
                self._rig = None

    async def _home(self, request: web.Request) -> web.Response:
        raise web.HTTPFound("/dashboard/")

    async def _page(self, request: web.Request) -> web.Response:
        if self._rig is None:
            return web.Response(status=503, text="Starting.\n", headers={"Refresh": "1"})
        return await pages.respond(
            self._rig.server.services, request, refresh=_REFRESH_SECONDS, banner=self._banner
        )
