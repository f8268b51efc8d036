"""Scripts that read the event, or have the author's text written into them."""

import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.workflows import render
from tests.migrate.conftest import Project

TITLE = "${{ github.event.pull_request.title }}"
BRANCH = "${{ github.head_ref }}"
HOSTILE = "a'\"`touch hit`$(touch hit); touch hit # *\\"


def add(project, *steps, name="ci.yml", on="pull_request", **job):
    jobs = {"a": {"runs-on": "ubuntu-latest", **job, "steps": steps}}
    project.add(name, json.dumps({"on": on, "jobs": jobs}, indent=2))


def github_script(script):
    return {"uses": "actions/github-script@v7", "with": {"script": script}}


def dispatched(project, text, name="ci.yml"):
    """The last step's script and `env`, in a run for a pull request with this text."""
    pull = {"number": 7, "title": text, "body": text, "head": {"ref": text}, "base": {"ref": "v1"}}
    inputs = {"shunter-run": "x", "pr-number": "7", "pull-request": json.dumps(pull)}
    github = {"event_name": "workflow_dispatch", "event": {"inputs": inputs}, "ref": "refs/heads/s"}
    contexts = {"inputs": inputs, "github": github}
    step = project.workflow(name).jobs["a"]["steps"][-1]
    env = {key: render(value, contexts) for key, value in step.get("env", {}).items()}
    return render(step.get("run") or step["with"]["script"], contexts), env


def output(project, program, script, env):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    command = [program, "-c" if program == "bash" else "-e", script]
    done = subprocess.run(
        command, env=os.environ | env, cwd=project.root, capture_output=True, text=True, check=True
    )
    assert not (project.root / "hit").exists()
    return done.stdout


@pytest.mark.parametrize(
    "script",
    [
        "printf '%s\\n' @",
        "printf '%s\\n' \"<@>\"",
        "printf '%s\\n' '<@>' '@'",
        "x=@; printf '%s\\n' \"$x\"",
        '# it\'s @\nprintf \'%s\\n\' "$(printf %s "@" | tr z y)"',
        "cat <<EOF\nit's @\nEOF\nprintf '%s\\n' '@'",
        "if [[ \"@\" == a* ]]; then printf '%s\\n' ${{ 'x' }}@; fi",
    ],
)
def test_the_authors_text_stays_text_in_bash(project, script):
    add(project, {"run": script.replace("@", TITLE)})
    project.convert()
    expected = output(project, "bash", render(script.replace("@", "aWORD"), {}), {})
    for text in ("aWORD", HOSTILE):
        assert output(project, "bash", *dispatched(project, text)) == expected.replace(
            "aWORD", text
        )


def test_an_empty_text_makes_no_word(project):
    add(project, {"run": f"set -- {BRANCH}; echo $#"})
    project.convert()
    assert output(project, "bash", *dispatched(project, "")) == "0\n"


@pytest.mark.parametrize(
    "script",
    [
        f"console.log('{TITLE}')",
        f"console.log(`${{''}}{TITLE}`)",
        "console.log(${{ toJSON(github.event.pull_request.body) }})",
        "const pr = context.payload.pull_request\nif (pr) console.log(pr.head.ref)",
        "if (context.eventName == 'pull_request' && context.issue.number === 7)\n"
        "  console.log(context.payload.pull_request.title.trim())",
    ],
)
def test_github_script_gets_the_pull_request_through_env(project, script):
    add(project, github_script(script))
    project.convert()
    script, env = dispatched(project, HOSTILE)
    context = "const context = {issue: {}, payload: {}};\n"
    assert output(project, "node", context + script, env) == f"{HOSTILE}\n"


