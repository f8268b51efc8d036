"""Is trunk red, is it my change, and where did the time go?"""

import re
from unittest.mock import AsyncMock

import pytest

from shunter.dashboard import search
from tests.dashboard.reader import PROJECT, data, fetch, part, rows, source, trail, words
from tests.scenarios import project
from tests.scenarios.project import HOUR, JOBS, MINUTE, native

ON_MAIN = "{push: {branches: [main]}, pull_request: , merge_group: }"
CI = {"tests.yml": native("Tests", JOBS, on=ON_MAIN)}


def log(test, error="AssertionError: assert 1 == 2"):
    return f"E   {error}\n=== short test summary info ===\nFAILED tests/t.py::{test} - {error}\n"


async def test_a_trunk_that_is_long_red_says_so_above_its_running_commits(rig):
    repo = await project.watch(rig, CI)
    repo.set_duration("*", 90 * MINUTE)
    repo.commit(message="Fine")
    await rig.finish()
    repo.fail_jobs("test-win", log=log("test_paths"))
    shas = []
    for number in range(23):
        shas.append(repo.commit(message=f"Commit {number}", by="mira"))
        await rig.advance(10 * MINUTE)

    page = await source(rig)
    assert all("running" in row and "failed" not in row for row in rows(page, "trunk"))
    told = f"windows has failed for 14 commits, since {shas[0][:7]} · Commit 0 · mira"
    assert told in part(page, "trunk-state") and "assert 1 == 2" in part(page, "trunk-state")
    assert f"passed: linux {shas[13][:7]}" in part(page, "trunk-state")
    eighth = await source(rig, f"commit/{shas[7]}")
    assert f'Failing since <a href="../../../example/project/commit/{shas[0]}">' in eighth
    await project.create(rig, name="example/other")
    assert f"example/project Trunk is red {told}" in words((await fetch(rig, ""))[1])


async def test_a_retry_turns_trunk_green_and_a_failure_at_startup_turns_it_red(rig):
    repo = await project.watch(rig, CI)
    repo.flaky_jobs("test-win")
    sha = repo.commit()
    await rig.finish()
    assert f"since {sha[:7]} or earlier" in part(await source(rig), "trunk-state")
    repo.rerun(repo.runs[-1], failed_only=True)
    await rig.finish()
    assert part(await source(rig), "trunk-state").startswith("Trunk is green")
    rig.github.faults.startup_failure_webhook = True
    repo.fail_startup()
    broken = repo.commit()
    await rig.finish()
    assert f"workflows has failed since {broken[:7]}" in part(await source(rig), "trunk-state")


async def test_trunk_stays_red_until_the_workflow_that_failed_passes(rig):
    tests = native("Tests", JOBS, on="{push: {paths: ['src/**']}}")
    smoke = native("Smoke", project.job("smoke", "windows.large"), on="push")
    repo = await project.watch(rig, {"tests.yml": tests, "smoke.yml": smoke})
    repo.set_duration("*", MINUTE)
    repo.fail_jobs("test-win", times=1, log=log("test_paths"))
    shas, shown = [], []
    for file in ("src/a.py", "README.md", "src/b.py"):
        shas.append(repo.commit(changed=[file]))
        await rig.advance(5 * MINUTE)
        red = (await data(rig))["trunk_state"]["red"]
        shown.append([(each["platform"], each["newest"]["head"]) for each in red])
    assert shown == [[("windows", shas[0])], [("windows", shas[0])], []]


async def test_a_platform_that_timed_out_on_trunk_says_so(rig):
    repo = await project.watch(rig, CI, "timeout: 1h")
    repo.hold_jobs()
    repo.commit()
    await rig.advance(2 * HOUR)
    assert "tests.yml timed out" in part(await source(rig), "trunk-state")


