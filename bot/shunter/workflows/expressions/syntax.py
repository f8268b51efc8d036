"""The tree of a parsed expression. Each node spans `source[start:end]`."""

from collections.abc import Iterator
from dataclasses import dataclass

from shunter.budget import spend


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    start: int
    end: int
    children: tuple["Node", ...]

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in the order in which they are written."""
        waiting = [self]
        while waiting:
            spend(1)
            node = waiting.pop()
            yield node
            waiting += reversed(node.children)


@dataclass(frozen=True, slots=True, eq=False)
class Constant(Node):
    value: object


@dataclass(frozen=True, slots=True, eq=False)
class Context(Node):
    """A named value such as `github`. The name is in lower case."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Index(Node):
    """`a.b` or `a['b']`. The children are the object and the key."""


@dataclass(frozen=True, slots=True, eq=False)
class Star(Node):
    """`a.*` or `a[*]`."""


@dataclass(frozen=True, slots=True, eq=False)
class Call(Node):
    """A function call. The name is in lower case."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Not(Node):
    """`!a`."""


@dataclass(frozen=True, slots=True, eq=False)
class Comparison(Node):
    operator: str


@dataclass(frozen=True, slots=True, eq=False)
class Logical(Node):
    """Two or more operands joined by `&&`, or by `||`."""

    operator: str


@dataclass(frozen=True, slots=True, eq=False)
class Group(Node):
    """Parentheses, kept so that a rewrite can tell whether it needs its own."""


def property_path(node: Node) -> tuple[str, ...] | None:
    """`github.event['Ref']` as `("github", "event", "ref")`. None for any other kind of node."""
    spend(1)
    if isinstance(node, Context):
        return (node.name,)
    if isinstance(node, Index):
        owner, key = node.children
        if isinstance(key, Constant) and isinstance(key.value, str):
            path = property_path(owner)
            return (*path, key.value.lower()) if path else None
    return None
