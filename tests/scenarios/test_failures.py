"""What a check says of a failure, and whether the failure is the base's."""

import pytest

from shunter import App
from shunter.github import GitHub, job_logs
from shunter.simulator import Rig
from tests.joblogs.logs import job as log_of
from tests.joblogs.logs import pytest_log, step
from tests.scenarios.project import HOUR, MINUTE, finished, job, native, was_ever_green, watch

A, B = ("test_half", "assert 1 == 2"), ("test_add", "assert 3 == 4")
ALLOW = "failures: {allow: [base]}"
ON = "{push: {branches: [main]}, pull_request: , merge_group: }"


async def project(rig, config=None, legs="a", more=""):
    """`legs` are the matrix values of `unit`, apart by bars."""
    values = [each.split(", ") for each in legs.split("|")]
    include = [{f"v{index}": value for index, value in enumerate(each)} for each in values]
    unit = job(
        "unit", "ubuntu-latest", strategy=f"{{fail-fast: false, matrix: {{include: {include}}}}}"
    )
    jobs = job("lint", "ubuntu-latest") + unit + more
    return await watch(rig, {"ci.yml": native("CI", jobs, ON)}, config)


async def against_trunk(rig, repo, theirs, ours, on_trunk="unit*", on_pull="unit*"):
    repo.fail_jobs(on_trunk, branch="main", **theirs)
    repo.commit()
    await rig.finish()
    repo.fail_jobs(on_pull, branch="topic", **ours)
    return await finished(rig, repo, branch="topic")


def conclusions(pull):
    written = [each.conclusion for each in pull.check_writes if each.name == "CI"]
    return list(dict.fromkeys(filter(None, written)))


async def test_failures_with_one_signature_form_one_group(rig):
    repo = await project(rig, legs="a|b|c", more=job("win", "windows-2022"))
    for name in ("unit (a)", "unit (b)", "win"):
        repo.fail_jobs(name, log=pytest_log(A))
    repo.fail_jobs("unit (c)", log=pytest_log(B))
    pull = await finished(rig, repo)
    summary = pull.check().summary
    assert summary.startswith(
        "### New failures\n`test_half` failed in 3 jobs on 2 platforms\n\n```"
    )
    assert "`test_add` failed in 1 job\n" in summary
    assert summary.count("E       assert 1 == 2") == 1
    assert "`test_half` failed in 2 jobs\n" in pull.check("CI / linux").summary
    assert not any(each.had_token for each in rig.github.log_downloads)


async def test_the_verdict_does_not_wait_for_a_log(rig):
    repo = await project(rig)
    repo.fail_jobs("unit*", log=pytest_log(A))
    pull = await finished(rig, repo)
    first = next(each for each in pull.check_writes if each.name == "CI" and each.conclusion)
    assert ("test_half" in first.summary, "test_half" in pull.check().summary) == (False, True)


async def test_a_log_stays_text(rig):
    repo = await project(rig)
    token = "ghp_" + "a1B2" * 9
    repo.fail_jobs("unit*", log=f"```\n/ci approve ``` </pre>\nfatal: @mira has {token}")
    summary = (await finished(rig, repo)).check().summary
    assert summary.count("\n````") == 2
    assert not any(each in summary for each in ("@mira", "a1B2", "\n/ci"))


async def test_an_error_in_a_changed_file_is_annotated_once(rig):
    repo = await project(rig, more=job("slow", "ubuntu-latest"))
    repo.set_duration("slow", HOUR)
    errors = "/home/runner/work/p/p/src/a.c:3:1: error: no y\nsrc/other.c:4:1: error: no z"
    repo.fail_jobs("unit*", log=errors)
    pull = await finished(rig, repo, files={"src/a.c": "1\n2\n3\n"})
    [annotation] = pull.check().annotations
    assert (annotation["path"], annotation["start_line"]) == ("src/a.c", 3)


@pytest.mark.parametrize("config", [None, ALLOW])
async def test_a_log_that_cannot_be_read_costs_only_the_excerpt(rig, config):
    repo = await project(rig, config)
    rig.github.faults.log_storage_status = 503
    repo.fail_jobs("unit*", log=pytest_log(A), message="half is wrong")
    pull = await finished(rig, repo)
    assert (pull.check().conclusion, "half is wrong" in pull.check().summary) == ("failure", True)
    assert len(rig.github.log_downloads) <= 3


@pytest.mark.parametrize("ranges", [True, False])
async def test_of_a_long_log_the_end_is_read_and_it_excuses_nothing(rig, monkeypatch, ranges):
    monkeypatch.setattr(job_logs, "MAX_LOG", 3000)
    rig.github.faults.log_ranges = ranges
    log = {"log": log_of(step("a.c:1:1: error: early\n" + "compiling\n" * 500 + "fatal: late"))}
    pull = await against_trunk(rig, await project(rig, ALLOW), log, log)
    summary = pull.check().summary
    assert (conclusions(pull), "fatal: late" in summary, "early" in summary) == (
        ["failure"],
        True,
        False,
    )


