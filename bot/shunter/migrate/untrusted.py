"""Finds where a pull request's title, body or branch name is written into a script.

Under `pull_request` a fork's run has no secrets to lose. A dispatched run has.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from shunter.migrate.flow import Flow, Origin, Read, Scope, reads, shell_reads
from shunter.migrate.meaning import ANY_STATUS, never_runs
from shunter.migrate.quoting import blanked, is_run_as_code
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import Run
from shunter.migrate.sources import PlacedStep, Site, Source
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
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
_ASSIGNED = re.compile(r"\b(\w+)\+?=")
_JAVASCRIPT_RUNS = re.compile(r"""\b(?:execSync|eval)\(|child_process['"]\)\.exec\(""")
_JAVASCRIPT_READS = re.compile(r"process\.env\.(\w+)|\.(?:title|body|head\??\.(?:ref|label))\b")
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


def variables_run_as_code(reach: Reach, run: Run) -> Iterator[Problem]:
    """`env` is no cure where a script hands the variable to `eval`, `sh -c` or the like."""
    tracer = _Tracer(reach, run)
    has_any = any(map(tracer.has_any, reach.sources.values()))
    for source in reach.sources.values():
        for step in source.steps:
            holds_text = partial(tracer.is_in_variable, Scope.around(source, step.path))
            found = _run_by_javascript(step, holds_text)
            found = found or (_run_by_shell(step, holds_text) if has_any else None)
            if found and not never_runs(step.guards, tracer.contexts(source)):
                cause = (
                    "The step puts the author's text into a script that it then runs, "
                    "and a dispatched run has secrets."
                )
                remedy = "Pass the text as an argument, or let the inner script read it from `env`."
                yield Problem(source.path, step.node.line_of(found), cause, remedy)


def _run_by_shell(step: PlacedStep, holds_text: Callable[[str], bool]) -> str | None:
    """The step's key that holds such a script."""
    script = step.node.get("run")
    script = blanked(script) if isinstance(script, str) else ""
    holds_text, copies = cache(holds_text), set[str]()
    for read in _VARIABLE.finditer(script):
        if read[1] in copies or holds_text(read[1]):
            if is_run_as_code(script, read.start()):
                return "run"
            line = script[script.rfind("\n", 0, read.start()) + 1 : read.start()]
            copies.update(_ASSIGNED.findall(line)[-1:])
    return None


def _run_by_javascript(step: PlacedStep, holds_text: Callable[[str], bool]) -> str | None:
    script = str(passed_inputs(step.node).get("script"))
    if step.action != "actions/github-script" or not _JAVASCRIPT_RUNS.search(script):
        return None
    found = _JAVASCRIPT_READS.finditer(script)
    return "with" if any(not read[1] or holds_text(read[1]) for read in found) else None


def _is_code(reach: Reach, source: Source, site: Site) -> bool:
    match site.path:
        case (*_, int(), "run"):
            return True
        case (*start, "with", "args"):  # for a container, they may be `-c` and a script
            uses = str(source.at((*start, "uses")))
            return uses.startswith("docker://") or bool(source.at((*start, "with", "entrypoint")))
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

    def is_in_variable(self, scope: Scope, name: str) -> bool:
        return bool(self.trace(scope, ("env", name.lower()))[0])

    def trace(self, scope: Scope, tree: Node | Read) -> tuple[set[str], bool]:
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
