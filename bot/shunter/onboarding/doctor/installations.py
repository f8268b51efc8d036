"""What the App asks for, where it is installed, and what each installation has granted."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from shunter.github.models import User
from shunter.onboarding import grants
from shunter.onboarding.doctor.findings import Finding, listed
from shunter.onboarding.doctor.identity import RemoteApp
from shunter.settings import Settings


class Installation(msgspec.Struct, frozen=True):
    id: int
    html_url: str = ""
    account: User | None = None
    permissions: dict[str, str] = {}
    events: tuple[str, ...] = ()
    suspended_at: str | None = None

    @property
    def login(self) -> str:
        return self.account.login if self.account else ""

    @property
    def name(self) -> str:
        return self.login or f"installation {self.id}"


def judge_app(app: RemoteApp, events: Collection[str]) -> Iterator[Finding]:
    page = app.settings_page / "permissions"
    watch_only = grants.is_watch_only(app.permissions)
    if lacking := grants.lacking(grants.permissions(watch_only=watch_only), app.permissions):
        text = f"The App lacks {_grants(lacking)}."
        yield Finding("permissions", "error", text, f"Add that at {page}")
    elif watch_only:
        yield Finding(
            "permissions", "ok", "The App has all it needs to watch and to route. It is watch-only."
        )
    else:
        yield Finding("permissions", "ok", "The App has all it needs to watch and to dispatch.")
    if unheard := set(events) - set(app.events):
        text = f"The App is not subscribed to {listed(unheard)}."
        yield Finding("events", "error", text, f"Tick that under Subscribe to events at {page}")
    else:
        yield Finding("events", "ok", f"The App gets all {len(events)} that the handlers use.")


def judge_allow_list(
    app: RemoteApp, installations: Sequence[Installation], settings: Settings
) -> Iterator[Finding]:
    test = "installations"
    served = [each for each in installations if settings.allows(each.id, each.login)]
    ignored = [each.name for each in installations if each not in served]
    if not installations:
        remedy = f"Install it at {app.html_url}/installations/new"
        yield Finding(test, "error", "The App is installed nowhere.", remedy)
        return
    if not served:
        text = f"SHUNTER_INSTALLATIONS shuts out every installation: {listed(ignored)}."
        yield Finding(test, "error", text, "List your account's login in it.")
        return
    also = f" It ignores {listed(ignored)}." if ignored else ""
    yield Finding(test, "ok", f"Shunter works for {listed(each.name for each in served)}.{also}")

    known = {name for each in installations for name in (str(each.id), each.login.casefold())}
    if unused := settings.installations - known:
        text = f"SHUNTER_INSTALLATIONS names {listed(unused)}, where the App is not installed."
        yield Finding(test, "warning", text, "Correct the name, or install the App there.")
    if not settings.installations and any(each.login != app.owner.login for each in served):
        text = "The App is open to other accounts, and any of them can use this server."
        yield Finding(test, "warning", text, "List the welcome ones in SHUNTER_INSTALLATIONS.")


def judge_installation(
    app: RemoteApp, installation: Installation, events: Collection[str]
) -> Finding:
    """What the App itself lacks is reported once, and not again for each installation."""
    page = installation.html_url
    if installation.suspended_at:
        return Finding("installation", "error", "It is suspended.", f"Unsuspend it at {page}")
    usable = grants.permissions(variables=True)
    wanted = {name: access for name, access in app.permissions.items() if name in usable}
    if installation.account and installation.account.type == "User":
        wanted.pop("members", None)  # only an organisation has that to grant
    lacking = grants.lacking(wanted, installation.permissions)
    unheard = (set(events) & set(app.events)) - set(installation.events)
    if lacking or unheard:
        missing = filter(None, [_grants(lacking), listed(f"{name} events" for name in unheard)])
        text = f"It has not granted {', '.join(missing)}."
        return Finding("installation", "error", text, f"Accept the App's request at {page}")
    return Finding("installation", "ok", "It has granted the App's permissions and events.")


def _grants(permissions: Mapping[str, str]) -> str:
    return listed(f"{name}: {access}" for name, access in permissions.items())