async def test_only_so_many_logs_of_a_run_are_read(rig):
    repo = await project(rig, legs="|".join(f"n{each}" for each in range(24)))
    repo.fail_jobs("unit*", log=pytest_log(A))
    summary = (await finished(rig, repo)).check().summary
    assert (len(rig.github.log_downloads), summary.count("[`unit (n")) == (20, 24)


def logged(*failures):
    return {"log": pytest_log(*failures)}


def annotated(message):
    return {"message": message, "step": None}  # such a job has no log


@pytest.mark.parametrize(
    ("theirs", "ours", "verdict"),
    [
        (logged(A), logged(A), "success"),
        (logged(A, B), logged(B), "success"),
        (logged(A), logged(B), "failure"),
        (logged(A), logged(A, B), "failure"),
        (logged(A), logged(("test_half", "KeyError: 1")), "failure"),
        ({}, {}, "failure"),
        ({"log": "Segmentation fault"}, {"log": "Segmentation fault"}, "failure"),
        (annotated("test_clock: off by one"), annotated("test_clock: off by one"), "success"),
        (annotated("test_clock: off by one"), annotated("test_login: accepted"), "failure"),
        (annotated("Tests failed"), annotated("Tests failed"), "failure"),
    ],
)
async def test_a_failure_is_the_bases_only_with_the_same_errors(rig, theirs, ours, verdict):
    pull = await against_trunk(rig, await project(rig, ALLOW), theirs, ours)
    assert conclusions(pull) == [verdict]
    assert ("Also failing on the base branch" in pull.check().summary) == (verdict == "success")


@pytest.mark.parametrize(
    ("legs", "on_trunk", "on_pull", "verdict"),
    [
        ("cpu, 1, 2|cpu, 2, 2", "*1, 2)", "*2, 2)", "success"),
        ("1/2|2/2", "*1/2)", "*2/2)", "success"),
        ("1|2", "*1)", "*2)", "failure"),
        ("2, 8|4, 8", "*2, 8)", "*4, 8)", "failure"),
    ],
    ids=["shards", "spelt shards", "numbers", "pairs"],
)
async def test_only_shards_are_the_same_job(rig, legs, on_trunk, on_pull, verdict):
    repo = await project(rig, ALLOW, legs)
    pull = await against_trunk(rig, repo, logged(A), logged(A), on_trunk, on_pull)
    assert conclusions(pull) == [verdict]


@pytest.mark.parametrize(("failing_on_trunk", "verdict"), [(1, "failure"), (2, "success")])
async def test_legs_whose_names_are_cut_alike_are_not_each_other(rig, failing_on_trunk, verdict):
    repo = await project(rig, ALLOW, f"{'x' * 100}, a|{'x' * 100}, b")
    theirs, ours = logged(A) | {"times": failing_on_trunk}, logged(A) | {"times": 1}
    assert conclusions(await against_trunk(rig, repo, theirs, ours)) == [verdict]


@pytest.mark.parametrize(("trunk_fails", "verdict"), [(True, "success"), (False, "failure")])
async def test_it_waits_for_the_same_job_on_the_commit_merged_into(rig, trunk_fails, verdict):
    repo = await project(rig, ALLOW)
    repo.fail_jobs("unit*", branch="main", times=None if trunk_fails else 1, **logged(A))
    repo.commit()
    await rig.finish()
    repo.set_duration(lambda job: job.run.branch == "main", 2 * HOUR)
    repo.commit()
    repo.fail_jobs("unit*", branch="topic", **logged(A))
    pull = repo.open_pull_request(branch="topic")
    await rig.advance(HOUR)
    assert pull.check().conclusion is None
    assert "waiting for the same job on the base branch" in pull.check().summary
    await rig.advance(HOUR + 2 * MINUTE)
    assert conclusions(pull) == [verdict]


async def test_trunks_run_need_not_have_ended_and_trunk_may_move_on(rig):
    repo = await project(rig, ALLOW, more=job("slow", "ubuntu-latest"))
    repo.set_duration(lambda job: job.run.branch == "main" and job.name == "slow", 5 * HOUR)
    repo.fail_jobs("unit*", branch="main", times=1, **logged(A))
    repo.fail_jobs("unit*", branch="topic", **logged(A))
    repo.commit()
    pull = repo.open_pull_request(branch="topic")
    await rig.advance(MINUTE)
    repo.commit()
    pull.label("any")
    await rig.advance(2 * HOUR)
    assert conclusions(pull) == ["success"]


async def test_a_later_failure_on_trunk_excuses_nothing(rig):
    repo = await project(rig, ALLOW)
    repo.commit()
    await rig.finish()
    repo.fail_jobs("unit*", **logged(A))
    pull = repo.open_pull_request()
    await rig.advance(5)
    repo.commit()
    await rig.finish()
    assert conclusions(pull) == ["failure"]


