"""`shunter serve` as a real process."""

import asyncio
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE

import aiohttp
import pytest
from aiohttp import web

from tests.runtime.node import SECRET, payload, private_key, signed

# The handler holds its delivery until the test writes a line to standard input.
HANDLERS = """
import asyncio, sys
import shunter

app = shunter.App()

@app.on("star")
async def star(event, ctx):
    ctx.log.info("began")
    await asyncio.to_thread(sys.stdin.readline)
    ctx.log.info("finished %d", await ctx.store.increment("stars"))
"""


class Process:
    def __init__(self, process):
        self.process = process
        self.url = None

    async def logs(self, start):
        """The next record whose message starts like this."""
        while line := await self.process.stderr.readline():
            assert line.startswith(b"{"), (line + await self.process.stderr.read(4000)).decode()
            record = json.loads(line)
            if record["message"].startswith("Listening on "):
                self.url = record["message"].split()[-1]
            if record["message"].startswith(start):
                return record
        raise AssertionError(f"The server ended without logging {start!r}.")

    async def send(self, delivery):
        if self.url is None:
            await self.logs("Listening on ")
        body = json.dumps(payload()).encode()
        async with aiohttp.ClientSession() as session:
            response = await session.post(
                self.url, data=body, headers=signed(body, "star", delivery)
            )
            assert response.status == 202

    def let_go(self):
        self.process.stdin.write(b"\n")


@pytest.fixture
async def serve(tmp_path, aiohttp_server):
    async def outage(request):
        raise web.HTTPServiceUnavailable

    github = web.Application()
    github.router.add_route("*", "/{path:.*}", outage)
    (tmp_path / "mine.py").write_text(HANDLERS)
    env = {name: value for name, value in os.environ.items() if not name.startswith("SHUNTER_")}
    env |= {
        "SHUNTER_APP_ID": "1",
        "SHUNTER_PRIVATE_KEY": private_key(),
        "SHUNTER_WEBHOOK_SECRET": SECRET,
        "SHUNTER_GITHUB_API_URL": str((await aiohttp_server(github)).make_url("")),
        "SHUNTER_LOG_FORMAT": "json",
        "SHUNTER_REPLICA_TIMEOUT": "2",
        "PORT": "0",
    }
    started = []

    async def serve(module="mine", **changes):
        command = [sys.executable, "-P", "-m", "shunter", "serve", "--handlers", module]
        process = await asyncio.create_subprocess_exec(
            *command, cwd=tmp_path, env=env | changes, stdin=PIPE, stderr=PIPE
        )
        started.append(process)
        return Process(process)

    yield serve
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def test_sigterm_drains(serve):
    server = await serve()
    await server.send("d")
    assert (await server.logs("began"))["delivery"] == "d"
    server.process.terminate()
    await server.logs("Stopping")
    server.let_go()
    await server.logs("finished 1")
    assert await server.process.wait() == 0


async def test_an_acknowledged_webhook_survives_sigkill(serve, database_url):
    first = await serve(SHUNTER_DATABASE_URL=database_url)
    await first.send("d")
    await first.logs("began")
    first.process.kill()
    await first.process.wait()
    second = await serve(SHUNTER_DATABASE_URL=database_url)
    second.let_go()
    assert (await second.logs("finished 1"))["delivery"] == "d"


async def test_a_frozen_replica_is_replaced_and_then_rejoins(serve, postgres_url):
    frozen = await serve(SHUNTER_DATABASE_URL=postgres_url)
    await frozen.send("d")
    await frozen.logs("began")
    frozen.process.send_signal(signal.SIGSTOP)
    other = await serve(SHUNTER_DATABASE_URL=postgres_url)
    other.let_go()
    await other.logs("finished 1")
    frozen.let_go()
    frozen.process.send_signal(signal.SIGCONT)
    await frozen.logs("This replica lost its lanes")
    other.let_go()
    frozen.let_go()
    frozen.process.terminate()
    assert await frozen.process.wait() == 0
    await other.send("e")
    await other.logs("finished 2")  # the frozen one's count was refused


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"SHUNTER_WEBHOOK_SECRET": ""}, "Error: Not set: SHUNTER_WEBHOOK_SECRET"),
        ({"module": "missing"}, "Error: Cannot load --handlers missing: No module named"),
        ({"SHUNTER_DATABASE_URL": "shunter.db"}, "Error: The database URL must be"),
    ],
)
async def test_it_refuses_to_start_with_a_plain_message(serve, changes, message):
    server = await serve(**changes)
    _, errors = await server.process.communicate()
    assert (server.process.returncode, errors.decode()[: len(message)]) == (1, message)
