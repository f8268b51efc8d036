"""New text for a part of an expression, and when it needs parentheses in its place."""

from dataclasses import dataclass
from enum import IntEnum

from shunter.migrate.sources import Role
from shunter.migrate.text import Splice
from shunter.workflows.expressions.syntax import Call, Group, Index, Logical, Node, Not, Star


class Binds(IntEnum):
    """How tightly an expression holds together, or must to stand in its place."""

    OR = 1
    AND = 2
    COMPARISON = 3
    OPERAND = 4


@dataclass(frozen=True, slots=True)
class Form:
    """New text around a node, or in its place if `after` is None."""

    before: str
    after: str | None
    binds: Binds

    def around(self, outer: "Form") -> "Form":
        if self.after is None:
            return Form(outer.before + self.before + (outer.after or ""), None, outer.binds)
        return Form(outer.before + self.before, self.after + (outer.after or ""), outer.binds)


PARENTHESES = Form("(", ")", Binds.OPERAND)


@dataclass(frozen=True, slots=True)
class Place:
    """What the surroundings ask of a node."""

    binds: Binds
    role: Role
    is_written_out: bool = False
    has_fallback: bool = False


def place_in(parent: Node, child: Node, outer: Place) -> Place:
    value_role = Role.OWN_REF if outer.role is Role.OWN_REF else Role.TEXT
    if isinstance(parent, Group):
        return Place(Binds.OR, outer.role)
    if isinstance(parent, Not):
        return Place(Binds.OPERAND, Role.CONDITION)
    if isinstance(parent, Logical) and parent.operator == "||":
        return Place(Binds.OR, outer.role, has_fallback=child is not parent.children[-1])
    if isinstance(parent, Logical):
        is_result = child is parent.children[-1] or outer.role is Role.CONDITION
        return Place(Binds.AND, outer.role if is_result else Role.TEXT)
    if isinstance(parent, Call):
        roles = {"tojson": Role.TYPED, "format": value_role}
        return Place(Binds.OR, roles.get(parent.name, Role.TEXT), parent.name == "format")
    is_key = isinstance(parent, Index | Star) and child is not parent.children[0]
    return Place(Binds.OR if is_key else Binds.OPERAND, Role.TEXT)


def as_splices(edits: list[tuple[Node, Form]]) -> list[Splice]:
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
