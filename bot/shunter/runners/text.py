"""The rollout comment: YAML settings, a `---` line and user lines, amid any Markdown."""

import re
from itertools import pairwise

from shunter.problems import InputError, Problem, work_limit
from shunter.runners.reader import RolloutReader
from shunter.runners.rollout import Rollout
from shunter.yamldoc import YamlMap, decode_text, load_yaml

MAX_SIZE = 262_144  # the longest comment that GitHub has been seen to accept
_MAX_STEPS = 2_000_000
_MAX_LINES = 20_000
_MAX_REPAIRED_EXPERIMENTS = 100

_SETTINGS_START = re.compile(r"""[\s`]*(?:\{\s*)?["']?(experiments)["']?\s*:""", re.IGNORECASE)
_USER_LINE = re.compile(r"([\s*+•`-]*(?:(?:[0-9]+[.)]|\[[ xX]\])[\s*`]+)?)@(.*)")
# With no space after the comma, since prose has one.
_USER_WITHOUT_AT = re.compile(r"[\s*+•-]*+[\w-]++(?:,[\w:.%-]++)++,?\s*")
_END_OF_SETTINGS = re.compile(r"\s*(?:---|```|~~~)")
_CONTINUATION = re.compile(r"\s*(?:[}\]]|- )")  # YAML lets these stand at their key's indent
_YAML_LINE = re.compile(r"\s*(?:$|#|[\w-]+:(?:\s|$))")
_KEY = re.compile(r"\s*[\w-]+:")
_STRAY_SETTING = re.compile(r"\s*(?:experiments|rollout_perc\w*):")


def parse_rollout(text: str | bytes) -> Rollout:
    """Never raises. Mistakes are in the result's `warnings` and `readable`."""
    return read_rollout(text, "rollout")[0]


def read_rollout(source: str | bytes, file: str) -> tuple[Rollout, list[Problem]]:
    """The rollout, with all of its warnings as problems."""
    reader = RolloutReader(file)
    try:
        with work_limit(_MAX_STEPS, file):
            readable = _read(_lines(source, file), reader)
    except InputError as error:
        _warn_of(error, reader)
        readable = False
    return reader.finish(readable), reader.problems


def _lines(source: str | bytes, file: str) -> list[str]:
    if len(source) > MAX_SIZE:
        raise InputError(Problem(file, None, "The rollout is larger than 256 KiB.", "Shorten it."))
    text = decode_text(source, file) if isinstance(source, bytes) else source.removeprefix("\ufeff")
    lines = re.split(r"\r\n|\r|\n", text.encode(errors="replace").decode())
    if len(lines) > _MAX_LINES:
        cause = f"The rollout has more than {_MAX_LINES:,} lines."
        raise InputError(Problem(file, None, cause, "Shorten it."))
    return lines


def _read(lines: list[str], reader: RolloutReader) -> bool:
    settings = _find_settings(lines)
    _read_users(lines, settings, reader)
    if settings:
        _check_layout(lines, settings, reader)
        return _read_settings(lines, settings, reader)
    hidden = _in_html_comments(lines)
    for number, line in enumerate(lines, 1):
        is_user = _USER_LINE.match(line) or _USER_WITHOUT_AT.fullmatch(line)
        is_comment = line.startswith(("#", "<!--")) or number - 1 in hidden
        if line.strip(" \t`-") and not is_user and not is_comment:
            remedy = "Start the settings with it. To have none, write `experiments: {}`."
            reader.warn(number, "The text has no `experiments:` line.", remedy)
            return False
    return True


def _find_settings(lines: list[str]) -> range:
    """The indexes of the `experiments:` line and of those that belong to it."""
    start = next((index for index, line in enumerate(lines) if _SETTINGS_START.match(line)), None)
    if start is None:
        return range(0)
    indent = _indent(lines[start])
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if _END_OF_SETTINGS.match(line) or _USER_LINE.match(line):
            return range(start, index)
        if _has_content(line) and _indent(line) <= indent and not _CONTINUATION.match(line):
            return range(start, index)
    return range(start, len(lines))


def _read_users(lines: list[str], settings: range, reader: RolloutReader) -> None:
    separators = 0
    hidden = _in_html_comments(lines)
    for index, line in enumerate(lines):
        user = _USER_LINE.match(line)
        if user and index in hidden:
            cause = "This user line is ignored, as it is inside an HTML comment."
            remedy = "Remove it, or put `#` before it: PyTorch's script would still read it."
            reader.warn(index + 1, cause, remedy)
        elif user:
            bullet, rest = user.groups()
            if bullet.strip(" \t-"):
                cause = "PyTorch's script would skip this user line for what is before the login."
                reader.warn(index + 1, cause, "Use `-` as the bullet, or none.")
            if settings and separators > 1:
                cause = "PyTorch's script would skip this user line, as it follows a second `---`."
                reader.warn(index + 1, cause, "Keep one `---`, between settings and users.")
            reader.read_user(rest, index + 1)
        elif index in settings or index in hidden:
            pass
        elif settings and _STRAY_SETTING.match(line):
            cause = f"This line is ignored, as the settings end on line {settings.stop}."
            reader.warn(index + 1, cause, "Indent every experiment under one `experiments:`.")
        elif _USER_WITHOUT_AT.fullmatch(line):
            cause = "This line is ignored, as it has no at sign before the login."
            reader.warn(index + 1, cause, "Add one, if it is meant as a user line.")
        separators += line.count("---")


