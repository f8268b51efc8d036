"""Which facts that can change under one commit a condition reads, such as the draft flag.

An expression's sources are the property paths that its value comes from. They are followed through
`fromJSON`, the inputs of a call and the outputs of a job.
"""

from collections.abc import Iterator, Mapping

from shunter.budget import spend
from shunter.workflows.expressions import parse_template, to_text
from shunter.workflows.expressions.syntax import Call, Constant, Context, Index, Node

Path = tuple[str, ...]
Sources = frozenset[Path]
Bindings = Mapping[Path, Sources]
"""What stands behind a path such as `("inputs", "draft")` in one file of a run."""

_PULL_FIELDS = ("draft", "title", "labels", "body", "base")
_EVENT_FIELDS = {"action": "action", "changes": "action", "label": "label"}
_PULLS = (
    ("github", "event", "pull_request"),
    ("github", "event", "inputs", "pull-request"),
    ("inputs", "pull-request"),
)
_WHOLE = "<all>"  # ends the path of an object that `toJSON` writes out
_LONGEST_PATH = 8


def sources_of(written: object, bindings: Bindings, *, is_condition: bool = False) -> Sources:
    """Raises `ExpressionError`."""
    text = to_text(written)
    template = parse_template(text, is_condition and bool(text.strip()))
    return frozenset().union(*(_sources(each.tree, bindings) for each in template.expressions))


def facts_in(sources: Sources) -> frozenset[str]:
    """Of `draft`, `title`, `labels`, `body`, `base`, and the event's `action` and `label`."""
    spend(2 * len(sources))
    return frozenset(fact for path in sources for fact in _facts(path))


def _sources(node: Node, bindings: Bindings) -> Sources:
    if isinstance(node, Context):
        return frozenset({(node.name,)})
    found: Sources = frozenset().union(*(_sources(child, bindings) for child in node.children))
    spend(3 + 2 * len(found))
    if isinstance(node, Index) and isinstance(key := node.children[1], Constant):
        paths = [(*path, to_text(key.value)[:100].lower())[:_LONGEST_PATH] for path in found]
        spend(sum(len(bindings.get(path, ())) for path in paths))
        return frozenset(source for path in paths for source in bindings.get(path, [path]))
    if isinstance(node, Call) and node.name == "tojson":
        return frozenset((*path, _WHOLE) for path in found)
    if isinstance(node, Call) and node.name == "fromjson":
        return frozenset(path[:-1] if path[-1] == _WHOLE else path for path in found)
    return found


def _facts(path: Path) -> Iterator[str]:
    if path[:2] == ("github", "base_ref"):
        yield "base"
    elif path == ("github", "event", _WHOLE):
        yield from (*_PULL_FIELDS, "action", "label")
    elif path[:2] == ("github", "event") and path[2:3] and path[2] in _EVENT_FIELDS:
        yield _EVENT_FIELDS[path[2]]
    for pull in _PULLS:
        match path[len(pull) :] if path[: len(pull)] == pull else ():
            case ("base", "repo", *_):  # the same for every base
                pass
            case ("event", field, *_) if field in _EVENT_FIELDS:  # in the `pull-request` input
                yield _EVENT_FIELDS[field]
            case (field, *_) if field in _PULL_FIELDS:
                yield field
            case (field,) if field == _WHOLE:
                yield from _PULL_FIELDS
