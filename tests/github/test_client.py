"""The client against a scripted server, for replies that the simulator would never give."""

import asyncio
import json
from datetime import UTC, datetime

import aiohttp
import gidgethub
import jwt
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from shunter.clock import VirtualClock
from shunter.github import GitHubApp, GitHubError, NotFound, RateLimited, Refused, Unavailable
from shunter.github.errors import error_for
from tests.runtime.node import make_settings

HANG_UP = object()


class Script:
    """Mints tokens, and gives every other request the next prepared reply, or `{}`."""

    def __init__(self):
        self.clock = VirtualClock()
        self.replies, self.token_replies, self.requests, self.jwts = [], [], [], []

    def reply(self, status=200, body=None, **headers):
        headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        text = body if isinstance(body, str) or status in (204, 304) else json.dumps(body)
        headers = {"content-type": "application/json", **headers}
        self.replies.append(web.Response(status=status, text=text, headers=headers))

    def wait(self, seconds):
        self.clock.advance_to(self.clock.now() + seconds)

    async def handle(self, request):
        if request.path.endswith("/access_tokens"):
            self.jwts.append(request.headers["authorization"].split()[1])
            if self.token_replies:
                return web.json_response({"message": "no"}, status=self.token_replies.pop(0))
            expires = datetime.fromtimestamp(self.clock.now() + 3600, UTC).isoformat()
            grant = {"token": f"t{len(self.jwts)}", "expires_at": expires}
            return web.json_response(grant, status=201)
        self.requests.append(request)
        reply = self.replies.pop(0) if self.replies else web.json_response({})
        if reply is HANG_UP:
            request.transport.abort()
            return web.Response()
        return reply

    @property
    def tokens(self):
        return [request.headers["authorization"].split()[1] for request in self.requests]


@pytest.fixture
async def script(aiohttp_server):
    script, application = Script(), web.Application()
    application.router.add_route("*", "/{path:.*}", script.handle)
    server = await aiohttp_server(application)
    settings = make_settings(github_api_url=str(server.make_url("/api/v3/")))
    async with aiohttp.ClientSession() as session:
        script.key = settings.signing_key.public_key()
        script.app = GitHubApp(session, settings, script.clock)
        yield script


@pytest.fixture
def gh(script):
    return script.app.installation(7)


async def test_every_way_of_calling_keeps_the_enterprise_path_and_pins_the_version(script, gh):
    await gh.fetch("/a%2Fb", dict, params={"ref": "x y&z", "all": True, "none": None})
    await gh.getitem("/{x}", {"x": "a/b"}, extra_headers={"X-GitHub-Api-Version": "2026-03-10"})
    script.reply(body={"data": {"n": 1}})
    assert await gh.graphql("{n}") == {"n": 1}
    assert [request.raw_path for request in script.requests] == [
        "/api/v3/a%2Fb?ref=x+y%26z&all=true",
        "/api/v3/a%2Fb",
        "/api/graphql",
    ]
    assert {request.headers["x-github-api-version"] for request in script.requests} == {
        "2022-11-28"
    }
    assert script.tokens == ["t1"] * 3


async def test_bodies_decode_by_type(script, gh):
    script.reply(204)
    script.reply(body="not json")
    script.reply(body="not json")
    assert await gh.fetch("/x", dict | None, method="POST", json={}) is None
    assert await gh.fetch("/x", bytes) == b"not json"
    with pytest.raises(Unavailable):
        await gh.fetch("/x", dict)


@pytest.mark.parametrize("skew", [30, -30])
async def test_the_jwt_is_valid_when_our_clock_is_off(script, gh, skew):
    await gh.getitem("/x")
    checks = {"verify_exp": False, "verify_iat": False}
    claims = jwt.decode(script.jwts[0], script.key, ["RS256"], options=checks, issuer="1")
    githubs_now = script.clock.now() - skew
    assert claims["iat"] <= githubs_now < claims["exp"] <= githubs_now + 600


