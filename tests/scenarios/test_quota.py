"""What is written, and what waits, when GitHub's limits are near."""

from collections import Counter

import pytest

from shunter_handlers import recheck, sweep
from tests.scenarios.project import (
    HOUR,
    MINUTE,
    create,
    dispatchable,
    finished,
    job,
    say,
    sent,
    started,
    states,
    was_ever_green,
)

BOTH = "workflows:\n  pull.yml: {on: pull_request}\n  trunk.yml: {on: pull_request, after: []}\n"


def leave_quota(rig, repo, remaining, hours):
    """Others have used the installation's quota, which is not reset for that long."""
    quota = rig.github.limits.quota(repo.installation.id, rig.clock.now())
    quota.used, quota.reset = quota.limit - remaining, int(rig.clock.now() + hours * HOUR)


def reactions(comment):
    return [each.content for each in comment.reactions]


def refusals(rig):
    return sum(call.status == 403 for call in rig.github.calls)


async def test_with_little_quota_ci_and_red_platforms_are_written_and_the_rest_later(rig):
    repo = await create(rig)
    leave_quota(rig, repo, 500, hours=4)
    repo.fail_jobs("win-build")
    pull = await finished(rig, repo)
    assert pull.verdicts == {"CI": "failure", "CI / windows": "failure"}
    assert "linux" in pull.checks["CI"].summary
    await rig.advance(2 * HOUR)
    assert pull.verdicts["CI / linux"] == "success"


async def test_a_platform_that_waited_for_hours_is_dropped(rig):
    repo = await create(rig)
    leave_quota(rig, repo, 100, hours=6)
    pull = await finished(rig, repo)
    await rig.advance(6 * HOUR)
    assert pull.verdicts == {"CI": "success"}


async def test_no_pass_waits_to_be_taken_back(rig):
    repo = await create(rig)
    pull = await finished(rig, repo)
    assert set(pull.verdicts.values()) == {"success"} and len(pull.verdicts) == 3
    leave_quota(rig, repo, 100, hours=1)
    await say(rig, pull, "/ci run pull.yml")
    await rig.advance(2 * MINUTE)
    assert "success" not in pull.verdicts.values()


async def test_a_reply_waits_for_quota_and_its_dispatch_does_not(rig):
    repo = await create(rig)
    pull = await started(rig, repo)
    leave_quota(rig, repo, 100, hours=1)
    comment = await say(rig, pull, "/ci run trunk.yml")
    await rig.advance(5 * MINUTE)
    assert sent(pull) == ["pull.yml", "trunk.yml"] and "rocket" not in reactions(comment)
    await rig.advance(HOUR)
    assert "rocket" in reactions(comment)


async def test_with_little_quota_the_job_events_of_a_passed_run_stand_in_for_its_list(rig):
    repo = await create(rig)
    leave_quota(rig, repo, 500, hours=6)
    pull = await finished(rig, repo)
    assert pull.check().title == "4 jobs passed on 2 platforms"
    assert not rig.github.calls_to("GET */jobs")
    assert len(rig.github.calls_to("GET */actions/runs/*")) == 1  # the look for a re-run
    await rig.advance(4 * 24 * HOUR)  # longer than the jobs of an unfinished run are kept
    await say(rig, pull, "/ci why")
    assert not rig.github.calls_to("GET */jobs")
    assert pull.check().title == "4 jobs passed on 2 platforms"
    assert {each.conclusion for each in pull.check_writes} == {None, "success"}


@pytest.mark.parametrize("lost", ["workflow_job.*", "workflow_job.completed", None])
async def test_with_little_quota_a_gap_or_a_failure_still_has_the_jobs_listed(rig, lost):
    repo = await create(rig)
    leave_quota(rig, repo, 500, hours=12)
    if lost:
        rig.github.faults.drop_webhooks(lost)
    else:
        repo.fail_jobs("win-build")
    pull = await finished(rig, repo)
    assert pull.check().title == ("4 jobs passed on 2 platforms" if lost else "Failed: windows")
    assert rig.github.calls_to("GET */jobs")


