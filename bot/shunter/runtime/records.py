"""Keeps the repository records current, from webhooks and from GitHub's own lists."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from shunter.events import Event, RepositoryEvent
from shunter.github import models
from shunter.lanes import Lane
from shunter.repositories import RECORDS, RepositoryRecord, data_prefix, record_key

if TYPE_CHECKING:
    from shunter.context import Services

_REMOVAL_REMEMBERED = 8 * 24 * 3600.0  # longer than GitHub can redeliver
_RECHECK_DELAY = 60.0
_CLOCK_SLACK = 60.0


class ListedRepository(models.Repository, frozen=True):
    """`updated_at` moves with a rename, a transfer and a new default branch."""

    updated_at: datetime | float | None = None

    @property
    def version(self) -> float:
        changed = self.updated_at
        return changed.timestamp() if isinstance(changed, datetime) else changed or 0.0


class Repositories:
    """The repositories on which the App is installed."""

    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._clock = services.clock

    async def get(self, repository_id: int) -> RepositoryRecord | None:
        return await self._store.get(record_key(repository_id), RepositoryRecord)

    async def all(self, installation: int | None = None) -> list[RepositoryRecord]:
        records = await self._store.scan(RECORDS, RepositoryRecord)
        return [record for _, record in records if installation in (None, record.installation)]

    async def confirm(self, listed: ListedRepository, installation: int) -> None:
        """Record what GitHub says now, and have the repository swept."""
        record = await self.get(listed.id) or await self._create(
            listed, installation, self._clock.now()
        )
        if await self._was_removed(installation, listed.id):
            await self._store.delete(_removal_key(installation, listed.id))
        current = replace(_updated(record, listed, installation), suspended=False)
        if current != record:
            await self._save(current, listed.version)
        self._store.wake(str(Lane("repo", listed.id)))

    async def suspend(self, record: RepositoryRecord) -> None:
        """Stop all work on a repository, and keep what is known of it."""
        if not record.suspended:
            await self._store.put(record_key(record.id), replace(record, suspended=True))

    async def remove(self, record: RepositoryRecord) -> None:
        """Delete all that is known of a repository, and ignore its late events."""
        key = _removal_key(record.installation, record.id)
        self._store.put_later(key, True, ttl=_REMOVAL_REMEMBERED)
        await self.suspend(record)
        await self._store.delete_prefix(data_prefix(record.id))
        await self._store.delete(record_key(record.id))  # last, so that a crash leads to a new try

    async def notice(
        self, event: Event, received: float, known: RepositoryRecord | None
    ) -> RepositoryRecord | None:
        """The record of an event's repository, after learning from the payload.

        `known` is the record as last seen, which saves a read when the payload agrees.
        """
        if (seen := event.repository) is None:
            return None
        if event.installation is None:
            return known or await self.get(seen.id)
        installation = event.installation.id
        if known and _agrees(known, seen, installation) and not self._is_from_future(known):
            return known
        record = await self.get(seen.id)
        if record and self._is_from_future(record):
            record = replace(record, since=self._clock.now() - _CLOCK_SLACK)
            await self._store.put(record_key(record.id), record)
            self._store.wake(str(Lane("repo", record.id)))
        if record and _agrees(record, seen, installation):
            return record
        if await self._was_removed(installation, seen.id):
            return record
        listed = _listed(event, seen)
        if record is None:
            complete = seen.full_name and seen.default_branch
            return await self._create(listed, installation, received) if complete else None
        # Events come in any order, so only a payload that is provably newer is believed.
        version = await self._store.get(_version_key(seen.id), float) or 0.0
        announced = isinstance(event, RepositoryEvent) and listed.version == version
        if listed.version > version or announced:
            record = _updated(record, seen, installation)
            await self._save(record, listed.version)
        elif listed.version == version:
            self.recheck(installation)
        return record

    async def barred(self, event: Event, record: RepositoryRecord | None) -> bool:
        """Whether the event's repository is suspended or removed."""
        if event.installation is None or event.repository is None:
            return bool(record and record.suspended)
        if record:
            barred = record.suspended
        else:
            barred = await self._was_removed(event.installation.id, event.repository.id)
        if barred:  # either this event is late, or the one that reinstated it was lost
            self.recheck(event.installation.id)
        return barred

    def recheck(self, installation: int) -> None:
        """Read this installation from GitHub again in a minute."""
        lane = Lane("installation", installation)
        self._store.wake(str(lane), self._clock.now() + _RECHECK_DELAY)

    def _is_from_future(self, record: RepositoryRecord) -> bool:
        """Our clock was ahead when it was first seen, so new pull requests would pass for old."""
        return record.since > self._clock.now() + _CLOCK_SLACK

    async def _was_removed(self, installation: int, repository_id: int) -> bool:
        return bool(await self._store.get(_removal_key(installation, repository_id), bool))

    async def _create(
        self, listed: ListedRepository, installation: int, since: float
    ) -> RepositoryRecord:
        record = RepositoryRecord(
            listed.id, listed.full_name, listed.default_branch, installation, since
        )
        if not await self._store.add(record_key(listed.id), record):
            return await self.get(listed.id) or record  # another lane was first
        self._store.put_later(_version_key(listed.id), listed.version)
        self._store.wake(str(Lane("repo", listed.id)))
        return record

    async def _save(self, record: RepositoryRecord, version: float) -> None:
        self._store.put_later(_version_key(record.id), version)
        await self._store.put(record_key(record.id), record)


def _listed(event: Event, seen: models.Repository) -> ListedRepository:
    try:
        return msgspec.convert(event.payload["repository"], ListedRepository)
    except (KeyError, ValueError):
        return ListedRepository(**msgspec.structs.asdict(seen))


def _agrees(record: RepositoryRecord, seen: models.Repository, installation: int) -> bool:
    return (
        record.installation == installation
        and seen.full_name in ("", record.full_name)
        and seen.default_branch in ("", record.default_branch)
    )


def _updated(
    record: RepositoryRecord, seen: models.Repository, installation: int
) -> RepositoryRecord:
    return replace(
        record,
        full_name=seen.full_name or record.full_name,
        default_branch=seen.default_branch or record.default_branch,
        installation=installation,
        suspended=record.suspended and installation == record.installation,
    )


def _version_key(repository_id: int) -> str:
    return f"{data_prefix(repository_id)}record-version"


def _removal_key(installation: int, repository_id: int) -> str:
    return f"removed/{installation}/{repository_id}"
