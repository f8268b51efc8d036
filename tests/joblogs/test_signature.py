import pytest

from shunter.joblogs import explain
from tests.joblogs.logs import job, pytest_log, pytest_output, step

A, B = ("test_a", "assert 1 == 2"), ("test_b", "assert 1 == 2")


def read(output):
    return explain(job(step(output)))


SAME = [
    ("OSError: no {}", "/tmp/tmpa8x_01zq/out", "/tmp/tmp77kd0p1m/out"),
    ("OSError: no {}", "/tmp/pytest-of-ci/pytest-0/popen-gw1/a", "/tmp/pytest-of-me/pytest-3/a"),
    ("OSError: no {}", r"C:\Users\A~1\AppData\Local\Temp\x1\a", r"C:\Users\b\Temp\y2\a"),
    ("{}/src/a.c:1:1: error: no", "/home/runner/work/ops/ops", "/opt/big-17/_work/ops/ops"),
    ("{}/src/a.c:1:1: error: no", "/__w/ops/ops", "/var/lib/jenkins/workspace"),
    ("src/a.c:{}: error: no", "10:1", "14:1"),
    ("fatal: gave up at {}", "2026-01-05T10:00:01Z after 1.5s", "2026-02-07T23:10:44Z after 2m3s"),
    ("TypeError: <Ops object at {}>", "0x7f27f61160", "0x7f99aa0010"),
    ("OSError: refused by {}", "10.0.3.4:40112 (pid 12)", "10.9.1.77:5121 (pid 977)"),
    ("RuntimeError: no data for shard {}", "1 of 4", "3 of 4"),
    ("fatal: bad object {}", "3f2a9c1d", "77e0b1aa"),
    ("KeyError: 1\nops {} failed!", "1/4", "2/4"),
    ("--- FAIL: TestA ({}s)\n    a_test.go:3: got 1", "0.01", "7.20"),
    ("test a ... FAILED\n---- a stdout ----\nthread 'a' ({}) panicked at a.rs:1:1:\nno", "12", "9"),
    ("{}\n" + pytest_output(A), "ValueError: from a test that passes", "collected 9 items"),
    ("=== RUN TestB\n    b_test.go:1: {}\n=== RUN TestA\n--- FAIL: TestA", "x", "y"),
]  # fmt: skip

DIFFERENT = [
    ("{}", pytest_output(A), pytest_output(B)),
    ("{}", pytest_output(A), pytest_output(A, B)),
    ("{}", pytest_output(A), pytest_output(("test_a", "assert 1 == 3"))),
    ("FAILED a.py::test_a[{}] - assert 0", "1/2", "1/3"),
    ("FAILED a.py::test_a[{}] - assert 0", "5s", "6s"),
    ("src/{}.c:1:1: error: no", "a", "b"),
    ("a.c:1:1: error: no\n{}", "", "a.c:9:1: error: no"),
    ("error[E0308]: mismatched types\n --> {}.rs:1:1", "a", "b"),
    ("/src/{}.js\n  1:1  error  no  rule", "a", "b"),
    ("--- FAIL: TestA (0s)\n    a_test.go:3: got {}", "1", "2"),
    ("=== RUN   TestA\n    a_test.go:3: got {}\n--- FAIL: TestA (0s)", "1", "2"),
    ("--- FAIL: TestA (0s)\n{}", "", "b.go:1:1: undefined: y"),
    ("[ RUN      ] A.B\na.cc:9: Failure\nWhich is: {}\n[  FAILED  ] A.B", "1", "2"),
    ('  File "a.py", line 1, in {}\n    assert x\nAssertionError', "load", "save"),
    ("running {}\nSegmentation fault", "load", "save"),
    ("{} is not as it was\nmake: *** [all] Error 1", "load", "save"),
]  # fmt: skip


@pytest.mark.parametrize(("template", "one", "other"), SAME)
def test_two_runs_of_one_failure(template, one, other):
    first, second = read(template.format(one)), read(template.format(other))
    assert first.causes
    assert (first.signature, first.causes) == (second.signature, second.causes)


@pytest.mark.parametrize(("template", "one", "other"), DIFFERENT)
def test_two_failures_in_one_step(template, one, other):
    first, second = read(template.format(one)), read(template.format(other))
    assert first.signature != second.signature
    assert not second.causes or not set(second.causes) <= set(first.causes)


def test_the_order_of_tests_does_not_matter_and_fewer_failures_are_a_subset():
    assert explain(pytest_log(A, B)).signature == explain(pytest_log(B, A)).signature
    assert set(explain(pytest_log(B)).causes) < set(explain(pytest_log(A, B)).causes)


@pytest.mark.parametrize("later", ["fatal: no", "nothing to see"])
def test_every_failed_step_has_a_cause(later):
    both = explain(job(step(pytest_output(A)), step(later)))
    assert set(explain(pytest_log(A)).causes) < set(both.causes)


@pytest.mark.parametrize(
    "output",
    [
        "Segmentation fault (core dumped)",
        "Killed",
        "Error: Process completed with exit code 2.",
        "##[error]The process '/usr/bin/make' failed with exit code 2",
        "##[error]Some tests failed.",
        "##[error]The operation was canceled.",
        "##[error]The action 'Test' has timed out after 5 minutes.",
        "error: script failed",
        "Error: Command failed: npm test",
        "npm ERR! Test failed.  See above for more details.",
        "ERROR: Job failed: exit code 1",
        "AssertionError",
        "FAILED (failures=1)",
        "> Task :ops:test FAILED",
    ],
)
def test_a_generic_line_is_no_evidence(output):
    assert read(output).causes == ()
