"""What each kind of expression becomes."""

import json

import pytest

from shunter.workflows import render

PR = "fromJSON(inputs.pull-request || 'null')"
SHARED_PR = "fromJSON(github.event.inputs.pull-request || 'null')"


def with_value(expression, on="[push, pull_request]"):
    step = json.dumps({"run": "make", "env": {"VALUE": "${{ " + expression + " }}"}})
    return f"on: {on}\njobs:\n  a:\n    runs-on: x\n    steps:\n      - {step}\n"


def value_in(workflow):
    return workflow.jobs["a"]["steps"][0]["env"]["VALUE"].removeprefix("${{ ").removesuffix(" }}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("github.event_name == 'pull_request'", "inputs.pr-number != ''"),
        ("'pull_request' != github.event_name", "inputs.pr-number == ''"),
        ("github.event_name == 'push' && github.ref == 'refs/heads/main'", None),
        (
            "github.event_name == 'workflow_dispatch'",
            "github.event_name == 'workflow_dispatch' && !inputs.shunter-run",
        ),
        (
            "!startsWith(github.ref, 'refs/pull/')",
            "!(startsWith(github.ref, 'refs/pull/') || inputs.pr-number != '')",
        ),
        (
            "startsWith(github.ref, 'refs/heads/')",
            "startsWith(github.ref, 'refs/heads/') && !inputs.pr-number",
        ),
        ("github.event_name", "inputs.pr-number && 'pull_request' || github.event_name"),
        ("github.event.number", "inputs.pr-number"),
        ("github.event.pull_request.number != 7", "inputs.pr-number != 7"),
        ("toJSON(github.event.pull_request.number)", f"toJSON({PR}.number)"),
        ("GitHub.event['pull_request'].head.SHA || github.sha", "inputs.head-sha || github.sha"),
        ("join(github.event.pull_request.labels.*.name)", f"join({PR}.labels.*.name)"),
        ("!github.event.pull_request", f"!{PR}"),
        ("github.head_ref || github.ref_name", f"{PR}.head.ref || github.ref_name"),
        ("github.event.action == 'labeled'", f"({PR}.event || github.event).action == 'labeled'"),
        ("github.event.label.name", f"({PR}.event || github.event).label.name"),
        ("github.event.before || 'x'", f"({PR}.event || github.event).before || 'x'"),
        ("toJSON(github.event.pull_request.labels)", f"toJSON({PR}.labels)"),
        ("github.event.pull_request.body", f"{PR}.body"),
        (
            "github.event_name == 'pull_request' && 'false' || 'true'",
            "inputs.pr-number != '' && 'false' || 'true'",
        ),
        ("github.base_ref == 'main'", f"{PR}.base.ref == 'main'"),
        ("github.actor == 'mira'", f"({PR}.user.login || github.actor) == 'mira'"),
        ("github.ref_name == github.event.repository.default_branch", None),
    ],
)
def test_in_a_converted_workflow(project, before, after):
    project.add("ci.yml", with_value(before))
    project.convert()
    assert value_in(project.workflow("ci.yml")) == (after or before)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "github.event_name == 'pull_request' && 'x'",
            "(github.event_name == 'pull_request' || github.event.inputs.pr-number != '') && 'x'",
        ),
        ("github.event.number", "github.event.number || github.event.inputs.pr-number"),
        ("github.event.pull_request.title", f"(github.event.pull_request || {SHARED_PR}).title"),
    ],
)
def test_a_reusable_workflow_keeps_working_for_other_callers(project, before, after):
    project.add("_a.yml", with_value(before, on="workflow_call"))
    for name in ("ci.yml", "other.yml"):
        project.add(name, "on: pull_request\njobs: {a: {uses: ./.github/workflows/_a.yml}}")
    assert list(project.convert(only=["ci"]).converted) == ["ci.yml"]
    assert value_in(project.workflow("_a.yml")) == after
    assert list(project.convert().converted) == ["other.yml"]
    assert value_in(project.workflow("_a.yml")) == after
    assert len(project.workflow("other.yml").dispatch_inputs) == 2


def test_a_reusable_workflow_that_people_can_run_declares_what_it_reads(project):
    project.add("_a.yml", with_value("github.event.number", "[workflow_call, workflow_dispatch]"))
    project.add("ci.yml", "on: pull_request\njobs: {a: {uses: ./.github/workflows/_a.yml}}")
    project.convert()
    assert list(project.workflow("_a.yml").dispatch_inputs) == ["pr-number"]
    project.add("_a.yml", project.text("_a.yml").replace("on:\n", "on:\n  pull_request:\n", 1))
    assert list(project.convert().converted) == ["_a.yml"]


def test_pull_request_target_keeps_its_event(project):
    on = "{pull_request: , pull_request_target: {types: [closed]}}"
    project.add("ci.yml", with_value("github.event.number", on))
    project.convert()
    assert value_in(project.workflow("ci.yml")) == "github.event.number || inputs.pr-number"


@pytest.mark.parametrize(
    ("kind", "default", "manual"), [("string", "full", "quick"), ("boolean", True, False)]
)
def test_the_default_of_a_manual_input_does_not_leak_into_pull_requests(
    project, kind, default, manual
):
    declared = {"inputs": {"mode": {"type": kind, "default": default}}}
    on = json.dumps({"pull_request": None, "workflow_dispatch": declared})
    project.add("ci.yml", with_value("inputs.mode", on))
    project.convert()
    template = "${{ " + value_in(project.workflow("ci.yml")) + " }}"
    assert render(template, {"inputs": {"mode": default, "shunter-run": "x"}}) == ""
    assert render(template, {"inputs": {"mode": manual}}) == str(manual).lower()


