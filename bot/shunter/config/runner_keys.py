"""The keys under `runners`."""

from dataclasses import fields
from typing import Any

from shunter.config.fleet_keys import FleetTable
from shunter.config.shapes import (
    Duration,
    Flag,
    Key,
    ListOf,
    MapOf,
    Number,
    Place,
    Schema,
    Section,
    Text,
)
from shunter.config.types import FailoverConfig, IssueRef, RunnersConfig
from shunter.runners import Naming, Rollout
from shunter.runners.reader import RolloutReader
from shunter.runners.rollout import EXPERIMENT_NAME
from shunter.yamldoc import YamlList

EXPERIMENT = Text(
    "an experiment's name",
    "Use letters, digits, `_` and `-`, and put several names in a list.",
    EXPERIMENT_NAME.pattern,
)

_LABEL_HELP = "Use letters, digits, `.`, `_` and `-`."
_PREFIX = Text("a runner label prefix", _LABEL_HELP, "[A-Za-z0-9._-]*")
_REPOSITORY = "[A-Za-z0-9_-]+/[A-Za-z0-9._-]+"
_CHOICE_ENTRY = f"-?{EXPERIMENT_NAME.pattern}"


def _issue(text: str) -> IssueRef:
    if "://" in text:
        owner, name, _, number = text.partition("#")[0].split("/")[3:7]
        return IssueRef(f"{owner}/{name}", int(number))
    repository, _, number = text.rpartition("#")
    return IssueRef(repository, int(number))


_ISSUE = Text(
    "an issue",
    "Write OWNER/NAME#NUMBER, or just the number for an issue of this repository.",
    f"(?:(?:{_REPOSITORY})?#)?[1-9][0-9]{{0,9}}"
    f"|https?://[^/#]+/{_REPOSITORY}/issues/[1-9][0-9]{{0,9}}/?(?:#.*)?",
    _issue,
)


