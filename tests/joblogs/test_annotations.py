"""Comparing by annotations, when the base's log is gone."""

import pytest

from shunter.joblogs import explain
from shunter.results.evidence import Evidence
from shunter.results.facts import Job
from shunter.results.same_failure import same_failure
from tests.joblogs.logs import job, pytest_output, step

SHARED = "KeyError: 'half'"
ERRORS = f"{SHARED}\nProcess completed with exit code 1."


@pytest.mark.parametrize(
    ("output", "is_same"),
    [
        (SHARED, True),
        (pytest_output(("test_a", SHARED)), True),
        (pytest_output(("test_a", SHARED), ("test_b", "assert 0")), False),
        (f"{SHARED}\na.c:2:1: error: 'y' undeclared", False),
    ],
)
def test_annotations_stand_for_a_log_only_if_they_show_its_failure(output, is_same):
    ours, theirs = (
        Job(id=each, run_id=each, name="unit", status="completed", conclusion="failure")
        for each in (1, 2)
    )
    known = Evidence({1: ERRORS}).with_job(1, log="read", finding=explain(job(step(output))))
    on_base = Evidence({2: ERRORS}).with_job(2, log="missing")
    assert (same_failure(ours, known, [theirs], on_base, ()) is theirs) == is_same
