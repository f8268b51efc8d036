"""A short log of each tool. `»` marks the headline."""

import pytest

from shunter.joblogs import explain
from tests.joblogs.logs import job, step

TESTS = {
    "pytest": ("""
        tests/a.py::test_half[a - b] FAILED [ 50%]
        »FAILED tests/a.py::test_half[a - b] - DeprecationWarning: old
        ERROR tests/b.py - ImportError: no
        == 1 failed, 1 error in 0.5s ==
        """, ["tests/a.py::test_half[a - b]", "tests/b.py"]),
    "pytest with no summary": ("""
        »_______ Ops.test_half _______
        E   assert 1 == 2
        """, ["Ops.test_half"]),
    "unittest": ("""
        test_half (ops.T.test_half) ... FAIL
        »FAIL: test_half (ops.T.test_half)
        AssertionError: 1 != 2
        FAILED (failures=1)
        """, ["test_half (ops.T.test_half)"]),
    "jest": ("""
          ● Console
        FAIL src/ops.test.js
        »  ● ops › halves

            expect(received).toBe(expected)
        Tests:       1 failed, 3 passed, 4 total
        """, ["ops › halves"]),
    "jest under turbo": ("»web:test:   ● ops › halves", ["ops › halves"]),
    "vitest": ("» FAIL  ops.test.ts > ops > halves", ["ops.test.ts > ops > halves"]),
    "mocha": ("""
        ops
          1) halves
          1 failing
        »  1) ops
               halves:
             AssertionError: 1 == 2
        """, ["ops halves"]),
    "TAP": ("not ok 1 - later # TODO\n»not ok 2 - halves", ["halves"]),
    "go": ("""
        --- FAIL: TestHalf (0.00s)
        »    --- FAIL: TestHalf/odd (0.00s)
                ops_test.go:9: got 1
        FAIL\texample.com/ops\t0.01s
        """, ["TestHalf/odd"]),
    "cargo": ("""
        »test ops::half ... FAILED
        ---- ops::half stdout ----
        thread 'ops::half' panicked at src/ops.rs:4:9:
        test result: FAILED. 3 passed; 1 failed; 0 ignored
        error: test failed, to rerun pass `--lib`
        """, ["ops::half"]),
    "maven": ("""
        [ERROR] Tests run: 2, Failures: 1, Errors: 0, Time elapsed: 0.1 s <<< FAILURE! -- in OpsTest
        »[ERROR] OpsTest.half -- Time elapsed: 0.01 s <<< FAILURE!
        [ERROR]   OpsTest.half:9 expected:<1> but was:<2>
        [ERROR] Failed to execute goal surefire:test on project ops: There are test failures.
        """, ["OpsTest.half"]),
    "gradle": ("""
        »OpsTest > half() FAILED
            org.opentest4j.AssertionFailedError at OpsTest.java:9
        > Task :ops:test FAILED
        """, ["OpsTest > half()"]),
    "ctest": ("»2/2 Test #2: half ......***Failed    0.01 sec\n\t  2 - half (Failed)", ["half"]),
    "googletest": ("""
        [ RUN      ] Ops.Half
        ops_test.cc:9: Failure
        »[  FAILED  ] Ops.Half (0 ms)
        [  FAILED  ] 1 test, listed below:
        [  FAILED  ] Ops.Half
        """, ["Ops.Half"]),
    "bazel": ("»//ops:half_test      FAILED in 0.3s", ["//ops:half_test"]),
    "rspec": ("»rspec ./spec/ops_spec.rb:4 # Ops halves", ["Ops halves"]),
    "dotnet": ("»  Failed Ops.Tests.Half [12 ms]", ["Ops.Tests.Half"]),
}  # fmt: skip