def test_a_manual_input_keeps_its_own_fallback(project):
    on = "{pull_request: , workflow_dispatch: {inputs: {mode: {default: full}}}}"
    project.add("ci.yml", with_value("inputs.mode || 'quick'", on))
    project.convert()
    expected = "inputs.shunter-run == '' && inputs.mode || 'quick'"
    assert value_in(project.workflow("ci.yml")) == expected


def test_jobs_that_no_pull_request_reaches_stay_as_they_are(project):
    jobs = """\
jobs:
  test: {runs-on: x}
  tagged: {runs-on: x, if: "startsWith(github.ref, 'refs/tags/')"}
  release:
    needs: tagged
    runs-on: x
    steps:
      - run: publish ${{ github.ref_name }} ${{ secrets.PYPI }} <"$GITHUB_EVENT_PATH"
"""
    project.add("ci.yml", "on: [push, pull_request]\npermissions: {}\n" + jobs)
    assert project.convert().secrets == {}
    assert project.text("ci.yml").endswith(jobs)


@pytest.mark.parametrize("condition", ["always()", "failure()", "cancelled()", "'!cancelled()'"])
def test_a_job_that_outlives_a_skip_is_rewritten(project, condition):
    before = "  a:\n    runs-on: x\n"
    after = f"  b: {{runs-on: x, if: false}}\n  c: {{runs-on: x}}\n{before}    needs: [b, c]\n"
    text = with_value("github.event_name").replace(before, f"{after}    if: {condition}\n")
    project.add("ci.yml", text)
    project.convert()
    assert "inputs.pr-number" in value_in(project.workflow("ci.yml"))


@pytest.mark.parametrize(
    ("action", "stays"), [("docker/login-action@v3", True), ("org/check-permission@v1", False)]
)
def test_only_a_registry_may_take_the_app_as_its_user(project, action, stays):
    step = json.dumps({"uses": action, "with": {"username": "${{ github.actor }}"}})
    project.add("ci.yml", f"on: pull_request\njobs: {{a: {{runs-on: x, steps: [{step}]}}}}")
    project.convert()
    assert ("user.login" not in project.text("ci.yml")) == stays


def test_files_named_by_the_self_repository_prefix_are_local(project):
    project.add("ci.yml", "on: pull_request\njobs: {a: {uses: $/.github/workflows/_a.yml}}")
    project.add("_a.yml", "on: workflow_call\njobs: {a: {runs-on: x, steps: [{uses: $/lint}]}}")
    project.add("lint/action.yml", "runs: {using: composite, steps: [{if: github.head_ref}]}")
    assert project.convert().unread == []
    assert f"github.head_ref || {SHARED_PR}.head.ref" in project.text("lint/action.yml")


def test_a_ref_that_is_checked_out_stays_on_the_approved_commit(project):
    steps = """\
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.ref }}
      - run: git fetch origin "$WANTED"
        env:
          WANTED: ${{ github.ref }}
"""
    head = "on: pull_request\nconcurrency: ci-${{ github.ref }}\njobs:\n  a:\n    runs-on: x\n"
    project.add("ci.yml", head + steps)
    project.convert()
    assert project.text("ci.yml").endswith(head.partition("\n")[2] + steps)


def test_composite_actions_are_rewritten_at_any_depth(project):
    project.add(
        "ci.yml", "on: pull_request\njobs: {a: {runs-on: x, steps: [{uses: ./tools/outer/}]}}"
    )
    project.add(
        "tools/outer/action.yml", "runs: {using: composite, steps: [{uses: ./tools/inner}]}"
    )
    project.add(
        "tools/inner/action.yaml",
        """
        description: Takes ${{ github.head_ref }}
        inputs:
          pr:
            default: ${{ github.event.number }}
        runs:
          using: composite
          steps:
            - if: github.event_name != 'pull_request'
              uses: ./tools/outer
        """,
    )
    assert project.convert().unread == []
    text = project.text("tools/inner/action.yaml")
    assert "Takes ${{ github.head_ref }}\n" in text
    assert "default: ${{ github.event.number || github.event.inputs.pr-number }}\n" in text
    assert "if: github.event_name != 'pull_request' && !github.event.inputs.pr-number\n" in text
    assert list(project.workflow("ci.yml").dispatch_inputs) == ["shunter-run", "pr-number"]


def test_a_label_run_stands_in_for_the_push_of_its_tag(project):
    test = "github.event_name == 'push' && startsWith(github.ref, 'refs/tags/ciflow/slow/')"
    project.add("ci.yml", with_value(test, "{push: {tags: [ciflow/slow/*]}}"))
    project.convert()
    assert value_in(project.workflow("ci.yml")) == (
        "(github.event_name == 'push' || inputs.ciflow-ref != '') && "
        "startsWith(inputs.ciflow-ref || github.ref, 'refs/tags/ciflow/slow/')"
    )
    listed = project.config.workflows["ci.yml"]
    assert listed.on.label == ("ciflow/slow",)
    assert listed.inputs == {"ciflow-ref": "refs/tags/ciflow/slow/${{ ci.pr-number }}"}
    assert list(project.workflow("ci.yml").triggers) == ["workflow_dispatch"]


def test_steps_inside_parallel_are_rewritten(project):
    project.add(
        "ci.yml",
        """
        on: pull_request
        jobs:
          a:
            runs-on: x
            steps:
              - parallel:
                  - {if: github.event_name != 'pull_request', run: make publish}
                  - parallel: [{uses: ./lint}]
        """,
    )
    project.add("lint/action.yml", "runs: {using: composite, steps: [{if: github.head_ref}]}")
    project.convert()
    assert "{if: inputs.pr-number == '', run: make publish}" in project.text("ci.yml")
    assert SHARED_PR in project.text("lint/action.yml")
