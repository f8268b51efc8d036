"""An SQLite that is too old, and a store with damaged pages."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from shunter import StoreError
from tests.runtime.node import payload


def path_of(url):
    return Path(url.removeprefix("sqlite:///"))


def damage(path, table):
    """Overwrite the table's first page, as a failing disk might."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 1")  # a write makes others drop cached pages
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (size,) = connection.execute("PRAGMA page_size").fetchone()
        sql = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        (page,) = connection.execute(sql, (table,)).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xa5" * size)


async def test_an_old_sqlite_is_refused_at_start(sqlite_node, sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"has SQLite 3\.34\.1, and the store needs 3\.35"):
        await sqlite_node.start()
    assert not path_of(sqlite_url).exists()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 35, 0))
    await sqlite_node.start()
    assert (await sqlite_node.get("/readyz"))[0] == 200


@pytest.mark.parametrize("table", ["shunter_deliveries", "shunter_lanes", "shunter_schema"])
async def test_a_damaged_store_is_refused_at_start(sqlite_node, sqlite_url, table):
    await sqlite_node.start()
    await sqlite_node.deliver(payload())
    await sqlite_node.servers.pop().stop()
    damage(path_of(sqlite_url), table)
    with pytest.raises(StoreError, match=r"shunter\.db is damaged: .* restore a backup"):
        await sqlite_node.start()


async def test_readiness_fails_for_good_once_damage_is_met(sqlite_node, sqlite_url, caplog):
    await sqlite_node.start()
    await sqlite_node.deliver(payload())
    damage(path_of(sqlite_url), "shunter_deliveries")
    assert (await sqlite_node.get("/readyz"))[0] == 200
    assert (await sqlite_node.send(payload()))[0] == 503
    assert "is damaged" in caplog.text
    await sqlite_node.advance(60)
    assert [(await sqlite_node.get("/readyz"))[0] for _ in range(2)] == [503, 503]
    assert (await sqlite_node.get("/healthz"))[0] == 200