class _Inline:
    """Part of an inline rollout. It is read once both parts are known, and can only warn."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    def read(self, value: object, place: Place) -> tuple[object, int]:
        return value, place.line or 1

    def schema(self) -> Schema:
        return self._schema


_EXPERIMENTS = _Inline(
    {
        "type": ["object", "null"],
        "propertyNames": {"pattern": EXPERIMENT.schema()["pattern"]},
        "additionalProperties": {
            "type": "object",
            "properties": {
                "rollout_perc": {
                    "description": "The share of pull requests that get it, in percent.",
                    **Number(0, 100, whole=False).schema(),
                },
                "all_branches": {
                    "description": "Also apply on exception branches.",
                    "type": "boolean",
                },
                "default": {
                    "description": "Consider it for workflows that name no eligible experiments.",
                    "type": "boolean",
                },
                "workflows": {
                    "description": "Workflows that the percentage covers; `-name` excludes one.",
                    "type": ["string", "array"],
                    "items": {"type": "string"},
                },
            },
            "additionalProperties": False,
        },
    }
)
_USERS = _Inline({"type": ["array", "string", "null"], "items": {"type": "string"}})


def _inline_rollout(values: dict[str, Any], place: Place) -> Rollout:
    reader = RolloutReader(place.file)
    reader.read_experiments(*values.pop("experiments", (None, 1)))
    users, line = values.pop("users", (None, 1))
    if isinstance(users, YamlList):
        entries = [(user, users.line_of(index)) for index, user in enumerate(users)]
    else:
        entries = [] if users is None else [(users, line)]
    for entry, line in entries:
        if not isinstance(entry, str):
            remedy = 'Write each as `- "@login,experiment"`.'
            reader.warn(line, "This is not a user line, so it is ignored.", remedy)
            continue
        for text in map(str.strip, entry.splitlines()):
            if text and not text.startswith("#"):
                reader.read_user(text.removeprefix("@"), line)
    rollout = reader.finish()
    place.warnings.extend(reader.problems)
    return rollout


def _build(values: dict[str, Any], place: Place) -> RunnersConfig:
    inline = _inline_rollout(values, place)
    if "rollout" in values and (inline.experiments or inline.preferences):
        cause = "`runners` has both a `rollout` issue and inline `experiments` or `users`."
        place.report(cause, "Keep one of the two.")
    naming = {item.name: values.pop(item.name) for item in fields(Naming) if item.name in values}
    if "fleet" in naming:
        naming.setdefault("canary_fleet", f"{naming['fleet']}.c")
    naming["tables"] = tuple(values.get("fleets", ()))
    return RunnersConfig(inline=inline, naming=Naming(**naming), **values)


_FAILOVER = Section(
    FailoverConfig,
    {
        "queued_over": Key(
            Duration(), "A runner label is starved when a job waits this long and none starts."
        ),
        "fallback": Key(
            _PREFIX,
            "The prefix, or the name under `fleets`, to move to. Without it, `default_prefix`.",
        ),
        "moves_per_minute": Key(Number(1, 1000), "The most stuck runs to move in a minute."),
        "probe_percent": Key(
            Number(0, 100, whole=False), "The share of new runs that still try a starved fleet."
        ),
        "recovery": Key(Duration(may_be_zero=True), "How long traffic takes to return in full."),
    },
)

RUNNERS = Section(
    RunnersConfig,
    {
        "rollout": Key(_ISSUE, "The issue whose first comment holds the rollout."),
        "experiments": Key(_EXPERIMENTS, "The experiments, when there is no `rollout` issue."),
        "users": Key(_USERS, "User lines such as `@mira,lf`, when there is no `rollout` issue."),
        "fleets": Key(
            MapOf(EXPERIMENT, FleetTable()),
            "Fleets that replace runners by a table. Each maps a label, labels with commas or "
            "`group=NAME` to a label, a list or `{group, labels}`.",
        ),
        "labels": Key(
            MapOf(
                Text("a label", "Write the pull request label's name."),
                Text(
                    "a choice of runners",
                    "Write `EXPERIMENT`, `-EXPERIMENT`, several of them with commas, or `none`.",
                    f"{_CHOICE_ENTRY}(?: *, *{_CHOICE_ENTRY})*",
                ),
            ),
            "Pull request labels, and the experiments that each turns on (`lf`) or off (`-lf`, "
            "`none`). A label outranks user lines and percentages.",
        ),
        "prices": Key(
            MapOf(
                Text("a runner label", "Write a label, or a pattern such as `linux-*`."),
                Number(0, 1000, whole=False),
            ),
            "Dollars a minute, by patterns on runner labels. The first match wins. "
            "GitHub's standard runners are built in.",
        ),
        "fleet": Key(EXPERIMENT, "The experiment that comes first in a prefix."),
        "canary_fleet": Key(
            Text("a fleet's name", _LABEL_HELP, "[A-Za-z0-9._-]+"),
            "What the fleet is called when `canary` is true.",
        ),
        "separator": Key(
            Text("a separator", "Use `.`, `-` or `_`.", "[._-]*"), "Ends each part of a prefix."
        ),
        "default_prefix": Key(_PREFIX, "The prefix when no experiment is on."),
        "exception_branches": Key(
            ListOf(Text("a branch", "Write its name, or the part before its first slash.")),
            "Branches on which only `all_branches` experiments apply.",
        ),
        "canary": Key(Flag(), "Whether this is the canary repository."),
        "failover": Key(_FAILOVER, "Move runs off a fleet that has stopped taking jobs."),
        "variable": Key(
            Text(
                "a name for an Actions variable",
                "Use letters, digits and `_`, and do not start with a digit or `GITHUB_`.",
                "(?![Gg][Ii][Tt][Hh][Uu][Bb]_)[A-Za-z_][A-Za-z0-9_]*",
            ),
            "The Actions variable to keep at the prefix for `push` and `schedule` runs.",
        ),
    },
    _build,
)