def _in_html_comments(lines: list[str]) -> set[int]:
    """The indexes of the lines that start inside a comment. One never closed hides nothing."""
    hidden: set[int] = set()
    opened = None
    for index, line in enumerate(lines):
        if opened is not None and "-->" in line:
            hidden.update(range(opened + 1, index + 1))
            opened = None
        if opened is None and line.rfind("<!--") > line.rfind("-->"):
            opened = index
    return hidden


def _check_layout(lines: list[str], settings: range, reader: RolloutReader) -> None:
    """Warn of what we read well and PyTorch's script does not, as both may share the text."""
    above = [
        (number, line) for number, line in enumerate(lines[: settings.start], 1) if line.strip()
    ]
    if above and not above[0][1].strip().strip("`"):
        del above[0]
    for number, line in above:
        if not _YAML_LINE.match(line):
            cause = "PyTorch's script would not find the settings below this line."
            reader.warn(number, cause, "Put only `#` comments or a bare fence above them.")
            break
    if not any("---" in line for line in lines[settings.stop :]):
        cause = "PyTorch's script would not find these settings, as no `---` line follows them."
        reader.warn(settings.start + 1, cause, "Add one.")


def _read_settings(lines: list[str], settings: range, reader: RolloutReader) -> bool:
    block = {index + 1: _tidy(lines[index], index + 1, reader) for index in settings}
    first = settings.start + 1
    if "experiments" not in block[first]:
        reader.warn(first, "The key is read as `experiments`.", "Write it in lower case.")
    try:
        node = _load(block, reader.file)
    except InputError:
        parts = _split_experiments(block)
        if not 0 < len(parts) <= _MAX_REPAIRED_EXPERIMENTS:
            raise
        for part in parts:
            try:
                own = {first: block[first]} | _without_repeats(part, reader)
                reader.read_experiments(_load(own, reader.file), first)
            except InputError as error:
                _warn_of(error, reader, f" The experiment on line {min(part)} is ignored.")
        return bool(reader.experiments)
    return reader.read_experiments(node, first) and bool(reader.experiments or not node)


def _tidy(line: str, number: int, reader: RolloutReader) -> str:
    line = line.strip("`")
    body = line.lstrip()
    if body and line[: len(line) - len(body)].strip(" "):
        reader.warn(number, "The line is indented with tabs or special spaces.", "Use plain ones.")
    return " " * _indent(line) + body.replace("\xa0", " ")


def _load(block: dict[int, str], file: str) -> object:
    """The value of the one key in these lines. Blank lines keep their numbers right."""
    text = "\n".join(block.get(number, "") for number in range(1, max(block) + 1))
    document = load_yaml(text, file)
    if not isinstance(document, YamlMap):
        cause = "The settings are not a YAML mapping."
        raise InputError(Problem(file, min(block), cause, "Put a space after each colon."))
    return next(iter(document.values()))


def _split_experiments(block: dict[int, str]) -> list[dict[int, str]]:
    """The lines of each experiment, so that a syntax error in one spares the others."""
    head, *numbers = [number for number, line in block.items() if _has_content(line)]
    if not numbers or not block[head].partition("#")[0].rstrip().endswith(":"):
        return []
    indent = _indent(block[numbers[0]])
    starts = [place for place, number in enumerate(numbers) if _indent(block[number]) <= indent]
    spans = pairwise([*starts, len(numbers)])
    return [{number: block[number] for number in numbers[start:stop]} for start, stop in spans]


def _without_repeats(part: dict[int, str], reader: RolloutReader) -> dict[int, str]:
    """Of a setting given twice the last counts, as in PyTorch's script."""
    kept = dict(part)
    seen: dict[str, int] = {}
    for number, line in part.items():
        if key := _KEY.match(line):
            if key[0] in seen:
                reader.warn(number, f"This setting replaces line {seen[key[0]]}.", "Keep one.")
                del kept[seen[key[0]]]
            seen[key[0]] = number
    return kept


def _warn_of(error: InputError, reader: RolloutReader, consequence: str = "") -> None:
    for problem in error.problems:
        reader.warn(problem.line, problem.cause + consequence, problem.remedy)


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))
