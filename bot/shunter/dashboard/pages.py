"""The dashboard's addresses. All links are relative, so it works under any prefix or proxy."""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from shunter.ci.views import Section
from shunter.context import Services
from shunter.dashboard import reading
from shunter.dashboard.flaky import flakiness_of
from shunter.dashboard.fleets import DEFAULT_SPAN, SPANS, comparison_of
from shunter.dashboard.grid import grid_of
from shunter.dashboard.rendering import ASSETS, asset, render
from shunter.dashboard.timeline import timeline_of
from shunter.lanes import Lane
from shunter.repositories import RepositoryRecord
from shunter.store import StoreError

ROUTE = "/dashboard{page:(?:/.*)?}"
REFRESH_SECONDS = 30

_LOGGER = logging.getLogger("shunter.dashboard")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_ROWS: dict[Section, int] = {"trunk": 5, "queue": 4, "pulls": 25}
_ROWS_ALONE = 50
_NUMBER = r"[1-9][0-9]{0,9}"


@dataclass(frozen=True, slots=True)
class _Frame:
    """What every page shows around its content."""

    root: str  # the way from this page up to the dashboard's first
    now: float
    refresh: int | None
    toggle: str  # the query that pauses or resumes the refresh
    banner: str
    repositories: list[RepositoryRecord]
    repository: RepositoryRecord | None

    @property
    def home(self) -> str:
        return f"{self.root}{self.repository.full_name}/" if self.repository else self.root


async def respond(
    services: Services, request: web.Request, *, refresh: int = REFRESH_SECONDS, banner: str = ""
) -> web.Response:
    """Answer a request to `ROUTE`. The caller has checked who is asking."""
    if not request.match_info["page"]:
        return _redirect("dashboard/")
    path = request.match_info["page"].removeprefix("/")
    if path in ASSETS:
        headers = _HEADERS | {"Cache-Control": "private, max-age=86400"}
        return web.Response(body=asset(path), content_type=ASSETS[path], headers=headers)
    visit = _Visit(services, request, path, refresh, banner)
    try:
        return await visit.answer()
    except StoreError as error:
        _LOGGER.error("The dashboard cannot read the store: %s", error)
        return visit.trouble(503, "The store is failing", "The server's log has the cause.")


