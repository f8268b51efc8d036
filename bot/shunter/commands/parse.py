"""Finding `/ci` commands in a comment.

A command starts a line of a top-level paragraph. So text that is quoted, shown as code or hidden
from the reader never runs. markdown-it decides what is what; arguments come from the raw line.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import MappingProxyType

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_PREFIX = "/ci"
_FIRST_WORD = re.compile(r"^ {0,3}(/\S+)", re.MULTILINE)
_ARGUMENT = re.compile(r'(?:"[^"]*"|\S)+')
_QUOTED = re.compile(r'"([^"]*)"')
_CURLY_QUOTES = str.maketrans("“”„", '"""')  # phones type these

# Elements that quote or fold their content. It stays inside them across blank lines.
_ENCLOSING_TAG = re.compile(
    r"<(/?)(details|blockquote|pre|code|kbd|samp|tt|del|strike)(?=[\s>])", re.IGNORECASE
)
_HTML_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)

# Some Markdown takes quadratic time. Each pass stops after this many steps, and the rest of the
# comment is not searched. A line of prose costs a step or two; a fenced block one in all.
_MAX_STEPS = 10_000


@dataclass(frozen=True, slots=True)
class Invocation:
    """`name` is in lower case, and empty for a bare `/ci`. `rest` is the raw text after it."""

    name: str
    args: tuple[str, ...]
    rest: str
    line: str


def parse_commands(
    body: str, aliases: Mapping[str, str] = MappingProxyType({})
) -> list[Invocation]:
    """The commands in a comment, in order. `aliases` maps `/retest` to `retry`, and the like."""
    expansions = {alias.lower(): command for alias, command in aliases.items()} | {_PREFIX: ""}
    text = body.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "\ufffd")
    if not any(word.lower() in expansions for word in _FIRST_WORD.findall(text)):
        return []

    invocations = []
    for line in _Comment(text).lines_with_slash():
        word, rest = _split_word(line)
        if word.lower() in expansions:
            name, rest = _split_word(f"{expansions[word.lower()]} {rest}")
            invocations.append(Invocation(name.lower(), _arguments(rest), rest, line.strip()))
    return invocations


def _split_word(text: str) -> tuple[str, str]:
    word, rest, *_ = [*text.strip().split(maxsplit=1), "", ""]
    return word, rest


def _arguments(text: str) -> tuple[str, ...]:
    words = _ARGUMENT.findall(text.translate(_CURLY_QUOTES))
    return tuple(_QUOTED.sub(r"\1", word) for word in words)


class _TooComplex(Exception):
    pass


class _Comment:
    """One walk through a comment. The parser's hooks below report to it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._steps = 0.0
        self._open_tags: Counter[str] = Counter()
        self._in_html_comment = False
        self._paragraph: str | None = None  # the top-level paragraph being read
        self._found: list[str] = []

    def lines_with_slash(self) -> list[str]:
        """The plainly visible lines that start with a slash."""
        blocks: list[Token] = []
        with suppress(_TooComplex):
            _MARKDOWN.block.parse(self._text, _MARKDOWN, {"comment": self}, blocks)
        self._steps = 0
        with suppress(_TooComplex):
            for text, is_html, is_paragraph in self._passages(blocks):
                self._read(text, is_html, is_paragraph)
        return self._found

    def spend(self, steps: float) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise _TooComplex

    def visit(self, state: StateInline) -> None:
        """Called where an inline element starts, and so never inside a code span or a tag."""
        source, position = state.src, state.pos
        if source[position] == "/" and source is self._paragraph and not state.linkLevel:
            line_start = source.rfind("\n", 0, position) + 1
            hidden = self._in_html_comment or any(self._open_tags.values())
            if not hidden and source[line_start:position] in ("", " ", "  ", "   "):
                line_end = source.find("\n", position)
                self._found.append(source[position : line_end if line_end >= 0 else None])
        elif source.startswith("<!--", position):
            self._in_html_comment |= source.find("-->", position) < 0
        elif tag := _ENCLOSING_TAG.match(source, position):
            self._count(tag)

    def _passages(self, blocks: list[Token]) -> Iterator[tuple[str, bool, bool]]:
        lines = self._text.split("\n")
        for index, token in enumerate(blocks):
            opener = blocks[index - 1]
            if token.type == "html_block":
                yield token.content, True, False
            elif token.type == "inline" and token.map:
                if opener.type == "paragraph_open" and opener.level == 0:
                    # The token's own content has lost its indentation.
                    raw = "\n".join(lines[token.map[0] : token.map[1]])
                    yield f"\n{raw}", False, True
                else:
                    yield token.content, False, False

    def _read(self, text: str, is_html: bool, is_paragraph: bool) -> None:
        comment_ends = self._in_html_comment and "-->" in text
        if is_html:
            unclosed = any(not end for end in _HTML_COMMENT.findall(text))
            self._in_html_comment = unclosed or (self._in_html_comment and not comment_ends)
            for tag in _ENCLOSING_TAG.finditer(_HTML_COMMENT.sub("", text)):
                self._count(tag)
            return
        if "<" in text or (is_paragraph and _FIRST_WORD.search(text)):
            self._paragraph = text if is_paragraph else None
            _MARKDOWN.inline.tokenize(StateInline(text, _MARKDOWN, {"comment": self}, []))
        if comment_ends and text.rfind("-->") > text.rfind("<!--"):
            self._in_html_comment = False

    def _count(self, tag: re.Match[str]) -> None:
        name = tag[2].lower()
        self._open_tags[name] = max(0, self._open_tags[name] + (-1 if tag[1] else 1))


def _on_block(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    state.env["comment"].spend(1)
    return False


def _on_inline(state: StateInline, silent: bool) -> bool:
    comment: _Comment = state.env["comment"]
    steps = 1
    if state.src[state.pos] == "<":
        # The end of an HTML comment is searched for to the end of the paragraph. A tag's may be.
        is_tag = not state.src.startswith(("<!", "<?"), state.pos)
        steps += (state.posMax - state.pos) // (2000 if is_tag else 200)
    comment.spend(steps)
    if not silent:
        comment.visit(state)
    return False


class _CountingInlineParser(ParserInline):
    def skipToken(self, state: StateInline) -> None:
        """The search for a `]` calls no rule where it has been before, so it is counted here."""
        state.env["comment"].spend(0.1)
        super().skipToken(state)


def _build_parser() -> MarkdownIt:
    # Without `lheading`, a command above a `---` line stays a paragraph.
    parser = MarkdownIt()
    parser.inline = _CountingInlineParser()
    parser.configure("commonmark").disable(["lheading", "emphasis", "entity"])
    everywhere = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "shunter", _on_block, {"alt": everywhere})
    parser.inline.ruler.before("text", "shunter", _on_inline)
    return parser


_MARKDOWN = _build_parser()
