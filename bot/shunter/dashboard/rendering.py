"""From a view to HTML. Everything is escaped, and only web addresses become links."""

from datetime import UTC, datetime
from functools import cache
from hashlib import blake2b
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from shunter.dashboard.charts import percent
from shunter.dashboard.fleets import fleet_name
from shunter.durations import DAY, HOUR, MINUTE, duration
from shunter.fleet.cost import cost_line, money
from shunter.markdown import line
from shunter.results.verdict import State

ASSETS = {"style.css": "text/css", "icon.svg": "image/svg+xml", "refresh.js": "text/javascript"}

_STATE_WORDS = {state: state.name.lower().replace("_", " ") for state in State} | {
    State.PENDING: "running"
}


class _CheckMarkdown(MarkdownIt):
    """The little Markdown that checks are written in: no HTML, no images."""

    def __init__(self) -> None:
        super().__init__("zero")
        self.enable(["backticks", "emphasis", "escape", "heading", "link", "list"])

    def validateLink(self, url: str) -> bool:
        return _is_web_address(url)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def asset(name: str) -> bytes:
    return (files("shunter.dashboard") / "static" / name).read_bytes()


@cache
def _environment() -> Environment:
    markdown = _CheckMarkdown()
    environment = Environment(
        loader=PackageLoader("shunter.dashboard"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "State": State,
        "state_words": _STATE_WORDS,
        "versioned": _versioned,
    }
    environment.filters |= {
        "cost_line": cost_line,
        "duration": duration,
        "fleet_name": fleet_name,
        "line": line,
        "markdown": lambda text: Markup(markdown.render(text)),
        "markdown_line": lambda text: Markup(markdown.renderInline(text)),
        "money": money,
        "percent": percent,
        "roughly": _roughly,
        "slug": lambda text: quote(text, safe=""),
        "thousands": "{:,}".format,
        "utc": lambda at, shape: datetime.fromtimestamp(at, UTC).strftime(shape),
    }
    environment.tests["web_address"] = _is_web_address
    return environment


@cache
def _versioned(name: str) -> str:
    return f"{name}?v={blake2b(asset(name), digest_size=4).hexdigest()}"


def _is_web_address(url: str) -> bool:
    return url.startswith(("https://", "http://"))


def _roughly(seconds: float) -> str:
    for unit, size, least in (("d", DAY, 2), ("h", HOUR, 2), ("min", MINUTE, 1)):
        if seconds >= least * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
