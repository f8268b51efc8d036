"""Every key of the config, from the top."""

from typing import Any, get_args

from shunter.config.extends import EXTENDS
from shunter.config.runner_keys import RUNNERS
from shunter.config.shapes import (
    Duration,
    Flag,
    Key,
    ListOf,
    MapOf,
    Number,
    OneOf,
    Place,
    Schema,
    Section,
    Text,
)
from shunter.config.types import (
    CommandsConfig,
    Config,
    ExcusableFailure,
    FailuresConfig,
    RetryConfig,
    RetryRule,
    Role,
    TrustConfig,
    WatchConfig,
)
from shunter.config.workflow_keys import PATTERN, WORKFLOW, WORKFLOW_FILE
from shunter.joblogs import KINDS, LogRule, check_rules

_NAME = "[A-Za-z0-9][A-Za-z0-9_-]*"

# A stranger can be an author, so these would let anybody run their code or pass their own check.
_GUARDED_COMMANDS = ("approve", "override")
_OPEN_ROLES = ("anyone", "author")


class _Role:
    _any_role = OneOf(get_args(Role))

    def read(self, value: object, place: Place) -> object:
        if place.key.lower() in _GUARDED_COMMANDS and value in _OPEN_ROLES:
            cause = f"The role `{value}` would let a stranger use {place.name} on their own commit."
            raise place.refuse(cause, "Use triage, write, maintain or admin.")
        return self._any_role.read(value, place)

    def schema(self) -> Schema:
        return self._any_role.schema()


def _without_at(text: str) -> str:
    return text.removeprefix("@")


_TRUST = Section(
    TrustConfig,
    {
        "users": Key(
            ListOf(
                Text(
                    "a login",
                    "Write one GitHub login for each item. Teams go under `teams`.",
                    rf"@?{_NAME}(?:\[bot\])?",
                    _without_at,
                )
            ),
            "People whose commits run without approval, besides those with write access.",
        ),
        "teams": Key(
            ListOf(
                Text(
                    "a team",
                    "Write SLUG or ORG/SLUG, as in the team's address.",
                    f"@?(?:{_NAME}/)?{_NAME}",
                    _without_at,
                )
            ),
            "Teams whose members are trusted, as SLUG or ORG/SLUG.",
        ),
    },
)

_COMMANDS = Section(
    CommandsConfig,
    {
        "roles": Key(
            MapOf(
                Text("a command", "Write its name alone, such as `retry`.", _NAME, str.lower),
                _Role(),
            ),
            "Who may use each command.",
        ),
        "aliases": Key(
            MapOf(
                Text(
                    "a name for an alias",
                    "Write one word other than `/ci`, such as `/retest`.",
                    f"/?(?![Cc][Ii]$){_NAME}",
                    lambda alias: "/" + alias.removeprefix("/").lower(),
                ),
                Text(
                    "a command",
                    "Write what would follow `/ci`, such as `retry` or `run trunk.yml`.",
                    f"(?:/ci +)?{_NAME}(?: .*)?",
                    lambda command: command.removeprefix("/ci").strip(),
                ),
            ),
            "Other spellings of commands, such as `/retest: retry`.",
        ),
    },
)

_RETRY_RULE = Section(
    RetryRule,
    {
        "workflow": Key(PATTERN, "A pattern on the workflow."),
        "job": Key(PATTERN, "A pattern on the job's name."),
        "step": Key(PATTERN, "A pattern on the name of the step that failed."),
        "error": Key(PATTERN, "A pattern on a line of the failure's excerpt, or its annotation."),
        "kind": Key(OneOf(KINDS), "The kind of failure."),
    },
)

_RETRY = Section(
    RetryConfig,
    {
        "rules": Key(
            ListOf(_RETRY_RULE), "Failures to retry. All of a rule's patterns must match."
        ),
        "max_attempts": Key(Number(1, 50), "The most attempts of a run, the first included."),
        "max_failed_jobs": Key(Number(1, 10_000), "With more failed jobs, nothing is retried."),
    },
)


def _log_rule(values: dict[str, Any], place: Place) -> LogRule:
    try:
        return LogRule(**values)
    except ValueError as error:
        raise place.refuse(f"A rule cannot be used: {error}.", "Correct its `pattern`.") from None


def _failures(values: dict[str, Any], place: Place) -> FailuresConfig:
    try:
        check_rules(values.get("rules", ()))
    except ValueError as error:
        raise place.refuse(f"`rules` cannot be used: {error}.", "Remove some.") from None
    return FailuresConfig(**values)


_LOG_RULE = Section(
    LogRule,
    {
        "pattern": Key(
            Text("a regular expression", "Write it in single quotes."),
            "A regular expression in RE2's syntax, searched for in each line.",
        ),
        "kind": Key(OneOf(KINDS), "The kind of failure that such a line shows."),
    },
    _log_rule,
)

_FAILURES = Section(
    FailuresConfig,
    {
        "unstable": Key(ListOf(PATTERN), "Patterns on the names of jobs known to be unstable."),
        "allow": Key(
            ListOf(OneOf(get_args(ExcusableFailure))), "Classes of failure that do not block."
        ),
        "optional": Key(ListOf(PATTERN), "Patterns on the names of jobs that never block."),
        "rules": Key(ListOf(_LOG_RULE), "Your own patterns on log lines. They come first."),
    },
    _failures,
)

_WATCH = Section(
    WatchConfig,
    {"ignore": Key(ListOf(PATTERN), "Patterns on workflow files to leave out of the verdict.")},
)

_PLATFORM = Text(
    "a name for a platform",
    "Use at most 50 letters, digits, spaces, `.`, `+`, `_` and `-`.",
    "[A-Za-z0-9][A-Za-z0-9 .+_-]{0,49}",
)

CONFIG = Section(
    Config,
    {
        # It is no field of `Config`: merging removes it before the keys are read.
        "extends": Key(EXTENDS, "A config of the same owner to build on: OWNER/NAME[:PATH]."),
        "workflows": Key(
            MapOf(WORKFLOW_FILE, WORKFLOW), "The workflows that Shunter starts, by file name."
        ),
        "require": Key(
            ListOf(WORKFLOW_FILE), "Workflows that must pass on the head, whatever starts them."
        ),
        "cancel_on_failure": Key(
            ListOf(WORKFLOW_FILE), "When one of these fails for good, the other runs are cancelled."
        ),
        "runners": Key(RUNNERS, "How the runner fleet is picked."),
        "platforms": Key(
            MapOf(_PLATFORM, ListOf(PATTERN)),
            "Platforms, each with patterns on job names and runner labels. The first match wins.",
        ),
        "trust": Key(_TRUST, "Whose commits run without approval."),
        "commands": Key(_COMMANDS, "Roles and aliases for slash commands."),
        "retry": Key(_RETRY, "Automatic retries. Off until there is a rule."),
        "failures": Key(_FAILURES, "How failures are sorted, and which of them block."),
        "watch": Key(_WATCH, "Runs that GitHub starts."),
        "test": Key(
            OneOf(("merge", "head")), "Test the head merged into the base, or the head itself."
        ),
        "drafts": Key(Flag(), "Whether draft pull requests run."),
        "debounce": Key(Duration(may_be_zero=True), "How long a push must stand before it runs."),
        "timeout": Key(Duration(), "The silence after which work counts as stuck."),
    },
)
