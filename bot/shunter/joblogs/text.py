"""From a log's bytes to lines that can be matched, and from those to text that can be shown."""

import re

MAX_LINE = 2000  # characters of a line that rules see
MAX_SHOWN = 400

_TIME = re.compile(r"\n\d{4}-\d\d-\d\dT[\d:.]{8,18}Z ?")
_GH_COLUMNS = re.compile(r"\n[^\t\n]++\t[^\t\n]++\t(?=\d{4}-\d\d-\d\dT)")  # `gh run view --log`
# Some programs' colours arrive with the escape character spelled out as ^[.
_COLOUR = re.compile(r"\x1b\[[0-?]{0,40}+[ -/]?[@-~]")
_TAG = re.compile(r"##\[(?:error|warning|notice|group|command)\]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_TOKEN = re.compile(
    r"""
      (?:gh[a-z]_|github_pat_|glpat-|xox[a-z]-|pypi-Ag)[\w.-]{16,}
    | \b(?:(?:npm|hf)_[A-Za-z0-9]{30,}|[sr]k[-_](?:live_|test_|proj-|ant-)[\w-]{16,})
    | \b(?:sk-[A-Za-z0-9]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,})
    | (?<![\w-])eyJ[\w-]{8,}+\.[\w.-]{8,}
    | (?<=://)[^/\s:@]{1,200}+:[^/\s@]{1,400}+(?=@)
    | (?<![\w+/])(?=[A-Za-z0-9+/]{0,63}[A-Z]{2})(?=[A-Za-z+/]{0,63}\d)[A-Za-z0-9+/]{64,}+=*$
    | (?P<name>(?i:\b(?:bearer|authorization:\ (?:basic|token))\ ))[\w.~+/=-]{12,}
    | (?P<key>(?i:token|secret|password|passwd|(?:api|access|private)[_-]?key|signature|\bsig)
        ["']?\ ?[=:]\ ?["']?)(?=[A-Za-z_.~+/=%-]{0,80}\d)[\w.~+/=%-]{8,}
    """,
    re.VERBOSE,
)


def decode(block: bytes) -> str:
    """Whole lines, less the runner's times, colours and byte order marks. None is lost."""
    text = "\n" + block.decode(errors="ignore").replace("\ufeff", "").replace("\r\n", "\n")
    if _GH_COLUMNS.match(text):
        text = _GH_COLUMNS.sub("\n", text)
    if "Z" in text:
        text = _TIME.sub("\n", text)
    return _COLOUR.sub("", text.replace("^[[", "\x1b["))[1:]


def visible(line: str) -> str:
    """What a terminal would leave of a line that redraws itself."""
    return line.rstrip().rpartition("\r")[2][:MAX_LINE]


def shown(line: str, limit: int = MAX_SHOWN) -> str:
    """A line for people to read: no tag, no control character and nothing shaped like a token."""
    line = _CONTROL.sub(" ", _TAG.sub("", line[:MAX_LINE]).replace("\t", "    ")).rstrip()
    line = _TOKEN.sub(lambda found: f"{found['name'] or found['key'] or ''}***", line)
    return line if len(line) <= limit else line[: limit - 1] + "…"
