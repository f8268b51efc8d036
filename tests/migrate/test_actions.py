"""Actions that need inputs, cannot work, or are unknown."""

import json

import pytest

from shunter.workflows import render

CHECKOUT = {"uses": "actions/checkout@v4"}
PULL = {"number": 7, "head": {"sha": "abc"}, "base": {"ref": "release", "sha": "def"}}
SENT = {"shunter-run": "x", "pr-number": "7", "head-sha": "abc", "pull-request": json.dumps(PULL)}
DISPATCH = {"inputs": SENT, "github": {"event_name": "workflow_dispatch", "ref": "refs/heads/s"}}
PUSH = {"inputs": {}, "github": {"event_name": "push", "ref": "refs/heads/main"}}


def add(project, *steps, on="[push, pull_request]", job="", more=""):
    listed = "".join(f"      - {json.dumps(step)}\n" for step in steps)
    text = f"on: {on}\njobs:\n  a:\n    runs-on: x\n    {job}\n    steps:\n{listed}{more}"
    project.add("ci.yml", text)


def use(action, **inputs):
    return {"id": "it", "uses": f"{action}@v3", **({"with": inputs} if inputs else {})}


def steps(project):
    return project.workflow("ci.yml").jobs["a"]["steps"]


@pytest.mark.parametrize(
    ("step", "dispatched", "pushed"),
    [
        (use("dorny/paths-filter"), {"base": "release"}, {"base": ""}),
        (
            use("dorny/paths-filter", base="main", ref="topic"),
            {"base": "release", "ref": "refs/heads/s"},
            {"base": "main", "ref": "topic"},
        ),
        (use("dorny/paths-filter", base="HEAD"), {"base": "HEAD"}, {"base": "HEAD"}),
        (
            use("tj-actions/changed-files", use_rest_api=True),
            {"use_rest_api": "false", "base_sha": "def"},
            {"use_rest_api": "true", "base_sha": ""},
        ),
        (
            use("Codecov/codecov-action", override_pr="1"),
            {"override_pr": "1", "override_commit": "abc"},
            {"override_pr": "1", "override_commit": ""},
        ),
    ],
)
def test_an_action_is_given_what_it_took_from_the_event(project, step, dispatched, pushed):
    add(project, CHECKOUT, step, {"if": "steps.it.outputs.any", "run": "make"})
    migration = project.convert()
    assert (migration.unread, migration.warnings) == ([], [])
    inputs = steps(project)[1]["with"]
    for contexts, expected in (DISPATCH, dispatched), (PUSH, pushed):
        assert {name: render(value, contexts) for name, value in inputs.items()} == expected


def test_an_action_that_asked_the_api_gets_a_checkout(project):
    on_push = CHECKOUT | {"if": "github.event_name == 'push'"}
    add(project, on_push, use("dorny/paths-filter"), job="permissions: {pull-requests: read}")
    (warning,) = project.convert().warnings
    assert steps(project)[1] == CHECKOUT | {"if": "inputs.pr-number != ''"}
    assert (warning.line, "has no credentials" in warning.cause) == (8, True)


@pytest.mark.parametrize(
    ("before", "step", "words"),
    [
        (CHECKOUT, use("amannn/action-semantic-pull-request"), "from the event"),
        (CHECKOUT, use("reviewdog/action-shellcheck"), "changed lines"),
        (CHECKOUT, use("golangci/golangci-lint-action", **{"only-new-issues": True}), "are new"),
        (CHECKOUT, use("tj-actions/changed-files", since_last_remote_commit="true"), "last push"),
        (CHECKOUT | {"with": {"path": "src"}}, use("dorny/paths-filter"), "needs git"),
    ],
)
def test_an_action_that_cannot_work_leaves_the_workflow(project, before, step, words):
    add(project, before, step)
    reason = project.reason()
    assert (reason.line, words in reason.cause) == (8, True)
    add(project, before, step | {"if": "github.event_name == 'push'"})
    assert list(project.convert().converted) == ["ci.yml"]


DECIDES = {"id": "d", "env": {"F": "${{ steps.it.outputs.files }}"}, "run": "decide"}
OUTPUT = "outputs: {go: '${{ steps.d.outputs.go }}', other: x}"


@pytest.mark.parametrize(
    ("step", "more"),
    [
        ({"if": "steps.it.outputs.any == 'true'", "run": "make"}, ""),
        (DECIDES, "  b: {needs: a, if: needs.a.outputs.go, runs-on: x}"),
        (
            DECIDES,
            "  b: {needs: a, strategy: '${{ fromJSON(needs.a.outputs.go) }}', runs-on: x}",
        ),
    ],
)
def test_an_unknown_action_that_decides_what_runs_leaves_the_workflow(project, step, more):
    add(project, use("org/changes"), step, job=OUTPUT, more=more)
    reason = project.reason()
    assert (reason.line, "`org/changes` decides" in reason.cause) == (7, True)


@pytest.mark.parametrize(
    ("step", "more"),
    [
        (DECIDES, "  b: {needs: a, if: needs.a.outputs.other, runs-on: x}"),
        ({"if": "steps.it.outputs.cache-hit != 'true'", "run": "make"}, ""),
        ({"if": "github.event_name == 'push' && steps.it.outputs.any", "run": "make"}, ""),
    ],
)
def test_any_other_unknown_action_is_only_listed(project, step, more):
    add(project, use("org/changes"), step, job=OUTPUT, more=more)
    assert [use.name for use in project.convert().unread] == ["org/changes"]


@pytest.mark.parametrize(("branches", "warned"), [("[main]", 0), ("[main, 'release/*']", 1)])
def test_release_branches_lose_their_caches(project, branches, warned):
    add(project, use("actions/cache/restore"), on=f"{{pull_request: {{branches: {branches}}}}}")
    causes = [warning.cause for warning in project.convert().warnings]
    assert ["loses that branch's caches" in cause for cause in causes] == [True] * warned