@pytest.mark.parametrize("minutes", [10, 5 * 60])
async def test_with_little_quota_a_skip_that_no_webhook_told_of_does_not_pass(rig, minutes):
    label = "contains(fromJSON(inputs.pull-request).labels.*.name, 'slow')"
    jobs = job("quick") + job("slow", if_=f'"${{{{ {label} }}}}"')
    repo = await create(rig, workflows={"pull.yml": dispatchable("pull", jobs, ["pull-request"])})
    repo.fail_jobs("slow")
    repo.set_duration("*", 30 * MINUTE)
    leave_quota(rig, repo, 500, hours=24)
    rig.github.faults.drop_webhooks(
        lambda webhook: webhook.payload.get("workflow_job", {}).get("name") == "slow"
    )
    pull = repo.open_pull_request()
    await rig.advance(minutes * MINUTE)
    passed_before = was_ever_green(pull)
    assert passed_before == (minutes > 10) and not rig.github.calls_to("GET */jobs")
    pull.label("slow")
    await rig.advance(MINUTE)
    assert pull.check().conclusion != "success"
    await rig.finish()
    assert (pull.check().conclusion, states(pull)[-1]) == ("failure", "failure")
    assert was_ever_green(pull) == passed_before


def of_a_rerun(webhook):
    return webhook.payload.get(webhook.event, {}).get("run_attempt", 1) > 1


@pytest.mark.parametrize(("delay", "after"), [(40, "[]"), (40, "[pull.yml]"), (90, "[]")])
async def test_with_little_quota_a_late_pass_does_not_hide_a_rerun_that_failed(rig, delay, after):
    repo = await create(rig, plan=BOTH.replace("[]", after))
    leave_quota(rig, repo, 2000, hours=1)
    repo.set_duration("*", 5)
    repo.set_duration("macos-build", 10 * MINUTE)
    rig.github.faults.delay_webhooks("workflow_run.completed", delay, times=1)
    rig.github.faults.drop_webhooks(of_a_rerun)
    pull = repo.open_pull_request()
    while "success" not in states(pull):
        await rig.advance(2)
    repo.fail_jobs("win-build")
    repo.rerun(pull.runs[states(pull).index("success")])
    await rig.advance(2 * HOUR)
    assert pull.check().conclusion == "failure" and not was_ever_green(pull)
    assert ("trunk.yml" in sent(pull)) == (after == "[]")
    assert pull.verdicts["CI / windows"] == "failure"


@pytest.mark.parametrize("lag", [0, 48 * HOUR])
@pytest.mark.parametrize("remaining", [5000, 500])
async def test_a_lost_rerun_of_an_earlier_pass_is_found_before_ci_turns_green(rig, remaining, lag):
    repo = await create(rig, plan=BOTH)
    rig.github.faults.filtered_run_list_lag = lag
    leave_quota(rig, repo, remaining, hours=2)
    repo.set_duration("*", 5)
    repo.set_duration("macos-build", 20 * MINUTE)
    rig.github.faults.drop_webhooks(of_a_rerun)
    pull = repo.open_pull_request()
    await rig.advance(10 * MINUTE)
    repo.fail_jobs("win-build")
    repo.rerun(pull.runs[states(pull).index("success")])
    await rig.advance(15 * MINUTE)
    assert pull.check().conclusion == "failure" and not was_ever_green(pull)


async def test_a_lost_rerun_that_has_no_jobs_yet_is_found_before_ci_turns_green(rig):
    one_at_a_time = dispatchable("pull", job("win-build")) + "concurrency: one\n"
    repo = await create(rig, workflows={"pull.yml": one_at_a_time})
    repo.set_duration("*", 5 * MINUTE)
    rig.github.faults.delay_webhooks("workflow_run.completed", 40, times=1)
    rig.github.faults.drop_webhooks(of_a_rerun)
    pull = await started(rig, repo)
    repo.open_pull_request()
    while states(pull) != ["success"]:
        await rig.advance(2)
    repo.fail_jobs("win-build")
    repo.rerun(pull.runs[0])
    await rig.advance(HOUR)
    assert pull.check().conclusion == "failure" and not was_ever_green(pull)


async def test_an_old_pass_waits_for_its_list_of_jobs_and_does_not_time_out(rig):
    repo = await create(rig)
    leave_quota(rig, repo, 500, hours=6)
    pull = await finished(rig, repo)
    await rig.advance(30 * HOUR)
    rig.github.faults.fail("GET */jobs", 502, times=6)
    pull.label("triaged")
    await rig.advance(10 * MINUTE)
    conclusions = [each.conclusion for each in pull.check_writes if each.name == "CI"]
    assert conclusions[-3:] == ["success", None, "success"]


