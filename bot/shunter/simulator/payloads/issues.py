"""Issues, pull requests, and what people say on them."""

import zlib
from typing import Literal, get_args
from urllib.parse import quote

from shunter.simulator.payloads.basics import api_url, app, repository, stamp, user, web_url
from shunter.simulator.state import Account, Comment, Issue, IssueEvent, Json, Pull, Reaction, Repo
from shunter.simulator.world import World

ReactionContent = Literal["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]

LABEL_COLOR = "ededed"
_MERGEABLE_STATES = {None: "unknown", True: "clean", False: "dirty"}


def association(world: World, repo: Repo, account: Account) -> str:
    if account is repo.owner:
        return "OWNER"
    if account.login.lower() not in repo.roles:
        return "NONE"
    return "CONTRIBUTOR" if world.faults.members_are_private else "MEMBER"


def label(world: World, repo: Repo, name: str) -> Json:
    label_id = zlib.crc32(f"{repo.id}/{name}".encode())
    return {
        "id": label_id,
        "node_id": f"LA_{label_id}",
        "url": f"{api_url(world, repo)}/labels/{quote(name)}",
        "name": name,
        "color": LABEL_COLOR,
        "default": False,
        "description": "",
        "archived_at": None,
        "archived_by": None,
    }


def page_of(item: Issue) -> str:
    return f"{web_url(item.repo)}/{'pull' if isinstance(item, Pull) else 'issues'}/{item.number}"


def _issue_url(world: World, item: Issue) -> str:
    return f"{api_url(world, item.repo)}/issues/{item.number}"


def _pull_url(world: World, pull: Pull) -> str:
    return f"{api_url(world, pull.repo)}/pulls/{pull.number}"


def _reaction_counts(url: str, contents: list[str]) -> Json:
    counts = {name: contents.count(name) for name in get_args(ReactionContent)}
    return {"url": f"{url}/reactions", "total_count": len(contents), **counts}


def _common(world: World, item: Issue) -> Json:
    return {
        "id": item.id,
        "node_id": f"I_{item.id}",
        "html_url": page_of(item),
        "comments_url": f"{_issue_url(world, item)}/comments",
        "number": item.number,
        "state": item.state,
        "locked": False,
        "active_lock_reason": None,
        "title": item.title,
        "user": user(world, item.user),
        "body": item.body,
        "labels": [label(world, item.repo, name) for name in item.labels],
        "assignee": None,
        "assignees": [],
        "milestone": None,
        "created_at": stamp(item.created_at),
        "updated_at": stamp(item.updated_at),
        "closed_at": stamp(item.closed_at),
        "author_association": association(world, item.repo, item.user),
    }


def issue(world: World, item: Issue) -> Json:
    url = _issue_url(world, item)
    rendered = _common(world, item) | {
        "url": url,
        "repository_url": api_url(world, item.repo),
        "labels_url": f"{url}/labels{{/name}}",
        "events_url": f"{url}/events",
        "comments": len(item.comments),
        "reactions": _reaction_counts(url, []),
    }
    if isinstance(item, Pull):
        page = page_of(item)
        rendered["draft"] = item.draft
        rendered["pull_request"] = {
            "url": _pull_url(world, item),
            "html_url": page,
            "diff_url": f"{page}.diff",
            "patch_url": f"{page}.patch",
            "merged_at": stamp(item.closed_at) if item.merged_by else None,
        }
    return rendered


def _branch(world: World, repo: Repo, ref: str, sha: str) -> Json:
    return {
        "label": f"{repo.owner.login}:{ref}",
        "ref": ref,
        "sha": sha,
        "user": user(world, repo.owner),
        "repo": repository(world, repo),
    }


def listed_pull(world: World, pull: Pull) -> Json:
    """A pull request as lists and review events show it: without `mergeable`."""
    url, page, issue_url = _pull_url(world, pull), page_of(pull), _issue_url(world, pull)
    links = {
        "issue": issue_url,
        "comments": f"{issue_url}/comments",
        "review_comments": f"{url}/comments",
        "review_comment": f"{api_url(world, pull.repo)}/pulls/comments{{/number}}",
        "commits": f"{url}/commits",
        "statuses": f"{api_url(world, pull.repo)}/statuses/{pull.head_sha}",
    }
    return _common(world, pull) | {
        "url": url,
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
        **{f"{name}_url": link for name, link in links.items()},
        "merged_at": stamp(pull.closed_at) if pull.merged_by else None,
        "merge_commit_sha": pull.merge_commit_sha,
        "requested_reviewers": [],
        "requested_teams": [],
        "draft": pull.draft,
        "head": _branch(world, pull.head_repo, pull.head_ref, pull.head_sha),
        "base": _branch(world, pull.repo, pull.base_ref, pull.base_sha),
        "_links": {
            name: {"href": link} for name, link in (links | {"self": url, "html": page}).items()
        },
        "auto_merge": None,
        **_stack(pull),
    }


def _stack(pull: Pull) -> Json:
    stack = pull.stack
    if stack is None:
        return {}
    base = {"ref": stack.base_ref, "sha": stack.layers[0].base_sha}
    place = {"size": len(stack.layers), "position": len(pull.layers)}
    return {"stack": {"id": stack.id, "number": stack.id, "base": base, **place}}


def pull_request(world: World, pull: Pull) -> Json:
    git = pull.repo.git
    changed = len(git.three_dot_diff(pull.base_sha, pull.head_sha))
    return listed_pull(world, pull) | {
        "merged": pull.merged_by is not None,
        "mergeable": pull.mergeable,
        "rebaseable": pull.mergeable,
        "mergeable_state": _MERGEABLE_STATES[pull.mergeable],
        "merged_by": user(world, pull.merged_by) if pull.merged_by else None,
        "comments": len(pull.comments),
        "review_comments": 0,
        "maintainer_can_modify": pull.from_fork,
        "commits": len(git.log(pull.head_sha, without=pull.base_sha)),
        "additions": changed,
        "deletions": 0,
        "changed_files": changed,
    }


def pulls_with_head(world: World, repo: Repo, sha: str, *, forks: bool = False) -> list[Json]:
    """The `pull_requests` of a run or check: those with that head, whatever caused it."""

    def end(owner: Repo, ref: str, tip: str) -> Json:
        summary = {"id": owner.id, "url": api_url(world, owner), "name": owner.name}
        return {"ref": ref, "sha": tip, "repo": summary}

    return [
        {
            "url": _pull_url(world, pull),
            "id": pull.id,
            "number": pull.number,
            "head": end(pull.head_repo, pull.head_ref, pull.head_sha),
            "base": end(repo, pull.base_ref, pull.base_sha),
        }
        for pull in repo.pulls
        if pull.head_sha == sha and pull.closed_at is None and (forks or not pull.from_fork)
    ]


def comment(world: World, said: Comment) -> Json:
    repo = said.issue.repo
    url = f"{api_url(world, repo)}/issues/comments/{said.id}"
    return {
        "url": url,
        "html_url": f"{page_of(said.issue)}#issuecomment-{said.id}",
        "issue_url": _issue_url(world, said.issue),
        "id": said.id,
        "node_id": f"IC_{said.id}",
        "user": user(world, said.user),
        "created_at": stamp(said.created_at),
        "updated_at": stamp(said.updated_at),
        "author_association": association(world, repo, said.user),
        "body": said.body,
        "reactions": _reaction_counts(url, said.reacted),
        "performed_via_github_app": app(world) if said.user is world.app.bot else None,
    }


def review(world: World, pull: Pull, by: Account, body: str | None, state: str, sha: str) -> Json:
    review_id = world.new_id()
    page, url = f"{page_of(pull)}#pullrequestreview-{review_id}", _pull_url(world, pull)
    return {
        "id": review_id,
        "node_id": f"PRR_{review_id}",
        "user": user(world, by),
        "body": body,
        "commit_id": sha,
        "submitted_at": stamp(world.now()),
        "state": state,
        "html_url": page,
        "pull_request_url": url,
        "author_association": association(world, pull.repo, by),
        "_links": {"html": {"href": page}, "pull_request": {"href": url}},
    }


def reaction(world: World, reacted: Reaction) -> Json:
    return {
        "id": reacted.id,
        "node_id": f"REA_{reacted.id}",
        "user": user(world, reacted.user),
        "content": reacted.content,
        "created_at": stamp(reacted.at),
    }


def issue_event(world: World, repo: Repo, event: IssueEvent) -> Json:
    return {
        "id": event.id,
        "node_id": f"IE_{event.id}",
        "url": f"{api_url(world, repo)}/issues/events/{event.id}",
        "actor": user(world, event.actor),
        "event": event.event,
        "commit_id": None,
        "commit_url": None,
        "created_at": stamp(event.at),
        "performed_via_github_app": None,
    } | event.details
