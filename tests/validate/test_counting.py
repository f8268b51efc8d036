import pytest

from shunter.config import CONFIG_PATH, parse_config
from shunter.validate import check_repository, what_counts

JOBS = "\njobs: {a: {runs-on: x}}"
AFTER = "on: {workflow_run: {workflows: [lint]}}" + JOBS
GATE = "\njobs:\n  gate: {runs-on: x, steps: [{uses: upsidr/merge-gatekeeper@v1}]}"


def files(config="", **workflows):
    found = {f".github/workflows/{name}.yml": text for name, text in workflows.items()}
    return {path: text.encode() for path, text in (found | {CONFIG_PATH: config}).items()}


def findings(*args, **workflows):
    return [f"{each.severity} {each}" for each in check_repository(files(*args, **workflows))]


@pytest.mark.parametrize(
    ("on", "config", "counts", "suggested"),
    [
        ("[pull_request, pull_request_target]", "", "yes", False),
        ("workflow_dispatch", "workflows: {a.yml: {on: pull_request}}", "yes", False),
        ("pull_request", "watch: {ignore: 'a.*'}", "no", False),
        ("push", "", "if pushed", False),
        ("{push: {tags: ['ciflow/a/*']}}", "", "if pushed", False),
        ("{push: {branches: [main]}, schedule: []}", "", None, False),
        ("{push: {branches: ['pull-request/[0-9]+']}}", "", "no", True),
        ("pull_request_target", "", "no", True),
        ("{pull_request_target: {types: [closed]}}", "", "no", False),
        ("workflow_run", "", "no", True),
        ("workflow_run", "require: a.yml", "yes", False),
    ],
)
def test_what_counts(on, config, counts, suggested):
    counting = what_counts(files(config, a=f"on: {on}{JOBS}"))
    assert [each.counts for each in counting.workflows] == ([counts] if counts else [])
    assert counting.require == ("require: [a.yml]" if suggested else None)
    assert "keep them required" in counting.lines()[-1]


def test_the_suggested_line_is_a_config_that_keeps_what_is_required():
    workflows = dict.fromkeys(["old", "a, b"], "on: pull_request_target" + JOBS)
    line = what_counts(files("require: old.yml", **workflows)).require
    assert parse_config(line).require == ("old.yml", "a, b.yml")
    assert what_counts(files(line, **workflows)).require is None


def test_a_required_name_must_exist_and_be_able_to_start():
    (found,) = findings("\nrequire: [tset.yml]", test="on: push" + JOBS)
    assert found.startswith(f"error {CONFIG_PATH}:2: `tset.yml` is not in")
    assert found.endswith("Did you mean `test.yml`?")
    (found,) = findings("require: a.yml", a="on: workflow_call" + JOBS)
    assert "No pull request or push starts `a.yml`" in found
    (found,) = findings("require: a.yml\nwatch: {ignore: '*'}", a="on: push" + JOBS)
    assert "`watch.ignore` matches it too" in found


@pytest.mark.parametrize(
    ("run_name", "fine"),
    [
        ("", False),
        ("run-name: for github.event.workflow_run.head_sha\n", False),
        ("run-name: for ${{ github.event.workflow_run.head_branch }}\n", False),
        ("run-name: for ${{ github.event.workflow_run.head_sha || github.sha }}\n", True),
    ],
)
def test_a_required_workflow_run_must_show_the_head(run_name, fine):
    found = findings("require: a.yml", a=run_name + AFTER)
    assert [each.startswith("error") and "head_sha" in each for each in found] == [True][fine:]
    assert not findings(a=run_name + AFTER)


def test_a_job_that_waits_for_all_checks_is_reported_where_ci_waits_for_it():
    (found,) = findings(gate="on: pull_request" + GATE)
    assert found.startswith("warning .github/workflows/gate.yml:3: The job `gate` waits")
    caller = "on: pull_request\njobs: {a: {uses: ./.github/workflows/gate.yml}}"
    (found,) = findings(gate="on: workflow_call" + GATE, caller=caller)
    assert "add `caller.yml` to `watch.ignore`" in found
    assert not findings("watch: {ignore: gate.yml}", gate="on: pull_request" + GATE)
    assert not findings(gate="on: pull_request_target" + GATE)
