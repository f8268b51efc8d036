"""Wiring `runs-on` to the config's fleets."""

import json
from pathlib import Path

import pytest

from shunter.config import CONFIG_PATH
from shunter.fleet.routing import is_routing_job
from shunter.migrate import wiring
from shunter.migrate.routing_workflow import PATH, routing_workflow
from shunter.validate import check_repository
from shunter.workflows import expand, render

FLEETS = """\
runners:
  fleets:
    big:
      ubuntu-latest: big-1
      gpu,self-hosted: [self-hosted, h100]
      group=builders: {group: overflow}
      group=builders,linux: big-4
"""
ROLLOUT = FLEETS + "  experiments: {big: {rollout_perc: 10}}\n"
DETERMINATOR = "pytorch/pytorch/.github/workflows/_runner-determinator.yml@main"


@pytest.fixture(autouse=True)
def config(project):
    project.add(CONFIG_PATH, FLEETS)


def add(project, *jobs, on="pull_request", name="ci.yml"):
    project.add(name, f"on: {on}\njobs:\n" + "".join(f"  {job}\n" for job in jobs))


def change_config(project, old, new):
    project.add(CONFIG_PATH, project.text(CONFIG_PATH).replace(old, new))


def runners(project, fleet=None, event="pull_request", name="ci.yml"):
    """Where each job runs if Shunter answers with this fleet."""
    table = project.config.runners.fleets[fleet].as_json() if fleet else "{}"
    is_dispatch = event == "pull_request" and name in project.config.workflows
    answer = {"runners": "{}" if is_dispatch else table, "label-type": "lf." if fleet else ""}
    run = expand(
        project.workflow(name),
        github={"event_name": "workflow_dispatch" if is_dispatch else event, "repository": "a/b"},
        inputs={"shunter-run": "x", "runners": table} if is_dispatch else {},
        load=project.workflow,
        outputs_of=lambda job, _: answer if is_routing_job(job.name) else None,
    )
    return [
        ",".join([f"group={job.runner_group}"] * bool(job.runner_group) + list(job.runner))
        for job in run.jobs
        if not is_routing_job(job.name) and not job.skipped
    ]


def check(project):
    files = {
        file.relative_to(project.root).as_posix(): data for file, data in project.files().items()
    }
    return check_repository(files)


@pytest.mark.parametrize("dispatch", [True, False])
@pytest.mark.parametrize(
    ("runs_on", "values", "moved"),
    [
        ("Ubuntu-Latest", [0], "big-1"),
        (["ubuntu-latest"], [0], "big-1"),
        (["self-hosted", "GPU"], [0], "self-hosted,h100"),
        ({"group": "builders"}, [0], "group=overflow"),
        ({"group": "builders", "labels": "linux"}, [0], "big-4"),
        ("${{ matrix.v }}", ["ubuntu-latest", "mac"], "big-1 mac"),
        ("${{ matrix.v }}-latest", ["ubuntu", "mac"], "big-1 mac-latest"),
        ("${{ matrix.v }}", [["self-hosted", "gpu"], ["a", "b"]], "self-hosted,h100 a,b"),
        ("${{ matrix.v.os }}", [{"os": ["ubuntu-latest"]}, {"os": "mac"}], "big-1 mac"),
        (
            "${{ matrix.v }}",
            [{"group": "builders"}, {"group": "builders", "labels": ["linux"]}, {"group": "x"}],
            "group=overflow big-4 group=x",
        ),
        (["self-hosted", "${{ matrix.v }}"], ["gpu", "cpu"], "self-hosted,h100 self-hosted,cpu"),
        ({"group": "${{ matrix.v }}"}, ["builders", "x"], "group=overflow group=x"),
        (
            {"group": "builders", "labels": "${{ matrix.v }}"},
            [["linux"], ["a", "b"]],
            "big-4 group=builders,a,b",
        ),
        ("${{ github.repository == 'a/b' && 'ubuntu-latest' || 'mac' }}", [0], "big-1"),
        ("${{ fromJSON(matrix.v) }}", ['["self-hosted", "gpu"]'], "self-hosted,h100"),
    ],
)
def test_each_form_of_runs_on_moves(project, dispatch, runs_on, values, moved):
    job = {"runs-on": runs_on, "strategy": {"matrix": {"v": values}}}
    add(project, f"a: {json.dumps(job)}")
    before = runners(project)
    is_known = "github." not in str(runs_on)
    assert ["cannot move this job" in each.cause for each in check(project)] == [True] * is_known
    assert project.convert(dispatch=dispatch, routing_runner="small").warnings == []
    assert (runners(project), runners(project, "big")) == (before, moved.split())
    assert (check(project), project.path(PATH).exists()) == ([], not dispatch)


