"""Each test spoils one thing about a healthy installation, and reads what doctor says."""

import asyncio
import base64
import json
import time
from dataclasses import asdict

import pytest
from aiohttp import web
from click.testing import CliRunner

from shunter import App, Server, Settings, Wake
from shunter.cli import main
from shunter.clock import SystemClock, VirtualClock
from shunter.onboarding import grants
from shunter.onboarding.doctor import examine
from shunter.onboarding.doctor.identity import RemoteApp
from shunter.onboarding.doctor.webhooks import examine_webhook
from shunter.simulator import Rig
from shunter.simulator.keys import new_private_key
from shunter.store import open_store
from tests.processes import free_port
from tests.validate.repository import ACTION, CONFIG, FILES

PROJECT = "example/project"


@pytest.fixture
async def server(github, sqlite_url, monkeypatch):
    environment = github.environment() | {"SHUNTER_DATABASE_URL": sqlite_url, "PORT": "0"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    server = Server(App(), Settings.from_env())
    await server.start()
    github.app.webhook_url = f"{server.url}/webhook"
    yield server
    await server.stop()


@pytest.fixture(autouse=True)
async def repo(github, server):
    repo = github.create_repository(PROJECT, FILES, installed=False)
    repo.install()
    await github.webhooks.drain()
    return repo


@pytest.fixture
def doctor(github):
    """Runs the command, and holds every run to what all have in common."""

    async def run(*options):
        await github.webhooks.drain()
        result = await asyncio.to_thread(CliRunner().invoke, main, ["doctor", "--json", *options])
        report = json.loads(result.stdout)
        assert result.exit_code == (1 if report["errors"] else 0)
        for secret in (github.app.webhook_secret, github.app.private_key[40:80], "ghs_", "hunter2"):
            assert secret not in result.output
        return Report(report["findings"])

    return run


class Report:
    def __init__(self, findings):
        self.findings = findings
        self.faults = [each for each in findings if each["status"] in ("warning", "error")]
        assert all(each["remedy"] for each in self.faults)

    def of(self, test):
        [finding] = [each for each in self.findings if each["test"] == test]
        return finding

    def has(self, status, test, *words):
        for finding in self.findings:
            said = "{subject} {text} {remedy}".format_map(finding)
            about = (finding["status"], finding["test"])
            if about == (status, test) and all(word in said for word in words):
                return
        pytest.fail(f"No {status} for {test} with {words} in {json.dumps(self.findings, indent=1)}")

    def only(self, status, test, *words):
        self.has(status, test, *words)
        assert len(self.faults) == 1, self.faults


async def examined(clock):
    return Report([asdict(finding) async for finding in examine(App(), clock)])


def make_watch_only(github):
    github.set_permission("contents", "read")
    github.set_permission("workflows", None)


async def test_a_healthy_installation(github, doctor):
    report = await doctor()
    assert {each["status"] for each in report.findings} == {"ok"}
    assert [each["test"] for each in report.findings] == [
        *("settings", "database", "clock", "key", "permissions", "events", "webhook"),
        *("deliveries", "installations", "installation", "config", "counts", "rulesets"),
    ]
    writes = {call.endpoint for call in github.calls if call.method != "GET"}
    assert writes == {"/app/installations/{installation_id}/access_tokens"}


async def test_the_text_shows_remedies_and_no_escape_codes(github):
    github.app.name = "Yard\x1b[2J"
    github.set_permission("checks", "read")
    result = await asyncio.to_thread(CliRunner().invoke, main, ["doctor"], color=True)
    assert result.exit_code == 1
    assert "Yard\\x1b[2J" in result.output
    assert "The App lacks checks: write.\n" + " " * 24 + "Add that at" in result.output
    assert result.output.endswith("\n1 error, 0 warnings\n")


async def test_enterprise_server(github, doctor, monkeypatch):
    github.faults.enterprise_server = True
    monkeypatch.setenv("SHUNTER_GITHUB_API_URL", f"{github.url}/api/v3")
    assert not (await doctor()).faults
    assert all(call.enterprise_path for call in github.calls)


async def test_too_many_inputs_for_enterprise_server(github, repo, doctor, monkeypatch):
    inputs = ", ".join(f"i{n}: {{}}" for n in range(11))
    text = f"on: {{workflow_dispatch: {{inputs: {{{inputs}}}}}}}\njobs: {{a: {{runs-on: x}}}}"
    repo.commit({".github/workflows/manual.yml": text})
    monkeypatch.setenv("SHUNTER_GITHUB_API_URL", f"{github.url}/api/v3")
    (await doctor()).only("error", "config", "manual.yml", "has 11 inputs")


async def test_tests_that_do_not_count(repo, doctor):
    copied = "on: {push: {branches: ['pull-request/*']}}\njobs: {a: {runs-on: x}}"
    repo.commit({CONFIG: None, ".github/workflows/pull.yml": copied})
    (await doctor()).only("warning", "counts", "copied branch", "`require: [pull.yml]`")


async def test_an_api_version_that_will_end(github, doctor):
    github.faults.old_api_ends_at = github.timeline.now() + 86400
    (await doctor()).only("warning", "api version", "2022-11-28 ends on", "up to date")


# Settings, key and clock


async def test_missing_settings(doctor, monkeypatch):
    monkeypatch.delenv("SHUNTER_WEBHOOK_SECRET")
    (await doctor()).only("error", "settings", "SHUNTER_WEBHOOK_SECRET", "shunter setup")


async def test_a_damaged_key(github, doctor, monkeypatch):
    lines = github.app.private_key.splitlines()
    monkeypatch.setenv("SHUNTER_PRIVATE_KEY", "\n".join(lines[:5] + lines[6:]))
    (await doctor()).only("error", "settings", "damaged")


@pytest.mark.parametrize(
    "form",
    [
        lambda pem: f'"{pem}"',
        lambda pem: pem.replace("\n", "\\n"),
        lambda pem: json.dumps(pem.replace("\n", "\r\n")),
        lambda pem: base64.b64encode(pem.encode()).decode(),
    ],
    ids=["pem", "escaped", "escaped-crlf", "base64"],
)
async def test_each_form_of_key_in_a_dotenv_file(github, doctor, folder, monkeypatch, form):
    monkeypatch.delenv("SHUNTER_PRIVATE_KEY")
    (folder / ".env").touch(mode=0o600)
    (folder / ".env").write_text(f"SHUNTER_PRIVATE_KEY={form(github.app.private_key)}\n")
    assert not (await doctor()).faults


async def test_a_key_file_that_all_can_read(github, doctor, folder, monkeypatch):
    monkeypatch.delenv("SHUNTER_PRIVATE_KEY")
    monkeypatch.setenv("SHUNTER_PRIVATE_KEY_FILE", "app.pem")
    (folder / "app.pem").write_text(github.app.private_key)
    (folder / "app.pem").chmod(0o644)
    (await doctor()).only("warning", "settings", "chmod 600 app.pem")


async def test_the_key_of_another_app(doctor, monkeypatch):
    monkeypatch.setenv("SHUNTER_PRIVATE_KEY", new_private_key())
    report = await doctor()
    report.only("error", "key", "generate a private key")
    report.has("skipped", "the rest")


async def test_a_wrong_app_id(doctor, monkeypatch):
    monkeypatch.setenv("SHUNTER_APP_ID", "999999")
    (await doctor()).only("error", "key", "App 999999", "SHUNTER_APP_ID")


async def test_a_wrong_api_path(github, doctor, monkeypatch):
    monkeypatch.setenv("SHUNTER_GITHUB_API_URL", f"{github.url}/api")
    (await doctor()).only("error", "key", "/api/v3")


async def test_github_out_of_reach(doctor, monkeypatch):
    monkeypatch.setenv("SHUNTER_GITHUB_API_URL", f"http://127.0.0.1:{free_port()}")
    report = await doctor()
    report.only("error", "github", "SHUNTER_GITHUB_API_URL")
    report.has("ok", "database")


@pytest.mark.parametrize(
    ("ahead", "status", "words"),
    [(40, "warning", "ahead of"), (300, "error", "ahead of"), (-600, "error", "behind")],
)
async def test_a_wrong_clock(github, doctor, ahead, status, words):
    github.faults.clock_offset = -ahead
    report = await doctor()
    report.has(status, "clock", words, "timedatectl")
    if status == "error":
        report.has("error", "key", "because of the time", "timedatectl")


@pytest.mark.parametrize(
    ("request_line", "status", "test", "remedy"),
    [
        ("GET /app", 503, "key", "Try again"),
        ("GET /app/hook/config", 502, "webhook", "Try again"),
        ("GET /app/hook/deliveries", 0, "deliveries", "Try again"),
        ("GET /installation/repositories", 401, "installation", "permissions"),
        ("GET /app/installations", 429, "installations", "rate limit"),
        ("POST */access_tokens", 500, "installation", "Try again"),
        ("GET */contents/.github/workflows/*", 520, "repository", "Try again"),
    ],
)
async def test_a_test_that_github_does_not_answer_fails(
    github, doctor, request_line, status, test, remedy
):
    github.faults.fail(request_line, status, times=None)
    (await doctor()).only("error", test, remedy)


# Webhooks


async def test_no_webhook_url(github, doctor):
    github.app.webhook_url = ""
    (await doctor()).only("error", "webhook", "no webhook URL", "/settings/apps/shunter")


async def test_the_server_is_down(github, server, doctor):
    await server.stop()
    github.app.webhook_url = github.app.webhook_url.replace("//", "//ci:hunter2@") + "?t=hunter2"
    (await doctor()).only("error", "webhook", "shunter serve")
    assert not (await doctor("--no-ping")).faults


async def test_a_webhook_url_with_the_wrong_path(github, server, repo, doctor):
    github.app.webhook_url = f"{server.url}/hook"
    repo.commit()
    report = await doctor()
    report.has("error", "webhook", "404", "must lead to the server's /webhook")
    report.has("error", "deliveries", "404", "must lead to the server's /webhook")


async def test_the_server_has_another_secret(doctor, monkeypatch):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", "hunter2")
    (await doctor()).only("error", "webhook", "401", "Restart")


async def test_github_has_another_secret(github, repo, doctor):
    github.app.webhook_secret = "hunter2"
    repo.commit()
    (await doctor()).only("error", "deliveries", "401", "SHUNTER_WEBHOOK_SECRET")


@pytest.mark.parametrize(
    ("answer", "status", "remedy"),
    [
        (200, "warning", "relay"),
        (308, "error", "no redirect"),
        (403, "error", "demands a login"),
        (413, "error", "25 MB"),
        (502, "error", "shunter serve"),
        (503, "error", "/readyz"),
    ],
)
async def test_a_proxy_that_answers_itself(
    github, doctor, aiohttp_raw_server, answer, status, remedy
):
    async def proxy(request):
        return web.Response(status=answer)

    github.app.webhook_url = str((await aiohttp_raw_server(proxy)).make_url("/webhook"))
    (await doctor()).only(status, "webhook", str(answer), remedy)


async def test_a_public_webhook_url_without_tls(github, doctor):
    github.webhooks.reachable = False
    github.app.webhook_url = "http://ci.example.invalid/webhook"
    (await doctor("--no-ping")).only("warning", "webhook", "unencrypted")


async def test_a_private_webhook_url_on_the_public_github(server):
    on_github_com = RemoteApp(1, "Shunter", "shunter", "https://github.com/apps/shunter")
    api = server.services.github.api
    findings = [asdict(each) async for each in examine_webhook(api, on_github_com, "", ping=False)]
    Report(findings).only("error", "webhook", "github.com cannot reach http://127.0.0.1")


async def test_failed_deliveries_stop_counting_once_redelivered(github, repo, doctor):
    github.webhooks.reachable = False
    repo.set_default_branch("main")
    lost = github.webhooks.sent[-1]
    (await doctor()).only("error", "deliveries", "failed to connect", "/advanced")

    github.webhooks.reachable = True
    repo.set_default_branch("main")
    (await doctor()).only("warning", "deliveries", "1 of the last 3")

    github.webhooks.redeliver(lost)
    assert not (await doctor()).faults


async def test_no_delivery_yet_is_no_pass(github, doctor):
    github.webhooks.deliveries.clear()
    assert (await doctor()).of("deliveries")["status"] == "skipped"


# Permissions, events and installations


@pytest.mark.parametrize("name", sorted(grants.permissions().keys() - {"metadata"}))
async def test_a_missing_permission(github, doctor, name):
    github.set_permission(name, None)
    (await doctor()).has("error", "permissions", f"{name}: ", "/permissions")


async def test_a_missing_event(github, doctor):
    github.app.events.remove("workflow_job")
    (await doctor()).only("error", "events", "workflow_job")


async def test_the_events_of_ones_own_handlers(github, doctor, folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    (folder / "stargazer.py").write_text("def register(app):\n    app.on('star')(print)\n")
    (await doctor("--handlers", "stargazer")).only("error", "events", "star")
    github.subscribe("star")
    assert not (await doctor("--handlers", "stargazer")).faults


async def test_a_request_that_the_installation_has_not_accepted(repo, doctor):
    repo.installation.permissions["contents"] = "read"
    repo.installation.events.remove("push")
    (await doctor()).only("error", "installation", "example", "contents: write", "push", "Accept")


async def test_a_personal_account_has_no_members_to_grant(github, repo, doctor, monkeypatch):
    monkeypatch.setenv("SHUNTER_INSTALLATIONS", "example, maintainer")
    personal = github.create_repository("maintainer/notes")
    del repo.installation.permissions["members"], personal.installation.permissions["members"]
    (await doctor()).only("error", "installation", "example", "members: read")


async def test_installed_nowhere(repo, doctor):
    repo.uninstall()
    (await doctor()).only("error", "installations", "/apps/shunter/installations/new")


async def test_suspended(repo, doctor):
    repo.suspend()
    (await doctor()).only("error", "installation", "Unsuspend")


async def test_no_repository(repo, doctor):
    repo.deselect()
    (await doctor()).only("warning", "installation", "no repository")


async def test_the_allow_list(github, doctor, monkeypatch):
    github.create_repository("stranger/project")
    (await doctor()).only("warning", "installations", "open to other accounts")

    github.calls.clear()
    monkeypatch.setenv("SHUNTER_INSTALLATIONS", "Example, exmaple")
    report = await doctor()
    report.only("warning", "installations", "names exmaple")
    report.has("ok", "installations", "ignores stranger")
    assert not github.calls_to("* /repos/stranger/*")

    monkeypatch.setenv("SHUNTER_INSTALLATIONS", "exmaple")
    (await doctor()).only("error", "installations", "shuts out")


async def test_chosen_repositories(github, doctor):
    github.create_repository("example/broken", {CONFIG: "["})
    assert not (await doctor("--repo", "Example/Project")).faults
    (await doctor("--repo", "example/typo")).only("error", "repository", "example/typo")


async def test_it_leaves_the_last_of_the_quota_to_the_server(github, repo, doctor):
    github.limits.quota(repo.installation.id, time.time()).used = 4900
    (await doctor()).only("warning", "installation", PROJECT, "--repo")
    assert not github.calls_to("GET */contents/*")


# Rulesets


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("creation", "error"),
        ("update", "error"),
        ("non_fast_forward", "error"),
        ("required_linear_history", "error"),
        ("required_signatures", "warning"),
        ("deletion", "warning"),
    ],
)
async def test_a_ruleset_on_our_branch(repo, doctor, rule, status):
    repo.add_ruleset("**", rule)
    (await doctor()).only(status, "rulesets", PROJECT, rule, "bypass list")


