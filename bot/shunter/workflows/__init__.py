"""A model of GitHub Actions workflows. Nothing here does I/O."""

from shunter.workflows.expansion import Expansion, expand
from shunter.workflows.expressions import UNKNOWN, ExpressionError, Unknown, evaluate, render
from shunter.workflows.filters import Filters, parse_filters
from shunter.workflows.jobs import Job, Step
from shunter.workflows.workflow import WORKFLOWS, Concurrency, Input, Workflow, parse_workflow

__all__ = [
    "UNKNOWN",
    "WORKFLOWS",
    "Concurrency",
    "Expansion",
    "ExpressionError",
    "Filters",
    "Input",
    "Job",
    "Step",
    "Unknown",
    "Workflow",
    "evaluate",
    "expand",
    "parse_filters",
    "parse_workflow",
    "render",
]
