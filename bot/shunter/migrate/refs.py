"""Follows refs through `env`, inputs and outputs, to where they are checked out or tested.

A ref that may be checked out is not rewritten, and so names Shunter's branch: nothing may decide
by it. Any other still names the pull request, which moves: nothing may check it out.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from shunter.migrate.flow import Flow, Read, Scope, text_reads
from shunter.migrate.meaning import meaning, never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import BRANCH, NUMBER, PULL_REQUEST, Scenario
from shunter.migrate.sources import FETCHES, PlacedStep, Role, Site, Source
from shunter.problems import Problem
from shunter.workflows import ExpressionError, render
from shunter.workflows.calls import passed_inputs
from shunter.workflows.expressions import parse, to_text

_VARIABLE = re.compile(
    r"(?<![\w.])(?:(?:needs|steps|jobs)\.[\w-]+\.)?(?:env|inputs|outputs|matrix)\.[\w-]+", re.I
)
_RUN_REF = re.compile(r"\bGITHUB_REF(?:_NAME|_TYPE)?\b|context\.ref\b")
_TAKEN_APART = re.compile(r"GITHUB_REF.*\|\s*(?:cut|awk)\b|\$\{GITHUB_REF(?:_NAME)?%")
_PULL_REQUEST_OR_BRANCH = re.compile(
    r"refs/pull|/merge\b|refs/heads/?(?:[*\"'(\s]|\.\*)"
    r"|refs/\([\w|?:]*\b(?:heads|pull)\b|\*/?(?:heads|pull)/?\*"
)
_CIFLOW_TAG = re.compile(r"ciflow")
_FETCHES_PULL_REQUEST = re.compile(
    r"gh pr checkout|\bgit\b[^\n]{0,200}\bpull/[^\n]{1,100}/(?:head|merge)\b"
)
_DOWNLOADS = re.compile(r"\bgit\+|\bgit remote add\b|\bgh repo clone\b|/(?:archive|tarball)/")
_GIT_PUSH = re.compile(r"\bgit\b.{0,60}\bpush\b")
_HEAD_BRANCH = re.compile(r"head[._]ref\b", re.IGNORECASE)
_PUSHES = re.compile(rf"{_GIT_PUSH.pattern}|github-push|(?<!pre-)commit\b", re.IGNORECASE)
_HEAD = "github.event.pull_request.head.sha"
# These match a value as it is worked out for the scenario.
_MOVING_REF = re.compile(rf"\bpull/|{NUMBER}/merge")
_FORK = re.compile(r"(?<!= )\bhead_repository\b(?! [!=]=)")


def looks_into_ref(script: str) -> bool:
    """Whether a script may tell a pull request's ref from a branch, or take the number out."""
    return bool(_PULL_REQUEST_OR_BRANCH.search(script) or _TAKEN_APART.search(script))


def pinned_ref(source: Source, step: PlacedStep, contexts: Mapping[str, object]) -> str | None:
    """The commit to check out in place of the pull request's ref or its fork's branch."""
    passed = passed_inputs(step.node)
    if step.action != "actions/checkout" or "${{" not in str(passed.get("ref")):
        return None
    try:
        repository, ref = (render(to_text(passed.get(k)), contexts) for k in ("repository", "ref"))
    except ExpressionError:
        return None
    if "pull/" in passed["ref"] and (found := re.fullmatch(rf"(?:refs/)?pull/{NUMBER}/(\w+)", ref)):
        return {"head": _HEAD, "merge": "github.sha"}.get(found[1])
    # A job that pushes needs the branch.
    pushes = _PUSHES.search(str(source.at(Scope.around(source, step.path).path)))
    is_fork = (repository, ref) == ("${{ head_repository }}", "${{ head_ref }}")
    return _HEAD if is_fork and not pushes else None


def ref_obstacles(reach: Reach, scenario: Scenario) -> Iterator[Problem]:
    refs = _Refs(reach, scenario)
    for source in reach.sources.values():
        yield from refs.tests_in_expressions(source)
        for step in source.steps:
            found = list(refs.tests_in_scripts(source, step))
            if scenario.origin == PULL_REQUEST:
                found += refs.moving_checkouts(source, step)
                found += _pushes_to_head(source, step)
            if found and not never_runs(step.guards, refs.contexts(source)):
                yield from found


