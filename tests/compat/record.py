"""Writes `fa08096/`: a store with work in flight, and the API writes that led to it.

Run it from the project's root, with a Python that has commit fa08096 installed:

    /path/to/fa08096/.venv/bin/python -m tests.compat.record

It reaches into that commit's internals, and is not meant to run on any other.
"""

import asyncio
import itertools
import json
import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from shunter import Wake
from shunter.runtime import retries, turn
from shunter.simulator import Rig
from shunter.store import Store, packing, postgres, schema
from tests.compat.identifiers import identifiers
from tests.compat.story import NUMBERS, PROJECT, Story, branch

FOLDER = Path(__file__).parent / "fa08096"


class Recorder:
    def __init__(self, rig):
        self.rig, self.github = rig, rig.github
        self.step, self.writes, self.ids = 0, [], {}
        self.fails = lambda handler: False
        self.restarts = False
        # Apart from the ids that a replay makes, so that the two are never confused.
        self.github._world._ids = itertools.count(10_000_000_001)
        self.github._world._small_ids = itertools.count(7_000_001)
        self.github.faults.on_request(_is_write, self._note_write, times=None, after=True)
        self._call_handler, turn.call_handler = turn.call_handler, self._call
        Store.prune = _keep_expired_documents
        self.story = Story(self.github, self.wait, self.trouble)

    def _note_write(self, call):
        self.writes.append((self.step, call))

    async def _call(self, handler, event, ctx):
        if self.fails(handler):
            return retries.Failure("Unavailable: GitHub answered 502")
        return await self._call_handler(handler, event, ctx)

    async def wait(self, seconds):
        if self.restarts:  # a start runs the periodic jobs
            self.restarts = False
            await self.rig.restart()
        await self.rig.advance(seconds)
        self.step += 1
        self.ids |= identifiers(self.story.repos)

    def trouble(self, name):
        faults = self.github.faults
        match name:
            case "start" | "none":
                self.fails = lambda handler: False
            case "park a command, and lose a webhook for good":
                self.fails = lambda handler: handler.name.endswith(".commented")
                faults.drop_webhooks("pull_request.edited", times=1, logged=True)
                faults.fail("POST /app/hook/deliveries/*", times=None)
            case "fleet statistics are not counted":
                self.fails = lambda handler: handler.name.endswith(".watch_fleets")
                faults.drop_webhooks("push", times=1, logged=True)
            case "writes fail":
                self._fail_writes()
                self.restarts = True
            case "timers fail":
                self.fails = lambda handler: handler.event == Wake.name
                for lane in (f"repo/{self.story.repo.id}", "app"):
                    self.rig.server.store.wake(lane)
            case "every handler fails":
                self.fails = lambda handler: True
                self._send_again(lambda hook: hook.name in _REPEATED, last_only=True)
                self.rig.server.store.wake(f"installation/{self.story.repo.installation.id}")
            case "nothing is handled":
                turn.Turn.run = _do_nothing
                # As after a crash between carrying out a command and marking its delivery.
                self._send_again(
                    lambda hook: (
                        hook.name == "issue_comment.created"
                        and hook.payload["issue"]["number"] == NUMBERS["commanded"]
                        and hook.payload["comment"]["body"].startswith("/ci")
                    )
                )
            case _:
                raise ValueError(name)

    def _send_again(self, matches, *, last_only=False):
        hooks = [hook for hook in self.github.webhooks.sent if matches(hook)]
        for hook in {hook.name: hook for hook in hooks}.values() if last_only else hooks:
            self.github.webhooks.send(hook.event, hook.payload)

    def _fail_writes(self):
        faults, pulls = self.github.faults, self.story.pulls

        def fail(match, **options):
            faults.fail(match, 502, times=None, **options)

        def dispatch_for(name):
            return lambda call: call.path.endswith("/dispatches") and branch(name) in str(call.body)

        def names_head(call):
            pull = pulls.get("check_in_doubt")
            return pull and "check-runs" in call.path and pull.head in f"{call} {call.body}"

        comments = f"/repos/{PROJECT}/issues/{NUMBERS['reply_in_doubt']}/comments"
        fail("POST */rerun*")
        fail("POST */cancel")
        fail(f"POST {comments}", after=True)
        fail(f"GET {comments}")
        fail(names_head, after=True)
        fail(dispatch_for("dispatch_acted"), after=True)
        fail(dispatch_for("dispatch_lost"))
        fail(lambda call: call.query.get("branch") == branch("dispatch_acted"))
        faults.drop_webhooks(lambda hook: branch("dispatch_acted") in json.dumps(hook.payload))
        fail(lambda call: "/git/ref" in call.path and branch("dispatch_unsent") in str(call.body))


_REPEATED = ("installation.created", "installation_repositories.added", "merge_group.destroyed")


def _is_write(call):
    """Reading a pull request counts, as it makes GitHub compute the test merge."""
    acts = call.method != "GET" or call.endpoint.endswith("/pulls/{pull_number}")
    return acts and call.path.startswith("/repos/")


async def _keep_expired_documents(store, limit):
    return 0


async def _do_nothing(turn):
    pass


def _dump(name, rows):
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    (FOLDER / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


def _rows(database, table):
    for row in database.execute(f"SELECT * FROM shunter_{table} ORDER BY 1"):
        yield {name: _readable(name, row[name]) for name in row.keys() if row[name] is not None}  # noqa: SIM118


def _readable(column, value):
    if not isinstance(value, bytes):
        return value
    return value.decode() if column == "key" else json.loads(packing.unpack(value))


async def main():
    logging.disable()
    FOLDER.mkdir(exist_ok=True)
    async with Rig() as rig:
        recorder = Recorder(rig)
        await recorder.story.play()
        await rig.stop_server()
        with closing(sqlite3.connect(rig.database_url.removeprefix("sqlite:///"))) as database:
            database.row_factory = sqlite3.Row
            for table in ("documents", "lanes", "deliveries"):
                _dump(table, _rows(database, table))
    _dump(
        "writes",
        (
            {"step": step, "at": c.at, "method": c.method, "path": c.path, "body": c.body}
            for step, c in recorder.writes
            if c.injected or c.status < 400
        ),
    )
    facts = {
        "app_id": rig.github.app.id,
        "schema": {
            "sqlite": [schema.VERSION_TABLE, *schema.upgrade(0, postgresql=False)],
            "postgresql": [
                schema.VERSION_TABLE,
                postgres._FENCE,
                *schema.upgrade(0, postgresql=True),
            ],
        },
        "handlers": [[h.name, h.event, sorted(h.actions)] for h in rig.app._handlers],
        "identifiers": recorder.ids,
    }
    (FOLDER / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(main())
