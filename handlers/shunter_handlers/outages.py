"""The history of outages, kept by the repository's lane after each look at the fleets' health."""

from copy import deepcopy

from shunter import App, Context, Pass, Wake
from shunter.ci import views
from shunter.ci.fleet_storage import KEPT, FleetStorage
from shunter.ci.views import Snapshot
from shunter.durations import DAY
from shunter.fleet import incidents
from shunter.fleet.incidents import Detour, OutageLog
from shunter.results.checks import digest

app = App()

_PAGE = 1000


def note_detours(ci: Pass, old: Snapshot | None) -> None:
    for workflow, diversion in ci.test.diversions.items():
        if old is None or workflow not in old.diverted:
            name = digest(str(ci.ctx.lane), ci.test.began_at, workflow)
            detour = Detour(diversion.labels, moved=diversion.cause == "moved")
            ci.ctx.store.put_later(views.key(ci.ctx.repository.id, "detour", name), detour, ttl=DAY)


@app.on(Wake, "repo")
async def record_outages(event: Wake, ctx: Context) -> None:
    store, repository_id, now = ctx.store, ctx.repository.id, ctx.clock.now()
    fleets, key = FleetStorage(store, repository_id), views.key(repository_id, "outages")
    before = await store.get(key, OutageLog)
    log = deepcopy(before) if before else OutageLog(now)
    incidents.follow(log, await fleets.queues(), await fleets.health(), await fleets.setup(), now)
    detours = await store.scan(views.key(repository_id, "detour", ""), Detour, limit=_PAGE)
    incidents.count(log, (detour for _, detour in detours))

    # With no await between them, these writes share a commit, so a detour counts once.
    for incident in log.followed:
        if before is None or incident not in before.followed:
            name = f"{incident.since:012.0f}-{digest(incident.fleet)}"
            store.put_later(views.key(repository_id, "outage", name), incident, ttl=KEPT)
    if log != before:
        store.put_later(key, log)
    for name, detour in detours:
        store.put_later(name, detour, ttl=0)
