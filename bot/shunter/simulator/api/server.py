"""The path of every request: faults, authentication, limits, the endpoint, and the ETag."""

import hashlib
import inspect
import re
from email.utils import formatdate
from http.client import responses
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec
from aiohttp import web
from yarl import URL

from shunter.simulator.api import auth, graphql_api, versions
from shunter.simulator.api.request import Reply, Request, found, not_found
from shunter.simulator.api.routing import Route, find_route
from shunter.simulator.faults import Failure, Hook
from shunter.simulator.limits import SECONDARY_MESSAGE
from shunter.simulator.rules import Rules
from shunter.simulator.state import Refusal
from shunter.simulator.traffic import ApiCall
from shunter.simulator.world import World

# In this order, since `commits/{ref}` would also match `commits/{ref}/check-runs`.
for _area in ("apps", "setup", "checks", "repos", "contents", "git", "issues", "actions", "waits"):
    import_module(f"{__package__}.{_area}")

ENTERPRISE_PREFIX = "/api/v3"
_BY_ID = re.compile(r"/repositories/([0-9]{1,18})(?=/|$)")
_DOCS = "https://docs.github.com/rest"
_ORIGIN_ERROR = b"<html><head><title>520</title></head><body>Unknown error</body></html>"


async def handle(world: World, http: web.BaseRequest) -> web.StreamResponse:
    content = await http.read()
    try:
        return await _handle(world, http, content)
    except Exception as error:
        # The bot shrugs off a 500, so a fault in a hook or in the simulator would go unseen.
        world.crashes.append(error)
        raise


async def _handle(world: World, http: web.BaseRequest, content: bytes) -> web.StreamResponse:
    raw_path = http.rel_url.raw_path
    prefix = "/api" if raw_path == graphql_api.ENTERPRISE_PATH else ENTERPRISE_PREFIX
    path = _by_name(world, raw_path.removeprefix(prefix))
    call = ApiCall(
        method=http.method,
        path=unquote(path),
        query=dict(http.query),
        body=None,
        at=world.now(),
        enterprise_path=raw_path.startswith(prefix),
    )
    request = Request(world, call, URL(world.url).join(http.rel_url), http.headers)
    route, request.params = find_route(http.method, path) or (None, {})
    if route and route.caller == "browser":
        call.body = dict(parse_qsl(content.decode(errors="replace")))
        return _response(_attempt(route, request, b""))

    call.endpoint = route.template if route else ""
    call.api_version = request.version
    world.calls.append(call)
    reply = await _answer(route, request, content)
    if reply.status == 0:
        call.status = 0
        if http.transport:
            http.transport.abort()
        return web.Response()
    response = _response(reply)
    if call.method == "GET" and reply.status == 200:
        response = _conditional(request, response)
    response.headers.update(_quota_headers(route, request) | versions.notice(request))
    response.headers["Date"] = formatdate(auth.github_time(world), usegmt=True)
    call.status = response.status
    for observer in world.call_observers:
        observer(call, reply.data if response.status == reply.status else None)
    return response


def _by_name(world: World, path: str) -> str:
    """Redirects lead to `/repositories/ID`, which is another name for `/repos/OWNER/NAME`."""
    match = _BY_ID.match(path)
    repo = world.repos_by_id.get(int(match[1])) if match else None
    return f"/repos/{repo.full_name}{path[match.end() :]}" if match and repo else path


async def _answer(route: Route | None, request: Request, content: bytes) -> Reply:
    world, call = request.world, request.call
    call.body = _decoded(content)
    token = world.tokens.get(request.headers.get("Authorization", "").partition(" ")[2])
    call.installation_id = token.installation.id if token else None
    await _run_hooks(world.faults.hooks_before, call)

    rule = next(world.faults.failures.each(call), None)
    failure = rule.effect if rule else world.faults.random_failure()
    if rule and rule.times is not None:
        world.timeline.note_activity(until=world.now() + (rule.effect.retry_after or 0))
    if failure and not failure.after:
        return _injected(request, failure)

    reply = _attempt(route, request, content)
    await _run_hooks(world.faults.hooks_after, call)
    if world.faults.webhooks_beat_reply and call.method != "GET":
        await world.webhooks.drain()
    return _injected(request, failure) if failure else reply


