import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter import App
from shunter.config import Triggers, WorkflowConfig
from shunter.validate import check_repository, check_rollout, dispatch_obstacle
from shunter.validate.names import BUILT_IN_COMMANDS
from shunter.workflows import parse_workflow
from shunter_handlers import register
from tests.validate.repository import ACTION, BUILD, CONFIG, FILES, PULL, edited

OTHER = ".github/workflows/other.yml"
JOBS = "\njobs: {a: {runs-on: x}}"
GROUP = "${{ inputs.pr-number || github.sha }}"
NUMBER = "${{ github.event.pull_request.number }}"
PUSH = "  push:\n    branches: [main]"

# An edit, then the file, line and words of the one finding that it causes.
ERRORS = [
    ((CONFIG, "runners", "runner"), CONFIG, 6, "Did you mean `runners`?"),
    ((CONFIG, "runners", "  pul.yml:\nrunners"), CONFIG, 6, "Did you mean `pull.yml`?"),
    ((CONFIG, "fast", "fast\n      mod: x"), CONFIG, 6, "Did you mean `mode`?"),
    ((CONFIG, "fast", "fast\n    command-inputs: [x]"), CONFIG, 6, "no dispatch input `x`"),
    ((CONFIG, "fast", "slow"), CONFIG, 5, "one of: fast, full"),
    ((CONFIG, "mode: fast", ""), PULL, 11, "nothing supplies it"),
    ((CONFIG, "runners", "  _build.yml:\nrunners"), BUILD, 1, "no `workflow_dispatch`"),
    ((PULL, "shunter-run: {", "shunter_run: {"), PULL, 6, "does not declare the input"),
    ((PULL, "${{ inputs.shunter-run }}", "inputs.shunter-run"), PULL, 2, "does not show"),
    ((PULL, "inputs.shunter-run", "github.ref || inputs.shunter-run"), PULL, 2, "does not show"),
    ((PULL, "label-type: {", "label-type: {default: lf., "), PULL, 9, "empty prefix"),
    ((PULL, "pr-number: {type: string", "pr-number: {type: boolean"), PULL, 10, "sends text"),
    ((PULL, PUSH, "  pull_request:"), PULL, 4, "Shunter start it too"),
    ((PULL, PUSH, "  pull_request_target:"), PULL, 4, "Shunter start it too"),
    ((PULL, GROUP, "${{ github.workflow }}"), PULL, 13, "group `pull-pull`"),
    ((PULL, GROUP, "${{ github.actor }}"), PULL, 13, "share the concurrency group"),
    ((PULL, "always()", "github.event_name == 'pull_request'"), PULL, 19, "always false"),
    ((PULL, "always()", "github.event_name != 'pull_request'"), PULL, 19, "always true"),
    ((PULL, "always()", "${{ !github.event.pull_request }}"), PULL, 19, "is empty"),
    ((PULL, "make test", "${{ a b }}"), PULL, 22, "cannot be read"),
    ((PULL, "_build.yml", "_gone.yml"), PULL, 17, "does not exist"),
    ((PULL, "if: always()", "name: CI"), PULL, 19, "like Shunter's check"),
    ((BUILD, "    steps", "\tsteps"), BUILD, 5, "not tabs"),
    ((OTHER, "", "on:\n  workflow_dispatch:\n    size: {}" + JOBS), OTHER, 3, "`size` stands"),
]
WARNINGS = [
    ((PULL, "always()", "github.event_name == 'workflow_dispatch'"), PULL, 19, "requests out"),
    ((PULL, "always()", "startsWith(github.ref, 'refs/heads/')"), PULL, 19, "requests out"),
    ((PULL, "always()", "${{ !github.base_ref && github.ref_name == 'main' }}"), PULL, 19, "empty"),
    ((CONFIG, "10}", "10%}"), CONFIG, 8, "read as 10"),
    ((CONFIG, "lf: lf", "lf: LF"), CONFIG, 10, "Did you mean `lf`?"),
    ((CONFIG, "runners", "commands: {roles: {overide: admin}}\nrunners"), CONFIG, 6, "`override`?"),
    ((CONFIG, "runners", "watch: {ignore: pull}\nrunners"), CONFIG, 6, "`pull.yml`?"),
    ((CONFIG, "fast", "fast\n      label-type: 3.10"), CONFIG, 6, "sent as `3.1`"),
    ((PULL, "label-type: {", "label-type: {required: true, "), PULL, 9, "may refuse"),
    ((PULL, "      label-type: {type: string}", ""), PULL, 20, "does not declare it"),
    ((PULL, "make test", f"make test {NUMBER}"), PULL, 24, "inputs.pr-number ||"),
    ((PULL, "make test", "jq . $GITHUB_EVENT_PATH"), PULL, 24, "`GITHUB_EVENT_PATH`"),
    ((PULL, "always()", "${{ !github.event.pull_request.draft }}"), PULL, 19, ").draft ||"),
    ((PULL, "always()", "github.repository == 'a/b' || github.head_ref"), PULL, 19, "is empty"),
    ((PULL, "always()", "false && github.head_ref"), PULL, 19, "is empty"),
    ((PULL, "always()", "github.repository_owner == 'a'\n    concurrency: x"), PULL, 18, "`x`"),
    ((BUILD, "- uses", "- if: github.base_ref\n        uses"), BUILD, 6, ").base.ref ||"),
    ((ACTION, "ready", "${{ GitHub['Head_Ref'] }}"), ACTION, 4, "is empty"),
    ((ACTION, "ready", "${{ github.event.inputs.head-sha }}"), ACTION, 4, "pull.yml does not"),
    ((BUILD, "    steps", "    concurrency: gpu\n    steps"), BUILD, 3, "group `gpu`"),
    ((PULL, "  build:", "  CI:"), PULL, 16, "`CI / linux`"),
    ((PULL, "[main]", "['**']"), PULL, 4, "'!shunter/**'"),
    ((OTHER, "", "on: push" + JOBS), OTHER, 1, "`branches-ignore`"),
    ((OTHER, "", "on: [delete]" + JOBS), OTHER, 1, "`delete` fires"),
    ((OTHER, "", "on: {workflow_dispatch: {inputs: {shunter-run: }}}" + JOBS), OTHER, 1, "List"),
    ((".github/shunter.yaml", "", "{}"), ".github/shunter.yaml", None, "reads only"),
]
HARMLESS = [
    (PULL, "make test", "${{ inputs.pr-number || github.event.pull_request.number }}"),
    (PULL, "make test", "${{ inputs.mode || github.head_ref }}"),
    (PULL, "make test", "echo github.event.pull_request.number"),
    (PULL, "always()", "github.event_name == 'pull_request' || github.event.inputs.shunter-run"),
    (PULL, "inputs.shunter-run", "format('CI {0}', github.event.inputs.shunter-run)"),
    (PULL, "label-type: {", "label-type: {default: '', "),
    (PULL, GROUP, "${{ github.ref }}"),
    (PULL, GROUP, "${{ vars.GROUP }}-${{ github.run_id }}"),
    (PULL, PUSH, "  pull_request: {types: [closed]}"),
    (PULL, PUSH, "  push: {tags: ['**']}"),
    (PULL, "[main]", "['**', '!shunter/**']"),
    (PULL, "if: always()", "name: CI\n    strategy: {matrix: {a: [1]}}"),
    (OTHER, "", f"on: pull_request\nconcurrency: x\nenv: {{A: '{NUMBER}'}}" + JOBS),
    (".github/workflows/notes/old.yml", "", "not: [yaml"),
]


