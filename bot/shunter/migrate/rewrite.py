"""Rewrites an expression so that a dispatched run gives it the value that it has today.

A part is touched only if its value would change. That keeps the edits small, and leaves an
expression alone that was rewritten before.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from shunter.config.inputs import RUN_INPUT, RUNNERS_INPUT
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
    Group,
    Index,
    Logical,
    Node,
    Not,
    Star,
    property_path,
)

_EVENT = "github.event.pull_request"
_NUMBERS = (f"{_EVENT}.number", "github.event.number")
_PEOPLE = ("github.actor", "github.triggering_actor", "github.event.sender.login")
_RUN_FACTS = ("github.event_name", "github.ref", "github.ref_name", "github.ref_type")
_ACTIVITY = frozenset(f"github.event.{name}" for name in SENT_ACTIVITY)
_TESTS = ("contains", "startswith", "endswith")


class _Binds(IntEnum):
    """How tightly an expression holds together, or must to stand in its place."""

    OR = 1
    AND = 2
    COMPARISON = 3
    OPERAND = 4


@dataclass(frozen=True, slots=True)
class _Form:
    """New text around a node, or in its place if `after` is None."""

    before: str
    after: str | None
    binds: _Binds

    def around(self, outer: "_Form") -> "_Form":
        if self.after is None:
            return _Form(outer.before + self.before + (outer.after or ""), None, outer.binds)
        return _Form(outer.before + self.before, self.after + (outer.after or ""), outer.binds)


_PARENTHESES = _Form("(", ")", _Binds.OPERAND)


@dataclass(frozen=True, slots=True)
class _Place:
    """What the surroundings ask of a node."""

    binds: _Binds
    role: Role
    is_written_out: bool = False
    has_fallback: bool = False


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
        edits = list(self._visit(tree, _Place(_Binds.OR, role, role is Role.TEXT), views, source))
        for edit in reversed(edits.copy()) if len(edits) > 1 else ():
            # `github.head_ref || github.ref_name` never gets as far as its second half.
            if _is_fact(_dotted(edit[0])):
                rest = [other for other in edits if other is not edit]
                shorter = parse(spliced(source, _as_splices(rest)))
                if all(view.agrees(tree, shorter, role) for view in self._views):
                    edits = rest
        return _as_splices(edits)

    def _visit(
        self, node: Node, place: _Place, views: Sequence[View], source: str
    ) -> Iterator[tuple[Node, _Form]]:
        views = [view for view in views if _changes(node, place, view, source)]
        form = self._fleet(node, source) or (self._form(node, place, views) if views else None)
        if form:
            yield node, form if form.binds >= place.binds else form.around(_PARENTHESES)
        elif _dotted(node) in _ACTIVITY and any(v.scenario.origin == PULL_REQUEST for v in views):
            event = next(part for part in node.walk() if _dotted(part) == "github.event")
            yield event, _Form(f"({self._pull_request}.event || ", ")", _Binds.OPERAND)
        elif _dotted(node) == "" or _is_sent(_dotted(node)):
            for child in node.children:
                yield from self._visit(child, _place_in(node, child, place), views, source)

    def _fleet(self, node: Node, source: str) -> _Form | None:
        if _dotted(node) in self._tables:  # wiring `runs-on` comes later, and fills this gap
            return _Form("''", None, _Binds.OPERAND)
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
        return _Form(" || ".join(choices), None, _Binds.OR if choices[1:] else _Binds.OPERAND)

    def _form(self, node: Node, place: _Place, views: Sequence[View]) -> _Form | None:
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

    def _test(self, node: Node, of_pull_request: list[View], of_tag: list[View]) -> _Form | None:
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
            return _Form(f"{marker} {'!=' if was_true else '=='} ''", None, _Binds.COMPARISON)
        if was_true:
            return _Form("", f" || {marker} != ''", _Binds.OR)
        return _Form("", f" && !{marker}", _Binds.AND)

    def _own_input(self, node: Node, place: _Place, view: View) -> _Form:
        guard = f"{self._inputs}.{RUN_INPUT} == '' && "
        if place.role is Role.CONDITION or place.has_fallback:
            return _Form(guard, "", _Binds.AND)
        if place.is_written_out and meaning(node, view.after, Role.TEXT) in ("true", "false"):
            return _Form(guard + "format('{0}', ", ") || ''", _Binds.OR)  # `false` must stay text
        return _Form(guard, " || ''", _Binds.OR)

    def _pull_request_value(self, name: str, place: _Place) -> _Form | None:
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
            return _Form(f"{number} == '' && ", " || ''", _Binds.OR)
        first_choices = {
            **dict.fromkeys(_PEOPLE, f"{self._pull_request}.user.login"),
            "github.event_name": f"{number} && 'pull_request'",
            "github.ref": f"{number} && format('refs/pull/{{0}}/merge', {number})",
            "github.ref_name": f"{number} && format('{{0}}/merge', {number})",
        }
        return _Form(f"{first_choices[name]} || ", "", _Binds.OR) if name in first_choices else None

    def _tag_value(self, name: str) -> _Form | None:
        ref = f"{self._inputs}.ciflow-ref"
        first_choices = {
            "github.ref": ref,
            "github.event.ref": ref,
            "github.ref_name": f"{self._inputs}.ciflow-tag",
            "github.ref_type": f"{ref} && 'tag'",
            "github.event_name": f"{ref} && 'push'",
        }
        return _Form(f"{first_choices[name]} || ", "", _Binds.OR) if name in first_choices else None

    def _instead(self, text: str) -> _Form:
        if self._keeps_event:
            return _Form("", f" || {text}", _Binds.OR)
        return _Form(text, None, _Binds.OPERAND)


def _as_splices(edits: list[tuple[Node, _Form]]) -> list[Splice]:
    splices = []
    for node, form in edits:
        if form.after is None:
            splices.append(Splice(node.start, node.end, form.before))
        else:
            splices += (
                Splice(node.start, node.start, form.before),
                Splice(node.end, node.end, form.after),
            )
    return [splice for splice in splices if splice.text]


def _changes(node: Node, place: _Place, view: View, source: str) -> bool:
    # `false` and `'false'` read alike, but only one of them falls back.
    roles = {place.role, *[Role.CONDITION] * place.has_fallback}
    if not all(view.agrees(node, node, role) for role in roles):
        return True
    # A scenario has one number, and `number != 7` would come out right for it by luck.
    is_open = view.scenario.origin == PULL_REQUEST and "inputs.p" not in source
    return is_open and any(_dotted(part) in _NUMBERS for part in node.walk())


def _place_in(parent: Node, child: Node, outer: _Place) -> _Place:
    value_role = Role.OWN_REF if outer.role is Role.OWN_REF else Role.TEXT
    if isinstance(parent, Group):
        return _Place(_Binds.OR, outer.role)
    if isinstance(parent, Not):
        return _Place(_Binds.OPERAND, Role.CONDITION)
    if isinstance(parent, Logical) and parent.operator == "||":
        return _Place(_Binds.OR, outer.role, has_fallback=child is not parent.children[-1])
    if isinstance(parent, Logical):
        is_result = child is parent.children[-1] or outer.role is Role.CONDITION
        return _Place(_Binds.AND, outer.role if is_result else Role.TEXT)
    if isinstance(parent, Call):
        roles = {"tojson": Role.TYPED, "format": value_role}
        return _Place(_Binds.OR, roles.get(parent.name, Role.TEXT), parent.name == "format")
    is_key = isinstance(parent, Index | Star) and child is not parent.children[0]
    return _Place(_Binds.OR if is_key else _Binds.OPERAND, Role.TEXT)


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
