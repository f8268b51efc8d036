"""Which line is the headline among others that look like errors. `»` marks it."""

import pytest

from shunter.joblogs import explain
from tests.joblogs.logs import job, step
from tests.joblogs.test_tools import read

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n'
NOISY = {
    "an exception of any name": f"KeyError: 1\n{TRACEBACK}    g()\n»ops.BadSetting: no key 1",
    "quoted source": f'{TRACEBACK}    check("Segmentation fault")\n»AssertionError: no server',
    "a file named like a crash": "Building MemoryError.cpp.o\n»ninja: error: 'a.h' is missing",
    "pip's cross": "  × Getting requirements did not run successfully.\n»  ImportError: no numpy",
    "uv's cross": "»  × No solution found when resolving dependencies:",
    "a long message": "»npm error Out of sync\n" + "npm error\n" * 6 + "npm error aliases: ic",
    "npm's advice": "»Error: no x\nnpm ERR! a@1.0.0 b: `node b`\nnpm ERR! Failed at the b script.",
    "gradle's heading": "* What went wrong:\n»A problem occurred configuring 'a'.\n> No a:b:1",
    "vite's heading": 'error during build:\n»[vite]: Rollup failed to resolve import "x"',
    "an error outside vitest's tests": "»TypeError: no\n  Tests  9 passed (9)\n Errors  1 error",
    "a cancelled step": "Error: Not implemented\n»##[error]The operation was canceled.",
    "a line with no reason": "»error: no such table\n" + ".\n" * 6 + "Error: Test failures",
    "catch2": "»/w/t.cpp:12: FAILED:\n  REQUIRE( half(4) == 3 )\nERROR: cleanup skipped",
}
FAILING = {
    "a retried test": (
        "FAILED a.py::test_a\n1 failed in 1s\n1 passed in 1s\n»FAILED a.py::test_b\n1 failed in 1s",
        ["a.py::test_a", "a.py::test_b"],
    ),
    "playwright's flaky test": (
        "  1) a.ts:3:1 › shaky ──\n»  2) b.ts:3:1 › broken ──\n  1 flaky\n    a.ts:3:1 › shaky ──",
        ["b.ts:3:1 › broken"],
    ),
    "ScalaTest": ("»[info] - halves *** FAILED ***\n[error] sbt.TestsFailedException", ["halves"]),
    "meson": ("»2/3 ops:half   FAIL   0.02s   exit status 1\nerror: no cache", ["ops:half"]),
    "karma": ("»Chrome Headless 120.0 (Linux x86_64) Ops halves FAILED", ["Ops halves"]),
    "bun": ("»(fail) ops > halves [0.12ms]", ["ops > halves"]),
    "dart": ("»00:03 +4 -1: halves [E]\n  Expected: <2>", ["halves"]),
    "julia": ("»halves: Test Failed at a.jl:3\nERROR: LoadError: Some tests", ["halves"]),
}


@pytest.mark.parametrize("name", NOISY)
def test_the_cause_outranks_the_noise(name):
    assert read(NOISY[name]).tests == ()


@pytest.mark.parametrize("name", FAILING)
def test_the_failing_test_outranks_the_noise(name):
    output, tests = FAILING[name]
    assert list(read(output).tests) == tests


@pytest.mark.parametrize(
    "output",
    [
        'error: script "test" exited with code 1',
        "ESLint found too many warnings (maximum: 0).",
        "RuntimeError: test_ops failed!",
        "##[error]Cypress tests: 1 failed",
        "##[error]issues found",
        "##[error]Unit tests failed on Linux",
        "##[error]web#test: command (/w) pnpm run test exited (1)",
        "Execution failed for task ':test'.\n> There were failing tests. See the report at: a.html",
        "diff --git a/x b/x\n--- a/x\n-a\n+b",
    ],
)
def test_an_error_that_gives_no_reason_cannot_excuse_a_failure(output):
    assert explain(job(step(output))).causes == ()


def test_an_error_above_its_tests_name_tells_two_failures_apart():
    one, other = (explain(job(step(f"error: no {what}\n(fail) halves"))) for what in ("a", "b"))
    assert one.tests == other.tests == ("halves",)
    assert one.signature != other.signature