def test_a_sound_repository_has_no_findings():
    assert check_repository(edited()) == []


@pytest.mark.parametrize(
    ("severity", "edit", "file", "line", "words"),
    [("error", *case) for case in ERRORS] + [("warning", *case) for case in WARNINGS],
)
def test_a_fault_is_found_once_with_its_place_and_a_remedy(severity, edit, file, line, words):
    (problem,) = check_repository(edited(edit))
    assert (problem.severity, problem.file, problem.line) == (severity, file, line)
    assert words in str(problem)
    assert problem.remedy


@pytest.mark.parametrize("edit", HARMLESS)
def test_no_false_alarm(edit):
    assert check_repository(edited(edit)) == []


def test_a_group_that_only_the_pull_request_event_kept_apart():
    problems = check_repository(edited((PULL, GROUP, NUMBER)))
    assert {(problem.severity, problem.line) for problem in problems} == {
        ("error", 13),
        ("warning", 13),
    }


@pytest.mark.parametrize(
    ("on", "trigger", "severity"),
    [
        ("merge_group", "merge_group:", "error"),
        ("{label: x}", "pull_request:", "warning"),
        ("{label: ciflow/pull}", "push: {tags: [ciflow/pull/*]}", "warning"),
    ],
)
def test_other_ways_to_run_twice(on, trigger, severity):
    (problem,) = check_repository(
        edited((CONFIG, "pull_request", on), (PULL, PUSH, f"  {trigger}"))
    )
    assert (problem.severity, problem.line) == (severity, 4)


@pytest.mark.parametrize(("label", "findings"), [("ciflow/pull", 0), ("run-it", 1)])
def test_a_workflow_that_a_tag_used_to_start_has_no_event_to_lose(label, findings):
    files = edited((CONFIG, "pull_request", f"{{label: {label}}}"), (PULL, "make test", NUMBER))
    assert len(check_repository(files)) == findings


