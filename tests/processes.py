"""Real processes beside a test's event loop, on which the simulator goes on answering."""

import asyncio
import re
import signal
import socket
from contextlib import asynccontextmanager, suppress

import aiohttp

_PATIENCE = 240  # the demo plays its first hours in 90 seconds on a busy machine


class Process:
    def __init__(self, process):
        self._process = process
        self._reader = asyncio.create_task(self._read())
        self.output = ""

    async def _read(self):
        while chunk := await self._process.stdout.read(65536):
            self.output += chunk.decode(errors="replace")

    @property
    def running(self):
        return not self._reader.done()

    async def until(self, condition):
        """Wait until `await condition()` is true. Fails with the output if it never is."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while self.running:
                    if result := await condition():
                        return result
                    await asyncio.sleep(0.05)
        result = await condition()
        assert result, f"Waited in vain. The process wrote:\n{self.output}"
        return result

    async def says(self, pattern):
        async def said():
            return re.search(pattern, self.output)

        return await self.until(said)

    async def answers(self, url):
        async def answered():
            with suppress(aiohttp.ClientError):
                async with aiohttp.request("GET", url) as reply:
                    return reply.status == 200

        await self.until(answered)

    async def exit_code(self):
        await self._reader
        return await self._process.wait()

    async def stop(self, number=signal.SIGTERM):
        with suppress(ProcessLookupError):
            self._process.send_signal(number)
        return await self.exit_code()


@asynccontextmanager
async def started(*command, **options):
    process = Process(
        await asyncio.create_subprocess_exec(
            *map(str, command),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            # A shell's background job ignores Ctrl-C, and so would its children.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )
    )
    try:
        yield process
    finally:
        if process.running:
            await process.stop(signal.SIGKILL)
        await process.exit_code()


async def run(*command, **options):
    """The exit code and the output."""
    async with started(*command, **options) as process:
        return await process.exit_code(), process.output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