@pytest.mark.parametrize(
    ("step", "job"),
    [
        ({"run": f'eval "echo {TITLE}"'}, {}),
        ({"run": f"bash -ec 'echo {TITLE}'"}, {}),
        ({"run": f'echo "echo {TITLE}" | sh'}, {}),
        ({"run": f"python - <<EOF\nprint('{TITLE}')\nEOF"}, {}),
        ({"run": f"cat <<'EOF'\n{TITLE}\nEOF"}, {}),
        ({"run": f'[[ "{TITLE}" -eq 1 ]]'}, {}),
        ({"run": 'echo "B=${{ github.event.pull_request.body }}" >> $GITHUB_ENV'}, {}),
        ({"run": "make ${{ env.FLAGS }}"}, {"env": {"FLAGS": f"--branch {BRANCH}"}}),
        ({"run": f"print('{TITLE}')", "shell": "python"}, {}),
        ({"run": f'echo "{TITLE}"'}, {"runs-on": "windows-latest"}),
        (github_script(f"core.info('Title: {TITLE}')"), {}),
        ({"uses": "org/ssh@v1", "with": {"script": f"deploy {BRANCH}"}}, {}),
        ({"uses": "docker://alpine", "with": {"args": f'sh -c "echo {BRANCH}"'}}, {}),
        ({"run": f'CMD="git log {BRANCH}"\neval "$CMD"'}, {}),
        ({"run": f'B={BRANCH}\ndocker run x bash -c "build $B"'}, {}),
        ({"run": 'bash -euo pipefail -c "echo $T"'}, {"env": {"T": TITLE}}),
        ({"run": "python - <<EOF\nprint('$T')\nEOF"}, {"env": {"T": TITLE}}),
        ({"run": f"cat > x.sh <<EOF\necho {TITLE}\nEOF\nbash x.sh"}, {}),
        ({"run": f'echo "export B={BRANCH}" >> env.sh'}, {}),
        (github_script(f"cp.execSync(`git log {BRANCH}`)"), {}),
        (github_script("cp.execSync(`git log ${context.payload.pull_request.head.ref}`)"), {}),
    ],
)
def test_text_that_cannot_be_passed_safely_leaves_the_workflow(project, step, job):
    add(project, step, **job)
    assert "puts the author's text into a script" in project.reason().cause


@pytest.mark.parametrize(
    "script",
    [
        "bash -c 'echo \"$T\"'",
        'python -c "import sys; print(sys.argv)" "$T"',
        "python - <<'EOF'\nprint('$T')\nEOF",
        './lint.sh -c "$T" > out.json',
        'eval "$(tool env)"\n[ "$(echo "$T" | wc -c)" -lt 70 ]',
    ],
)
def test_a_variable_that_stays_data_is_no_obstacle(project, script):
    add(project, {"run": script, "env": {"T": TITLE}})
    assert list(project.convert().converted) == ["ci.yml"]


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ('[[ "$GITHUB_REF" == *pull* ]] || echo publish', ""),
        ('[[ ! "$GITHUB_REF" =~ ^refs/(heads|tags)/ ]] || echo publish', ""),
        ('echo "${GITHUB_REF_NAME%/*}"', "7\n"),
    ],
)
def test_a_script_that_looks_into_the_ref_gets_the_pull_requests(project, script, printed):
    add(project, {"run": script})
    project.convert()
    script, env = dispatched(project, "topic")
    branch = {"GITHUB_REF": "refs/heads/shunter/pr-7", "GITHUB_REF_NAME": "shunter/pr-7"}
    assert output(project, "bash", script, env | branch) == printed


@pytest.mark.parametrize("name", ["eventName", "issue"])
def test_taking_the_event_out_of_the_context_leaves_the_workflow(project, name):
    add(project, github_script(f"const {{ {name}, repo }} = context"))
    assert f"reads `{name}`" in project.reason().cause


@pytest.mark.parametrize(
    "script",
    [
        "return context.payload.pull_request.commits",
        "const pr = context.payload.pull_request\nreturn pr.milestone",
        "const pr = context.payload.pull_request\nreturn check(pr)",
        "const {number} = context.payload.pull_request",
    ],
)
def test_github_script_may_read_only_what_is_sent(project, script):
    add(project, github_script(script))
    assert "context.payload.pull_request" in project.reason().cause


@pytest.mark.parametrize(
    "expression",
    [
        "contains(github.event.pull_request.title, 'x')",
        "github.head_ref && 'a' || 'b'",
        "github.event.pull_request.head.sha",
        "github.event.pull_request",
    ],
)
def test_what_holds_no_text_of_the_author_stays_in_the_script(project, expression):
    add(project, {"run": "echo ${{ " + expression + " }}"})
    project.convert()
    assert "env" not in project.workflow("ci.yml").jobs["a"]["steps"][0]


