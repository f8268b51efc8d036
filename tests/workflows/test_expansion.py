from collections import Counter
from functools import cache
from textwrap import dedent, indent

import pytest

from shunter.problems import InputError
from shunter.workflows import Concurrency, Step, expand, parse_workflow


def workflow(jobs, on="push", path="top.yml", head=""):
    return parse_workflow(f"on: {on}\n{head}\njobs:\n{indent(dedent(jobs), '  ')}", path)


def run(top, *callees, failing=(), **options):
    return expand(
        top,
        load={callee.path: callee for callee in callees}.get,
        result_of=lambda job: "failure" if job.name in failing else "success",
        **{"github": {"event_name": "push"}, "inputs": {}, **options},
    )


def ran(expansion):
    return [job.name for job in expansion.jobs if not job.skipped]


CHAIN = """
    build: {runs-on: x, if: github.event_name == 'push'}
    test: {runs-on: x, needs: build}
    report: {runs-on: x, needs: test, if: always()}
    after: {runs-on: x, needs: report}
    alarm: {runs-on: x, needs: report, if: failure()}
"""


def test_status_functions_look_at_every_ancestor():
    assert ran(run(workflow(CHAIN))) == ["build", "test", "report", "after"]
    assert ran(run(workflow(CHAIN), failing=["build"])) == ["build", "report", "alarm"]
    assert ran(run(workflow(CHAIN), github={"event_name": "schedule"})) == ["report"]
    assert ran(run(workflow(CHAIN), cancelled=True)) == ["report"]


def test_continue_on_error_lets_dependants_run():
    top = workflow("a: {runs-on: x, continue-on-error: true}\nb: {runs-on: x, needs: a}")
    assert ran(run(top, failing=["a"])) == ["a", "b"]


def test_matrix_jobs():
    top = workflow("""
        plain:
          strategy: {fail-fast: false, matrix: {os: [linux], n: [1, 2], include: [{extra: e}]}}
          runs-on: [self-hosted, "${{ matrix.os }}.${{ matrix.extra }}"]
        named:
          name: on ${{ matrix.os }}
          needs: plain
          strategy: {max-parallel: 2, matrix: {os: [mac]}}
          runs-on: {group: big, labels: x}
        skipped:
          name: on ${{ matrix.os }}
          if: false
          strategy: {matrix: {os: [a, b]}}
          runs-on: x
    """)
    jobs = {job.name: job for job in run(top).jobs}
    assert set(jobs) == {"plain (linux, 1)", "plain (linux, 2)", "on mac", "on ${{ matrix.os }}"}
    plain, named = jobs["plain (linux, 2)"], jobs["on mac"]
    assert (plain.runner, plain.fail_fast) == (("self-hosted", "linux.e"), False)
    assert (named.needs, named.fail_fast, named.max_parallel) == (("plain[0]", "plain[1]"), True, 2)
    assert (named.runner, named.runner_group) == (("x",), "big")


def test_a_long_name_is_cut():
    assert ran(run(workflow(f"a: {{runs-on: x, name: {'n' * 101}}}"))) == ["n" * 97 + "..."]


def test_an_empty_matrix_fails_its_job():
    top = workflow("a: {runs-on: x, strategy: {matrix: {include: []}}}\nb: {runs-on: x, needs: a}")
    first, second = run(top).jobs
    assert "is empty" in first.error.cause
    assert second.skipped


BUILD = workflow(
    """
    build:
      runs-on: ${{ inputs.prefix }}linux
      outputs:
        shards: ${{ steps.filter.outputs.shards }}
        other: ${{ steps.filter.outputs.x }}
      steps:
        - {id: filter, uses: ./filter, with: {shards: "${{ inputs.shards }}"}}
        - {name: Debug, if: inputs.debug, run: x}
        - {if: steps.filter.outputs.x, run: "make\\nmore"}
    """,
    path="build.yml",
    on="""
  workflow_call:
    inputs: {prefix: {type: string}, shards: {type: string, required: true}, debug: {type: boolean}}
    outputs:
      shards: {value: "${{ jobs.build.outputs.shards }}"}
      other: {value: "${{ jobs.build.outputs.other }}"}""",
)


