"""The pages as JSON. What is stored may leave out defaults and use old names; this does neither."""

import dataclasses
from collections.abc import Mapping
from enum import Enum
from functools import singledispatch

import msgspec

from shunter.ci.views import Card
from shunter.dashboard.failures import FailureGroup
from shunter.dashboard.flaky import Flake
from shunter.dashboard.timeline import Line
from shunter.fleet.incidents import Incident, Spell
from shunter.fleet.tallies import Tally
from shunter.repositories import RepositoryRecord
from shunter.results.facts import Run
from shunter.store.inbox import Delivery

_DIGITS = 6  # sums of prices gather noise


def encode(document: object) -> bytes:
    return msgspec.json.encode(plain(document))


@singledispatch
def plain(value: object) -> object:
    if isinstance(value, msgspec.Struct):
        return _pick(value, *value.__struct_fields__)
    if dataclasses.is_dataclass(value):
        return _pick(value, *(field.name for field in dataclasses.fields(value)))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return round(value, _DIGITS)
    return value.value if isinstance(value, Enum) else value


def _pick(value: object, *names: str) -> dict[str, object]:
    return {name: plain(getattr(value, name)) for name in names}


@plain.register
def _card(card: Card) -> object:
    change = ("number", "head", "title", "author", "url", "branch", "base", "open", "merged")
    test = ("state", "headline", "overridden", "began_at", "ended_at", "cells", "fleets")
    return (
        _pick(card, "section", "path")
        | _pick(card.change, *change, "draft", "fork", "labels")
        | _pick(card, *test, "fails_as_base")
    )


@plain.register
def _run(run: Run) -> object:
    return _pick(run, "id", "url", "event", "attempt", "status", "conclusion", "created_at")


@plain.register
def _line(line: Line) -> object:
    attempts = [
        _pick(each.job, "id", "url", "labels")
        | _pick(each, "state", "queued_at", "started_at", "ended_at")
        for each in line.attempts
    ]
    named = {"workflow": line.workflow.file, "name": line.last.job.name}
    return named | _pick(line, "waited", "ran") | {"attempts": attempts}


@plain.register
def _failure_group(group: FailureGroup) -> object:
    finding = group.finding and _pick(group.finding, "kind", "signature", "tests", "excerpt")
    jobs = [_pick(each.job, "name", "url", "failed_step") for each in group.failures]
    return (
        _pick(group.first, "kind", "blocks", "error", "detail", "since", "base_url", "base_error")
        | _pick(group, "platforms")
        | {"jobs": jobs, "finding": finding}
    )


@plain.register
def _flake(flake: Flake) -> object:
    return _pick(flake, *(field.name for field in dataclasses.fields(flake)), "rate")


@plain.register
def _tally(tally: Tally) -> object:
    counts = ("started", "passed", "failed", "failure_rate", "oldest_waiting", "median_run_time")
    waits = {"median_queue_time": plain(tally.median), "p95_queue_time": plain(tally.p95)}
    return _pick(tally, *counts) | waits


@plain.register
def _incident(incident: Incident) -> object:
    return _pick(incident, *incident.__struct_fields__, "ended_at")


@plain.register
def _spell(spell: Spell) -> object:
    return _pick(spell, *spell.__struct_fields__, "end_is_a_guess")


@plain.register
def _repository(record: RepositoryRecord) -> object:
    return _pick(record, "full_name", "default_branch", "suspended")


@plain.register
def _delivery(delivery: Delivery) -> object:
    errors = delivery.progress.errors if delivery.progress else {}
    return _pick(delivery, "id", "lane", "event", "action", "received") | {"errors": errors}
