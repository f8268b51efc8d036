"""`shunter demo`: the whole flow on a bundled example repository."""

import asyncio
import signal
import threading
import webbrowser
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from pathlib import Path

import click

from shunter import simulator
from shunter.app import App
from shunter.cli.demo_dashboard import LiveDemo
from shunter.cli.simulate import perform
from shunter.simulator.scenario import Scenario

EXAMPLE = Path(simulator.__file__).parent / "example"

_PAUSE_SECONDS = 0.08
_LOG = """\
collected 214 items
test/test_nn.py ........................................ [ 61%]
test/test_ops.py ..............F........................ [100%]
========================= FAILURES =========================
____________________ test_softmax_half _____________________

    def test_softmax_half():
        x = tensor([60000.0, 60000.0], dtype=half)
>       assert softmax(x)[0] == 0.5
E       assert nan == 0.5

test/test_ops.py:88: AssertionError
================= short test summary info ==================
FAILED test/test_ops.py::test_softmax_half - assert nan == 0.5
============== 1 failed, 213 passed in 94.12s ==============
make: *** [Makefile:31: test] Error 1
"""


def demo_scenario() -> Scenario:
    return Scenario(
        folder=EXAMPLE,
        repo="example/minitorch",
        author="mira",
        title="Fuse the softmax kernel",
        labels=("runner/big",),
        changed=("csrc/softmax.cpp", "csrc/cuda/softmax.cu"),
        rollout=(EXAMPLE / "rollout.txt").read_text(encoding="utf-8"),
        fail=("win-* / test (2)",),
        failing_step="Test",
        log=_LOG,
    )


@click.command()
@click.option("--serve", is_flag=True, help="Show the dashboard instead, with live traffic.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="With --serve: the port to listen on. Default: a free one.",
)
@click.option("--no-browser", is_flag=True, help="With --serve: only print the address.")
def command(serve: bool, port: int | None, no_browser: bool) -> None:
    """Follow a pull request through a small PyTorch-like repository.

    It needs no account and no network.
    """
    if serve:
        _serve(port or 0, open_browser=not no_browser)
    elif port is not None or no_browser:
        raise click.UsageError("--port and --no-browser go with --serve.")
    else:
        perform(demo_scenario(), App.with_installed_handlers(), pause=_PAUSE_SECONDS)
        click.echo("See the dashboard: shunter demo --serve")
        click.echo("Try it on your own checkout: shunter simulate DIR")


def _serve(port: int, *, open_browser: bool) -> None:
    @cache  # the demo starts over now and then, at the same address
    def announce(address: str) -> None:
        click.echo(f"The dashboard is at {address}\nA minute passes each second. Ctrl-C stops it.")
        if open_browser:  # in a thread, since some launchers return only when the browser quits
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    click.echo("Simulating a few hours of pull requests...")
    try:
        asyncio.run(_until_terminated(LiveDemo(EXAMPLE).run(port, announce)))
    except (KeyboardInterrupt, asyncio.CancelledError):
        click.echo("Stopped.")
    except OSError as error:
        raise click.ClickException(f"Cannot serve the demo: {error.strerror or error}") from error


async def _until_terminated(work: Coroutine[None, None, None]) -> None:
    # SIGTERM cannot be passed on as SIGINT, which a script's background job ignores.
    task = asyncio.create_task(work)
    with suppress(NotImplementedError):  # on Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    await task