async def test_a_token_is_refreshed_early_and_once_for_all_callers(script, gh):
    for seconds in (0, 54 * 60, 2 * 60):
        script.wait(seconds)
        await asyncio.gather(*(gh.getitem("/x") for _ in range(5)))
    assert script.tokens == ["t1"] * 10 + ["t2"] * 5


async def test_the_old_token_serves_while_a_refresh_fails(script, gh):
    await gh.getitem("/x")
    script.wait(58 * 60)
    script.token_replies = [500]
    await gh.getitem("/x")
    assert script.tokens == ["t1", "t1"]


async def test_a_401_is_repeated_once_with_a_new_token(script, gh):
    script.reply(401)
    await gh.post("/x", data={})
    assert script.tokens == ["t1", "t2"]


async def test_a_new_token_that_gets_401_is_kept_and_waited_for_longer_each_time(script, gh):
    waits = []
    for _ in range(3):
        script.reply(401)
        script.reply(401)
        for _ in range(2):
            with pytest.raises(RateLimited) as caught:
                await gh.post("/x", data={})
        waits.append(caught.value.until - script.clock.now())
        script.wait(waits[-1])
    await gh.post("/x", data={})
    assert waits == [2, 4, 8]
    assert script.tokens == ["t1", "t2", "t2", "t3", "t3", "t4", "t4"]


async def test_a_refused_jwt_is_not_waited_for(script):
    script.reply(401)
    script.reply(401)
    with pytest.raises(Refused):
        await script.app.api.fetch("/app", dict)


async def test_a_refused_token_does_not_pass_for_a_missing_file(script, gh):
    script.token_replies = [404]
    with pytest.raises(Unavailable, match="no token"):
        await gh.fetch("/repos/a/b/contents/x", bytes)


@pytest.mark.parametrize(
    ("status", "body", "kind", "message"),
    [
        (422, {"message": "Invalid", "errors": ["a", "b"]}, Refused, "Invalid: a; b"),
        (422, {"message": "Invalid", "errors": "a"}, Refused, "Invalid: a"),
        (422, {"errors": [{"field": "sha", "code": "missing"}]}, Refused, "sha missing"),
        (403, {"message": "Resource not accessible"}, Refused, "Resource not accessible"),
        (404, {"message": "Not Found"}, NotFound, "Not Found"),
        (499, [], Refused, "GitHub answered 499 without an explanation."),
        (520, "<html>", Unavailable, "GitHub answered 520 without an explanation."),
        (500, {"message": "Oops"}, Unavailable, "Oops"),
        (301, {"message": "Moved"}, Unavailable, "Moved"),
    ],
)
async def test_errors_are_typed_and_never_repeated(script, gh, status, body, kind, message):
    for call in (lambda: gh.post("/x", data={}), lambda: gh.fetch("/x", dict, method="PUT")):
        script.reply(status, body, location="/api/v3/elsewhere")
        with pytest.raises(kind) as caught:
            await call()
        assert (caught.value.status, caught.value.message) == (status, message)
    assert len(script.requests) == 2


@pytest.mark.parametrize(
    ("location", "kind", "requests"),
    [
        ("/api/v3/repositories/1/git/refs/heads/main", Refused, 1),
        ("/api/v3/repositories/1/git/refs/heads/shunter/%2e%2e/main", Refused, 1),
        ("/login", Unavailable, 1),
        ("//[", Unavailable, 1),
        ("/api/v3/repos/a/b/git/refs/heads/shunter/pr-1", Unavailable, 4),
    ],
)
async def test_a_307_on_a_write_stays_within_the_guard(script, gh, location, kind, requests):
    for _ in range(5):
        script.reply(307, {"message": "Moved"}, location=location)
    with pytest.raises(kind):
        await gh.delete("/repos/a/b/git/refs/heads/shunter/pr-1")
    assert len(script.requests) == requests


async def test_a_307_on_a_write_is_not_followed_to_another_server(script, gh, aiohttp_server):
    other, application = Script(), web.Application()
    application.router.add_route("*", "/{path:.*}", other.handle)
    server = await aiohttp_server(application)
    script.reply(307, {"message": "Moved"}, location=server.make_url("/api/v3/x"))
    with pytest.raises(Unavailable):
        await gh.post("/x", data={})
    assert other.requests == []


