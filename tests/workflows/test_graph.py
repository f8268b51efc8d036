import re
import textwrap
from pathlib import Path

import msgspec
import pytest

from shunter.problems import InputError
from shunter.workflows import expand, parse_workflow
from shunter.workflows.expressions import Partial
from shunter.workflows.graph import JobGraph, job_graph

FIELD = Path(__file__).parents[3] / "shared/corpus/field"
PULL = {"draft": True, "title": "Fix", "labels": [{"name": "bug"}]}
EVENT = {"event_name": "pull_request", "event": {"pull_request": PULL}}
CALLABLE = "{workflow_call: {inputs: {skip: {type: boolean}, pr: {type: string}}}}"


def workflow(jobs, on="pull_request", path="ci.yml"):
    body = textwrap.indent(textwrap.dedent(jobs), "  ")
    return parse_workflow(f"on: {on}\njobs:\n{body}", path)


def graph(jobs, callee="a: {runs-on: x}", github=EVENT, inputs=None, on="pull_request"):
    load = {"callee.yml": workflow(callee, CALLABLE, "callee.yml")}.get
    return job_graph(
        workflow(jobs, on), github=github, inputs={} if inputs is None else inputs, load=load
    )


LONG = "x" * 90
NAMED = graph(
    f"""
    plain: {{runs-on: x}}
    titled: {{runs-on: x, name: "Lint ${{{{ github.event_name }}}}"}}
    legs: {{runs-on: x, strategy: {{matrix: {{os: [a, b], n: [1]}}}}}}
    by-os: {{runs-on: x, name: "on ${{{{ matrix.os }}}}", strategy: {{matrix: {{os: [a]}}}}}}
    dynamic: {{runs-on: x, strategy: {{matrix: "${{{{ fromJSON(vars.M) }}}}"}}}}
    fleet: {{runs-on: x, strategy: {{matrix: {{n: [1], on: ["${{{{ vars.P }}}}big"]}}}}}}
    call: {{uses: ./callee.yml, strategy: {{matrix: {{v: [1]}}}}}}
    remote: {{uses: o/r/.github/workflows/w.yml@v1}}
    long: {{runs-on: x, strategy: {{matrix: {{a: [{LONG}{LONG}]}}}}}}
    long-call: {{uses: ./callee.yml, name: "{LONG} ${{{{ vars.X }}}} end"}}
    """,
    "a: {runs-on: x, name: build}\nb: {runs-on: x, strategy: {matrix: {n: [1, 2]}}}",
)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("plain", "plain"),
        ("plainer", None),
        ("Lint pull_request", "titled"),
        ("Lint ${{ github.event_name }}", "titled"),
        ("legs (b, 1)", "legs"),
        ("legs", "legs"),
        ("on a", "by-os"),
        ("on ${{ matrix.os }}", "by-os"),
        ("dynamic (any, thing)", "dynamic"),
        ("fleet (1, lf.big)", "fleet"),
        ("call (1) / build", "call/a"),
        ("call (1) / b (2)", "call/b"),
        ("call", "call"),
        ("call (1) / other", None),
        ("remote / deep / job (1)", "remote"),
        (f"long ({LONG}x...", "long"),
        (f"{LONG} 123456... / b (1)", "long-call/b"),
        (f"{LONG} 1 end / bu...", "long-call/a"),
        ("y" * 97 + "...", None),
    ],
)
def test_a_name_leads_to_its_job(name, key):
    node = NAMED.find(name)
    assert (node and node.key) == key
    assert not (node and node.other_keys)


def test_a_graph_survives_as_json():
    assert msgspec.json.decode(msgspec.json.encode(NAMED), type=JobGraph) == NAMED


def test_each_leg_has_its_own_continue_on_error():
    found = graph("""
        t:
          runs-on: x
          continue-on-error: ${{ matrix.v == 'nightly' }}
          strategy: {matrix: {v: [stable, nightly]}}
        u: {runs-on: x, continue-on-error: "${{ vars.LAX }}"}
    """)
    names = ["t (stable)", "t (nightly)", "t (new)", "u"]
    assert [found.find(name).continue_on_error for name in names] == [False, True, None, None]
    assert found.nodes["t"].continue_on_error is None


def test_jobs_of_one_name_are_merged_and_a_wildcard_takes_only_what_is_left():
    found = graph("""
        a: {runs-on: x, name: same, continue-on-error: true, if: github.event.pull_request.draft}
        b: {runs-on: x, name: same, needs: c}
        c: {runs-on: x, name: "${{ vars.NAME }}"}
    """)
    node = found.find("same")
    assert {node.key, *node.other_keys} == {"a", "b"}
    assert (node.continue_on_error, node.needs, node.reads) == (None, {"c"}, {"draft"})
    assert found.find("whatever").key == "c"


