"""`POST /webhook`: verify, find the lane, store, answer."""

import asyncio
import hmac
import logging
import re
from urllib.parse import unquote_to_bytes

from aiohttp import web

from shunter.context import Services
from shunter.events import Event, parse_event
from shunter.lanes import route
from shunter.runtime.scheduler import Scheduler
from shunter.store import StoreError
from shunter.store.queues import Urgency
from shunter.store.timers import LANE

_LOGGER = logging.getLogger("shunter.web")

MAX_BODY_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger

_READ_SECONDS = 30.0
# Anyone can send a body, and it is held until its signature can be checked. What each has
# beyond an ordinary size comes out of one budget.
_ORDINARY_BYTES = 256 * 1024
_BUDGET_BYTES = 3 * MAX_BODY_BYTES
_FORM_CHUNK = 64 * 1024
_SIGNATURE = re.compile(r"sha256=([0-9a-fA-F]{64})")
_EVENT = re.compile(r"[a-z0-9_]{1,100}")
_DELIVERY = re.compile(r"[!-~]{1,200}")
_PROGRESS_EVENTS = {"workflow_job", "workflow_run", "check_run", "check_suite", "status"}
_CLICKS = {"rerequested", "requested_action"}
_OUTCOMES = ("stored", "duplicate", "ignored", "unauthorized", "malformed", "too_large", "failed")


class _Rejection(Exception):
    def __init__(self, status: int, outcome: str, reason: str) -> None:
        self.status = status
        self.outcome = outcome
        self.reason = reason


class Intake:
    def __init__(self, services: Services, scheduler: Scheduler) -> None:
        self._services = services
        self._scheduler = scheduler
        self._secret = services.settings.webhook_secret.encode()
        self._budget_spent = 0
        self._counters = {name: services.metrics.webhooks.labels(name) for name in _OUTCOMES}

    async def receive(self, request: web.BaseRequest) -> web.Response:
        try:
            outcome = await self._accept(request)
        except _Rejection as rejection:
            self._counters[rejection.outcome].inc()
            level = logging.ERROR if rejection.status >= 500 else logging.WARNING
            fields = {"delivery": request.headers.get("X-GitHub-Delivery", "")[:200] or None}
            cause = rejection.__cause__ if rejection.status >= 500 else None
            _LOGGER.log(level, "Rejected a webhook: %s", cause or rejection.reason, extra=fields)
            return web.Response(status=rejection.status, text=f"{rejection.reason}\n")
        self._counters[outcome].inc()
        return web.Response(status=202, text=outcome)

    async def _accept(self, request: web.BaseRequest) -> str:
        body = await self._verified_body(request)
        name = request.headers.get("X-GitHub-Event", "")
        delivery = request.headers.get("X-GitHub-Delivery", "")
        if not _EVENT.fullmatch(name) or not _DELIVERY.fullmatch(delivery):
            raise _malformed("X-GitHub-Event or X-GitHub-Delivery is missing or malformed.")
        if body.startswith(b"payload="):
            body = await _form_payload(body)
        try:
            event = parse_event(name, body)
        except (ValueError, RecursionError) as error:
            raise _malformed(f"This is no {name} payload: {str(error)[:200]}") from error
        lane = str(route(event))
        if not LANE.fullmatch(lane) or not _plausible(event):
            raise _malformed(f"This {name} payload has an impossible id, commit or action.")
        if not self._allowed(event):
            return "ignored"
        if event.repository and event.installation:
            self._scheduler.note_installation(event.repository.id, event.installation.id)
        progress = name in _PROGRESS_EVENTS and event.action not in _CLICKS
        inbox = self._services.store.inbox
        self._scheduler.note_webhooks(inbox.arriving)
        try:
            new = await inbox.add(
                delivery,
                lane=lane,
                event=name,
                action=event.action,
                urgency=Urgency.PROGRESS if progress else Urgency.PERSON,
                received=self._services.clock.now(),
                body=body,
            )
        except StoreError as error:
            raise _Rejection(503, "failed", "The store cannot write. Send this again.") from error
        if not new:
            return "duplicate"
        self._scheduler.parsed.keep(delivery, event, len(body))
        return "stored"

    async def _verified_body(self, request: web.BaseRequest) -> bytes:
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise _too_large()
        signature = _SIGNATURE.fullmatch(request.headers.get("X-Hub-Signature-256", ""))
        if not signature:
            reason = "X-Hub-Signature-256 is missing or malformed. Give the App a webhook secret."
            raise _Rejection(401, "unauthorized", reason)
        body = await self._read(request)
        digest = hmac.digest(self._secret, body, "sha256")
        if not hmac.compare_digest(digest, bytes.fromhex(signature[1])):
            reason = "The signature is wrong. SHUNTER_WEBHOOK_SECRET must be the App's secret."
            raise _Rejection(401, "unauthorized", reason)
        return body

    async def _read(self, request: web.BaseRequest) -> bytes:
        """Not `request.read()`, whose limit belongs to the application we may be mounted in."""
        stream = request.content
        spent = 0
        try:
            chunks = [stream.read_nowait()]
            size = len(chunks[0])
            if not stream.at_eof():
                async with asyncio.timeout(_READ_SECONDS):
                    while size <= MAX_BODY_BYTES and (chunk := await stream.readany()):
                        chunks.append(chunk)
                        size += len(chunk)
                        spent += self._spend(size - _ORDINARY_BYTES - spent)
        except TimeoutError:
            raise _Rejection(408, "malformed", "The body did not arrive in time.") from None
        except (ConnectionError, web.RequestPayloadError):
            raise _malformed("The body is cut short or wrongly encoded.") from None
        finally:
            self._budget_spent -= spent
        if size > MAX_BODY_BYTES:
            raise _too_large()
        return b"".join(chunks)

    def _spend(self, size: int) -> int:
        if size <= 0:
            return 0
        if self._budget_spent + size > _BUDGET_BYTES:
            raise _Rejection(503, "failed", "Too many large bodies at once. Send this again.")
        self._budget_spent += size
        return size

    def _allowed(self, event: Event) -> bool:
        settings = self._services.settings
        installation = event.installation
        if not settings.installations or not (installation or event.repository):
            return True
        return settings.allows(installation.id if installation else None, _account(event))


async def _form_payload(body: bytes) -> bytes:
    """Decoded piece by piece: 25 MB at once would take seconds and a gigabyte."""
    text = body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" ")
    pieces = []
    start = 0
    while start < len(text):
        end = start + _FORM_CHUNK
        if (escape := text.find(b"%", end - 2, end)) != -1:
            end = escape
        pieces.append(unquote_to_bytes(text[start:end]))
        start = end
        await asyncio.sleep(0)
    return b"".join(pieces)


def _plausible(event: Event) -> bool:
    action = event.action or ""
    installation = event.installation.id if event.installation else 0
    return len(action) <= 200 and action.isprintable() and 0 <= installation < 2**63


def _account(event: Event) -> str | None:
    if event.installation and event.installation.account:
        return event.installation.account.login
    if event.repository:
        return event.repository.owner.login or event.repository.full_name.partition("/")[0]
    organization = event.payload.get("organization")
    return str(organization.get("login")) if isinstance(organization, dict) else None


def _malformed(reason: str) -> _Rejection:
    return _Rejection(400, "malformed", reason)


def _too_large() -> _Rejection:
    return _Rejection(413, "too_large", "The body is larger than 25 MB.")