async def test_code_written_for_gidgethub_still_catches_its_errors(script, gh):
    script.reply(404)
    assert await gh.getstatus("/x") == 404
    script.reply(422, {"errors": [{"code": "already_exists"}]})
    with pytest.raises(gidgethub.InvalidField) as caught:
        await gh.post("/x", data={})
    assert caught.value.errors == [{"code": "already_exists"}]


@pytest.mark.parametrize("method", ["POST", "PATCH", "PUT", "DELETE"])
async def test_a_write_is_not_repeated_when_the_connection_breaks(script, gh, method):
    await gh.getitem("/warm")
    script.replies.append(HANG_UP)
    with pytest.raises(Unavailable):
        await gh.fetch("/x", dict, method=method)
    assert [request.method for request in script.requests] == ["GET", method]


def quota(script, remaining, seconds=600):
    reset = int(script.clock.now() + seconds)
    return {
        "x_ratelimit_limit": 5000,
        "x_ratelimit_remaining": remaining,
        "x_ratelimit_reset": reset,
    }


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (403, lambda s: {"retry_after": 17, **quota(s, 4000)}, 17),
        (429, lambda s: {"retry_after": 5}, 5),
        (429, lambda s: {}, 60),
        (403, lambda s: {}, 60),
        (429, lambda s: {"retry_after": "soon"}, 60),
        (403, lambda s: quota(s, 0), 601),
        (403, lambda s: quota(s, 0, seconds=-20), 60),
    ],
)
async def test_a_limit_is_obeyed_without_a_request(script, gh, status, headers, wait):
    until = script.clock.now() + wait
    script.reply(status, {"message": "You have exceeded a secondary rate limit"}, **headers(script))
    for call in (gh.getitem("/x"), gh.getitem("/y"), gh.post("/z", data={})):
        with pytest.raises(RateLimited) as caught:
            await call
        assert caught.value.until == until
    assert (len(script.requests), gh.quota_low) == (1, True)
    await script.app.installation(8).getitem("/x")
    script.wait(wait)
    await gh.getitem("/x")


async def test_a_limit_that_names_no_time_is_met_with_longer_waits(script, gh):
    waits = []
    for _ in range(3):
        script.reply(429)
        with pytest.raises(RateLimited) as caught:
            await gh.getitem("/x")
        waits.append(caught.value.until - script.clock.now())
        script.wait(waits[-1])
    assert waits == [60, 120, 240]


async def test_a_limit_on_writes_leaves_reads_alone(script, gh):
    script.reply(403, {"message": "secondary rate limit"}, retry_after=60)
    for _ in range(2):
        with pytest.raises(RateLimited):
            await gh.post("/x", data={})
        await gh.getitem("/x")
    assert [request.method for request in script.requests] == ["POST", "GET", "GET"]


async def test_low_quota_is_reported_until_the_reset(script, gh):
    for remaining, quota_low in ((1000, False), (999, True)):
        script.reply(**quota(script, remaining))
        await gh.getitem("/x")
        assert gh.quota_low == quota_low
    script.wait(600)
    assert not gh.quota_low


async def test_etags_are_kept_by_installation_and_media_type(script, gh):
    script.reply(body=[1], etag='"e"')
    script.reply(304)
    assert (
        await gh.fetch("/x", list[int])
        == await gh.getitem("/x", accept="application/vnd.github+json")
        == [1]
    )
    await gh.fetch("/x", bytes, accept="application/vnd.github.raw")
    await script.app.installation(8).fetch("/x", dict)
    sent = [request.headers.get("if-none-match") for request in script.requests]
    assert sent == [None, '"e"', None, None]


NEXT = '<https://proxy.invalid/repositories/1/x?per_page=100&page=2>; rel="next"'