def test_needs_reach_through_calls():
    found = graph(
        """
        first: {runs-on: x}
        call: {uses: ./callee.yml, needs: first}
        last: {runs-on: x, needs: call}
        """,
        "a: {runs-on: x}\nb: {runs-on: x, needs: a}",
    )
    assert found.nodes["call/b"].needs == {"first", "call/a"}
    assert found.nodes["last"].needs == {"first", "call", "call/a", "call/b"}
    assert [key for key, node in found.nodes.items() if node.is_call] == ["call"]


def test_whether_a_job_runs_follows_its_conditions_its_needs_and_its_callers():
    found = graph(
        """
        ready: {runs-on: x, if: "!github.event.pull_request.draft"}
        after: {runs-on: x, needs: ready}
        anyway: {runs-on: x, needs: after, if: "always() && needs.after.result == 'skipped'"}
        on-failure: {runs-on: x, needs: anyway, if: failure()}
        plan: {runs-on: x}
        planned: {runs-on: x, needs: plan, if: needs.plan.outputs.go}
        later: {runs-on: x, needs: planned}
        ours: {runs-on: x, if: "github.repository == 'a/b'"}
        call: {uses: ./callee.yml, needs: ready}
        idle: {uses: ./callee.yml, with: {skip: true}}
        after-idle: {runs-on: x, needs: idle}
        """,
        "a: {runs-on: x, if: always() && !inputs.skip}",
    )
    by_answer = {
        answer: {key for key, node in found.nodes.items() if node.runs is answer}
        for answer in (True, None)
    }
    assert by_answer == {True: {"anyway", "plan", "idle"}, None: {"planned", "later", "ours"}}


@pytest.mark.parametrize(
    ("condition", "reads"),
    [
        ("github.event.pull_request.draft == false", {"draft"}),
        ("contains(github.event.pull_request.labels.*.name, 'x')", {"labels"}),
        ("contains(toJSON(github.event.pull_request.Body), 'x')", {"body"}),
        ("github.base_ref == 'main' && github.event['action'] == 'x'", {"base", "action"}),
        ("github.event.label.name == 'x'", {"label"}),
        ("github.event.pull_request && github.event.pull_request.base.repo.id", set()),
        ("fromJSON(inputs.pull-request || 'null').title", {"title"}),
        ("fromJSON(github.event.inputs.pull-request).event.label.name", {"label"}),
        ("(fromJSON(inputs.pull-request) || github.event.pull_request).draft", {"draft"}),
        ("fromJSON(inputs.pull-request).number", set()),
    ],
)
def test_what_a_condition_reads(condition, reads):
    found = graph(f'a: {{runs-on: x, if: "{condition}"}}\nb: {{runs-on: x, needs: a}}')
    assert found.nodes["a"].reads == found.nodes["b"].reads == reads


def test_reads_pass_through_inputs_and_outputs():
    found = graph(
        """
        plan: {runs-on: x, outputs: {wip: "${{ github.event.pull_request.draft }}"}}
        call:
          needs: plan
          uses: ./callee.yml
          with:
            skip: ${{ needs.plan.outputs.wip }}
            pr: ${{ toJSON(github.event.pull_request) }}
        """,
        """
        a: {runs-on: x, if: "!inputs.skip"}
        b: {runs-on: x, if: fromJSON(inputs.pr).title}
        c: {runs-on: x}
        """,
    )
    assert [found.nodes[f"call/{key}"].reads for key in "abc"] == [{"draft"}, {"title"}, set()]


def test_a_dispatch_keeps_the_fleet_and_what_was_not_given_unknown():
    found = graph(
        """
        a: {runs-on: x, strategy: {matrix: {on: ["${{ inputs.label-type }}big"], n: [1]}}}
        b: {runs-on: x, if: inputs.given}
        c: {runs-on: x, if: github.event.inputs.other}
        d: {runs-on: x, if: github.event.sender}
        """,
        on="{workflow_dispatch: {inputs: {label-type: , given: , other: }}}",
        github={"event_name": "workflow_dispatch"},
        inputs=Partial("inputs", {"label-type": "", "given": "yes"}),
    )
    assert found.find("a (lf.big, 1)").key == "a"
    assert [found.nodes[key].runs for key in "bcd"] == [True, None, None]