async def test_a_head_whose_runs_cannot_be_listed_keeps_no_other_from_its_sweep(rig):
    repo = await create(rig)
    pulls = [repo.open_pull_request() for _ in range(3)]
    await rig.finish()
    rig.github.faults.fail(lambda call: call.query.get("head_sha") == pulls[1].head, times=None)
    rig.github.calls.clear()
    await rig.advance(HOUR)
    asked = Counter(call.query["head_sha"] for call in rig.github.calls_to("GET */actions/runs"))
    assert [asked[pull.head] for pull in pulls] == [2, 2, 2]


async def test_with_little_quota_a_run_whose_end_was_lost_is_found_within_two_hours(rig):
    repo = await create(rig)
    repo.set_duration("*", 10 * MINUTE)
    leave_quota(rig, repo, 500, hours=12)
    pull = await started(rig, repo)
    rig.github.faults.drop_webhooks()
    await rig.advance(HOUR)
    assert not rig.github.calls_to("GET */actions/runs/*")
    await rig.advance(HOUR + MINUTE)
    assert pull.check().conclusion == "success"


async def test_with_little_quota_a_sweep_checks_few_passes_and_the_next_goes_on(rig, monkeypatch):
    monkeypatch.setattr(recheck, "_FEWEST_REQUESTS", 2)
    repo = await create(rig)
    pulls = [repo.open_pull_request() for _ in range(3)]
    await rig.finish()
    leave_quota(rig, repo, 500, hours=12)
    rig.github.calls.clear()
    await rig.advance(90 * MINUTE)
    lists = rig.github.calls_to("GET */actions/runs")
    assert list(Counter(call.at for call in lists).values()) == [2, 2, 2]
    assert {call.query["head_sha"] for call in lists} > {pull.head for pull in pulls}


async def test_repositories_share_the_calls_for_checking_passes_and_none_is_left_out(
    rig, monkeypatch
):
    monkeypatch.setattr(recheck, "_FEWEST_REQUESTS", 6)
    repos = [await create(rig, name=f"example/r{n}") for n in range(4)]
    pulls = [repo.open_pull_request() for repo in repos for _ in range(3)]
    await rig.finish()
    leave_quota(rig, repos[0], 500, hours=12)
    rig.github.calls.clear()
    await rig.advance(90 * MINUTE)
    lists = rig.github.calls_to("GET */actions/runs")
    sweeps = Counter(call.at // MINUTE for call in lists)
    assert len(sweeps) == 3 and max(sweeps.values()) <= 6 + 2 * len(repos)
    assert {call.query["head_sha"] for call in lists} > {pull.head for pull in pulls}


async def test_a_sweep_leaves_the_last_of_the_quota_to_dispatches(rig):
    repo = await create(rig)
    await finished(rig, repo)
    leave_quota(rig, repo, 200, hours=12)
    repo.open_pull_request().close()  # a reply tells of the quota
    await rig.advance(MINUTE)
    rig.github.calls.clear()
    await rig.advance(HOUR)
    assert rig.github.calls_to("GET */pulls") and not rig.github.calls_to("GET */actions/runs")


async def test_sweeps_are_spread_and_then_keep_their_half_hour(rig, monkeypatch):
    monkeypatch.setattr(sweep, "_PER_MINUTE", 2)
    repos = [rig.github.create_repository(f"example/r{n}", {}, installed=False) for n in range(5)]
    for repo in repos:
        repo.install()
    await rig.advance(HOUR - MINUTE)
    minutes = Counter(call.at // MINUTE for call in rig.github.calls_to("GET */pulls"))
    assert list(minutes.values()) == [2, 2, 1] * 2
    for repo in repos:
        first, second = rig.github.calls_to(f"GET /repos/{repo.full_name}/pulls")
        assert second.at - first.at == 30 * MINUTE


async def test_a_limit_on_checks_is_learnt_once_and_outlives_a_restart(rig):
    repo = await create(rig)
    repo.set_duration("*", MINUTE)
    limits = rig.github.limits
    limits.checks_are_content, limits.content_per_hour = True, 24
    for _ in range(6):
        await started(rig, repo)
    await rig.advance(2 * HOUR)
    refused = refusals(rig)
    assert refused
    rig.server.services.github.forget(repo.installation.id)  # as on any `installation` event
    await finished(rig, repo)
    await rig.advance(HOUR)
    await rig.restart()
    pulls = [await started(rig, repo) for _ in range(6)]
    await rig.finish()
    assert [pull.verdicts["CI"] for pull in pulls] == ["success"] * 6
    assert refusals(rig) == refused
