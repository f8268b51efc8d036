"""Brings a rig to the moment at which fa08096 was stopped: its store, and GitHub as it left it.

The simulator may come to make other ids and SHAs than it did for the recording. So the server
talks to it through `Translator`, and the store is loaded exactly as it was written.
"""

import hmac
import json
import re
import sqlite3
from collections import defaultdict
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiohttp
import msgspec
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from shunter.store.compression import zstd
from tests.compat.identifiers import identifiers
from tests.compat.story import Story

FOLDER = Path(__file__).parent / "fa08096"
FACTS = json.loads((FOLDER / "facts.json").read_text())

_TOKEN = re.compile(r"\b(?:[0-9a-f]{40}|[0-9]{4,})\b")
_PER_HOP = {"host", "content-length", "content-encoding", "transfer-encoding", "connection"}


def rows(name):
    lines = (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def load_store(url):
    """Fill an empty database with the release's tables and rows, by plain SQL."""
    if url.startswith("sqlite"):
        kind, mark, connection = "sqlite", "?", sqlite3.connect(url.removeprefix("sqlite:///"))
    else:
        import psycopg
        from procrastinate.schema import SchemaManager

        kind, mark, connection = "postgresql", "%s", psycopg.connect(url)
        connection.execute(SchemaManager.get_schema())
    with closing(connection):
        for statement in FACTS["schema"][kind]:
            connection.execute(statement)
        for table in ("documents", "lanes", "deliveries"):
            for row in rows(table):
                row.pop("seq", None)
                names, marks = ", ".join(row), ", ".join([mark] * len(row))
                values = [_stored(column, value) for column, value in row.items()]
                connection.execute(
                    f"INSERT INTO shunter_{table} ({names}) VALUES ({marks})", values
                )
        connection.commit()


def _stored(column, value):
    if column == "key":
        return value.encode()
    if column == "body":
        return zstd.compress(msgspec.json.encode(value))
    return msgspec.json.encode(value) if column in ("value", "debts", "progress") else value


class Translator:
    """A proxy for API calls and webhooks, which swaps recorded identifiers for today's."""

    def __init__(self, rig, repos, session):
        self._rig, self._repos, self._session = rig, repos, session
        self._known = {}
        self.url = ""

    def _swaps(self):
        self._known |= identifiers(self._repos)
        recorded = FACTS["identifiers"]
        return {recorded[label]: now for label, now in self._known.items() if label in recorded}

    def to_github(self, text):
        return _swap(text, self._swaps())

    def to_server(self, text):
        swaps = {now: recorded for recorded, now in self._swaps().items()}
        return _swap(text.replace(self._rig.github.url, self.url), swaps)

    async def handle(self, request):
        github = self._rig.github
        headers, body = _end_to_end(request.headers), (await request.read()).decode("latin-1")
        if request.path == "/webhook":
            url, body = github.app.webhook_url, self.to_server(body).encode("latin-1")
            signature = hmac.digest(github.app.webhook_secret.encode(), body, "sha256")
            headers["X-Hub-Signature-256"] = f"sha256={signature.hex()}"
        else:
            url = URL(github.url + self.to_github(request.raw_path), encoded=True)
            body = self.to_github(body).encode("latin-1")
        async with self._session.request(
            request.method, url, headers=headers, data=body, allow_redirects=False
        ) as reply:
            content = self.to_server((await reply.read()).decode("latin-1")).encode("latin-1")
            headers = _end_to_end(reply.headers)
        for name in headers.keys() & {"Link", "Location"}:
            headers[name] = self.to_server(headers[name])
        return web.Response(status=reply.status, headers=headers, body=content)


def _swap(text, swaps):
    return _TOKEN.sub(lambda found: swaps.get(found[0], found[0]), text)


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _PER_HOP}


class _Replay:
    """Plays the story with no server, and makes the release's API writes at their times."""

    def __init__(self, rig, session):
        self._rig, self._session = rig, session
        self._step, self._writes = 0, defaultdict(list)
        for write in rows("writes"):
            self._writes[write["step"]].append(write)
        self.story = Story(rig.github, self._wait, trouble=lambda name: None)
        self.translator = Translator(rig, self.story.repos, session)

    async def _wait(self, seconds):
        clock = self._rig.clock
        end = clock.now() + seconds
        for write in self._writes[self._step]:
            clock.advance_to(write["at"])
            await self._send(write)
        clock.advance_to(end)
        self._step += 1

    async def _send(self, write):
        github, swap = self._rig.github, self.translator.to_github
        async with self._session.request(
            write["method"],
            github.url + swap(write["path"]),
            json=json.loads(swap(json.dumps(write["body"]))),
            headers={"Authorization": f"token {github.token(self.story.repo)}"},
        ) as reply:
            assert reply.ok, f"The simulator now refuses {write}: {await reply.text()}"


@asynccontextmanager
async def upgraded(rig, database_url):
    """Yields the story. `rig.start_server()` then starts today's code on the release's store."""
    github = rig.github
    await rig.stop_server()
    github.app.id = FACTS["app_id"]
    load_store(database_url)
    async with aiohttp.ClientSession() as session:
        replay = _Replay(rig, session)
        unheard = github.faults.drop_webhooks()  # the store has them already
        await replay.story.play()
        unheard.remove()
        async with RawTestServer(replay.translator.handle) as proxy:
            replay.translator.url = url = str(proxy.make_url("")).rstrip("/")
            github.webhooks.replicas = [f"{url}/webhook"]
            rig.database_url, rig.settings["github_api_url"] = database_url, url
            try:
                yield replay.story
            finally:
                await rig.stop_server()
