"""Collects edits to one YAML text, in block or flow style as it finds them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from shunter.migrate.text.emit import (
    Verbatim,
    block_lines,
    flow_text,
    indented,
    is_plain,
    value_lines,
)
from shunter.migrate.text.spans import (
    Path,
    Span,
    Splice,
    content_start,
    in_source,
    parse_spans,
    spliced,
)
from shunter.yamldoc import load_yaml

_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")
_COLON = re.compile(r"[ \t]*:")
_COMMA = re.compile(r"(?:\s|#.*)*,[ \t]*")
_LINE = re.compile(r"(?P<indent> *)(?P<text>.*?)\r?\n")


class Editor:
    """Every edit refers to the text as it was given. `result` applies them together."""

    def __init__(self, text: str) -> None:
        self._uses_bare_cr = "\r" in text and "\n" not in text
        text = text.replace("\r", "\n") if self._uses_bare_cr else text
        self._newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self._unterminated = bool(text) and not text.endswith("\n")
        self._text = text + self._newline if self._unterminated else text
        self._root, self._aliases = parse_spans(self._text)
        self.step = self._indentation_step()
        self._splices: list[Splice] = []
        self._removed: list[tuple[int, int]] = []
        self._dropped: set[Span] = set()
        self._edited: set[Span] = set()

    def result(self) -> str:
        kept = [splice for splice in self._splices if not self._inside_removed(splice)]
        text = spliced(self._text, [*kept, *self._moved_anchors()])
        text = text.removesuffix(self._newline) if self._unterminated else text
        return text.replace("\n", "\r") if self._uses_bare_cr else text

    def find(self, path: Path) -> Span:
        """The node at `path`, through any aliases."""
        span = self._root
        assert span is not None
        for step in path:
            span = span.entries[step][1] if isinstance(step, str) else span.children[step]
            span = span.target or span
        return span

    def is_shared(self, path: Path) -> bool:
        """Whether an edit inside the entry at `path` could show elsewhere, through an alias."""
        return self._entry(path)[1].has_references

    def is_alias_or_anchor(self, path: Path) -> bool:
        value = self._entry(path)[1]
        return bool(value.anchor or value.target)

    def splice(self, path: Path, splices: Sequence[Splice]) -> None:
        """Edit the string at `path`. One that has aliases is edited once, where it is written."""
        span = self.find(path)
        if not self._claim(span):
            return
        text = spliced(span.text, splices)
        if span.style or is_plain(text, span.flow):
            self._splices += in_source(self._text, span, splices)
        else:
            self._splices.append(Splice(content_start(self._text, span), span.end, flow_text(text)))

    def add_entries(self, path: Path, entries: Mapping[str, object], before: str = "") -> None:
        """Add to the mapping at `path`, at its end or before the key `before`."""
        mapping = self.find(path)
        if mapping.flow:
            self._add_to_flow(mapping, flow_text(entries)[1:-1])
            return
        last_key, last_value = mapping.children[-2:]
        if before:
            at = self._above_comments(mapping.entries[before][0].start)
        else:
            at = self._block_end(last_key.start, last_value)
        lines = list(block_lines(entries, self.step))
        self._insert_lines(at, indented(lines, self._column(last_key.start)))

    def add_after(self, path: Path, entries: Mapping[str, object]) -> None:
        """Add entries right after the one at `path`."""
        if self.find(path[:-1]).flow:
            self.add_entries(path[:-1], entries)
            return
        key, value = self._entry(path)
        lines = indented(list(block_lines(entries, self.step)), self._column(key.start))
        self._insert_lines(self._block_end(key.start, value), lines)

    def add_item(self, path: Path, item: str) -> None:
        sequence = self.find(path)
        if sequence.flow:
            self._add_to_flow(sequence, flow_text(item))
            return
        last = sequence.children[-1]
        line = " " * self._column(self._dash(last)) + "- " + flow_text(item, in_flow=False)
        self._insert_lines(self._line_end(last.end), [line])

    def insert_item(self, path: Path, entries: Mapping[str, object]) -> None:
        """Put a mapping into a list, before the item at `path`."""
        sequence = self.find(path[:-1])
        item = sequence.children[int(path[-1])]
        if sequence.flow:
            self._splices.append(Splice(item.start, item.start, f"{flow_text(entries)}, "))
            return
        dash = self._dash(item)
        first, *rest = block_lines(entries, self.step)
        lines = indented([f"- {first}", *indented(rest, 2)], self._column(dash))
        self._insert_lines(self._above_comments(dash), lines)

    def merge(self, path: Path, wanted: Mapping[str, Any]) -> None:
        """Add whatever of `wanted` the mapping at `path` lacks, at any depth."""
        if self._root is None:
            self._insert_lines(len(self._text), list(block_lines(wanted, self.step)))
            return
        present = self.find(path).entries
        for key, value in wanted.items():
            if key in present and isinstance(value, Mapping):
                child = self.find((*path, key))
                if child.entries:
                    self.merge((*path, key), value)
                elif child.kind != "sequence":
                    self.set_value((*path, key), value)
        if missing := {key: value for key, value in wanted.items() if key not in present}:
            self.add_entries(path, missing)

    def set_value(self, path: Path, value: object) -> None:
        """Replace the value of the entry at `path`. A comment at the end of its line stays."""
        key, old = self._entry(path)
        self._removed.append((old.start, old.end))
        self._splices += self._replacement(key, old, value, self.find(path[:-1]).flow)

    def remove(self, path: Path, keys: Collection[str | int], comment: str = "") -> None:
        """Remove entries or items of the collection at `path`, leaving `comment` if it can."""
        owner = self.find(path)
        if owner.anchor and not self._claim(owner):
            return
        for key in keys:
            first, last = owner.entries[key] if isinstance(key, str) else [owner.children[key]] * 2
            if owner.flow:
                start, end = self._flow_extent(owner, first, last, keys)
            else:
                head = first.start if isinstance(key, str) else self._dash(first)
                start, end = self._line_start(head), self._block_end(head, last)
                if comment:
                    self._insert_lines(end, [" " * self._column(head) + f"# {comment}"])
                    comment = ""
                elif isinstance(key, str):
                    start, end = self._with_separator(owner, first, start, end)
            self._dropped.add(last)
            self._removed.append((start, end))
            self._splices.append(Splice(start, end, ""))

    def verbatim(self, path: Path, value: object) -> object:
        """The entry's value as it is written, to be put elsewhere. Else just `value`."""
        key, written = self._entry(path)
        if written.has_references or self.find(path[:-1]).flow:
            return value
        lines = self._text[self._after_colon(key) : self._block_end(key.start, written)]
        first, *rest = lines.splitlines()
        margin = re.compile(f"^ {{0,{self._column(key.start)}}}")
        return Verbatim(value, (first, *(margin.sub("", line) for line in rest)))

    def list_to_mapping(self, path: Path) -> None:
        """Turn a name or a list of names into a mapping with those keys and no values."""
        span = self.find(path)
        if span.kind == "sequence" and not span.flow and not span.has_references:
            shift = self._column(self._dash(span.children[0])) - self._column(
                self._entry(path)[0].start
            )
            for item in span.children:
                padding = "" if shift else " " * self.step
                self._splices.append(Splice(self._dash(item), item.start, padding))
                self._splices.append(Splice(item.end, item.end, ":"))
        else:
            names = [(item.target or item).text for item in span.children or [span]]
            self.set_value(path, dict.fromkeys(names))

    def _entry(self, path: Path) -> tuple[Span, Span]:
        return self.find(path[:-1]).entries[str(path[-1])]

    def _claim(self, span: Span) -> bool:
        is_first = span not in self._edited
        self._edited.add(span)
        return is_first

    def _replacement(
        self, key: Span, old: Span, value: object, in_flow: bool, anchor: str = ""
    ) -> list[Splice]:
        if in_flow:
            return [Splice(key.end, max(key.end, old.end), f":{anchor} {flow_text(value)}")]
        after_colon = self._after_colon(key)
        end = max(old.end, after_colon)
        first, *rest = value_lines(value, self.step)
        comments = re.findall(r"(?<=\s)#.*?(?=\r?\n)", self._text[after_colon:end])
        lines = indented([*indented(comments, self.step), *rest], self._column(key.start))
        below = self._line_end(end)
        return [Splice(after_colon, end, anchor + first), Splice(below, below, self._joined(lines))]

    def _moved_anchors(self) -> Iterator[Splice]:
        """An anchor that was removed goes to its first alias that was not."""
        moved = set()
        for alias in self._aliases:
            target = alias.target
            assert target is not None and self._root is not None
            if target in moved or self._is_removed(alias) or not self._is_removed(target):
                continue
            moved.add(target)
            value = self._value(target)
            entries = (entry for span in self._root.walk() for entry in span.entries.values())
            key = next((key for key, child in entries if child is alias), None)
            if key is None:
                yield Splice(alias.start, alias.end, f"&{target.anchor} {flow_text(value)}")
            else:
                yield from self._replacement(key, alias, value, alias.flow, f" &{target.anchor}")

    def _value(self, span: Span) -> object:
        span = span.target or span
        if span.kind == "mapping":
            return {key: self._value(value) for key, (_, value) in span.entries.items()}
        if span.kind == "sequence":
            return [self._value(item) for item in span.children]
        if span.style or not is_plain(span.text, in_flow=False):
            return span.text
        return load_yaml(span.text, "")

    def _is_removed(self, span: Span) -> bool:
        return any(start <= span.start and span.end <= end for start, end in self._removed)

    def _inside_removed(self, splice: Splice) -> bool:
        return any(start < splice.start and splice.end < end for start, end in self._removed)

    def _add_to_flow(self, owner: Span, text: str) -> None:
        members = owner.children[1::2] if owner.kind == "mapping" else owner.children
        kept = [member for member in members if member not in self._dropped]
        at = kept[-1].end if kept else owner.end - 1
        self._splices.append(Splice(at, at, f", {text}" if kept else text))

    def _flow_extent(
        self, owner: Span, first: Span, last: Span, removed: Collection[str | int]
    ) -> tuple[int, int]:
        """A member of a flow collection, with the comma that would otherwise be left over."""
        start, end = first.start, max(first.end, last.end)
        ends: dict[str | int, int] = {key: value.end for key, (_, value) in owner.entries.items()}
        ends = ends or {index: item.end for index, item in enumerate(owner.children)}
        is_followed = any(at > end for key, at in ends.items() if key not in removed)
        comma = _COMMA.match(self._text, end)
        line_start, line_end = self._line_start(start), self._line_end(end)
        if (
            comma
            and not (self._text[line_start:start] + self._text[comma.end() : line_end]).strip()
        ):
            return line_start, line_end
        previous = max((at for at in ends.values() if at <= start), default=None)
        if is_followed or previous is None or all(key in removed for key in ends):
            return start, comma.end() if comma else end
        return previous, end

    def _with_separator(self, owner: Span, key: Span, start: int, end: int) -> tuple[int, int]:
        """The lines of an entry, with blank lines that would otherwise be doubled."""
        above = self._text[:start].rstrip()
        gap_start = self._line_end(len(above)) if above else 0
        if key is owner.children[-2]:
            return min(gap_start, start), end
        blanks = _BLANK_LINES.match(self._text, end)
        if blanks and (gap_start < start or key is owner.children[0]):
            return start, blanks.end()
        return start, end

    def _block_end(self, head: int, value: Span) -> int:
        """The end of a value's last line, or of the comments that are indented under `head`."""
        at = self._line_end(max(value.end, head))
        while (line := _LINE.match(self._text, at)) and line["text"].startswith("#"):
            if len(line["indent"]) <= self._column(head):
                break
            at = line.end()
        return at

    def _above_comments(self, position: int) -> int:
        at = self._line_start(position)
        while at:
            line = _LINE.match(self._text, self._line_start(at - 1))
            if not line or not line["text"].startswith("#") or line.start() == 0:
                break
            at = line.start()
        # Comments that reach the top of the file are about the file, not about the key.
        is_header = all(line.startswith("#") for line in self._text[:at].splitlines())
        return self._line_start(position) if is_header else at

    def _indentation_step(self) -> int:
        for span in self._root.children[1::2] if self._root and not self._root.flow else ():
            if span.entries and not span.flow:
                return max(self._column(span.children[0].start), 1)
        return 2

    def _insert_lines(self, at: int, lines: list[str]) -> None:
        self._splices.append(Splice(at, at, self._joined(lines)))

    def _joined(self, lines: list[str]) -> str:
        return "".join(line + self._newline for line in lines)

    def _after_colon(self, key: Span) -> int:
        colon = _COLON.match(self._text, key.end)
        return colon.end() if colon else key.end

    def _dash(self, item: Span) -> int:
        return self._text.rindex("-", 0, item.start)

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        return self._text.index("\n", position) + 1

    def _column(self, position: int) -> int:
        return position - self._line_start(position)
