"""How a place in a shell script is quoted, so that a variable can stand there."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from shunter.workflows.expressions import parse_template

_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*(['\"\\]?)([\w-]+)['\"]?")
# Commands that take text as code. Arithmetic does too, since `a[$(cmd)]` is a number.
_INTERPRETS = re.compile(
    r"\b(?:eval|ssh|su|trap|let|awk|sed|jq|yq)\b"
    r"|(?:sh|python[\d.]*|node|perl|ruby|powershell)\s+(?:-\S+\s+){0,9}-\w*[ceC]"
)
_AS_DATA = re.compile(r"(?:--arg\s+\w+|<<<)\s*[\"']?$")
_INTERPRETED_LINE = re.compile(r"\|\s*(?:sudo\s+)?\w*sh\b|\(\(|\s-(?:eq|ne|lt|le|gt|ge)\s")

# Where a shell or another interpreter surely runs the text, and an argument does not just hold it.
_RUNS_WORD = re.compile(
    r"(?:^|\s)(?:eval|ssh)\s"
    r"|(?<![\w.-])(?:(?:ba|da|z|pw)?sh|su|python[\d.]*|node|perl|ruby)\s+(?:[^\s'\"]+\s+){0,9}"
    r"-(?:[a-z]*[ce]|Command)\s+(?:\"(?:[^\"\\]|\\.)*)?\Z",
    re.DOTALL,
)
_RUNS_OUTPUT = re.compile(
    r"\|\s*(?:sudo\s+)?(?:ba|da|z)?sh\b|>\s*\S*(?:\.(?:sh|bash|bashrc|py|js|ps1)|BASH_ENV)\b(?!\.)"
)
_RUNS_INPUT = re.compile(r"(?<![\w.-])(?:(?:ba|da|z|pw|s)?sh|python[\d.]*|node|perl|ruby)\s")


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


@dataclass(frozen=True, slots=True)
class _Place:
    """`commands` are those that it is inside, up to it. `line` is its own, or opens `here`."""

    line: str
    commands: tuple[str, ...] = ()
    closer: str = ""
    here: re.Match[str] | None = None
    is_comment: bool = False
    is_escaped: bool = False


def quoting_at(script: str, position: int) -> Quoting:
    """`script` should have its expressions blanked out, since their quotes are not the shell's."""
    place = _place_of(script, position)
    line, commands = place.line, place.commands
    if place.is_comment:
        return Quoting.DOUBLE
    if place.here:
        is_text = not place.here[1] and re.search(r"\bcat\b", line) and "|" not in line
        return Quoting.DOUBLE if is_text else Quoting.CODE
    is_code = any(map(_INTERPRETS.search, commands)) and not _AS_DATA.search(commands[-1])
    if is_code or place.is_escaped or _INTERPRETED_LINE.search(line):
        return Quoting.CODE
    return {"'": Quoting.SINGLE, '"': Quoting.DOUBLE}.get(place.closer, Quoting.NONE)


def is_run_as_code(script: str, position: int) -> bool:
    """Whether the shell fills in the variable at `position`, and has the result run."""
    place = _place_of(script, position)
    if place.is_comment or place.is_escaped or place.closer == "'":
        return False
    if place.here:
        is_run = _RUNS_INPUT.search(place.line) or _RUNS_OUTPUT.search(place.line)
        return bool(is_run) and not place.here[1]
    return any(map(_RUNS_WORD.search, place.commands)) or bool(_RUNS_OUTPUT.search(place.line))


def blanked(script: str) -> str:
    """With `_` for each character of an expression."""
    for each in parse_template(script).expressions:
        start, end = each.start - len("${{"), each.end + len("}}")
        script = script[:start] + "_" * (end - start) + script[end:]
    return script


def _place_of(script: str, position: int) -> _Place:
    line = script[script.rfind("\n", 0, position) + 1 : _line_end(script, position)]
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
                return _Place(line, is_comment=True)
        elif script.startswith("<<<", at):
            step = 3
        elif found := _HERE_DOCUMENT.match(script, at):
            here, step = found, len(found[0])
        elif char == "\n" and here:
            end = re.compile(rf"^[ \t]*{re.escape(here[2])}$|\Z", re.MULTILINE).search(script, at)
            assert end is not None
            if end.end() > position:
                opener = script[script.rfind("\n", 0, here.start()) + 1 : at]
                return _Place(opener, here=here)
            here, step = None, end.end() - at
        elif char in "\n;|&":
            level.command = at + 1
        at += step
    commands = tuple(script[level.command : position] for level in levels)
    return _Place(line, commands, levels[-1].closer, is_escaped=at > position)


def _line_end(script: str, at: int) -> int:
    end = script.find("\n", at)
    return len(script) if end < 0 else end
