"""What the script of Shunter's routing job would find in the commit's check runs."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from shunter.simulator.actions import files
from shunter.simulator.actions.state import WORKFLOWS, Job, Run
from shunter.workflows import Job as PlannedJob
from shunter.workflows.calls import local_callee

_FILE = f"{WORKFLOWS}shunter-route.yml"
_CHECK_NAME = "Shunter routing"
_START_SECONDS = 2.0  # from the runner's pickup to the script's first line
_PAUSES = (3.0, 5.0, 9.0, 13.0)  # between its five requests

# Calls back after so many seconds, unless the job has ended.
After = Callable[[float, Callable[[], None]], None]


def is_routing(job: PlannedJob) -> bool:
    return job.path == _FILE


def play(job: Job, after: After, finish: Callable[[], None]) -> None:
    """Look for the answer at the script's own times, and finish with it or without."""
    pauses = iter(_PAUSES)

    def ask() -> None:
        if job.run.inputs.get("shunter-run") or not _may_read_checks(job):
            finish()
            return
        job.routing_answer = _newest_answer(job.run)
        pause = next(pauses, None)
        if job.routing_answer is not None or pause is None:
            finish()
        else:
            after(pause, ask)

    after(_START_SECONDS, ask)


def outputs(run: Run, planned: PlannedJob, inputs: Mapping[str, object]) -> dict[str, str] | None:
    """None for any other job. Until it has an answer, it gives the default runners."""
    if not is_routing(planned):
        return None
    job = run.current.get(planned.key)
    if job is not None and job.routing_answer is not None:
        # The script takes nothing from an answer that has the wrong shape.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return _pick(json.loads(job.routing_answer), run.workflow, inputs)
    return {"label-type": str(inputs.get("default_prefix", "")), "runners": "{}"}


def _may_read_checks(job: Job) -> bool:
    """Anybody may in a public repository. Otherwise the nearest `permissions` above it decides."""
    run, workflow = job.run, job.run.definition
    granted: object = None  # the restricted default has no access to checks
    for caller in job.plan.key.split("/")[:-1]:
        if workflow is None:
            break
        node = workflow.jobs[caller.partition("[")[0]]
        granted = node.get("permissions", workflow.raw.get("permissions", granted))
        workflow = files.load(run.repo, run.cause.sha, local_callee(node) or "")
    if isinstance(granted, Mapping):
        granted = granted.get("checks")
    return not run.repo.private or granted in ("read", "write", "read-all", "write-all")


def _newest_answer(run: Run) -> str | None:
    pull = run.cause.payload.get("pull_request")
    if pull:
        sha, scope = pull["head"]["sha"], f"pull/{pull['number']}"
    else:
        sha, scope = run.cause.sha, f"{run.event}/{run.cause.ref.split('/', 2)[2]}"
    checks = run.repo.checks_by_sha.get(sha, ())
    texts = [each.text for each in checks if (each.name, each.external_id) == (_CHECK_NAME, scope)]
    return texts[-1] if texts else None


def _pick(
    document: Mapping[str, Mapping[str, Mapping[str, str]]], file: str, inputs: Mapping[str, object]
) -> dict[str, str]:
    question = f"|{inputs.get('check_experiments', '')}|{inputs.get('opt_out_experiments', '')}"
    answer = document["answers"].get(file + question) or document["answers"][question]
    if not re.fullmatch("[A-Za-z0-9._-]*", answer["prefix"]):
        raise ValueError("not a prefix")
    table = document.get("tables", {}).get(answer.get("table", ""), {})
    runners = json.dumps(dict(table.items()), separators=(",", ":"))
    return {"label-type": answer["prefix"], "runners": runners}
