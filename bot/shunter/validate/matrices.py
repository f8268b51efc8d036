"""Matrices that GitHub refuses, as far as the file alone shows it."""

from collections.abc import Iterator

from shunter.problems import Problem
from shunter.validate.lines import line_of
from shunter.workflows import Workflow
from shunter.workflows.matrix import MatrixError, combinations


def broken_matrices(workflow: Workflow) -> Iterator[Problem]:
    for job_id, job in workflow.jobs.items():
        strategy = job.get("strategy")
        matrix = strategy.get("matrix") if isinstance(strategy, dict) else None
        if not isinstance(matrix, dict) or not _has_fixed_size(matrix):
            continue
        try:
            combinations(matrix)
        except MatrixError as error:
            cause = f"The matrix of `{job_id[:80]}` {error}."
            remedy = "Correct the matrix: GitHub fails the job."
            yield Problem(workflow.path, line_of(job, "strategy", "matrix"), cause, remedy)


def _has_fixed_size(matrix: dict[str, object]) -> bool:
    """An expression among an axis's values changes the size only if `exclude` can match it."""
    if "exclude" in matrix:
        return "${{" not in repr(matrix)
    included = matrix.get("include")
    parts = [*matrix, *matrix.values(), *(included if isinstance(included, list) else ())]
    return not any(isinstance(part, str) and "${{" in part for part in parts)
