import asyncio
import errno
import html
import os
import re
import signal
import socket
import stat
import sys
from contextlib import asynccontextmanager

import aiohttp
import click
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from shunter.cli import main
from shunter.cli.setup import _validate
from shunter.manifest import load_manifest
from shunter.onboarding import addresses, credentials
from shunter.onboarding.addresses import GitHubAddress
from shunter.onboarding.credentials import SetupError
from shunter.onboarding.grants import REASONS
from shunter.onboarding.registration import Application
from shunter.onboarding.wizard import Wizard
from shunter.settings import Settings, read_environment
from tests.processes import free_port, started

CONVERSION = "POST /app-manifests/*"


@pytest.fixture
def webhook(github):
    github.webhooks.reachable = False
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
def setup(github, webhook):
    """Starts `shunter setup`, and gives the process and the address that it prints."""

    @asynccontextmanager
    async def start(*options):
        command = [sys.executable, "-m", "shunter", "setup", "--github-url", github.url]
        async with started(*command, "--webhook-url", webhook, *options) as process:
            yield process, (await process.says(r"(http://\S+state=\S+)\s"))[1]

    return start


@pytest.fixture
def warnings():
    return []


@pytest.fixture
async def wizard(github, webhook, folder, warnings):
    application = Application(github=GitHubAddress.parse(github.url), webhook=URL(webhook))
    async with Wizard(application, folder, port=0, warn=warnings.append) as wizard:
        yield wizard


async def get(url):
    async with aiohttp.request("GET", url) as reply:
        return reply.status, await reply.text()


async def confirm_on_github(start):
    """Do as a browser does, up to GitHub's redirect. Returns where that leads."""
    _, text = await get(start)
    action, manifest = map(html.unescape, re.findall(r'(?:action|value)="([^"]*)"', text))
    form = {"manifest": manifest, "confirmed": "yes"}
    async with aiohttp.request("POST", action, data=form, allow_redirects=False) as reply:
        assert reply.status == 302, await reply.text()
        return URL(reply.headers["Location"])


async def test_registers_for_an_organisation_in_a_browser(github, setup, webhook, folder, page):
    name = '<i>Yard</i> & "co" {{ 7*7 }}'
    async with setup("--no-browser", "--org", "example", "--name", name) as (process, address):
        await page.goto(address)
        assert name in await page.inner_text("main")
        for permission in load_manifest()["default_permissions"]:
            assert f"{permission} {REASONS[permission]}" in await page.inner_text("main")
        await page.get_by_role("button", name="Continue to GitHub").click()
        await page.get_by_role("button", name="Create GitHub App for example").click()
        assert await page.inner_text("h1") == f"{name} is registered"
        assert await process.exit_code() == 0
    await page.get_by_role("link", name="Install it").click()
    await page.wait_for_url("**/installations/new")
    await page.go_back()
    assert "SHUNTER_ACCESS_TOKEN" in await page.inner_text("main")

    app, settings = github.app, Settings.from_env()
    assert (settings.app_id, settings.private_key) == (str(app.id), app.private_key)
    assert (settings.webhook_secret, settings.installations) == (app.webhook_secret, set())
    assert settings.github_api_url == f"{github.url}/api/v3"
    assert [path.name for path in folder.iterdir()] == [".env"]
    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
    assert app.webhook_url == f"{webhook}/webhook"
    assert app.permissions == load_manifest()["default_permissions"]
    assert app.events == load_manifest()["default_events"]
    for step in ("shunter serve", f"/apps/{app.slug}/installations/new", "shunter doctor"):
        assert step in process.output
        assert step in await page.content()
    for secret in (app.webhook_secret, read_environment()["SHUNTER_PRIVATE_KEY"][40:80], "BEGIN"):
        assert secret not in process.output + await page.content()


