"""Times the log reader on 5 MB and 50 MB of made-up logs of several shapes.

    python -m benchmarks.joblogs

Each size is read in a process of its own, in chunks of 64 KB. Exits 1 if a target is missed.
"""

import asyncio
import multiprocessing
import random
import resource
import sys
import time
from collections.abc import Callable, Iterator

from shunter.joblogs import explain

MB = 1_000_000
TARGET_SECONDS = 2.0
TARGET_MEMORY = 50  # MB
TARGET_GROWTH = 10.0

_TIME = b"2026-01-05T10:00:00.0000000Z "
_END = (
    b"\n%sFAILED tests/test_ops.py::test_half - assert 1 == 2\n"
    b"%s##[error]Process completed with exit code 1.\n" % (_TIME, _TIME)
)


def _lines(template: bytes) -> Callable[[], bytes]:
    return lambda: b"".join(_TIME + template % number + b"\r\n" for number in range(2000))


SHAPES: dict[str, Callable[[], bytes]] = {
    "passing tests": _lines(b"tests/test_ops.py::test_add[%d] \x1b[32mPASSED\x1b[0m [ 12%%]"),
    "a build": _lines(b"[%d/9000] Building CXX object src/CMakeFiles/core.dir/ops/add.cpp.o"),
    "every line an error": _lines(b"src/a.c:%d:1: error: unknown type name 'half'"),
    "long errors": _lines(b"ValueError: %d " + b"/a1b2.c3/0 12s tmp" * 100),
    "every line a test": _lines(b"    --- FAIL: TestHalf/%d (0.00s)"),
    "every line a step": _lines(b"##[group]Run %d\nshell: sh\n##[endgroup]"),
    "one endless line": lambda: b"error: ##[group]Run \x1b[" * 20_000,
    "empty lines": lambda: b"\n" * 500_000,
    "colours": lambda: (b"a\x1b[m" * 100 + b"\n") * 1000,
    "binary": lambda: random.Random(0).randbytes(500_000),
}


def _chunks(body: bytes, size: int) -> Iterator[bytes]:
    while size > 0:
        for start in range(0, min(len(body), size), 1 << 16):
            yield body[start : min(start + (1 << 16), size)]
        size -= len(body)
    yield _END


def _peak_memory() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MB


def measure(shape: str, size: int) -> tuple[float, float]:
    """CPU seconds and extra megabytes, with the compiling of the rules."""
    body = SHAPES[shape]()
    memory, start = _peak_memory(), time.process_time()
    finding = explain(_chunks(body, size))
    if finding.headline is None or finding.kind != "test":
        raise AssertionError(f"{shape}: the failure at the log's end was not found")
    return time.process_time() - start, _peak_memory() - memory


async def longest_stall(shape: str) -> float:
    """The longest that the event loop waits while a thread reads 50 MB, as in the server."""
    reading = asyncio.ensure_future(asyncio.to_thread(explain, _chunks(SHAPES[shape](), 50 * MB)))
    longest = 0.0
    while not reading.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)
    return longest


def main() -> int:
    missed = False
    print(f"{'Log':22}{'5 MB':>8}{'50 MB':>8}{'Growth':>8}{'Memory':>9}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for shape in SHAPES:
            small, _ = pool.apply(measure, (shape, 5 * MB))
            large, memory = pool.apply(measure, (shape, 50 * MB))
            print(f"{shape:22}{small:7.2f}s{large:7.2f}s{large / small:7.1f}x{memory:6.0f} MB")
            missed |= large > min(TARGET_SECONDS, small * TARGET_GROWTH) or memory > TARGET_MEMORY
    stall = asyncio.run(longest_stall("passing tests"))
    print(f"The event loop's longest wait meanwhile: {stall * 1000:.0f} ms")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
