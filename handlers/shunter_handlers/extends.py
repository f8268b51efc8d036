"""Following edits to the base of a config. The App may get no webhook from its repository."""

from msgspec import Struct

from shunter import App, Context, Wake
from shunter.ci import configs
from shunter.ci.base_config import fetch_base
from shunter.durations import HOUR, MINUTE

app = App()

# GitHub is asked this often, and each repository looks at the answer this often: 4 minutes in all.
_POLL = 2 * MINUTE


class _Seen(Struct, frozen=True):
    at: float
    version: str


@app.on(Wake, "repo")
async def poll_base(event: Wake, ctx: Context) -> None:
    stored, now = await configs.stored_config(ctx), ctx.clock.now()
    if stored is None or stored.base is None:
        return
    ctx.wake(after=_POLL)
    # One repository asks, for all of its installation that have this base.
    key = f"base-config/{ctx.repository.installation}/{stored.base}"
    if await ctx.store.add(f"{key}/asked", now, ttl=_POLL - 1):
        remote = await fetch_base(ctx.github, stored.base)
        await ctx.store.put(key, _Seen(now, remote.version), ttl=HOUR)
    seen = await ctx.store.get(key, _Seen)
    is_edited = seen and seen.at > stored.read_at and seen.version != stored.base_version
    if is_edited and (await configs.load_config(ctx, max_age=0)).good != stored.good:
        await configs.setup_changed(ctx)