@pytest.mark.parametrize("dispatch", [True, False])
def test_the_table_is_handed_down_to_reusable_workflows(project, dispatch):
    own = "{workflow_call: {inputs: {runners: {type: string}}}}"
    add(project, "a: {runs-on: '${{ inputs.runners }}'}", on=own, name="_b.yml")
    call = "b: {uses: ./.github/workflows/_b.yml, with: {runners: ubuntu-latest}}"
    add(project, call, on="workflow_call", name="_a.yml")
    add(project, "a:\n    uses: ./.github/workflows/_a.yml")
    add(project, "a: {uses: ./.github/workflows/_a.yml}", on="issues", name="bot.yml")
    project.convert(dispatch=dispatch)
    assert (runners(project), runners(project, "big")) == (["ubuntu-latest"], ["big-1"])
    assert runners(project, "big", "issues", "bot.yml") == ["ubuntu-latest"]


@pytest.mark.parametrize(
    ("on", "runs_on"),
    [
        ("push", "macos-15"),
        ("push", "${{ vars.A && 'mac' || 'win' }}"),
        ("push", "pool-${{ github.run_id }}"),
        ("issue_comment", "ubuntu-latest"),
        ("{push: {tags: [v*]}}", "ubuntu-latest"),
    ],
)
def test_a_workflow_with_nothing_to_route_stays_as_it_is(project, on, runs_on):
    add(project, f"a: {json.dumps({'runs-on': runs_on})}", on=on)
    assert project.migrate().changes == []


def test_no_dispatch_changes_no_trigger_and_a_later_run_converts(project):
    add(project, "a:\n    runs-on: ubuntu-latest", "b:\n    needs: a\n    runs-on: ubuntu-latest")
    assert project.migrate(dispatch=False).routed == ["ci.yml"]
    assert (list(project.workflow("ci.yml").triggers), project.config.workflows) == (
        ["pull_request"],
        {},
    )
    assert project.workflow("ci.yml").jobs["shunter-route"]["permissions"] == {"checks": "read"}
    assert project.convert().routed == []
    assert project.text("ci.yml").count("fromJSON(inputs.runners || '{}')") == 2
    assert (list(project.workflow("ci.yml").jobs), runners(project, "big")) == (
        ["a", "b"],
        ["big-1"] * 2,
    )


def test_it_follows_the_config_there_and_back(project):
    jobs = "a:\n    runs-on: ubuntu-latest\n", "b:\n    uses: ./.github/workflows/_b.yml"
    add(project, *jobs, on="push")
    add(project, "a:\n    runs-on: macos-15", on="\n  workflow_call:", name="_b.yml")
    before = project.text("ci.yml"), project.text("_b.yml")
    project.migrate()
    assert project.text("_b.yml") == before[1]
    change_config(project, "ubuntu-latest", "macos-15")
    project.migrate()
    assert runners(project, "big", "push") == ["ubuntu-latest", "big-1"]
    change_config(project, "macos-15", "other")
    project.migrate()
    assert (project.text("ci.yml"), project.text("_b.yml")) == before


def test_trunks_runs_of_a_dispatched_workflow_are_routed_once_something_can_move_them(project):
    add(project, "a: {runs-on: ubuntu-latest}", on="[push, pull_request]")
    assert project.convert().routed == []
    change_config(project, FLEETS, ROLLOUT)
    assert project.convert().routed == ["ci.yml"]
    assert runners(project, "big") == runners(project, "big", "push") == ["big-1"]
    runs_on = project.workflow(PATH).jobs["shunter-route"]["runs-on"]
    for nonce, expected in ("x", "big-1"), ("", "ubuntu-latest"):
        inputs = {"shunter-run": nonce, "runners": '{"ubuntu-latest": "big-1"}'}
        assert render(runs_on, {"github": {"event": {"inputs": inputs}}}) == expected
    change_config(project, "  experiments: {big: {rollout_perc: 10}}\n", "")
    assert project.convert().routed == []


