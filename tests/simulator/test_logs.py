import re

import pytest
from yarl import URL

from tests.simulator.workflows import HOUR

MARK = b"\xef\xbb\xbf"


@pytest.fixture
def ended(repo, wait):
    def run(**failure):
        repo.fail_jobs("lint", **failure)
        started = repo.run_workflow("ci.yml")
        wait(HOUR)
        return started.jobs[0]

    return run


async def link(api, job, step=None):
    scope = "" if step is None else f"/steps/{step}"
    answer = await api("GET", f"~/actions/jobs/{job.id}{scope}/logs")
    return answer.headers["Location"] if answer.status == 302 else answer.status


async def download(api, url, **headers):
    return await api("GET", url, auth="", headers=headers)


def texts(body):
    return [re.fullmatch(r"\S+\.\d{7}Z (.*)", line)[1] for line in body.decode().splitlines()]


async def test_a_log_is_behind_a_link_that_refuses_the_token_and_expires(api, github, ended, wait):
    url = await link(api, ended(log="FAILED test_half\n"))
    assert URL(url).origin() != URL(github.url).origin()
    body = (await download(api, url)).body
    assert body.startswith(MARK)
    assert texts(body)[-2:] == ["FAILED test_half", "##[error]Process completed with exit code 1."]
    assert (await api("GET", url)).status == 401
    wait(60)
    assert (await download(api, url)).status == 403
    assert [each.had_token for each in github.log_downloads] == [False, True, False]


async def test_a_log_from_github_is_served_as_it_is(api, ended):
    log = MARK + b"2026-04-23T08:28:54.3399304Z \xff boom\r\n"
    job = ended(log=log)
    assert (await download(api, await link(api, job))).body == log
    assert (await download(api, await link(api, job, 2))).body == log


async def test_a_long_log_has_marks_in_the_middle(api, ended):
    job = ended(log=("x" * 1000 + "\n") * 2500)
    assert (await download(api, await link(api, job))).body.count(MARK) == 2


async def test_ranges(api, github, ended):
    url = await link(api, ended())
    whole = (await download(api, url)).body
    part = await download(api, url, Range="bytes=10-")
    assert (part.status, part.body) == (206, whole[10:])
    assert part.headers["Content-Range"] == f"bytes 10-{len(whole) - 1}/{len(whole)}"
    assert (await download(api, url, Range="bytes=3-4")).body == whole[3:5]
    assert (await download(api, url, Range="bytes=-10")).body == whole
    assert (await download(api, url, Range=f"bytes={len(whole)}-")).status == 416
    assert (await api("HEAD", url, auth="")).headers["Content-Length"] == str(len(whole))
    github.faults.log_ranges = False
    assert (await download(api, url, Range="bytes=10-")).body == whole
    github.faults.log_storage_status = 503
    assert (await download(api, url)).status == 503


async def test_only_a_finished_job_that_kept_its_runner_has_a_log(api, github, repo, wait):
    repo.hold_jobs("build")
    repo.lose_runners("lint")
    run = repo.run_workflow("ci.yml")
    wait(HOUR)
    lint, build = run.jobs
    assert (await link(api, lint), await link(api, build)) == (404, 404)
    repo.finish_jobs("build")
    assert run.status == "in_progress"
    assert (await link(api, build)).startswith("http")
    github.set_permission("actions", None)
    assert await link(api, build) == 403


async def test_steps_count_from_zero_and_enterprise_server_has_no_logs_of_them(api, github, ended):
    job = ended(step="Checkout", log="fatal: no such ref")
    assert "fatal: no such ref" in texts((await download(api, await link(api, job, 1))).body)
    assert b"fatal" not in (await download(api, await link(api, job, 0))).body
    assert (await link(api, job, 2), await link(api, job, 3)) == (404, 404)
    github.faults.enterprise_server = True
    assert await link(api, job, 1) == 404


async def test_a_job_that_times_out_is_cancelled_with_two_annotations(api, repo, wait):
    repo.time_out_jobs("lint")
    run = repo.run_workflow("ci.yml")
    wait(HOUR)
    first, second = await api.get(f"~/check-runs/{run.jobs[0].id}/annotations")
    assert run.jobs[0].conclusion == "cancelled"
    assert "maximum execution time" in first["message"]
    assert second["message"] == "The operation was canceled."


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"start_column": 1, "end_column": 2}, 201),
        ({"end_line": 1}, 422),
        ({"end_line": 3, "start_column": 1}, 422),
        ({"message": "é" * 40_000}, 422),
        ({"path": ""}, 422),
    ],
)
async def test_an_apps_annotations_are_validated(api, repo, fields, status):
    valid = {"path": "a", "start_line": 2, "end_line": 2, "annotation_level": "failure"}
    output = {"title": "t", "summary": "s", "annotations": [valid | {"message": "m"} | fields]}
    body = {"name": "CI", "head_sha": repo.branches["main"], "output": output}
    assert (await api("POST", "~/check-runs", body)).status == status
