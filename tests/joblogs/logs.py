"""Builds logs as the runner writes them."""

from textwrap import dedent

EXIT = "##[error]Process completed with exit code 1."


def step(output, command="./ci.sh", end=EXIT):
    header = f"##[group]Run {command}\n\x1b[36;1m{command}\x1b[0m\nshell: /usr/bin/bash -e {{0}}"
    lines = [header, "##[endgroup]", dedent(output).strip("\n"), end]
    return "".join(f"{line}\n" for line in lines if line)


def job(*steps, time="2026-01-05T10:00:00.0000000Z"):
    text = "Current runner version: '2.330.0'\n" + "".join(steps) + "Post job cleanup.\n"
    return ("\ufeff" + "".join(f"{time} {line}\n" for line in text.split("\n")[:-1])).encode()


def pytest_output(*failures):
    """Each failure is a test's name and its assertion."""
    lines = ["=" * 20 + " FAILURES " + "=" * 20]
    for name, error in failures:
        lines += [f"{'_' * 20} {name} {'_' * 20}", "", f"    def {name}():", ">       check()"]
        lines += [f"E       {error}", "", "tests/test_ops.py:12: AssertionError"]
    lines += ["=" * 10 + " short test summary info " + "=" * 10]
    lines += [f"FAILED tests/test_ops.py::{name} - {error}" for name, error in failures]
    return "\n".join([*lines, f"===== {len(failures)} failed, 40 passed in 1.25s ====="])


def pytest_log(*failures):
    return job(step(pytest_output(*failures), "pytest"))
