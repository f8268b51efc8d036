"""What stays the same between two runs of one failure."""

import re
from collections.abc import Iterable
from hashlib import sha256

from shunter.joblogs.text import shown

_WORKSPACE = re.compile(
    r"(?<![\w./-])(?:[A-Za-z]:)?(?:/[\w.@-]++){0,8}?"
    r"/(?:(?:work|_work|__w|a)/([\w.-]++)/\1|workspace|checkout)/"
)
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^(?:#\d+ [\d.]+ |\[rank\d+\]: ?|\[gw\d+\] |\d+\) |\d+: |not ok \d+ )", ""),
        (r"(?<![\w.])(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm)/[^\s'\":,)]*+", "TMP"),
        (r"(?<![^\s'\"(=])[^\s'\"(=]{0,120}/(?:Temp|_temp)/[^\s'\":,)]*+", "TMP"),
        (r"(?<![\w./:-])(?:[A-Za-z]:)?(?:/[\w.@+~-]++)+?(?=(?:/[\w.@+~-]++){2}(?!/))/", ""),
        (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T ]|\b)|(?<![\d:])\d\d?:\d\d:\d\d(?:[.,]\d+)?Z?", ""),
        (r"(?<![\w.])(?:\d++(?:\.\d++)? ?(?:seconds?|secs?|[nµum]?s|minutes?|min|m|h))++\b", "T"),
        (r"(?<![\w.])\d++(?:\.\d++)? ?(?:[KMGT]i?B|kB|bytes)\b", "SIZE"),
        (r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b0x[\da-fA-F]{6,}", "ID"),
        (r"(?<![A-Za-z\d.])(?:(?=[a-f]*+\d)(?=\d*+[a-f])[\da-f]{7,}+|\d{9,}+)(?![A-Za-z\d])", "ID"),
        (r"\btmp[a-z\d_]{6,8}\b|\b(?:ip-)?\d{1,3}(?:[.-]\d{1,3}){3}\b(?::\d+)?", "ID"),
        (
            r"(?i)\b(pid|port|process|thread|worker|gw|shard|attempt|rank|line"
            r"|localhost)[ =:#_-]{0,2}\d+(?:(?:/| of )\d+)?",
            r"\1",
        ),
        (r"(?i)\brunner([ :=-]+['\"]?)[\w.-]*\d[\w.-]*", r"runner\1"),
        (
            r"==\d+==|(?<=' )\(\d+\)|(?<![\w/])\d++/\d++(?![\w/])|\[ *\d+%\]|\d++(?= +(?:Killed"
            r"|Segm|Abort))",
            "",
        ),
        (r"(?<=\.)([A-Za-z]\w{0,5})(?::\[?\d+(?:[:,]\d+)*\]?|\(\d+(?:,\d+)*\))|^\d+:\d+ ", r"\1"),
        (r"\+0x[\da-f]+|\bcc\w{6}\.o\b", ""),
        (r"\s+", " "),
    )
]


def in_workspace(path: str) -> str:
    """The text with forward slashes, and with paths in the checkout relative to it."""
    return _WORKSPACE.sub("", path.replace("\\\\", "/").replace("\\", "/"))


def stable(line: str) -> str:
    """A line less its times, temporary paths, addresses, shards and line numbers."""
    line = in_workspace(shown(line, 1000).strip())
    for pattern, replacement in _VARYING:
        line = pattern.sub(replacement, line)
    return line.strip()


def digest(parts: Iterable[str]) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()[:16]
