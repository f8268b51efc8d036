"""A migration from start to end: prepare steps, convert workflows, wire them to the fleets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from shunter.config import CONFIG_PATH, BaseConfig, config_in_force, parse_config
from shunter.config.inputs import RUN_INPUT
from shunter.migrate import listing, notes, routing_workflow
from shunter.migrate.actions import known_action
from shunter.migrate.checkout import Change, Checkout
from shunter.migrate.conversion import Converter
from shunter.migrate.diff import original_lines
from shunter.migrate.exposure import reachable_secrets
from shunter.migrate.fleet import Determinator, combined_question
from shunter.migrate.prepare import prepared
from shunter.migrate.repository import Reach, Repository, Unread
from shunter.migrate.scenarios import FLEET, PULL_REQUEST, Wiring, for_origin
from shunter.migrate.selection import Selection, Selector
from shunter.migrate.sources import Source, is_router
from shunter.migrate.triggers import Move, remaining_pull_request
from shunter.migrate.wiring import routing_file, wire
from shunter.problems import InputError, Problem, nearest
from shunter.validate.fleets import unmoved_jobs
from shunter.workflows import WORKFLOWS
from shunter.workflows.workflow import MAX_DISPATCH_INPUTS


@dataclass(slots=True)
class Migration:
    """Workflows go by file name.

    `converted` are dispatched from now on, and `dispatched` were before. `left` holds those that
    stay GitHub's to start, with the reasons. `routed` have a routing job. `errors` are files that
    GitHub itself would refuse. `unread` has the first use of each action that is not known.
    """

    changes: list[Change] = field(default_factory=list)
    converted: dict[str, Move] = field(default_factory=dict)
    left: dict[str, list[Problem]] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    secrets: dict[str, list[str]] = field(default_factory=dict)
    dispatched: list[str] = field(default_factory=list)
    routed: list[str] = field(default_factory=list)
    fleets: tuple[str, ...] = ()


def plan_migration(
    checkout: Checkout,
    only: Sequence[str] = (),
    variable: str | None = None,
    *,
    dispatch: bool = True,
    routing_runner: str | None = None,
    max_inputs: int = MAX_DISPATCH_INPUTS,
    base: BaseConfig | None = None,
) -> Migration:
    """Work out a migration, and write nothing. Raises `InputError` if it cannot even start.

    `only` names the workflows to change, and converts them even where the proof fails. `base` is
    what the config `extends`.
    """
    planner = _Planner(checkout, only, variable, max_inputs, base)
    selection = planner.convert(dispatch)
    planner.route(selection, routing_runner)
    return planner.report(selection)


class _Planner:
    def __init__(
        self,
        checkout: Checkout,
        only: Sequence[str],
        variable: str | None,
        max_inputs: int,
        base: BaseConfig | None,
    ) -> None:
        self._checkout, self._max_inputs = checkout, max_inputs
        self._result = Migration()
        self._left: dict[str, list[Problem]] = {}
        paths = checkout.workflow_paths()
        self._only = {_named_path(name, paths) for name in only}
        self._config_text = checkout.text(CONFIG_PATH)
        self._base = base
        self._text_in_force = config_in_force(self._config_text or "", base=base)
        self._config = parse_config(self._text_in_force)
        self._written = self._prepared = self._read(paths)
        self._dispatched = [path for path in self._written if self._is_dispatched(path)]
        texts = [reach.top.text for reach in self._written.values()]
        self._determinator = Determinator(checkout.text, texts)
        self._wiring = self._choose_wiring(variable)
        self._line_numbers = cache(original_lines)

    def _read(self, paths: list[str]) -> dict[str, Reach]:
        repository = Repository(self._checkout.text)
        reaches = {}
        for path in paths:
            try:
                if path != routing_workflow.PATH and (reach := repository.reach(path)):
                    for source in reach.sources.values():
                        source.check_expressions()
                    reaches[path] = reach
            except InputError as error:
                self._left[path] = list(error.problems)
                self._result.errors += error.problems
        return reaches

    def _choose_wiring(self, variable: str | None) -> Wiring:
        runners = self._config.runners
        if variable and runners.variable and variable != runners.variable:
            cause = f"`runners.variable` is `{runners.variable}` already."
            raise InputError(Problem(CONFIG_PATH, None, cause, "Leave out --variable."))
        default = runners.naming.default_prefix
        is_set = "default_prefix" in self._text_in_force
        if not is_set and self._determinator.uses_meta_prefix:
            default = "mt-"
        return Wiring(default, variable or runners.variable)

    def _is_dispatched(self, path: str) -> bool:
        workflow = self._written[path].workflow
        is_ready = RUN_INPUT in (workflow.dispatch_inputs or ())
        is_moved = workflow.triggers.get(PULL_REQUEST) == remaining_pull_request(workflow)
        return is_ready and is_moved and workflow.file in self._config.workflows

    def convert(self, dispatch: bool) -> Selection:
        moves = {}
        for path, reach in self._written.items() if dispatch else ():
            if path in self._dispatched or (self._only and path not in self._only):
                continue
            if move := Move.of(reach.workflow):
                moves[path] = move
            elif self._only:
                cause = "It has no `pull_request` trigger and no ciflow tag to move."
                self._left[path] = [Problem(path, reach.top.raw.line_of("on"), cause)]
        reaches = self._prepared = prepared(self._written, moves)
        converter = Converter(reaches, self._dispatched, self._wiring, self._max_inputs)
        selector = Selector(reaches, self._only, self._config, self._wiring)
        return selector.select(moves, converter, self._checkout.text)

    def route(self, selection: Selection, routing_runner: str | None) -> None:
        """Wires what the conversion leaves, and gathers the changes of both."""
        files = {path: file.source for path, file in selection.files.items()}
        converted = {path: reach.with_sources(files) for path, reach in self._written.items()}
        dispatched = [*self._dispatched, *selection.moves]
        chosen = [
            path
            for path, reach in converted.items()
            if not self._only or path in {*self._only, *dispatched} or _asks(self._written[path])
        ]
        asked = (combined_question(self._written[path]) for path in [*selection.moves, *chosen])
        question = next(filter(None, asked), None)
        rollout = self._config.runners.rollout
        issue = str(rollout.number) if rollout else question.issue if question else ""
        wired = wire(converted, chosen, dispatched, self._config, issue, self._max_inputs)
        files |= wired.files
        final = {path: reach.with_sources(files) for path, reach in converted.items()}

        texts = {path: source.text for path, source in sorted(files.items())}
        if any(map(_asks, final.values())):
            old = self._checkout.text(routing_workflow.PATH)
            is_mixed = any(_asks(final[path]) for path in dispatched)
            new = routing_file(old, self._wiring.default_prefix, routing_runner, is_mixed)
            texts[routing_workflow.PATH] = new
            if not (old or routing_runner):
                self._result.warnings += notes.routing_runner_notes(self._written.values())
        replaced = any(_loses_determinator(self._written[p], final[p]) for p in final)
        entries = {
            _file(path): listing.entry_for(self._prepared[path], move, selection.files[path])
            for path, move in selection.moves.items()
        }
        question = question if replaced else None
        runners = listing.runners_for(self._config, self._determinator, question, self._wiring)
        if entries or runners:
            moved = {self._written[path].workflow: move for path, move in selection.moves.items()}
            text = self._config_text or ""
            config = listing.merged_config(text, entries, runners, moved, self._base)
            texts = {CONFIG_PATH: config, **texts}
        changes = (self._checkout.change(path, text) for path, text in texts.items())
        self._result.changes = [change for change in changes if change.before != change.after]
        self._result.routed = [_file(p) for p in chosen if _is_routed(final[p])]
        found = self._routing_warnings({path: final[path] for path in chosen}, wired.refused)
        self._result.warnings += self._as_written(found, final)

    def _routing_warnings(
        self, reaches: Mapping[str, Reach], refused: Mapping[str, Problem]
    ) -> Iterator[Problem]:
        sources = {path: s for reach in reaches.values() for path, s in reach.sources.items()}
        changed = [sources[each.path] for each in self._result.changes if each.path in sources]
        yield from notes.edit_notes(changed)
        yield from notes.routing_notes(changed)
        config = self._config
        if CONFIG_PATH in (texts := {each.path: each.after for each in self._result.changes}):
            config = parse_config(texts[CONFIG_PATH], base=self._base)
        for path, reach in reaches.items():
            if fault := refused.get(path):
                cause = f"{_file(path)} cannot be wired to the fleets. {fault.cause}"
                yield Problem(fault.file, None, cause, fault.remedy, "warning")
                continue
            for each in unmoved_jobs(reach.workflow, config, reach.load):
                remedy = "For a computed list, write the key in its order. Else wire it by hand."
                yield replace(each, remedy=remedy) if "migrate" in each.remedy else each

    def report(self, selection: Selection) -> Migration:
        result, reaches = self._result, self._prepared
        result.fleets = tuple(self._config.runners.fleets)
        result.dispatched = [_file(path) for path in self._dispatched]
        result.errors = _distinct([*result.errors, *self._as_written(selection.errors, reaches)])
        left = {path: self._as_written(found, reaches) for path, found in selection.left.items()}
        result.left = {
            _file(p): _distinct(found) for p, found in sorted((self._left | left).items())
        }
        converted = {path: (reaches[path], move) for path, move in selection.moves.items()}
        warnings = []
        if any(combined_question(reach) for reach, _ in converted.values()):
            warnings.append(notes.prefix_note(self._wiring))
        unread: dict[str, Unread] = {}
        run = for_origin(PULL_REQUEST, FLEET, self._wiring).before
        for path, (reach, move) in converted.items():
            result.converted[_file(path)] = move
            for doubt in _distinct(selection.doubts[path]):
                cause = f"Converted on request. {doubt.cause}"
                warnings.append(Problem(doubt.file, doubt.line, cause, "Review it.", "warning"))
            if move.labels != Move.of(reach.workflow).labels:
                warnings.append(notes.kept_tags_note(reach.workflow))
            for use in self._written[path].unread:
                unread.setdefault(use.name, use)
            if move.pull_request and (secrets := reachable_secrets(reach, run)):
                result.secrets[_file(path)] = secrets
        warnings += notes.conversion_notes(converted, self._config, self._checkout.text)
        workflows = [reach.workflow for reach, _ in converted.values()]
        for path, reach in reaches.items():
            if converted and path not in converted:
                warnings += notes.bystander_notes(reach, workflows, self._config)
        result.warnings = _distinct([*self._as_written(warnings, reaches), *result.warnings])
        result.unread = [unread[name] for name in sorted(unread) if not known_action(name)]
        return result

    def _as_written(self, found: Iterable[Problem], edited: Mapping[str, Reach]) -> list[Problem]:
        """Problems in the `edited` files, with the line numbers of the user's."""
        problems = []
        for problem in found:
            old, new = (_source(reaches, problem.file) for reaches in (self._written, edited))
            if problem.line and old and new and old is not new:
                numbers = self._line_numbers(old.text, new.text)
                problem = replace(problem, line=numbers[min(problem.line, len(numbers)) - 1])
            problems.append(problem)
        return problems


