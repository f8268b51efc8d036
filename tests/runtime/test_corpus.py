import json
import logging

import aiohttp
import pytest

from shunter.runtime.status import read_status
from shunter.simulator import Rig
from tests.runtime.node import signed


def adopt(body, repo):
    """Move a payload to a repository that the simulator has, so that the handlers act on it."""
    data = json.loads(body)
    if "repository" in data:
        data["repository"] |= {"id": repo.id, "full_name": repo.full_name, "default_branch": "main"}
        data["installation"] = {"id": repo.installation.id}
    return json.dumps(data).encode()


@pytest.mark.parametrize("adopted", [False, True])
async def test_every_real_payload_is_accepted_and_handled(shared, database_url, caplog, adopted):
    files = sorted((shared / "corpus" / "webhooks").glob("*/*.json"))
    assert len(files) > 100
    async with Rig(database_url=database_url) as rig, aiohttp.ClientSession() as session:
        repo = rig.github.create_repository()
        url = f"{rig.server.url}/webhook"
        for file in files:
            body = adopt(file.read_bytes(), repo) if adopted else file.read_bytes()
            name = f"{file.parent.name}/{file.name}"
            headers = signed(body, file.parent.name, name, rig.github.app.webhook_secret)
            async with session.post(url, data=body, headers=headers) as response:
                assert (response.status, await response.text()) == (202, "stored"), name
            await rig.settle()
        # GitHub knows neither these installations nor these commits. That may cost a warning.
        await rig.advance(10 * 60)
        assert [r.getMessage() for r in caplog.records if r.levelno >= logging.ERROR] == []
        status = await read_status(rig.server.store)
        assert (status.backlog, status.parked) == (0, 0)
        if adopted:
            assert 0 < status.quotas[repo.installation.id].remaining < 5000
        else:
            assert status.failing_wakes == ()
