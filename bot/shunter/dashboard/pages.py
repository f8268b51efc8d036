"""The dashboard's addresses. All links are relative, so it works under any prefix or proxy."""

import logging
import re
from dataclasses import dataclass

from aiohttp import web
from yarl import URL

from shunter.context import Services
from shunter.dashboard import documents
from shunter.dashboard.content import Page, Redirect, RepositoryPages, trouble
from shunter.dashboard.operations import read_operations
from shunter.dashboard.reading import Reader, read_repositories
from shunter.dashboard.rendering import ASSETS, asset, render
from shunter.repositories import RepositoryRecord
from shunter.store import StoreError

REFRESH_SECONDS = 30

_LOGGER = logging.getLogger("shunter.dashboard")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_PAUSED = "shunter-paused"  # a cookie, so that the pause outlasts any link or form
_REPOSITORIES = 50  # on one page


@dataclass(frozen=True, slots=True)
class _Frame:
    """What every page shows around its content."""

    root: str  # the way from this page up to the dashboard's first
    url: URL
    now: float
    refresh: int | None
    banner: str
    repositories: list[RepositoryRecord]
    repository: RepositoryRecord | None

    @property
    def home(self) -> str:
        return f"{self.root}{self.repository.full_name}/" if self.repository else self.root

    def link(self, *without: str, **query: str) -> str:
        """To this page, with another query."""
        return f"?{self.url.without_query_params(*without).update_query(query).raw_query_string}"


async def respond(
    services: Services, request: web.Request, *, refresh: int = REFRESH_SECONDS, banner: str = ""
) -> web.Response:
    """Answer a request to `dashboard.ROUTE`. The caller has checked who is asking."""
    if not request.match_info["page"]:
        return _redirect("dashboard/", request)
    path = request.match_info["page"].removeprefix("/")
    if path in ASSETS:
        headers = _HEADERS | {"Cache-Control": "private, max-age=86400"}
        return web.Response(body=asset(path), content_type=ASSETS[path], headers=headers)
    visit = _Visit(services, request, path)
    try:
        page = await visit.answer()
    except StoreError as error:
        _LOGGER.error("The dashboard cannot read the store: %s", error)
        page = trouble(503, "The store is failing", "The server's log has the cause.")
    if isinstance(page, Redirect):
        return _redirect(visit.root + page.path, request)
    if _wants_json(request):
        body = documents.encode({"now": visit.now, **page.data})
        return web.json_response(body=body, status=page.status, headers=_HEADERS)
    return visit.html(page, refresh, banner)


class _Visit:
    def __init__(self, services: Services, request: web.Request, path: str) -> None:
        self.now = services.clock.now()
        self.root = "../" * path.count("/") or "./"
        self._store = services.store
        self._request = request
        self._path = path
        self._repositories: list[RepositoryRecord] = []
        self._repository: RepositoryRecord | None = None

    async def answer(self) -> Page | Redirect:
        self._repositories = await read_repositories(self._store)
        if len(self._repositories) == 1:
            self._repository = self._repositories[0]
        if not self._path:
            # A script gets the same shape, however many repositories there are.
            if self._repository and not _wants_json(self._request):
                return Redirect(f"{self._repository.full_name}/")
            return await self._list_repositories()
        if self._path == "status":
            return await self._status()
        if self._path == "status/":
            return Redirect("status")
        for repository in self._repositories:
            name = re.escape(repository.full_name)
            if found := re.fullmatch(rf"{name}(?:/(.*))?", self._path, re.IGNORECASE):
                self._repository = repository
                if found[1] is None:
                    return Redirect(f"{repository.full_name}/")
                pages = RepositoryPages(self._store, repository, self._request.query, self.now)
                return await pages.answer(found[1])
        return trouble(404, "No such page", "A renamed repository is under its new name.")

    def html(self, page: Page, refresh: int, banner: str) -> web.Response:
        request = self._request
        asked = request.query.get("refresh")
        paused = asked == "off" or (asked != "on" and _PAUSED in request.cookies)
        frame = _Frame(
            root=self.root,
            url=request.rel_url.without_query_params("refresh"),
            now=self.now,
            refresh=None if paused else refresh,
            banner=banner,
            repositories=self._repositories,
            repository=self._repository,
        )
        body = render(page.template, frame=frame, **page.data, **page.layout)
        response = web.Response(
            body=body.encode(errors="replace"),
            status=page.status,
            content_type="text/html",
            charset="utf-8",
            headers=_HEADERS,
        )
        if asked == "off":
            response.set_cookie(_PAUSED, "1", httponly=True, samesite="Lax")
        elif asked == "on":
            response.del_cookie(_PAUSED)
        return response

    async def _list_repositories(self) -> Page:
        start, wanted = (self._request.query.get(name, "").casefold() for name in ("from", "q"))
        matching = [each for each in self._repositories if wanted in each.full_name.casefold()]
        first = sum(each.full_name.casefold() < start for each in matching)
        shown, rest = matching[first : first + _REPOSITORIES], matching[first + _REPOSITORIES :]
        rows = [
            {"repository": each, "trunk_state": await Reader(self._store, each.id).trunk()}
            for each in shown
        ]
        data = {
            "repositories": rows,
            "previous": matching[max(first - _REPOSITORIES, 0)].full_name if first else None,
            "next": rest[0].full_name if rest else None,
        }
        return Page("repositories.html", data)

    async def _status(self) -> Page:
        operations = await read_operations(self._store, self._repositories, self.now)
        status = operations.status
        data = {
            "holdups": operations.holdups,
            "backlog": {"total": status.backlog, "oldest": status.oldest},
            "rate_limited": len(status.limited),
            "parked_total": status.parked,
            "failing_total": len(status.failing_wakes),
            "waiting": operations.waiting,
            "parked": operations.parked,
            "failing": operations.failing,
            "quotas": operations.quotas,
        }
        return Page("status.html", data, {"places": operations.places})


def _wants_json(request: web.Request) -> bool:
    accepted = request.headers.get("Accept", "")
    return request.query.get("format") == "json" or accepted.startswith("application/json")


def _redirect(location: str, request: web.Request) -> web.Response:
    kept = request.rel_url.without_query_params("q", "number").raw_query_string
    if kept:
        location += f"{'&' if '?' in location else '?'}{kept}"
    return web.Response(status=302, headers=_HEADERS | {"Location": location})