def _decoded(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


async def _run_hooks(hooks: Rules[ApiCall, Hook], call: ApiCall) -> None:
    for rule in hooks.each(call):
        result = rule.effect(call)
        if inspect.isawaitable(result):
            await result


def _attempt(route: Route | None, request: Request, content: bytes) -> Reply:
    try:
        if route is None:
            raise not_found()
        _admit(route, request)
        if content and request.call.body is None:
            raise Refusal(400, "Problems parsing JSON")
        result = route.endpoint(request)
    except Refusal as refusal:
        return _error(refusal)
    return result if isinstance(result, Reply) else Reply(result)


def _admit(route: Route, request: Request) -> None:
    world, call = request.world, request.call
    if route.caller == "browser":
        return
    if "User-Agent" not in request.headers:
        raise Refusal(403, "Please make sure your request has a User-Agent header")
    versions.check(request)

    authorization = request.headers.get("Authorization", "")
    if route.caller == "app":
        auth.check_jwt(world, authorization)
    elif route.caller == "installation":
        request.token = auth.check_token(world, authorization) if authorization else None
        _count(route, request)
    if "repo" in request.params:
        _open_repository(route, request)
    if route.permission:
        request.require(route.permission, "read" if call.method == "GET" else "write")


def _count(route: Route, request: Request) -> None:
    if route.template == "/rate_limit":
        return
    world, call = request.world, request.call
    try:
        world.limits.admit(
            call.installation_id, world.now(), call.method, route.template, route.creates
        )
    except Refusal:
        world.timeline.note_trouble()
        raise


def _open_repository(route: Route, request: Request) -> None:
    name = "{owner}/{repo}".format_map(request.params).lower()
    repo = found(request.world.repos.get(name))
    installed = request.token is not None and request.token.installation is repo.installation
    if repo.private and not installed and route.caller != "app":
        raise not_found()
    if repo.full_name.lower() != name:
        moved = re.sub(
            r"/repos/[^/]+/[^/?]+", f"/repositories/{repo.id}", str(request.url), count=1
        )
        status = 301 if request.call.method == "GET" else 307
        raise Refusal(status, "Moved Permanently", headers={"Location": moved})
    request.opened = repo


def _error(refusal: Refusal) -> Reply:
    data: dict[str, Any] = {
        "message": refusal.message,
        "documentation_url": _DOCS,
        "status": str(refusal.status),
    }
    if refusal.errors is not None:
        data["errors"] = refusal.errors
    return Reply(data, refusal.status, refusal.headers)


def _injected(request: Request, failure: Failure) -> Reply:
    request.call.injected = True
    request.world.timeline.note_trouble()
    status = failure.status
    if status in (0, 520):
        return Reply(_ORIGIN_ERROR, status, content_type="text/html")
    usual = {403: SECONDARY_MESSAGE, 429: SECONDARY_MESSAGE, 422: "Validation Failed"}
    message = failure.message or usual.get(status) or responses.get(status, "Error")
    headers = {} if failure.retry_after is None else {"Retry-After": str(failure.retry_after)}
    return _error(Refusal(status, message, errors=failure.errors, headers=headers))


def _response(reply: Reply) -> web.Response:
    if reply.data is None:
        return web.Response(status=reply.status, headers=reply.headers)
    return web.Response(
        status=reply.status,
        headers=reply.headers,
        body=reply.data if isinstance(reply.data, bytes) else msgspec.json.encode(reply.data),
        content_type=reply.content_type,
        charset="utf-8",
    )


def _conditional(request: Request, response: web.Response) -> web.Response:
    """The ETag covers the body alone, so a page can be unmodified while the list has grown."""
    world = request.world
    digest = hashlib.sha256(response.body if isinstance(response.body, bytes) else b"")
    if world.faults.etags_change_with_token:
        digest.update(request.headers.get("Authorization", "").encode(errors="replace"))
    etag = response.headers["ETag"] = f'W/"{digest.hexdigest()}"'
    if request.headers.get("If-None-Match") != etag:
        return response
    counted = request.call.endpoint != "/rate_limit"
    if request.token and counted and world.limits.not_modified_is_free:
        world.limits.quota(request.call.installation_id, world.now()).used -= 1
    return web.Response(status=304, headers={"ETag": etag})


def _quota_headers(route: Route | None, request: Request) -> dict[str, str]:
    world = request.world
    if route is None or route.caller != "installation" or world.faults.enterprise_server:
        return {}
    quota = world.limits.quota(request.call.installation_id, world.now())
    return {
        "X-RateLimit-Limit": str(quota.limit),
        "X-RateLimit-Remaining": str(quota.remaining),
        "X-RateLimit-Used": str(quota.used),
        "X-RateLimit-Reset": str(quota.reset),
        "X-RateLimit-Resource": "core",
    }
