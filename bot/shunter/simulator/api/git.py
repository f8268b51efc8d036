"""Commits, refs, branches and comparisons."""

from functools import partial

import msgspec

from shunter.simulator import refs, rulesets
from shunter.simulator.actions.state import WORKFLOWS
from shunter.simulator.api.request import Reply, Request, found, not_accessible
from shunter.simulator.api.routing import route
from shunter.simulator.payloads import commits
from shunter.simulator.payloads.basics import api_url, web_url
from shunter.simulator.state import HEADS, Json, Refusal, Repo

_MAX_COMPARED_FILES = 300
_MAX_COMPARED_COMMITS = 250
_COMPARISONS = {
    (False, False): "identical",
    (True, False): "ahead",
    (False, True): "behind",
    (True, True): "diverged",
}


class _Identity(msgspec.Struct):
    name: str
    email: str


class _NewCommit(msgspec.Struct):
    message: str
    tree: str
    parents: list[str] = []
    author: _Identity | msgspec.UnsetType = msgspec.UNSET
    committer: _Identity | msgspec.UnsetType = msgspec.UNSET


class _NewRef(msgspec.Struct):
    ref: str
    sha: str


class _RefChange(msgspec.Struct):
    sha: str
    force: bool = False


@route("GET ~/git/commits/{commit_sha}", "contents")
def get_git_commit(request: Request) -> Json:
    commit = found(request.repo.git.commits.get(request.params["commit_sha"]))
    return commits.git_commit(request.world, request.repo, commit)


@route("POST ~/git/commits", "contents")
def create_commit(request: Request) -> Reply:
    world, repo, body = request.world, request.repo, request.body(_NewCommit)
    if body.tree not in repo.git.trees:
        raise Refusal(422, "Tree SHA does not exist")
    unusable = set() if world.faults.fork_merge_can_be_recommitted else _fork_heads(repo)
    if any(parent not in repo.git.commits or parent in unusable for parent in body.parents):
        raise Refusal(422, "Parent SHA does not exist or is not a commit object")
    commit = repo.git.add_commit(
        body.tree,
        body.parents,
        body.message,
        body.author.name if body.author else world.app.bot.login,
        world.now(),
        signed=not body.author and not body.committer,
    )
    return Reply(commits.git_commit(world, repo, commit), 201)


def _fork_heads(repo: Repo) -> set[str]:
    return {pull.head_sha for pull in repo.pulls if pull.from_fork}


@route("GET ~/git/ref/{ref*}", "contents")
def get_ref(request: Request) -> Json:
    world, repo, ref = request.world, request.repo, f"refs/{request.params['ref']}"
    return commits.git_ref(world, repo, ref, found(refs.as_read(world, repo, ref)))


@route("GET ~/git/matching-refs/{ref*}", "contents")
def list_matching_refs(request: Request) -> Reply:
    """A plain prefix match, and the one list that GitHub does not page."""
    world, repo, prefix = request.world, request.repo, f"refs/{request.params['ref']}"
    return Reply(
        [
            commits.git_ref(world, repo, ref, sha)
            for ref in sorted(repo.refs.keys() | repo.last_ref_write.keys())
            if ref.startswith(prefix) and (sha := refs.as_read(world, repo, ref))
        ]
    )


@route("POST ~/git/refs", "contents")
def create_ref(request: Request) -> Reply:
    repo, body = request.repo, request.body(_NewRef)
    if not body.ref.startswith("refs/") or body.ref.count("/") < 2:
        raise Refusal(422, "Reference name must start with 'refs/' and have at least two slashes.")
    if body.ref in repo.refs:
        raise Refusal(422, "Reference already exists")
    if request.world.faults.failed_ref_creations > 0:
        request.world.faults.failed_ref_creations -= 1
        raise Refusal(422, "Reference update failed")
    # Refs are files, so `a` and `a/b` cannot both exist.
    if any(body.ref.startswith(f"{ref}/") or ref.startswith(f"{body.ref}/") for ref in repo.refs):
        raise Refusal(422, "Reference update failed")
    _write(request, body.ref, body.sha)
    return Reply(commits.git_ref(request.world, repo, body.ref, body.sha), 201)


def _existing_ref(request: Request) -> str:
    ref = f"refs/{request.params['ref']}"
    if ref not in request.repo.refs:
        raise Refusal(422, "Reference does not exist")
    return ref


