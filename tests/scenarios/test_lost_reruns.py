"""A re-run whose webhooks were all lost, while GitHub's lists lag too."""

from collections import Counter

import pytest

from shunter.simulator.api.request import Request
from shunter_handlers import recheck
from tests.scenarios.project import (
    HOUR,
    MINUTE,
    create,
    job,
    native,
    say,
    states,
    was_ever_green,
    watch,
)
from tests.scenarios.test_quota import BOTH, leave_quota, of_a_rerun

ON_LABELS = "{pull_request: {types: [opened, synchronize, labeled]}}"
SKIPS_ON_LABELS = job("test", if_="github.event.action != 'labeled'") + job("other")


@pytest.fixture
def frozen(monkeypatch):
    """The fields that lists by commit keep showing, by run. GitHub is not known to do that."""
    fields, page = {}, Request.page

    def outdated(self, items, render, **options):
        if options.get("key") != "workflow_runs" or "head_sha" not in self.query:
            return page(self, items, render, **options)
        return page(self, items, lambda run: render(run) | fields.get(run.id, {}), **options)

    monkeypatch.setattr(Request, "page", outdated)
    return fields


async def fail_behind_the_list(rig, frozen, remaining, status):
    """One workflow passes and then fails in a re-run. The other passes later."""
    repo = await create(rig, plan=BOTH)
    leave_quota(rig, repo, remaining, hours=1)
    repo.set_duration("*", 5)
    repo.set_duration("macos-build", 20 * MINUTE)
    rig.github.faults.drop_webhooks(of_a_rerun)
    pull = repo.open_pull_request()
    await rig.advance(10 * MINUTE)
    run = pull.runs[states(pull).index("success")]
    conclusion = "success" if status == "completed" else None
    frozen[run.id] = {"run_attempt": 1, "status": status, "conclusion": conclusion}
    repo.fail_jobs("win-build")
    repo.rerun(run)
    await rig.advance(15 * MINUTE)
    assert run.state == "failure"
    return pull


@pytest.mark.parametrize(
    ("remaining", "status"), [(5000, "completed"), (5000, "in_progress"), (500, "in_progress")]
)
async def test_an_outdated_entry_of_a_list_does_not_turn_ci_green(rig, frozen, remaining, status):
    pull = await fail_behind_the_list(rig, frozen, remaining, status)
    assert pull.check().conclusion == "failure" and not was_ever_green(pull)


async def test_ci_status_believes_no_list_even_with_little_quota(rig, frozen):
    pull = await fail_behind_the_list(rig, frozen, 500, "completed")
    await say(rig, pull, "/ci status")
    assert pull.check().conclusion == "failure"


async def beside_a_slow_workflow(rig, jobs, remaining=5000):
    files = {"tests.yml": native("Tests", jobs, ON_LABELS), "slow.yml": native("Slow", job("slow"))}
    repo = await watch(rig, files)
    leave_quota(rig, repo, remaining, hours=1)
    rig.github.faults.filtered_run_list_lag = 48 * HOUR
    rig.github.faults.drop_webhooks(of_a_rerun)
    repo.set_duration("*", MINUTE)
    repo.set_duration("slow", 20 * MINUTE)
    return repo


def first_tests(pull):
    return min((run for run in pull.runs if "tests.yml" in run.workflow), key=lambda run: run.id)


async def assert_a_failing_rerun_blocks(rig, repo, pull, run):
    repo.fail_jobs("test")
    repo.rerun(run)
    await rig.advance(HOUR)
    assert run.state == "failure"
    assert pull.check().conclusion == "failure" and not was_ever_green(pull)


@pytest.mark.parametrize("remaining", [5000, 500])
async def test_a_rerun_counts_if_its_run_passed_a_job_that_newer_ones_skipped(rig, remaining):
    repo = await beside_a_slow_workflow(rig, SKIPS_ON_LABELS, remaining)
    pull = repo.open_pull_request()
    await rig.advance(5 * MINUTE)
    first = first_tests(pull)
    for label in ("triaged", "docs"):
        pull.label(label)
        await rig.advance(3 * MINUTE)
    await assert_a_failing_rerun_blocks(rig, repo, pull, first)


