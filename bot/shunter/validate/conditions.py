"""What becomes of a job's condition when a dispatch takes the place of a pull request's run."""

from shunter.workflows.expressions import ExpressionError, Partial, Status, Unknown, holds

_BRANCH = "shunter/pr-1"
_ANY_STATUS = Status(Unknown("success"), Unknown("failure"), Unknown("cancelled"))

# What is certain about the `github` context of each kind of run.
_IN_ANY_EVENT = {
    "repository": Partial("repository", {"default_branch": "main"}),
    **{name: Unknown(name) for name in ("organization", "sender")},
}
_ON_ANY_REF = {"ref_type": "branch", "ref_protected": False}
_PULL_REQUEST = Partial(
    "github",
    {
        **_ON_ANY_REF,
        "event_name": "pull_request",
        "event": {
            **_IN_ANY_EVENT,
            **{name: Unknown(name, truthy=True) for name in ("action", "number", "pull_request")},
        },
        "ref": "refs/pull/1/merge",
        "ref_name": "1/merge",
        "head_ref": Unknown("head_ref", truthy=True),
        "base_ref": Unknown("base_ref", truthy=True),
    },
)
_DISPATCH = Partial(
    "github",
    {
        **_ON_ANY_REF,
        "event_name": "workflow_dispatch",
        "event": {**_IN_ANY_EVENT, "ref": f"refs/heads/{_BRANCH}", "inputs": Unknown("inputs")},
        "ref": f"refs/heads/{_BRANCH}",
        "ref_name": _BRANCH,
        "head_ref": "",
        "base_ref": "",
    },
)


def loses_job(condition: str) -> bool:
    """Whether a condition may hold for a pull request, and is certainly false for its dispatch."""
    return _is_false(condition, _DISPATCH) and not _is_false(condition, _PULL_REQUEST)


def gains_job(condition: str) -> bool:
    """Whether a condition keeps pull requests out, and yet may let their dispatch in.

    One that reads an input is taken to have dispatches in mind.
    """
    if "inputs" in condition.lower():
        return False
    return _is_false(condition, _PULL_REQUEST) and not _is_false(condition, _DISPATCH)


def _is_false(condition: str, github: Partial) -> bool:
    contexts = {name: Unknown(name) for name in ("needs", "inputs", "vars")}
    try:
        return holds(condition, {**contexts, "github": github}, _ANY_STATUS) is False
    except ExpressionError:
        return False