class _Refs:
    def __init__(self, reach: Reach, scenario: Scenario) -> None:
        self._scenario = scenario
        self.contexts = cache(lambda source: scenario.before.contexts(reach.workflow, source))
        self._flow = Flow(reach)
        self._keeps_any = any(
            self._kept_ref(source, site)
            for source in reach.sources.values()
            for site in source.kept_sites
            if "concurrency" not in site.path
        )

    def tests_in_expressions(self, source: Source) -> Iterator[Problem]:
        for site in source.kept_sites if self._keeps_any else ():
            for expression in site.expressions:
                read = self._telling_read(Scope.around(source, site.path), expression, site.role)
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
            if read := self._own_ref_in(Scope.around(source, step.path), script):
                cause = f"The step looks into `{read}`, which would name Shunter's branch."
                remedy = "Test `github.ref` in an expression, which can be rewritten."
                line = source.line_with(read, first_line, script)
                yield Problem(source.path, line, cause, remedy)

    def moving_checkouts(self, source: Source, step: PlacedStep) -> Iterator[Problem]:
        scope = Scope.around(source, step.path)
        for script, first_line in step.scripts:
            found = _FETCHES_PULL_REQUEST.search(script)
            if not found and (fetch := FETCHES.search(script) or _DOWNLOADS.search(script)):
                found = fetch if self._moves(scope, script, script) else None
            if found:
                yield _moving(source, source.line_with(found[0], first_line, script), found[0])
        if "checkout" in to_text(step.node.get("uses")):
            passed = passed_inputs(step.node)
            repository, ref = (to_text(passed.get(key)) for key in ("repository", "ref"))
            is_written = "pull/" in ref and "pull/" in self._value(source, ref)
            if is_written or self._moves(scope, repository, ref):
                yield _moving(source, passed.line_of("ref"), f"ref: {ref}")

    def _moves(self, scope: Scope, repository: str, ref: str) -> bool:
        """Whether it is the pull request's own ref, or a fork at anything but the head commit."""
        if any(_FORK.search(value) for value in self._values(scope, repository)):
            return not any("head_sha" in value for value in self._values(scope, ref))
        return any(
            _MOVING_REF.search(self._value(source, site.text))
            for source, site in self._behind(scope, text_reads(ref))
            if not self._kept_ref(source, site)
        )

    def _own_ref_in(self, scope: Scope, script: str) -> str | None:
        if found := _RUN_REF.search(script):
            return found[0]
        if FETCHES.search(script) and self._ref_in(scope.source, script):
            return "github.ref"
        behind = self._behind(scope, text_reads(script))
        return next(
            (str(site.path[-1]) for each, site in behind if self._kept_ref(each, site)), None
        )

    def _telling_read(self, scope: Scope, expression: str, role: Role) -> str | None:
        """A variable in `expression` that changes its value by more than the ref's name."""
        for read in _VARIABLE.finditer(expression):
            behind = self._behind(scope, [tuple(read[0].lower().split("."))])
            for ref in filter(None, (self._kept_ref(*each) for each in behind)):
                branch = f"refs/heads/{BRANCH}" if ref.startswith("refs/") else BRANCH
                try:
                    trees = [parse(_filled(expression, read, value)) for value in (ref, branch)]
                except ExpressionError:
                    continue  # the match was inside a string
                before, after = (meaning(tree, self.contexts(scope.source), role) for tree in trees)
                if before != self._scenario.same_ref(after):
                    return read[0]
        return None

    def _behind(self, scope: Scope, reads: list[Read]) -> Iterator[tuple[Source, Site]]:
        for origin in self._flow.upstream(scope, reads, set(), through_steps=False):
            yield from ((origin.scope.source, site) for site in origin.sites)

    def _kept_ref(self, source: Source, site: Site) -> str | None:
        """The ref that a variable holds today, if it is to hold Shunter's branch instead."""
        return self._ref_in(source, site.text) if site.role is Role.OWN_REF else None

    def _ref_in(self, source: Source, text: str) -> str | None:
        if "github.ref" not in text.lower():
            return None
        value, github = self._value(source, text), self._scenario.before.github
        return next((str(github[k]) for k in ("ref", "ref_name") if str(github[k]) in value), None)

    def _values(self, scope: Scope, text: str) -> list[str]:
        behind = self._behind(scope, text_reads(text))
        return [self._value(scope.source, text), *(self._value(s, site.text) for s, site in behind)]

    def _value(self, source: Source, text: str) -> str:
        try:
            return render(text, self.contexts(source))
        except ExpressionError:
            return text


def _pushes_to_head(source: Source, step: PlacedStep) -> Iterator[Problem]:
    """A fork's token could only read. A dispatched run's can write, to a branch of that name."""
    if not _GIT_PUSH.search(str(step.node.get("run"))) or "head.repo" in str(step.guards):
        return
    if _HEAD_BRANCH.search(str(source.at(Scope.around(source, step.path).path))):
        cause = "It pushes, and takes a branch from the pull request: a fork's may be named `main`."
        remedy = "Add `if: ${{ !github.event.pull_request.head.repo.fork }}`."
        yield Problem(source.path, step.node.line_of("run"), cause, remedy)


def _filled(expression: str, read: re.Match[str], value: str) -> str:
    return f"{expression[: read.start()]}'{value}'{expression[read.end() :]}"


def _moving(source: Source, line: int, what: str) -> Problem:
    cause = (
        f"`{what}` takes whatever the pull request holds by then, "
        "which need not be the approved commit."
    )
    remedy = "Check out `${{ github.event.pull_request.head.sha }}` instead."
    return Problem(source.path, line, cause, remedy)
