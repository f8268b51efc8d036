"""Refs that reach a test or a checkout by way of a variable."""

import json

import pytest

REF = "${{ github.ref }}"
FORK = "${{ github.event.pull_request.head.repo.full_name }}"
HEAD = "${{ github.event.pull_request.head.sha }}"
BRANCH = "${{ github.head_ref }}"


def workflow(*steps, env=None, on="pull_request", **jobs):
    job = {"runs-on": "x", "steps": steps}
    return json.dumps({"on": on, "env": env or {}, "jobs": {**jobs, "a": job}}, indent=2)


def checkout(**inputs):
    return {"uses": "actions/checkout@v4", "with": inputs}


@pytest.mark.parametrize(
    ("env", "step"),
    [
        ({"GIT_REF": REF}, {"if": "startsWith(env.GIT_REF, 'refs/heads/')", "run": "deploy"}),
        ({"BRANCH": "${{ github.ref_name }}"}, {"if": "endsWith(env.BRANCH, '/merge')"}),
        ({"REF": REF}, {"run": "make ${{ contains(env.ref, 'pull') && 'test' || 'deploy' }}"}),
        ({"REF": REF}, {"run": '[[ "$REF" == refs/heads/* ]] && deploy'}),
        ({}, {"run": f'git fetch --tags\n[[ "{REF}" == refs/heads/* ]] && deploy'}),
        ({}, {"run": 'git fetch\ncase "$GITHUB_REF" in\nrefs/pull/*) test ;;\n*) deploy ;;\nesac'}),
        ({}, {"uses": "a/script@v7", "with": {"script": "context.ref.startsWith('refs/pull')"}}),
    ],
)
def test_nothing_may_decide_by_a_ref_that_becomes_shunters_branch(project, env, step):
    project.add("ci.yml", workflow(step, env=env))
    assert "would name Shunter's branch" in project.reason().cause


def test_a_ref_is_followed_through_outputs_and_inputs(project):
    called = {"workflow_call": {"inputs": {"source": {"type": "string"}}}}
    project.add("_a.yml", workflow({"if": "startsWith(inputs.source, 'refs/pull/')"}, on=called))
    plan = {"runs-on": "x", "outputs": {"ref": REF}}
    passed = {"source": "${{ needs.plan.outputs.ref }}"}
    call = {"needs": "plan", "uses": "./.github/workflows/_a.yml", "with": passed}
    project.add("ci.yml", workflow(plan=plan, call=call))
    reason = project.reason()
    assert (reason.file, "`inputs.source`" in reason.cause) == (".github/workflows/_a.yml", True)


@pytest.mark.parametrize(
    ("env", "step"),
    [
        ({"SOURCE": REF}, checkout(ref="${{ env.SOURCE }}")),
        ({"SOURCE": REF}, {"run": 'git fetch origin "$SOURCE"'}),
        ({"REF": "refs/pull/${{ github.event.number }}/head"}, checkout(ref="${{ env.REF }}")),
        ({"R": FORK, "B": BRANCH}, checkout(repository="${{ env.R }}", ref="${{ env.B }}")),
        ({"R": FORK}, {"run": "git clone https://github.com/$R"}),
        ({}, {"run": f"pip install git+https://github.com/{FORK}@{BRANCH}"}),
    ],
)
def test_nothing_may_check_out_a_ref_that_moves(project, env, step):
    project.add("ci.yml", workflow(step, env=env))
    assert "approved commit" in project.reason().cause


@pytest.mark.parametrize(
    ("env", "step"),
    [
        ({"REF": REF}, checkout(ref="${{ env.REF || github.sha }}")),
        ({"REF": REF}, {"if": "env.REF != '' && env.REF != 'refs/heads/main'"}),
        ({"REF": "${{ github.head_ref || github.ref }}"}, {"if": "contains(env.REF, 'pull')"}),
        ({"R": FORK, "S": HEAD}, checkout(repository="${{ env.R }}", ref="${{ env.S }}")),
        ({"OWN": FORK.replace(" }}", " == github.repository }}")}, {"run": "git fetch $OWN"}),
        ({}, {"run": '[ "$GITHUB_REF" = refs/heads/main ] && echo "${GITHUB_REF#refs/heads/}"'}),
        ({"SOURCE": REF}, {"if": "github.event_name == 'push'", "run": "git fetch $SOURCE"}),
    ],
)
def test_harmless_uses_are_converted(project, env, step):
    project.add("ci.yml", workflow(step, env=env))
    assert list(project.convert().converted) == ["ci.yml"]


@pytest.mark.parametrize(
    ("inputs", "commit"),
    [
        ({"ref": "refs/pull/${{ github.event.number }}/head"}, "inputs.head-sha"),
        ({"ref": "${{ format('refs/pull/{0}/merge', github.event.number) }}"}, "github.sha"),
        ({"repository": FORK, "ref": BRANCH}, "inputs.head-sha"),
    ],
)
def test_a_checkout_that_would_move_is_pinned_to_the_approved_commit(project, inputs, commit):
    project.add("ci.yml", workflow(checkout(**inputs)))
    project.convert()
    ref = project.workflow("ci.yml").jobs["a"]["steps"][0]["with"]["ref"]
    assert ref.startswith("${{ inputs.pr-number != '' && " + commit + " || ")


def test_a_job_that_pushes_to_the_branch_is_not_pinned(project):
    project.add("ci.yml", workflow(checkout(repository=FORK, ref=BRANCH), {"run": "git push"}))
    assert "approved commit" in project.reason().cause


def test_a_push_to_the_head_branch_must_keep_forks_out(project):
    push = {"run": f"git push origin HEAD:{BRANCH}"}
    project.add("ci.yml", workflow(push))
    assert "may be named `main`" in project.reason().cause
    project.add("ci.yml", workflow(push | {"if": "!github.event.pull_request.head.repo.fork"}))
    assert list(project.convert().converted) == ["ci.yml"]
