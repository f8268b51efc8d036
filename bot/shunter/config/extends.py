"""`extends`: a config laid over a base that many repositories share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from shunter.budget import spend
from shunter.config.fleet_keys import FleetTable
from shunter.config.shapes import Key, MapOf, Text
from shunter.config.types import CONFIG_PATH
from shunter.problems import Problem
from shunter.runners import Runner
from shunter.workflows.filters import scalar_text
from shunter.yamldoc import YamlList, YamlMap


@dataclass(frozen=True, slots=True)
class BaseRef:
    """What `extends` names: a file on another repository's default branch."""

    repository: str  # OWNER/NAME
    path: str = CONFIG_PATH

    @property
    def owner(self) -> str:
        return self.repository.partition("/")[0]

    def __str__(self) -> str:
        return f"{self.repository}:{self.path}"


@dataclass(frozen=True, slots=True)
class BaseConfig:
    """The base's text, and what messages call its file."""

    file: str
    source: bytes
    private: bool = False  # its repository is


_NO_DOTS = r"(?!\.\.?(?:[/:]|$))"
EXTENDS = Text(
    "a base config",
    "Write OWNER/NAME, or OWNER/NAME:PATH for a YAML file other than its .github/shunter.yml.",
    rf"[A-Za-z0-9_-]+/{_NO_DOTS}[A-Za-z0-9._-]+"
    rf"(?::(?:{_NO_DOTS}[^/:\x00-\x20]+/)*[^/:\x00-\x20]+\.ya?ml)?",
    lambda text: BaseRef(*text.split(":")),
)


class _BaseLine(int):
    """A line number in the base. Code that points into a merged config need not know of bases."""

    file: str


def in_own_file(problem: Problem) -> Problem:
    """A problem of a merged config, under the name of the file that holds its line."""
    if isinstance(problem.line, _BaseLine):
        return replace(problem, file=problem.line.file, line=int(problem.line))
    return problem


def merge(local: YamlMap, base: YamlMap, ref: BaseRef, base_file: str, shape: object) -> YamlMap:
    """The config in force, without `extends`. `shape` tells which keys are the same key."""
    base = _marked(base, base_file)
    runners = base.get("runners")
    if isinstance(runners, YamlMap):
        number = scalar_text(runners.get("rollout")).removeprefix("#")
        if number.isdecimal():  # or each repository's own issue of that number would be read
            runners["rollout"] = f"{ref.repository}#{number}"
    merged = _merge(local, base, shape, "")
    del merged["extends"]
    return merged


def _merge(local: YamlMap, base: YamlMap, shape: object, name: str) -> YamlMap:
    unused = {_identity(shape, key): key for key in reversed(local)}
    overrides = {key: unused.pop(_identity(shape, key), None) for key in base}
    merged = YamlMap(local.line)
    for key, override in overrides.items():
        spend(5)
        if override is None:
            merged.put(key, base[key], base.line_of(key))
            continue
        value = local[override]
        if isinstance(value, YamlMap) and isinstance(base[key], YamlMap):
            value = _merge(value, base[key], _inner(shape, key), key)
        # An empty value removes the key, but an event without filters is written that way too.
        if value is not None or (name == "on" and key != "label"):
            merged.put(override, value, local.line_of(override))
    replacing = set(overrides.values())
    for key in local:
        if key not in replacing:
            merged.put(key, local[key], local.line_of(key))
    if name == "platforms":  # the first match wins, so the local ones go first
        for key in [key for key in merged if key not in local]:
            merged[key] = merged.pop(key)
    return merged


def _identity(shape: object, key: str) -> object:
    """The same for all spellings of one key."""
    if isinstance(shape, MapOf):
        return shape.key.tidy(key)
    if isinstance(shape, FleetTable):
        return Runner.from_key(key).key
    return key.replace("-", "_") if _keys(shape) else key


def _inner(shape: object, key: str) -> object:
    if isinstance(shape, MapOf):
        return shape.value
    known = _keys(shape).get(key.replace("-", "_"))
    return known.shape if known else None


def _keys(shape: object) -> Mapping[str, Key]:
    return getattr(shape, "keys", {})


def _marked(node: Any, file: str) -> Any:
    """A copy whose lines know their file."""

    def mark(number: int) -> int:
        line = _BaseLine(number)
        line.file = file
        return line

    spend(5)
    if isinstance(node, YamlMap):
        mapping = YamlMap(mark(node.line))
        for key, value in node.items():
            mapping.put(key, _marked(value, file), mark(node.line_of(key)))
        return mapping
    if isinstance(node, YamlList):
        items = YamlList(mark(node.line))
        for index, item in enumerate(node):
            items.add(_marked(item, file), mark(node.line_of(index)))
        return items
    return node
