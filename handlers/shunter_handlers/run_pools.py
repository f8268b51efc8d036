"""The pools that a run needs on one fleet and on another, read from its workflow's files."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from shunter import Pass
from shunter.ci.files import WorkflowFiles
from shunter.ci.state import Change
from shunter.fleet.fleets import Fleet
from shunter.fleet.needs import ANY_RUN_ID, Needs, Transfer, compare
from shunter.fleet.routing import is_routing_job
from shunter.problems import InputError
from shunter.workflows import WORKFLOWS, Job, Workflow, expand
from shunter.workflows.expressions import Partial
from shunter_handlers import dispatch


async def transfer(ci: Pass, key: str, source: str, target: str, *, slot: str = "") -> Transfer:
    """For the tracked run `key` and two fleets' names. It is kept in `needs[slot or key]`."""
    test, change, slot = ci.test, ci.change, slot or key
    if key in test.dispatches:
        name, ref = key, test.commit or change.base
    else:
        name, ref = key.partition(":")[2], change.base if change.is_pull else change.head
    fleets, known = (ci.fleet(source), ci.fleet(target)), test.needs.get(slot)
    if known is None or (known.source, known.target, known.ref) != (source, target, ref):
        files, known = await WorkflowFiles.at(ci.ctx, ref), Needs(source, target, ref, partial=True)
        with suppress(InputError):  # the dispatch or the run reports a broken file
            if name in files.blobs:
                workflows = await files.with_callees(name)
                jobs = [await jobs_of(ci, key, workflows, name, each, change) for each in fleets]
                known = compare(source, target, ref, *jobs)
        test.needs[slot] = known
    return Transfer(known, *fleets)


async def jobs_of(
    ci: Pass, key: str, workflows: Mapping[str, Workflow], name: str, fleet: Fleet, change: Change
) -> tuple[Job, ...]:
    """The jobs that the tracked run would have. Raises `InputError`."""
    workflow, repository = workflows[f"{WORKFLOWS}/{name}"], ci.ctx.repository
    sent = ci.test.dispatches.get(key)
    github: dict[str, object] = {
        "event_name": "workflow_dispatch" if sent else ci.change.kind,
        "repository": repository.full_name,
        "repository_owner": repository.owner,
        "run_id": str(ANY_RUN_ID),
        "run_attempt": "1",
    }
    if sent or not ci.change.is_pull:
        github |= {"ref": f"refs/heads/{ci.ref}", "ref_name": ci.ref, "ref_type": "branch"}
    outputs = (ci.fleet(ci.planned_config.runners.naming.default_prefix) if sent else fleet).outputs
    expansion = await asyncio.to_thread(
        expand,
        workflow,
        github=Partial("github", github),
        inputs=dispatch.inputs_for(ci, workflow, sent, fleet, change) if sent else {},
        load=workflows.get,
        vars=Partial("vars"),
        outputs_of=lambda job, inputs: outputs if is_routing_job(job.name) else None,
    )
    return expansion.jobs
