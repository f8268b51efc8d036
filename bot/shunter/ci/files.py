"""Workflow files at a ref. Contents are kept by blob id, so each is fetched once."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cachetools import LRUCache

from shunter.ci.rules.matching import WorkflowTriggers
from shunter.config import Config
from shunter.config.inputs import RUN_INPUT
from shunter.durations import DAY
from shunter.fleet.routing import questions_in
from shunter.github import models
from shunter.github.blobs import read_blobs
from shunter.problems import InputError
from shunter.validate.counting import counted
from shunter.workflows import WORKFLOWS, Workflow, parse_workflow
from shunter.workflows.calls import MAX_CALLED_FILES, local_callee
from shunter.workflows.gates import waits_for_checks

if TYPE_CHECKING:
    from shunter.context import Context

_BLOBS_KEPT = 30 * DAY
_PARALLEL_READS = 8
_BATCH_FILES, _BATCH_BYTES = 250, 4 * 1024 * 1024

# A blob's id is the hash of its content, so these hold for every repository that lists it.
_triggers: LRUCache[tuple[str, str], WorkflowTriggers] = LRUCache(4096)
_workflows: LRUCache[tuple[str, str], Workflow] = LRUCache(64)


class WorkflowFiles:
    def __init__(self, ctx: Context, entries: Sequence[models.DirectoryEntry]) -> None:
        self._ctx = ctx
        self.blobs = {each.name: each.sha for each in entries}
        self.sizes = {each.name: each.size for each in entries}

    @classmethod
    async def at(cls, ctx: Context, ref: str) -> WorkflowFiles:
        entries = await ctx.repo.directory(WORKFLOWS, ref)
        files = [each for each in entries if each.type == "file" and is_workflow_file(each.path)]
        return cls(ctx, files)

    async def source(self, name: str) -> bytes:
        return (await self.sources([name]))[name]

    async def sources(self, names: Iterable[str]) -> dict[str, bytes]:
        ctx, wanted = self._ctx, {name: self.blobs[name] for name in names}
        found, missing = {}, {}
        for name, sha in wanted.items():
            if (source := await ctx.store.get(ctx.key("blob", sha), bytes)) is not None:
                found[sha] = source
            else:
                missing[sha] = self.sizes[name]
        for batch in _batches(missing):
            if len(batch) > 1:
                read = await read_blobs(ctx.github, ctx.repository.full_name, batch)
                found |= {sha: self._keep(sha, source) for sha, source in read.items()}
        left = [sha for sha in missing if sha not in found]
        for start in range(0, len(left), _PARALLEL_READS):
            batch = left[start : start + _PARALLEL_READS]
            answers = await asyncio.gather(*map(self._read, batch), return_exceptions=True)
            for sha, answer in zip(batch, answers, strict=True):
                if isinstance(answer, BaseException):
                    raise answer
                found[sha] = answer
        return {name: found[sha] for name, sha in wanted.items()}

    async def _read(self, sha: str) -> bytes:
        return self._keep(sha, await self._ctx.repo.blob(sha))

    def _keep(self, sha: str, source: bytes) -> bytes:
        self._ctx.store.put_later(self._ctx.key("blob", sha), source, ttl=_BLOBS_KEPT)
        return source

    async def workflow(self, name: str) -> Workflow:
        """Raises `InputError` if GitHub would refuse the file."""
        key = (self.blobs[name], name)
        if (workflow := _workflows.get(key)) is None:
            workflow = parse_workflow(await self.source(name), f"{WORKFLOWS}/{name}")
            _workflows[key] = workflow
        return workflow

    async def with_callees(self, name: str) -> dict[str, Workflow]:
        """A workflow and those that it calls, by path."""
        found: dict[str, Workflow] = {}
        pending = [f"{WORKFLOWS}/{name}"]
        while pending and len(found) <= MAX_CALLED_FILES:
            path = pending.pop()
            file = path.removeprefix(f"{WORKFLOWS}/")
            if path not in found and file in self.blobs:
                found[path] = await self.workflow(file)
                pending += filter(None, map(local_callee, found[path].jobs.values()))
        return found

    async def triggers(self) -> dict[str, WorkflowTriggers]:
        known = {name: _triggers.get((blob, name)) for name, blob in self.blobs.items()}
        found = {name: each for name, each in known.items() if each is not None}
        for name, source in (await self.sources(known.keys() - found.keys())).items():
            found[name] = _triggers[self.blobs[name], name] = _read_triggers(name, source)
            await asyncio.sleep(0)  # a hundred files take long enough to hold up webhooks
        return found


def is_workflow_file(path: str) -> bool:
    return path.rpartition("/")[0] == WORKFLOWS and path.endswith((".yml", ".yaml"))


def _batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """A folder is one batch, unless GitHub would take too long over it."""
    batch: list[str] = []
    total = 0
    for sha, size in sizes.items():
        if len(batch) == _BATCH_FILES or total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(sha)
        total += size
    yield batch


def _read_triggers(name: str, source: bytes) -> WorkflowTriggers:
    try:
        workflow = parse_workflow(source, f"{WORKFLOWS}/{name}")
    except InputError as error:
        names_it = re.search(rb"(?m)^[^#\n]*\bpull_request\b", source) is not None
        return WorkflowTriggers("", {}, problem=error.problems[0], names_pull_request=names_it)
    declared = map(str.casefold, workflow.dispatch_inputs or ())
    callees = filter(None, map(local_callee, workflow.jobs.values()))
    counting = counted(workflow, Config())
    return WorkflowTriggers(
        workflow.name or "",
        dict(workflow.triggers),
        dispatchable=RUN_INPUT in declared,
        questions=questions_in(workflow),
        calls=tuple({path.rpartition("/")[2] for path in callees}),
        uncounted=counting.reason if counting and counting.can_be_required else "",
        waits_for_checks=any(map(waits_for_checks, workflow.jobs.values())),
    )
