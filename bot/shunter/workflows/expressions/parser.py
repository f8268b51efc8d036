"""Parses an expression into a tree, within GitHub's limits."""

from collections.abc import Callable

from shunter.budget import spend
from shunter.workflows.expressions.functions import ARITY
from shunter.workflows.expressions.lexer import Token, tokenize
from shunter.workflows.expressions.syntax import (
    Call,
    Comparison,
    Constant,
    Context,
    Group,
    Index,
    Logical,
    Node,
    Not,
    Star,
)
from shunter.workflows.expressions.values import ExpressionError

MAX_LENGTH = 21_000
MAX_DEPTH = 50


def parse(source: str) -> Node:
    """The tree of an expression written without `${{ }}`. Raises `ExpressionError`."""
    if len(source) > MAX_LENGTH:
        raise _error(f"The expression is longer than {MAX_LENGTH:,} characters.")
    spend(10)
    tree = _Parser(tokenize(source)).whole()
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in _operands(node)]
        if not level:
            return tree
    raise _too_deep()


def _operands(node: Node) -> tuple[Node, ...]:
    while isinstance(node, Group):
        node = node.children[0]
    return node.children


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._at = 0
        self._nesting = 0

    def whole(self) -> Node:
        if self._next.kind == "end":
            return Constant(0, 0, (), None)
        tree = self._either()
        if self._next.text:
            raise _unexpected(self._next)
        return tree

    @property
    def _next(self) -> Token:
        return self._tokens[self._at]

    def _take(self, *symbols: str) -> Token | None:
        token = self._tokens[self._at]
        if token.text not in symbols:
            return None
        self._at += 1
        return token

    def _expect(self, symbol: str) -> Token:
        token = self._take(symbol)
        if token is None:
            raise _unexpected(self._next)
        return token

    def _nested(self, rule: Callable[[], Node]) -> Node:
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            raise _too_deep()
        node = rule()
        self._nesting -= 1
        return node

    def _either(self) -> Node:
        return self._logical("||", self._both)

    def _both(self) -> Node:
        return self._logical("&&", self._equality)

    def _logical(self, operator: str, operand: Callable[[], Node]) -> Node:
        operands = [operand()]
        while self._take(operator):
            operands.append(operand())
        if len(operands) == 1:
            return operands[0]
        return Logical(operands[0].start, operands[-1].end, tuple(operands), operator)

    def _equality(self) -> Node:
        return self._comparison(("==", "!="), self._ordering)

    def _ordering(self) -> Node:
        return self._comparison(("<", "<=", ">", ">="), self._negation)

    def _comparison(self, operators: tuple[str, ...], operand: Callable[[], Node]) -> Node:
        left = operand()
        while operator := self._take(*operators):
            right = operand()
            left = Comparison(left.start, right.end, (left, right), operator.text)
        return left

    def _negation(self) -> Node:
        if bang := self._take("!"):
            operand = self._nested(self._negation)
            return Not(bang.start, operand.end, (operand,))
        node = self._primary()
        while not isinstance(node, Constant) and (opener := self._take(".", "[")):
            node = self._property(node) if opener.text == "." else self._subscript(node)
        return node

    def _property(self, owner: Node) -> Node:
        if star := self._take("*"):
            return Star(owner.start, star.end, (owner,))
        name = self._next
        if name.kind != "name":
            raise _unexpected(name)
        self._at += 1
        return Index(owner.start, name.end, (owner, Constant(name.start, name.end, (), name.text)))

    def _subscript(self, owner: Node) -> Node:
        if self._take("*"):
            return Star(owner.start, self._expect("]").end, (owner,))
        key = self._nested(self._either)
        return Index(owner.start, self._expect("]").end, (owner, key))

    def _primary(self) -> Node:
        token = self._next
        if self._take("("):
            inner = self._nested(self._either)
            return Group(token.start, self._expect(")").end, (inner,))
        if token.kind not in ("literal", "name"):
            raise _unexpected(token)
        self._at += 1
        if token.kind == "literal":
            return Constant(token.start, token.end, (), token.value)
        if self._take("("):
            return self._call(token)
        return Context(token.start, token.end, (), token.text.lower())

    def _call(self, function: Token) -> Node:
        name = function.text.lower()
        if name not in ARITY:
            raise _error(f"There is no function `{function.text[:40]}`.")
        arguments: list[Node] = []
        while not (closer := self._take(")")):
            if arguments:
                self._expect(",")
            arguments.append(self._nested(self._either))
        if len(arguments) not in ARITY[name]:
            raise _error(f"`{function.text}` cannot take {len(arguments)} arguments.")
        return Call(function.start, closer.end, tuple(arguments), name)


def _unexpected(token: Token) -> ExpressionError:
    if token.kind == "end":
        return _error("The expression ends too early.")
    return _error(f"Unexpected `{token.text[:40]}` at position {token.start + 1}.")


def _too_deep() -> ExpressionError:
    return _error(f"The expression is nested more than {MAX_DEPTH} levels deep.")


def _error(message: str) -> ExpressionError:
    return ExpressionError("parsing", message)
