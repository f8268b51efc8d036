import pytest

from shunter.config import CONFIG_PATH, IssueRef
from shunter.workflows import expand

CALL = "uses: pytorch/pytorch/.github/workflows/_runner-determinator.yml@main"
USER = "runs-on: '${{ needs.pick.outputs.label-type }}linux'"


def add(project, *jobs, pick="", name="ci.yml", on="[push, pull_request]"):
    lines = [f"pick: {{{CALL}, {pick}}}", *(jobs or [f"build: {{needs: pick, {USER}}}"])]
    project.add(name, f"on: {on}\njobs:\n" + "".join(f"  {line}\n" for line in lines))


def runners(project, inputs=None, **variables):
    github = {"event_name": "workflow_dispatch" if inputs else "push"}
    expansion = expand(
        project.workflow("ci.yml"),
        github=github,
        inputs=inputs or {},
        load=project.workflow,
        vars=variables,
    )
    return {label for job in expansion.jobs for label in job.runner if "${{" not in label}


def sent(prefix):
    return {"shunter-run": "x", "label-type": prefix}


def test_the_job_goes_and_leaves_no_gap(project):
    project.add(
        "ci.yml",
        f"""
        on: pull_request
        jobs:
          lint:
            runs-on: x

          pick:
            if: github.repository_owner == 'pytorch'
            {CALL}

          build:
            needs: pick
            runs-on: ${{{{ needs.pick.outputs.label-type }}}}linux

          test:
            if: vars.A || vars.B
            needs:
              - pick
              - build  # why
            runs-on: x
        """,
    )
    project.convert()
    assert project.text("ci.yml").partition("jobs:\n")[2] == (
        "  lint:\n    runs-on: x\n\n"
        "  build:\n    if: github.repository_owner == 'pytorch'\n"
        "    runs-on: ${{ inputs.label-type }}linux\n\n"
        "  test:\n    if: github.repository_owner == 'pytorch' && (vars.A || vars.B)\n"
        "    needs:\n      - build  # why\n    runs-on: x\n"
    )


def test_a_condition_and_needs_pass_to_the_jobs_that_they_held_back(project):
    add(
        project,
        "first: {runs-on: x}",
        "same: {needs: [pick], if: vars.B && vars.GO, runs-on: x}",
        "report: {needs: pick, if: always(), runs-on: x}",
        "last: {needs: report, runs-on: x}",
        pick="if: vars.GO, needs: first",
    )
    project.convert()
    jobs = project.workflow("ci.yml").jobs
    assert {name: (job.get("needs"), job.get("if")) for name, job in jobs.items()} == {
        "first": (None, None),
        "same": ("first", "vars.B && vars.GO"),
        "report": ("first", "always()"),
        "last": ("report", "vars.GO"),
    }


def test_the_rollout_and_the_lists_go_to_the_config(project):
    asked = "{check_experiments: 'gpu, arc', opt_out_experiments: lf, issue_number: '77'}"
    add(project, pick=f"with: {asked}")
    migration = project.convert()
    listed = project.config.workflows["ci.yml"]
    assert (listed.eligible_experiments, listed.opt_out_experiments) == (("arc", "gpu"), ("lf",))
    assert project.config.runners.rollout == IssueRef("pytorch/test-infra", 77)
    assert "get the default prefix" in migration.warnings[0].cause


def test_an_inline_rollout_is_left_in_force(project):
    project.add(CONFIG_PATH, "runners:\n  experiments:\n    lf: {rollout_perc: 5}\n")
    add(project)
    project.convert()
    assert project.config.runners.rollout is None


@pytest.mark.parametrize("in_callee", [False, True])
@pytest.mark.parametrize("wired_later", [False, True])
def test_the_variable_routes_trunk_and_never_a_pull_request(project, in_callee, wired_later):
    if in_callee:
        add(project, name="_build.yml", on="workflow_call")
        call = "{a: {uses: ./.github/workflows/_build.yml}}"
        project.add("ci.yml", f"on: [push, pull_request]\njobs: {call}")
    else:
        add(project)
    if wired_later:
        project.convert()
        assert runners(project, FLEET="lf.") == {"linux"}
    project.convert(variable="FLEET")
    assert project.config.runners.variable == "FLEET"
    assert runners(project, FLEET="lf.") == {"lf.linux"}
    assert runners(project) == {"linux"}
    assert runners(project, sent(""), FLEET="lf.") == {"linux"}
    assert runners(project, sent("gpu."), FLEET="lf.") == {"gpu.linux"}


@pytest.mark.parametrize("variable", [None, "FLEET"])
def test_callers_of_one_file_can_be_converted_one_after_the_other(project, variable):
    add(project, name="_build.yml", on="workflow_call")
    for name in ("first.yml", "ci.yml"):
        project.add(name, "on: pull_request\njobs: {a: {uses: ./.github/workflows/_build.yml}}")
    project.convert(only=["first.yml"], variable=variable)
    assert list(project.convert().converted) == ["ci.yml"]
    assert runners(project, sent("lf.")) == {"lf.linux"}


def test_a_determinator_with_a_default_prefix(project):
    project.add(".github/scripts/runner_determinator.py", 'DEFAULT_PREFIX = "mt-"\n')
    add(project)
    project.convert()
    naming = project.config.runners.naming
    assert (naming.default_prefix, naming.prefix(["lf"])) == ("mt-", "lf-")
    assert (runners(project), runners(project, sent("lf-"))) == ({"mt-linux"}, {"lf-linux"})
    project.convert(variable="FLEET")
    assert (runners(project), runners(project, FLEET="lf-")) == ({"mt-linux"}, {"lf-linux"})


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("a: {needs: pick, runs-on: x, if: needs.pick.outputs.use-arc}", "no counterpart"),
        (f"gpu: {{{CALL}, with: {{check_experiments: gpu}}}}", "different questions"),
    ],
)
def test_what_one_label_type_cannot_replace(project, job, words):
    add(project, job, "b: {runs-on: x}")
    assert words in project.reason().cause


def test_an_answer_that_a_reusable_workflow_hands_on_is_not_lost(project):
    project.add("ci.yml", "on: pull_request\njobs: {a: {uses: ./.github/workflows/_a.yml}}")
    project.add(
        "_a.yml",
        """
        on:
          workflow_call:
            outputs:
              prefix:
                value: ${{ jobs.pick.outputs.label-type }}
        jobs:
          pick: {uses: ./.github/workflows/_runner-determinator.yml}
          build: {runs-on: x}
        """,
    )
    assert project.reason().place == ".github/workflows/_a.yml:5"


def test_a_job_that_reports_failures_does_not_take_over_the_condition(project):
    project.add(
        "ci.yml",
        """
        on: pull_request
        jobs:
          pick:
            if: vars.FLEETS
            uses: ./.github/workflows/_runner-determinator.yml
          lint: {runs-on: x}
          report:
            needs: [pick, lint]
            if: failure()
            runs-on: x
        """,
    )
    project.convert()
    assert project.workflow("ci.yml").jobs["report"]["if"] == "failure()"
