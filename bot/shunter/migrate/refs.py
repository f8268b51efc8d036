"""Follows refs through `env`, inputs and outputs, to where they are checked out or tested.

A ref that may be checked out is not rewritten, and so names Shunter's branch: nothing may decide
by it. Any other still names the pull request, which moves: nothing may check it out.
"""

import re
from collections.abc import Iterator
from functools import cache

from shunter.migrate.meaning import meaning, never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import BRANCH, NUMBER, PULL_REQUEST, Scenario
from shunter.migrate.sources import FETCHES, PlacedStep, Role, Source
from shunter.migrate.variables import READ_IN_EXPRESSION, Setting, Variables
from shunter.problems import Problem
from shunter.workflows import ExpressionError, render
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import parse, to_text

_RUN_REF = re.compile(r"\bGITHUB_REF(?:_NAME|_TYPE)?\b|context\.ref\b")
_TAKEN_APART = re.compile(r"GITHUB_REF.*\|\s*(?:cut|awk)\b")
_PULL_REQUEST_OR_BRANCH = re.compile(r"refs/pull|/merge\b|refs/heads/?(?:[*\"'(\s]|\.\*)")
_CIFLOW_TAG = re.compile(r"ciflow")
_FETCHES_PULL_REQUEST = re.compile(
    r"gh pr checkout|\bgit\b[^\n]{0,200}\bpull/[^\n]{1,100}/(?:head|merge)\b"
)
_DOWNLOADS = re.compile(r"\bgit\+|\bgit remote add\b|\bgh repo clone\b|/(?:archive|tarball)/")
# These match a value as it is worked out for the scenario.
_MOVING_REF = re.compile(rf"\bpull/|{NUMBER}/merge")
_FORK = re.compile(r"(?<!= )\bhead_repository\b(?! [!=]=)")


def looks_into_ref(script: str) -> bool:
    """Whether a script may tell a pull request's ref from a branch, or take the number out."""
    return bool(_PULL_REQUEST_OR_BRANCH.search(script) or _TAKEN_APART.search(script))


def ref_obstacles(reach: Reach, scenario: Scenario) -> Iterator[Problem]:
    refs = _Refs(reach, scenario)
    for source in reach.sources.values():
        yield from refs.tests_in_expressions(source)
        for step in source.steps:
            found = list(refs.tests_in_scripts(source, step))
            if scenario.origin == PULL_REQUEST:
                found += refs.moving_checkouts(source, step)
            if found and not never_runs(step.guards, refs.contexts(source)):
                yield from found


class _Refs:
    def __init__(self, reach: Reach, scenario: Scenario) -> None:
        self._scenario = scenario
        self.contexts = cache(lambda source: scenario.before.contexts(reach.workflow, source))
        self._variables = Variables(reach)
        self._keeps_any = any(map(self._kept_ref, self._variables))

    def tests_in_expressions(self, source: Source) -> Iterator[Problem]:
        for site in source.kept_sites if self._keeps_any else ():
            for expression in site.expressions:
                read = self._telling_read(source, expression, site.role)
                if read and not never_runs(site.guards, self.contexts(source)):
                    cause = f"It decides by `{read}`, which would name Shunter's branch."
                    remedy = "Test `github.ref` itself, which can be rewritten."
                    line = source.line_with(read, site.line, site.text)
                    yield Problem(source.path, line, cause, remedy)

    def tests_in_scripts(self, source: Source, step: PlacedStep) -> Iterator[Problem]:
        looks = looks_into_ref if self._scenario.origin == PULL_REQUEST else _CIFLOW_TAG.search
        for script, first_line in step.scripts:
            if not looks(script):
                continue
            if read := self._own_ref_in(source, script):
                cause = f"The step looks into `{read}`, which would name Shunter's branch."
                remedy = "Test `github.ref` in an expression, which can be rewritten."
                line = source.line_with(read, first_line, script)
                yield Problem(source.path, line, cause, remedy)

    def moving_checkouts(self, source: Source, step: PlacedStep) -> Iterator[Problem]:
        for script, first_line in step.scripts:
            found = _FETCHES_PULL_REQUEST.search(script)
            if not found and (fetch := FETCHES.search(script) or _DOWNLOADS.search(script)):
                found = fetch if self._moves(source, script, script) else None
            if found:
                yield _moving(source, source.line_with(found[0], first_line, script), found[0])
        if "checkout" in to_text(step.node.get("uses")):
            passed = passed_inputs(step.node)
            repository, ref = (to_text(passed.get(key)) for key in ("repository", "ref"))
            if "pull/" in ref or self._moves(source, repository, ref):
                yield _moving(source, passed.line_of("ref"), f"ref: {ref}")

    def _moves(self, source: Source, repository: str, ref: str) -> bool:
        """Whether it is the pull request's own ref, or a fork at anything but the head commit."""
        if any(_FORK.search(value) for value in self._values(source, repository)):
            return not any("head_sha" in value for value in self._values(source, ref))
        rewritten = (
            setting for setting in self._variables.behind(ref) if not self._kept_ref(setting)
        )
        return any(_MOVING_REF.search(self._value(s.source, s.site.text)) for s in rewritten)

    def _own_ref_in(self, source: Source, script: str) -> str | None:
        if found := _RUN_REF.search(script):
            return found[0]
        if FETCHES.search(script) and self._ref_in(source, script):
            return "github.ref"
        kept = (setting for setting in self._variables.behind(script) if self._kept_ref(setting))
        return next((str(setting.site.path[-1]) for setting in kept), None)

    def _telling_read(self, source: Source, expression: str, role: Role) -> str | None:
        """A variable in `expression` that changes its value by more than the ref's name."""
        for read in READ_IN_EXPRESSION.finditer(expression):
            for ref in filter(None, map(self._kept_ref, self._variables.behind(read[0]))):
                branch = f"refs/heads/{BRANCH}" if ref.startswith("refs/") else BRANCH
                try:
                    trees = [parse(_filled(expression, read, value)) for value in (ref, branch)]
                except ExpressionError:
                    continue  # the match was inside a string
                before, after = (meaning(tree, self.contexts(source), role) for tree in trees)
                if before != self._scenario.same_ref(after):
                    return read[0]
        return None

    def _kept_ref(self, setting: Setting) -> str | None:
        """The ref that a variable holds today, if it is to hold Shunter's branch instead."""
        is_kept = setting.site.role is Role.OWN_REF
        return self._ref_in(setting.source, setting.site.text) if is_kept else None

    def _ref_in(self, source: Source, text: str) -> str | None:
        if "github.ref" not in text.lower():
            return None
        value, github = self._value(source, text), self._scenario.before.github
        return next((str(github[k]) for k in ("ref", "ref_name") if str(github[k]) in value), None)

    def _values(self, source: Source, text: str) -> list[str]:
        behind = (
            self._value(setting.source, setting.site.text)
            for setting in self._variables.behind(text)
        )
        return [self._value(source, text), *behind]

    def _value(self, source: Source, text: str) -> str:
        try:
            return render(text, self.contexts(source))
        except ExpressionError:
            return text


def _filled(expression: str, read: re.Match[str], value: str) -> str:
    return f"{expression[: read.start()]}'{value}'{expression[read.end() :]}"


def _moving(source: Source, line: int, what: str) -> Problem:
    cause = (
        f"`{what}` takes whatever the pull request holds by then, "
        "which need not be the approved commit."
    )
    remedy = "Check out `${{ github.event.pull_request.head.sha }}` instead."
    return Problem(source.path, line, cause, remedy)
