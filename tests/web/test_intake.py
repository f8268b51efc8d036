import asyncio
import io
import json
import random
import sqlite3
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter import StoreError
from shunter.events import parse_event
from shunter.runtime import turn
from shunter.store import inbox
from shunter.web import intake
from tests.runtime.node import job_payload, payload, signed

BODY = json.dumps(payload()).encode()


def payloads(node):
    seen = []

    @node.app.on("star")
    async def handler(event, ctx):
        seen.append(event.payload)

    return seen


async def test_one_delivery_id_is_acted_on_once_even_across_a_restart(node):
    seen = payloads(node)
    await node.start()
    answers = await asyncio.gather(*(node.send(payload(), delivery="d") for _ in range(3)))
    assert sorted(answers) == [(202, "duplicate"), (202, "duplicate"), (202, "stored")]
    await node.advance(3 * 24 * 3600)
    await node.restart()
    assert await node.send(payload(), delivery="d") == (202, "duplicate")
    await node.server.idle()
    assert len(seen) == 1


async def test_the_answer_waits_for_the_commit(node, monkeypatch):
    await node.start()
    await node.server.idle()
    commit, entered, gate = node.store.database.commit, asyncio.Event(), asyncio.Event()

    async def slow(*arguments):
        entered.set()
        await gate.wait()
        return await commit(*arguments)

    monkeypatch.setattr(node.store.database, "commit", slow)
    answer = asyncio.create_task(node.send(payload(), delivery="d"))
    await entered.wait()
    await node.get("/healthz")
    assert not answer.done()
    gate.set()
    assert await answer == (202, "stored")


def without(name):
    return {key: value for key, value in signed(BODY).items() if key != name}


def malformed(data, event="star"):
    body = data if isinstance(data, bytes) else json.dumps(data).encode()
    return body, signed(body, event), 400


