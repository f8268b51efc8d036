"""What is left alone and why, and what the user is warned of."""

import json

import pytest

from shunter.config import CONFIG_PATH
from shunter.workflows import render


def add(project, *steps, on="pull_request", head="", job="", name="ci.yml"):
    listed = "".join(f"      - {json.dumps(step)}\n" for step in steps or [{"run": "make"}])
    project.add(
        name, f"on: {on}\n{head}\njobs:\n  a:\n    runs-on: x\n    {job}\n    steps:\n{listed}"
    )


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"run": 'jq . "$GITHUB_EVENT_PATH"'}, "GITHUB_EVENT_PATH"),
        ({"run": "docker run -e GITHUB_BASE_REF lint"}, "GITHUB_BASE_REF"),
        ({"run": "docker run lint sh -c 'diff $GITHUB_BASE_REF'"}, "GITHUB_BASE_REF"),
        ({"run": "echo $GITHUB_REF | cut -d/ -f3; echo r=$GITHUB_REF >> out"}, "GITHUB_REF"),
        (
            {"uses": "actions/github-script@v7", "with": {"script": "context.issue"}},
            "context.issue",
        ),
        ({"uses": "org/retry@v3", "with": {"command": "lint $GITHUB_BASE_REF"}}, "GITHUB_BASE_REF"),
        ({"uses": "a/script@v7", "with": {"script": "context.payload?.pull_request"}}, "payload"),
        ({"uses": "a/script@v7", "with": {"script": "let {number} = context.payload"}}, "payload"),
        ({"run": "echo ${{ github.event.pull_request.commits }}"}, "would be empty"),
        ({"run": "echo ${{ toJSON(github.event) }}"}, "toJSON(github.event)"),
        ({"run": "echo ${{ github.event.changes.title.from }}"}, "changes.title.from"),
        ({"uses": "a/script@v7", "with": {"script": "context.payload.label"}}, "payload.label"),
        ({"run": "echo ${{ join(github.event.pull_request.labels.*.color) }}"}, "color"),
        ({"run": "gh pr checkout 1"}, "approved commit"),
        ({"uses": "actions/checkout@v4", "with": {"ref": "refs/pull/1/head"}}, "approved commit"),
        (
            {
                "uses": "actions/checkout@v4",
                "with": {
                    "repository": "${{ github.event.pull_request.head.repo.full_name }}",
                    "ref": "feature/${{ github.head_ref }}",
                },
            },
            "approved commit",
        ),
    ],
)
def test_a_step_that_cannot_be_vouched_for(project, step, words):
    add(project, step)
    reason = project.reason()
    assert (reason.file, reason.line) == (".github/workflows/ci.yml", 8)
    assert words in reason.cause
    forced = project.convert(only=["ci.yml"])
    assert any(words in warning.cause for warning in forced.warnings)
    assert "pull_request" not in project.workflow("ci.yml").triggers


def test_a_step_that_no_pull_request_runs_is_no_obstacle(project):
    step = {"if": "github.event_name == 'push'", "run": "cat $GITHUB_EVENT_PATH"}
    add(project, step | {"env": {"A": "${{ github.event.after }}"}}, on="[push, pull_request]")
    assert list(project.convert().converted) == ["ci.yml"]


def with_inputs(inputs):
    return json.dumps({"pull_request": None, "workflow_dispatch": {"inputs": inputs}})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"on": "{pull_request: {types: [opened, synchronize, assigned]}}"}, "`assigned`"),
        ({"on": "{pull_request: {types: [closed]}}"}, "`closed`"),
        ({"on": "{pull_request: {types: [synchronize, labeled]}}"}, "`opened`"),
        ({"on": "{pull_request: {types: [opened]}}"}, "`synchronize`"),
        ({"on": with_inputs({"to": {"required": True, "type": "environment"}})}, "no value for it"),
        ({"on": with_inputs({"pr-number": {}})}, "its own input"),
        ({"on": with_inputs({f"i{n}": {} for n in range(25)})}, "26 inputs"),
        ({"on": "[pull_request, pull_request_target]"}, "`pull_request_target`"),
        ({"head": "concurrency: ${{ github.event.pull_request.base.sha }}"}, "concurrency group"),
        ({"head": "concurrency: ${{ github.workflow }}"}, "share its concurrency group"),
    ],
)
def test_a_workflow_that_shunter_would_run_differently(project, options, words):
    add(project, **options)
    reason = project.reason()
    assert words in reason.cause
    assert reason.line


