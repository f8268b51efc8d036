"""Where the values that an expression reads come from, across a run's files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from shunter.migrate.repository import Reach
from shunter.migrate.sources import PlacedStep, Role, Site, Source
from shunter.migrate.text import Path
from shunter.workflows.calls import local_action_paths, local_callee
from shunter.workflows.expressions import parse_template
from shunter.workflows.expressions.syntax import Node, property_path

Read = tuple[str, ...]
"""A property of a context, in lower case: `("steps", "build", "outputs", "tag")`."""

_SHELL_VARIABLE = re.compile(r"(?:\$\{?(?:env:)?|process\.env\.)(\w+)")


@dataclass(frozen=True, slots=True)
class Scope:
    """A job, the `runs` of an action, or with an empty `path` the top of a file."""

    source: Source
    path: Path

    @classmethod
    def around(cls, source: Source, path: Path) -> "Scope":
        if source.workflow is None:
            return cls(source, ("runs",))
        return cls(source, path[:2] if path[0] == "jobs" else ())

    @property
    def steps(self) -> list[PlacedStep]:
        size = len(self.path)
        return [step for step in self.source.steps if size and step.path[:size] == self.path]


@dataclass(frozen=True, slots=True)
class Origin:
    """What gives a value. `name` is set for a step or a job that works its output out itself."""

    scope: Scope
    path: Path
    name: str | None = None

    @property
    def sites(self) -> list[Site]:
        return self.scope.source.sites_under(self.path)


def reads(node: Node) -> Iterator[Read]:
    if path := property_path(node):
        yield path
    else:
        for child in node.children:
            yield from reads(child)


def text_reads(text: str, is_condition: bool = False) -> list[Read]:
    """What a string reads in its expressions, and as a script would."""
    expressions = parse_template(text, is_condition).expressions
    return [*(read for each in expressions for read in reads(each.tree)), *shell_reads(text)]


def shell_reads(script: str) -> Iterator[Read]:
    return (("env", name.lower()) for name in _SHELL_VARIABLE.findall(script))


class Flow:
    def __init__(self, reach: Reach) -> None:
        self._sources = reach.sources
        self._calls: dict[str, list[tuple[Scope, Path]]] = {}
        for source in reach.sources.values():
            calls: list[tuple[Path, str | None]] = [
                (("jobs", job_id), local_callee(job)) for job_id, job in source.jobs.items()
            ]
            calls += [(s.path, path) for s in source.steps for path in local_action_paths(s.node)]
            for place, target in calls:
                if target in reach.sources:
                    self._calls.setdefault(target, []).append((Scope.around(source, place), place))

    def upstream(
        self, scope: Scope, start: Iterable[Read], seen: set[Origin], *, through_steps: bool
    ) -> Iterator[Origin]:
        """Every origin behind these reads that is not in `seen`, which gets them too.

        With `through_steps`, a step's output depends on all that the step reads.
        """
        waiting = [(scope, read) for read in start]
        while waiting:
            for origin in self.origins(*waiting.pop()):
                if origin in seen or (origin.name is not None and not through_steps):
                    continue
                seen.add(origin)
                yield origin
                script = origin.scope.source.at((*origin.path, "run"))
                found = list(shell_reads(script if isinstance(script, str) else ""))
                for site in origin.sites:
                    found += text_reads(site.text, site.role is Role.CONDITION)
                waiting += ((origin.scope, read) for read in found)

    def origins(self, scope: Scope, read: Read) -> Iterator[Origin]:
        """A name that is left out, as in `toJSON(inputs)`, stands for all."""
        match read:
            case ("env", *name):
                yield from self._of_env(scope, "".join(name[:1]), set())
            case ("inputs", *name):
                wanted = "".join(name[:1])
                for caller, place in self._calls.get(scope.source.path, ()):
                    yield from _entries(caller, (*place, "with"), wanted)
                for start in ("inputs",), ("on", "workflow_call", "inputs"):
                    yield from _entries(scope, start, wanted)
            case ("matrix", *name):
                for site in scope.source.sites_under((*scope.path, "strategy")):
                    keys = {str(key).lower() for key in site.path[4:]} - {"include"}
                    if not name or name[0] in keys or all(map(str.isdigit, keys)):
                        yield Origin(scope, site.path)
            case ("needs" | "jobs", job, "outputs", *name):
                yield from self._of_job(scope.source, job, "".join(name[:1]))
            case ("steps", step_id, "outputs", *name):
                for step in scope.steps:
                    if str(step.node.get("id")).lower() == step_id:
                        yield from self._of_step(scope, step, "".join(name[:1]))

    def _of_env(self, scope: Scope, name: str, seen: set[Scope]) -> Iterator[Origin]:
        seen.add(scope)
        for start in (), scope.path, *(step.path for step in scope.steps):
            yield from _entries(scope, (*start, "env"), name)
        for step in scope.steps:
            script = str(step.node.get("run")).lower()
            if "github_env" in script and (f"{name}=" in script or f"{name}<<" in script):
                yield Origin(scope, step.path, name)
        if scope.source.workflow is None:  # an action sees its caller's
            for caller, _ in self._calls.get(scope.source.path, ()):
                if caller not in seen:
                    yield from self._of_env(caller, name, seen)

    def _of_job(self, source: Source, wanted: str, name: str) -> Iterator[Origin]:
        for job_id, job in source.jobs.items():
            if job_id.lower() != wanted or wanted in source.determinators:
                continue
            scope = Scope(source, ("jobs", job_id))
            if callee := self._sources.get(local_callee(job) or ""):
                yield from _entries(Scope(callee, ()), ("on", "workflow_call", "outputs"), name)
            elif "uses" in job:
                yield Origin(scope, scope.path, name)
            else:
                yield from _entries(scope, (*scope.path, "outputs"), name)

    def _of_step(self, scope: Scope, step: PlacedStep, name: str) -> Iterator[Origin]:
        for path in local_action_paths(step.node):
            if (action := self._sources.get(path)) and action.steps:
                yield from _entries(Scope(action, ("runs",)), ("outputs",), name)
                return
        yield Origin(scope, step.path, name)


def _entries(scope: Scope, path: Path, name: str) -> Iterator[Origin]:
    mapping = scope.source.at(path)
    for key in mapping if isinstance(mapping, dict) else ():
        if not name or key.lower() == name:
            yield Origin(scope, (*path, key))
