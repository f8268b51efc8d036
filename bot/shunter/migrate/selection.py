"""Decides which workflows to dispatch: those with no obstacle, whose conversion is proved."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from shunter.config import Config
from shunter.migrate import listing
from shunter.migrate.conversion import Converter, Edited
from shunter.migrate.obstacles import blockers, obstacles
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import FLEET, Wiring, for_origin
from shunter.migrate.script_files import Reader
from shunter.migrate.triggers import Move
from shunter.problems import InputError, Problem


@dataclass(slots=True)
class Selection:
    """Workflows go by path. `doubts` are the reasons that `--only` overruled."""

    moves: dict[str, Move] = field(default_factory=dict)
    files: dict[str, Edited] = field(default_factory=dict)
    doubts: dict[str, list[Problem]] = field(default_factory=dict)
    left: dict[str, list[Problem]] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)


class Selector:
    """`forced` workflows are converted even where they would behave differently."""

    def __init__(
        self, reaches: Mapping[str, Reach], forced: Collection[str], config: Config, wiring: Wiring
    ) -> None:
        self._reaches, self._forced = reaches, forced
        self._config, self._wiring = config, wiring
        self._result = Selection()
        self._moves = self._result.moves

    def select(self, moves: Mapping[str, Move], converter: Converter, read: Reader) -> Selection:
        for path, move in moves.items():
            self._consider(self._reaches[path], move, read)
        edited = converter.edit(self._moves)
        while not self._all_proved(converter, edited):
            edited = converter.edit(self._moves)
        self._result.files = {path: f for path, f in edited.items() if isinstance(f, Edited)}
        return self._result

    def _consider(self, reach: Reach, move: Move, read: Reader) -> None:
        workflow, path = reach.workflow, reach.top.path
        listed = self._config.workflows.get(workflow.file)
        move = replace(move, fillers=listing.fillers(workflow, listed))
        blocking = [
            *blockers(reach, move, self._config),
            *listing.conflicts(workflow, move, listed),
        ]
        try:
            doubts = list(
                obstacles(reach, move, for_origin(move.origin, FLEET, self._wiring), read)
            )
        except InputError as error:
            self._leave(path, error.problems)
            self._result.errors += error.problems
            return
        if blocking or (doubts and path not in self._forced):
            self._leave(path, blocking + doubts)
        else:
            self._moves[path], self._result.doubts[path] = move, doubts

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
                self._result.doubts[path] += verdict.differences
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

    def _leave(self, path: str, reasons: Iterable[Problem]) -> None:
        self._moves.pop(path, None)
        self._result.left[path] = list(reasons)
