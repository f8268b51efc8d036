"""A gidgethub client that also decodes into types."""

import asyncio
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeVar

import aiohttp
import msgspec
from cachetools import TTLCache
from gidgethub import sansio
from gidgethub.abc import GitHubAPI
from yarl import URL

from shunter.github.errors import Unavailable
from shunter.github.limits import Limits, Priority, Quota
from shunter.github.transport import USER_AGENT, Reply, Transport

T = TypeVar("T")

PAGE_SIZE = 100
# GitHub times out on big pages of some lists, such as the jobs of a large run.
# https://github.com/open-telemetry/opentelemetry-java-instrumentation/issues/18649
_SMALLER_PAGES = (30, 10)
_TIMED_OUT = (502, 504)
_REMEMBER_PAGE_SIZE = 3600.0

_JSON = "application/vnd.github+json"
_PUBLIC_GRAPHQL = "https://api.github.com/graphql"


class GitHub(GitHubAPI):
    """Acts as the App or as one installation. Every method raises `GitHubError` on failure.

    It never waits. It repeats a write only after a 401, a 307 or a 410, where nothing was done.
    """

    def __init__(self, transport: Transport) -> None:
        super().__init__(USER_AGENT, base_url=transport.base_url)
        self._transport = transport
        self._page_sizes: TTLCache[str, int] = TTLCache(
            1024, _REMEMBER_PAGE_SIZE, transport.clock.now
        )

    @property
    def api_version(self) -> str:
        return self._transport.version.current

    @property
    def session(self) -> aiohttp.ClientSession:
        """For fetching a `link`. It adds no credentials."""
        return self._transport.session

    @property
    def limits(self) -> Limits:
        return self._transport.limits

    def affords(self, priority: Priority) -> bool:
        """Whether a write of this priority leaves enough quota for those that matter more."""
        return self._transport.limits.affords(priority, self._transport.clock.now())

    @property
    def quota_low(self) -> bool:
        """Whether quota is so low that whatever can wait should."""
        return self._transport.limits.quota_low(self._transport.clock.now())

    @property
    def spare_calls(self) -> float:
        """How many calls the rest of this hour can do without. Below zero, it is short of them."""
        return self.calls_for(Priority.LOW)

    def calls_for(self, priority: Priority) -> float:
        """How many calls are left before those that are kept for higher priorities."""
        return self._transport.limits.spare_calls(self._transport.clock.now(), priority)

    @property
    def thrifty(self) -> bool:
        """Another name for `quota_low`."""
        return self.quota_low

    @property
    def quota(self) -> Quota | None:
        """The hourly quota, as of the latest reply that stated it."""
        return self._transport.limits.quota

    async def fetch(
        self,
        path: str,
        kind: type[T],
        *,
        method: str = "GET",
        params: Mapping[str, Any] | None = None,
        json: object = None,
        accept: str | None = None,
    ) -> T:
        """Send a request and decode the reply, or return it raw for `bytes`. Quote `path` first."""
        headers = {"accept": accept or _JSON}
        body = b""
        if json is not None:
            headers["content-type"] = "application/json; charset=utf-8"
            body = msgspec.json.encode(json)
        reply = await self._transport.send(method, self._url(path, params), headers, body)
        value: T = reply.body if kind is bytes else _decode(reply, kind)  # type: ignore[assignment]
        return value

    async def link(self, path: str) -> URL:
        """The short-lived link that a download redirects to. It is signed, so never log it."""
        return await self._transport.link(self._url(path, None))

    async def pages(
        self,
        path: str,
        kind: type[T],
        *,
        key: str | None = None,
        params: Mapping[str, Any] | None = None,
        limit: int | None = None,
        until: Callable[[T], bool] | None = None,
    ) -> list[T]:
        """A whole list, or its first `limit` items. `key` names the list within an object.

        The list ends before the first item for which `until` holds.
        """
        params = dict(params or {})
        first = int(params.pop("per_page", None) or min(limit or PAGE_SIZE, PAGE_SIZE))
        size = first = min(first, self._page_sizes.get(path, first))
        while True:
            try:
                items = await self._read(
                    path, kind, key, {"per_page": size, **params}, limit, until
                )
            except Unavailable as error:
                smaller = [each for each in _SMALLER_PAGES if each < size]
                if error.status not in _TIMED_OUT or not smaller:
                    raise
                size = smaller[0]
            else:
                if size < first:
                    self._page_sizes[path] = size
                return items

    async def _read(
        self,
        path: str,
        kind: type[T],
        key: str | None,
        cursor: Mapping[str, Any] | None,
        limit: int | None,
        until: Callable[[T], bool] | None,
    ) -> list[T]:
        items: list[T] = []
        visited = []
        while cursor is not None and (limit is None or len(items) < limit):
            if cursor in visited:
                raise Unavailable(0, f"The pages of {path} lead in a circle.")
            visited.append(cursor)
            page, cursor = await self.page(path, kind, key=key, params=cursor)
            wanted = list(takewhile(lambda item: not until(item), page)) if until else page
            items += wanted
            if len(wanted) < len(page):
                break
        return items[:limit]

    async def page(
        self,
        path: str,
        kind: type[T],
        *,
        key: str | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> tuple[list[T], Mapping[str, str] | None]:
        """One page of a list, and the `params` for the next if there is one."""
        url = self._url(path, {"per_page": PAGE_SIZE, **(params or {})})
        headers = {"accept": _JSON}
        reply = await self._transport.send("GET", url, headers, b"")
        items = _items(reply, kind, key)
        full = str(len(items)) == url.query["per_page"]
        if reply.cached and full and _next_page(reply) is None:
            # An ETag covers the body alone, and a full last page may have gained a successor.
            reply = await self._transport.send("GET", url, headers, b"", fresh=True)
            items = _items(reply, kind, key)
        following = _next_page(reply)
        return items, None if following is None else {**url.query, **following}

    def _url(self, path: str, params: Mapping[str, Any] | None) -> URL:
        url = URL(f"{self.base_url}/{path.removeprefix('/')}", encoded=True)
        query = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in (params or {}).items()
            if value is not None
        }
        return url.update_query(query) if query else url

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        if url == _PUBLIC_GRAPHQL:  # gidgethub's default, whatever the base URL
            url = f"{self.base_url.removesuffix('/v3')}/graphql"
        reply = await self._transport.send(method, URL(url), headers, body)
        return reply.status, reply.headers, reply.body

    async def sleep(self, seconds: float) -> None:
        """For callbacks written for gidgethub. The client itself never calls this."""
        await asyncio.sleep(seconds)


def _next_page(reply: Reply) -> Mapping[str, str] | None:
    # Only its query is used: behind a proxy, the link may name a host that is out of reach.
    _, _, link = sansio.decipher_response(200, {"link": reply.headers.get("link", "")}, b"")
    return dict(URL(link).query) if link else None


def _items(reply: Reply, kind: type[T], key: str | None) -> list[T]:
    page = _decode(reply, _page_type(kind, key))  # type: ignore[arg-type]
    items: list[T] = page.items if key else page
    return items


@lru_cache(maxsize=128)
def _page_type(kind: Any, key: str | None) -> Any:
    if key is None:
        return list[kind]
    return msgspec.defstruct("Page", [("items", list[kind])], rename={"items": key})


def _decode(reply: Reply, kind: Any) -> Any:
    try:
        return msgspec.json.decode(reply.body or b"null", type=kind)
    except (ValueError, RecursionError) as error:
        raise Unavailable(reply.status, f"GitHub's reply makes no sense: {error}") from error
