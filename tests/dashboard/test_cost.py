"""Minutes and money, against the simulator's own records of what held a runner."""

import math
from collections import Counter

import pytest

from shunter.fleet.cost import Bill, Spend, charges, price_of
from shunter.fleet.spending import spending_of
from shunter.results.facts import Job
from tests.dashboard.reader import data, part, rows, source, words
from tests.scenarios import project
from tests.scenarios.project import HOUR, MINUTE

PRICES = {"lf.linux.large": 0.01, "linux.large": 0.02, "ubuntu-latest": 0.006}
RUNNERS = (
    project.RUNNERS
    + "  failover: {queued_over: 20m}\n  prices: {'LF.linux.*': 0.01, '*linux.large': 0.02}\n"
)
NATIVE = {
    "lint.yml": project.native(
        "Lint", project.job("ruff", "ubuntu-latest"), "{pull_request: , push: {branches: [main]}}"
    ),
    "nightly.yml": project.native("Nightly", project.job("soak"), "workflow_dispatch"),
}


def minutes(jobs):
    ran = (job for job in jobs if job.started_at is not None and not job.carried_over)
    return sum(math.ceil((int(job.completed_at) - int(job.started_at)) / 60) for job in ran)


def by(jobs, name_of):
    names = {name_of(job) for job in jobs}
    return +Counter({name: minutes(j for j in jobs if name_of(j) == name) for name in names})


@pytest.mark.parametrize("trouble", ["none", "no copies", "repeated events", "lost events"])
async def test_each_job_counts_once_after_reruns_cancels_and_failover(rig, trouble):
    faults = rig.github.faults
    faults.partial_rerun_lists_all_jobs = trouble != "no copies"
    if trouble == "repeated events":
        faults.repeat_webhooks("workflow_*")
    elif trouble == "lost events":
        faults.drop_webhooks("workflow_job.completed")
    repo = await project.create(rig, runners=RUNNERS, workflows=NATIVE)
    repo.set_duration("*", 7 * MINUTE + 1)
    repo.fail_jobs("win-build", branch="shunter/pr-1", attempt=1)
    rig.github.runners.starve("lf.windows.*")
    retried, pushed = repo.open_pull_request(author="tom"), repo.open_pull_request(author="tom")
    moved = repo.open_pull_request(author="mira")
    repo.commit()
    repo.run_workflow("nightly.yml")
    await rig.advance(3 * MINUTE)
    pushed.push()
    await rig.advance(HOUR)
    await project.say(rig, retried, "/ci retry")
    await rig.restart()
    await rig.advance(HOUR)
    assert {each.verdicts["CI"] for each in (retried, pushed, moved)} == {"success"}

    jobs = [job for run in repo.runs for job in run.all_jobs if job.labels]
    cost = (await data(rig, "cost"))["cost"]
    total, by_label = cost["total"], by(jobs, lambda job: job.labels[0])
    assert total["minutes"] == minutes(jobs) == sum(d["minutes"] for d in cost["days"].values())
    assert total["dollars"] == pytest.approx(sum(by_label[n] * PRICES[n] for n in PRICES))
    assert total["unpriced_minutes"] == by_label["windows.large"]
    assert total["cancelled_minutes"] == minutes(j for j in jobs if j.conclusion == "cancelled") > 0
    on_lf = minutes(job for job in jobs if job.labels[0].startswith("lf."))
    assert total["retried_minutes"] == on_lf + 8
    shown = {key: {n: s["minutes"] for n, s in each.items()} for key, each in cost["by"].items()}
    assert shown["label"] == by_label
    assert shown["workflow"] == by(jobs, lambda job: job.run.workflow)
    assert shown["fleet"] == {"lf.": on_lf, "": minutes(jobs) - on_lf}
    assert shown["platform"]["windows"] == by_label["windows.large"]
    of_moved = minutes(job for run in moved.runs for job in run.all_jobs)
    assert (shown["change"]["#3"], shown["change"]["trunk"]) == (of_moved, 8)
    assert sum(shown["change"].values()) == minutes(jobs)

    line = f"{of_moved} runner-minutes, $0.77 plus 8 min with no price; {on_lf} min went to"
    assert line in moved.check("CI").summary and line in part(await source(rig, "pull/3"), "sums")
    page = await source(rig, "cost")
    assert "minutes ran with no price, on windows.large" in words(page)
    assert any(row.startswith("windows cost no price") for row in rows(page, "platform"))


async def test_a_run_over_midnight_is_split_by_when_its_jobs_ended(rig):
    repo = await project.create(rig)
    repo.set_duration("*", 30 * MINUTE)
    await rig.advance(24 * HOUR - rig.clock.now() % (24 * HOUR) - 45 * MINUTE)
    await project.finished(rig, repo)
    for wait, span, expected in ((0, "7d", [60, 60]), (0, "1d", [60]), (24, "1d", [])):
        await rig.advance(wait * HOUR)
        days = (await data(rig, f"cost?span={span}"))["cost"]["days"]
        assert [day["minutes"] for day in days.values()] == expected


async def test_a_run_that_follows_a_pull_requests_is_billed_to_it(rig):
    on = "{workflow_run: {workflows: [Lint], types: [completed]}}"
    title = "run-name: Tests of ${{ github.event.workflow_run.head_sha }}\n"
    follower = title + project.native("Tests", project.job("test"), on)
    repo = await project.watch(rig, project.LINT | {"tests.yml": follower})
    repo.set_duration("*", 5 * MINUTE)
    began = rig.clock.now()
    repo.open_pull_request()
    await rig.advance(20 * MINUTE)
    page = await data(rig, "cost")
    assert {name: each["minutes"] for name, each in page["cost"]["by"]["change"].items()} == {
        "#1": 10
    }
    assert page["counted_since"] == pytest.approx(began + 5 * MINUTE, abs=MINUTE)


@pytest.mark.parametrize(
    ("labels", "price"),
    [
        (["Ubuntu-24.04"], 0.006),
        (["ubuntu-24.04-arm"], 0.005),
        (["windows-2022"], 0.010),
        (["macos-15"], 0.062),
        (["ubuntu-slim"], 0),
        (["macos-15-xlarge"], None),
        (["ubuntu-latest-16-cores"], None),
        (["ubuntu-latest", "self-hosted"], None),
        (["self-hosted", "h100"], 1.5),
    ],
)
def test_only_standard_runners_have_a_built_in_price(labels, price):
    assert price_of(labels, "Default", {"h1*": 1.5, "ubuntu-slim": 0, "h100": 9}) == price


def test_days_add_up_and_what_is_not_shown_is_one_row():
    days = {0: Bill(), 86400: Bill()}
    for bill in days.values():
        for number in range(1, 31):
            bill.charge(Spend(1, number, number / 2), {"change": f"#{number}"})
    shown = spending_of(days).by["change"]
    assert list(shown) == [*(f"#{number}" for number in range(30, 5, -1)), "(others)"]
    assert (shown["#30"], shown["(others)"]) == (Spend(2, 60, 30.0), Spend(10, 30, 15.0))


def test_a_runner_group_can_have_a_price():
    assert price_of([], "Builders", {"group=builders": 0.1}) == 0.1


def test_namesakes_count_each_and_a_job_without_a_runner_does_not():
    times = {"run_id": 1, "name": "a", "status": "completed", "started_at": 1, "completed_at": 62}
    jobs = [Job(id=id, had_runner=id != 3, attempt=1 + id // 4, **times) for id in range(1, 6)]
    assert [(job.id, spend.minutes) for job, spend in charges(jobs, {})] == [(1, 2), (2, 2)]
