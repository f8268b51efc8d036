"""The rules of the verdict on plain values."""

import random
from dataclasses import replace

import pytest

from shunter.config import Config, FailuresConfig
from shunter.results.facts import Job, JobRole, Run
from shunter.results.rules import standing
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State, judge


def role(key, *needs, **facts):
    return JobRole(keys=frozenset([key]), needs=frozenset(needs), **facts)


def run(number, conclusion, jobs, event="pull_request", **roles):
    """`jobs` is like "lint:success test:skipped". A job that ends in `!` had a runner."""
    made = []
    for index, each in enumerate(jobs.split()):
        name, ending = each.rstrip("!").split(":")
        made.append(
            Job(
                id=100 * number + index,
                run_id=number,
                name=name,
                status="completed" if ending else "queued",
                conclusion=ending or None,
                had_runner=each.endswith("!") or ending in ("success", "failure"),
            )
        )
    facts = Run(
        id=number,
        workflow="ci.yml",
        event=event,
        head_sha="a",
        status="completed" if conclusion else "in_progress",
        conclusion=conclusion,
        created_at=number,
        updated_at=number,
    )
    return TrackedRun(event, "ci.yml", run=facts, all_jobs=tuple(made), listed=True, roles=roles)


def state(*runs, **failures):
    return judge(standing(runs), Config(failures=FailuresConfig(**failures))).state


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"runs": False}, {"ruled_out": True}, State.PASSED),
        ({"runs": True}, {"ruled_out": True}, State.CANCELLED),
        ({}, {}, State.PASSED),
        ({}, {"ruled_out": True}, State.CANCELLED),
    ],
)
def test_a_job_that_the_newer_run_skipped_must_not_have_been_due_in_the_cancelled_one(
    before, after, expected
):
    cancelled = run(1, "cancelled", "a:cancelled! b:cancelled", b=role("b", "a", **before))
    newer = run(2, "success", "a:success b:skipped", b=role("b", "a", **after))
    assert state(cancelled, newer) is expected


def test_a_job_that_had_started_is_owed_whatever_the_file_says():
    cancelled = run(1, "cancelled", "a:success b:cancelled!", b=role("b", runs=False))
    assert state(cancelled, run(2, "success", "a:success b:skipped")) is State.CANCELLED


def test_a_run_that_was_cancelled_in_the_queue_has_no_jobs_and_still_owes_them():
    newer = run(2, "success", "a:success b:skipped")
    assert state(run(1, "cancelled", "", b=role("b", runs=True)), newer) is State.CANCELLED
    assert state(run(1, "cancelled", "", b=role("b", runs=False)), newer) is State.PASSED


def test_a_twin_makes_good_a_cancel_but_not_a_failure():
    push = run(2, "success", "a:success b:success", "push")
    assert state(run(1, "cancelled", "a:success b:cancelled!"), push) is State.PASSED
    assert state(run(1, "cancelled", "a:failure b:cancelled!"), push) is State.FAILED
    assert state(run(1, "cancelled", "a:success c:cancelled!"), push) is State.CANCELLED


def test_a_cancel_waits_for_the_run_that_replaces_it():
    assert state(run(1, "cancelled", "a:cancelled!"), run(2, None, "a:")) is State.PENDING


def test_a_skip_that_is_due_is_covered_by_a_pass_in_another_run():
    skipping = run(2, "success", "a:success b:skipped", b=role("b", due=True))
    assert state(skipping) is State.FAILED
    assert state(run(1, "success", "a:success b:success"), skipping) is State.PASSED


@pytest.mark.parametrize(
    ("skipped", "expected"),
    [
        (role("test", "build"), State.FAILED),
        (role("test", "build", runs=False), State.PASSED),
        (role("test", "lint"), State.PASSED),
        (None, State.FAILED),
    ],
)
def test_an_excused_failure_does_not_excuse_what_needed_it(skipped, expected):
    jobs = "lint:success build:failure test:skipped"
    tracked = run(1, "failure", jobs, build=role("build"), test=skipped)
    assert state(tracked, optional=("build",)) is expected


@pytest.mark.parametrize(
    ("may_fail", "expected"), [(True, State.PENDING), (None, State.PENDING), (False, State.FAILED)]
)
def test_a_failure_is_red_at_once_only_if_it_cannot_be_tolerated(may_fail, expected):
    assert state(run(1, None, "a:failure b:", a=role("a", may_fail=may_fail))) is expected


def test_a_harmless_failure_needs_a_passed_job_on_the_commit_and_not_in_its_own_workflow():
    tolerated = run(1, "success", "a:failure")
    other = replace(run(2, "success", "b:success"), workflow="other.yml")
    assert judge([tolerated], Config()).state is State.FAILED
    assert judge([tolerated, other], Config()).state is State.PASSED


def test_a_run_that_failed_does_not_pass_on_the_files_word_alone():
    tracked = run(1, "failure", "a:failure b:success", a=role("a", may_fail=True))
    assert state(tracked) is State.FAILED


def test_nothing_concludes_before_the_workflow_file_is_read():
    for tracked in (run(1, "failure", "a:failure"), run(1, "success", "a:skipped b:success")):
        assert state(replace(tracked, roles_needed=frozenset("a"))) is State.PENDING


@pytest.mark.parametrize("seed", range(20))
def test_with_no_file_to_go_by_a_pass_needs_a_pass_of_each_job_that_ever_started(seed):
    dice = random.Random(seed)
    for _ in range(100):
        runs = []
        for number in range(1, dice.randint(2, 4)):
            ends = dice.choices(["success", "success", "failure", "cancelled!", "skipped"], k=2)
            worst = next((e for e in ("cancelled!", "failure", "success") if e in ends), "skipped")
            event = dice.choice(["pull_request", "push"])
            runs.append(run(number, worst.rstrip("!"), f"a:{ends[0]} b:{ends[1]}", event))
        jobs = [job for each in runs for job in each.jobs]
        unproven = {job.name for job in jobs} - {job.name for job in jobs if not job.unsuccessful}
        verdict = state(*runs)
        assert verdict is state(*reversed(runs))
        assert not (unproven and verdict is State.PASSED), runs