class _Visit:
    def __init__(
        self, services: Services, request: web.Request, path: str, refresh: int, banner: str
    ) -> None:
        self._store = services.store
        self._now = services.clock.now()
        self._url = request.rel_url
        self._path = path
        self._refresh = refresh
        self._banner = banner
        self._repositories: list[RepositoryRecord] = []
        self._repository: RepositoryRecord | None = None

    async def answer(self) -> web.Response:
        self._repositories = await reading.read_repositories(self._store)
        if len(self._repositories) == 1:
            self._repository = self._repositories[0]
        if not self._path:
            if self._repository:
                return _redirect(f"./{self._repository.full_name}/")
            return self._page("repositories.html")
        if self._path == "status":
            view = await reading.read_operations(self._store, self._repositories, self._now)
            return self._page("status.html", operations=view)
        for repository in self._repositories:
            name = re.escape(repository.full_name)
            if found := re.fullmatch(rf"{name}(/.*)?", self._path, re.IGNORECASE):
                self._repository = repository
                if found[1] is None:
                    return _redirect(f"../{repository.full_name}/")
                return await self._within(repository, found[1])
        return self._no_such_page()

    def trouble(self, status: int, heading: str, advice: str) -> web.Response:
        return self._page("trouble.html", status, heading=heading, advice=advice)

    async def _within(self, repository: RepositoryRecord, path: str) -> web.Response:
        pages: dict[str, Callable[..., Awaitable[web.Response]]] = {
            "/": self._grid,
            "/(pulls|queue|trunk)": self._section,
            "/pull": self._find_pull,
            f"/pull/({_NUMBER})": self._pull,
            "/commit/([0-9a-f]{40,64})": self._commit,
            "/flaky": self._flaky,
            "/fleets": self._fleets,
        }
        for pattern, page in pages.items():
            if found := re.fullmatch(pattern, path):
                return await page(repository.id, *found.groups())
        return self._no_such_page()

    async def _grid(self, repository_id: int) -> web.Response:
        listings = {
            section: await reading.read_cards(self._store, repository_id, section, rows)
            for section, rows in _ROWS.items()
        }
        starved = await reading.read_starved_labels(self._store, repository_id, self._now)
        return self._page("grid.html", grid=grid_of(listings), whole=True, starved=starved)

    async def _section(self, repository_id: int, section: Section) -> web.Response:
        after = self._url.query.get("after", "")
        if not re.fullmatch(r"[0-9a-f.-]{0,100}", after):
            return self._no_such_page()
        listing = await reading.read_cards(self._store, repository_id, section, _ROWS_ALONE, after)
        return self._page("grid.html", grid=grid_of({section: listing}), whole=False, starved=[])

    async def _find_pull(self, repository_id: int) -> web.Response:
        """Takes `12`, `#12` or the pull request's address on GitHub."""
        typed = self._url.query.get("number", "").strip()
        if found := re.fullmatch(rf"(?:#|\S*/pull/)?({_NUMBER})(?:[/#?]\S*)?", typed):
            return _redirect(f"pull/{found[1]}")
        return self.trouble(404, "That is no pull request", "Give its number, or its address.")

    async def _pull(self, repository_id: int, number: str) -> web.Response:
        return await self._change(Lane.of_pull(repository_id, int(number)), f"#{number}")

    async def _commit(self, repository_id: int, sha: str) -> web.Response:
        return await self._change(Lane.of_commit(repository_id, sha), sha[:7])

    async def _change(self, lane: Lane, name: str) -> web.Response:
        history = await reading.read_history(self._store, lane)
        if history is None:
            advice = "Shunter has not tested it, or its history has expired."
            return self.trouble(404, f"Nothing is known of {name}", advice)
        platform = self._url.query.get("platform", "")
        return self._page(
            "change.html",
            platform=platform,
            snapshot=history.snapshot,
            timeline=timeline_of(history.snapshot, history.jobs, self._now, platform),
            audit=history.audit,
            audit_is_cut=len(history.audit) == reading.AUDIT_ENTRIES,
        )

    async def _flaky(self, repository_id: int) -> web.Response:
        tallies = await reading.read_tallies(self._store, repository_id)
        return self._page("flaky.html", flakiness=flakiness_of(tallies))

    async def _fleets(self, repository_id: int) -> web.Response:
        span = SPANS.get(self._url.query.get("span", DEFAULT_SPAN))
        if span is None:
            return self.trouble(404, "No such period", f"Choose from {', '.join(SPANS)}.")
        report = await reading.read_fleets(self._store, repository_id, span, self._now)
        return self._page(
            "fleets.html", report=report, comparison=comparison_of(report), span=span, spans=SPANS
        )

    def _no_such_page(self) -> web.Response:
        return self.trouble(404, "No such page", "A renamed repository is under its new name.")

    def _page(self, template: str, status: int = 200, /, **values: object) -> web.Response:
        url = self._url
        paused = url.query.get("refresh") == "off"
        toggled = url.without_query_params("refresh") if paused else url.update_query(refresh="off")
        frame = _Frame(
            root="../" * self._path.count("/") or "./",
            now=self._now,
            refresh=None if paused else self._refresh,
            toggle=f"?{toggled.raw_query_string}",
            banner=self._banner,
            repositories=self._repositories,
            repository=self._repository,
        )
        body = render(template, frame=frame, **values).encode(errors="replace")
        return web.Response(
            body=body, status=status, content_type="text/html", charset="utf-8", headers=_HEADERS
        )


def _redirect(location: str) -> web.Response:
    return web.Response(status=302, headers=_HEADERS | {"Location": location})