def _source(reaches: Mapping[str, Reach], path: str) -> Source | None:
    return next((reach.sources[path] for reach in reaches.values() if path in reach.sources), None)


def _asks(reach: Reach) -> bool:
    """Whether a run of the workflow has a routing job."""
    return any(is_router(job) for each in reach.sources.values() for job in each.jobs.values())


def _is_routed(reach: Reach) -> bool:
    return _asks(reach) and set(reach.workflow.triggers) != {"workflow_call"}


def _loses_determinator(before: Reach, after: Reach) -> bool:
    """Whether the edits take a call of the determinator away."""
    was, now = (
        sum(not is_router(job) for s in reach.sources.values() for job in s.determinators.values())
        for reach in (before, after)
    )
    return now < was


def _named_path(name: str, paths: list[str]) -> str:
    """A workflow may be named by its path, by its file, or by that without the suffix."""
    file = _file(name.replace("\\", "/"))
    for candidate in (file, f"{file}.yml", f"{file}.yaml"):
        if f"{WORKFLOWS}/{candidate}" in paths:
            return f"{WORKFLOWS}/{candidate}"
    guess = nearest(file, map(_file, paths))
    remedy = f"Did you mean `{guess}`?" if guess else "Name a file in that folder."
    raise InputError(Problem(WORKFLOWS, None, f"There is no workflow `{name}`.", remedy))


def _file(path: str) -> str:
    return path.rpartition("/")[2]


def _distinct(problems: Iterable[Problem]) -> list[Problem]:
    """The first problem of each place: scenarios tend to find the same thing."""
    first: dict[object, Problem] = {}
    for problem in problems:
        is_warning = problem.severity == "warning"
        first.setdefault(problem if is_warning or not problem.line else problem.place, problem)
    return list(first.values())