async def test_rulesets_that_do_not_bind_our_branch(repo, doctor):
    repo.add_ruleset("main", "creation")
    repo.add_ruleset("**", "creation", app_may_bypass=True)
    assert not (await doctor()).faults


async def test_a_bypass_that_github_will_not_confirm_does_not_count(github, repo, doctor):
    repo.add_ruleset("**", "creation", app_may_bypass=True)
    github.faults.fail("GET */rulesets/*", 404)
    (await doctor()).only("error", "rulesets", "creation")


async def test_linear_history_suits_most_heads(repo, doctor):
    repo.commit({CONFIG: FILES[CONFIG] + "test: head\n"})
    repo.add_ruleset("**", "required_linear_history")
    (await doctor()).only("warning", "rulesets", "may refuse")


async def test_a_ruleset_where_nothing_is_dispatched_yet(github, doctor):
    github.create_repository("example/watched").add_ruleset("**", "creation")
    (await doctor()).only("warning", "rulesets", "once the config lists workflows")


async def test_a_plan_without_rulesets(github, doctor):
    github.faults.fail("GET */rules/branches/*", 403, message="Upgrade to GitHub Pro")
    assert (await doctor()).of("rulesets")["status"] == "skipped"


# Configs


async def test_watch_only(github, repo, doctor):
    make_watch_only(github)
    repo.add_ruleset("**", "creation")
    (await doctor()).only("error", "config", "watch-only", "contents: write")

    repo.commit(dict.fromkeys(FILES))
    report = await doctor()
    assert not report.faults
    report.has("ok", "permissions", "watch-only")
    report.has("ok", "config", "watches")
    report.has("skipped", "rulesets")


