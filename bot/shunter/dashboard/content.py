"""What each of a repository's pages holds, for its template and as JSON."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from shunter.ci.bills import read_period
from shunter.ci.views import Section
from shunter.config import RunnersConfig
from shunter.dashboard import reading, search
from shunter.dashboard.failures import groups_of
from shunter.dashboard.flaky import flakiness_of
from shunter.dashboard.fleets import DEFAULT_SPAN, SPANS, comparison_of
from shunter.dashboard.grid import by_section, grid_of
from shunter.dashboard.holdups import Holdups, read_holdups
from shunter.dashboard.labels import twins_of
from shunter.dashboard.reading import Reader
from shunter.dashboard.timeline import timeline_of
from shunter.fleet.cost import spend_of
from shunter.fleet.incidents import OutageLog
from shunter.fleet.spending import DEFAULT_PERIOD, PERIODS
from shunter.lanes import Lane
from shunter.repositories import RepositoryRecord
from shunter.runtime.status import read_limited
from shunter.store import Store

_ROWS: dict[Section, int] = {"trunk": 5, "queue": 4, "pulls": 25}
_ROWS_ALONE = 50
_RECENT_ROWS = 10  # of outages and moves, on the fleet page
_MAX_QUERY = 200


@dataclass(frozen=True, slots=True)
class Page:
    """`data` is both the JSON and the template's. `layout` is for the template alone."""

    template: str
    data: Mapping[str, object]
    layout: Mapping[str, object] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True, slots=True)
class Redirect:
    path: str  # from the dashboard's first page


def trouble(status: int, heading: str, advice: str) -> Page:
    return Page("trouble.html", {"error": heading, "advice": advice}, status=status)