async def test_a_failure_is_trunks_while_trunks_run_goes_on_unless_its_error_differs(rig):
    repo = await project.watch(rig, CI)
    repo.set_duration("*", 5 * MINUTE)
    repo.hold_jobs(lambda job: job.name == "test" and job.run.branch == "main")
    repo.fail_jobs("test-win", log=log("test_paths"))
    repo.fail_jobs("test-win", branch="other", log=log("test_mine", "KeyError: 'mine'"))
    repo.commit()
    await rig.advance(10 * MINUTE)
    repo.open_pull_request()
    repo.open_pull_request(branch="other")
    await rig.advance(15 * MINUTE)

    same = part(await source(rig, "pull/1"), "verdict")
    assert "Also on trunk tests/t.py::test_paths failed in 1 job on windows" in same
    assert ["also on trunk" in row for row in rows(await source(rig), "pulls")] == [False, True]
    other = part(await source(rig, "pull/2"), "verdict")
    assert "New tests/t.py::test_mine failed" in other
    assert re.search(
        "KeyError: 'mine'.* On trunk this job fails with another error: .*1 == 2", other
    )


async def test_one_failure_in_many_jobs_is_one_group_and_the_trail_has_the_last_verdict(rig):
    repo = await project.create(rig)
    repo.set_duration("*", 5 * MINUTE)
    repo.fail_jobs(lambda job: job.name != "linux-build", log=log("test_half", "E: <b>x</b>"))
    await project.finished(rig, repo)
    page = await source(rig, "pull/1")
    assert "New tests/t.py::test_half failed in 3 jobs on linux, windows" in part(page, "verdict")
    assert page.count("<details") == 1 and "<b>x" not in page
    assert (await trail(rig, "pull/1"))[-1] == ("", "Failed: linux, windows")


@pytest.mark.parametrize("fork", [False, True])
async def test_an_override_does_not_look_like_a_pass(rig, fork):
    repo = await project.create(rig)
    repo.fail_jobs("win-build")
    pull = await project.finished(rig, repo, fork=fork)
    await project.say(rig, pull, "/ci override Known breakage", by="admin")
    for _ in ("open", "merged"):
        (row,) = rows(await source(rig))
        assert "Overridden by admin overridden" in row
        verdict = part(await source(rig, "pull/1"), "verdict")
        assert "Known breakage" in verdict and ("No job has run" in verdict) == fork
        if pull.is_open:
            pull.merge()
            await rig.finish()


async def test_search_and_the_addresses_that_people_type(rig, monkeypatch):
    repo = await project.watch(rig, CI)
    pull = await project.started(rig, repo, number=111, title="Fuse the Softmax", author="mira")
    first = pull.head
    pull.push()
    await rig.advance(MINUTE)
    await project.started(rig, repo, number=22, title="Fix softmax_half", author="tom")
    sha = repo.commit(message="Bump the pin", by="mira")
    await rig.advance(2 * MINUTE)

    async def found(query):
        return [row.split()[0] for row in rows(await source(rig, f"search?q={query}"))]

    assert await found("softm") == ["#22", "#111"]
    monkeypatch.setattr(search, "_recent", AsyncMock(return_value=[]))  # only the index is left
    expected = {"@mira": ["#111", sha[:7]], "SOFTMAX": ["#22", "#111"], "softmax fix": ["#22"]}
    expected |= {each: ["#111"] for each in ("111", "%23111", "PR 111", first[:7], pull.head)}
    expected |= {sha[:7].upper(): [sha[:7]], "nothing": [], "%00%ff'%25": [], "9" * 3000: []}
    for query, handles in expected.items():
        assert await found(query) == handles, query
    pages = {
        f"commit/{sha[:7]}": f"commit/{sha}",
        "pull/22/": "pull/22",
        "pull?number=22": "pull/22",
    }
    for path, page in (pages | {f"commit/{pull.head}": "pull/111"}).items():
        reply, _ = await fetch(rig, PROJECT + path)
        assert (reply.status, reply.url.path) == (200, f"/dashboard/{PROJECT}{page}")


async def test_the_page_sums_up_approval_queueing_and_running_across_a_move(rig):
    repo = await project.create(rig, runners=project.RUNNERS + "  failover: {queued_over: 20m}\n")
    repo.set_duration("*", 5 * MINUTE)
    rig.github.runners.starve("lf.*")
    pull = repo.open_pull_request(author="mira", fork=True)
    await rig.advance(HOUR)
    await project.say(rig, pull, f"/ci approve {pull.head}")
    await rig.advance(10 * MINUTE)
    assert "0 jobs passed, 2 queued" in rows(await source(rig))[0]
    await rig.finish()

    page = await source(rig, "pull/1")
    assert re.search(
        r"queued 2\d min ran 5 min on windows.large$", rows(page, "platform-windows")[0]
    )
    sums = r"Waiting for approval 1 h Queued 2\d min 4\d min over all jobs Running 10 min 20 min"
    assert re.match(sums, part(page, "sums"))


