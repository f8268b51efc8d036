"""One call of one handler, which can fail or hang without harm to the others."""

import asyncio

from shunter.app import Handler
from shunter.context import Context
from shunter.events import Event
from shunter.github import GitHubError, RateLimited
from shunter.github.errors import NoToken
from shunter.logs import Secrets, printable
from shunter.runtime.records import Repositories
from shunter.runtime.retries import Failure
from shunter.store.database import LeaseLost
from shunter.store.queues import current_lease

_MAX_ERROR = 2000


async def call_handler(handler: Handler, event: Event, ctx: Context) -> Failure | None:
    if event.polled and not handler.polled:
        return None
    if lease := current_lease.get():
        lease.check()
    limit = ctx.services.settings.handler_timeout
    deadline = asyncio.timeout(None)
    timer = ctx.clock.call_at(ctx.clock.now() + limit, lambda: deadline.reschedule(0))
    try:
        async with deadline:
            if handler.polled and ctx.delivery:  # the built-in handlers of job events need none
                await ctx.find_pull_request(event)
            await handler.call(event, ctx)
    except LeaseLost:
        raise
    except RateLimited as error:
        wait = error.until - ctx.clock.now()
        ctx.log.info("%s waits %.0f s for a rate limit: %s", handler.name, wait, error)
        return Failure(_describe(error, ctx), error.until)
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        return _failed(handler, error, ctx)  # it awaited something that was cancelled
    except (Exception, SystemExit) as error:
        if type(error) is LookupError and not ctx.has_repository:
            # The handler needs a repository and the event has none. A retry would not help.
            ctx.log.info("%s does not apply: %s", handler.name, error)
            return None
        if isinstance(error, NoToken) and ctx.has_repository:
            Repositories(ctx.services).recheck(ctx.repository.installation)
        if deadline.expired():
            error.args = (f"no result after {limit:g} seconds",)
        return _failed(handler, error, ctx)
    finally:
        timer.cancel()
    return None


def _failed(handler: Handler, error: BaseException, ctx: Context) -> Failure:
    text = _describe(error, ctx)
    ctx.services.metrics.handler_failures.labels(handler.name).inc()
    if isinstance(error, GitHubError):  # an expected API failure: log no traceback
        ctx.log.warning("%s failed: %s", handler.name, text)
    else:
        ctx.log.error("%s failed: %s", handler.name, text, exc_info=error)
    return Failure(text)


def _describe(error: BaseException, ctx: Context) -> str:
    text = Secrets(ctx.services.settings).hide(f"{type(error).__name__}: {error}")
    return printable(text[:_MAX_ERROR])
