"""The programs that a short shell script starts.

This is no full parser. It errs toward naming too much: the lines of a here-document count too.
"""

import re
from collections.abc import Iterator

from shunter.budget import cached, spend

_TOKEN = re.compile(
    r"""(?P<skip>(?<!\S)\#.*|\\[\s\S]|[<>]&|\(\([^()]*\)\)|(?<==)\([^()`]*\))
    |(?P<quoted>'[^']*'|"(?:[^"\\]|\\[\s\S])*+")
    |(?P<end>[\n;&|()`])
    |(?P<word>[^\s;&|()`'"\\<>=]+|\S)""",
    re.VERBOSE,
)
_SUBSTITUTION = re.compile(r"\$\((?!\()|(?<!\\)`")
_FIRST_WORD = re.compile(r"(?:\$\((?!\()|(?<!\\)`|[|;&])\s*([^\s)`|;&\"]+)")
_ASSIGNMENT = re.compile(r"""\+?=(?:"[^"]*"|'[^']*'|[^\s;&|()"'])*+(?: +([^\s;&|#)]+))?""")
_CASE_LABEL = re.compile(r"""[\w*|"']{1,200}\)""")
_FUNCTION = re.compile(r"^[ \t]*(?:function )?(\w+) ?\(\)", re.MULTILINE)
_BEFORE_COMMAND = {"if", "then", "elif", "else", "do", "while", "until", "!", "{", "}"}


@cached
def programs(script: str) -> frozenset[str]:
    """Built-in commands are among them, and the script's own functions are not."""
    spend(len(script) + script.count("=") * len(script) // 500)
    return frozenset(_first_words(script)) - {"function", "<", ">", *_FUNCTION.findall(script)}


def _first_words(script: str) -> Iterator[str]:
    at_start, in_test, in_case = True, False, False
    for token in _TOKEN.finditer(script):
        text, start = token[0], token.start()
        if text[0] == '"' and (inner := _SUBSTITUTION.search(text)):
            yield from _FIRST_WORD.findall(text, inner.start())
        if token["end"]:
            at_start = not in_test or script[start - 1 : start + 1] == "$("
        elif text == "]]":
            in_test = False
        elif at_start and not token["skip"] and text not in _BEFORE_COMMAND:
            at_start, in_test, in_case = False, in_test or text == "[[", in_case or text == "case"
            if assignment := _ASSIGNMENT.match(script, token.end()):
                yield from filter(None, assignment.groups())  # a command may follow it
            elif not (in_case and _CASE_LABEL.match(script, start) and script[start - 1] != "("):
                yield text
