"""Wraps an event in its envelope, and sends it if the App would get it."""

from shunter.simulator.payloads import basics
from shunter.simulator.state import Account, Json, Repo
from shunter.simulator.world import World

# The permission that an App needs, at least to read, to get each event.
EVENT_PERMISSIONS = {
    "check_run": "checks",
    "check_suite": "checks",
    "issue_comment": "issues",
    "issues": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "push": "contents",
    "create": "contents",
    "delete": "contents",
    "repository": "metadata",
    "workflow_dispatch": "contents",
    "workflow_job": "actions",
    "workflow_run": "actions",
}
_NEED_WRITE = ("requested", "rerequested", "requested_action")
# What GitHub's webhook schemas allow to be null.
_NULLABLE = {
    "pull_request": ("merged",),
    "repository": ("owner",),
    "workflow_job": ("steps", "labels"),
}


def emit(world: World, repo: Repo, event: str, sender: Account, details: Json) -> Json:
    """Returns the payload, which is also what workflows see as `github.event`."""
    payload = details | {
        "repository": basics.repository(world, repo),
        "sender": basics.user(world, sender),
    }
    if event == "push":
        # This event alone has its own shape of repository, with times as numbers.
        times = dict.fromkeys(("created_at", "pushed_at"), int(repo.created_at))
        extras = {"master_branch": repo.default_branch, "stargazers": 0}
        payload["repository"] = payload["repository"] | times | extras
    if repo.owner.type == "Organization":
        payload["organization"] = basics.organization(world, repo.owner)
    # The App's own checks are not activity, or one that shows the time would keep a rig going.
    if event != "check_run" or sender is not world.app.bot:
        world.timeline.note_activity()

    installation = repo.installation
    if installation is None or installation.suspended_at is not None:
        return payload
    access = installation.permissions.get(EVENT_PERMISSIONS[event])
    if event.startswith("check_") and details["action"] in _NEED_WRITE:
        # An App that writes checks gets these without subscribing.
        wanted = access == "write"
    else:
        wanted = access is not None and event in installation.events
    if wanted:
        reference = {"id": installation.id, "node_id": f"II_{installation.id}"}
        sent = _with_nulls(payload) if world.faults.null_fields else payload
        world.webhooks.send(event, sent | {"installation": reference})
    return payload


def _with_nulls(payload: Json) -> Json:
    changed = {
        name: payload[name] | dict.fromkeys(fields)
        for name, fields in _NULLABLE.items()
        if name in payload
    }
    return payload | changed
