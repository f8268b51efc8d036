"""Workflows and jobs that `CI` would wait for in vain."""

from collections.abc import Collection, Iterator, Mapping

from shunter import globs
from shunter.config import CONFIG_PATH, Config
from shunter.config.shapes import quote
from shunter.problems import Problem, nearest
from shunter.validate.lines import line_of
from shunter.workflows import WORKFLOWS, ExpressionError, Workflow
from shunter.workflows.expressions import parse_template
from shunter.workflows.expressions.syntax import property_path
from shunter.workflows.gates import waits_for_checks

_HEAD_SHA = "github.event.workflow_run.head_sha"
_FOR_PULL_REQUESTS = {"pull_request", "pull_request_target"}
_FOR_COMMITS = _FOR_PULL_REQUESTS | {"push", "workflow_run"}


def required_problems(
    config: Config, root: object, files: Collection[str], workflows: Mapping[str, Workflow]
) -> Iterator[Problem]:
    """`root` is the config's YAML. `files` are file names, and `workflows` are by path."""
    line = line_of(root, "require")
    for name in config.require:
        if name not in files:
            guess = nearest(name, files)
            remedy = f"Did you mean `{guess}`?" if guess else "Add it, or remove it from `require`."
            yield Problem(CONFIG_PATH, line, f"{quote(name)} is not in {WORKFLOWS}.", remedy)
            continue
        if any(globs.matches(pattern, name) for pattern in config.watch.ignore):
            cause = f"{quote(name)} is under `require`, and `watch.ignore` matches it too."
            yield Problem(CONFIG_PATH, line, cause, "Keep one of the two.", "warning")
        workflow = workflows.get(f"{WORKFLOWS}/{name}")
        if workflow is None or name in config.workflows:
            continue
        events = workflow.triggers.keys()
        if not events & _FOR_COMMITS:
            cause = f"No pull request or push starts {quote(name)}, so `CI` would wait for it."
            remedy = "Remove it from `require`, or require the workflow that calls it."
            yield Problem(CONFIG_PATH, line, cause, remedy, "warning")
        elif "workflow_run" in events and not events & _FOR_PULL_REQUESTS:
            yield from _hides_head(workflow)


def _hides_head(workflow: Workflow) -> Iterator[Problem]:
    """Such a run belongs to the default branch's commit, so only its title can name the head."""
    try:
        expressions = parse_template(workflow.run_name or "").expressions
    except ExpressionError:
        expressions = ()
    paths = (property_path(node) for each in expressions for node in each.tree.walk())
    if tuple(_HEAD_SHA.split(".")) not in paths:
        cause = (
            f"The workflow is required, but its `run-name` lacks `{_HEAD_SHA}`, "
            "so Shunter cannot tell which commit a run tests."
        )
        key = ("run-name",) if workflow.run_name else ("on", "workflow_run")
        remedy = f"Put `${{{{ {_HEAD_SHA} }}}}` in `run-name`."
        yield Problem(workflow.path, line_of(workflow.raw, *key), cause, remedy)


def waiting_jobs(workflow: Workflow, started_by: Workflow) -> Iterator[Problem]:
    """For a workflow that counts toward `CI`, or one that it calls."""
    for job_id, job in workflow.jobs.items():
        if waits_for_checks(job):
            cause = (
                f"The job {quote(job_id)} waits for all other checks, and so for `CI`, "
                "which waits for this job."
            )
            remedy = (
                "Have it ignore `CI` and the `CI / …` checks. If the workflow holds no tests, "
                f"add {quote(started_by.file)} to `watch.ignore` instead."
            )
            line = line_of(workflow.raw, "jobs", job_id)
            yield Problem(workflow.path, line, cause, remedy, "warning")