@pytest.mark.parametrize(
    ("types", "carried"),
    [
        ("opened, synchronize, reopened", None),
        ("opened, synchronize, ready_for_review", ...),
        ("opened, synchronize, labeled, unlabeled, edited", ...),
        ("labeled", ...),
        ("opened, synchronize, converted_to_draft", None),
        ("opened, synchronize, edited, closed", "opened, synchronize, edited"),
    ],
)
def test_trigger_types_go_to_the_config(project, types, carried):
    step = {"if": "github.event.action != 'closed'", "run": "echo ${{ github.event.number }}"}
    add(project, step, on=f"\n  pull_request:\n    types: [{types}]")
    project.convert()
    listed = project.config.workflows["ci.yml"].on.pull_request.types
    assert (listed and ", ".join(listed)) == (types if carried is ... else carried)
    kept = project.workflow("ci.yml").triggers.get("pull_request")
    assert (kept and kept.types) == (("closed",) if "closed" in types else None)


def test_a_workflow_that_waits_for_a_label_needs_no_opened(project):
    gate = "if: contains(github.event.pull_request.labels.*.name, 'gpu')"
    add(project, on="{pull_request: {types: [labeled, synchronize]}}", job=gate)
    assert list(project.convert().converted) == ["ci.yml"]


@pytest.mark.parametrize(
    ("job", "drafts"), [("", None), ("if: true", None), ("if: ${{ X }}", False)]
)
def test_drafts_are_left_out_only_if_no_job_runs_for_them(project, job, drafts):
    ready = "!github.event.pull_request['draft']"
    add(project, {"run": "make", "if": ready}, job=job.replace("X", ready))
    project.convert()
    assert project.config.workflows["ci.yml"].drafts is drafts


def test_drafts_are_noticed_in_a_file_that_was_rewritten_for_another_caller(project):
    add(
        project,
        name="_a.yml",
        on="workflow_call",
        job="if: github.event.pull_request.draft != true",
    )
    for name in ("first.yml", "ci.yml"):
        project.add(name, "on: pull_request\njobs: {a: {uses: ./.github/workflows/_a.yml}}")
        project.convert()
    assert project.config.workflows["ci.yml"].drafts is False


def test_a_required_input_gets_a_value_that_the_workflow_never_sees(project):
    required = {
        "tag": {"required": True},
        "to": {"required": True, "type": "choice", "options": ["prod"]},
    }
    add(project, {"run": "echo ${{ github.event.inputs.to }}"}, name="_a.yml", on="workflow_call")
    call = "  b: {uses: ./.github/workflows/_a.yml}"
    add(project, {"run": "echo ${{ inputs.tag }}"}, on=with_inputs(required))
    project.add("ci.yml", project.text("ci.yml") + call)
    project.convert()
    inputs = project.config.workflows["ci.yml"].inputs
    assert inputs == {"tag": "unused", "to": "prod"}
    assert project.workflow("ci.yml").dispatch_inputs["tag"].required
    for name in ("ci.yml", "_a.yml"):
        script = project.workflow(name).jobs["a"]["steps"][0]["run"]
        sent = {**inputs, "shunter-run": "x"}
        assert render(script, {"inputs": sent, "github": {"event": {"inputs": sent}}}) == "echo "


def test_enterprise_server_takes_ten_inputs(project):
    add(project, on=with_inputs({f"i{n}": {} for n in range(10)}))
    assert "11 inputs" in project.migrate(max_inputs=10).left["ci.yml"][0].cause
    assert list(project.convert().converted) == ["ci.yml"]


def test_a_config_entry_that_disagrees_is_not_overwritten(project):
    project.add(CONFIG_PATH, "workflows: {ci.yml: {on: {pull_request: {paths: [a]}}}}")
    add(project)
    assert "other `pull_request` filters" in project.reason().cause