async def test_an_app_that_only_routes_needs_no_write_access_to_contents(github, repo, doctor):
    github.set_permission("contents", "read")
    repo.commit(dict.fromkeys(FILES) | {CONFIG: "runners: {failover: {queued_over: 30m}}"})
    report = await doctor()
    assert not report.faults
    report.has("ok", "permissions", "to route")


async def test_a_broken_config_does_not_hide_other_repositories(github, repo, doctor):
    github.create_repository("example/sound")
    repo.commit({CONFIG: FILES[CONFIG].replace("pull.yml", "pul.yml")})
    report = await doctor()
    report.has("error", "config", PROJECT, f"{CONFIG}:2", "Did you mean `pull.yml`?")
    report.has("ok", "config", "example/sound")


async def test_the_base_of_a_config_is_read(github, repo, doctor):
    repo.commit({CONFIG: "extends: example/.github\n"})
    (await doctor()).has("error", "config", f"{CONFIG}:1", "does not exist")
    base = {CONFIG: FILES[CONFIG].replace("pull.yml", "pul.yml")}
    github.create_repository("example/.github", base, installed=False)
    (await doctor()).has("error", "config", f"example/.github:{CONFIG}:2", "Did you mean")


async def test_a_misnamed_config(github, doctor):
    github.create_repository("example/other", {"shunter.yml": "drafts: false\n"})
    (await doctor()).only("error", "config", "Rename")


