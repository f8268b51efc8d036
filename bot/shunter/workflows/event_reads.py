"""Reads of the pull request event, in expressions and in scripts. A dispatched run has none."""

import re
from collections.abc import Iterator

from shunter.workflows.expressions.syntax import Comparison, Constant, Node, property_path

# Scripts get the event from the environment, or from the `context` of actions/github-script.
_OUT_OF_CONTEXT = r"(?=[\w\s,:]{0,200}\}\s*=\s*(?:github\.)?context\b(?!\??\.))"  # `{x} = context`
EVENT_IN_SCRIPT = re.compile(
    rf"GITHUB_EVENT_(?:PATH|NAME)|context\.eventName|\beventName\b{_OUT_OF_CONTEXT}"
)
PULL_REQUEST_IN_SCRIPT = re.compile(
    r"GITHUB_(?:HEAD|BASE)_REF"
    # `shunter migrate` follows a read with the value that a dispatched run has instead.
    r"|(?:context\.issue|(?:context\.)?payload\??\.(?:pull_request|number))\b"
    r"(?!(?:\.number)? \|\| JSON\.parse\(process\.env\.SHUNTER_)"
    r"|context\.payload\b(?!\??\.)"  # taken whole, to be picked apart elsewhere
    rf"|\bissue\b{_OUT_OF_CONTEXT}"
)

BRANCH_FIELDS = {"github.head_ref": "head.ref", "github.base_ref": "base.ref"}
"""Where `github.event.pull_request` holds the same value."""

_EVENT_NAMES = ("pull_request", "pull_request_target")


def event_reads(tree: Node) -> Iterator[Node]:
    """The outermost parts of an expression that only a pull request event gives a meaning."""
    if _is_event_read(property_path(tree) or ()) or _is_event_test(tree):
        yield tree
    else:
        for child in tree.children:
            yield from event_reads(child)


def _is_event_read(path: tuple[str, ...]) -> bool:
    in_payload = path[:3] in (("github", "event", "pull_request"), ("github", "event", "number"))
    return in_payload or ".".join(path) in BRANCH_FIELDS


def _is_event_test(node: Node) -> bool:
    if not isinstance(node, Comparison) or node.operator not in ("==", "!="):
        return False
    return any(property_path(side) == ("github", "event_name") for side in node.children) and any(
        isinstance(side, Constant) and str(side.value).lower() in _EVENT_NAMES
        for side in node.children
    )
