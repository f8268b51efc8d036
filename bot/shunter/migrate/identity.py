"""Warnings about who a run is. A dispatched one is started by the App, and is on a branch."""

import re
from collections.abc import Iterable, Iterator, Mapping

from shunter.migrate.meaning import never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import FLEET, PULL_REQUEST, Wiring, for_origin
from shunter.migrate.sources import Role, Source
from shunter.problems import Problem
from shunter.yamldoc import YamlMap

_PUSHER = re.compile(r"github\.(?:actor|triggering_actor|event\.sender\.login)\b", re.IGNORECASE)

Place = tuple[str, int]


def identity_notes(reaches: Iterable[Reach]) -> Iterator[Problem]:
    """For workflows that lose their `pull_request` trigger."""
    run = for_origin(PULL_REQUEST, FLEET, Wiring()).before
    environments: list[Place] = []
    id_tokens: list[Place] = []
    pushers: list[Place] = []
    for reach in reaches:
        for source in reach.sources.values():
            contexts = run.contexts(reach.workflow, source)
            pushers += _conditions_on_pusher(source, contexts)
            for job_id, job in source.jobs.items():
                if never_runs(source.guards_of(job_id), contexts):
                    continue
                if job.get("environment"):
                    environments.append((source.path, job.line_of("environment")))
                owner = job if "permissions" in job else source.raw
                if source is reach.top and _grants_id_token(owner):
                    id_tokens.append((source.path, owner.line_of("permissions")))
    yield from once(
        pushers,
        "`github.actor` becomes the pull request's author, whoever pushed or labelled it last",
        "Check that the condition suits a commit that someone else added.",
    )
    yield from once(
        environments,
        "An environment now sees the branch `shunter/pr-N`, not `refs/pull/N/merge`",
        "Check its deployment branch rules.",
    )
    yield from once(
        id_tokens,
        "The OIDC token's subject now ends in `ref:refs/heads/shunter/pr-N`, not `pull_request`",
        "Check that no cloud role trusts every branch, and that those for pull requests trust it.",
    )


def _conditions_on_pusher(source: Source, contexts: Mapping[str, object]) -> Iterator[Place]:
    for site in source.kept_sites:
        found = _PUSHER.search(site.text) if site.role is Role.CONDITION else None
        if found and not never_runs((*site.guards, site.text), contexts):
            yield source.path, site.line


def _grants_id_token(owner: YamlMap) -> bool:
    granted = owner.get("permissions")
    level = granted.get("id-token") if isinstance(granted, dict) else granted
    return level in ("write", "write-all")


def once(places: list[Place], cause: str, remedy: str) -> Iterator[Problem]:
    """One warning, at the first of the places."""
    if places:
        others = len(set(places)) - 1
        where = f", here and in {others} more place{'s' * (others > 1)}" if others else ""
        yield Problem(*places[0], f"{cause}{where}.", remedy, "warning")
