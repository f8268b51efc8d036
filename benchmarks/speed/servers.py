"""The servers that are measured: a process each, on loopback. Their costs are read from /proc."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import aiohttp
from yarl import URL

from benchmarks.speed.load import BenchmarkError
from shunter.simulator import GitHub

CHECKOUT = Path(__file__).resolve().parents[2]

_PROBOT = "probot@14"
_START_SECONDS = 60
_DRAIN_SECONDS = 300
_POLL_SECONDS = 0.02
_FASTEST_DRAIN = 10_000  # events a second. A scrape costs the server time, so none is wasted


@dataclass(frozen=True, slots=True)
class Process:
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    async def get(self, path: str) -> str:
        url = f"http://127.0.0.1:{self.port}{path}"
        async with aiohttp.request("GET", url, raise_for_status=True) as response:
            return await response.text()

    async def metric(self, name: str) -> float:
        """The sum over all labels of one of Shunter's metrics."""
        line = rf"^shunter_{name}(?:{{.*}})? (\S+)$"
        return sum(map(float, re.findall(line, await self.get("/metrics"), re.MULTILINE)))

    async def drain(self) -> None:
        """Wait until Shunter's store shows every delivery as handled."""
        async with asyncio.timeout(_DRAIN_SECONDS):
            while backlog := await self.metric("backlog"):  # noqa: ASYNC110 (another process)
                await asyncio.sleep(max(_POLL_SECONDS, backlog / _FASTEST_DRAIN))


Running = AbstractAsyncContextManager[Process]


@asynccontextmanager
async def shunter(github: GitHub, database_url: str, *options: str) -> AsyncIterator[Process]:
    """`shunter serve`, with the built-in handlers and the default settings."""
    environment = github.environment() | {"SHUNTER_DATABASE_URL": database_url}
    async with _run([sys.executable, "-m", "shunter", "serve", *options], environment) as process:
        github.app.webhook_url = f"http://127.0.0.1:{process.port}/webhook"
        try:
            yield process
        finally:
            github.app.webhook_url = ""
        if await process.metric("handler_failures_total"):
            raise BenchmarkError("One of Shunter's handlers failed.")


def gidgethub(github: GitHub) -> Running:
    command = [sys.executable, "-m", "benchmarks.speed.peers.plain"]
    return _run(command, {"WEBHOOK_SECRET": github.app.webhook_secret})


def probot(github: GitHub, home: Path) -> Running:
    environment = {
        "APP_ID": str(github.app.id),
        "PRIVATE_KEY": github.app.private_key,
        "WEBHOOK_SECRET": github.app.webhook_secret,
        "WEBHOOK_PATH": "/webhook",
        "GHE_PROTOCOL": "http",
        "GHE_HOST": URL(github.url).authority,
        "HOST": "127.0.0.1",
        "NODE_ENV": "production",
        "LOG_LEVEL": "warn",  # or it logs each request, which the others do not
    }
    return _run(["node", str(home / "probot.mjs")], environment)


def install_probot() -> Path:
    """The folder that holds it, which git ignores."""
    home = CHECKOUT / ".tools" / "probot"
    if not (home / "node_modules" / "probot").is_dir():
        if not shutil.which("npm"):
            raise BenchmarkError("Probot needs Node.js and npm. Install them, or give --no-probot.")
        home.mkdir(parents=True, exist_ok=True)
        quietly = ["--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        command = ["npm", "install", "--prefix", str(home), "--ignore-scripts", *quietly, _PROBOT]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise BenchmarkError(f"npm could not install {_PROBOT}.")
    shutil.copy(Path(__file__).parent / "peers" / "probot.mjs", home)
    return home


@asynccontextmanager
async def _run(command: Sequence[str], environment: Mapping[str, str]) -> AsyncIterator[Process]:
    """In an empty folder and a bare environment, so that no real App's settings are found."""
    port = _free_port()
    basics = {"PATH": os.environ["PATH"], "PYTHONPATH": str(CHECKOUT), "PORT": str(port)}
    with TemporaryDirectory() as folder, TemporaryFile("w+") as log:
        child = subprocess.Popen(  # noqa: ASYNC220 (nothing else is being timed)
            command, cwd=folder, env={**basics, **environment}, stdout=log, stderr=log
        )
        try:
            await _await_port(child, port)
            yield Process(child.pid, port)
        except Exception:
            log.seek(0)
            print(f"The server's log ends:\n{log.read()[-3000:]}", file=sys.stderr)
            raise
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(child.wait, 1)
            child.kill()
            child.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def _await_port(child: subprocess.Popen[bytes], port: int) -> None:
    async with asyncio.timeout(_START_SECONDS):
        while child.poll() is None:
            with suppress(ConnectionError):
                _, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.close()
                return
            await asyncio.sleep(_POLL_SECONDS)
    raise BenchmarkError("A server ended as it started.")
