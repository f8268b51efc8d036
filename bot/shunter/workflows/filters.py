"""The filters of a trigger: `branches`, `tags`, `paths`, their `-ignore` forms, and `types`."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.problems import InputError, Problem
from shunter.workflows.patterns import PatternError, compile_pattern, select_each
from shunter.yamldoc import YamlList, YamlMap

_SUBJECTS = ("branches", "tags", "paths")
_PATTERN_HELP = (
    "In a filter `?` and `+` repeat the character before them, `[]` holds letters, digits and "
    "ranges, and `\\` escapes."
)


@dataclass(frozen=True, slots=True)
class Filters:
    """None stands for a filter that is not given."""

    branches: tuple[str, ...] | None = None
    branches_ignore: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    tags_ignore: tuple[str, ...] | None = None
    paths: tuple[str, ...] | None = None
    paths_ignore: tuple[str, ...] | None = None
    types: tuple[str, ...] | None = None

    @property
    def filters_paths(self) -> bool:
        return self.paths is not None or self.paths_ignore is not None

    def admits_branch(self, name: str) -> bool:
        """A trigger that filters only tags admits no branch."""
        if self.branches is None and self.branches_ignore is None:
            return self.tags is None and self.tags_ignore is None
        return _admits(self.branches, self.branches_ignore, [name])

    def admits_tag(self, name: str) -> bool:
        """A trigger that filters only branches admits no tag."""
        if self.tags is None and self.tags_ignore is None:
            return self.branches is None and self.branches_ignore is None
        return _admits(self.tags, self.tags_ignore, [name])

    def admits_paths(self, paths: Sequence[str]) -> bool:
        """Whether any changed path passes. An empty change passes no path filter."""
        if not self.filters_paths:
            return True
        return _admits(self.paths, self.paths_ignore, paths)


def _admits(
    wanted: tuple[str, ...] | None, ignored: tuple[str, ...] | None, texts: Sequence[str]
) -> bool:
    if wanted is not None:
        return any(select_each(wanted, texts))
    return not all(select_each(ignored or (), texts))


def parse_filters(node: object, file: str, *, strict: bool = True) -> Filters:
    """Read the value of one event under `on`. Keys that are not filters are left to the caller.

    `strict` also refuses a list of only negated patterns, which GitHub accepts and never runs.
    """
    if node is None:
        return Filters()
    if not isinstance(node, YamlMap):
        line = node.line if isinstance(node, YamlList) else None
        cause = "The filters of an event must be a mapping."
        raise InputError(Problem(file, line, cause, "Write, for example, `branches: [main]`."))
    found = {"types": tuple(word for word, _ in _entries(node, "types", file)) or None}
    for subject in _SUBJECTS:
        ignore = f"{subject}-ignore"
        wanted, ignored = _patterns(node, subject, file), _patterns(node, ignore, file)
        if wanted and ignored:
            cause = f"`{subject}` and `{ignore}` cannot be combined."
            remedy = f"Keep `{subject}`, and add the ones to ignore with a leading `!`."
            raise InputError(Problem(file, node.line_of(ignore), cause, remedy))
        if strict and wanted and all(pattern.startswith("!") for pattern in wanted):
            cause = f"`{subject}` has only negated patterns, so nothing can match."
            remedy = f"Put `'**'` first, or use `{ignore}`."
            raise InputError(Problem(file, node.line_of(subject), cause, remedy))
        found[subject], found[f"{subject}_ignore"] = wanted, ignored
    return Filters(**found)


def _patterns(node: YamlMap, key: str, file: str) -> tuple[str, ...] | None:
    entries = _entries(node, key, file)
    for pattern, line in entries:
        try:
            compile_pattern(pattern)
        except PatternError as error:
            cause = f"The pattern `{pattern[:80]}` {error}."
            raise InputError(Problem(file, line, cause, _PATTERN_HELP)) from None
    return tuple(pattern for pattern, _ in entries) or None


def _entries(node: YamlMap, key: str, file: str) -> list[tuple[str, int]]:
    """The strings under `key` with their lines. One string stands for a list of one."""
    value = node.get(key)
    if value is None:
        return []
    if isinstance(value, YamlList):
        items = [(item, value.line_of(index)) for index, item in enumerate(value)]
    else:
        items = [(value, node.line_of(key))]
    for item, line in items:
        if item is None or isinstance(item, dict | list):
            cause = f"`{key}` must be a string or a list of strings."
            remedy = "Put quotes around a pattern that starts with `*`, `[` or `!`."
            raise InputError(Problem(file, line, cause, remedy))
    return [(scalar_text(item), line) for item, line in items]


def scalar_text(value: object) -> str:
    """A YAML scalar where GitHub wants a string."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
