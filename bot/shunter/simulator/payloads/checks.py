"""Check runs and suites: the App's own, and those that stand for jobs."""

from shunter.simulator.actions.state import Job
from shunter.simulator.payloads.basics import actions_app, api_url, app, stamp, web_url
from shunter.simulator.payloads.commits import simple_commit
from shunter.simulator.payloads.issues import pulls_with_head
from shunter.simulator.payloads.runs import job_page
from shunter.simulator.state import HEADS, CheckRun, Json, Repo
from shunter.simulator.world import World

# What the runner keeps of one step's errors.
_MAX_ERRORS, _MAX_ERROR_LENGTH = 10, 4096


def check_suite(world: World, repo: Repo, sha: str) -> Json:
    """The App's suite on a commit."""
    suite_id = repo.suites[sha]
    url = f"{api_url(world, repo)}/check-suites/{suite_id}"
    newest = {check.name: check for check in repo.checks_by_sha.get(sha, ())}.values()
    status, conclusion = ("in_progress" if newest else "queued"), None
    if newest and all(check.conclusion for check in newest):
        passed = all(check.conclusion in ("success", "neutral", "skipped") for check in newest)
        status, conclusion = "completed", "success" if passed else "failure"
    branches = (ref for ref, tip in repo.refs.items() if tip == sha and ref.startswith(HEADS))
    commit = repo.git.commits[sha]
    return {
        "id": suite_id,
        "node_id": f"CS_{suite_id}",
        "head_branch": next((ref.removeprefix(HEADS) for ref in branches), None),
        "head_sha": sha,
        "status": status,
        "conclusion": conclusion,
        "url": url,
        "before": next(iter(commit.parents), None),
        "after": sha,
        "pull_requests": pulls_with_head(world, repo, sha),
        "app": app(world),
        "created_at": stamp(commit.at),
        "updated_at": stamp(world.now()),
        "latest_check_runs_count": len(newest),
        "check_runs_url": f"{url}/check-runs",
        "head_commit": simple_commit(commit),
    }


def check_run(world: World, repo: Repo, check: CheckRun) -> Json:
    url = f"{api_url(world, repo)}/check-runs/{check.id}"
    return {
        "id": check.id,
        "name": check.name,
        "node_id": f"CR_{check.id}",
        "head_sha": check.head_sha,
        "external_id": check.external_id,
        "url": url,
        "html_url": f"{web_url(repo)}/runs/{check.id}",
        "details_url": check.details_url,
        "status": check.status,
        "conclusion": check.conclusion,
        "started_at": stamp(check.started_at),
        "completed_at": stamp(check.completed_at),
        "output": {
            "title": check.title,
            "summary": check.summary,
            "text": check.text,
            "annotations_count": len(check.annotations),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": {"id": check.suite_id},
        "app": app(world),
        "pull_requests": pulls_with_head(world, repo, check.head_sha),
    }


def job_annotations(job: Job) -> tuple[Json, ...]:
    place = {"path": ".github", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
    kept = job.outcome.errors[:_MAX_ERRORS]
    return tuple(place | {"message": error[:_MAX_ERROR_LENGTH]} for error in kept)


def job_check_run(world: World, job: Job) -> Json:
    run = job.run
    check = CheckRun(
        id=job.id,
        suite_id=run.suite_id,
        name=job.name,
        head_sha=run.head_sha,
        status=job.status,
        conclusion=job.conclusion,
        details_url=job_page(job),
        annotations=job_annotations(job),
        started_at=job.started_at or job.created_at,
        completed_at=job.completed_at,
        written_at=job.created_at,
    )
    differences = {"app": actions_app(world), "html_url": job_page(job)}
    return check_run(world, run.repo, check) | differences


def annotation(repo: Repo, sha: str, given: Json) -> Json:
    defaults = dict.fromkeys(("start_column", "end_column", "title", "raw_details"))
    return defaults | given | {"blob_href": f"{web_url(repo)}/blob/{sha}/{given['path']}"}


def event(world: World, repo: Repo, check: CheckRun, action: str) -> Json:
    """A webhook has the whole suite, where a reply has only its id."""
    suite = {"check_suite": check_suite(world, repo, check.head_sha)}
    return {"action": action, "check_run": check_run(world, repo, check) | suite}
