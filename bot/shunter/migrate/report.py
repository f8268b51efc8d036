"""What a migration did and did not do, in words. They quote the user's files: escape them."""

from collections.abc import Iterator

from shunter.config import CONFIG_PATH
from shunter.migrate.plan import Migration
from shunter.migrate.triggers import Move

_REASONS_SHOWN = 3
_FORKS = (
    "A pull request from a fork will wait until a maintainer approves its commit, since a",
    "dispatched run has secrets. `--no-dispatch` avoids that.",
)
_PROOF = (
    "It covers expressions, jobs and runners. It does not cover what scripts and actions do.",
)


def report_sections(migration: Migration) -> Iterator[tuple[str, list[str]]]:
    """Each section's heading and lines."""
    has_forks = bool(migration.converted)
    sections = {
        "Dispatched: Shunter starts these": list(_dispatched(migration)),
        "Routed: GitHub starts these, and a first job asks Shunter for runners": [
            file + (" (its runs on trunk)" if _is_dispatched(migration, file) else "")
            for file in migration.routed
        ],
        "Not dispatched, and why": list(_reasons(migration)),
        "Warnings": [str(warning) for warning in migration.warnings],
        "Forks": [*_FORKS, *_secrets(migration)] if has_forks else [],
        "The proof": [*_PROOF, *_unread(migration)] if migration.changes else [],
    }
    return ((heading, lines) for heading, lines in sections.items() if lines)


def summary(migration: Migration, *, written: bool, dispatch: bool) -> str:
    left = [file for file in migration.left if file not in migration.routed]
    dispatched = len(migration.converted) + len(migration.dispatched)
    routed = sum(not _is_dispatched(migration, file) for file in migration.routed)
    counts = f"{dispatched} dispatched, {routed} routed, {len(left)} left."
    if not migration.changes:
        return f"{counts} Nothing to change. {_why_nothing(migration, dispatch)}"
    files = f"{len(migration.changes)} file{'s' if migration.changes[1:] else ''}"
    if not written:
        return f"{counts} Run again with --write to change {files}."
    return f"{counts} Wrote {files}. Next, run `shunter check`, and require the check `CI`."


def _why_nothing(migration: Migration, dispatch: bool) -> str:
    if migration.dispatched or migration.routed:
        return "The workflows are as the config wants them."
    if migration.fleets:
        routing = "No job asks for a runner that `runners.fleets` replaces."
    else:
        routing = f"{CONFIG_PATH} has no `runners.fleets`, so there is nothing to route."
    if not dispatch:
        return routing
    if migration.left:
        return f"No workflow can be dispatched, for the reasons above. {routing}"
    return f"No workflow has a `pull_request` trigger to move. {routing}"


def _is_dispatched(migration: Migration, file: str) -> bool:
    return file in migration.converted or file in migration.dispatched


def _dispatched(migration: Migration) -> Iterator[str]:
    yield from (f"{file}: {_triggers(move)}" for file, move in migration.converted.items())
    if migration.dispatched:
        yield f"As before: {', '.join(migration.dispatched)}"


def _triggers(move: Move) -> str:
    triggers = ["pull requests"] if move.pull_request else []
    return ", ".join(triggers + [f"label {label}" for label in move.labels])


def _reasons(migration: Migration) -> Iterator[str]:
    for file, reasons in migration.left.items():
        if any(reason in migration.errors for reason in reasons):
            yield f"{file}: error"
        else:
            yield f"{file}: {'routed' if file in migration.routed else 'left, and still watched'}"
        yield from (f"  {reason}" for reason in reasons[:_REASONS_SHOWN])
        if len(reasons) > _REASONS_SHOWN:
            yield f"  and {len(reasons) - _REASONS_SHOWN} more"


def _secrets(migration: Migration) -> Iterator[str]:
    files: dict[str, list[str]] = {}
    for file, secrets in migration.secrets.items():
        files.setdefault(", ".join(secrets), []).append(file)
    if files:
        yield "Once it is approved, its commit can reach:"
    yield from (f"  {secrets}: in {', '.join(names)}" for secrets, names in files.items())


def _unread(migration: Migration) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for use in migration.unread:
        names.setdefault(use.why, []).append(use.name)
    if names:
        yield "These were not read. Check that they do not need the pull request event:"
    yield from (f"  {why}: {', '.join(found)}" for why, found in names.items())
