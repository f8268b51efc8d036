"""Typed events: GitHub's webhooks, and the timer that wakes a lane."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from shunter.github import models


class Event(msgspec.Struct, kw_only=True, dict=True):
    """What all webhooks share. An event without a class of its own arrives as this one."""

    name: ClassVar[str] = ""

    action: str | None = None
    sender: models.User | None = None
    repository: models.Repository | None = None
    installation: models.Installation | None = None
    polled: bool = False  # polling found it, and no webhook came; it has no sender

    @cached_property
    def payload(self) -> Mapping[str, Any]:
        """The whole payload, as GitHub sent it."""
        payload: Mapping[str, Any] = msgspec.json.decode(self.__dict__.get("body", b"{}"))
        return payload

    @property
    def actor(self) -> str:
        return self.sender.login if self.sender else ""

    @property
    def subject(self) -> tuple[int, str]:
        """The id of what it is about, with a label or an attempt, if polling could find it too."""
        return 0, ""

    @property
    def cause(self) -> str | None:
        """For what happens only once, a name that its webhook and its polled event share."""
        return (
            f"{self.name}/{self.subject}"
            if self.action == "completed" and self.subject[0]
            else None
        )


class Wake(Event, kw_only=True):
    """A lane's timer is due. The action is the lane's kind: `pr`, `commit`, `repo` or `app`."""

    name = "shunter.wake"


class PullRequestEvent(Event, kw_only=True):
    name = "pull_request"
    pull_request: models.PullRequest
    label: models.Label | None = None
    before: str | None = None  # the head that a push replaced
    changes: dict[str, Any] = {}

    @property
    def subject(self) -> tuple[int, str]:
        return self.pull_request.number, self.label.name if self.label else ""


class ReviewEvent(Event, kw_only=True):
    name = "pull_request_review"
    pull_request: models.PullRequest
    review: models.Review


class CommentEvent(Event, kw_only=True):
    name = "issue_comment"
    issue: models.Issue
    comment: models.Comment


class PushEvent(Event, kw_only=True):
    name = "push"
    ref: str
    before: str
    after: str
    deleted: bool = False


class WorkflowRunEvent(Event, kw_only=True):
    name = "workflow_run"
    workflow_run: models.WorkflowRun

    @property
    def subject(self) -> tuple[int, str]:
        return self.workflow_run.id, str(self.workflow_run.run_attempt)


class WorkflowJobEvent(Event, kw_only=True):
    name = "workflow_job"
    workflow_job: models.WorkflowJob

    @property
    def subject(self) -> tuple[int, str]:
        return self.workflow_job.id, ""


class RequestedAction(msgspec.Struct, frozen=True):
    identifier: str = ""


class CheckRunEvent(Event, kw_only=True):
    name = "check_run"
    check_run: models.CheckRun
    requested_action: RequestedAction | None = None


class CheckSuiteEvent(Event, kw_only=True):
    name = "check_suite"
    check_suite: models.CheckSuite


class MergeGroupEvent(Event, kw_only=True):
    name = "merge_group"
    merge_group: models.MergeGroup
    reason: str | None = None  # why it was destroyed: merged, invalidated or dequeued


class RepositoryEvent(Event, kw_only=True):
    name = "repository"


class InstallationEvent(Event, kw_only=True):
    name = "installation"


class InstallationRepositoriesEvent(Event, kw_only=True):
    name = "installation_repositories"
    repositories_added: tuple[models.Repository, ...] = ()
    repositories_removed: tuple[models.Repository, ...] = ()


_DECODERS = {kind.name: msgspec.json.Decoder(kind) for kind in Event.__subclasses__()}
del _DECODERS[Wake.name]  # only the timer may send one
_GENERIC = msgspec.json.Decoder(Event)


def parse_event(name: str, body: bytes) -> Event:
    """Read a webhook's JSON. Raises `msgspec.DecodeError` if it is not that event."""
    event: Event = _DECODERS.get(name, _GENERIC).decode(body)
    event.__dict__["body"] = body
    return event
