"""Converts a set of workflows together, since they share files, and proves the result."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from shunter.config.inputs import RUN_INPUT
from shunter.migrate import scenarios
from shunter.migrate.body import rewritten_body
from shunter.migrate.meaning import View
from shunter.migrate.proof import Prover
from shunter.migrate.repository import Reach
from shunter.migrate.rewrite import Rewriter
from shunter.migrate.scenarios import FLEET, OUR_INPUTS, PULL_REQUEST, Scenario, Wiring
from shunter.migrate.sources import Source
from shunter.migrate.triggers import (
    Move,
    check_input_count,
    remaining_pull_request,
    remaining_push,
    with_inputs_declared,
    with_moved_triggers,
)
from shunter.problems import InputError, Problem
from shunter.workflows import Filters, Input, Workflow, parse_workflow

_INPUT_READ = re.compile(r"inputs\.([\w-]+)")
_ANY_CALLER = parse_workflow("{on: push, jobs: {any: {runs-on: any}}}", "any.yml")


@dataclass(frozen=True, slots=True)
class Edited:
    """A file after the edits. For a converted workflow, also what its config entry needs."""

    source: Source
    inputs: tuple[str, ...] = ()
    filters: object = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """`damage` is an edit that went wrong, which nobody can want. `differences` may be wanted."""

    damage: Sequence[Problem] = ()
    differences: Sequence[Problem] = ()


class Converter:
    """`dispatched` are the workflows that an earlier migration converted."""

    def __init__(
        self,
        reaches: Mapping[str, Reach],
        dispatched: Sequence[str],
        wiring: Wiring,
        max_inputs: int,
    ) -> None:
        self._reaches = reaches
        self._dispatched = dispatched
        self._wiring = wiring
        self._max_inputs = max_inputs
        self._prover = Prover()
        # Leaving one workflow out changes few files, so most of the next attempt is known.
        self._body = cache(self._rewrite_body)
        self._file = cache(self._edit_file)
        self._verdict = cache(self._prove)

    def edit(self, moves: Mapping[str, Move]) -> dict[str, Edited | InputError]:
        """Every file that the moved workflows use, and any that the variable is wired into."""
        sources: dict[str, Source] = {}
        origins: dict[str, set[str]] = {}
        filled: dict[str, set[str]] = {}
        for path in [*moves, *(self._dispatched if self._wiring.variable else ())]:
            for used, source in self._reaches[path].sources.items():
                sources[used] = source
                origins.setdefault(used, set())
                if path in moves and used != path:
                    origins[used].add(moves[path].origin)
                    if "github.event.inputs." in source.text:
                        names = _filled_inputs(self._reaches[path].workflow, moves[path])
                        filled.setdefault(used, set()).update(names)
        bodies = {
            path: self._body(
                source, moves.get(path), frozenset(origins[path]), frozenset(filled.get(path, ()))
            )
            for path, source in sources.items()
        }
        edited = {}
        for path, source in sources.items():
            inputs = self._inputs_read(path, moves[path], bodies) if path in moves else ()
            edited[path] = self._file(source, bodies[path], moves.get(path), inputs)
        return edited

    def prove(
        self, path: str, move: Move | None, edited: Mapping[str, Edited | InputError]
    ) -> Verdict:
        """What the edits do to one workflow, whether it is converted or only shares files."""
        files = []
        for used, source in self._reaches[path].sources.items():
            file = edited.get(used, Edited(source))
            if isinstance(file, InputError):
                return Verdict(damage=file.problems)
            files.append(file.source)
        return self._verdict(path, move, tuple(files))

    def _rewrite_body(
        self, source: Source, move: Move | None, origins: frozenset[str], filled: frozenset[str]
    ) -> str:
        """`origins` are what its callers' runs stand for, and `filled` their manual inputs."""
        callers_inputs = dict.fromkeys(filled, "filled")
        views = [self._view(source, _ANY_CALLER, each, callers_inputs) for each in sorted(origins)]
        keeps_event = source.is_shared
        if workflow := source.workflow:
            keeps_event |= any("pull_request_" in event for event in workflow.triggers)
            keeps_event |= remaining_pull_request(workflow) is not None
            views += [self._view(source, workflow, move.origin, dict(move.fillers))] if move else []
        rewriter = Rewriter(
            views,
            inputs="github.event.inputs" if source.is_shared else "inputs",
            keeps_event=keeps_event,
            determinators=source.determinators if views else (),
            wiring=self._wiring,
        )
        return rewritten_body(source, rewriter, removes_determinator=bool(views))

    def _view(self, source: Source, top: Workflow, origin: str, inputs: Mapping[str, str]) -> View:
        scenario = scenarios.for_origin(origin, FLEET, self._wiring).with_inputs(inputs)
        declared = {name: Input(name) for name in inputs} | dict(top.dispatch_inputs or {})
        declared |= {name: Input(name) for name in OUR_INPUTS}
        after = scenario.after.contexts(replace(top, dispatch_inputs=declared), source)
        return View(scenario, scenario.before.contexts(top, source), after)

    def _inputs_read(self, path: str, move: Move, bodies: Mapping[str, str]) -> tuple[str, ...]:
        read = {RUN_INPUT}
        for used, source in self._reaches[path].sources.items():
            found = _input_reads(bodies[used])
            read |= {name for of_event, name in found if of_event or not source.is_shared}
        sent = scenarios.for_origin(move.origin, FLEET, self._wiring).after.inputs
        return tuple(name for name in OUR_INPUTS if name in read and name in sent)

    def _edit_file(
        self, source: Source, text: str, move: Move | None, inputs: tuple[str, ...]
    ) -> Edited | InputError:
        filters = None
        try:
            edited = source.with_text(text)
            if move:
                text, filters = with_moved_triggers(edited, move, inputs)
            elif undeclared := _undeclared(edited):
                # It reads its caller's dispatch inputs, and linters check those against its own.
                text = with_inputs_declared(edited, undeclared, "workflow_dispatch")
            edited = edited.with_text(text)
            if edited.workflow and edited is not source:
                check_input_count(edited.workflow, self._max_inputs)
            return Edited(edited, inputs, filters)
        except InputError as error:
            cause = f"GitHub would refuse the converted file. {error.problems[0].cause}"
            line = source.raw.line_of("on") if move else None
            return InputError(Problem(source.path, line, cause, error.problems[0].remedy))

    def _prove(self, path: str, move: Move | None, files: tuple[Source, ...]) -> Verdict:
        before = self._reaches[path]
        if files == tuple(before.sources.values()):
            return Verdict()
        after = Reach({source.path: source for source in files})
        damage = [
            *self._prover.damage(before, after),
            *_trigger_damage(before.workflow, after.workflow, move),
        ]
        if damage:
            return Verdict(damage=damage)
        spread = list(self._spread(before.workflow, after.workflow, move))
        if any("github.event.inputs.label-type" in each.text for each in before.sources.values()):
            spread = [
                scenarios.with_fleet_as_input(each, self._wiring) if each.origin else each
                for each in spread
            ]
        return Verdict(differences=list(self._prover.differences(before, after, spread)))

    def _spread(self, before: Workflow, after: Workflow, move: Move | None) -> Iterator[Scenario]:
        wiring = self._wiring
        if move:
            fillers = dict(move.fillers)
            main = scenarios.for_origin(move.origin, FLEET, wiring).with_inputs(fillers)
            yield main
            plain = scenarios.for_origin(move.origin, wiring.default_prefix, wiring)
            yield replace(plain.with_inputs(fillers), expands=False)
            for label in move.labels:
                if label != move.origin:
                    tagged = scenarios.for_origin(label, FLEET, wiring)
                    yield replace(tagged, after=main.after, loose=True)
        elif before.path in self._dispatched:
            yield scenarios.already_dispatched(wiring)
        for scenario in scenarios.left_to_github(before, after, wiring):
            yield scenario
            if move and wiring.variable:
                yield replace(scenarios.with_variable_set(scenario, wiring), expands=False)


