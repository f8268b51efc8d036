"""The check runs that a commit should show."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from shunter.joblogs import Location
from shunter.results.verdict import State

OVERALL = "CI"
# A push to a side branch must not pass the required check of a pull request that comes later.
OVERALL_FOR_SIDE_BRANCH = "CI (push)"
VALIDATION = "Shunter config"

Button = Literal["retry", "approve"]


class Check(Struct, frozen=True, omit_defaults=True):
    name: str
    state: State
    title: str
    summary: str
    # Digests that set the pace of writes. A new `outline` is written at once, new `failures` soon,
    # and any other change of the text is only progress.
    outline: str = field(default="", name="gist")
    failures: str = field(default="", name="news")
    buttons: tuple[Button, ...] = ()
    annotations: tuple[Location, ...] = ()


class Report(Struct, frozen=True):
    """What one pull request, merge group or push has to say about a commit."""

    lane: str
    checks: tuple[Check, ...]
    gates: bool  # it gates a merge, so it outranks the report of a push
    branch: str = ""  # OWNER/NAME:BRANCH of a pull request's head
    expects_jobs: bool = False  # a planned workflow has none yet, so any platform may return


def platform_check(platform: str) -> str:
    return f"{OVERALL} / {platform}"


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(errors="replace"), digest_size=10).hexdigest()


def combine(reports: Iterable[Report]) -> list[Check]:
    """The worst check of each name, the overall one first: pull requests can share a head."""
    reports = list(reports)
    chosen: dict[str, tuple[tuple[bool, int], Report, Check]] = {}
    for report in reports:
        for check in report.checks:
            weight = (report.gates, check.state.severity)
            if check.name not in chosen or weight > chosen[check.name][0]:
                chosen[check.name] = (weight, report, check)
    is_shared = sum(report.gates for report in reports) > 1
    checks = [
        _signed(check, report) if is_shared else check for _, report, check in chosen.values()
    ]
    return sorted(checks, key=lambda check: check.name != OVERALL)


def _signed(check: Check, report: Report) -> Check:
    if check.name != OVERALL:
        return check
    kind, *_, name = report.lane.split("/")
    whose = f"#{name}" if kind == "pr" else "a merge group"
    note = (
        f"**Several pull requests share this commit. This is the worst verdict, that of {whose}.**"
    )
    return replace(check, summary=f"{note}\n\n{check.summary}", outline=digest(check.outline, note))
