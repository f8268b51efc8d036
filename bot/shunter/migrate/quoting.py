"""How a place in a shell script is quoted, so that a variable can stand there."""

import re
from dataclasses import dataclass
from enum import Enum, auto

_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*(['\"\\]?)([\w-]+)['\"]?")
# Commands that take text as code. Arithmetic does too, since `a[$(cmd)]` is a number.
_INTERPRETS = re.compile(
    r"\b(?:eval|ssh|su|trap|let|awk|sed|jq|yq)\b"
    r"|(?:sh|python[\d.]*|node|perl|ruby|powershell)\s+(?:-\S+\s+){0,9}-\w*[ceC]"
)
_AS_DATA = re.compile(r"(?:--arg\s+\w+|<<<)\s*[\"']?$")
_INTERPRETED_LINE = re.compile(r"\|\s*(?:sudo\s+)?\w*sh\b|\(\(|\s-(?:eq|ne|lt|le|gt|ge)\s")


class Quoting(Enum):
    NONE = auto()
    DOUBLE = auto()  # also a comment, or a here-document that `cat` gets with variables filled in
    SINGLE = auto()
    CODE = auto()  # something reads the text as a program, or it is too hard to tell


@dataclass(slots=True)
class _Level:
    """What closes it, and where the command that is being read began."""

    closer: str
    command: int


def quoting_at(script: str, position: int) -> Quoting:
    """`script` should have its expressions blanked out, since their quotes are not the shell's."""
    levels = [_Level("", 0)]
    here: re.Match[str] | None = None
    at = 0
    while at < position:
        char, level = script[at], levels[-1]
        step = 1
        if char == level.closer:
            levels.pop()
        elif level.closer == "'":
            pass
        elif char == "\\":
            step = 2
        elif script.startswith("$(", at) or char == "`":
            step = 2 if char == "$" else 1
            levels.append(_Level(")" if char == "$" else char, at + step))
        elif level.closer == '"':
            pass
        elif char in "'\"":
            levels.append(_Level(char, level.command))
        elif char == "(":
            levels.append(_Level(")", at + 1))
        elif char == "#" and script[at - 1 : at] in ("", " ", "\t", "\n"):
            step = _line_end(script, at) - at
            if at + step > position:
                return Quoting.DOUBLE
        elif script.startswith("<<<", at):
            step = 3
        elif found := _HERE_DOCUMENT.match(script, at):
            here, step = found, len(found[0])
        elif char == "\n" and here:
            end = re.compile(rf"^[ \t]*{re.escape(here[2])}$|\Z", re.MULTILINE).search(script, at)
            assert end is not None
            if end.end() > position:
                opener = script[script.rfind("\n", 0, here.start()) + 1 : at]
                is_text = not here[1] and re.search(r"\bcat\b", opener) and "|" not in opener
                return Quoting.DOUBLE if is_text else Quoting.CODE
            here, step = None, end.end() - at
        elif char in "\n;|&":
            level.command = at + 1
        at += step
    line = script[script.rfind("\n", 0, position) + 1 : _line_end(script, position)]
    commands = [script[level.command : position] for level in levels]
    is_code = any(map(_INTERPRETS.search, commands)) and not _AS_DATA.search(commands[-1])
    if is_code or at > position or _INTERPRETED_LINE.search(line):
        return Quoting.CODE
    return {"'": Quoting.SINGLE, '"': Quoting.DOUBLE}.get(levels[-1].closer, Quoting.NONE)


def _line_end(script: str, at: int) -> int:
    end = script.find("\n", at)
    return len(script) if end < 0 else end
