"""Names that clash with Shunter's checks, or that refer to nothing."""

from collections.abc import Collection, Iterator

from shunter import globs
from shunter.budget import spend
from shunter.config import CONFIG_PATH, Config
from shunter.config.shapes import quote
from shunter.problems import Problem, nearest
from shunter.results.platforms import PLATFORMS
from shunter.runners import Choice
from shunter.validate.lines import line_of
from shunter.workflows import Workflow
from shunter.workflows.calls import Loader, local_callee
from shunter.workflows.expressions import to_text
from shunter.yamldoc import YamlMap

_CHECK = "CI"
BUILT_IN_COMMANDS = (
    "run",
    "retry",
    "cancel",
    "approve",
    "runners",
    "override",
    "why",
    "status",
    "help",
)


def clashing_jobs(workflow: Workflow, config: Config, load: Loader) -> Iterator[Problem]:
    """GitHub matches a required check by name, so such a job could pass in Shunter's place."""
    if workflow.triggers.keys() == {"workflow_call"}:
        return  # its jobs are always named after a caller
    ours = {_CHECK, *(f"{_CHECK} / {platform}" for platform in (*PLATFORMS, *config.platforms))}
    spend(len(ours))
    for job_id, job in workflow.jobs.items():
        for name in ours.intersection(_full_names(job_id, job, load)):
            cause = f"A job is named {quote(name)}, like Shunter's check, and could pass for it."
            remedy = "Give the job another `name`."
            line = line_of(workflow.raw, "jobs", job_id, "name")
            yield Problem(
                workflow.path, line, cause, remedy, "error" if name == _CHECK else "warning"
            )


def _full_names(job_id: str, job: YamlMap, load: Loader) -> list[str]:
    name = _own_name(job_id, job)
    if name is None or "uses" not in job:
        return [name] if name else []
    path = local_callee(job)
    callee = load(path) if path else None
    return [f"{name} / {_own_name(*entry)}" for entry in callee.jobs.items()] if callee else []


def _own_name(job_id: str, job: YamlMap) -> str | None:
    """None for a matrix job, whose values become part of its name."""
    spend(2)
    strategy = job.get("strategy")
    if isinstance(strategy, YamlMap) and "matrix" in strategy:
        return None
    return to_text(job.get("name") or job_id)[:200].strip()


def dangling_names(config: Config, root: object, files: Collection[str]) -> Iterator[Problem]:
    """Likely typos that the config alone cannot show. `files` are the workflows' file names."""
    declared = dict.fromkeys(experiment.name for experiment in config.runners.inline.experiments)
    for name, keys in _experiment_uses(config):
        if declared and name not in declared:
            guess = nearest(name, declared)
            remedy = f"Did you mean `{guess}`?" if guess else "Declare it, if that is a mistake."
            cause = f"{quote(name)} is not declared under `runners.experiments`."
            yield Problem(CONFIG_PATH, line_of(root, *keys), cause, remedy, "warning")

    for command, keys in _command_uses(config):
        # Any other name may be a command of the user's own handlers.
        guess = nearest(command, BUILT_IN_COMMANDS)
        if guess and guess != command:
            cause = f"{quote(command)} is not a built-in command."
            remedy = f"Did you mean `{guess}`?"
            yield Problem(CONFIG_PATH, line_of(root, *keys), cause, remedy, "warning")

    for pattern in config.watch.ignore:
        if not any(globs.matches(pattern, file) for file in files):
            guess = nearest(pattern, files)
            cause = f"{quote(pattern)} matches no workflow file."
            remedy = f"Did you mean `{guess}`?" if guess else "Write a file name, such as `a.yml`."
            yield Problem(CONFIG_PATH, line_of(root, "watch", "ignore"), cause, remedy, "warning")


def _experiment_uses(config: Config) -> Iterator[tuple[str, tuple[str, ...]]]:
    for label, spec in config.runners.labels.items():
        for name in Choice(spec, label).experiments:
            yield name, ("runners", "labels", label)
    for file, listed in config.workflows.items():
        for name in listed.eligible_experiments:
            yield name, ("workflows", file, "eligible_experiments")
        for name in listed.opt_out_experiments:
            yield name, ("workflows", file, "opt_out_experiments")


def _command_uses(config: Config) -> Iterator[tuple[str, tuple[str, ...]]]:
    for command in config.commands.roles:
        yield command, ("commands", "roles", command)
    for alias, expansion in config.commands.aliases.items():
        yield expansion.split()[0].lower(), ("commands", "aliases", alias)