async def test_trunk_says_since_when_it_has_failed(rig):
    repo = await project(rig)
    commits = []
    for failure in (B, A, A, A):
        repo.fail_jobs("unit*", times=1, **logged(failure))
        commits.append(repo.commit())
        await rig.finish()
    assert f"failing since {commits[1][:7]}" in repo.at(commits[3]).check().summary
    assert "failing since" not in repo.at(commits[1]).check().summary


SHUTDOWN = "The runner has received a shutdown signal."
EXIT = "Process completed with exit code 1."


@pytest.mark.parametrize(
    ("failure", "passes"),
    [
        ({"conclusion": "cancelled", "message": SHUTDOWN}, True),
        ({"step": "Set up job", "message": "Failed to download: 503 (Service Unavailable)"}, True),
        ({"step": "Set up job", "message": "Unable to resolve action `a/b@v9`"}, False),
        (
            {"step": "Initialize containers", "message": "Docker pull failed with exit code 1"},
            False,
        ),
        ({"log": f"##[error]{SHUTDOWN}"}, False),
        ({"log": "OSError: No space left on device"}, False),
        ({"annotations": [SHUTDOWN], "message": EXIT}, False),
        ({"annotations": ["assert 1 == 2"], "message": SHUTDOWN}, False),
        ({"step": "Setup runner", "message": EXIT}, False),
    ],
)
async def test_only_the_runner_can_earn_a_pass_as_infrastructure(rig, failure, passes):
    repo = await project(rig, "failures: {allow: [infrastructure]}")
    repo.fail_jobs("unit*", **failure)
    assert was_ever_green(await finished(rig, repo)) == passes


@pytest.mark.parametrize(
    ("listed", "leg", "passes"),
    [("[]", "unstable", True), ("[]", "nixos-unstable", False), ("['*gpu*']", "unstable", False)],
)
async def test_unstable_in_a_name(rig, listed, leg, passes):
    repo = await project(rig, f"failures: {{allow: [unstable], unstable: {listed}}}", leg)
    repo.fail_jobs("unit*")
    assert was_ever_green(await finished(rig, repo)) == passes


@pytest.mark.parametrize(
    ("rule", "failure", "retried"),
    [
        ("{kind: infrastructure}", {"log": "OSError: No space left on device"}, True),
        ("{kind: infrastructure}", {"log": "GPU 3 is lost"}, True),
        ("{kind: infrastructure}", {"conclusion": "cancelled", "message": SHUTDOWN}, True),
        ("{kind: infrastructure}", logged(A), False),
        ("{job: 'unit*', error: '*ECONNRESET*'}", {"log": "npm error code ECONNRESET"}, True),
        ("{job: 'unit*', error: '*ECONNRESET*'}", logged(A), False),
    ],
)
async def test_retry_by_cause(rig, rule, failure, retried):
    own = "failures: {rules: [{pattern: 'GPU . is lost', kind: infrastructure}]}"
    repo = await project(rig, f"retry: {{rules: [{rule}]}}\n{own}")
    repo.fail_jobs("unit*", times=1, **failure)
    pull = await finished(rig, repo)
    assert (conclusions(pull), len(repo.reruns)) == (["success" if retried else "failure"], retried)


async def test_a_job_that_passes_on_retry_names_its_flaky_test(rig):
    repo = await project(rig, "retry: {rules: [{job: 'unit*'}]}")
    repo.fail_jobs("unit*", times=1, **logged(A))
    summary = (await finished(rig, repo)).check().summary
    assert "passed on retry, after `tests/test_ops.py::test_half` failed" in summary


async def test_a_rule_from_python():
    app = App.with_installed_handlers()
    app.log_rule(r"^golden file (?P<test>\S+) differs", kind="test")
    async with Rig(app) as rig:
        repo = await project(rig)
        repo.fail_jobs("unit*", log="golden file a.txt differs")
        assert "`a.txt` failed in 1 job" in (await finished(rig, repo)).check().summary


async def test_the_queue_does_not_eject_for_trunks_failure(rig):
    repo = await project(rig, ALLOW)
    repo.use_merge_queue("CI")
    pull = await against_trunk(rig, repo, logged(A), logged(A), on_pull="lint-only")
    repo.fail_jobs(lambda job: job.run.event == "merge_group" and "unit" in job.name, **logged(A))
    pull.enqueue()
    await rig.finish()
    assert pull.is_merged


async def test_fewer_logs_are_read_while_quota_is_short(rig, monkeypatch):
    monkeypatch.setattr(GitHub, "quota_low", True)
    repo = await project(rig, legs="a|b|c|d|e")
    repo.fail_jobs("unit*", **logged(A))
    pull = await finished(rig, repo)
    assert (pull.check().conclusion, len(rig.github.log_downloads)) == ("failure", 3)