def test_inputs_and_outputs_pass_through_reusable_workflows():
    top = workflow("""
        pick:
          uses: org/repo/.github/workflows/_runner-determinator.yml@main
          with: {check_experiments: gpu}
        linux:
          needs: pick
          uses: ./build.yml
          with: {prefix: "${{ needs.pick.outputs.label-type }}", shards: "{shard: [1, 2],}"}
        test:
          needs: linux
          strategy: {matrix: "${{ fromJSON(needs.linux.outputs.shards) }}"}
          runs-on: x
    """)
    expansion = run(top, BUILD, determinator=lambda given: given["check_experiments"] + ".")
    assert ran(expansion) == ["pick / runner-determinator", "linux / build", "test (1)", "test (2)"]
    build = expansion.jobs[1]
    assert (build.runner, build.needs, build.path) == (("gpu.linux",), ("pick",), "build.yml")
    assert build.steps == (Step("Run ./filter", True), Step("Debug", False), Step("Run make", None))
    assert expansion.assumptions == ()


def test_what_is_unknown_runs_as_one_job_and_is_listed():
    top = workflow("""
        linux: {uses: ./build.yml, with: {shards: x}}
        remote: {uses: org/repo/.github/workflows/x.yml@v1}
        test:
          needs: [linux, remote]
          if: needs.remote.outputs.go == 'yes'
          strategy: {matrix: "${{ fromJSON(needs.linux.outputs.other) }}"}
          runs-on: lf.${{ matrix.runner }}
    """)
    expansion = run(top, BUILD)
    assert ran(expansion) == ["linux / build", "remote", "test"]
    assert len(expansion.assumptions) == 4


def test_a_dispatch_fills_in_defaults_and_types():
    top = workflow(
        'a: {runs-on: x, if: "!inputs.fast && github.event.inputs.fast", environment: {name: e}}',
        on="{workflow_dispatch: {inputs: {fast: {type: boolean}, who: {default: me}}}}",
        head="run-name: By ${{ inputs.who }}\nconcurrency: ${{ github.workflow }}",
    )
    given = {"fast": "false", "who": ""}
    expansion = run(top, github={"event_name": "workflow_dispatch"}, inputs=given)
    assert (expansion.run_name, expansion.concurrency) == ("By me", Concurrency("top.yml"))
    assert [job.environment for job in expansion.jobs] == ["e"]


def caller_of(*paths, path, extra=""):
    jobs = "\n".join(f"j{n}: {{uses: ./{each}{extra}}}" for n, each in enumerate(paths))
    return workflow(jobs or "a: {runs-on: x}", on="workflow_call", path=path)


def nested(levels, extra=""):
    callers = [caller_of(f"{n + 1}", path=f"{n}", extra=extra) for n in range(levels - 1)]
    return [*callers, caller_of(path=f"{levels - 1}")]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([caller_of("gone", path="a")], "does not exist"),
        ([caller_of("b", path="a"), caller_of("a", path="b")], "a -> b -> a"),
        ([caller_of("build.yml", path="a"), BUILD], "requires the input `shards`"),
        ([caller_of("build.yml", path="a", extra=", if: false, with: {shard: x}"), BUILD], "mean"),
        (nested(11), "10 levels"),
        (nested(4, f", strategy: {{matrix: {{n: {list(range(200))}}}}}"), "10,000 jobs"),
        (
            [caller_of(*range(51), path="a"), *(caller_of(path=str(n)) for n in range(51))],
            "more than 50",
        ),
        ([workflow("a: {runs-on: x, if: 1 ==}")], "ends too early"),
    ],
)
def test_startup_failures(files, words):
    with pytest.raises(InputError, match=words):
        run(*files)


def test_ten_levels_are_allowed():
    assert len(run(*nested(10)).jobs) == 1


def reference(shared, repository, file):
    root = shared / "corpus/converted" / repository
    load = cache(lambda path: parse_workflow((root / path).read_bytes(), path))
    github = {"event_name": "workflow_dispatch", "repository_owner": "pytorch"}
    inputs = {"shunter-run": "x", "label-type": "lf.", "pr-number": "1"}
    return expand(load(f".github/workflows/{file}"), github=github, inputs=inputs, load=load)


def test_the_reference_pipelines(shared):
    pull = reference(shared, "pytorch", "pull.yml")
    shards = [job for job in pull.jobs if job.path.endswith("/_linux-test.yml")]
    assert Counter(job.runner[0].startswith("lf.") for job in shards) == {True: 57, False: 7}
    assert {"win-vs2019-cpu-py3 / build", "linux-focal-rocm6.2-py3.10 / build"} <= set(ran(pull))
    assert len({job.key for job in pull.jobs}) == len(pull.jobs)
    assert len(ran(reference(shared, "pytorch", "docker-builds.yml"))) == 25
    xla = reference(shared, "xla", "build_and_test.yml")
    assert [job.name for job in xla.jobs if job.skipped] == ["Build & publish docs"]
