"""Decides which workflows to convert, and gathers the changes and the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from shunter.config import CONFIG_PATH, parse_config
from shunter.config.inputs import RUN_INPUT
from shunter.migrate import listing, notes
from shunter.migrate.checkout import Change, Checkout
from shunter.migrate.conversion import Converter, Edited
from shunter.migrate.exposure import reachable_secrets
from shunter.migrate.fleet import Determinator, combined_question
from shunter.migrate.obstacles import blockers, obstacles
from shunter.migrate.repository import Reach, Repository, Unread
from shunter.migrate.scenarios import FLEET, PULL_REQUEST, Wiring, for_origin
from shunter.migrate.triggers import Move
from shunter.problems import InputError, Problem, nearest
from shunter.workflows import WORKFLOWS


@dataclass(slots=True)
class Migration:
    """Workflows go by file name.

    `left` holds those that stay GitHub's to start, with the reasons. `errors` are files that
    GitHub itself would refuse. `unread` has the first use of each action that is out of sight.
    """

    changes: list[Change] = field(default_factory=list)
    converted: dict[str, Move] = field(default_factory=dict)
    left: dict[str, list[Problem]] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    secrets: dict[str, list[str]] = field(default_factory=dict)


def plan_migration(
    checkout: Checkout, only: Sequence[str] = (), variable: str | None = None
) -> Migration:
    """Work out a migration, and write nothing. Raises `InputError` if it cannot even start.

    `only` names the workflows to convert, and converts them even where the proof fails.
    """
    return _Planner(checkout, only, variable).plan()


class _Planner:
    def __init__(self, checkout: Checkout, only: Sequence[str], variable: str | None) -> None:
        self._checkout = checkout
        self._result = Migration()
        self._moves: dict[str, Move] = {}
        self._doubts: dict[str, list[Problem]] = {}
        paths = checkout.workflow_paths()
        self._forced = {_named_path(name, paths) for name in only}
        self._config_text = checkout.text(CONFIG_PATH)
        self._config = parse_config(self._config_text or "")
        self._reaches = self._read(paths)
        texts = [reach.top.text for reach in self._reaches.values()]
        self._determinator = Determinator(checkout.text, texts)
        self._wiring = self._choose_wiring(variable)

    def plan(self) -> Migration:
        dispatched = [path for path, reach in self._reaches.items() if self._is_dispatched(reach)]
        for path, reach in self._reaches.items():
            if path not in dispatched and (path in self._forced or not self._forced):
                self._consider(reach)
        converter = Converter(self._reaches, dispatched, self._wiring)
        edited = converter.edit(self._moves)
        while not self._all_proved(converter, edited):
            edited = converter.edit(self._moves)
        files = {path: file for path, file in edited.items() if isinstance(file, Edited)}
        self._gather_changes(files)
        self._gather_report()
        return self._result

    def _read(self, paths: list[str]) -> dict[str, Reach]:
        repository = Repository(self._checkout.text)
        reaches = {}
        for path in paths:
            try:
                if reach := repository.reach(path):
                    for source in reach.sources.values():
                        source.check_expressions()
                    reaches[path] = reach
            except InputError as error:
                self._refuse(path, error)
        return reaches

    def _choose_wiring(self, variable: str | None) -> Wiring:
        runners = self._config.runners
        if variable and runners.variable and variable != runners.variable:
            cause = f"`runners.variable` is `{runners.variable}` already."
            raise InputError(Problem(CONFIG_PATH, None, cause, "Leave out --variable."))
        default = runners.naming.default_prefix
        is_set = "default_prefix" in (self._config_text or "")
        if not is_set and self._determinator.uses_meta_prefix:
            default = "mt-"
        return Wiring(default, variable or runners.variable)

    def _is_dispatched(self, reach: Reach) -> bool:
        workflow = reach.workflow
        is_ready = RUN_INPUT in (workflow.dispatch_inputs or ())
        is_listed = workflow.file in self._config.workflows
        return is_ready and is_listed and PULL_REQUEST not in workflow.triggers

    def _consider(self, reach: Reach) -> None:
        workflow, move = reach.workflow, Move.of(reach.workflow)
        path = workflow.path
        if not move:
            if path in self._forced:
                cause = "It has no `pull_request` trigger and no ciflow tag to move."
                self._leave(path, [Problem(path, workflow.raw.line_of("on"), cause)])
            return
        listed = self._config.workflows.get(workflow.file)
        blocking = [*blockers(reach, listed), *listing.conflicts(workflow, move, listed)]
        try:
            doubts = list(obstacles(reach, move, for_origin(move.origin, FLEET, self._wiring)))
        except InputError as error:
            self._refuse(path, error)
            return
        if blocking or (doubts and path not in self._forced):
            self._leave(path, blocking + doubts)
        else:
            self._moves[path], self._doubts[path] = move, doubts

    def _all_proved(self, converter: Converter, edited: Mapping[str, Edited | InputError]) -> bool:
        """Give up on each conversion that fails, and say whether there was none."""
        moves = dict(self._moves)
        for path, move in moves.items():
            verdict = converter.prove(path, move, edited)
            if not verdict.damage and (not verdict.differences or path in self._forced):
                continue
            if move.pull_request and move.labels and not verdict.damage:
                self._moves[path] = replace(move, labels=())  # try again with its tags left alone
            else:
                self._leave(path, [*verdict.damage, *verdict.differences])
        if self._moves != moves:
            return False
        for path, reach in self._reaches.items():
            verdict = converter.prove(path, moves.get(path), edited)
            if path in moves:
                self._doubts[path] = _distinct([*self._doubts[path], *verdict.differences])
            elif problems := [*verdict.damage, *verdict.differences]:
                self._protect(reach, problems, moves)
        return self._moves == moves

    def _protect(self, bystander: Reach, problems: list[Problem], moved: Iterable[str]) -> None:
        """A workflow that is not converted must not suffer from edits to files that it shares."""
        shared = {problem.file for problem in problems} - {bystander.top.path}
        shared = shared or set(bystander.sources)
        users = [path for path in moved if shared & self._reaches[path].sources.keys()]
        prefix = f"It shares a file with {bystander.top.file}, which would change. "
        problems = [replace(problem, cause=prefix + problem.cause) for problem in problems]
        if not users:
            raise InputError(*problems)  # only the variable's wiring can have done this
        for path in users:
            self._leave(path, problems)

    def _refuse(self, path: str, error: InputError) -> None:
        self._leave(path, error.problems)
        self._result.errors = _distinct([*self._result.errors, *error.problems])

    def _leave(self, path: str, reasons: Iterable[Problem]) -> None:
        self._moves.pop(path, None)
        self._result.left[_file(path)] = _distinct(reasons)

    def _gather_changes(self, files: Mapping[str, Edited]) -> None:
        texts = {path: file.source.text for path, file in sorted(files.items())}
        reaches = {path: self._reaches[path] for path in self._moves}
        question = next(filter(None, map(combined_question, reaches.values())), None)
        entries = {
            _file(path): listing.entry_for(reach, self._moves[path], files[path])
            for path, reach in reaches.items()
        }
        runners = listing.runners_for(self._config, self._determinator, question, self._wiring)
        if entries or runners:
            moved = {reach.workflow: self._moves[path] for path, reach in reaches.items()}
            config = listing.merged_config(self._config_text or "", entries, runners, moved)
            texts = {CONFIG_PATH: config, **texts}
        changes = (self._checkout.change(path, text) for path, text in texts.items())
        self._result.changes = [change for change in changes if change.before != change.after]
        if question:
            self._result.warnings.append(notes.prefix_note(self._wiring))
        for change in self._result.changes:
            if change.path in files:
                self._result.warnings += notes.edit_notes(files[change.path].source)

    def _gather_report(self) -> None:
        result = self._result
        result.left = dict(sorted(result.left.items()))
        converted = {path: (self._reaches[path], move) for path, move in self._moves.items()}
        warnings = list(result.warnings)
        unread: dict[str, Unread] = {}
        for path, (reach, move) in converted.items():
            result.converted[_file(path)] = move
            for doubt in self._doubts[path]:
                cause = f"Converted on request. {doubt.cause}"
                warnings.append(Problem(doubt.file, doubt.line, cause, "Review it.", "warning"))
            if move != Move.of(reach.workflow):
                warnings.append(notes.kept_tags_note(reach.workflow))
            for use in reach.unread:
                unread.setdefault(use.name, use)
            run = for_origin(PULL_REQUEST, FLEET, self._wiring).before
            if move.pull_request and (secrets := reachable_secrets(reach, run)):
                result.secrets[_file(path)] = secrets
        warnings += notes.conversion_notes(converted, self._config, self._checkout.text)
        workflows = [reach.workflow for reach, _ in converted.values()]
        for path, reach in self._reaches.items():
            if converted and path not in converted:
                warnings += notes.bystander_notes(reach, workflows)
        result.warnings = _distinct(warnings)
        result.unread = [unread[name] for name in sorted(unread)]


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
