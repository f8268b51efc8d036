"""The `database_url` fixture: a test that takes it runs on an empty store of each kind."""

import os
import uuid
from contextlib import contextmanager, suppress

import pytest

POSTGRES_VARIABLE = "SHUNTER_TEST_POSTGRES_URL"


@contextmanager
def fresh_postgres_url():
    """A schema of its own, which is far quicker to make than a database."""
    url = os.environ.get(POSTGRES_VARIABLE)
    if not url:
        pytest.skip(f"needs PostgreSQL: set {POSTGRES_VARIABLE}")
    psycopg = pytest.importorskip("psycopg", reason="needs the postgres extra")
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        finally:
            # A fixture that outlives this one may still have a server writing there.
            for _ in range(3):
                with suppress(psycopg.errors.DeadlockDetected):
                    connection.execute(f"DROP SCHEMA {schema} CASCADE")
                    break


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'shunter.db'}"


@pytest.fixture
def postgres_url():
    with fresh_postgres_url() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("sqlite_url" if request.param == "sqlite" else "postgres_url")
