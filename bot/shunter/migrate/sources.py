"""A workflow or action file, and the places in it that hold expressions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from shunter.fleet.routing import calls_routing
from shunter.migrate.gates import job_guards
from shunter.migrate.text import Path
from shunter.problems import InputError, Problem
from shunter.workflows import ExpressionError, Workflow, parse_workflow
from shunter.workflows.calls import is_determinator, passed_inputs
from shunter.workflows.expressions import Template, parse_template
from shunter.workflows.jobs import steps_by_path
from shunter.yamldoc import YamlList, YamlMap, load_yaml

# A ref that may be checked out must stay Shunter's branch, which holds the approved commit.
_NAMES_REF = re.compile(r"(.*[-_])?(ref|branch|sha|commit|rev|revision|checkout)", re.IGNORECASE)
FETCHES = re.compile(r"\bgit\b[^\n]{0,200}\b(fetch|checkout|clone|pull|switch)\b")
# The variable in which a script gets the input `pull-request`. It is empty in other runs.
WHOLE_PULL_REQUEST = "SHUNTER_PULL_REQUEST"
_ONLY_PRINTS = re.compile(r"""\s*(?:(?:echo|printenv) +"?\$?\{?\w+\}?"?(?: *\| *jq[ .']*)?\s*)+""")


class Role(Enum):
    """What matters about an expression's value, which depends on where it stands."""

    CONDITION = auto()  # only whether it is true
    OWN_REF = auto()  # its text, in which any name for the run's own ref will do
    TYPED = auto()  # its text and its type
    TEXT = auto()


@dataclass(frozen=True, slots=True)
class Site:
    """A string with expressions. It counts only where all of its `guards` hold."""

    path: Path
    text: str
    line: int
    role: Role
    guards: tuple[object, ...]

    @property
    def template(self) -> Template:
        return parse_template(self.text, self.role is Role.CONDITION)

    @property
    def expressions(self) -> list[str]:
        return [self.text[each.start : each.end] for each in self.template.expressions]


@dataclass(frozen=True)
class PlacedStep:
    path: Path
    node: YamlMap
    guards: tuple[object, ...]

    @property
    def action(self) -> str:
        """What it uses, in lower case and without the version."""
        return str(self.node.get("uses") or "").partition("@")[0].lower()

    @cached_property
    def scripts(self) -> list[tuple[str, int]]:
        """Its shell script and its inputs, which an action may run, each with its line."""
        passed = passed_inputs(self.node)
        places = (self.node, "run"), *((passed, key) for key in passed)
        return [
            (owner[key], owner.line_of(key))
            for owner, key in places
            if isinstance(owner.get(key), str)
        ]


@dataclass(frozen=True, eq=False)
class Source:
    """`workflow` is None for an action."""

    path: str
    text: str
    raw: YamlMap
    workflow: Workflow | None

    @classmethod
    def of_workflow(cls, text: str, path: str) -> "Source":
        workflow = parse_workflow(text, path)
        return cls(path, text, workflow.raw, workflow)

    @classmethod
    def of_action(cls, text: str, path: str) -> "Source":
        raw = load_yaml(text, path)
        if not isinstance(raw, YamlMap) or not isinstance(raw.get("runs"), YamlMap):
            raise InputError(Problem(path, None, "The file is not an action.", "Give it `runs`."))
        return cls(path, text, raw, None)

    def with_text(self, text: str) -> "Source":
        if text == self.text:
            return self
        return (Source.of_workflow if self.workflow else Source.of_action)(text, self.path)

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_shared(self) -> bool:
        """Whether other workflows can use it, so that `inputs` is not the dispatch's."""
        return self.workflow is None or self.workflow.call_inputs is not None

    @cached_property
    def jobs(self) -> dict[str, YamlMap]:
        return dict(self.workflow.jobs) if self.workflow else {}

    @cached_property
    def determinators(self) -> dict[str, YamlMap]:
        """The jobs that ask which fleet to use, routing jobs too, by their id in lower case."""
        jobs = self.jobs.items()
        return {name.lower(): job for name, job in jobs if is_determinator(job) or is_router(job)}

    def guards_of(self, job_id: str) -> tuple[object, ...]:
        """The conditions that must hold for a job to run. Its own comes last."""
        return *self._earlier_guards[job_id.lower()], self.jobs[job_id].get("if")

    def guards_at(self, path: Path) -> tuple[object, ...]:
        """The same for the job or the step at `path`."""
        if path[0] == "jobs" and len(path) == 2:
            return self.guards_of(str(path[1]))
        return next(step.guards for step in self.steps if step.path == path)

    @cached_property
    def _earlier_guards(self) -> dict[str, tuple[object, ...]]:
        return job_guards(self.jobs)

    @cached_property
    def steps(self) -> list[PlacedStep]:
        owners: list[tuple[Path, YamlMap, tuple[object, ...]]] = [
            (("jobs", job_id), job, self.guards_of(job_id)) for job_id, job in self.jobs.items()
        ]
        return [
            PlacedStep((*start, *path), step, (*guards, step.get("if")))
            for start, owner, guards in owners or [(("runs",), self.raw["runs"], ())]
            for path, step in steps_by_path(owner)
        ]

    @cached_property
    def sites(self) -> list[Site]:
        return list(self._sites(self.raw, (), self.raw.line, ()))

    def sites_under(self, path: Path) -> list[Site]:
        return self._sites_by_start.get(path, [])

    @cached_property
    def _sites_by_start(self) -> dict[Path, list[Site]]:
        found: dict[Path, list[Site]] = {}
        for site in self.sites:
            for size in range(1, len(site.path) + 1):
                found.setdefault(site.path[:size], []).append(site)
        return found

    @cached_property
    def kept_sites(self) -> list[Site]:
        """The sites that outlive the determinator's jobs."""
        return [
            site
            for site in self.sites
            if site.path[0] != "jobs" or str(site.path[1]).lower() not in self.determinators
        ]

    def check_expressions(self) -> None:
        """Raises `InputError` for an expression that GitHub would refuse."""
        for site in self.sites:
            try:
                parse_template(site.text, site.role is Role.CONDITION)
            except ExpressionError as error:
                remedy = "Correct the expression: GitHub refuses the file."
                raise InputError(Problem(self.path, site.line, str(error), remedy)) from None

    def at(self, path: Path) -> object:
        """The value at `path`, or None."""
        node: Any = self.raw
        try:
            for step in path:
                node = node[step]
        except (LookupError, TypeError):
            return None
        return node

    def line_at(self, path: Path, key: str) -> int | None:
        node = self.at(path)
        return node.line_of(key) if isinstance(node, YamlMap) and key in node else None

    def line_with(self, fragment: str, first: int, value: str) -> int:
        """The line that shows `fragment`, in a `value` whose key is on the line `first`."""
        lines = self.text.split("\n")[first - 1 : first + value.count("\n") + 10]
        head = fragment.strip().partition("\n")[0]
        return first + next((offset for offset, line in enumerate(lines) if head in line), 0)

    def _sites(
        self, node: object, path: Path, line: int, guards: tuple[object, ...]
    ) -> Iterator[Site]:
        if isinstance(node, str):
            is_condition = path[-1] == "if" and _is_job_or_step(path[:-1])
            if (is_condition or "${{" in node) and not self._is_inert(path, node):
                role = Role.CONDITION if is_condition else _role(path)
                yield Site(path, node, line, role, guards[:-1] if is_condition else guards)
        elif isinstance(node, YamlMap):
            if self.workflow and len(path) == 2 and path[0] == "jobs":
                guards = self.guards_of(str(path[1]))
            elif _is_job_or_step(path):
                guards = (*guards, node.get("if"))
            for key, value in node.items():
                inner = self._sites(value, (*path, key), node.line_of(key), guards)
                if key in ("run", "env") and FETCHES.search(str(node.get("run", ""))):
                    inner = (replace(site, role=Role.OWN_REF) for site in inner)
                yield from inner
        elif isinstance(node, YamlList):
            for index, item in enumerate(node):
                yield from self._sites(item, (*path, index), node.line_of(index), guards)

    def _is_inert(self, path: Path, text: str) -> bool:
        match path:
            case ("on", event, *_) if event != "workflow_call":
                return True
            case ("description",) | ("on" | "inputs" | "outputs", *_, "description"):
                return True
            case (*step, "with", "username") if "login" in str(self.at((*step, "uses"))):
                # GitHub's registries go by the token, not by this name.
                return text.replace(" ", "") == "${{github.actor}}"
            case (*step, int(index), "env", name):
                is_printed = _ONLY_PRINTS.fullmatch(str(self.at((*step, index, "run")))[:500])
                is_dump = bool(is_printed) and text.lower().lstrip("${ ").startswith("tojson(")
                return is_dump or name == WHOLE_PULL_REQUEST
        return False


def is_router(job: YamlMap) -> bool:
    return calls_routing(str(job.get("uses", "")))


def _is_job_or_step(path: Path) -> bool:
    match path:
        case ("jobs", _) | ("jobs", _, "steps", _) | ("runs", "steps", _):
            return True
        case (*group, "parallel", int()):
            return _is_job_or_step(tuple(group))
    return False


def _role(path: Path) -> Role:
    match path:
        case ("concurrency", *_) | ("jobs", _, "concurrency", *_):
            return Role.OWN_REF
        case (*_, "with" | "env" | "outputs", str(name)) if _NAMES_REF.fullmatch(name):
            return Role.OWN_REF
        case ("jobs", _, "with", _):
            return Role.TYPED
    return Role.TEXT
