"""`shunter setup`: register the GitHub App, and save its credentials."""

import asyncio
import os
import re
import threading
import webbrowser
from pathlib import Path

import click
from yarl import URL

from shunter.logs import printable
from shunter.onboarding import addresses, credentials
from shunter.onboarding.addresses import GitHubAddress
from shunter.onboarding.credentials import ENV_FILE, SetupError
from shunter.onboarding.registration import MAX_NAME, Application
from shunter.onboarding.wizard import Outcome, Wizard

_API_VARIABLE = "SHUNTER_GITHUB_API_URL"


@click.command("setup")
@click.option(
    "--webhook-url",
    "webhook",
    metavar="URL",
    type=addresses.webhook_url,
    prompt="The address at which GitHub will reach this server",
    help="Where GitHub will reach the server. /webhook is added to a bare host.",
)
@click.option("--org", metavar="LOGIN", help="The organisation that owns the App. Default: you.")
@click.option("--name", help="The App's name, which must be unique on GitHub.")
@click.option(
    "--github-url",
    "github",
    metavar="URL",
    type=GitHubAddress.parse,
    default="https://github.com",
    envvar=_API_VARIABLE,
    help="Your Enterprise Server. Default: https://github.com.",
)
@click.option("--watch-only", is_flag=True, help="No write access to contents or workflows.")
@click.option("--variables", is_flag=True, help="Let it keep trunk's fleet in an Actions variable.")
@click.option("--public", is_flag=True, help="Let other accounts install it, by an allow-list.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=0,
    help="The loopback port of the setup pages. Default: a free one.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
def command(
    webhook: URL,
    org: str | None,
    name: str | None,
    github: GitHubAddress,
    watch_only: bool,
    variables: bool,
    public: bool,
    port: int,
    no_browser: bool,
) -> None:
    """Register the GitHub App in your browser, and save its credentials in ./.env."""
    application = Application(
        github=github,
        webhook=webhook,
        organization=org.strip().removeprefix("@") if org else None,
        name=name.strip() if name else None,
        watch_only=watch_only,
        variables=variables,
        public=public,
    )
    _validate(application)
    try:
        credentials.require_room(Path.cwd(), os.environ)
        outcome = asyncio.run(_register(application, port, open_browser=not no_browser))
    except SetupError as error:
        raise click.ClickException(printable(str(error))) from error
    _show(application, outcome)


def _validate(application: Application) -> None:
    github, organization = application.github, application.organization
    if organization is not None and not re.fullmatch(r"[A-Za-z0-9][\w-]*", organization, re.ASCII):
        raise click.UsageError("--org takes the login from the organisation's address: `acme`.")
    if len(application.name or "") > MAX_NAME:
        raise click.UsageError(f"GitHub allows a --name of at most {MAX_NAME} characters.")
    if github.is_cloud and not addresses.is_public(application.webhook):
        raise click.UsageError(
            f"{github.web.host} cannot reach {application.webhook.host}. "
            "Give --webhook-url a public address, such as that of a proxy or a tunnel."
        )
    if _other_github_is_set(github):
        raise click.UsageError(
            f"{_API_VARIABLE} names another GitHub, and would outrank {ENV_FILE}. Unset it."
        )


def _other_github_is_set(github: GitHubAddress) -> bool:
    try:
        return GitHubAddress.parse(os.environ.get(_API_VARIABLE) or str(github.api)) != github
    except ValueError:
        return True


async def _register(application: Application, port: int, *, open_browser: bool) -> Outcome:
    async with Wizard(application, Path.cwd(), port=port, warn=_warn) as wizard:
        click.echo(f"Open this address in a browser that is signed in to {application.github.web}:")
        click.echo(f"\n    {wizard.url}\n")
        if "SSH_CONNECTION" in os.environ:
            forward = f"{wizard.url.port}:{wizard.url.host}:{wizard.url.port}"
            click.echo(f"From your own machine, forward the port first: ssh -L {forward} HOST")
        elif open_browser:
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[str(wizard.url)], daemon=True).start()
        click.echo("Waiting for GitHub. Ctrl-C stops.")
        return await wizard.outcome()


def _warn(text: str) -> None:
    click.secho(printable(text), fg="yellow", err=True)


def _show(application: Application, outcome: Outcome) -> None:
    app, saved = outcome.app, outcome.saved
    steps = [
        "Start the server in this folder:  shunter serve",
        f"Install the App on repositories:  {app.install_url}",
        "Test it all:                      shunter doctor",
        "For the dashboard at /dashboard/: add SHUNTER_ACCESS_TOKEN, a long random value",
    ]
    if saved.name != ENV_FILE:
        warning = (
            f"Another {ENV_FILE} has appeared. Move it aside first: overwriting it loses that "
            f"App's key. Rename {saved.name} to take its place."
        )
        steps.insert(0, warning)
    lines = [
        "",
        f"{app.name} is registered, as App {app.id} of {app.owner.login}.",
        f"Its credentials are in {saved}, which only you can read.",
        f"GitHub will send webhooks to {addresses.without_secrets(application.webhook)}.",
        "",
        "Next:",
        *(f"  {number}. {step}" for number, step in enumerate(steps, start=1)),
    ]
    click.echo("\n".join(map(printable, lines)))
