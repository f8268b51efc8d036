"""Errors of psycopg and procrastinate, as the store reports them."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from procrastinate.exceptions import ProcrastinateException

from shunter.store.database import StoreError


@contextmanager
def translated(verb: str) -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, ProcrastinateException) as error:
        # The first line only: the others quote the statement, and with it a payload.
        cause = error.__cause__ if isinstance(error, ProcrastinateException) else None
        reason = str(cause or error).partition("\n")[0]
        raise StoreError(f"Cannot {verb} the PostgreSQL store: {reason}") from None
