"""A store that fa08096 left with work in flight opens whole, and the work finishes once."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from pkgutil import resolve_name

import aiohttp
import msgspec
import pytest

from shunter import App
from shunter.clock import VirtualClock
from shunter.store import open_store
from tests.compat.stored_types import FAMILIES
from tests.compat.story import HOUR, MINUTE, NUMBERS, PROJECT
from tests.compat.upgrade import FACTS, load_store, rows, upgraded

DOCUMENTS = {row["key"]: row.get("value", row.get("number")) for row in rows("documents")}
PREFIX = f"r/{FACTS['identifiers']['0: repository #1']}/"
# Flags that became notes in the inbox, or a count. That the work finishes shows that they arrive.
# What was taken for the base's failures had too little evidence, and is looked up again.
MIGRATED = re.compile(r"/(stale|recheck|expected_update|base_as_of|base_failures)|/checks/.+/doubt")
TOKEN = "a-token-for-the-dashboard"

# For each pull request: the workflows dispatched in all, replies still owed, and how `CI` ends.
PULL, TRUNK = "pull.yml", "trunk.yml"
ENDINGS = {
    "passed": ([PULL], 2, "success"),
    "commanded": ([PULL, TRUNK], 0, "success"),
    "diverted": ([PULL, PULL], 0, "success"),
    "running": ([PULL], 0, "success"),
    "rerun_unsent": ([PULL], 0, "success"),
    "cancel_unsent": ([PULL], 0, "cancelled"),
    "reply_in_doubt": ([PULL], 0, "success"),
    "check_in_doubt": ([PULL], 0, "success"),
    "dispatch_acted": ([PULL], 0, "success"),
    "dispatch_lost": ([PULL], 0, "success"),
    "dispatch_unsent": ([PULL], 0, "success"),
    "requests_unread": ([PULL, TRUNK], 2, "success"),
    "awaits_approval": ([PULL], 0, "success"),
    "button_held": ([PULL], 0, "success"),
    "events_held": ([PULL, PULL, TRUNK], 2, "success"),
    "events_new": ([PULL], 0, "success"),
}


@pytest.fixture
def shunter_settings():
    return {"access_token": TOKEN}


def family_of(key):
    (family,) = [each for each in FAMILIES if fnmatchcase(re.sub(r"^r/\d+/", "", key), each)]
    return family


def lost(stored, written, path=""):
    """The paths in `stored` whose values `written` lacks. New fields are no loss."""
    if path == "/ended":  # a set
        stored, written = sorted(stored), sorted(written)
    if isinstance(stored, dict) and isinstance(written, dict):
        pairs = [(name, value, written.get(name, ...)) for name, value in stored.items()]
    elif isinstance(stored, list) and isinstance(written, list) and len(written) >= len(stored):
        pairs = list(zip(range(len(stored)), stored, written, strict=False))
    else:
        return [] if stored == written else [path]
    return [each for name, old, new in pairs for each in lost(old, new, f"{path}/{name}")]


def test_the_recording_holds_every_kind_of_document():
    assert set(map(family_of, DOCUMENTS)) == FAMILIES.keys()
    tags = {value["type"] for key, value in DOCUMENTS.items() if re.search("/(wish|feed)/", key)}
    assert tags == {
        *("Refresh", "HeadSeen", "Appeared", "Disappeared", "Start", "Retry", "Cancel"),
        *("Approve", "ChooseRunners", "Override", "Explain", "Sighting", "RunEnded", "HeadRouted"),
    }
    assert {row["state"] for row in rows("deliveries")} == {"new", "held", "parked", "done"}


async def test_every_document_is_read_and_written_again_with_nothing_lost(database_url):
    load_store(database_url)
    store = await open_store(database_url, VirtualClock(start=0))  # before any has expired
    try:
        for key, stored in DOCUMENTS.items():
            document = await store.get(key, resolve_name(FAMILIES[family_of(key)]))
            gone = lost(stored, msgspec.json.decode(msgspec.json.encode(document)))
            assert [path for path in gone if not MIGRATED.fullmatch(path)] == [], key
    finally:
        await store.close()


def test_the_names_in_pending_retries_are_still_handlers():
    app = App.with_installed_handlers()
    for name, event, actions in FACTS["handlers"]:
        for action in actions or [None]:
            assert name in [each.name for each in app.handlers_for(event, action)], (event, action)


async def test_the_work_in_flight_finishes_once(shunter_rig, database_url):
    rig = shunter_rig
    async with upgraded(rig, database_url) as story:
        repo, pulls = story.repo, story.pulls
        checks_before = {each.id for each in repo.check_writes}
        replies_before = {name: len(pull.replies) for name, pull in pulls.items()}
        await rig.start_server()
        store = rig.server.store
        await assert_the_dashboard_shows_everything(rig)

        repo.set_duration("*", MINUTE)
        await rig.advance(10 * MINUTE)
        repo.finish_jobs()
        assert await store.inbox.replay(await store.inbox.newest(["parked"], 10)) == 1
        await rig.advance(HOUR)

        assert {
            name: (
                sorted(each.workflow for each in pulls[name].dispatches),
                len(pulls[name].replies) - replies_before[name],
                pulls[name].check().conclusion,
            )
            for name in ENDINGS
        } == ENDINGS
        assert story.group.check().conclusion == "success"
        assert_nothing_was_done_twice(story, checks_before)
        assert await store.inbox.newest(["new", "held", "parked"], 10) == []
        assert await store.scan(f"{PREFIX}wish/", object) == []
        await assert_digests_are_unchanged(store)
        await assert_the_dashboard_shows_everything(rig)


def assert_nothing_was_done_twice(story, checks_before):
    repo = story.repo
    nonces = Counter(each.inputs["shunter-run"] for each in repo.dispatches)
    assert set(nonces.values()) == {1}
    rerun = Counter(each.run.branch for each in repo.reruns)
    expected = ("commanded", "rerun_unsent", "button_held")
    assert rerun == {f"shunter/pr-{NUMBERS[name]}": 1 for name in expected}
    # Only a check that has completed, and then changes, takes a new check run.
    newest = {}
    for check in repo.check_writes:
        before = newest.get((check.head_sha, check.name))
        if before and before.id != check.id and check.id not in checks_before:
            assert before.conclusion not in (None, check.conclusion), (before, check)
        newest[check.head_sha, check.name] = check


async def assert_digests_are_unchanged(store):
    """They hash `repr()`, so the name of a class or field is part of them."""
    key = f"{PREFIX}subject/pr/{NUMBERS['commanded']}"
    assert (await store.get(key, dict))["granted"] == DOCUMENTS[key]["granted"]
    key = f"{PREFIX}open/{NUMBERS['running']}"
    assert (await store.get(key, str)).startswith(DOCUMENTS[key])


async def assert_the_dashboard_shows_everything(rig):
    pages = {f"pull/{NUMBERS[name]}": name for name in ENDINGS if name != "events_new"}
    pages |= {"pulls": "diverted", "queue": "linux", "trunk": "docs", "fleets": "lf.linux.large"}
    pages |= {"flaky": "no data on tests", "": "Trunk is", "search?q=diverted": "pull/"}
    pages |= {"cost": "no data", "outages": "no data before"}
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}) as session:
        for page, text in pages.items():
            async with session.get(f"{rig.server.url}/dashboard/{PROJECT}/{page}") as reply:
                assert reply.status == 200, page
                assert text in await reply.text(), page
