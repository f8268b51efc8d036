import asyncio
import gc
import os
import re
import signal
import socket
import sys
from contextlib import suppress

import aiohttp
from click.testing import CliRunner

from shunter.cli import main
from shunter.cli.demo import EXAMPLE
from shunter.cli.demo_dashboard import SPEED, LiveDemo
from shunter.simulator.world import World
from tests.dashboard.reader import rows, words
from tests.processes import started


async def read(url):
    async with aiohttp.request("GET", url) as reply:
        return await reply.text()


async def test_the_demo_opens_a_browser_on_live_traffic_and_stops_on_ctrl_c(tmp_path):
    opened, scratch = tmp_path / "opened", tmp_path / "scratch"
    scratch.mkdir()
    browser = f"sh -c 'echo $0 > {opened}' %s"
    env = os.environ | {"BROWSER": browser, "TMPDIR": str(scratch)}
    async with started(sys.executable, "-m", "shunter", "demo", "--serve", env=env) as demo:
        address = (await demo.says(r"at (http://127.0.0.1:\d+/dashboard/)\n"))[1]
        home = f"{address}example/minitorch/"
        assert rows(await read(address), "pulls")

        async def is_live():
            page = await read(address)
            return "60× speed" in page and page

        grid = await demo.until(is_live)
        assert len(rows(grid, "pulls")) >= 8 and rows(grid, "trunk")
        assert all(word in words(grid) for word in ("passed", "failed", "running", "fork"))
        assert all(text in words(grid) for text in ("Trunk is red", "WinError 32", "overridden"))
        assert rows(await read(home + "flaky"), "tests")
        fleets = await read(home + "fleets")
        assert rows(fleets, "moves") and "Shunter moved" in words(fleets)
        assert "$" in rows(await read(home + "cost"), "fleet")[0]

        def clock(page):
            return re.search(r"[\d:]+ UTC ·", page)[0]

        async def has_moved_on():
            return clock(await read(address)) != clock(grid)

        await demo.until(has_moved_on)
        assert await demo.stop(signal.SIGINT) == 0
    assert opened.read_text().strip() == address
    assert demo.output.endswith("Stopped.\n") and "Traceback" not in demo.output
    assert list(scratch.iterdir()) == []


async def test_the_demo_stops_on_kill_as_a_background_job_of_a_script(tmp_path):
    script = '"$0" -m shunter demo --serve --no-browser & echo "job $!"; wait $!'
    env = os.environ | {"TMPDIR": str(tmp_path)}
    async with started("sh", "-c", script, sys.executable, env=env) as shell:
        job = int((await shell.says(r"job (\d+)"))[1])
        try:
            await shell.says("The dashboard is at")
            os.kill(job, signal.SIGTERM)
            await shell.says("Stopped")
            assert await shell.exit_code() == 0
        finally:
            if shell.running:
                os.kill(job, signal.SIGKILL)
    assert list(tmp_path.iterdir()) == []


async def test_the_demo_starts_over_and_frees_what_it_simulated():
    def worlds():
        gc.collect()
        return sum(isinstance(each, World) for each in gc.get_objects())

    before, starts = worlds(), asyncio.Queue()
    show = LiveDemo(EXAMPLE, history=300, length=SPEED)
    playing = asyncio.create_task(show.run(0, starts.put_nowait))
    addresses = {await starts.get() for _ in range(3)}
    assert len(addresses) == 1
    assert worlds() == before + 1
    playing.cancel()
    with suppress(asyncio.CancelledError):
        await playing


def test_mistaken_options_are_explained():
    assert "go with --serve" in CliRunner().invoke(main, ["demo", "--no-browser"]).output
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["demo", "--serve", "--port", port])
    assert result.exit_code == 1
    assert "address already in use" in result.output
