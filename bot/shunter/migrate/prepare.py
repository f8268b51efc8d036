"""The first edits of a conversion: steps are made to ask for the event in expressions.

A run that GitHub starts does the same with them. The expressions are then rewritten and proved
like any other, which cannot be done for what a script or an action reads by itself.
"""

from collections.abc import Mapping, Sequence

from shunter.migrate.action_steps import (
    can_add_checkout,
    for_pull_requests,
    lacks_checkout,
    missing_inputs,
)
from shunter.migrate.meaning import never_runs
from shunter.migrate.refs import pinned_ref
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import FLEET, PULL_REQUEST, Wiring, for_origin
from shunter.migrate.script_env import ScriptEdit
from shunter.migrate.sources import PlacedStep, Source
from shunter.migrate.text import Editor, Span
from shunter.migrate.triggers import Move
from shunter.migrate.untrusted import Injection, injections
from shunter.problems import InputError

_Contexts = Mapping[str, object]


def prepared(reaches: Mapping[str, Reach], moves: Mapping[str, Move]) -> dict[str, Reach]:
    """All workflows, with the edits that those in `moves` need in the files that they use."""
    views: dict[Source, dict[str, _Contexts]] = {}
    found: dict[Source, dict[object, Injection]] = {}
    for path, move in moves.items():
        reach, run = reaches[path], for_origin(move.origin, FLEET, Wiring()).before
        for source in reach.sources.values():
            views.setdefault(source, {}).setdefault(
                move.origin, run.contexts(reach.workflow, source)
            )
        for each in injections(reach, run) if move.pull_request else ():
            found.setdefault(each.source, {})[each.site.path, each.expression.start] = each
    new = {
        source: _edited(source, by_origin, list(found.get(source, {}).values()))
        for source, by_origin in views.items()
    }
    return {path: _with_sources(reach, new) for path, reach in reaches.items()}


def _with_sources(reach: Reach, new: Mapping[Source, Source]) -> Reach:
    if all(new.get(source, source) is source for source in reach.sources.values()):
        return reach
    return reach.with_sources({path: new.get(old, old) for path, old in reach.sources.items()})


def _edited(source: Source, views: Mapping[str, _Contexts], found: Sequence[Injection]) -> Source:
    editor: Editor | None = None
    done: set[Span] = set()
    for step in source.steps:
        if not all(isinstance(step.node.get(key) or {}, dict) for key in ("env", "with")):
            continue
        script = ScriptEdit(source, step)
        script.read_variables()
        inputs, needs_checkout = {}, False
        if (contexts := views.get(PULL_REQUEST)) and not never_runs(step.guards, contexts):
            script.read_context()
            script.take_out(found)
            inputs = missing_inputs(step, contexts)
            if commit := pinned_ref(source, step, contexts):
                inputs["ref"] = "${{ " + for_pull_requests(commit, step.node["with"]["ref"]) + " }}"
            needs_checkout = lacks_checkout(source, step, contexts)
            needs_checkout = needs_checkout and can_add_checkout(source, step, contexts)
        if not (script.splices or inputs or needs_checkout):
            continue
        if all(never_runs(step.guards, each) for each in views.values()):
            continue
        editor = editor or Editor(source.text)
        span = editor.find(step.path)
        if span in done or any(value.has_references for _, value in span.entries.values()):
            continue  # the edit would show wherever the alias does
        done.add(span)
        _apply(editor, step, script, inputs)
        if needs_checkout:
            checkout = {"if": "github.event_name == 'pull_request'", "uses": _checkout(source)}
            editor.insert_item(step.path, checkout)
    try:
        return source.with_text(editor.result()) if editor else source
    except InputError:
        return source


def _apply(editor: Editor, step: PlacedStep, script: ScriptEdit, inputs: Mapping[str, str]) -> None:
    if script.splices:
        editor.splice(script.path, script.splices)
    present = step.node.get("with") or {}
    for name in inputs.keys() & present:
        editor.set_value((*step.path, "with", name), inputs[name])
    added = {"with": {k: v for k, v in inputs.items() if k not in present}, "env": script.env}
    editor.merge(step.path, {key: value for key, value in added.items() if value})


def _checkout(source: Source) -> str:
    """The version that the file uses already, which may be pinned by policy."""
    used = (step.node["uses"] for step in source.steps if step.action == "actions/checkout")
    return str(next(used, "actions/checkout@v5"))