OTHERS = [
    ("build", "»a.c:2:20: error: 'y' undeclared\na.c:3:1: error: more\nmake: *** [all] Error 1"),
    ("build", "FAILED: a.obj\n»C:\\src\\a.cpp(12): error C2065: 'y': undeclared identifier"),
    ("build", "»error[E0308]: mismatched types\n --> a.rs:1:2\nerror: could not compile `a`"),
    ("build", "»error: unused import\n --> a.rs:1:2\nerror: could not compile `a`"),
    ("build", "»src/a.ts(1,5): error TS2322: Type 'string' is not assignable"),
    ("build", "»./a.go:4:2: undefined: y"),
    ("build", "»undefined reference to `g'\ncollect2: error: ld returned 1 exit status"),
    ("build", "»[ERROR] /src/A.java:[1,30] cannot find symbol"),
    ("build", "»CMake Error at CMakeLists.txt:6 (find_package):\n-- Configuring incomplete"),
    ("build", "»ERROR: Could not find a version that satisfies x\nERROR: No matching distribution"),
    ("build", "npm error code E404\n»npm error 404 Not Found\nnpm error\nnpm error 404 Note that"),
    ("build", '»#7 1.25 E: No x\nERROR: process "apt" did not complete successfully'),
    ("lint", "»a.py:1:8: F401 `os` imported but unused\nFound 1 error."),
    ("lint", "»F401 [*] `os` imported but unused\n --> a.py:1:8"),
    ("lint", "»a.py:3: error: Incompatible return value type  [return-value]"),
    ("lint", "/src/a.js\n»  1:1  error  'y' is not defined  no-undef\n✖ 1 problem"),
    ("lint", "»[warn] a.js\n[warn] Code style issues found in the above file."),
    ("lint", "»Diff in /src/a.rs:1:"),
    ("lint", "»trim whitespace..........Failed\n- hook id: trim\ncheck yaml..........Passed"),
    ("unknown", "»fatal: couldn't find remote ref nope"),
    ("unknown", "»./ci.sh: line 3: 4711 Segmentation fault      (core dumped) ./a"),
    ("unknown", "»./ci.sh: line 3: tool: command not found"),
    ("unknown", "+ echo 'error: x'\n»The lock file is out of date\n+ exit 1"),
    ("unknown", "»Every change needs a note in CHANGES"),
    ("infrastructure", "»fatal: unable to access 'https://example.com/': Could not resolve host"),
    ("infrastructure", "»OSError: [Errno 28] No space left on device\nerror: cannot clean up"),
    ("infrastructure", "»./ci.sh: line 3: 4711 Killed      ./a"),
    ("infrastructure", "»##[error]The runner has received a shutdown signal."),
    ("timeout", "»##[error]The action 'Test' has timed out after 5 minutes."),
    ("timeout", "»panic: test timed out after 10m0s"),
]  # fmt: skip


def read(output):
    finding = explain(job(step(output.replace("»", ""))))
    marked = next(line for line in output.splitlines() if "»" in line)
    assert finding.headline.text == marked.replace("»", "").replace("##[error]", "").strip()
    assert finding.headline.line in [line.line for line in finding.excerpt]
    return finding


@pytest.mark.parametrize("tool", TESTS)
def test_a_test_runner(tool):
    output, tests = TESTS[tool]
    finding = read(output)
    assert (finding.kind, list(finding.tests), finding.partial) == ("test", tests, False)


@pytest.mark.parametrize(("kind", "output"), OTHERS)
def test_another_tool(kind, output):
    finding = read(output)
    assert (finding.kind, finding.tests) == (kind, ())


@pytest.mark.parametrize(
    ("output", "path", "line"),
    [
        ("/home/runner/work/ops/ops/src/a.c:2:20: error: no", "src/a.c", 2),
        ("D:\\a\\ops\\ops\\src\\a.cpp(12): error C2065: no", "src/a.cpp", 12),
        ("error[E0308]: no\n --> src/a.rs:7:2", "src/a.rs", 7),
        ("/__w/ops/ops/a.js\n  1:1  error  no  rule\n  5:1  error  no  rule", "a.js", 5),
        ('  File "/__w/ops/ops/a.py", line 9, in f\n    g()\nKeyError: 1', "a.py", 9),
        ("____ test_a ____\nE   assert 0\n\ntests/a.py:4: AssertionError", "tests/a.py", 4),
        ("● halves\n\n  no\n      at Object.toBe (src/a.test.js:3:49)", "src/a.test.js", 3),
    ],
)
def test_where_an_error_points(output, path, line):
    location = explain(job(step(output))).locations[-1]
    assert (location.path, location.line) == (path, line)