def test_the_routing_job_is_skipped_with_all_that_need_it(project):
    own = "(github.repository == 'x/y' || vars.ALL)"
    first = f"a: {{if: vars.A && {own}, runs-on: ubuntu-latest}}"
    add(
        project,
        first,
        f"b: {{if: {own[1:-1]}, runs-on: ubuntu-latest}}",
        "c: {runs-on: mac}",
        on="push",
    )
    project.migrate()
    assert project.workflow("ci.yml").jobs["shunter-route"]["if"] == "${{ " + own + " }}"
    change_config(project, "group=builders,linux", "mac")
    project.migrate()
    assert runners(project, "big", "push") == ["big-4"]


@pytest.mark.parametrize(
    "gate",
    [
        {"if": "always() && contains(needs.*.result, 'success')"},
        {"if": "always() && contains(toJSON(needs.*.result), 'success')"},
        {"if": "always() && contains(join(needs.*.result, ','), 'success')"},
        {"if": "always() && join(needs.*.result) == 'success'"},
        {
            "steps": [
                {"run": "test $R = success,success", "env": {"R": "${{ join(needs.*.result) }}"}}
            ]
        },
        {"steps": [{"run": "json.loads('''${{ toJSON(needs) }}''')", "shell": "python"}]},
    ],
)
def test_a_job_that_one_more_need_would_upset_is_left_and_named(project, gate):
    gate = {"needs": "a"} | gate
    add(
        project,
        "a: {runs-on: mac}",
        f"b: {json.dumps(gate | {'runs-on': 'ubuntu-latest'})}",
        on="push",
    )
    (warning,) = project.migrate().warnings
    assert (warning.line, "`big` replaces `ubuntu-latest`" in warning.cause) == (4, True)


def test_a_routed_workflow_with_a_job_that_collects_results_can_be_dispatched_later(project):
    steps = [
        {"if": "contains(needs.*.result, 'failure')", "run": "exit 1"},
        {"uses": "re-actors/alls-green@v1", "with": {"jobs": "${{ toJSON(needs) }}"}},
    ]
    gate = {"needs": ["a"], "if": "always()", "runs-on": "ubuntu-latest", "steps": steps}
    add(project, "a: {runs-on: ubuntu-latest}", f"b: {json.dumps(gate)}")
    project.migrate(dispatch=False)
    assert runners(project, "big") == ["big-1", "big-1"]
    project.convert()
    assert runners(project, "big") == ["big-1", "big-1"]
    assert "shunter-route" not in project.text("ci.yml")


@pytest.mark.parametrize("runner", [None, "small"])
def test_a_repository_without_hosted_runners_is_asked_where_to_route(project, runner):
    add(project, "a: {runs-on: [self-hosted, gpu]}", on="push")
    warnings = project.migrate(routing_runner=runner).warnings
    assert ["--routing-runner" in each.remedy for each in warnings] == [True] * (not runner)


def test_the_manuals_wiring_by_hand_is_kept(project):
    manual = (Path(__file__).parents[2] / "docs/runners.md").read_text()
    text = manual.partition("a job by hand")[2].partition("```yaml\n")[2].partition("```")[0]
    project.add(PATH, routing_workflow())
    project.add("ci.yml", text)
    assert project.migrate(dispatch=False).warnings == []
    assert project.text("ci.yml") == text


def test_an_input_that_is_passed_on_by_hand_stays_declared(project):
    add(project, "a: {runs-on: ubuntu-latest}")
    project.convert()
    call = {"uses": "a/b/.github/workflows/c.yml@v1", "with": {"table": "${{ inputs.runners }}"}}
    top = project.text("ci.yml").partition("jobs:")[0]
    project.add("ci.yml", f"{top}jobs:\n  a: {json.dumps(call)}\n")
    project.migrate()
    assert "runners" in project.workflow("ci.yml").dispatch_inputs


def test_aliases_are_wired_once(project):
    jobs = "a: &a\n    runs-on: &os ubuntu-latest", "b: *a", "c:\n    runs-on: *os"
    add(project, *jobs, on="push")
    assert project.migrate().warnings == []
    assert runners(project, "big", "push") == ["big-1"] * 3


