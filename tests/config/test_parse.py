import json

import pytest

from shunter.config import (
    CommandsConfig,
    Config,
    FailoverConfig,
    FailuresConfig,
    IssueRef,
    RetryConfig,
    RetryRule,
    RunnersConfig,
    Triggers,
    TrustConfig,
    WatchConfig,
    WorkflowConfig,
    parse_config,
    render_inputs,
)
from shunter.problems import InputError
from shunter.runners import Naming, Request, Runner, Table, decide
from shunter.workflows import Filters
from tests.config.samples import EVERY_KEY, WRONG, WRONG_BEYOND_SCHEMA


def problems(text):
    with pytest.raises(InputError) as caught:
        parse_config(text)
    return caught.value.problems


def test_every_key():
    pull = WorkflowConfig(
        on=Triggers(
            Filters(branches_ignore=("nightly",), paths=("src/**",)),
            Filters(),
            ("ciflow/pull", "ciflow/all"),
        ),
        inputs={"prefix": "${{ ci.label-type }}", "jobs": "8", "debug": "false", "note": ""},
        command_inputs=("debug",),
        eligible_experiments=("lf", "gpu2"),
        opt_out_experiments=("tiny",),
        drafts=True,
    )
    big = Table(
        (
            (Runner(("ubuntu-latest",)), Runner(("linux-8core",))),
            (Runner(("self-hosted", "GPU")), Runner(("self-hosted", "h100"))),
            (Runner(("linux",), "builders"), Runner(("linux",), "overflow")),
        )
    )
    assert parse_config(EVERY_KEY) == Config(
        workflows={"pull.yml": pull, "manual.yaml": WorkflowConfig()},
        runners=RunnersConfig(
            rollout=IssueRef("example/infra", 12),
            labels={"runner/lf": "lf", "runner/plain": "-lf, -gpu2"},
            naming=Naming("own", "c-own", "-", "mt-", ("master",), ("big",)),
            fleets={"big": big},
            canary=True,
            failover=FailoverConfig(5400, "", 3, 0.5, 0),
            variable="RUNNER_PREFIX",
            prices={"linux-*": 0.022},
        ),
        platforms={"asan": ("*-asan*",), "big": ("a", "b")},
        trust=TrustConfig(("mira", "renovate[bot]"), ("ci-friends", "example/core")),
        commands=CommandsConfig(
            {"retry": "anyone"}, {"/retest": "retry", "/trunk": "run trunk.yml"}
        ),
        retry=RetryConfig((RetryRule("pull.yml", "win-*", "Setup*"),), 3, 2),
        failures=FailuresConfig(("*rocm*",), ("base", "unstable"), optional=("*-nightly*",)),
        require=("pr.yml",),
        watch=WatchConfig(("stale.yml",)),
        test="head",
        drafts=False,
        debounce=90,
        timeout=7200,
    )


@pytest.mark.parametrize("text", ["", b"", "# nothing yet\n", "---\n", "workflows:\nrunners:\n"])
def test_an_empty_file_is_the_default(text):
    assert parse_config(text) == Config()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(encoding):
    assert parse_config(EVERY_KEY.replace("\n", "\r\n").encode(encoding)) == parse_config(EVERY_KEY)


@pytest.mark.parametrize("on", ["pull_request", "[pull-request]", "{pull_request: }"])
def test_every_form_of_on(on):
    config = parse_config(f"workflows: {{a.yml: {{on: {on}}}}}")
    assert config.workflows["a.yml"].on == Triggers(pull_request=Filters())


@pytest.mark.parametrize(
    ("written", "repository"),
    [("12", ""), ("'#12'", ""), ("https://github.com/a/b.c/issues/12#issuecomment-3", "a/b.c")],
)
def test_every_form_of_the_rollout_issue(written, repository):
    assert parse_config(f"runners:\n  rollout: {written}").runners.rollout == IssueRef(
        repository, 12
    )


def test_the_canary_fleet_follows_a_renamed_fleet():
    assert parse_config("runners: {fleet: own}").runners.naming.prefix(["own"], True) == "own.c."


@pytest.mark.parametrize(("text", "line", "words"), WRONG + WRONG_BEYOND_SCHEMA)
def test_a_mistake_has_a_line_a_cause_and_a_remedy(text, line, words):
    (problem,) = problems(text)
    assert (problem.file, problem.line) == (".github/shunter.yml", line)
    assert words in str(problem)
    assert problem.remedy


def test_all_mistakes_are_reported_at_once_up_to_a_limit():
    text = "test: x\ntrust:\n  users:\n    - a b\n    - c d\n  team: x\nretry: 3"
    assert [problem.line for problem in problems(text)] == [1, 4, 5, 6, 7]
    assert len(problems("".join(f"key{n}: 1\n" for n in range(5000)))) == 100


def test_mistakes_in_an_inline_rollout_only_warn():
    config = parse_config(
        """\
runners:
  users:
    - mira,lf
    - "@tom lf"
    - {ada: lf}
  experiments:
    lf: {rollout_perc: 0%}
    gpu2: {rollout_perc: all}
"""
    )
    decision = decide(config.runners.inline, Request(author="mira"))
    assert decision.label_type == "lf."
    assert [warning[:6] for warning in decision.warnings] == [f"Line {n}" for n in (4, 5, 7, 8)]


@pytest.mark.parametrize("encode", [dict, json.dumps])
def test_render_inputs(encode):
    pull_request = {"title": "${{ ci.pr-number }}", "labels": [{"name": "a"}], "draft": False}
    templates = {
        "runner": "${{ ci.label-type }}linux",
        "title": "${{ ci.pull-request.title }}",
        "labels": "${{ ci.pull-request.labels.*.name }}",
        "full": "${{ !ci.pull-request.draft }}",
    }
    ci = {"label-type": "lf.", "pr-number": "7", "pull-request": encode(pull_request)}
    assert render_inputs(WorkflowConfig(inputs=templates), ci) == {
        "runner": "lf.linux",
        "title": "${{ ci.pr-number }}",
        "labels": '["a"]',
        "full": "true",
    }


def test_a_template_that_fails_on_real_values_names_its_input():
    listed = WorkflowConfig(inputs={"options": "${{ fromJSON(ci.pull-request.title) }}"})
    with pytest.raises(InputError, match="`options` cannot be worked out"):
        render_inputs(listed, {"pull-request": {"title": "Fix it"}})
