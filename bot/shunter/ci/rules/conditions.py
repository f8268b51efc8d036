"""What a workflow's conditions say about its jobs: when a run started, and now."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from shunter.ci.state import Change, Moment
from shunter.results.checks import digest
from shunter.results.facts import JobRole, Run
from shunter.workflows.expressions import Partial
from shunter.workflows.graph import JobGraph, Node
from shunter.workflows.nodes import agreed

_START_LAG = 30.0  # between an event and the run that it starts
_SAME_SECOND = 2.0
_MAX_STARTS = 8


def possible_starts(
    run: Run, history: Sequence[Moment], types: Sequence[str]
) -> list[tuple[Moment, str, str]]:
    """The states of the pull request in which the run may have started, with action and label.

    GitHub's API does not say which event started a run, so it is told by time.
    """
    ends = [*(each.at for each in history[1:]), float("inf")]
    moments = [
        each
        for each, end in zip(history, ends, strict=True)
        if each.at <= run.created_at + _SAME_SECOND and end >= run.created_at - _START_LAG
    ] or history[:1]
    starts = [(each, *action) for each in moments for action in each.actions if action[0] in types]
    if not starts or len(starts) > _MAX_STARTS:
        return [(each, "", "") for each in moments[-_MAX_STARTS:]]
    return starts


def change_at(moment: Moment, change: Change) -> Change:
    """The pull request as it was. A description that has since been edited is taken as empty."""
    body = change.body if moment.body == digest(change.body) else ""
    facts = {name: getattr(moment, name) for name in ("base", "draft", "title", "labels")}
    return replace(change, body=body, **facts)


def event_context(
    event: str, change: Change, repository: str, actor: str, action: str = "", label: str = ""
) -> dict[str, object]:
    """The `github` context of a run that GitHub starts. What is left out is unknown."""
    known: dict[str, object] = {
        "event_name": event,
        "repository": repository,
        "repository_owner": repository.partition("/")[0],
        **({"actor": actor} if actor else {}),
    }
    payload = Partial("event", {"pull_request": None})
    if event.startswith("pull_request"):
        known |= {"head_ref": change.branch, "base_ref": change.base}
        head = {"ref": change.branch, "sha": change.head}
        head_repository = Partial("head.repo", {"full_name": change.head_repository})
        payload["pull_request"] = Partial(
            "pull_request",
            {
                "number": change.number,
                "title": change.title,
                "body": change.body or None,
                "draft": change.draft,
                "labels": [Partial("label", {"name": name}) for name in change.labels],
                "user": Partial("user", {"login": change.author}),
                "head": Partial("head", {**head, "repo": head_repository}),
                "base": Partial("base", {"ref": change.base}),
            },
        )
        if action:
            payload |= {
                "action": action,
                "label": Partial("label", {"name": label}) if label else None,
            }
    else:
        known |= {"head_ref": "", "base_ref": ""}
    return known | {"event": payload}


def job_roles(
    names: Iterable[str], graphs: Sequence[tuple[JobGraph, JobGraph]], *, left_draft: bool
) -> Mapping[str, JobRole | None]:
    """`graphs` has a pair for each way in which the run may have started: then, and as of now."""
    roles: dict[str, JobRole | None] = {}
    for name in names:
        found = {id(graph): graph.find(name) for pair in graphs for graph in pair}
        pairs = [(then, now) for a, b in graphs if (then := found[id(a)]) and (now := found[id(b)])]
        roles[name] = _role(name, pairs, left_draft) if pairs else None
    return roles


def _role(name: str, pairs: Sequence[tuple[Node, Node]], left_draft: bool) -> JobRole:
    node = pairs[0][0]
    keys = node.other_keys | {node.key}
    if node.is_remote and name.count(" / ") > node.key.count("/"):
        # The caller ran, and the conditions and needs inside the other repository are unknown.
        return JobRole(keys=keys, needs=node.needs | keys)
    # The job was skipped, so only the starts in which its condition could be false are possible.
    plausible = [(then.runs, now.runs) for then, now in pairs if not then.runs]
    due = any(now for _, now in plausible) or all(
        now is None and (then is False or (left_draft and "draft" in node.reads))
        for then, now in plausible
    )
    ran = [now.runs for then, now in pairs if then.runs is not False]
    if not plausible:  # so the run started in a state that we never saw
        due = bool(node.reads - {"action", "label"}) and all(now.runs for _, now in pairs)
    return JobRole(
        keys=keys,
        needs=node.needs,
        runs=any(then.runs or now.runs for then, now in pairs)
        or agreed(then.runs for then, _ in pairs),
        ruled_out=any(then.runs is False for then, _ in pairs),
        due=due,
        moot=bool(ran) and all(now is False for now in ran),
        may_fail=agreed(then.continue_on_error for then, _ in pairs),
        summary=node.summary,
    )
