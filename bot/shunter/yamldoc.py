"""YAML as GitHub reads it, with the line of every key and item.

GitHub follows YAML 1.2, so `on`, `yes` and `off` are strings. It allows anchors, and refuses
merge keys and duplicate keys.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from shunter.budget import spend, spend_on_text
from shunter.problems import InputError, Problem, work_limit

MAX_SIZE = 2 * 1024 * 1024
MAX_DEPTH = 64
MAX_NODES = 200_000  # counted with every alias written out
MAX_STEPS = 1_200_000
_STEPS_PER_NODE = 5

_WORDS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,300})"
    r"|(?P<prefixed>0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200})"
    r"|(?P<float>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)"
    r"|(?P<special>[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))"
)
_ODD_SPACE = re.compile(r" *(-|[\w-]+:)?[\xa0\u3000]")
_STANDARD_TAG = "tag:yaml.org,2002:"
# libyaml takes quadratic time on many of these, and on a long one that is used often.
_TAG_DIRECTIVE = re.compile("%TAG(?<![^\r\n\x85\u2028\u2029\ufeff]%TAG)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")


class YamlMap(dict[str, Any]):
    """A mapping that knows where it was written."""

    def __init__(self, line: int = 1) -> None:
        super().__init__()
        self.line = line
        self._lines: dict[str, int] = {}

    def line_of(self, key: str) -> int:
        """The line of `key`, or of the mapping when it lacks the key."""
        return self._lines.get(key, self.line)

    def put(self, key: str, value: object, line: int) -> None:
        self[key], self._lines[key] = value, line


class YamlList(list[Any]):
    """A sequence that knows where it was written."""

    def __init__(self, line: int = 1) -> None:
        super().__init__()
        self.line = line
        self._lines: dict[int, int] = {}

    def line_of(self, index: int) -> int:
        """The line of the item at `index`, or of the sequence when there is none."""
        return self._lines.get(index, self.line)

    def add(self, item: object, line: int) -> None:
        self._lines[len(self)] = line
        self.append(item)


def decode_text(data: bytes, file: str) -> str:
    """The text of a UTF-8 or UTF-16 file, without its byte order mark."""
    encoding = text_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"The file is not valid {encoding.upper()} text."
        raise InputError(Problem(file, line, cause, "Save it as UTF-8.")) from None


def text_encoding(data: bytes) -> str:
    """The codec that `decode_text` uses. It decodes a byte order mark as a character."""
    head = data[:4]
    if head.startswith(codecs.BOM_UTF32_LE):
        return "utf-32-le"
    if head.startswith(codecs.BOM_UTF32_BE):
        return "utf-32-be"
    if head.startswith(codecs.BOM_UTF16_LE) or head[1::2] == b"\0\0":
        return "utf-16-le"
    if head.startswith(codecs.BOM_UTF16_BE) or head[::2] == b"\0\0":
        return "utf-16-be"
    return "utf-8"


def load_yaml(source: str | bytes, file: str) -> object:
    """The one document in `source`, or None when it is empty. Raises `InputError`."""
    if len(source) > MAX_SIZE:
        cause = f"The file is larger than {MAX_SIZE // 1024 // 1024} MiB."
        raise InputError(Problem(file, None, cause, "Split it, or move scripts out of it."))
    with work_limit(MAX_STEPS, file):
        spend_on_text(2 * len(source) + 2000)
        return _load(source, file)


def dump_yaml(document: object) -> str:
    """Text that `load_yaml` reads as this document."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)


class _Dumper(yaml.CSafeDumper):
    """PyYAML quotes by YAML 1.1, in which `on` is a boolean and `1e3` is text."""

    def resolve(self, kind: type, value: Any, implicit: Any) -> Any:
        if kind is not yaml.ScalarNode or not implicit[0]:
            return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        name = "merge" if value == "<<" else type(_plain_scalar(value)).__name__
        return _STANDARD_TAG + name.replace("NoneType", "null")

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(YamlMap, _Dumper.represent_dict)
_Dumper.add_representer(YamlList, _Dumper.represent_list)


