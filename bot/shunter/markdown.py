"""Other people's text in GitHub's Markdown: it stays text, on one line, and pings nobody."""

import re
from urllib.parse import quote

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_MENTION = re.compile(r"@(?=\w)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]")
_AUTOLINK = re.compile(r"(?<=://)|(?<=\bwww)(?=\.)|(?<=#)(?=\d)|(?<=\bGH)(?=-\d)", re.IGNORECASE)
_INVISIBLE = "\u200b"


def line(value: str, limit: int = 300) -> str:
    """Plain text on one line, of at most `limit` characters."""
    value = _CONTROLS.sub(" ", value[: limit + 1]).strip()
    return value if len(value) <= limit else value[: limit - 1] + "…"


def text(value: str, limit: int = 500) -> str:
    """Prose with no markup, mention, link or reference left alive in it."""
    value = _MENTION.sub("@" + _INVISIBLE, line(value, limit))
    return _MARKUP.sub(r"\\\g<0>", _AUTOLINK.sub(_INVISIBLE, value))


def code(value: str, limit: int = 300) -> str:
    """An inline code span that its content cannot close."""
    # GitHub pings nobody from code, but other bots read the raw text.
    value = _MENTION.sub("@" + _INVISIBLE, line(value, limit)) or " "
    ticks = "`" * (max(map(len, re.findall("`+", value)), default=0) + 1)
    pad = " " if "`" in value else ""
    return f"{ticks}{pad}{value}{pad}{ticks}"


def block(lines: list[str], limit: int = 240) -> str:
    """A code block that its content cannot close."""
    cut = (each if len(each) <= limit else each[: limit - 1] + "…" for each in lines)
    # Indented, since other bots read the raw text for lines that start with a command.
    body = _MENTION.sub("@" + _INVISIBLE, "\n".join(" " + _CONTROLS.sub(" ", each) for each in cut))
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
    return f"{fence}text\n{body}\n{fence}"


def link(label: str, url: str) -> str:
    """`label` is Markdown already."""
    if not url.startswith(("https://", "http://")):
        return label
    return f"[{label}]({quote(url, safe=':/?&=#%')})"


def table_row(*cells: object) -> str:
    """Cells are Markdown already. A bar would end its cell even inside code."""
    return "| " + " | ".join(re.sub(r"\\?\|", r"\\|", str(cell)) for cell in cells) + " |"


def listing(values: list[str], limit: int = 8) -> str:
    """Code spans with commas between them, and a count of those left out."""
    shown = ", ".join(code(value) for value in values[:limit])
    return f"{shown} and {len(values) - limit} more" if len(values) > limit else shown
