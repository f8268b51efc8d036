"""One request to GitHub: authenticated, guarded, cached and counted."""

import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp
from cachetools import LRUCache
from yarl import URL

from shunter.clock import Clock
from shunter.github import guard
from shunter.github.auth import Credentials
from shunter.github.errors import Refused, Unavailable, error_for
from shunter.github.limits import Limits
from shunter.github.versions import VERSION_HEADER, ApiVersion, next_version
from shunter.metrics import Metrics
from shunter.store.queues import current_lease

USER_AGENT = "shunter"

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_CACHE_BYTES = 8 * 1024 * 1024  # compressed, which is about a fifteenth
_CACHE_OVERHEAD = 800
_READS = ("GET", "HEAD")
_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 3
# These never wait, so counting them would only blur the limit on those that may.
_NO_CONTENT = re.compile(r"/git/(commits|refs)\b|/graphql$")


_CacheKey = tuple[Credentials, str, str, str]  # with the URL, the media type and the API version


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    cached: bool = False


class _Request(NamedTuple):
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes
    for_link: bool = False

    def with_header(self, name: str, value: str) -> "_Request":
        return self._replace(headers={**self.headers, name: value})


class _Remembered(NamedTuple):
    etag: str
    headers: dict[str, str]
    packed: bytes


class ReplyCache(LRUCache[_CacheKey, _Remembered]):
    """Replies with their ETags. All clients share its room, and each sees only its own."""

    def __init__(self) -> None:
        super().__init__(_CACHE_BYTES, _weight)


