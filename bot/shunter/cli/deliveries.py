"""`shunter deliveries`: see and replay the work that is waiting or has failed."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, get_args

import click

from shunter.cli.store import database_option, opened, run
from shunter.logs import printable
from shunter.runtime.status import FailingWake, read_status
from shunter.store import Store
from shunter.store.inbox import Delivery, Progress, State

_UNFINISHED: tuple[State, ...] = ("new", "held", "parked")
_EVERYTHING = 2**62

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group("deliveries")
def command() -> None:
    """List, show and replay webhooks. Works beside a running server."""


@command.command("list")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(get_args(State)),
    help="Only these. Default: all but done.",
)
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, show_default=True)
@database_option
@_as_json
def list_command(states: Sequence[State], limit: int, database: str | None, as_json: bool) -> None:
    """List unfinished deliveries, newest first, and timers whose handlers fail."""
    listing = run(_list(database, states or _UNFINISHED, limit))
    if as_json:
        click.echo(json.dumps(listing, indent=2))
        return
    _table(
        ("DELIVERY", "STATE", "RECEIVED", "EVENT", "LANE", "ERROR"),
        [
            (d["id"], d["state"], d["received"], d["event"], d["lane"], _first(d["errors"]))
            for d in listing["deliveries"]
        ],
    )
    _table(
        ("FAILING TIMER", "HANDLER", "FAILURES", "NEXT TRY", "ERROR"),
        [tuple(wake.values()) for wake in listing["failing_wakes"]],
    )
    click.echo(
        f"Backlog: {listing['backlog']}. Parked: {listing['parked']}. "
        f"Failing timers: {len(listing['failing_wakes'])}."
    )


@command.command("show")
@click.argument("delivery_id", metavar="ID")
@database_option
@_as_json
def show_command(delivery_id: str, database: str | None, as_json: bool) -> None:
    """Show one delivery: its state, each handler's error and, until it is done, its payload."""
    details = run(_show(database, delivery_id))
    if as_json:
        click.echo(json.dumps(details, indent=2))
        return
    lines = [f"{name}: {details[name]}" for name in ("id", "state", "received", "event", "lane")]
    for standing in ("waiting", "parked"):
        for handler in details[standing]:
            reason = details["errors"].get(handler, "not tried yet")
            lines.append(f"{standing}: {handler}: {reason}")
    click.echo("\n".join(map(printable, lines)))
    if details["payload"] is not None:
        click.echo(json.dumps(details["payload"], indent=2))


@command.command("replay")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Replay every parked delivery.")
@database_option
def replay_command(ids: Sequence[str], everything: bool, database: str | None) -> None:
    """Give parked deliveries back to the handlers that gave up on them."""
    if everything == bool(ids):
        raise click.UsageError("Name the deliveries, or pass --all.")
    click.echo(f"Replaying: {run(_replay(database, ids))}.")


async def _list(url: str | None, states: Sequence[State], limit: int) -> dict[str, Any]:
    async with opened(url) as store:
        status = await read_status(store)
        return {
            "deliveries": [_facts(found) for found in await store.inbox.newest(states, limit)],
            "failing_wakes": [_wake_facts(wake) for wake in status.failing_wakes],
            "backlog": status.backlog,
            "parked": status.parked,
        }


async def _show(url: str | None, delivery_id: str) -> dict[str, Any]:
    async with opened(url) as store:
        delivery = await _find(store, delivery_id)
        body = await store.inbox.body(delivery)
    payload = json.loads(body.decode(errors="replace")) if body else None
    return {**_facts(delivery), "payload": payload}


async def _replay(url: str | None, ids: Sequence[str]) -> int:
    async with opened(url) as store:
        chosen = [await _find(store, delivery_id) for delivery_id in ids]
        for delivery in chosen:
            if delivery.state != "parked":
                raise click.ClickException(
                    f"{delivery.id} is {delivery.state}, not parked. Nothing was replayed."
                )
        return await store.inbox.replay(chosen or await store.inbox.newest(["parked"], _EVERYTHING))


async def _find(store: Store, delivery_id: str) -> Delivery:
    delivery = await store.inbox.find(printable(delivery_id))
    if delivery is None:
        raise click.ClickException(
            f"There is no delivery {printable(delivery_id)}. See `shunter deliveries list`."
        )
    return delivery


def _facts(delivery: Delivery) -> dict[str, Any]:
    progress = delivery.progress or Progress()
    return {
        "id": delivery.id,
        "state": delivery.state,
        "received": _time(delivery.received),
        "event": ".".join(filter(None, (delivery.event, delivery.action))),
        "lane": delivery.lane,
        "waiting": progress.waiting,
        "parked": progress.parked,
        "errors": progress.errors,
    }


def _wake_facts(wake: FailingWake) -> dict[str, Any]:
    return {
        "lane": wake.lane,
        "handler": wake.handler,
        "failures": wake.backoff.failures,
        "next_try": _time(wake.backoff.until),
        "error": wake.backoff.error,
    }


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _first(errors: dict[str, str]) -> str:
    return next(iter(errors.values()), "")[:100]


def _table(header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    """One row a line however narrow the terminal, so that ids can be copied and grepped."""
    if not rows:
        return
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    click.echo()