@route("PATCH ~/git/refs/{ref*}", "contents")
def update_ref(request: Request) -> Json:
    repo, ref, body = request.repo, _existing_ref(request), request.body(_RefChange)
    known = body.sha in repo.git.commits
    if known and not body.force and repo.refs[ref] not in repo.git.ancestors(body.sha):
        raise Refusal(422, "Update is not a fast forward")
    _write(request, ref, body.sha)
    return commits.git_ref(request.world, repo, ref, body.sha)


@route("DELETE ~/git/refs/{ref*}", "contents")
def delete_ref(request: Request) -> Reply:
    ref = _existing_ref(request)
    if ref == HEADS + request.repo.default_branch:
        raise Refusal(422, "Cannot delete the default branch")
    _write(request, ref, None)
    return Reply(status=204)


def _write(request: Request, ref: str, sha: str | None) -> None:
    world, repo = request.world, request.repo
    if ref.startswith("refs/pull/"):
        raise Refusal(422, "refs/pull/* is read-only.")
    if sha is not None:
        if sha not in repo.git.commits:
            raise Refusal(422, "Object does not exist")
        if not request.holds("workflows", "write") and _brings_new_workflows(repo, sha):
            raise not_accessible()
    rulesets.enforce(repo, ref, sha)
    refs.write_ref(world, repo, ref, sha, world.app.bot)


def _brings_new_workflows(repo: Repo, sha: str) -> bool:
    def workflows(commit: str) -> set[tuple[str, str]]:
        return {
            entry for entry in repo.git.tree_of(commit).items() if entry[0].startswith(WORKFLOWS)
        }

    heads = (tip for ref, tip in repo.refs.items() if ref.startswith(HEADS))
    return bool(workflows(sha).difference(*map(workflows, heads)))


@route("GET ~/branches/{branch*}", "contents")
def get_branch(request: Request) -> Json:
    world, repo, name = request.world, request.repo, request.params["branch"]
    sha = refs.as_read(world, repo, HEADS + name)
    if sha is None:
        raise Refusal(404, "Branch not found")
    url = f"{api_url(world, repo)}/branches/{name}"
    return {
        "name": name,
        "commit": commits.rest_commit(world, repo, repo.git.commits[sha]),
        "_links": {"self": url, "html": f"{web_url(repo)}/tree/{name}"},
        "protected": bool(rulesets.covering(repo, name)),
        "protection": {"enabled": False},
        "protection_url": f"{url}/protection",
    }


@route("GET ~/commits", "contents")
def list_commits(request: Request) -> Reply:
    repo = request.repo
    sha = found(repo.resolve(request.query.get("sha") or repo.default_branch))
    return request.page(repo.git.log(sha), partial(commits.rest_commit, request.world, repo))


@route("GET ~/commits/{ref*}", "contents")
def get_commit(request: Request) -> Json:
    repo, name = request.repo, request.params["ref"]
    sha = repo.resolve(name)
    if sha is None:
        raise Refusal(422, f"No commit found for SHA: {name}")
    return commits.rest_commit(request.world, repo, repo.git.commits[sha])


@route("GET ~/compare/{basehead*}", "contents")
def compare(request: Request) -> Reply:
    world, repo, git = request.world, request.repo, request.repo.git
    base_name, _, head_name = request.params["basehead"].partition("...")
    base, head = found(repo.resolve(base_name)), found(repo.resolve(head_name))
    merge_base = git.merge_base(base, head)
    if merge_base is None:
        raise Refusal(404, f"No common ancestor between {base_name} and {head_name}.")
    ahead, behind = git.log(head, without=base)[::-1], git.log(base, without=head)
    render = partial(commits.rest_commit, world, repo)
    if request.query.keys() & {"page", "per_page"}:
        reply = request.page(ahead, render)
    else:
        reply = Reply([render(commit) for commit in ahead[-_MAX_COMPARED_COMMITS:]])
    first_page = request.query.get("page", "1") == "1"
    changes = git.diff(merge_base, head)[:_MAX_COMPARED_FILES] if first_page else []
    page = f"{web_url(repo)}/compare/{base}...{head}"
    reply.data = {
        "url": f"{api_url(world, repo)}/compare/{base}...{head}",
        "html_url": page,
        "permalink_url": page,
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
        "base_commit": render(git.commits[base]),
        "merge_base_commit": render(git.commits[merge_base]),
        "status": _COMPARISONS[bool(ahead), bool(behind)],
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": reply.data,
        "files": [commits.diff_entry(world, repo, head, change) for change in changes],
    }
    return reply