def test_tags_stay_where_they_run_more_than_a_pull_request(project):
    on = "{pull_request: , push: {tags: [ciflow/all/*]}}"
    add(project, {"run": "make", "if": "github.event_name == 'push'"}, on=on)
    add(project, on=on, name="same.yml")
    migration = project.convert()
    assert project.config.workflows["same.yml"].on.label == ("ciflow/all",)
    assert project.config.workflows["ci.yml"].on.label == ()
    assert project.workflow("ci.yml").triggers["push"].tags == ("ciflow/all/*",)
    assert "tags stay GitHub's" in migration.warnings[0].cause


def test_each_unread_action_is_listed_once(project):
    steps = [{"uses": "org/act@v1"}, {"uses": "org/act@v2"}, {"uses": "./gone"}, {"uses": "./js"}]
    project.add("js/action.yml", "runs: {using: node20, main: a.js}")
    add(project, *steps)
    add(project, *steps, name="other.yml")
    assert [(use.name, use.why) for use in project.convert().unread] == [
        ("./gone", "not in this checkout"),
        ("./js", "not a composite action"),
        ("org/act", "remote"),
    ]


def test_warnings(project):
    project.add("tools/ref.py", "import os\nos.environ['GITHUB_HEAD_REF']\n")
    steps = {"uses": "org/infra/checkout-all@v1"}, {"run": "python tools/ref.py $GITHUB_ACTOR"}
    add(project, *steps, head="name: CI  # x\n# @generated", job="if: github.actor != 'a[bot]'")
    follower = {"run": "echo ${{ github.event.workflow_run.head_sha }}"}
    add(project, follower, name="stats.yml", on="{workflow_run: {workflows: [CI]}}")
    add(project, name="pushes.yml", on="[push, delete]")
    warnings = "\n".join(map(str, project.convert().warnings))
    for words in (
        "tools/ref.py:2: The script reads `GITHUB_HEAD_REF`",
        "ci.yml:10: A script reads the run's ref or actor",
        "stats.yml:8: It follows ci.yml and reads `workflow_run.head_sha`",
        "set `test: head`",
        "it is generated",
        "fire its `delete`",
        "ci.yml:7: `github.actor` becomes the pull request's author",
    ):
        assert words in warnings


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("environment: staging", "An environment now sees the branch `shunter/pr-N`"),
        ("permissions: {id-token: write}", "The OIDC token's subject"),
        ("permissions: write-all", "The OIDC token's subject"),
    ],
)
def test_what_trusts_a_branch_is_warned_of_once(project, job, words):
    for name in ("a.yml", "b.yml"):
        add(project, job=job, name=name)
    (warning,) = project.convert().warnings
    assert (warning.place, warning.cause[: len(words)]) == (".github/workflows/a.yml:6", words)
    assert warning.cause.endswith("here and in 1 more place.")


def test_a_job_that_could_pass_for_the_required_check_is_warned_of(project):
    add(project, job="name: CI")
    assert "A job is named `CI`" in project.convert().warnings[0].cause


def test_secrets_that_a_fork_could_newly_reach(project):
    for name in ("inherited", "withheld"):
        add(project, {"run": "${{ secrets.%s }}" % name}, name=f"{name}.yml", on="workflow_call")  # noqa: UP031
    project.add(
        "ci.yml",
        """
        on: [push, pull_request]
        permissions: {contents: read, id-token: write}
        jobs:
          a: {uses: ./.github/workflows/inherited.yml, secrets: inherit}
          b: {uses: ./.github/workflows/withheld.yml}
          c: {uses: org/repo/.github/workflows/x.yml@v1, secrets: inherit}
          d:
            runs-on: x
            steps:
              - run: echo ${{ secrets['OWN'] }}
              - if: github.event_name == 'push'
                run: echo ${{ secrets.DEPLOY }}
        """,
    )
    assert project.convert().secrets["ci.yml"] == [
        "INHERITED",
        "OWN",
        "every secret, passed to org/repo/.github/workflows/x.yml",
        "GITHUB_TOKEN (id-token: write)",
    ]
