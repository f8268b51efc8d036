"""Finds where a pull request's title, body or branch name is written into a script.

Under `pull_request` a fork's run has no secrets to lose. A dispatched run has.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from shunter.migrate.flow import Flow, Origin, Read, Scope, reads, shell_reads
from shunter.migrate.meaning import ANY_STATUS, never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import Run
from shunter.migrate.sources import Site, Source
from shunter.problems import Problem
from shunter.workflows import ExpressionError
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import Evaluator, parse_template
from shunter.workflows.expressions.syntax import Call, Comparison, Group, Logical, Node, Not
from shunter.workflows.expressions.templates import Embedded
from shunter.workflows.expressions.values import is_collection, to_term
from shunter.yamldoc import YamlMap

# As a scenario calls them, and not as a property of something else or inside a string.
_AUTHORS_TEXT = re.compile(r"(?<![\w.'\"-])(title|body|head_ref|head_label)\b")
_CODE_INPUT = re.compile(r"(.*[-_]|inline)?(script|commands?|cmd|run)", re.IGNORECASE)
_ASKS_API = re.compile(r"(?:\bjq\b|--jq|--json)[^\n|]{0,80}\b(title|body|headRefName|head\.ref)\b")
_YES_OR_NO = ("contains", "startswith", "endswith", "hashfiles")


@dataclass(frozen=True, slots=True)
class Injection:
    """`texts` says which of the author's texts get there. `words` is set if they come with more."""

    source: Source
    site: Site
    expression: Embedded
    texts: frozenset[str]
    words: bool

    @property
    def written(self) -> str:
        return self.site.text[self.expression.start : self.expression.end].strip()

    @property
    def problem(self) -> Problem:
        cause = (
            f"`{self.written}` puts the author's text into a script, "
            "and a dispatched run has secrets."
        )
        line = self.source.line_with(self.written, self.site.line, self.site.text)
        return Problem(self.source.path, line, cause, "Pass it through `env`, and quote it.")


def injections(reach: Reach, run: Run) -> Iterator[Injection]:
    """`run` is the pull request's own."""
    tracer = _Tracer(reach, run)
    if not any(map(tracer.has_any, reach.sources.values())):
        return
    for source in reach.sources.values():
        for site in source.kept_sites:
            if not _is_code(reach, source, site):
                continue
            for expression in site.template.expressions:
                texts, words = tracer.trace(Scope.around(source, site.path), expression.tree)
                if texts and not never_runs(site.guards, tracer.contexts(source)):
                    yield Injection(source, site, expression, frozenset(texts), words)


def _is_code(reach: Reach, source: Source, site: Site) -> bool:
    match site.path:
        case (*_, int(), "run"):
            return True
        case (*start, "with", str(name)) if _CODE_INPUT.fullmatch(name):
            # What a file in the checkout does with its inputs is traced there.
            uses = str(source.at((*start, "uses")))
            is_local = uses.startswith(("./", "$/"))
            return not is_local or uses in {use.name for use in reach.unread}
    return False


class _Tracer:
    def __init__(self, reach: Reach, run: Run) -> None:
        self._flow = Flow(reach)
        self.contexts = cache(lambda source: run.contexts(reach.workflow, source))

    def has_any(self, source: Source) -> bool:
        if "GITHUB_HEAD_REF" in source.text or _ASKS_API.search(source.text):
            return True
        return any(
            self._texts(source, part, in_call)
            for site in source.kept_sites
            if "github" in site.text.lower() or "pull-request" in site.text
            for expression in site.template.expressions
            for part, in_call in _value_parts(expression.tree)
        )

    def trace(self, scope: Scope, tree: Node) -> tuple[set[str], bool]:
        texts: set[str] = set()
        words = False
        seen: set[Origin] = set()
        waiting: list[tuple[Scope, Node | Read]] = [(scope, tree)]
        while waiting:
            scope, item = waiting.pop()
            if isinstance(item, Node):
                for part, in_call in _value_parts(item):
                    texts |= self._texts(scope.source, part, in_call)
                    waiting += ((scope, read) for read in reads(part))
                continue
            texts |= {"head_ref"} if item == ("env", "github_head_ref") else set()
            for origin in self._flow.origins(scope, item):
                if origin in seen:
                    continue
                seen.add(origin)
                for text in _passed_on(origin):
                    template = parse_template(text)
                    waiting += ((origin.scope, each.tree) for each in template.expressions)
                    if origin.name is None:
                        words = words or " " in "_".join(template.literals).strip()
                    else:
                        texts.update(_ASKS_API.findall(text))
                        waiting += ((origin.scope, read) for read in shell_reads(text))
        return texts, words

    def _texts(self, source: Source, node: Node, in_call: bool) -> set[str]:
        try:
            value = Evaluator(self.contexts(source), ANY_STATUS).value(node)
        except ExpressionError:
            return set()
        if isinstance(value, str) or (is_collection(value) and not in_call):
            return set()  # by itself an object is written as `Object`
        return set(_AUTHORS_TEXT.findall(to_term(value)))


def _value_parts(node: Node, in_call: bool = False) -> Iterator[tuple[Node, bool]]:
    """The parts whose text can end up in the value, and whether a function gets them."""
    if isinstance(node, Comparison | Not) or (isinstance(node, Call) and node.name in _YES_OR_NO):
        return
    if not isinstance(node, Logical | Group | Call):
        yield node, in_call
        return
    is_and = isinstance(node, Logical) and node.operator == "&&"
    for child in node.children[-1:] if is_and else node.children:
        yield from _value_parts(child, in_call or isinstance(node, Call))


def _passed_on(origin: Origin) -> list[str]:
    """The texts that an origin's value is made of, as far as one can tell."""
    node = origin.scope.source.at(origin.path)
    if origin.name is None or not isinstance(node, YamlMap):
        return [site.text for site in origin.sites]
    script = node.get("run")
    if not isinstance(script, str):  # an action may give back any of its inputs
        return [value for value in passed_inputs(node).values() if isinstance(value, str)]
    if f"{origin.name}<<" in script.lower():
        return [script]
    # An expression may span lines, and must stay whole.
    lines = re.findall(r"(?:\$\{\{(?s:.*?)\}\}|[^\n])+", script)
    names, found = {origin.name}, []
    for line in reversed(lines):
        if any(f"{name}=" in line.lower() for name in names):
            try:
                parse_template(line)
            except ExpressionError:
                return [script]
            found.append(line)
            names |= {name for _, name in shell_reads(line)}
    return found
