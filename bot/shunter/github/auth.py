"""The App's JWT and its installations' tokens."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Protocol

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from shunter.clock import Clock
from shunter.github.errors import GitHubError, NoToken, Refused

# GitHub refuses a JWT that is issued in its future, or ends over ten minutes into it.
_JWT_BACKDATED = 60
_JWT_VALID = 8 * 60
_JWT_USED = 4 * 60

_TOKEN_VALID = 3600.0
_TOKEN_MARGIN = 5 * 60.0


class Credentials(Protocol):
    takes_time_to_work: bool
    """Whether GitHub may answer 401 to a token that it has only just issued."""

    async def token(self) -> str: ...

    def reject(self, token: str) -> None:
        """GitHub answered 401 to this one."""


class AppCredentials:
    takes_time_to_work = False

    def __init__(self, app_id: str, key: RSAPrivateKey, clock: Clock) -> None:
        self._app_id = app_id
        self._key = key
        self._clock = clock
        self._token = ""
        self._signed = 0

    async def token(self) -> str:
        now = int(self._clock.now())
        if not self._token or not 0 <= now - self._signed < _JWT_USED:
            claims = {"iss": self._app_id, "iat": now - _JWT_BACKDATED, "exp": now + _JWT_VALID}
            self._token, self._signed = jwt.encode(claims, self._key, algorithm="RS256"), now
        return self._token

    def reject(self, token: str) -> None:
        if token == self._token:
            self._token = ""


class IssuedToken(msgspec.Struct, frozen=True):
    token: str
    expires_at: datetime


class InstallationCredentials:
    takes_time_to_work = True

    def __init__(self, mint: Callable[[], Awaitable[IssuedToken]], clock: Clock) -> None:
        self._mint = mint
        self._clock = clock
        self._token = ""
        self._expires = 0.0
        self._refresh: asyncio.Task[str] | None = None

    async def token(self) -> str:
        if self._token and self._clock.now() < self._expires - _TOKEN_MARGIN:
            return self._token
        if self._refresh is None:
            # One task for all callers, and it belongs to none of their lanes.
            self._refresh = asyncio.create_task(self._renew(), context=contextvars.Context())
            self._refresh.add_done_callback(self._renewed)
        try:
            return await asyncio.shield(self._refresh)
        except GitHubError:
            if self._token and self._clock.now() < self._expires:
                return self._token
            raise

    def reject(self, token: str) -> None:
        if token == self._token:
            self._token = ""

    async def _renew(self) -> str:
        try:
            issued = await self._mint()
        except Refused as error:
            # Passed on as it is, a 404 would tell the caller that its own file does not exist.
            message = f"GitHub gave no token for the installation: {error.message}"
            raise NoToken(error.status, message) from error
        self._token = issued.token
        self._expires = min(issued.expires_at.timestamp(), self._clock.now() + _TOKEN_VALID)
        return issued.token

    def _renewed(self, task: asyncio.Task[str]) -> None:
        self._refresh = None
        if not task.cancelled():
            task.exception()  # all callers may have left, and that is no fault to log
