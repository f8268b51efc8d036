"""Keeping the Actions variable from which `push` and `schedule` runs take their prefix."""

from contextlib import suppress

from shunter import App, Context, Wake
from shunter.ci import configs, timing
from shunter.ci.fleet_storage import FleetStorage, Variable
from shunter.config import Config
from shunter.durations import HOUR, MINUTE
from shunter.fleet.fleets import Fleet, fallback_fleet
from shunter.fleet.trunk import after_failover, naming_for
from shunter.github import NotFound, Refused
from shunter.runners import Request, decide

app = App()

_REREAD = 6 * HOUR  # someone may have edited it by hand
_RETRY = 15 * MINUTE  # after a refusal


@app.on(Wake, "repo", stored_as="shunter_handlers.fleet.keep_variable")
async def keep_variable(event: Wake, ctx: Context) -> None:
    storage = FleetStorage(ctx.store, ctx.repository.id)
    stored, known = await configs.stored_config(ctx), await storage.variable()
    if stored is None or stored.config.runners.variable:
        stored = await configs.load_config(ctx, max_age=timing.SWEEP)
    name = stored.config.runners.variable
    if known is not None and known.name.upper() != (name or "").upper():
        with suppress(Refused):  # left behind, it would pin trunk to its last fleet
            await ctx.repo.delete_variable(known.name)
        await storage.forget_variable()
        known = None
    if name is None:
        return

    wanted, now = await _wanted(ctx, storage, stored.config), ctx.clock.now()
    pause = _RETRY if known and known.trouble else _REREAD
    if known is not None and known.value == wanted and now < known.checked_at + pause:
        return
    # A request with no clear answer may have acted, so nothing is known until one succeeds.
    storage.save(Variable(name, trouble=known.trouble if known else ""))
    await ctx.store.flush()
    trouble = ""
    try:
        await _write(ctx, name, wanted)
    except Refused as refusal:
        trouble = _explain(name, refusal)
        if known is None or known.trouble != trouble:
            ctx.log.warning("%s", trouble)
    storage.save(Variable(name, wanted, now, trouble))


async def _wanted(ctx: Context, storage: FleetStorage, config: Config) -> str:
    rollout = await configs.known_rollout(ctx, config, max_age=configs.MAX_AGE)
    runners, branch = config.runners, ctx.repository.default_branch
    request = Request(repository=ctx.repository.full_name, branch=branch, canary=runners.canary)
    naming = naming_for(runners, branch, branch)
    usual = decide(rollout, request, naming, ctx.services.app.runner_rules).label_type
    health, now, fallback = await storage.health(), ctx.clock.now(), fallback_fleet(runners)
    if fallback is None or not (unhealthy := health.labels(now, "starved", "recovering")):
        return usual
    ctx.wake(after=min(health.outages[label].over_at for label in unhealthy) - now)
    moves = await storage.moves()
    return after_failover(Fleet(usual), fallback, runners, rollout, health, moves, now).prefix


async def _write(ctx: Context, name: str, value: str) -> None:
    current = await ctx.repo.variable(name)
    if current == (value or None):
        return
    if not value:  # GitHub refuses an empty one
        with suppress(NotFound):
            await ctx.repo.delete_variable(name)
    elif current is None:
        await ctx.repo.create_variable(name, value)
    else:
        await ctx.repo.update_variable(name, value)
    ctx.log.info("The Actions variable %s is now %r.", name, value)


def _explain(name: str, refusal: Refused) -> str:
    remedy = (
        "Give the App read and write access to Variables, and accept that on the installation."
        if refusal.status in (403, 404)
        else "Shunter will try again."
    )
    return (
        f"GitHub refused access to the Actions variable {name} ({refusal.message}), so push and "
        f"schedule runs do not follow the rollout. {remedy}"
    )