async def test_local_actions_are_read(repo, doctor):
    step = "{run: 'echo ${{ github.event.pull_request.number }}', shell: bash}"
    repo.commit({ACTION: f"runs:\n  using: composite\n  steps: [{step}]\n"})
    (await doctor()).only("warning", "config", f"{ACTION}:3")


async def test_many_problems_are_cut_short(repo, doctor):
    repo.commit({f".github/workflows/broken-{number}.yml": "[" for number in range(13)})
    (await doctor()).has("error", "config", "And 3 more", "shunter check")


async def test_a_variable_needs_its_permission(github, repo, doctor):
    repo.commit({CONFIG: FILES[CONFIG] + "  variable: FLEET\n"})
    (await doctor()).only("error", "config", "runners.variable")
    github.set_permission("actions_variables", "write")
    assert not (await doctor()).faults


async def test_the_rollout_issue(github, doctor):
    repo = github.create_repository("example/fleet", {CONFIG: "runners: {rollout: '#7'}\n"})
    (await doctor()).only("error", "rollout", "example/fleet#7 cannot be read")
    comment = repo.open_rollout_issue("experiments:\n  lf:\n    rollout_perc: 5\n---\n", number=7)
    (await doctor()).has("ok", "rollout")
    repo.edit_comment(comment, "experiments: [\n---\n")
    (await doctor()).only("error", "rollout", "example/fleet#7:")
    repo.delete_comment(comment)
    (await doctor()).only("error", "rollout", "has no comment")


