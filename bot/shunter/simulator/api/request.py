"""What an endpoint gets and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from yarl import URL

from shunter.simulator.state import Json, Refusal, Repo
from shunter.simulator.traffic import ApiCall
from shunter.simulator.world import Token, World

T = TypeVar("T")

OLDER_API_VERSION, NEWER_API_VERSION = "2022-11-28", "2026-03-10"
_DEFAULT_PAGE, _MAX_PAGE = 30, 100


def not_found() -> Refusal:
    return Refusal(404, "Not Found")


def not_accessible() -> Refusal:
    return Refusal(403, "Resource not accessible by integration")


def invalid(cause: str) -> Refusal:
    return Refusal(422, f"Invalid request.\n\n{cause}")


def found(value: T | None) -> T:
    if value is None:
        raise not_found()
    return value


def parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid(f"{text} is not an ISO 8601 time.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


@dataclass(slots=True)
class Reply:
    """`data` is sent as JSON, unless it is bytes."""

    data: Any = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = "application/json"


@dataclass(slots=True)
class Request:
    world: World
    call: ApiCall
    url: URL
    headers: Mapping[str, str]
    params: dict[str, str] = field(default_factory=dict)
    token: Token | None = None
    # The repository in the path, once the caller is known to have access to it.
    opened: Repo | None = None

    @property
    def repo(self) -> Repo:
        return found(self.opened)

    @property
    def query(self) -> dict[str, str]:
        return self.call.query

    @property
    def wants_raw(self) -> bool:
        return ".raw" in self.headers.get("Accept", "")

    @property
    def old_version_is_gone(self) -> bool:
        end = self.world.faults.old_api_ends_at
        return end is not None and self.world.now() >= end

    @property
    def version(self) -> str:
        """Without the header, the oldest that GitHub still has."""
        default = NEWER_API_VERSION if self.old_version_is_gone else OLDER_API_VERSION
        return self.headers.get("X-GitHub-Api-Version", default)

    @property
    def newer_version(self) -> bool:
        return self.version == NEWER_API_VERSION

    def number(self, name: str) -> int:
        text = self.params[name]
        if not (text.isascii() and text.isdigit() and len(text) < 20):
            raise not_found()
        return int(text)

    def choice(self, name: str, *allowed: str) -> str:
        """A query parameter. The first of the allowed values is its default."""
        value = self.query.get(name, allowed[0])
        if value not in allowed:
            raise invalid(f"{value} is not a member of {list(allowed)}.")
        return value

    def body(self, shape: type[T]) -> T:
        try:
            return msgspec.convert({} if self.call.body is None else self.call.body, shape)
        except msgspec.ValidationError as error:
            raise invalid(f"{error}.") from None

    def holds(self, permission: str, access: str) -> bool:
        held = self.token.permissions.get(permission) if self.token else None
        return held in (access, "write")

    def require(self, permission: str, access: str) -> None:
        """On a public repository without the App, any caller may read and none may write."""
        repo, token = self.opened, self.token
        if repo is None or (token and token.installation is repo.installation):
            allowed = self.holds(permission, access)
        else:
            allowed = access == "read" and permission != "actions_variables"
        if not allowed:
            raise not_accessible() if token else Refusal(401, "Requires authentication")

    @property
    def per_page(self) -> int:
        return min(self._positive("per_page", _DEFAULT_PAGE), _MAX_PAGE)

    def _positive(self, name: str, default: int) -> int:
        text = self.query.get(name, "")
        return (int(text[:18]) if text.isascii() and text.isdigit() else 0) or default

    def page(
        self,
        items: Sequence[T],
        render: Callable[[T], Json],
        *,
        key: str | None = None,
        total: int | None = None,
    ) -> Reply:
        """One page of a list, bare or under `key`."""
        size, number = self.per_page, self._positive("page", 1)
        last = max(1, -(-len(items) // size))
        shown = [render(item) for item in items[(number - 1) * size : number * size]]
        links: dict[str, int] = {}
        if number > 1:
            links |= {"prev": number - 1, "first": 1}
        if number < last:
            links |= {"next": number + 1, "last": last}
        link = ", ".join(
            f'<{self.url.update_query(page=page)}>; rel="{rel}"' for rel, page in links.items()
        )
        data = {"total_count": total or len(items), key: shown} if key else shown
        return Reply(data, headers={"Link": link} if link else {})