async def test_options_shape_the_app(github, setup):
    async with setup("--no-browser", "--watch-only", "--variables", "--public") as (process, start):
        await get(await confirm_on_github(start))
        assert await process.exit_code() == 0

    assert github.app.owner.type == "User"
    assert github.app.permissions["contents"] == "read"
    assert "workflows" not in github.app.permissions
    assert github.app.permissions["actions_variables"] == "write"
    assert Settings.from_env().installations == {github.app.owner.login}


async def test_opens_the_browser_and_stops_on_ctrl_c(setup, folder, monkeypatch):
    monkeypatch.setenv("BROWSER", "echo opened %s")
    async with setup() as (process, address):
        await process.says(f"opened {re.escape(address)}")
        assert await process.stop(signal.SIGINT) == 1
    assert "Traceback" not in process.output
    assert not list(folder.iterdir())


async def test_over_ssh_it_says_how_to_forward_the_port(setup, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "yes")
    port = free_port()
    async with setup("--port", port) as (process, _):
        await process.says(f"ssh -L {port}:127.0.0.1:{port}")


@pytest.mark.parametrize("state", [{}, {"state": ""}, {"state": "other"}, {"state": "é"}])
async def test_a_foreign_state_gets_nothing(github, wizard, folder, warnings, state):
    redirect = await confirm_on_github(wizard.url)
    for url in (wizard.url, redirect):
        status, text = await get(url.with_query(code=redirect.query["code"], **state))
        assert status == 403
        assert wizard.url.query["state"] not in text
    assert not github.calls_to(CONVERSION)
    assert not list(folder.iterdir())
    assert len(warnings) == 1

    assert (await get(redirect))[0] == 200


@pytest.mark.parametrize("code", ["", "../app", "a b"])
async def test_a_malformed_code_is_not_sent_on(github, wizard, code):
    redirect = await confirm_on_github(wizard.url)
    assert (await get(redirect % {"code": code}))[0] == 400
    assert not github.calls


@pytest.mark.parametrize("status", [0, 200, 201, 404, 502])
async def test_a_failed_conversion_can_be_tried_again(github, wizard, folder, warnings, status):
    github.faults.fail(CONVERSION, status)
    redirect = await confirm_on_github(wizard.url)
    answer, text = await get(redirect)
    assert answer == 502
    assert "Reload" in text
    assert redirect.query["code"] not in warnings[0]
    assert not list(folder.iterdir())

    assert (await get(redirect))[0] == 200
    assert (await wizard.outcome()).app.id == github.app.id


async def test_a_repeated_redirect_converts_once(github, wizard):
    redirect = await confirm_on_github(wizard.url)
    answers = await asyncio.gather(get(redirect), get(redirect))
    assert [status for status, _ in answers] == [200, 200]
    assert len(github.calls_to(CONVERSION)) == 1


async def test_a_file_that_appears_meanwhile_is_kept_and_so_are_the_credentials(
    github, setup, folder
):
    async with setup("--no-browser") as (process, start):
        (folder / ".env").write_text("PORT=1\n")
        _, page = await get(await confirm_on_github(start))
        assert await process.exit_code() == 0

    assert "loses that App's key" in process.output and "loses that App's key" in page
    [saved] = folder.glob("shunter-*.env")
    assert (folder / ".env").read_text() == "PORT=1\n"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert Settings.from_env(read_environment(saved)).private_key == github.app.private_key
    assert f"Rename {saved.name}" in process.output


async def test_a_failed_save_says_how_to_recover(wizard, folder):
    redirect = await confirm_on_github(wizard.url)
    folder.rmdir()
    assert (await get(redirect))[0] == 500
    with pytest.raises(SetupError, match=r"delete the App at http\S+/settings/apps"):
        await wizard.outcome()


def refusal(*options):
    """The message of a setup that ends before it serves a page."""
    nowhere = f"http://127.0.0.1:{free_port()}"
    command = ["setup", "--no-browser", "--github-url", nowhere, "--webhook-url", nowhere]
    result = CliRunner().invoke(main, [*command, *options])
    assert result.exit_code in (1, 2)
    assert isinstance(result.exception, SystemExit)
    return result.output