async def test_commits_that_came_while_the_server_was_down_keep_their_order_and_times(rig):
    workflow = "run-name: Nightly build\n" + native("Tests", JOBS, on="push")
    repo = await project.watch(rig, {"tests.yml": workflow})
    repo.set_duration("*", 7 * MINUTE)
    await rig.stop_server()
    for number in range(5):
        repo.commit(message=f"Commit {number}\n\nIts body", by="mira")
    await rig.advance(HOUR)
    await rig.start_server()
    await rig.advance(HOUR)
    shown = rows(await source(rig), "trunk")
    assert [row.split()[1:4] for row in shown] == [["Commit", n, "mira"] for n in "43210"]
    assert all(row.endswith("took 7 min") for row in shown)


async def test_a_merge_group_and_its_pull_request_tell_how_it_ended_and_link_to_each_other(rig):
    repo = await project.watch(rig, CI)
    repo.use_merge_queue()
    pull = await project.finished(rig, repo)
    dropped = pull.enqueue()
    await rig.advance(2 * MINUTE)
    dropped.destroy()
    await rig.finish()
    merged = pull.enqueue()
    await rig.finish()
    assert pull.is_merged

    for group, ending in ((dropped, "dequeued"), (merged, "merged")):
        texts = [text for _, text in await trail(rig, f"commit/{group.head}")]
        told = f"Merge group {group.head[:7]} of #1 was {ending}"
        assert told in texts and told in words(await source(rig, "pull/1"))
        assert not re.search("pull request was closed|base branch was changed", " ".join(texts))
        assert "project/pull/1" in await source(rig, f"commit/{group.head}")
        assert f"project/commit/{group.head}" in await source(rig, "pull/1")
    newer, older = rows(await source(rig), "queue")
    assert "merged passed" in newer and "left the queue" in older


@pytest.mark.parametrize(("ending", "shown"), [("success", "passed"), ("failure", "failed")])
async def test_a_watched_run_that_outlives_its_pull_request_gives_its_result(rig, ending, shown):
    repo = await project.watch(rig, project.TESTS)
    repo.hold_jobs()
    (await project.started(rig, repo)).merge()
    await rig.advance(10 * MINUTE)
    assert (await data(rig, "pull/1"))["change"]["state"] == "pending"
    repo.finish_jobs(conclusion=ending)
    await rig.advance(2 * MINUTE)
    assert f"{shown} {shown}: linux" in rows(await source(rig))[0]


async def test_such_a_run_does_not_turn_green_what_another_workflow_left_untested(rig):
    ready = project.job("full", if_='"${{ !github.event.pull_request.draft }}"')
    lint = native("Lint", project.job("ruff") + ready)
    repo = await project.watch(rig, project.TESTS | {"lint.yml": lint})
    repo.set_duration("*", MINUTE)
    repo.hold_jobs("test*")
    pull = await project.started(rig, repo, draft=True)
    await rig.advance(5 * MINUTE)
    pull.mark_ready()
    await rig.advance(10 * MINUTE)
    assert pull.verdicts["CI"] == "failure"
    pull.close()
    await rig.advance(MINUTE)
    repo.finish_jobs()
    await rig.advance(2 * MINUTE)
    change = (await data(rig, "pull/1"))["change"]
    assert change["state"] == "failure" and change["ended_at"]


async def test_such_a_run_is_not_shown_as_running_for_ever_if_its_end_is_lost(rig):
    repo = await project.watch(rig, project.TESTS, "timeout: 3h")
    (await project.started(rig, repo)).close()
    rig.github.faults.drop_webhooks("workflow_run.completed")
    await rig.advance(6 * HOUR)
    assert "Closed before it had a verdict" in rows(await source(rig))[0]