@pytest.mark.parametrize(
    ("jobs", "cancel", "reads"),
    [(job("test"), True, 2), (SKIPS_ON_LABELS, False, 3), (SKIPS_ON_LABELS, True, 8)],
    ids=["outdone", "repeated", "cancelled"],
)
async def test_many_replaced_runs_cost_few_reads(rig, jobs, cancel, reads):
    repo = await beside_a_slow_workflow(rig, jobs)
    pull = repo.open_pull_request()
    await rig.advance(3 * MINUTE)
    for number in range(12):
        pull.label(f"label-{number}")
        await rig.advance(10)
        if cancel and number < 11:
            repo.cancel_run(max(pull.runs, key=lambda run: run.id))
    await rig.advance(10 * MINUTE)
    rig.github.calls.clear()
    await rig.advance(10 * MINUTE)
    assert pull.check().conclusion == "success"
    assert sum(call.path.split("/")[-2] == "runs" for call in rig.github.calls) == reads


@pytest.mark.parametrize("remaining", [5000, 500])
async def test_a_rerun_counts_though_an_earlier_pass_stood_in_for_its_run(rig, remaining):
    repo = await beside_a_slow_workflow(rig, job("test"), remaining)
    pull = repo.open_pull_request()
    await rig.advance(5 * MINUTE)
    pull.label("triaged")
    await rig.advance(20)
    second = max(pull.runs, key=lambda run: run.id)
    repo.cancel_run(second)
    await rig.advance(5 * MINUTE)
    await assert_a_failing_rerun_blocks(rig, repo, pull, second)


@pytest.mark.parametrize("remaining", [5000, 500])
async def test_a_rerun_counts_though_another_pull_request_of_the_branch_passed(rig, remaining):
    repo = await beside_a_slow_workflow(rig, job("test"), remaining)
    repo.create_branch("release")
    pull = repo.open_pull_request()
    await rig.advance(20)
    first = first_tests(pull)
    repo.open_pull_request(base="release", branch=pull.branch, head=pull.head)
    repo.cancel_run(first)
    await rig.advance(5 * MINUTE)
    await assert_a_failing_rerun_blocks(rig, repo, pull, first)


@pytest.mark.parametrize("remaining", [5000, 500])
async def test_a_rerun_counts_once_the_run_that_replaced_it_is_deleted(rig, remaining):
    repo = await beside_a_slow_workflow(rig, job("test"), remaining)
    pull = repo.open_pull_request()
    await rig.advance(3 * MINUTE)
    first = first_tests(pull)
    pull.label("triaged")
    await rig.advance(3 * MINUTE)
    del repo._repo.runs[max(run.id for run in pull.runs)]
    await assert_a_failing_rerun_blocks(rig, repo, pull, first)


@pytest.mark.parametrize("remaining", [5000, 500])
async def test_a_rerun_right_after_a_cancel_is_waited_for(rig, remaining):
    repo = await beside_a_slow_workflow(rig, job("test"), remaining)
    repo.set_duration("test", 5 * MINUTE)
    pull = repo.open_pull_request()
    await rig.advance(3 * MINUTE)
    first = first_tests(pull)
    repo.cancel_run(first)
    await rig.advance(20)
    repo.rerun(first)
    await rig.advance(HOUR)
    assert pull.check().conclusion == "success"


async def test_each_repository_gets_the_sweeps_calls_that_its_green_heads_ask_for(rig):
    first, second = [await create(rig, name=f"example/r{n}") for n in range(2)]
    pulls = [repo.open_pull_request() for repo in [first] * 12 + [second] * 8]
    await rig.finish()
    await rig.advance(30 * MINUTE)
    leave_quota(rig, first, 500, hours=12)
    rig.github.calls.clear()
    await rig.advance(HOUR)
    lists = rig.github.calls_to("GET */actions/runs")
    assert Counter(call.path.split("/")[3] for call in lists) == {"r0": 24, "r1": 16}
    assert {call.query["head_sha"] for call in lists} > {pull.head for pull in pulls}


async def test_the_first_sweeps_of_many_repositories_keep_to_the_minutes_limit(rig, monkeypatch):
    monkeypatch.setattr(recheck, "_MOST_REQUESTS", 20)
    repos = [await create(rig, name=f"example/r{n}") for n in range(4)]
    for repo in repos * 10:
        repo.open_pull_request()
    await rig.finish()
    rig.github.calls.clear()
    await rig.advance(30 * MINUTE)
    assert len(rig.github.calls_to("GET */actions/runs")) == 20 + 3 * 2
