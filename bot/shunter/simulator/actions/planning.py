"""Which jobs a run has, given how its jobs have ended so far."""

from collections.abc import Mapping
from functools import lru_cache, partial

from shunter.runners import Request, decide, parse_rollout
from shunter.simulator.actions import files, routing_job
from shunter.simulator.actions.state import Run
from shunter.simulator.payloads.basics import WEB
from shunter.simulator.state import HEADS, Json
from shunter.workflows import Expansion, Job, Workflow, expand


def expand_run(run: Run, workflow: Workflow, *, cancelled: bool = False) -> Expansion:
    """Jobs that have not ended are taken to succeed. Raises `InputError`."""

    def result_of(planned: Job) -> str:
        job = run.current.get(planned.key)
        return (job.conclusion if job else None) or "success"

    variables = {} if run.cause.from_fork else run.repo.variables
    return expand(
        workflow,
        github=_github_context(run),
        inputs=run.inputs,
        load=partial(files.load, run.repo, run.cause.sha),
        vars={name: variable.value for name, variable in variables.items()},
        determinator=partial(_determine, run),
        result_of=result_of,
        cancelled=cancelled,
        outputs_of=partial(routing_job.outputs, run),
    )


@lru_cache(maxsize=8192)
def enclosing_keys(key: str) -> frozenset[str]:
    """A job's key, and the keys that its matrix and its callers have when they are skipped."""
    return frozenset({key, *(key[:at] for at, char in enumerate(key) if char in "/[")})


def _github_context(run: Run) -> Json:
    repo, cause = run.repo, run.cause
    return {
        "event_name": cause.event,
        "event": cause.payload,
        "ref": cause.ref,
        "ref_name": cause.ref.split("/", 2)[2],
        "ref_type": "tag" if cause.ref.startswith("refs/tags/") else "branch",
        "ref_protected": cause.ref == HEADS + repo.default_branch,
        "sha": cause.sha,
        "head_ref": cause.pull.head_ref if cause.pull else "",
        "base_ref": cause.payload["pull_request"]["base"]["ref"] if cause.pull else "",
        "actor": cause.actor.login,
        "actor_id": str(cause.actor.id),
        "triggering_actor": run.triggering_actor.login,
        "repository": repo.full_name,
        "repository_id": str(repo.id),
        "repository_owner": repo.owner.login,
        "repository_owner_id": str(repo.owner.id),
        "run_id": str(run.id),
        "run_number": str(run.number),
        "run_attempt": str(run.attempt),
        "server_url": WEB,
        "workflow_ref": f"{repo.full_name}/{run.file.path}@{cause.ref}",
        "workflow_sha": cause.sha,
    }


def _determine(run: Run, given: Mapping[str, object]) -> str:
    """What PyTorch's `_runner-determinator.yml` would print."""

    def text(name: str) -> str:
        value = given.get(name)
        return value if isinstance(value, str) else ""

    def experiments(name: str) -> tuple[str, ...]:
        return tuple(text(name).replace(",", " ").split())

    if not run.repo.rollout:
        return ""
    request = Request(
        repository=run.repo.full_name,
        pr=run.cause.pull.number if run.cause.pull else None,
        actor=text("triggering_actor"),
        author=text("issue_owner"),
        branch=text("curr_branch"),
        workflow=run.name,
        only=experiments("check_experiments"),
        without=experiments("opt_out_experiments"),
    )
    return decide(parse_rollout(run.repo.rollout), request).label_type