REFUSED = {
    "unsigned": (BODY, without("X-Hub-Signature-256"), 401),
    "another secret": (BODY, signed(BODY, secret="other"), 401),
    "tampered": (BODY + b" ", signed(BODY), 401),
    "odd signature": (BODY, signed(BODY) | {"X-Hub-Signature-256": "sha256=é"}, 401),
    "no event": (BODY, without("X-GitHub-Event"), 400),
    "no id": (BODY, without("X-GitHub-Delivery"), 400),
    "posing as the timer": malformed(BODY, "shunter.wake"),
    "empty": malformed(b""),
    "cut short": malformed(BODY[:-5]),
    "no object": malformed([1]),
    "not UTF-8": malformed(b'{"action": "\xff"}'),
    "too deep": malformed(b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
    "another event's payload": malformed(BODY, "pull_request"),
    "NUL in the action": malformed(payload(action="a\0")),
    "NUL in the lane": malformed(
        payload(workflow_job=job_payload(0)["workflow_job"] | {"head_sha": "\0"}), "workflow_job"
    ),
    "huge id": malformed(payload(installation=2**64)),
}


@pytest.mark.parametrize("case", REFUSED)
async def test_a_bad_request_gets_a_4xx_and_is_not_stored(sqlite_node, case):
    body, headers, expected = REFUSED[case]
    await sqlite_node.start()
    status, _ = await sqlite_node.post(body, headers)
    assert status == expected
    assert await sqlite_node.store.inbox.newest(["new", "done"], 1) == []


async def test_25_mb_are_accepted(node, monkeypatch):
    monkeypatch.setattr(inbox, "ADD_SECONDS", 60)  # however busy the machine is
    seen = payloads(node)
    await node.start()
    room = intake.MAX_BODY_BYTES - len(json.dumps(payload(text="")))
    body = json.dumps(payload(text="x" * room)).encode()
    assert await node.post(io.BytesIO(body), signed(body)) == (202, "stored")
    await node.server.idle()
    assert len(seen[0]["text"]) == room


async def test_more_is_refused_before_the_body_is_sent(sqlite_node):
    await sqlite_node.start()
    host, port = sqlite_node.server.url.removeprefix("http://").split(":")
    reader, writer = await asyncio.open_connection(host, port)
    length = intake.MAX_BODY_BYTES + 1
    writer.write(b"POST /webhook HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % length)
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_more_is_refused_when_it_comes_without_a_length(sqlite_node):
    async def chunks():
        for _ in range(26):
            yield b" " * 1024 * 1024

    await sqlite_node.start()
    assert (await sqlite_node.post(chunks(), signed(b"")))[0] == 413


async def test_a_form_encoded_body_reads_like_json(sqlite_node):
    seen = payloads(sqlite_node)
    data = payload(text="a+b & c=d 100% é😀" * 10_000)
    body = f"payload={quote_plus(json.dumps(data, ensure_ascii=False))}".encode()
    await sqlite_node.start()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert await sqlite_node.post(body, signed(body) | form) == (202, "stored")
    await sqlite_node.server.idle()
    assert seen == [data]


@given(st.binary(), st.integers(3, 9))
def test_a_form_decodes_alike_wherever_it_is_cut(data, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intake, "_FORM_CHUNK", size)
        decoding = intake._form_payload(f"payload={quote_plus(data)}".encode())
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            assert runner.run(decoding) == data


async def test_a_sender_that_waits_for_100_continue_gets_it(sqlite_node):
    await sqlite_node.start()
    url = f"{sqlite_node.server.url}/webhook"
    async with sqlite_node.session.post(url, data=BODY, headers=signed(BODY), expect100=True) as r:
        assert r.status == 202


async def test_large_bodies_share_a_budget_that_spares_ordinary_ones(sqlite_node, monkeypatch):
    node, rest_may_follow = sqlite_node, asyncio.Event()
    monkeypatch.setattr(intake, "_BUDGET_BYTES", 1_000_000)
    server = await node.start()
    large = payload(text="x" * 1_000_000)

    async def unfinished():
        yield b"x" * (intake._ORDINARY_BYTES + 1_000_000)
        await rest_may_follow.wait()

    hog = asyncio.create_task(node.post(unfinished(), signed(b"")))
    while server._site._intake._budget_spent < 1_000_000:
        await node.get("/healthz")
    assert (await node.send(large))[0] == 503
    assert (await node.send(payload(text="x" * 250_000)))[0] == 202
    rest_may_follow.set()
    assert (await hog)[0] == 401
    assert [(await node.send(large))[0] for _ in range(2)] == [202, 202]


async def test_a_full_disk_gives_503_until_there_is_room(sqlite_node):
    node, data = sqlite_node, payload(text=random.Random(0).randbytes(100_000).hex())
    seen = payloads(node)
    await node.start()
    await node.server.idle()
    connection = node.store.database._writer
    (pages,) = connection.execute("PRAGMA page_count").fetchone()
    connection.execute(f"PRAGMA max_page_count = {pages}")
    assert (await node.send(data, delivery="d"))[0] == 503
    connection.execute("PRAGMA query_only = ON")
    assert (await node.get("/readyz"))[0] == 503
    assert "shunter_store_up 0.0" in (await node.get("/metrics"))[1]
    assert (await node.get("/healthz"))[0] == 200
    connection.execute("PRAGMA query_only = OFF")
    connection.execute("PRAGMA max_page_count = 1000000")
    assert (await node.get("/readyz"))[0] == 200
    await node.deliver(data, delivery="d")
    assert seen == [data]


async def test_a_database_that_hangs_gives_503_in_time_and_no_pile_of_bodies(
    postgres_node, monkeypatch
):
    psycopg = pytest.importorskip("psycopg")
    node = postgres_node
    seen = payloads(node)
    await node.start()
    await node.server.idle()
    assert inbox.ADD_SECONDS <= 5  # GitHub waits ten
    async with await psycopg.AsyncConnection.connect(node.options["database_url"]) as other:
        await other.execute("LOCK shunter_deliveries")
        with monkeypatch.context() as patch:
            patch.setattr(inbox, "ADD_SECONDS", 0.1)
            answers = [(await node.send(payload(n=n), delivery=f"d{n}"))[0] for n in range(3)]
    assert answers == [503] * 3
    await node.server.idle()
    assert [each["n"] for each in seen] == [0]  # only its commit had begun
    for n in range(3):
        await node.deliver(payload(n=n), delivery=f"d{n}")
    assert [each["n"] for each in seen] == [0, 1, 2]


async def test_intake_waits_for_another_writer_without_blocking_the_server(sqlite_node):
    await sqlite_node.start()
    await sqlite_node.server.idle()
    other = sqlite3.connect(sqlite_node.store.database.path)
    other.execute("BEGIN IMMEDIATE")
    answer = asyncio.create_task(sqlite_node.send(payload()))
    while not sqlite_node.store.writer.busy:
        assert (await sqlite_node.get("/healthz"))[0] == 200
    assert (await sqlite_node.get("/readyz"))[0] == 200
    other.close()
    assert await answer == (202, "stored")


async def test_a_second_server_on_one_file_is_refused(sqlite_node):
    await sqlite_node.start()
    with pytest.raises(StoreError, match="Another Shunter"):
        await sqlite_node.start()
    await sqlite_node.deliver(payload())


@pytest.mark.parametrize(
    ("allowed", "answer"),
    [({"7"}, "stored"), ({"ACME"}, "stored"), ({"8", "other"}, "ignored"), (set(), "stored")],
)
async def test_strangers_installations_are_not_stored(sqlite_node, allowed, answer):
    await sqlite_node.start(installations=allowed)
    account = {"installation": {"id": 7, "account": {"login": "acme"}}}
    organization = {"installation": {"id": 7}, "organization": {"login": "acme"}}
    for number, data in enumerate([payload(), account, organization]):
        assert await sqlite_node.send(data, delivery=f"d{number}") == (202, answer)
        assert await sqlite_node.store.received(f"d{number}") == (answer == "stored")
    assert await sqlite_node.send({"zen": "hi"}, "ping") == (202, "stored")


async def test_an_event_is_parsed_once_unless_it_is_too_large_to_keep(node, monkeypatch):
    seen, parsed = payloads(node), []
    monkeypatch.setattr(
        turn, "parse_event", lambda *given: parsed.append(given) or parse_event(*given)
    )
    await node.start()
    await node.deliver(payload())
    assert (len(seen), len(parsed)) == (1, 0)
    await node.deliver(payload(filler="x" * 3_000_000))
    assert (len(seen), len(parsed)) == (2, 1)
