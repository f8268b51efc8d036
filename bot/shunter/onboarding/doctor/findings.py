"""The result of one test."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from shunter.github import GitHubError, RateLimited, Refused

Status = Literal["ok", "skipped", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Finding:
    """`text` and `remedy` may quote GitHub or a user's file: escape them for display."""

    test: str
    status: Status
    text: str
    remedy: str = ""
    subject: str = ""  # an installation's account, or a repository


def unanswered(test: str, error: GitHubError) -> Finding:
    """A test that could not be made has not passed."""
    if isinstance(error, RateLimited) and error.status == 401:
        remedy = "A new token can take a moment. Try again, then check the App's permissions."
    elif isinstance(error, RateLimited):
        remedy = "The App's rate limit is used up. Try again later."
    elif isinstance(error, Refused):
        remedy = "Put the permissions right, and see that no IP allow list bars this machine."
    else:
        remedy = "Try again. If it lasts, see GitHub's status page, and your network and proxy."
    return Finding(test, "error", f"GitHub did not answer this test ({error}).", remedy)


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
