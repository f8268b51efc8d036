import json
import re
from base64 import b64encode

import aiohttp
import pytest

from shunter import StoreError
from tests.dashboard.reader import PROJECT, TOKEN, data, fetch, words
from tests.scenarios import project

PATHS = ["", "status", "style.css", PROJECT, PROJECT + "pull/1", "no/such/page"]


@pytest.mark.parametrize("shunter_settings", [{}])
async def test_it_is_off_until_a_token_is_set(rig):
    await project.create(rig)
    for path in PATHS:
        reply, body = await fetch(rig, path)
        assert reply.status == 404
        assert "SHUNTER_ACCESS_TOKEN" in body


async def test_every_page_wants_the_token_and_not_in_its_address(rig):
    await project.create(rig)
    for path in PATHS:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            reply, body = await fetch(rig, f"{path}?token={TOKEN}", headers)
            assert reply.status == 401
            assert "example" not in body
    password = {"Authorization": "Basic " + b64encode(f"anyone:{TOKEN}".encode()).decode()}
    reply, _ = await fetch(rig, PROJECT, password)
    assert reply.status == 200


async def test_pages_are_read_only_uncached_and_allow_only_our_own_script(rig):
    await project.create(rig)
    reply, _ = await fetch(rig, PROJECT)
    policy = reply.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert "script-src 'self';" in policy and "unsafe" not in policy
    assert reply.headers["Cache-Control"] == "no-store"
    reply, _ = await fetch(rig, PROJECT, method="POST")
    assert reply.status == 405


async def test_a_mistaken_address_gets_a_page_that_says_so(rig):
    await project.create(rig)
    expected = {
        "pull/7": "Nothing is known of #7",
        "pull/0": "No such page",
        "pull/" + "9" * 3000: "No such page",
        "commit/abcd": "Nothing is known of abcd",
        "cost?span=1y": "Choose from 1d, 7d, 30d.",
        "commit/" + "a" * 40: "Nothing is known of aaaaaaa",
        "pulls?after=" + "0" * 3000: "No such page",
        "pulls?after=%00": "No such page",
        "fleets?span=1y": "Choose from 6h, 24h, 7d, 30d.",
    }
    for path, message in expected.items():
        reply, body = await fetch(rig, PROJECT + path)
        assert reply.status == 404
        assert message in words(body) and 'role="search"' in body


async def test_one_repository_opens_at_once_and_several_are_listed(rig):
    assert "installed on no repository" in (await fetch(rig, ""))[1]
    await project.create(rig)
    for path in ("", "Example/Project"):
        reply, _ = await fetch(rig, path)
        assert reply.url.path == f"/dashboard/{PROJECT}"
    await project.create(rig, name="example/project-two")
    assert re.search("example/project .* example/project-two", words((await fetch(rig, ""))[1]))
    assert "example/project " not in words((await fetch(rig, "?q=TWO"))[1])


async def test_every_page_is_json_too_behind_the_same_token(rig):
    repo = await project.create(rig)
    repo.fail_jobs("win-build")
    await project.finished(rig, repo)
    pages = ("", "pulls", "pull/1/", "search?q=1", "flaky", "fleets", "outages", "moves", "cost")
    for path in ("", "status", *(PROJECT + page for page in pages)):
        path += "&format=json" if "?" in path else "?format=json"
        assert json.loads((await fetch(rig, path))[1])["now"] == pytest.approx(rig.clock.now())
        assert (await fetch(rig, path, headers={}))[0].status == 401
    (row,) = (await data(rig))["changes"]["pulls"]["items"]
    assert (row["number"], row["state"], row["overridden"]) == (1, "failure", False)
    reply, body = await fetch(rig, PROJECT + "pull/7?format=json")
    assert (reply.status, json.loads(body)["error"]) == (404, "Nothing is known of #7")


async def test_the_servers_first_page_points_to_the_dashboard_and_its_token(rig):
    async with aiohttp.request("GET", rig.server.url) as reply:
        page = await reply.text()
    assert reply.status == 200
    assert 'href="dashboard/"' in page and "SHUNTER_ACCESS_TOKEN" in page and TOKEN not in page


async def test_a_failing_store_is_reported_without_its_details(rig, monkeypatch):
    async def fail(*arguments, **options):
        raise StoreError("host db.internal is down")

    monkeypatch.setattr(rig.server.store, "scan", fail)
    reply, body = await fetch(rig, "status")
    assert reply.status == 503
    assert "The store is failing" in body and "db.internal" not in body