def test_the_routing_job_drops_in_for_the_determinator(project):
    asked = "{check_experiments: lf, curr_branch: main, secret_sauce: x}"
    pick = f"pick:\n    uses: {DETERMINATOR}\n    with: {asked}"
    build = "build: {needs: pick, runs-on: '${{ needs.pick.outputs.label-type }}linux'}"
    add(project, pick, build)
    project.migrate(dispatch=False)
    assert project.workflow("ci.yml").jobs["pick"] == {
        "uses": f"./{PATH}",
        "permissions": {"checks": "read"},
        "with": {"check_experiments": "lf", "curr_branch": "main"},
    }
    assert (runners(project, "big"), project.config.runners.rollout.number) == (["lf.linux"], 5132)
    project.convert()
    assert list(project.workflow("ci.yml").jobs) == ["build"]
    assert project.config.workflows["ci.yml"].eligible_experiments == ("lf",)


def test_the_routing_job_stays_on_its_runner(project):
    add(project, "a: {runs-on: ubuntu-latest}", on="push")
    project.migrate(routing_runner="self-hosted,small")
    assert project.migrate().changes == []
    assert project.workflow(PATH).jobs["shunter-route"]["runs-on"] == ["self-hosted", "small"]


def test_only_routes_what_it_names_and_keeps_what_was_routed(project):
    for name in ("a.yml", "b.yml", "c.yml"):
        add(project, "a: {runs-on: ubuntu-latest}", name=name)
    assert project.migrate(only=["a"], dispatch=False).routed == ["a.yml"]
    assert project.migrate(only=["b"], dispatch=False).routed == ["a.yml", "b.yml"]


def test_a_workflow_with_its_own_runners_input_is_routed(project):
    on = "{pull_request: , workflow_dispatch: {inputs: {runners: {default: all}}}}"
    add(project, "a: {runs-on: ubuntu-latest}", on=on)
    assert "its own input `runners`" in project.reason().cause
    assert runners(project, "big") == ["big-1"]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("|| 'ubuntu-latest'", "|| 'ubuntu-slim'"),
        ("['ubuntu-latest']", "['group=builders']"),
        ("|| vars.POOL", "|| vars.OTHER"),
        ("[a, shunter-route]", "shunter-route"),
        ("timeout-minutes: 5", "timeout-minutes: 6"),
        ("  shunter-route:\n", "  shunter-route:\n    if: vars.GO\n"),
        ("on: push", "on: [push, fork]"),
    ],
)
def test_broken_wiring_is_caught(project, monkeypatch, right, wrong):
    routed = wiring.routed

    def sabotaged(*arguments):
        source = routed(*arguments)
        assert right in source.text
        return source.with_text(source.text.replace(right, wrong))

    monkeypatch.setattr(wiring, "routed", sabotaged)
    second = "b:\n    needs: a\n    runs-on: ${{ vars.POOL }}\n    timeout-minutes: 5"
    add(project, "a:\n    runs-on: ubuntu-latest", second, on="push")
    migration = project.migrate()
    assert migration.changes == []
    assert "ci.yml cannot be wired to the fleets" in migration.warnings[0].cause


def test_wiring_by_hand_is_kept(project):
    looked_up = "${{ fromJSON(%s || '{}')['ubuntu-latest'] || 'ubuntu-latest' }}"
    route = f"shunter-route: {{uses: ./{PATH}, permissions: {{checks: read}}}}"
    job = {"needs": "shunter-route", "runs-on": looked_up % "needs.shunter-route.outputs.runners"}
    add(project, route, f"a: {json.dumps(job)}", on="issue_comment")
    called = "{workflow_call: {inputs: {runners: {type: string}}}}"
    add(
        project,
        f"a: {json.dumps({'runs-on': looked_up % 'inputs.runners'})}",
        on=called,
        name="_a.yml",
    )
    assert [change.path for change in project.migrate().changes] == [PATH]


def test_a_runner_that_is_passed_to_another_repository_is_named(project):
    add(project, "a: {uses: org/ci/.github/workflows/x.yml@v1, with: {os: ubuntu-latest}}")
    assert "jobs of another repository" in project.migrate().warnings[-1].cause
    assert "jobs of another repository" in check(project)[0].cause
