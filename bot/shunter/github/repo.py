"""Typed calls on one repository."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from shunter.github import NotFound, Refused, models
from shunter.github.versions import API_VERSIONS

if TYPE_CHECKING:
    from yarl import URL

    from shunter.github import GitHub

T = TypeVar("T")

_RAW = "application/vnd.github.raw+json"


class RepoAPI:
    def __init__(self, github: GitHub, full_name: str) -> None:
        self._github = github
        self._root = f"/repos/{full_name}"

    async def _find(self, path: str, kind: type[T], **options: Any) -> T | None:
        try:
            return await self._github.fetch(self._root + path, kind, **options)
        except NotFound:
            return None

    async def _send(self, method: str, path: str, body: object = None) -> None:
        await self._github.fetch(self._root + path, bytes, method=method, json=body)

    async def _create(self, path: str, kind: type[T], body: object) -> T:
        return await self._github.fetch(self._root + path, kind, method="POST", json=body)

    # Pull requests and people

    async def pull(self, number: int) -> models.PullRequest | None:
        """While it is `mergeable`, `merge_commit_sha` is its test merge, on any API version."""
        pull = await self._find(f"/pulls/{number}", models.PullRequest)
        if pull and pull.mergeable and pull.merge_commit_sha is None:
            ref = await self._find(f"/git/ref/pull/{number}/merge", models.Ref)
            return replace(pull, merge_commit_sha=ref.object.sha if ref else None)
        return pull

    async def open_pulls(self) -> list[models.PullRequest]:
        # Oldest first, so that a pull request opened meanwhile shifts no page.
        params = {"state": "open", "sort": "created", "direction": "asc"}
        return await self._github.pages(f"{self._root}/pulls", models.PullRequest, params=params)

    async def changed_files(self, number: int) -> list[models.ChangedFile]:
        return await self._github.pages(f"{self._root}/pulls/{number}/files", models.ChangedFile)

    async def permission(self, login: str) -> models.Permission | None:
        return await self._find(f"/collaborators/{_segment(login)}/permission", models.Permission)

    async def in_team(self, org: str, team: str, login: str) -> bool:
        path = f"/orgs/{_segment(org)}/teams/{_segment(team)}/memberships/{_segment(login)}"
        try:
            return (await self._github.fetch(path, models.Membership)).state == "active"
        except Refused:
            return False

    # Comments

    async def first_comment(self, number: int) -> models.Comment | None:
        path = f"{self._root}/issues/{number}/comments"
        comments = await self._github.fetch(path, list[models.Comment], params={"per_page": 1})
        return comments[0] if comments else None

    async def comments(self, number: int, *, since: float | None = None) -> list[models.Comment]:
        params = {} if since is None else {"since": _timestamp(since)}
        path = f"{self._root}/issues/{number}/comments"
        return await self._github.pages(path, models.Comment, params=params)

    async def comment(self, number: int, body: str) -> None:
        await self._send("POST", f"/issues/{number}/comments", {"body": body})

    async def react(self, comment_id: int, content: str) -> None:
        await self._send("POST", f"/issues/comments/{comment_id}/reactions", {"content": content})

    # Files and git

    async def file(self, path: str, ref: str | None = None) -> bytes | None:
        """A file's content, by default on the default branch."""
        params = {"ref": ref} if ref else {}
        return await self._find(f"/contents/{quote(path)}", bytes, params=params, accept=_RAW)

    async def directory(self, path: str, ref: str | None = None) -> list[models.DirectoryEntry]:
        # A path that is a file answers with one object.
        kind: Any = list[models.DirectoryEntry] | models.DirectoryEntry
        listing = await self._find(
            f"/contents/{quote(path)}", kind, params={"ref": ref} if ref else {}
        )
        return listing if isinstance(listing, list) else []

    async def blob(self, sha: str) -> bytes:
        return await self._github.fetch(f"{self._root}/git/blobs/{sha}", bytes, accept=_RAW)

    async def commit(self, sha: str) -> models.Commit | None:
        return await self._find(f"/git/commits/{sha}", models.Commit)

    async def create_commit(self, message: str, tree: str, parents: list[str]) -> str:
        body = {"message": message, "tree": tree, "parents": parents}
        return (await self._create("/git/commits", models.Commit, body)).sha

    async def compare(self, base: str, head: str) -> models.Comparison | None:
        path = f"/compare/{quote(base)}...{quote(head)}"
        return await self._find(path, models.Comparison, params={"per_page": 1})

    async def branch_tip(self, branch: str) -> str | None:
        ref = await self._find(f"/git/ref/heads/{quote(branch)}", models.Ref)
        return ref.object.sha if ref else None

    async def branches(self, prefix: str) -> list[models.Ref]:
        path = f"{self._root}/git/matching-refs/heads/{quote(prefix)}"
        return await self._github.fetch(path, list[models.Ref])

    async def create_branch(self, branch: str, sha: str) -> None:
        """If another branch's name is in the way, the `Refused` says which."""
        try:
            await self._write_ref("POST", "/git/refs", {"ref": f"refs/heads/{branch}", "sha": sha})
        except Refused as refusal:
            if _is_ref_failure(refusal) and (other := await self._branch_in_the_way(branch)):
                message = (
                    f"The branch {other} exists, so git cannot create {branch}. "
                    f"Rename or delete {other}."
                )
                raise Refused(refusal.status, message) from None
            raise

    async def _write_ref(self, method: str, path: str, body: object) -> None:
        """GitHub can refuse once for no reason: https://github.com/cms-sw/cms-bot/issues/2480"""
        try:
            await self._send(method, path, body)
        except Refused as refusal:
            if not _is_ref_failure(refusal):
                raise
            await self._send(method, path, body)

    async def _branch_in_the_way(self, branch: str) -> str | None:
        """Git cannot hold both `a` and `a/b`."""
        parent = branch
        while parent := parent.rpartition("/")[0]:
            if await self.branch_tip(parent):
                return parent
        below = await self.branches(f"{branch}/")
        return below[0].ref.removeprefix("refs/heads/") if below else None

    async def move_branch(self, branch: str, sha: str) -> None:
        body = {"sha": sha, "force": True}
        await self._write_ref("PATCH", f"/git/refs/heads/{quote(branch)}", body)

    async def delete_branch(self, branch: str) -> None:
        await self._send("DELETE", f"/git/refs/heads/{quote(branch)}")

    # Actions

    async def dispatch(
        self, workflow: str, ref: str, inputs: Mapping[str, str], *, details: bool = True
    ) -> int | None:
        """Start a workflow, with no care for repeats. Returns the run's id if GitHub tells it."""
        body: dict[str, object] = {"ref": ref, "inputs": dict(inputs)}
        if details and self._github.api_version == API_VERSIONS[0]:  # later ones always tell
            body["return_run_details"] = True
        kind: Any = models.DispatchedRun | None
        run = await self._create(f"/actions/workflows/{_segment(workflow)}/dispatches", kind, body)
        return run.run_id if run else None

    async def run(self, run_id: int) -> models.WorkflowRun | None:
        return await self._find(f"/actions/runs/{run_id}", models.WorkflowRun)

    async def runs(
        self, *, workflow: str | None = None, limit: int | None = None, **filters: str
    ) -> list[models.WorkflowRun]:
        """Newest first. `filters` are GitHub's: `head_sha`, `branch`, `event`, `status`."""
        path = self._runs_path(workflow)
        return await self._github.pages(
            path, models.WorkflowRun, key="workflow_runs", params=filters, limit=limit
        )

    async def runs_since(
        self, since: float, *, workflow: str | None = None, limit: int = 1000
    ) -> list[models.WorkflowRun]:
        """Newest first, and without a filter: filtered lists can be days out of date."""
        return await self._github.pages(
            self._runs_path(workflow),
            models.WorkflowRun,
            key="workflow_runs",
            limit=limit,
            until=lambda run: run.created_at.timestamp() < int(since),
        )

    def _runs_path(self, workflow: str | None) -> str:
        scope = f"/workflows/{_segment(workflow)}" if workflow else ""
        return f"{self._root}/actions{scope}/runs"

    async def jobs(self, run_id: int) -> list[models.WorkflowJob]:
        """The jobs of every attempt."""
        path = f"{self._root}/actions/runs/{run_id}/jobs"
        return await self._github.pages(
            path, models.WorkflowJob, key="jobs", params={"filter": "all"}
        )

    async def job_log_link(self, job_id: int, *, step: int | None = None) -> URL | None:
        """A link that lasts a minute, or None if there is no log. `step` counts from 0."""
        scope = "" if step is None else f"/steps/{step}"
        try:
            return await self._github.link(f"{self._root}/actions/jobs/{job_id}{scope}/logs")
        except Refused as refusal:
            if refusal.status in (404, 410):
                return None
            raise

    async def cancel(self, run_id: int, *, force: bool = False) -> None:
        await self._send("POST", f"/actions/runs/{run_id}/{'force-cancel' if force else 'cancel'}")

    async def rerun(self, run_id: int, *, failed_only: bool = True) -> None:
        action = "rerun-failed-jobs" if failed_only else "rerun"
        await self._send("POST", f"/actions/runs/{run_id}/{action}")

    async def rerun_job(self, job_id: int) -> None:
        """One job, and those that need it. Refused while its run is going."""
        await self._send("POST", f"/actions/jobs/{job_id}/rerun")

    async def release_run(self, run_id: int) -> None:
        """Start a run that GitHub holds for approval."""
        try:
            await self._send("POST", f"/actions/runs/{run_id}/approve")
        except Refused:
            # Only a fork's run can be approved. A re-run releases the others, such as an agent's.
            # https://github.com/kubernetes-sigs/prow/pull/798
            run = await self.run(run_id)
            if run is None or run.conclusion != "action_required":
                raise
            await self.rerun(run_id, failed_only=False)

    async def is_disabled(self, workflow: str) -> bool:
        found = await self._find(f"/actions/workflows/{_segment(workflow)}", models.WorkflowState)
        return found is not None and found.state.startswith("disabled")

    async def variable(self, name: str) -> str | None:
        found = await self._find(f"/actions/variables/{_segment(name)}", models.Variable)
        return found.value if found else None

    async def create_variable(self, name: str, value: str) -> None:
        await self._send("POST", "/actions/variables", {"name": name, "value": value})

    async def update_variable(self, name: str, value: str) -> None:
        await self._send("PATCH", f"/actions/variables/{_segment(name)}", {"value": value})

    async def delete_variable(self, name: str) -> None:
        await self._send("DELETE", f"/actions/variables/{_segment(name)}")

    # Checks

    async def check_runs(self, sha: str, name: str) -> list[models.CheckRun]:
        path = f"{self._root}/commits/{sha}/check-runs"
        params = {"check_name": name, "filter": "all"}
        return await self._github.pages(path, models.CheckRun, key="check_runs", params=params)

    async def create_check(self, body: Mapping[str, object]) -> int:
        return (await self._create("/check-runs", models.CheckRun, body)).id

    async def update_check(self, check_id: int, body: Mapping[str, object]) -> None:
        await self._send("PATCH", f"/check-runs/{check_id}", body)

    async def annotations(self, check_id: int) -> list[models.Annotation]:
        path = f"{self._root}/check-runs/{check_id}/annotations"
        return await self._github.pages(path, models.Annotation)


def _is_ref_failure(refusal: Refused) -> bool:
    return refusal.status == 422 and "reference update failed" in refusal.message.lower()


def _segment(text: str) -> str:
    return quote(text, safe="")


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