def _load(source: str | bytes, file: str) -> object:
    text = decode_text(source, file) if isinstance(source, bytes) else source.removeprefix("\ufeff")
    if found := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        cause = f"YAML does not allow the control character U+{ord(found[0]):04X}."
        raise InputError(Problem(file, line, cause, "Remove it, and save the file as UTF-8."))
    if found := _TAG_DIRECTIVE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(Problem(file, line, "A `%TAG` line is not supported.", "Remove it."))
    try:
        return _Builder(yaml.parse(text, yaml.CBaseLoader), file).document()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_problem(error, text, file)) from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, file: str) -> Problem:
    mark = error.problem_mark
    if error.context_mark and error.context and re.search("quoted|simple key", error.context):
        mark = error.context_mark  # the scanner notices these only lines later
    lines = text.splitlines() or [""]
    spend(len(lines) // 2)
    row = min(mark.line if mark else 0, len(lines) - 1)
    here = lines[row][mark.column :] if mark else ""
    if re.match(r" *\t", lines[row]):
        remedy = "Indent with spaces, not tabs."
    elif odd := [n for n, line in enumerate(lines[: row + 1], 1) if _ODD_SPACE.match(line)]:
        remedy = f"Line {odd[0]} has a no-break or wide space: use plain spaces."
    elif lines[row].startswith("```"):
        remedy = "Remove the Markdown fence."
    elif lines[row].startswith(("<<<<<<<", "=======", ">>>>>>>")):
        remedy = "Resolve the merge conflict."
    elif here.startswith(("*", "!", "@", "`", "%")) or "alias" in (error.context or ""):
        remedy = "Put quotes around a value that starts with *, !, @, ` or %."
    else:
        remedy = "Check the indentation, brackets and quotes here and just above."
    detail = " ".join(part for part in (error.problem, error.context) if part)
    return Problem(file, row + 1, f"This is not valid YAML: {detail}.", remedy)


def _plain_scalar(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if number["decimal"]:
        return int(text)
    if number["prefixed"]:
        return int(text, 0)
    return float(text.replace(".", "") if number["special"] else text)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: object
    nodes: int
    height: int


class _Builder:
    """Builds values from parser events. PyYAML's C composer overflows its stack on deep input."""

    def __init__(self, events: Iterator[yaml.Event], file: str) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str | None, _Anchored] = {}
        self._nodes = 0
        self._deepest = 0

    def document(self) -> object:
        found = None
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            value = self._node(next(self._events), 0)
            if found is None:
                found = value
            elif value is not None:
                cause = "The file holds more than one YAML document."
                raise self._error(event, cause, "Remove the `---` line.")
        return found

    def _node(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and not event.tag.startswith(_STANDARD_TAG):
            cause = f"YAML reads `{event.tag[:80]}` as a tag, which GitHub does not support."
            raise self._error(event, cause, "Put quotes around a value that starts with `!`.")
        if event.anchor is None:
            return self._value(event, depth)
        nodes, deepest = self._nodes, self._deepest
        self._deepest = depth
        value = self._value(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._nodes - nodes, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _value(self, event: yaml.Event, depth: int) -> object:
        self._count(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag == _STANDARD_TAG + "str" if event.tag else event.style
            return event.value if is_text else _plain_scalar(event.value)
        if isinstance(event, yaml.SequenceStartEvent):
            return self._sequence(_line(event), depth + 1)
        return self._mapping(_line(event), depth + 1)

    def _alias(self, event: yaml.AliasEvent, depth: int) -> object:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            name = str(event.anchor)[:80]
            remedy = f"Define `&{name}` above, or put quotes around a value that starts with `*`."
            raise self._error(event, f"The alias `*{name}` has no anchor before it.", remedy)
        self._count(event, anchored.nodes, depth + anchored.height)
        return anchored.value

    def _sequence(self, line: int, depth: int) -> YamlList:
        items = YamlList(line)
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            items._lines[len(items)] = _line(event)
            items.append(self._node(event, depth))
        return items

    def _mapping(self, line: int, depth: int) -> YamlMap:
        mapping = YamlMap(line)
        for event in self._events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            key = self._key(event, depth)
            if key in mapping:
                cause = f"The key `{key[:80]}` is already on line {mapping.line_of(key)}."
                raise self._error(event, cause, "Join the two entries, or remove one.")
            mapping._lines[key] = _line(event)
            mapping[key] = self._node(next(self._events), depth)
        return mapping

    def _key(self, event: yaml.Event, depth: int) -> str:
        key = self._node(event, depth)
        if isinstance(event, yaml.ScalarEvent):
            if event.value == "<<" and not event.style:
                cause = "GitHub does not support merge keys (`<<`)."
                raise self._error(event, cause, "Write the keys out, or alias the whole mapping.")
            return str(event.value)
        if not isinstance(key, str):
            remedy = "Put quotes around a value that starts with `{` or `[`."
            raise self._error(event, "A key must be plain text.", remedy)
        return key

    def _count(self, event: yaml.Event, nodes: int, depth: int) -> None:
        if isinstance(event, yaml.ScalarEvent):
            nodes += len(event.value) // 100  # a long string, aliased often, is a bomb too
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            cause = f"With its aliases written out, the file has over {MAX_NODES:,} values."
            raise self._error(event, cause, "Use fewer aliases, or split the file.")
        spend(_STEPS_PER_NODE * nodes)
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                cause = f"The file is nested more than {MAX_DEPTH} levels deep."
                raise self._error(event, cause, "Flatten it.")

    def _error(self, event: yaml.Event, cause: str, remedy: str) -> InputError:
        return InputError(Problem(self._file, _line(event), cause, remedy))
