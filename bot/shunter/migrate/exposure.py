"""The secrets that a fork's commit can reach once it is approved and dispatched.

Under `pull_request` a fork gets no secrets, and a token that can only read.
"""

from collections.abc import Iterator

from shunter.migrate.meaning import never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.scenarios import Run
from shunter.migrate.sources import is_router
from shunter.workflows.calls import local_callee
from shunter.workflows.expressions.syntax import Context, Index, Node, property_path


def reachable_secrets(reach: Reach, run: Run) -> list[str]:
    """Their names, and what else a run of the workflow hands to its steps."""
    found: set[str] = set()
    scopes: set[str] = set()
    seen = set()
    waiting = [(reach.top, True)]
    while waiting:
        source, has_all = entry = waiting.pop()
        if entry in seen:
            continue
        seen.add(entry)
        contexts = run.contexts(reach.workflow, source)
        for site in source.sites:
            if "secrets" not in site.text.lower() or never_runs(site.guards, contexts):
                continue
            # Unless a callee inherits them, it sees what its caller named, and its environment's.
            if has_all or source.at((*site.path[:2], "environment")):
                for expression in site.template.expressions:
                    found.update(_names(expression.tree))
        for job_id, job in source.jobs.items():
            if is_router(job) or never_runs(source.guards_of(job_id), contexts):
                continue
            inherits = has_all and job.get("secrets") == "inherit"
            if callee := local_callee(job):
                waiting.append((reach.sources[callee], inherits))
            elif inherits:
                found.add(f"every secret, passed to {str(job.get('uses')).partition('@')[0]}")
            if source is reach.top:
                scopes.update(_write_scopes(job.get("permissions", source.raw.get("permissions"))))
    token = [f"GITHUB_TOKEN ({', '.join(sorted(scopes))})"] if scopes else []
    return sorted(found - {"GITHUB_TOKEN"}) + token


def _names(node: Node) -> Iterator[str]:
    path = property_path(node)
    if isinstance(node, Index) and path and path[0] == "secrets":
        yield path[1].upper()
    elif isinstance(node, Context) and node.name == "secrets":
        yield "every secret"
    else:
        for child in node.children:
            yield from _names(child)


def _write_scopes(permissions: object) -> list[str]:
    if isinstance(permissions, dict):
        return [f"{scope}: write" for scope, level in permissions.items() if level == "write"]
    if permissions is None:
        return ["the repository's default permissions"]
    return ["write-all"] if permissions == "write-all" else []