def _filled_inputs(workflow: Workflow, move: Move) -> list[str]:
    """The inputs for manual runs that have a value in a dispatch too."""
    own = scenarios.own_inputs(workflow)
    return [*dict(move.fillers), *(spec.name for spec in own if spec.default not in (None, ""))]


def _input_reads(text: str) -> Iterator[tuple[bool, str]]:
    """For each read of an input: whether it goes through the event, and the input's name."""
    for found in _INPUT_READ.finditer(text):
        yield text.endswith("github.event.", 0, found.start()), found[1]


def _undeclared(source: Source) -> list[str]:
    declared = source.workflow.dispatch_inputs if source.workflow else None
    if declared is None or RUN_INPUT in declared:  # Shunter would send whatever was added
        return []
    read = {name for of_event, name in _input_reads(source.text) if of_event}
    return [name for name in OUR_INPUTS if name in read and name not in declared]


def _trigger_damage(before: Workflow, after: Workflow, move: Move | None) -> Iterator[Problem]:
    expected: dict[str, Filters | None] = dict(before.triggers)
    if move:
        expected |= {"push": remaining_push(before, move), "workflow_dispatch": Filters()}
        if move.pull_request:
            expected[PULL_REQUEST] = remaining_pull_request(before)
    triggers = {event: filters for event, filters in expected.items() if filters is not None}
    if after.triggers != triggers or not _manual_inputs(before) <= _manual_inputs(after):
        cause = "Its triggers would change in a way that was not meant."
        yield Problem(before.path, before.raw.line_of("on"), cause, "Write `on` without aliases.")


def _manual_inputs(workflow: Workflow) -> set[Input]:
    return {replace(spec, line=None) for spec in (workflow.dispatch_inputs or {}).values()}
