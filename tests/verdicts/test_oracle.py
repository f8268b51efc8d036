"""The oracle can fail: a bot that is sabotaged is caught, and the finding is cut down."""

import ast
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.verdicts import oracle
from benchmarks.verdicts.__main__ import main
from benchmarks.verdicts.case import Act, Case, Job, Workflow
from benchmarks.verdicts.findings import Kind
from benchmarks.verdicts.play import play
from benchmarks.verdicts.reproduction import describe, shrink
from shunter.ci.rules import stages
from shunter.ci.state import StageWait
from shunter.github.repo import RepoAPI
from tests.chaos.sabotage import rewrite_checks


def case_of(*jobs, dispatched=True, **keys):
    return Case(workflows=(Workflow(file="a.yml", jobs=jobs, dispatched=dispatched),), **keys)


SOUND = case_of(Job(name="unit-a"))
WATCHED = case_of(Job(name="unit-a"), dispatched=False)
BROKEN = case_of(Job(name="unit-a", fails="always"))
STAGED = Case(
    workflows=(
        Workflow(file="a.yml", jobs=(Job(name="unit-a"),)),
        Workflow(file="b.yml", jobs=(Job(name="unit-b"),), dispatched=True, after=("a.yml",)),
    )
)


def concluding(before, after):
    def change(body):
        wrong = {"status": "completed", "conclusion": after}
        return body | wrong if body.get("conclusion") == before else body

    return lambda patch: rewrite_checks(patch, change)


def dispatches_go_nowhere(patch):
    async def nothing(*arguments, **named):
        return None

    patch(RepoAPI, "dispatch", nothing)


def stages_do_not_wait(patch):
    patch(stages, "stage_wait", lambda *arguments: None)


def stages_wait_for_ever(patch):
    patch(stages, "stage_wait", lambda *arguments: StageWait(("a.yml",)))


def dispatches_are_doubled(patch):
    dispatch = RepoAPI.dispatch

    async def twice(*arguments):
        await dispatch(*arguments)
        return await dispatch(*arguments)

    patch(RepoAPI, "dispatch", twice)


def checks_say_nothing(patch):
    rewrite_checks(patch, lambda body: body | {"output": {"title": "Done", "summary": "Done."}})


CASES = [
    (BROKEN, concluding("failure", "success"), Kind.UNEARNED, "unit-a has failed"),
    (SOUND, concluding(None, "success"), Kind.UNEARNED, "unit-a should run"),
    (SOUND, concluding("success", "failure"), Kind.NEEDLESS, "should pass"),
    (SOUND, dispatches_go_nowhere, Kind.NEEDLESS, "a.yml is not run"),
    (WATCHED, concluding(None, "failure"), Kind.EARLY, "became failure"),
    (STAGED, stages_do_not_wait, Kind.STAGE, "b.yml started before a.yml had passed"),
    (STAGED, dispatches_are_doubled, Kind.STAGE, "b.yml started 2 times"),
    (STAGED, stages_wait_for_ever, Kind.NEEDLESS, "b.yml is not run"),
    (BROKEN, checks_say_nothing, Kind.UNEXPLAINED, "unit-a has failed"),
]


@pytest.mark.parametrize(("case", "sabotage", "kind", "words"), CASES)
async def test_a_sabotage_is_caught(monkeypatch, case, sabotage, kind, words):
    assert (await play(case)).findings == []
    sabotage(monkeypatch.setattr)
    finding = (await play(case)).findings[0]
    assert (finding.kind, words in finding.text) == (kind, True), finding


async def test_a_finding_is_cut_down_to_what_causes_it(monkeypatch):
    concluding("failure", "success")(monkeypatch.setattr)
    jobs = (Job(name="build-a"), Job(name="unit-a", needs=("build-a",), fails="always"))
    case = case_of(*jobs, acts=(Act(None, "reword title"),), labels=("bug",))
    small, outcome = await shrink(case, await play(case))
    assert small == case_of(Job(name="unit-a", fails="always"), dispatched=False)
    assert "^^^ Unearned pass" in describe(small, outcome)


def test_the_command_prints_each_finding_and_exits_1(monkeypatch):
    concluding(None, "success")(monkeypatch.setattr)
    result = CliRunner().invoke(main, ["--pulls", "2", "--shrink", "0"])
    assert result.exit_code == 1
    assert "## Seed 2. Unearned pass" in result.output
    assert ".github/workflows/a.yml:" in result.output


def test_the_oracle_uses_nothing_of_the_bot():
    folder = Path(oracle.__file__).parent
    nodes = [
        node
        for name in ("oracle.py", "case.py")
        for node in ast.walk(ast.parse((folder / name).read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    names = [f"{getattr(node, 'module', '')}.{each.name}" for node in nodes for each in node.names]
    assert all("shunter.simulator" in name for name in names if "shunter" in name)
