"""Rewrites an expression so that a dispatched run gives it the value that it has today.

A part is touched only if its value would change. That keeps the edits small, and leaves an
expression alone that was rewritten before.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT
from shunter.migrate.forms import PARENTHESES, Binds, Form, Place, as_splices, place_in
from shunter.migrate.meaning import View, meaning, never_runs
from shunter.migrate.scenarios import (
    OUR_INPUTS,
    PULL_REQUEST,
    SENT_ACTIVITY,
    SENT_PULL_REQUEST,
    Wiring,
)
from shunter.migrate.sources import Role
from shunter.migrate.text.spans import Splice, spliced
from shunter.workflows.event_reads import BRANCH_FIELDS, event_reads
from shunter.workflows.expressions import parse
from shunter.workflows.expressions.syntax import (
    Call,
    Comparison,
    Context,
    Node,
    property_path,
)

_EVENT = "github.event.pull_request"
_NUMBERS = (f"{_EVENT}.number", "github.event.number")
_PEOPLE = ("github.actor", "github.triggering_actor", "github.event.sender.login")
_RUN_FACTS = ("github.event_name", "github.ref", "github.ref_name", "github.ref_type")
_ACTIVITY = frozenset(f"github.event.{name}" for name in SENT_ACTIVITY)
_TESTS = ("contains", "startswith", "endswith")


class Rewriter:
    """The rewrites for one file.

    `inputs` is how the file reaches the dispatch's inputs. `keeps_event` says that GitHub may
    still run it with a pull request in the event.
    """

    def __init__(
        self,
        views: Sequence[View],
        *,
        inputs: str,
        keeps_event: bool,
        determinators: Collection[str],
        wiring: Wiring,
    ) -> None:
        self._views = views
        self._inputs = inputs
        self._keeps_event = keeps_event
        self._labels = {f"needs.{job}.outputs.label-type" for job in determinators}
        self._tables = {f"needs.{job}.outputs.{RUNNERS_INPUT}" for job in determinators}
        self._wiring = wiring
        self._pull_request = f"fromJSON({inputs}.pull-request || 'null')"
        self._splices = cache(self._work_out)

    def splices(self, source: str, role: Role, guards: Sequence[object] = ()) -> list[Splice]:
        """The edits to one expression, written without `${{ }}`."""
        splices = self._splices(source, role, True)
        if splices and all(never_runs(guards, view.before) for view in self._views):
            # No dispatch gets here. Reads of its event go anyway, or `shunter check` objects.
            return self._splices(source, role, any(event_reads(parse(source))))
        return splices

    def _work_out(self, source: str, role: Role, is_dispatched: bool) -> list[Splice]:
        tree = parse(source)
        views = self._views if is_dispatched else ()
        edits = list(self._visit(tree, Place(Binds.OR, role, role is Role.TEXT), views, source))
        for edit in reversed(edits.copy()) if len(edits) > 1 else ():
            # `github.head_ref || github.ref_name` never gets as far as its second half.
            if _is_fact(_dotted(edit[0])):
                rest = [other for other in edits if other is not edit]
                shorter = parse(spliced(source, as_splices(rest)))
                if all(view.agrees(tree, shorter, role) for view in self._views):
                    edits = rest
        return as_splices(edits)

    def _visit(
        self, node: Node, place: Place, views: Sequence[View], source: str
    ) -> Iterator[tuple[Node, Form]]:
        views = [view for view in views if _changes(node, place, view, source)]
        form = self._fleet(node, source) or (self._form(node, place, views) if views else None)
        if form:
            yield node, form if form.binds >= place.binds else form.around(PARENTHESES)
        elif _dotted(node) in _ACTIVITY and any(v.scenario.origin == PULL_REQUEST for v in views):
            event = next(part for part in node.walk() if _dotted(part) == "github.event")
            yield event, Form(f"({self._pull_request}.event || ", ")", Binds.OPERAND)
        elif _dotted(node) == "" or _is_sent(_dotted(node)):
            for child in node.children:
                yield from self._visit(child, place_in(node, child, place), views, source)

    def _fleet(self, node: Node, source: str) -> Form | None:
        if _dotted(node) in self._tables:  # wiring `runs-on` comes later, and fills this gap
            return Form("''", None, Binds.OPERAND)
        label, variable = f"{self._inputs}.label-type", self._wiring.variable
        default = self._wiring.default_prefix
        is_answer = _dotted(node) in self._labels
        is_unwired = _dotted(node) == label and variable and f"vars.{variable}" not in source
        if not is_answer and not is_unwired:
            return None
        choices = [label]
        if variable and default:
            choices.append(f"vars.{variable}")
        elif variable:  # an empty `label-type` from Shunter is an answer, not a gap
            choices += f"!{self._inputs}.{RUN_INPUT} && vars.{variable}", "''"
        if default and is_answer:
            choices.append(f"'{default}'")
        return Form(" || ".join(choices), None, Binds.OR if choices[1:] else Binds.OPERAND)

    def _form(self, node: Node, place: Place, views: Sequence[View]) -> Form | None:
        of_pull_request = [view for view in views if view.scenario.origin == PULL_REQUEST]
        of_tag = [view for view in views if view.scenario.origin != PULL_REQUEST]
        if _is_test_of_run(node):
            return self._test(node, of_pull_request, of_tag)
        name = _dotted(node)
        if _is_own_input(name):
            return self._own_input(node, place, views[0])
        for_pull_request = self._pull_request_value(name, place) if of_pull_request else None
        for_tag = self._tag_value(name) if of_tag else None
        if for_pull_request and for_tag:
            return for_pull_request.around(for_tag)
        return for_pull_request or for_tag

    def _test(self, node: Node, of_pull_request: list[View], of_tag: list[View]) -> Form | None:
        """A yes-or-no question about the run gets its old answer added."""
        names = {_dotted(part) for part in node.walk()}
        if of_tag and names & {"github.ref", "github.event.ref", "github.ref_name"}:
            return None  # the answer depends on the label, so the ref itself is rewritten
        view = (of_pull_request or of_tag)[0]
        was_true = meaning(node, view.before, Role.CONDITION) == "true"
        words = {str(getattr(part, "value", "")).lower() for part in node.children}
        markers = ["pr-number"] * bool(of_pull_request) + ["ciflow-ref"] * bool(of_tag)
        if "workflow_dispatch" in words or len(markers) > 1 or any(map(_is_own_input, names)):
            markers = [RUN_INPUT]
        marker = f"{self._inputs}.{markers[0]}"
        if isinstance(node, Comparison) and PULL_REQUEST in words and not self._keeps_event:
            return Form(f"{marker} {'!=' if was_true else '=='} ''", None, Binds.COMPARISON)
        if was_true:
            return Form("", f" || {marker} != ''", Binds.OR)
        return Form("", f" && !{marker}", Binds.AND)

    def _own_input(self, node: Node, place: Place, view: View) -> Form:
        guard = f"{self._inputs}.{RUN_INPUT} == '' && "
        if place.role is Role.CONDITION or place.has_fallback:
            return Form(guard, "", Binds.AND)
        if place.is_written_out and meaning(node, view.after, Role.TEXT) in ("true", "false"):
            return Form(guard + "format('{0}', ", ") || ''", Binds.OR)  # `false` must stay text
        return Form(guard, " || ''", Binds.OR)

    def _pull_request_value(self, name: str, place: Place) -> Form | None:
        number = f"{self._inputs}.pr-number"
        if name in _NUMBERS:
            is_typed = place.role is Role.TYPED
            return self._instead(f"{self._pull_request}.number" if is_typed else number)
        if name == f"{_EVENT}.head.sha":
            return self._instead(f"{self._inputs}.head-sha")
        if name == _EVENT:
            return self._instead(self._pull_request)
        if name in BRANCH_FIELDS:
            return self._instead(f"{self._pull_request}.{BRANCH_FIELDS[name]}")
        if name == "github.event.ref":
            return Form(f"{number} == '' && ", " || ''", Binds.OR)
        first_choices = {
            **dict.fromkeys(_PEOPLE, f"{self._pull_request}.user.login"),
            "github.event_name": f"{number} && 'pull_request'",
            "github.ref": f"{number} && format('refs/pull/{{0}}/merge', {number})",
            "github.ref_name": f"{number} && format('{{0}}/merge', {number})",
        }
        return Form(f"{first_choices[name]} || ", "", Binds.OR) if name in first_choices else None

    def _tag_value(self, name: str) -> Form | None:
        ref = f"{self._inputs}.ciflow-ref"
        first_choices = {
            "github.ref": ref,
            "github.event.ref": ref,
            "github.ref_name": f"{self._inputs}.ciflow-tag",
            "github.ref_type": f"{ref} && 'tag'",
            "github.event_name": f"{ref} && 'push'",
        }
        return Form(f"{first_choices[name]} || ", "", Binds.OR) if name in first_choices else None

    def _instead(self, text: str) -> Form:
        if self._keeps_event:
            return Form("", f" || {text}", Binds.OR)
        return Form(text, None, Binds.OPERAND)


def _changes(node: Node, place: Place, view: View, source: str) -> bool:
    # `false` and `'false'` read alike, but only one of them falls back.
    roles = {place.role, *[Role.CONDITION] * place.has_fallback}
    if not all(view.agrees(node, node, role) for role in roles):
        return True
    # A scenario has one number, and `number != 7` would come out right for it by luck.
    is_open = view.scenario.origin == PULL_REQUEST and "inputs.p" not in source
    return is_open and any(_dotted(part) in _NUMBERS for part in node.walk())


def _dotted(node: Node) -> str:
    return ".".join(property_path(node) or ())


def _is_sent(name: str) -> bool:
    """Whether the input `pull-request` holds this property of the event."""
    if not name.startswith(f"{_EVENT}."):
        return False
    value: object = SENT_PULL_REQUEST
    for key in name.removeprefix(f"{_EVENT}.").split("."):
        if not isinstance(value, Mapping) or key not in value:
            return False
        value = value[key]
    return True


def _is_own_input(name: str) -> bool:
    """An input for manual runs. It is empty under any other event, but a dispatch fills it in."""
    owner, _, key = name.rpartition(".")
    return owner in ("inputs", "github.event.inputs") and key not in OUR_INPUTS


def _is_test_of_run(node: Node) -> bool:
    """Whether a node compares nothing but constants and what kind of run this is."""
    is_test = isinstance(node, Comparison) or (isinstance(node, Call) and node.name in _TESTS)
    return is_test and all(map(_is_fact_or_constant, node.children))


def _is_fact_or_constant(node: Node) -> bool:
    return _is_fact(_dotted(node)) or not any(isinstance(part, Context) for part in node.walk())


def _is_fact(name: str) -> bool:
    """Whether a property is the same for every run of one kind, the number aside."""
    return name in (*_RUN_FACTS, "github.event.ref") or _is_own_input(name)
