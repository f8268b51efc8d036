"""A checkout's workflows and actions, and which of them a workflow's run would use."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from shunter.migrate import routing_workflow
from shunter.migrate.sources import Source
from shunter.problems import InputError
from shunter.workflows import Workflow, parse_workflow
from shunter.workflows.calls import called_workflows, local_action_paths, local_callee
from shunter.yamldoc import YamlMap

# `migrate` writes that file and never converts it, so what a checkout has there does not matter.
_ROUTING = parse_workflow(routing_workflow.routing_workflow(), routing_workflow.PATH)


@dataclass(frozen=True, slots=True)
class Unread:
    """A use of an action or a workflow whose code is out of sight. `name` has no version."""

    name: str
    why: str
    path: str
    line: int


@dataclass(frozen=True, eq=False)
class Reach:
    """A workflow, then the local workflows and actions that it uses, directly or not."""

    sources: dict[str, Source]

    @property
    def top(self) -> Source:
        return next(iter(self.sources.values()))

    @property
    def workflow(self) -> Workflow:
        assert self.top.workflow is not None
        return self.top.workflow

    def load(self, path: str) -> Workflow | None:
        if path == _ROUTING.path:
            return _ROUTING
        return self.sources[path].workflow if path in self.sources else None

    def with_sources(self, new: Mapping[str, Source]) -> "Reach":
        sources = {path: new.get(path, source) for path, source in self.sources.items()}
        return self if sources == self.sources else Reach(sources)

    @cached_property
    def unread(self) -> list[Unread]:
        return [use for source in self.sources.values() for use in self._unread_in(source)]

    def _unread_in(self, source: Source) -> Iterator[Unread]:
        for job_id, job in source.jobs.items():
            if (
                "uses" in job
                and not local_callee(job)
                and job_id.lower() not in source.determinators
            ):
                yield _unread(source, job, "remote")
        for step in source.steps:
            paths = local_action_paths(step.node)
            action = next((self.sources[path] for path in paths if path in self.sources), None)
            if action is None and step.action:
                yield _unread(source, step.node, "not in this checkout" if paths else "remote")
            elif action and str(action.raw["runs"].get("using")).lower() != "composite":
                yield _unread(source, step.node, "not a composite action")


class Repository:
    def __init__(self, read: Callable[[str], str | None]) -> None:
        self.read = read
        self._sources: dict[str, Source | InputError | None] = {}

    def reach(self, path: str) -> Reach | None:
        """None if the workflow is missing. Raises `InputError` if GitHub would refuse its run."""
        top = self._source(path, Source.of_workflow)
        if top is None or top.workflow is None:
            return None
        sources = {path: top}
        for callee in called_workflows(top.workflow, self._workflow):
            if callee != _ROUTING.path and (source := self._source(callee, Source.of_workflow)):
                sources[callee] = source
        waiting = list(sources.values())
        while waiting:
            for step in waiting.pop(0).steps:
                found = (self._source(p, Source.of_action) for p in local_action_paths(step.node))
                action = next(filter(None, found), None)
                if action and action.path not in sources:
                    sources[action.path] = action
                    waiting.append(action)
        return Reach(sources)

    def _workflow(self, path: str) -> Workflow | None:
        if path == _ROUTING.path:
            return _ROUTING
        source = self._source(path, Source.of_workflow)
        return source.workflow if source else None

    def _source(self, path: str, parse: Callable[[str, str], Source]) -> Source | None:
        if path not in self._sources:
            try:
                text = self.read(path)
                self._sources[path] = None if text is None else parse(text, path)
            except InputError as error:
                self._sources[path] = error
        source = self._sources[path]
        if isinstance(source, InputError):
            raise source
        return source


def _unread(user: Source, node: YamlMap, why: str) -> Unread:
    return Unread(str(node["uses"]).partition("@")[0], why, user.path, node.line_of("uses"))