def gate(steps, condition="always()"):
    body = textwrap.indent(textwrap.dedent(steps), "    ")
    jobs = f"a: {{runs-on: x}}\ng:\n  runs-on: x\n  needs: a\n  if: {condition}\n  steps:\n{body}"
    return graph(jobs).nodes["g"]


def script(text):
    return "- env: {R: '${{ toJSON(needs) }}'}\n  run: |\n" + textwrap.indent(text, "    ")


ALLS_GREEN = "- {uses: re-actors/alls-green@v1, with: {jobs: '${{ toJSON(needs) }}'}}\n"
CHECKOUT = "- uses: actions/checkout@v4\n"


@pytest.mark.parametrize(
    "steps",
    [
        ALLS_GREEN,
        CHECKOUT + ALLS_GREEN + "- {if: failure(), run: ./notify}",
        "- {run: exit 1, if: \"contains(needs.*.result, 'failure')\"}\n- run: echo fine",
        '- parallel: [{run: "test ${{ needs.a.result }} = success"}]',
        script('bad=$(echo "$R" | jq -r \'.[] | .result\')\n[ -z "$bad" ] || exit 1'),
        script('if [[ "$A" != ok && "$B" != ok ]]; then\n  echo "no; make" >&2 # make\nfi'),
        script(
            'ok() {\n  case "$1" in\n    success|skipped) ;;\n    *) exit 1 ;;\n  esac\n}\nok $R'
        ),
        "- {shell: python, run: \"import sys; sys.exit('${{ needs.a.result }}' != 'success')\"}",
    ],
)
def test_summary_jobs(steps):
    assert gate(steps).summary
    assert gate(steps, "${{ !cancelled() }}").summary
    assert not gate(steps, "github.actor != 'x'").summary


@pytest.mark.parametrize(
    "steps",
    [
        "- run: echo nothing",
        CHECKOUT + ALLS_GREEN + "- run: make test",
        CHECKOUT + ALLS_GREEN + "- run: '! grep -r TODO .'",
        ALLS_GREEN + "- uses: ./.github/actions/coverage",
        script("echo $R && pytest"),
        script("X=1 pytest"),
        script('echo "$(echo a | pytest)"'),
        script("echo $(echo a | pytest)"),
        script("[[ -n $(pytest) ]]"),
        script('"$HOME/test.sh"'),
        "- {shell: python, run: \"import pytest; pytest.main(['${{ needs.a.result }}'])\"}",
    ],
)
def test_a_job_that_does_work_of_its_own_is_no_summary(steps):
    assert not gate(steps).summary


@pytest.mark.parametrize(
    ("step", "waits"),
    [
        ("{uses: upsidr/merge-gatekeeper@v1}", True),
        ("{uses: upsidr/merge-gatekeeper@v1, with: {ignored: 'CI,CI / linux'}}", False),
        ("{uses: lewagon/wait-on-check-action@v1}", True),
        ("{uses: lewagon/wait-on-check-action@v1, with: {check-name: build}}", False),
        ("{run: gh pr checks 1 --watch}", True),
        ("{run: 'until gh api commits/x/check-runs; do sleep 9; done'}", True),
        ("{run: 'until gh api commits/x/check-runs?check_name=a; do sleep 9; done'}", False),
        ("{run: sleep 9}", False),
    ],
)
def test_jobs_that_wait_for_all_checks(step, waits):
    assert gate(f"- {step}").waits_for_checks is waits


def test_a_file_that_github_would_refuse_is_an_error():
    with pytest.raises(InputError, match=r"ci\.yml:3: In `a`"):
        graph("a: {runs-on: x, if: 'a b'}")


@pytest.mark.skipif(not FIELD.is_dir(), reason="needs ../shared")
def test_every_job_of_real_repositories_is_found():
    count = 0
    github = {"event_name": "pull_request"}
    for root in FIELD.glob("*/*"):
        files = {str(p.relative_to(root)): p for p in root.glob(".github/workflows/*.y*ml")}
        workflows = {name: parse_workflow(path.read_bytes(), name) for name, path in files.items()}
        for each in workflows.values():
            if each.call_inputs is not None:
                continue
            given = {"github": github, "inputs": {}, "load": workflows.get}
            try:
                jobs = expand(each, **given, determinator=lambda _: "lf.").jobs
            except InputError:
                continue
            found = job_graph(each, **given)
            for job in jobs:
                node = found.find(job.name)
                assert node, job.name
                assert re.sub(r"\[\d+\]", "", job.key) in {node.key, *node.other_keys}
                count += 1
    assert count > 500
