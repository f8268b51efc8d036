"""A folder of workflows is read in one request, and what that garbles is read again."""

from uuid import uuid4

import pytest

from tests.scenarios.project import JOBS, finished, native, watch


def workflows(*tails):
    """Each is new, since parsed files are kept by their hash for the whole process."""
    return {
        f"w{number}.yml": native(f"W{number}", f"{JOBS}# {uuid4()}\n{tail}")
        for number, tail in enumerate(tails)
    }


def reads(github):
    return len(github.calls_to("POST /graphql")), len(github.calls_to("GET */git/blobs/*"))


@pytest.mark.parametrize("enterprise_server", [False, True])
async def test_all_files_come_in_one_request(rig, github, enterprise_server):
    github.faults.enterprise_server = enterprise_server
    await rig.restart()
    pull = await finished(rig, await watch(rig, workflows("", "# é\r\n", "")))
    assert (reads(github), pull.verdicts["CI"]) == ((1, 0), "success")


async def test_a_file_that_graphql_cuts_short_is_read_whole(rig, github):
    repo = await watch(rig, workflows("", "", "#" * 512_000))
    repo.open_pull_request()
    await rig.settle()
    assert reads(github) == (1, 1)


@pytest.mark.parametrize("status", [403, 404, 502])
async def test_without_graphql_each_file_is_read_by_itself(rig, github, status):
    github.faults.fail("POST /graphql", status, times=None)
    pull = await finished(rig, await watch(rig, workflows("", "", "")))
    assert (reads(github), pull.verdicts["CI"]) == ((1, 3), "success")
