"""Workflow files at a ref. Contents are kept by blob id, so each is fetched once."""

import asyncio
from collections.abc import Iterable, Mapping

from cachetools import LRUCache

from shunter.config.inputs import RUN_INPUT
from shunter.context import Context
from shunter.durations import DAY
from shunter.planning.plan import Outline
from shunter.problems import InputError
from shunter.workflows import Workflow, parse_workflow

WORKFLOWS = ".github/workflows"
_BLOBS_KEPT = 30 * DAY
_PARALLEL_READS = 8

# A blob's id is the hash of its content, so these hold for every repository that lists it.
_outlines: LRUCache[tuple[str, str], Outline | InputError] = LRUCache(4096)
_workflows: LRUCache[tuple[str, str], Workflow] = LRUCache(64)


class WorkflowFiles:
    def __init__(self, ctx: Context, blobs: Mapping[str, str]) -> None:
        self._ctx = ctx
        self.blobs = blobs  # by file name

    @classmethod
    async def at(cls, ctx: Context, ref: str) -> "WorkflowFiles":
        entries = await ctx.repo.directory(WORKFLOWS, ref)
        files = [each for each in entries if each.type == "file" and is_workflow_file(each.path)]
        return cls(ctx, {each.name: each.sha for each in files})

    async def source(self, name: str) -> bytes:
        key = self._ctx.key("blob", self.blobs[name])
        source = await self._ctx.store.get(key, bytes)
        if source is None:
            source = await self._ctx.repo.blob(self.blobs[name])
            self._ctx.store.put_later(key, source, ttl=_BLOBS_KEPT)
        return source

    async def sources(self, names: Iterable[str]) -> dict[str, bytes]:
        pending, found = list(names), {}
        for start in range(0, len(pending), _PARALLEL_READS):
            batch = pending[start : start + _PARALLEL_READS]
            answers = await asyncio.gather(*map(self.source, batch), return_exceptions=True)
            for name, answer in zip(batch, answers, strict=True):
                if isinstance(answer, BaseException):
                    raise answer
                found[name] = answer
        return found

    async def workflow(self, name: str) -> Workflow:
        """Raises `InputError` if GitHub would refuse the file."""
        key = (self.blobs[name], name)
        if (workflow := _workflows.get(key)) is None:
            workflow = parse_workflow(await self.source(name), f"{WORKFLOWS}/{name}")
            _workflows[key] = workflow
        return workflow

    async def outlines(self) -> dict[str, Outline | InputError]:
        known = {name: _outlines.get((blob, name)) for name, blob in self.blobs.items()}
        found = {name: outline for name, outline in known.items() if outline is not None}
        for name, source in (await self.sources(known.keys() - found.keys())).items():
            found[name] = _outlines[self.blobs[name], name] = _outline(name, source)
            await asyncio.sleep(0)  # a hundred files take long enough to hold up webhooks
        return found


def is_workflow_file(path: str) -> bool:
    return path.rpartition("/")[0] == WORKFLOWS and path.endswith((".yml", ".yaml"))


def _outline(name: str, source: bytes) -> Outline | InputError:
    try:
        workflow = parse_workflow(source, f"{WORKFLOWS}/{name}")
    except InputError as error:
        return error.with_traceback(None)
    declared = map(str.casefold, workflow.dispatch_inputs or ())
    return Outline(workflow.name or "", dict(workflow.triggers), RUN_INPUT in declared)
