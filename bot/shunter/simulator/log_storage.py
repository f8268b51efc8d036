"""The server that the API's links to logs lead to. It is on another origin, as GitHub's is."""

import re
import secrets
from dataclasses import dataclass

from aiohttp import web

from shunter.simulator.faults import Faults
from shunter.simulator.timeline import Timeline

_LINK_SECONDS = 60
# Azure has no `bytes=-N`, and answers a range that it cannot read with the whole file.
_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})")


@dataclass(frozen=True, slots=True)
class Download:
    """A request for a log. `size` is the length of the body that was offered."""

    method: str
    range: str | None
    had_token: bool
    status: int
    size: int
    at: float


class LogStorage:
    def __init__(self, timeline: Timeline, faults: Faults) -> None:
        self._timeline = timeline
        self._faults = faults
        self._links: dict[str, tuple[bytes, float]] = {}
        self.url = ""
        self.downloads: list[Download] = []

    def link(self, log: bytes) -> str:
        now, signature = self._timeline.now(), secrets.token_urlsafe(24)
        self._links = {key: link for key, link in self._links.items() if link[1] > now}
        self._links[signature] = (log, now + _LINK_SECONDS)
        return f"{self.url}/actions-results/job-logs.txt?sig={signature}"

    async def handle(self, http: web.BaseRequest) -> web.Response:
        status, headers, body = self._answer(http)
        had_token, size = "Authorization" in http.headers, len(body) * (http.method != "HEAD")
        self.downloads.append(
            Download(
                http.method,
                http.headers.get("Range"),
                had_token,
                status,
                size,
                self._timeline.now(),
            )
        )
        return web.Response(status=status, headers=headers, body=body, content_type="text/plain")

    def _answer(self, http: web.BaseRequest) -> tuple[int, dict[str, str], bytes]:
        if "Authorization" in http.headers:
            return 401, {}, b"InvalidAuthenticationInfo"
        log, expires = self._links.get(http.query.get("sig", ""), (b"", 0.0))
        if expires <= self._timeline.now():
            return 403, {}, b"AuthenticationFailed"
        if self._faults.log_storage_status is not None:
            return self._faults.log_storage_status, {}, b"The log is not available."
        if not self._faults.log_ranges:
            return 200, {}, log
        wanted = _RANGE.fullmatch(http.headers.get("Range", ""))
        if wanted is None:
            return 200, {"Accept-Ranges": "bytes"}, log
        first, last = int(wanted[1]), min(int(wanted[2] or len(log)), len(log) - 1)
        if first > last:
            return 416, {"Content-Range": f"bytes */{len(log)}"}, b"InvalidRange"
        return 206, {"Content-Range": f"bytes {first}-{last}/{len(log)}"}, log[first : last + 1]