def test_text_is_followed_through_outputs_inputs_and_env(project):
    name = {
        "id": "s",
        "env": {"T": TITLE},
        "run": 'N="$T"\necho "n=$N" >> $GITHUB_OUTPUT\necho k=1',
    }
    outputs = {key: "${{ steps.s.outputs.%s }}" % key for key in "nk"}  # noqa: UP031
    passed = {key: "${{ needs.a.outputs.%s }}" % key for key in "nk"}  # noqa: UP031
    jobs = {
        "a": {"runs-on": "x", "outputs": outputs, "steps": [name]},
        "b": {"needs": "a", "uses": "./.github/workflows/_b.yml", "with": passed},
    }
    project.add("ci.yml", json.dumps({"on": "pull_request", "jobs": jobs}))
    called = {"workflow_call": {"inputs": {key: {"type": "string"} for key in "nk"}}}
    step = {"env": {"N": "${{ inputs.n }}"}, "run": 'echo "${{ env.N }} ${{ inputs.k }}"'}
    add(project, step, name="_b.yml", on=called)
    project.convert()
    assert project.workflow("_b.yml").jobs["a"]["steps"][0]["run"] == 'echo "${N} ${{ inputs.k }}"'


def test_a_script_reads_the_events_variables_under_other_names(project):
    project.add(
        "ci.yml",
        """
        on: pull_request
        jobs:
          a:
            runs-on: x
            steps:
              - run: |
                  echo "$GITHUB_BASE_REF ${GITHUB_HEAD_REF:-none} $GITHUB_EVENT_NAME"
                  echo "$GITHUB_REF" | cut -d/ -f3
        """,
    )
    project.convert()
    assert output(project, "bash", *dispatched(project, "topic")) == "v1 topic pull_request\n7\n"


def test_a_reason_names_the_line_of_the_users_file(project):
    steps = "      - run: echo $GITHUB_BASE_REF\n      - run: cat $GITHUB_EVENT_PATH\n"
    project.add("ci.yml", f"on: pull_request\njobs:\n  a:\n    runs-on: x\n    steps:\n{steps}")
    assert project.reason().line == 7


def test_printing_the_event_is_no_obstacle(project):
    add(project, {"env": {"EVENT": "${{ toJSON(github) }}"}, "run": 'echo "$EVENT"'})
    assert list(project.convert().converted) == ["ci.yml"]


def test_a_script_file_that_reads_the_event_and_gives_outputs_leaves_the_workflow(project):
    project.add("ci/plan.py", "import os\nos.environ['GITHUB_EVENT_NAME']\n")
    add(project, {"id": "plan", "run": "ci/plan.py"}, {"if": "steps.plan.outputs.go", "run": "x"})
    assert project.reason().place == "ci/plan.py:2"


def test_a_title_that_a_script_asked_the_api_for_is_the_authors_text_too(project):
    ask = {"id": "s", "run": 'echo "t=$(gh pr view 1 --json title -q .title)" >> $GITHUB_OUTPUT'}
    add(project, ask, {"run": 'echo "${{ steps.s.outputs.t }}"'})
    project.convert()
    assert project.workflow("ci.yml").jobs["a"]["steps"][1]["run"] == 'echo "${SHUNTER_TEXT}"'


WORDS = st.recursive(
    st.sampled_from(
        ["@", "x", "\\'", '\\"', "'@'", "'a\"@ #'", '"it\'s (@)"', "${HOME:0:0}", "a#b"]
    ),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds('"$(printf %s {})"'.format, inner),
    ),
    max_leaves=6,
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(words=st.lists(WORDS, min_size=1, max_size=3))
def test_any_quoting_gives_the_same_words(tmp_path_factory, words):
    project = Project(tmp_path_factory.mktemp("checkout"))
    script = "\n".join(f"printf '%s\\n' {word} # it's" for word in words)
    add(project, {"run": script.replace("@", TITLE)})
    project.convert()
    expected = output(project, "bash", script.replace("@", "WORD"), {})
    assert output(project, "bash", *dispatched(project, HOSTILE)) == expected.replace(
        "WORD", HOSTILE
    )
