"""What follows when an issue or a pull request changes: its timeline, webhooks and workflows."""

from shunter.simulator.actions import triggers
from shunter.simulator.events import emit
from shunter.simulator.merges import forget_mergeability
from shunter.simulator.payloads import issues as payloads
from shunter.simulator.state import (
    MAX_COMMENT,
    Account,
    Comment,
    Issue,
    IssueEvent,
    Json,
    Pull,
    Refusal,
)
from shunter.simulator.world import World


def announce(world: World, pull: Pull, action: str, by: Account, extra: Json | None = None) -> None:
    pull.updated_at = world.now()
    details = {
        "action": action,
        "number": pull.number,
        "pull_request": payloads.pull_request(world, pull),
    }
    payload = emit(world, pull.repo, "pull_request", by, details | (extra or {}))
    triggers.on_pull_request(world, pull, by, payload)
    if pull.repo.merge_queue:
        pull.repo.merge_queue.look_soon()


def record(world: World, issue: Issue, event: str, by: Account, extra: Json | None = None) -> None:
    issue.events.append(IssueEvent(world.new_id(), event, by, world.now(), extra or {}))


def add_label(world: World, issue: Issue, name: str, by: Account) -> None:
    if name not in issue.labels:
        issue.labels.append(name)
        announce_label(world, issue, "labeled", name, by)


def remove_label(world: World, issue: Issue, name: str, by: Account) -> None:
    if name in issue.labels:
        issue.labels.remove(name)
        announce_label(world, issue, "unlabeled", name, by)


def announce_label(world: World, issue: Issue, action: str, name: str, by: Account) -> None:
    record(world, issue, action, by, {"label": {"name": name, "color": payloads.LABEL_COLOR}})
    label = {"label": payloads.label(world, issue.repo, name)}
    if isinstance(issue, Pull):
        announce(world, issue, action, by, label)
    else:
        details = {"action": action, "issue": payloads.issue(world, issue)}
        emit(world, issue.repo, "issues", by, details | label)


def catch_up(pull: Pull) -> None:
    """Take over the tips of the head and base branches."""
    pull.head_sha = pull.head_repo.tip(pull.head_ref)
    pull.base_sha = pull.repo.tip(pull.base_ref)
    pull.repo.refs[f"refs/pull/{pull.number}/head"] = pull.head_sha
    forget_mergeability(pull)


def synchronize(world: World, pull: Pull, by: Account, *, forced: bool) -> None:
    before = pull.head_sha
    catch_up(pull)
    if forced:
        record(world, pull, "head_ref_force_pushed", by, {"commit_id": pull.head_sha})
    announce(world, pull, "synchronize", by, {"before": before, "after": pull.head_sha})


def retarget(world: World, pull: Pull, base: str, by: Account) -> None:
    pull.repo.tip(base)
    changes = {"base": {"ref": {"from": pull.base_ref}, "sha": {"from": pull.base_sha}}}
    pull.base_ref, pull.retargeted_at = base, world.now()
    catch_up(pull)
    record(world, pull, "base_ref_changed", by)
    announce(world, pull, "edited", by, {"changes": changes})


def _leave_stack(pull: Pull) -> None:
    """The layers above it leave too."""
    if stack := pull.stack:
        position = stack.layers.index(pull)
        for layer in stack.layers[position:]:
            layer.stack = layer.test_merge = None
        del stack.layers[position:]


def close(world: World, pull: Pull, by: Account) -> None:
    pull.closed_at = world.now()
    _leave_stack(pull)
    forget_mergeability(pull)
    record(world, pull, "closed", by)
    announce(world, pull, "closed", by)


def store_comment(world: World, issue: Issue, body: str, by: Account) -> Comment:
    _check_body(body)
    comment = Comment(world.new_id(), issue, by, body, world.now(), world.now())
    issue.comments.append(comment)
    issue.repo.comments[comment.id] = comment
    return comment


def add_comment(world: World, issue: Issue, body: str, by: Account) -> Comment:
    comment = store_comment(world, issue, body, by)
    _announce_comment(world, comment, by, {"action": "created"})
    return comment


def edit_comment(world: World, comment: Comment, body: str, by: Account) -> None:
    _check_body(body)
    changes = {"body": {"from": comment.body}}
    comment.body, comment.updated_at = body, world.now()
    _announce_comment(world, comment, by, {"action": "edited", "changes": changes})


def delete_comment(world: World, comment: Comment, by: Account) -> None:
    comment.issue.comments.remove(comment)
    del comment.issue.repo.comments[comment.id]
    _announce_comment(world, comment, by, {"action": "deleted"})


def _check_body(body: str) -> None:
    if not body.strip():
        message = "Body cannot be blank"
    elif len(body) > MAX_COMMENT:
        message = f"Body is too long (maximum is {MAX_COMMENT} characters)"
    else:
        return
    error = {"resource": "IssueComment", "code": "unprocessable", "field": "data"}
    raise Refusal(422, "Validation Failed", errors=[error | {"message": message}])


def _announce_comment(world: World, comment: Comment, by: Account, details: Json) -> None:
    issue = comment.issue
    issue.updated_at = world.now()
    subject = {"issue": payloads.issue(world, issue), "comment": payloads.comment(world, comment)}
    emit(world, issue.repo, "issue_comment", by, details | subject)
