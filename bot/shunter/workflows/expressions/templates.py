"""Text with `${{ }}` in it, and conditions, which may leave the braces out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from shunter.budget import cached, spend, spend_on_text
from shunter.workflows.expressions.evaluator import ALL_WELL, Evaluator, Status, unknown_context
from shunter.workflows.expressions.functions import STATUS_FUNCTIONS, concatenate
from shunter.workflows.expressions.parser import parse
from shunter.workflows.expressions.syntax import Call, Context, Node
from shunter.workflows.expressions.values import ExpressionError, check_size, to_text, truth

# Up to the first `}}` that is not inside a string.
_BODY = re.compile(r"((?:[^'}]++|'[^']*+'|\}(?!\}))*+)\}\}")


@dataclass(frozen=True, slots=True)
class Embedded:
    """An expression that stands at `text[start:end]`, braces aside. Spans count from `start`."""

    start: int
    end: int
    tree: Node


@dataclass(frozen=True, slots=True)
class Template:
    """`literals` has one more entry than `expressions`: the text before, between and after."""

    literals: tuple[str, ...]
    expressions: tuple[Embedded, ...]
    checks_status: bool

    @property
    def is_one_expression(self) -> bool:
        return self.literals == ("", "")

    def parts(self, evaluator: Evaluator) -> list[object]:
        parts: list[object] = [self.literals[0]]
        for expression, literal in zip(self.expressions, self.literals[1:], strict=True):
            parts += evaluator.value(expression.tree), literal
        return parts

    def value(self, evaluator: Evaluator) -> object:
        """A lone expression keeps its type. Anything else is a string."""
        if self.is_one_expression:
            return evaluator.value(self.expressions[0].tree)
        return concatenate(self.parts(evaluator))


@cached
def parse_template(text: str, is_condition: bool = False) -> Template:
    """Raises `ExpressionError`."""
    spend_on_text(2 * len(text) + 256)
    if is_condition and "${{" not in text:
        return _template(["", ""], [Embedded(0, len(text), parse(text))])
    literals, expressions = [], []
    at = 0
    while (opener := text.find("${{", at)) >= 0:
        body = _BODY.match(text, opener + 3)
        if body is None:
            raise ExpressionError("parsing", "A `${{` is never closed by `}}`.")
        literals.append(text[at:opener])
        expressions.append(Embedded(body.start(), body.end(1), parse(body[1])))
        at = body.end()
    return _template([*literals, text[at:]], expressions)


def _template(literals: list[str], expressions: list[Embedded]) -> Template:
    checks_status = any(
        isinstance(node, Call) and node.name in STATUS_FUNCTIONS
        for expression in expressions
        for node in expression.tree.walk()
    )
    return Template(tuple(literals), tuple(expressions), checks_status)


def evaluate(expr: str, contexts: Mapping[str, object], status: Status = ALL_WELL) -> object:
    """The value of an expression written without `${{ }}`. It may name only `contexts`."""
    tree = parse(expr)
    names = {name.lower() for name in contexts}
    for node in tree.walk():
        if isinstance(node, Context) and node.name not in names:
            raise unknown_context(node.name)
    return Evaluator(contexts, status).value(tree)


def render(template: str, contexts: Mapping[str, object]) -> str:
    """Text with each `${{ }}` filled in. One whose value is unknown stays an expression."""
    spend_on_text(len(template))
    if "${{" not in template:
        return template
    texts = [to_text(part) for part in parse_template(template).parts(Evaluator(contexts))]
    check_size(sum(map(len, texts)))
    return "".join(texts)


def resolve(node: object, contexts: Mapping[str, object]) -> object:
    """A YAML value with every expression in it evaluated."""
    spend(1)
    if isinstance(node, str):
        spend_on_text(len(node))
        return parse_template(node).value(Evaluator(contexts)) if "${{" in node else node
    if isinstance(node, list):
        return [resolve(item, contexts) for item in node]
    if isinstance(node, dict):
        return {key: resolve(item, contexts) for key, item in node.items()}
    return node


def holds(condition: object, contexts: Mapping[str, object], status: Status) -> bool | None:
    """Whether an `if` lets its job or step run, or None if that is unknown.

    A condition that calls no status function also needs `success()`.
    """
    text = to_text(condition)
    spend_on_text(len(text))
    template = parse_template(text.strip(" ") or "success()", True)
    implied = template.checks_status or truth(status.success)
    if implied is False:
        return False
    written = truth(template.value(Evaluator(contexts, status)))
    return implied if written else written