def test_a_default_also_hides_a_mapped_prefix():
    mapped = (CONFIG, "fast", "fast\n      prefix: ${{ ci.label-type }}")
    declared = (PULL, "      mode:", "      prefix: {default: lf.}\n      mode:")
    (problem,) = check_repository(edited(mapped, declared))
    assert "`prefix` has a default" in problem.cause


def test_without_a_config_only_what_concerns_watching_is_checked():
    files = {OTHER: b"on: [push, create]\njobs: {CI: {runs-on: x}}"}
    assert [problem.cause[:19] for problem in check_repository(files)] == ["A job is named `CI`"]


def test_a_misnamed_config_is_an_error():
    (problem,) = check_repository({".github/Shunter.yaml": b""})
    assert (problem.severity, problem.remedy) == ("error", "Rename this file.")


def test_files_saved_on_windows_give_the_same_findings():
    files = edited((PULL, "make test", NUMBER))
    saved = {
        path: text.decode().replace("\n", "\r\n").encode("utf-16") for path, text in files.items()
    }
    assert check_repository(saved) == check_repository(files) != []


def test_inputs_directly_under_the_trigger_are_the_first_obstacle():
    text = "on:\n  workflow_dispatch:\n    shunter-run: {type: string}" + JOBS
    problem = dispatch_obstacle(parse_workflow(text, PULL), WorkflowConfig())
    assert (problem.place, problem.remedy) == (f"{PULL}:3", "Move it under `inputs:`.")
    assert "`shunter-run`" in problem.cause


def test_a_command_can_supply_a_required_input_only_if_nothing_else_starts_the_workflow():
    workflow = parse_workflow(FILES[PULL], PULL)
    assert dispatch_obstacle(workflow, WorkflowConfig(command_inputs=("mode",))) is None
    labelled = WorkflowConfig(on=Triggers(label=("x",)), command_inputs=("mode",))
    assert dispatch_obstacle(workflow, labelled).line == 11


def test_a_rollout_is_an_error_only_when_it_is_unreadable():
    untidy = check_rollout("experiments: {lf: {rollout_perc: 5%}}\n---", "r.md")
    broken = check_rollout("experiments: [lf\n---", "r.md")
    assert [(p.place, p.severity) for p in untidy + broken] == [
        ("r.md:1", "warning"),
        ("r.md:1", "error"),
    ]


VALUES = ["", "1", "[]", "[[a]]", "{}", "{a: }", "true", "${{", "${{ a }}", "${{ fromJSON('x') }}"]


@settings(max_examples=300)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 23), st.sampled_from(VALUES), st.booleans())
def test_any_spoiled_line_gives_findings_and_no_crash(path, index, value, cut):
    lines = FILES[path].splitlines()
    index %= len(lines)
    lines[index] = f"{lines[index].partition(':')[0]}: {value}"
    text = "\n".join(lines[: index + 1] if cut else lines)
    for problem in check_repository(edited() | {path: text.encode()}):
        assert problem.file in FILES
        assert problem.cause and problem.remedy


def test_typos_are_judged_by_the_commands_that_exist():
    app = App()
    register(app)
    assert set(BUILT_IN_COMMANDS) == set(app.commands)


def test_the_self_repository_prefix_is_followed():
    files = edited((PULL, "./", "$/"), (BUILD, "./", "$/"), (ACTION, "ready", NUMBER))
    assert [(problem.file, problem.line) for problem in check_repository(files)] == [(ACTION, 4)]


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (", ".join(f"{axis}: {list(range(16))}" for axis in "abcdefgh"), "more than 256"),
        ("a: [1], exclude: [{a: 1}]", "is empty"),
        ("a: '${{ fromJSON(vars.A) }}'", None),
        ("a: ['${{ vars.A }}'], include: ['${{ fromJSON(vars.B) }}']", None),
    ],
)
def test_a_matrix_that_github_refuses_is_an_error_in_any_workflow(matrix, words):
    text = f"on: pull_request\njobs:\n  a: {{runs-on: x, strategy: {{matrix: {{{matrix}}}}}}}"
    found = [
        (p.severity, p.line, words in p.cause) for p in check_repository(edited((OTHER, "", text)))
    ]
    assert found == ([("error", 3, True)] if words else [])


def test_a_shared_group_whose_runs_wait_their_turn_is_fine():
    assert not check_repository(
        edited((PULL, GROUP, "all"), (PULL, "cancel-in-progress: true", "queue: max"))
    )


def test_new_syntax_is_read():
    parallel = f"- parallel: [{{run: 'echo {NUMBER}'}}]\n      - wait-all:\n      - run: |"
    files = edited((PULL, "- run: |", parallel), (PULL, "jobs:", "cache-mode: read\njobs:"))
    assert [(p.line, "is empty" in p.cause) for p in check_repository(files)] == [(23, True)]
