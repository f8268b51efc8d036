import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.joblogs import LogReader, LogRule, check_rules, explain
from tests.joblogs.logs import EXIT, job, pytest_log, pytest_output, step

HALF = ("test_half", "assert 1 == 2")
LOG = pytest_log(HALF)


def headline(*steps, rules=()):
    found = explain(job(*steps), rules).headline
    return found and found.text


def test_the_finding_of_a_failing_test():
    finding = explain(LOG)
    assert LOG.split(b"\n")[finding.headline.line - 1].endswith(finding.headline.text.encode())
    assert (finding.step, finding.tests) == ("pytest", ("tests/test_ops.py::test_half",))
    assert "E       assert 1 == 2" in [line.text for line in finding.excerpt]


def test_only_the_failed_step_counts():
    before = step("a.c:1:1: error: a probe\n##[error]a.go:1:1: a problem matcher's", end="")
    after = step("ValueError: while uploading", end="")
    assert headline(before, step("fatal: no such ref"), after) == "fatal: no such ref"


def test_the_echo_of_the_script_is_not_output():
    assert headline(step("", command="check || echo 'error: it broke' >&2")) is None


def test_a_group_that_a_script_opens_is_no_step():
    output = "a.c:1:1: error: no\n##[group]Run the rest\nlinking\n##[endgroup]"
    assert headline(step(output)) == "a.c:1:1: error: no"


def test_a_later_step_that_fails_too_does_not_hide_the_first():
    assert headline(step("fatal: no such ref"), step("OSError: no report")) == "fatal: no such ref"


def test_a_step_that_may_have_been_allowed_to_fail_does_not_hide_failing_tests():
    assert "test_half" in headline(step("error: no cache"), step(pytest_output(HALF)))


def test_errors_of_a_suite_that_passed_are_passed_over():
    output = "ValueError: on purpose\n=== 4 passed in 0.1s ===\nCoverage must be 90% or more"
    assert headline(step(output)) == "Coverage must be 90% or more"


def test_a_test_that_passed_when_it_was_run_again_did_not_fail():
    flake = pytest_output(("test_flaky", "assert 0")) + "\nTest succeeded in new process"
    finding = explain(job(step(f"{flake}\n{pytest_output(HALF)}")))
    assert finding.signature == explain(LOG).signature


@pytest.mark.parametrize("output", ["", "building", "Tests failed", "make: *** [all] Error 2"])
def test_a_log_that_shows_no_cause(output):
    finding = explain(job(step(output)))
    assert (finding.headline, finding.causes) == (None, ())


def test_the_log_of_a_job_that_passed():
    finding = explain(job(step("ValueError: on purpose\n4 passed in 0.1s", end="")))
    assert (finding.headline, finding.excerpt, finding.kind) == (None, (), "unknown")


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.replace(b"\n", b"\r\n"),
        lambda log: log.replace(b"\n", b"\n\xef\xbb\xbf"),
        lambda log: log.replace(b"FAILED", b"\x1b[1;31mFAILED\x1b[0m"),
        lambda log: log.replace(b"FAILED", b"^[[31mFAILED^[[0m"),
        lambda log: log.replace(b"Z FAILED", b"Z 10%\r90%\rFAILED"),
        lambda log: log.replace(b"2.330.0", b"\x00\xff\xfe\x1b" * 30_000),
        lambda log: log.replace(b"2026-01-05T10:00:00.0000000Z ", b""),
        lambda log: log.replace(b"2026-01", b"unit\tRun tests\t2026-01"),
        lambda log: log.rstrip(),
    ],
)
def test_the_form_of_a_log_does_not_matter(change):
    assert explain(change(LOG)) == explain(LOG)


PIECES = [*LOG.splitlines(keepends=True), b"\r", b"\xff", b"\n", b"x" * 20_000, b"##[error]"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=9), max_size=40), st.integers(7, 9999))
def test_any_bytes_in_any_chunks(pieces, size):
    log = b"".join(pieces)
    finding = explain(log[start : start + size] for start in range(0, len(log), size))
    assert finding == explain(log)
    numbers = [line.line for line in finding.excerpt]
    assert numbers == sorted(set(numbers))
    assert len(numbers) <= 30
    assert all(1 <= number <= log.count(b"\n") + 1 for number in numbers)


def test_a_failure_far_from_the_end_of_a_long_step_is_found():
    filler = f"ok  \texample.com/{'x' * 400}\t0.1s\n"
    finding = explain(filler * 1000 + "--- FAIL: TestHalf (0.1s)\n" + filler * 12_000 + EXIT)
    assert (finding.headline.line, finding.partial) == (1001, False)


def test_a_finding_is_partial_if_failures_may_be_missing():
    assert explain(pytest_log(*((f"test_{n}", "assert 0") for n in range(501)))).partial
    assert explain(LOG.replace(b"1 failed", b"2 failed")).partial
    assert explain(job(*[step("fatal: no")] * 13)).partial


def test_out_of_time_only_the_end_is_read():
    reader = LogReader(out_of_time=lambda: True)
    reader.feed(job(step("a.c:1:1: error: early\n" + "compiling\n" * 9000 + "fatal: late")))
    finding = reader.finish()
    assert (finding.headline.text, finding.partial) == ("fatal: late", True)


@pytest.mark.parametrize(
    "secret",
    [
        "ghs_" + "a1B2" * 9,
        "github_pat_" + "a1B2" * 9,
        "AKIA" + "A1B2" * 4,
        "eyJhbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl",
        "https://mira:hunter2hunter2@example.com",
        "Authorization: Bearer a1B2c3D4e5F6g7",
        "API_KEY=a1B2c3D4e5F6",
        "https://example.com/?sig=a1B2c3D4e5F6%3D",
    ],
)
def test_tokens_are_hidden_everywhere(secret):
    output = f"FAILED a.py::test_a[{secret}] - no\na.c:1:1: error: {secret}"
    shown = repr(explain(job(step(output, f"run {secret}"))))
    assert "***" in shown
    assert not any(part in shown for part in ("a1B2", "A1B2", "eyJ", "hunter2"))


def test_a_users_rule_comes_first_and_the_tests_stay_known():
    rules = [LogRule(r"^GPU \d+ is lost", "infrastructure"), LogRule("later", "lint")]
    finding = explain(job(step("later\nGPU 3 is lost\n" + pytest_output(HALF))), rules)
    assert (finding.headline.text, finding.kind) == ("GPU 3 is lost", "infrastructure")
    assert finding.tests == ("tests/test_ops.py::test_half",)


def test_a_users_rule_can_name_a_test():
    rules = [LogRule(r"golden (?P<test>\S+) differs", "test")]
    assert explain("golden a.txt differs", rules).tests == ("a.txt",)


def test_a_pattern_that_backtracking_would_never_finish():
    assert headline(step("a" * 1900 + "!\nfatal: no"), rules=[LogRule("^(a+)+$")]) == "fatal: no"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "not valid"), ("(?<!a)b", "look-around"), (".*", "empty line"), (r"\pL{900}", "")],
)
def test_a_pattern_that_cannot_be_used(pattern, cause):
    with pytest.raises(ValueError, match=f"the pattern .*{cause}"):
        LogRule(pattern)


def test_rules_are_bounded_together():
    check_rules([LogRule(rf"^tool {number}: .* failed for \S+") for number in range(100)])
    for rules in ([LogRule("a")] * 101, [LogRule("[ab]*a[ab]{900}c")] * 6):
        with pytest.raises(ValueError, match=r"more than 100|too complex"):
            check_rules(rules)
