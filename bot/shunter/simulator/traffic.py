"""Records of what went over the wire."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode


@dataclass(eq=False, slots=True, kw_only=True)
class ApiCall:
    method: str
    # Decoded, and without `/api/v3`.
    path: str
    query: dict[str, str]
    body: Any = field(repr=False)
    at: float
    # The path as GitHub's REST description spells it. Empty if there is no such endpoint.
    endpoint: str = field(default="", repr=False)
    enterprise_path: bool = field(default=False, repr=False)
    api_version: str = field(default="", repr=False)
    installation_id: int | None = None
    # None until it is answered, and 0 if the connection was dropped.
    status: int | None = None
    injected: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        line = f"{self.method} {self.path}"
        return (line, str(self)) if self.query else (line,)

    def __str__(self) -> str:
        query = f"?{urlencode(self.query)}" if self.query else ""
        return f"{self.method} {self.path}{query}"


@dataclass(eq=False, frozen=True, slots=True)
class Webhook:
    guid: str
    event: str
    payload: dict[str, Any] = field(repr=False)
    at: float

    @property
    def action(self) -> str | None:
        return self.payload.get("action")

    @property
    def name(self) -> str:
        """Such as `pull_request.opened`, or `push`."""
        return f"{self.event}.{self.action}" if self.action else self.event

    @property
    def names(self) -> tuple[str, str]:
        return self.name, self.event


@dataclass(frozen=True, slots=True)
class Delivery:
    """One attempt to deliver a webhook. The status code is 0 if nothing answered."""

    id: int
    webhook: Webhook
    at: float
    status_code: int
    redelivery: bool

    @property
    def ok(self) -> bool:
        return 200 <= self.status_code < 300
