"""All checks of a repository, in one pass over its files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from shunter.budget import OverBudget, limit, spend, spend_on_text
from shunter.config import CONFIG_PATH, BaseConfig, Config, WorkflowConfig
from shunter.config.extends import in_own_file
from shunter.config.parse import config_document, read_config
from shunter.config.shapes import quote
from shunter.fleet.routing import calls_routing
from shunter.problems import InputError, Problem, nearest, too_much_work
from shunter.runners.text import read_rollout
from shunter.validate.concurrency import shared_groups
from shunter.validate.counting import Counting, counted, counting
from shunter.validate.dispatch import (
    dispatch_obstacles,
    input_problems,
    misplaced_inputs,
    too_many_for_enterprise_server,
)
from shunter.validate.fleets import unmoved_jobs
from shunter.validate.leftovers import leftovers, undeclared_reads
from shunter.validate.lines import line_of
from shunter.validate.matrices import broken_matrices
from shunter.validate.names import clashing_jobs, dangling_names
from shunter.validate.required import required_problems, waiting_jobs
from shunter.validate.stages import stage_problems
from shunter.validate.triggers import (
    double_starts,
    fired_by_our_branches,
    never_started,
    stands_in_for_tag,
)
from shunter.workflows import WORKFLOWS, Workflow, parse_workflow
from shunter.workflows.calls import called_workflows, local_action_paths, local_callee
from shunter.workflows.jobs import written_steps
from shunter.yamldoc import YamlMap, decode_text, load_yaml

MAX_STEPS = 3_000_000

_WORKFLOW_PATH = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_CONFIG_LOOKALIKE = re.compile(r"(\.github/(workflows/)?)?\.?shunter\.ya?ml", re.IGNORECASE)


def check_repository(
    files: Mapping[str, bytes], *, enterprise_server: bool = False, base: BaseConfig | None = None
) -> list[Problem]:
    """Every finding, by file and line.

    `files` holds, by path from the repository's root, the config if there is one, all workflows,
    and any local composite actions. Other files are ignored. All of it has one limit on work.
    `base` is what the config `extends`.
    """
    problems: dict[Problem, None] = {}
    repository = _Repository(files)
    try:
        with limit(MAX_STEPS):
            for problem in repository.problems(enterprise_server, base):
                spend(20)
                problems[in_own_file(problem)] = None
    except OverBudget:
        problem = too_much_work(repository.reading, MAX_STEPS)
        cause = f"The check stopped here: all files together take more than {MAX_STEPS:,} steps."
        problems[replace(problem, cause=cause)] = None
    return sorted(problems, key=lambda problem: (problem.file, problem.line or 0))


def what_counts(files: Mapping[str, bytes], base: BaseConfig | None = None) -> Counting | None:
    """What counts toward `CI`. None if the config has errors, or the files are too much work."""
    with suppress(OverBudget), limit(MAX_STEPS):
        config, _ = read_config(files.get(CONFIG_PATH, b""), CONFIG_PATH, base)
        workflows = []
        for path in sorted(filter(_WORKFLOW_PATH.fullmatch, files)):
            with suppress(InputError):
                workflows.append(parse_workflow(files[path], path))
        return None if config is None else counting(workflows, config)
    return None


def check_rollout(source: str | bytes, file: str) -> list[Problem]:
    """Findings in a rollout text. They are errors if the text cannot be used at all."""
    rollout, problems = read_rollout(source, file)
    if rollout.readable:
        return problems
    return [replace(problem, severity="error") for problem in problems]


class _Repository:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._paths = dict.fromkeys(sorted(filter(_WORKFLOW_PATH.fullmatch, files)))
        self._names = dict.fromkeys(path.rpartition("/")[2] for path in self._paths)
        self._actions: dict[str, YamlMap] = {}
        self.reading = WORKFLOWS
        self._workflows: dict[str, Workflow] = {}
        self._searched: set[str] = set()

    def problems(self, enterprise_server: bool, base: BaseConfig | None) -> Iterator[Problem]:
        for path in self._paths:
            self.reading = path
            try:
                self._workflows[path] = parse_workflow(self._files[path], path)
            except InputError as error:
                yield from error.problems
        yield from self._misnamed_configs()
        self.reading = CONFIG_PATH
        source = self._files.get(CONFIG_PATH, b"")
        config, config_problems = read_config(source, CONFIG_PATH, base)
        yield from config_problems
        for workflow in self._workflows.values():
            self.reading = workflow.path
            yield from misplaced_inputs(workflow)
            yield from broken_matrices(workflow)
            if enterprise_server:
                yield from too_many_for_enterprise_server(workflow)
            yield from clashing_jobs(workflow, config or Config(), self._workflows.get)
        if config is not None:
            yield from self._against_config(config, config_document(source, CONFIG_PATH, base))

    def _misnamed_configs(self) -> Iterator[Problem]:
        for path in filter(_CONFIG_LOOKALIKE.fullmatch, self._files):
            if path != CONFIG_PATH and path not in self._workflows:
                cause = f"Shunter reads only {CONFIG_PATH}."
                if CONFIG_PATH in self._files:
                    yield Problem(path, None, cause, "Remove this file.", "warning")
                else:
                    yield Problem(path, None, cause, "Rename this file.")

    def _against_config(self, config: Config, root: object) -> Iterator[Problem]:
        self.reading = CONFIG_PATH
        yield from dangling_names(config, root, self._names)
        yield from required_problems(config, root, self._names, self._workflows)
        yield from stage_problems(config, root, self._names, self._workflows)
        for workflow in self._workflows.values():
            if (counts := counted(workflow, config)) and counts.counts != "no":
                for each in self._with_callees(workflow):
                    yield from waiting_jobs(each, workflow)
            yield from unmoved_jobs(workflow, config, self._workflows.get)
            if config.workflows:
                yield from fired_by_our_branches(workflow, config)
            if workflow.file not in config.workflows:
                yield from never_started(workflow)
        # A shared file is searched once, and pull requests ask the most of it.
        entries = sorted(config.workflows.items(), key=lambda item: not item[1].on.pull_request)
        for name, listed in entries:
            path = f"{WORKFLOWS}/{name}"
            if path in self._workflows:
                yield from self._listed(self._workflows[path], listed, root)
            elif name not in self._names:
                guess = nearest(name, self._names)
                cause = f"{quote(name)} is not in {WORKFLOWS}."
                remedy = f"Did you mean `{guess}`?" if guess else "Add it, or remove this entry."
                yield Problem(CONFIG_PATH, line_of(root, "workflows", name), cause, remedy)

    def _listed(
        self, workflow: Workflow, listed: WorkflowConfig, root: object
    ) -> Iterator[Problem]:
        self.reading = workflow.path
        spend(500)
        yield from dispatch_obstacles(workflow, listed)
        yield from input_problems(workflow, listed, root)
        yield from double_starts(workflow, listed)
        if workflow.dispatch_inputs is None:
            return
        used = self._used_documents(workflow)
        broken_callee = any(document is None for document in used.values())
        if not broken_callee:  # its own problem is reported, and says more
            yield from shared_groups(workflow, listed, self._workflows.get)
        if stands_in_for_tag(listed):  # its runs never had a pull request event to lose
            return
        for path, document in used.items():
            if document is None:
                continue
            yield from undeclared_reads(path, document, workflow)
            if path not in self._searched:
                self._searched.add(path)
                lines = decode_text(self._files[path], path).split("\n")
                spend_on_text(len(self._files[path]))
                on_pull_request = listed.on.pull_request is not None
                yield from leftovers(path, document, lines, on_pull_request=on_pull_request)

    def _with_callees(self, workflow: Workflow) -> list[Workflow]:
        try:
            return [workflow, *called_workflows(workflow, self._workflows.get).values()]
        except InputError:
            return [workflow]

    def _used_documents(self, workflow: Workflow) -> dict[str, YamlMap | None]:
        """The workflow, and the local workflows and actions it reaches. None is unreadable."""
        used: dict[str, YamlMap | None] = {}
        waiting = [workflow.path]
        while waiting:
            spend(5)
            path = waiting.pop()
            if path not in used and path in self._files:
                document = used[path] = self._document(path)
                waiting += _local_uses(document) if document else ()
        return used

    def _document(self, path: str) -> YamlMap | None:
        if path in self._paths:
            return self._workflows[path].raw if path in self._workflows else None
        if path not in self._actions:
            try:
                document = load_yaml(self._files[path], path)
            except InputError:
                document = None  # a broken action fails its step, where it is easy to see
            self._actions[path] = document if isinstance(document, YamlMap) else YamlMap()
        return self._actions[path]


def _local_uses(document: YamlMap) -> Iterator[str]:
    """The paths at which a workflow or action may find the local files that it uses."""
    jobs = document.get("jobs")
    owners: Iterable[object] = jobs.values() if isinstance(jobs, dict) else [document.get("runs")]
    for owner in owners:
        spend(2)
        if not isinstance(owner, YamlMap):
            continue
        if (callee := local_callee(owner)) and not calls_routing(owner["uses"]):
            yield callee  # the routing workflow knows about dispatches
        for step in written_steps(owner):
            yield from local_action_paths(step)