class RepositoryPages:
    def __init__(
        self, store: Store, repository: RepositoryRecord, query: Mapping[str, str], now: float
    ) -> None:
        self._reader = Reader(store, repository.id)
        self._repository = repository
        self._query = query
        self._now = now
        self._cursor = {name: query.get(name, "") for name in ("after", "before")}

    async def answer(self, path: str) -> Page | Redirect:
        pages: dict[str, Callable[..., Awaitable[Page | Redirect]]] = {
            "": self._grid,
            "(pulls|queue|trunk)": self._section,
            "(?:search|pull)": self._search,
            f"pull/({search.NUMBER})": self._pull,
            f"commit/({search.SHA})": self._commit,
            "flaky": self._flaky,
            "fleets": self._fleets,
            "outages": self._outages,
            "moves": self._moves,
            "cost": self._cost,
        }
        if all(re.fullmatch(r"[0-9a-f.-]{0,120}", each) for each in self._cursor.values()):
            for pattern, page in pages.items():
                if found := re.fullmatch(pattern, path):
                    return await page(*found.groups())
                if path and re.fullmatch(f"{pattern}/", path):
                    return self._redirect(path[:-1])
        return trouble(404, "No such page", "Search for a change, or take a page from the menu.")

    def _redirect(self, path: str) -> Redirect:
        return Redirect(f"{self._repository.full_name}/{path}")

    async def _holdups(self) -> Holdups:
        store = self._reader.store
        return await read_holdups(store, self._repository, await read_limited(store), self._now)

    async def _grid(self) -> Page:
        listings = {name: await self._reader.cards(name, rows) for name, rows in _ROWS.items()}
        trunk, holdups = await self._reader.trunk(), await self._holdups()
        data = {"trunk_state": trunk, "holdups": holdups, "changes": listings}
        return Page("grid.html", data, {"grid": grid_of(listings), "whole": True})

    async def _section(self, section: Section) -> Page:
        listing = await self._reader.cards(section, _ROWS_ALONE, **self._cursor)
        grid = grid_of({section: listing})
        return Page("grid.html", {"changes": {section: listing}}, {"grid": grid, "whole": False})

    async def _search(self) -> Page | Redirect:
        typed = " ".join(self._query.get("q", self._query.get("number", ""))[:_MAX_QUERY].split())
        is_exact = "/pull/" in typed or "number" in self._query
        if is_exact and (number := search.pull_named(typed)):
            return self._redirect(f"pull/{number}")
        found = await search.search(self._reader, typed, self._cursor["after"])
        layout = {"grid": grid_of(by_section(found.items)), "paged": bool(self._cursor["after"])}
        return Page("search.html", {"query": typed, "found": found}, layout)

    async def _pull(self, number: str) -> Page:
        page = await self._change(Lane.of_pull(self._reader.id, int(number)))
        return page or _unknown(f"#{number}")

    async def _commit(self, sha: str) -> Page | Redirect:
        if page := await self._change(Lane.of_commit(self._reader.id, sha)):
            return page
        paths = {card.path for card in await search.with_commit(self._reader, sha)}
        if len(paths) > 1:
            return self._redirect(f"search?q={sha}")
        paths.discard(f"commit/{sha}")
        return self._redirect(paths.pop()) if paths else _unknown(sha[:7])

    async def _change(self, lane: Lane) -> Page | None:
        history = await self._reader.history(lane)
        if history is None:
            return None
        snapshot, platform = history.snapshot, self._query.get("platform", "")
        timeline = timeline_of(snapshot, history.jobs, self._now, platform)
        replaced = {each.run.id for each in snapshot.replaced if each.run}
        runs = ((jobs, run_id in replaced) for run_id, jobs in history.jobs.items())
        data = {
            "change": snapshot.card,
            "holdups": await self._holdups(),
            "failures": groups_of(snapshot),
            "workflows": snapshot.workflows,
            "times": timeline.times,
            "cost": spend_of(runs, (await self._runners() or RunnersConfig()).prices),
            "platforms": timeline.groups,
            "merge_groups": history.groups,
            "audit": history.audit,
        }
        cut = len(history.audit) == reading.AUDIT_ENTRIES
        layout = {"snapshot": snapshot, "timeline": timeline, "platform": platform}
        return Page("change.html", data, layout | {"audit_is_cut": cut})

    async def _flaky(self) -> Page:
        return Page("flaky.html", {"flakiness": flakiness_of(await self._reader.tallies())})

    async def _fleets(self) -> Page:
        reader, now = self._reader, self._now
        span = SPANS.get(self._query.get("span", DEFAULT_SPAN))
        if span is None:
            return trouble(404, "No such period", f"Choose from {', '.join(SPANS)}.")
        report = await reader.fleets.report(now, span=span.seconds, step=span.step)
        log, runners = await reader.outage_log() or OutageLog(now), await self._runners()
        comparison = comparison_of(report, twins_of(report, log, runners or RunnersConfig(), now))
        data = {
            "failover": None if runners is None else runners.failover is not None,
            "warnings": report.warnings,
            "steps": report.times,
            "fleets": comparison.fleets,
            "twins": comparison.twins,
            "experiments": report.experiments,
            "outages": await reader.incidents(_RECENT_ROWS),
            "outages_since": log.since,
            "moves": report.moves[:_RECENT_ROWS],
            "moves_total": await reader.count_moves(report.times[0]),
        }
        layout = {"comparison": comparison, "heads": report.heads, "span": span, "spans": SPANS}
        return Page("fleets.html", data, layout | {"most_moves": reading.COUNTED_MOVES})

    async def _outages(self) -> Page:
        log = await self._reader.outage_log() or OutageLog(self._now)
        outages = await self._reader.incidents(_ROWS_ALONE, **self._cursor)
        return Page("outages.html", {"outages": outages, "outages_since": log.since})

    async def _moves(self) -> Page:
        return Page("moves.html", {"moves": await self._reader.moves(_ROWS_ALONE, **self._cursor)})

    async def _cost(self) -> Page:
        period = self._query.get("span", DEFAULT_PERIOD)
        if period not in PERIODS:
            return trouble(404, "No such period", f"Choose from {', '.join(PERIODS)}.")
        spending = await read_period(self._reader.store, self._reader.id, period, self._now)
        data = {"cost": spending, "counted_since": await self._reader.billed_since()}
        return Page("cost.html", data, {"period": period, "periods": PERIODS})

    async def _runners(self) -> RunnersConfig | None:
        stored = await self._reader.config()
        return stored.config.runners if stored else None


def _unknown(name: str) -> Page:
    advice = "Shunter has not tested it, or its history has expired."
    return trouble(404, f"Nothing is known of {name}", advice)