# The database


async def test_a_store_that_is_not_there_is_not_created(doctor, folder, monkeypatch):
    monkeypatch.setenv("SHUNTER_DATABASE_URL", "sqlite:///other.db")
    (await doctor()).only("error", "database", "other.db")
    assert not (folder / "other.db").exists()


async def test_a_file_that_is_no_store(doctor, folder, monkeypatch):
    (folder / "notes.db").write_text("These are notes.\n" * 100)
    monkeypatch.setenv("SHUNTER_DATABASE_URL", "sqlite:///notes.db")
    (await doctor()).only("error", "database", "notes.db")


async def test_postgresql(doctor, postgres_url, monkeypatch):
    monkeypatch.setenv("SHUNTER_DATABASE_URL", f"postgresql://ci:hunter2@127.0.0.1:{free_port()}/x")
    (await doctor()).only("error", "database")
    monkeypatch.setenv("SHUNTER_DATABASE_URL", postgres_url)
    await (await open_store(postgres_url, SystemClock())).close()
    (await doctor()).has("ok", "database", "PostgreSQL")


async def test_stuck_work(folder, monkeypatch):
    async def fail(event, ctx):
        raise RuntimeError("Broken.")

    app = App()
    app.on("push")(fail)
    app.on(Wake, "app")(fail)
    url = f"sqlite:///{folder}/stuck.db"
    monkeypatch.setenv("SHUNTER_DATABASE_URL", url)
    async with Rig(app, database_url=url) as rig:
        rig.github.create_repository().commit()
        await rig.settle()
        report = await examined(VirtualClock(rig.clock.now() + 3600))
        report.has("warning", "database", "backlog has 1 webhook", "60 minutes")
        report.has("warning", "database", "timer")
        await rig.advance(2 * 86400)
        (await examined(rig.clock)).has("warning", "database", "gave up on 1 webhook", "replay")