async def test_pages_are_all_read_or_none(script, gh):
    script.reply(body={"jobs": list(range(100))}, link=NEXT)
    script.reply(body={"jobs": [100]})
    assert await gh.pages("/x", int, key="jobs", params={"filter": "all"}) == list(range(101))
    assert script.requests[1].raw_path == "/api/v3/x?per_page=100&filter=all&page=2"
    script.reply(body=list(range(100)), link=NEXT)
    assert await gh.pages("/x", int, limit=100) == list(range(100))
    script.reply(body=list(range(100)), link=NEXT)
    script.reply(500)
    with pytest.raises(Unavailable):
        await gh.pages("/x", int)
    for _ in range(2):
        script.reply(body=[1], link=NEXT)
    with pytest.raises(Unavailable, match="circle"):
        await gh.pages("/x", int)


async def test_a_cached_full_page_does_not_hide_a_new_one(script, gh):
    script.reply(body=list(range(100)), etag='"e"')
    await gh.pages("/x", int)
    script.reply(304)
    script.reply(body=list(range(100)), etag='"e"', link=NEXT)
    script.reply(body=[100])
    assert await gh.pages("/x", int) == list(range(101))


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/repos/a/b/git/refs", {"ref": "refs/heads/main"}),
        ("POST", "/repos/a/b/git/refs/", {"ref": "refs/tags/shunter/x"}),
        ("POST", "/repositories/1/git/refs", {"ref": "refs/heads/shunter-x"}),
        ("POST", "/repos/a/b/git/refs", {"ref": "refs/heads/shunter/../main"}),
        ("PATCH", "/repos/a/b/git/refs/heads/main", {}),
        ("PATCH", "/repos/a/b/git/refs/heads%2Fmain", {}),
        ("PATCH", "/repos/a/b/git/refs/heads/shunter/%2e%2e/main", {}),
        ("DELETE", "/repos/a/b/git/refs/heads/shunter/../main", {}),
        ("DELETE", "/repos/a/b/git/refs/tags/v1", {}),
        ("PUT", "/repos/a/b/contents/README", {}),
        ("PUT", "/repos/a/b/contents/README", {"branch": "main"}),
        ("PUT", "/repos/a/b/pulls/1/merge", {}),
        ("PUT", "/repos/a/b/pulls/1/update-branch", {}),
        ("POST", "/repos/a/b/merges", {"base": "main"}),
        ("POST", "/repos/a/b/branches/shunter/x/rename", {}),
        ("POST", "/repos/a/b/releases", {"tag_name": "v1"}),
    ],
)
async def test_no_ref_outside_shunter_is_written(script, gh, method, path, body):
    with pytest.raises(Refused, match="only refs under"):
        await gh.fetch(path, bytes, method=method, json=body)
    with pytest.raises(Refused, match="only refs under"):
        await getattr(gh, method.lower())(path, data=body)
    assert script.requests == []


async def test_nor_by_graphql(script, gh):
    with pytest.raises(Refused, match="deleteRef"):
        await gh.graphql("mutation { deleteRef(input: {}) { clientMutationId } }")


async def test_our_own_refs_are_written(script, gh):
    await gh.post("/repos/a/b/git/refs", data={"ref": "refs/heads/shunter/pr-1"})
    await gh.patch("/repos/a/b/git/refs/{ref}", {"ref": "heads/shunter/pr-1"}, data={})
    await gh.delete("/repos/a/b/git/refs/heads/shunter/pr-1")
    assert len(script.requests) == 3


async def test_the_token_goes_to_no_other_server(gh, aiohttp_server):
    other = await aiohttp_server(web.Application())
    with pytest.raises(Refused, match="sends its token only"):
        await gh.getitem(str(other.make_url("/x")))


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["message", "errors", "code", "field"]), inner)
    ),
    max_leaves=6,
)


@given(st.integers(300, 599), st.binary() | JSON.map(lambda data: json.dumps(data).encode()))
def test_any_error_body_gives_a_typed_error_with_a_message(status, body):
    error = error_for(status, {}, body)
    assert isinstance(error, GitHubError)
    assert error.message