class Transport:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        base_url: str,
        credentials: Credentials,
        clock: Clock,
        metrics: Metrics,
        version: ApiVersion | None = None,
        *,
        cache: ReplyCache | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.base_url = base_url
        self.clock = clock
        self.limits = limits or Limits()
        self._base = URL(base_url)
        self.session = session
        self.version = version or ApiVersion()
        self._credentials = credentials
        self._metrics = metrics
        self._cache = ReplyCache() if cache is None else cache

    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes, *, fresh: bool = False
    ) -> Reply:
        """The successful reply, or a `GitHubError`. `fresh` passes over the cache."""
        method = method.upper()
        self._check_target(method, url, body)
        sent = {name.lower(): value for name, value in headers.items()}
        callers_own = not sent.keys().isdisjoint(("authorization", "if-none-match", "range"))
        if method != "GET" or callers_own:
            return await self._following(_Request(method, url, sent, body))

        key = (self._credentials, str(url), sent.get("accept", ""), self.version.current)
        known = None if fresh else self._cache.get(key)
        if known:
            sent["if-none-match"] = known.etag
        reply = await self._following(_Request(method, url, sent, body))
        if known and reply.status == 304:
            return Reply(200, known.headers, zlib.decompress(known.packed), cached=True)
        self._remember(key, reply)
        return reply

    async def link(self, url: URL) -> URL:
        """Where GitHub redirects a download to. The link is on another server, and not followed."""
        self._check_target("GET", url, b"")
        reply = await self._following(_Request("GET", url, {}, b"", for_link=True))
        if (target := _redirect(url, reply)) is None:
            raise Unavailable(reply.status, "GitHub gave no link to the download.")
        return target

    def _check_target(self, method: str, url: URL, body: bytes) -> None:
        base = self._base
        uploads = base.host == "api.github.com" and url.host == "uploads.github.com"
        if (url.scheme, url.port) != (base.scheme, base.port) or (
            url.host != base.host and not uploads
        ):
            raise Refused(403, f"Shunter sends its token only to {base.host}, not to {url.host}.")
        if method not in _READS:
            path = url.raw_path.removeprefix(base.raw_path).removeprefix("/api")
            guard.check_write(method, path, body)

    def _remember(self, key: _CacheKey, reply: Reply) -> None:
        self._cache.pop(key, None)
        if reply.status == 200 and (etag := reply.headers.get("etag")):
            names = ("content-type", "link")
            headers = {name: reply.headers[name] for name in names if name in reply.headers}
            entry = _Remembered(etag, headers, zlib.compress(reply.body, 1))
            if _weight(entry) <= _CACHE_BYTES // 4:
                self._cache[key] = entry

    async def _following(self, request: _Request) -> Reply:
        """A renamed repository redirects. aiohttp follows reads; writes must pass the guard."""
        for _ in range(_MAX_REDIRECTS + 1):
            reply = await self._versioned(request)
            target = _redirect(request.url, reply)
            if target is None:
                return reply
            if not self._is_api(target):
                if request.for_link:
                    return reply
                break
            if request.method not in _READS and reply.status not in (307, 308):
                break  # the other statuses do not ask for the same write again
            self._check_target(request.method, target, request.body)
            request = request._replace(url=target)
        raise error_for(reply.status, reply.headers, reply.body)

    def _is_api(self, url: URL) -> bool:
        root = self._base.raw_path.rstrip("/") + "/"
        return url.origin() == self._base.origin() and url.raw_path.startswith(root)

    async def _versioned(self, request: _Request) -> Reply:
        """An ended version gets 410, but so does an old log. The next version tells which."""
        version = self.version.current
        try:
            return await self._authenticated(request.with_header(VERSION_HEADER, version))
        except Refused as error:
            if error.status != 410 or (newer := next_version(version)) is None:
                raise
            gone = error
        try:
            reply = await self._authenticated(request.with_header(VERSION_HEADER, newer))
        except Refused as error:
            if error.status in (400, 410):  # 400: the server does not have that version
                raise gone from None
            self.version.move_to(newer)
            raise
        self.version.move_to(newer)
        return reply

    async def _authenticated(self, request: _Request) -> Reply:
        if "authorization" in request.headers:
            return await self._exchange(request)
        self.limits.check(self.clock.now(), write=_writes(request))  # before minting a token
        token = await self._credentials.token()
        try:
            return await self._exchange(request.with_header("authorization", f"Bearer {token}"))
        except Refused as error:
            if error.status != 401:
                raise
        self._credentials.reject(token)
        token = await self._credentials.token()
        try:
            return await self._exchange(request.with_header("authorization", f"Bearer {token}"))
        except Refused as error:
            # https://github.com/octokit/auth-app.js/issues/65
            if error.status == 401 and self._credentials.takes_time_to_work:
                raise self.limits.wait_for_token(self.clock.now(), error) from None
            raise

    async def _exchange(self, request: _Request) -> Reply:
        method, url, headers, body, for_link = request
        writes = _writes(request)
        self.limits.check(self.clock.now(), write=writes)
        reading = method in _READS
        if not reading and (lease := current_lease.get()):
            lease.check()
        status = 0
        try:
            async with self.session.request(
                method,
                url,
                headers={**headers, "user-agent": USER_AGENT},
                data=body or None,
                timeout=_TIMEOUT,
                allow_redirects=reading and not for_link,
                raise_for_status=False,
                middlewares=None if reading else (_only_once,),
            ) as response:
                reply = Reply(response.status, response.headers, await response.read())
                status = reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _unreachable(error) from None
        finally:
            self._metrics.api_calls.labels(method, str(status)).inc()
        self.version.observe(reply.headers, method, url.path)
        fine = (
            200 <= status < 300
            or (status == 304 and "if-none-match" in headers)
            or _redirect(url, reply) is not None
        )
        failure = None if fine else error_for(status, reply.headers, reply.body)
        self.limits.observe(self.clock.now(), reply.headers, failure, write=writes)
        if writes and not _NO_CONTENT.search(url.raw_path):
            self.limits.note_creation(self.clock.now())
        if failure:
            raise failure
        return reply


def _redirect(url: URL, reply: Reply) -> URL | None:
    if reply.status not in _REDIRECTS or not (location := reply.headers.get("location")):
        return None
    try:
        # As it is: a link's signature may not survive being quoted again.
        target = url.join(URL(location, encoded=True))
        return target if target.scheme in ("http", "https") and target.origin() else None
    except ValueError:
        return None


def _weight(entry: _Remembered) -> int:
    return len(entry.packed) + _CACHE_OVERHEAD


def _writes(request: _Request) -> bool:
    """Whether a request counts as a write. A limit on writes must not stop new tokens."""
    return request.method not in _READS and not request.url.raw_path.endswith("/access_tokens")


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT or DELETE on a broken connection, unless it never sees the error."""
    try:
        return await send(request)
    except aiohttp.ClientError as error:
        raise _unreachable(error) from None


def _unreachable(error: Exception) -> Unavailable:
    # Never the error's repr, nor the error as a cause: some carry the request's headers.
    text = re.sub(r"://[^/\s]*@", "://", str(error))  # a proxy's URL holds its password
    return Unavailable(0, f"No reply from GitHub: {text or type(error).__name__}")
