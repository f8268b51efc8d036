"""Random conditions, held to real values. The proof itself works on symbols, so this checks it."""

import json

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from shunter.migrate import Checkout, plan_migration
from shunter.workflows import parse_workflow, render
from shunter.workflows.expansion import run_contexts

READS = [
    "github.event_name",
    "github.ref",
    "github.ref_name",
    "github.ref_type",
    "github.head_ref",
    "github.base_ref",
    "github.actor",
    "github.event.ref",
    "github.event.number",
    "github.event.pull_request.number",
    "github.event.pull_request.draft",
    "github.event.pull_request.head.sha",
    "github.event.pull_request.head.repo.fork",
    "inputs.publish",
    "inputs.mode",
    "github.event.inputs.publish",
]
WORDS = [
    *("pull_request", "push", "workflow_dispatch", "refs/heads/", "refs/pull/", "merge"),
    *("main", "release", "refs/heads/release", "refs/tags/", "7", "mira", "full", "false", ""),
]
CONSTANTS = [*(f"'{word}'" for word in WORDS), "true", "false", "null", "7"]
FORMS = [
    *("{} == {}", "{} != {}", "{} && {}", "{} || {}", "({} || {})", "!({} && {})"),
    *("startsWith({}, {})", "contains({}, {})", "format('{{0}}-{{1}}', {}, {})"),
]
INPUTS = {"publish": {"type": "boolean", "default": True}, "mode": {"default": "full"}}
ON = {"pull_request": None, "push": None, "workflow_dispatch": {"inputs": INPUTS}}
PULL_REQUEST = {
    "number": 7,
    "draft": False,
    "user": {"login": "mira"},
    "head": {"ref": "release", "sha": "abc", "repo": {"fork": True}},
    "base": {"ref": "main"},
}
SENT = {
    "shunter-run": "nonce",
    "pr-number": "7",
    "head-sha": "abc",
    "pull-request": json.dumps(PULL_REQUEST),
}


def github(name, ref, actor="mira", **more):
    kind = "tag" if ref.startswith("refs/tags/") else "branch"
    facts = {"ref": ref, "ref_name": ref.split("/", 2)[2], "ref_type": kind, "actor": actor}
    return (
        {"event_name": name, "event": {"ref": ref}, "head_ref": "", "base_ref": ""} | facts | more
    )


OPENED = github(
    "pull_request",
    "refs/pull/7/merge",
    event={"number": 7, "pull_request": PULL_REQUEST},
    head_ref="release",
    base_ref="main",
)
DISPATCHED = github("workflow_dispatch", "refs/heads/shunter/pr-7", "shunter[bot]")
LEFT_TO_GITHUB = [
    (github("push", "refs/heads/release"), {}),
    (github("push", "refs/tags/v7"), {}),
    (github("workflow_dispatch", "refs/heads/release"), {}),
    (github("workflow_dispatch", "refs/heads/main"), {"publish": "false", "mode": "7"}),
]

expressions = st.recursive(
    st.sampled_from(READS) | st.sampled_from(CONSTANTS),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)


def outcome(workflow, context, inputs):
    (step,) = workflow.jobs["a"]["steps"]
    contexts = run_contexts(workflow, context, inputs, {})
    return render("${{ !(" + step["if"] + ") }}", contexts), render(step["run"], contexts)


@settings(max_examples=150, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(expression=expressions)
def test_what_is_converted_keeps_its_value(tmp_path_factory, expression):
    step = {"if": expression, "run": "echo ${{ " + expression + " }}"}
    text = json.dumps({"on": ON, "jobs": {"a": {"runs-on": "x", "steps": [step]}}})
    root = tmp_path_factory.mktemp("checkout")
    (root / ".github/workflows").mkdir(parents=True)
    (root / ".github/workflows/ci.yml").write_text(text)
    migration = plan_migration(Checkout(root))
    assume(not migration.left)  # Hypothesis fails the test if that leaves too few
    before, after = (parse_workflow(each, "ci.yml") for each in (text, migration.changes[1].after))
    runs = [((OPENED, {}), (DISPATCHED, SENT)), *((run, run) for run in LEFT_TO_GITHUB)]
    for old, new in runs:
        was, now = outcome(before, *old), outcome(after, *new)
        is_skipped = was[0] == "true"
        assert now[0] == was[0]
        assert is_skipped or now == was