def test_it_asks_for_the_webhook_url_until_it_gets_one():
    with socket.create_server(("127.0.0.1", 0)) as taken:  # which ends it after the question
        port = str(taken.getsockname()[1])
        command = ["setup", "--github-url", f"http://127.0.0.1:{port}", "--port", port]
        result = CliRunner().invoke(main, command, input="my server\nhttp://127.0.0.1:3000\n")
    assert result.output.count("GitHub will reach this server") == 2
    assert "another --port" in result.output


def test_the_public_github_cannot_reach_a_private_webhook():
    application = Application(
        github=GitHubAddress.parse("github.com"), webhook=URL("http://localhost:3000/webhook")
    )
    with pytest.raises(click.UsageError, match="cannot reach localhost"):
        _validate(application)


def test_it_overwrites_nothing(folder):
    (folder / ".env").write_text("PORT=1\n")
    assert "overwrites nothing" in refusal()
    assert (folder / ".env").read_text() == "PORT=1\n"


def test_it_writes_through_no_link(folder):
    (folder / ".env").symlink_to("elsewhere")
    assert "overwrites nothing" in refusal()


@pytest.mark.parametrize("name", ["SHUNTER_PRIVATE_KEY_FILE", "SHUNTER_GITHUB_API_URL"])
def test_variables_that_would_outrank_the_file_are_refused(monkeypatch, name):
    monkeypatch.setenv(name, "http://127.0.0.1:1")
    assert re.search(f"{name}.*outrank", refusal())


def test_a_folder_that_takes_no_file_is_refused_beforehand(folder):
    with pytest.raises(SetupError, match=os.strerror(errno.ENOENT)):
        credentials.require_room(folder / "gone", {})


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--org", "example/project"], "--org takes the login"),
        (["--name", "x" * 35], "at most 34"),
        (["--webhook-url", "ftp://127.0.0.1"], "not a web address"),
        (["--webhook-url", "http://127.0.0.1:port"], "not a web address"),
        (["--github-url", "http://127.0.0.1:1/example/project"], "only the site's address"),
    ],
)
def test_bad_options(options, message):
    assert message in refusal(*options)


@pytest.mark.parametrize(
    ("typed", "web", "api"),
    [
        ("github.com", "https://github.com", "https://api.github.com"),
        ("https://API.github.com/", "https://github.com", "https://api.github.com"),
        ("acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        (" git.example.com ", "https://git.example.com", "https://git.example.com/api/v3"),
        ("http://git:8080/api/v3/", "http://git:8080", "http://git:8080/api/v3"),
    ],
)
def test_github_addresses(typed, web, api):
    assert GitHubAddress.parse(typed) == GitHubAddress(URL(web), URL(api))


@pytest.mark.parametrize(
    ("typed", "url", "public"),
    [
        ("ci.example.com", "https://ci.example.com/webhook", True),
        ("https://ci.example.com/bot/webhook", "https://ci.example.com/bot/webhook", True),
        ("http://localhost:3000/", "http://localhost:3000/webhook", False),
        ("http://[::1]:3000", "http://[::1]:3000/webhook", False),
        ("https://10.1.2.3", "https://10.1.2.3/webhook", False),
        ("https://ci.corp.internal", "https://ci.corp.internal/webhook", False),
    ],
)
def test_webhook_addresses(typed, url, public):
    assert str(addresses.webhook_url(typed)) == url
    assert addresses.is_public(URL(url)) == public


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1))
def test_any_secret_reads_back_as_it_was(tmp_path_factory, secret):
    saved = credentials.save(tmp_path_factory.mktemp("env"), {"SHUNTER_WEBHOOK_SECRET": secret})
    assert read_environment(saved)["SHUNTER_WEBHOOK_SECRET"] == secret
