"""Edits that make a step's script take what it needs of the event from `env`.

GitHub ignores `env` for a variable named `GITHUB_*`, so the script has to read another name:
https://docs.github.com/en/actions/reference/variables-reference
"""

import re
from collections.abc import Iterable, Mapping

from shunter.migrate.flow import reads
from shunter.migrate.quoting import Quoting, blanked, quoting_at
from shunter.migrate.refs import looks_into_ref
from shunter.migrate.scenarios import SENT_PULL_REQUEST
from shunter.migrate.sources import FETCHES, WHOLE_PULL_REQUEST, PlacedStep, Source
from shunter.migrate.text import Path, Splice
from shunter.migrate.untrusted import Injection

_GITHUB_SCRIPT = "actions/github-script"
_SCRIPT_INPUTS = {_GITHUB_SCRIPT: "script", "nick-fields/retry": "command"}
_VARIABLES = {
    "GITHUB_BASE_REF": "SHUNTER_BASE_REF",
    "GITHUB_HEAD_REF": "SHUNTER_HEAD_REF",
    "GITHUB_EVENT_NAME": "SHUNTER_EVENT_NAME",
}
# A name that ends in `_REF` would be taken for something to check out, and keep Shunter's branch.
_REF_VARIABLES = {"GITHUB_REF": "SHUNTER_REF_PATH", "GITHUB_REF_NAME": "SHUNTER_REF_NAME"}
_NAMES = {
    "github.head_ref": "SHUNTER_HEAD_REF",
    "github.event.pull_request.head.ref": "SHUNTER_PR_BRANCH",
    "github.event.pull_request.title": "SHUNTER_PR_TITLE",
    "github.event.pull_request.body": "SHUNTER_PR_BODY",
}
_BEFORE_A_READ = re.compile(r"""(?:\$\{?(?:env:)?|%|process\.env\.|env\w*(?:\.get)?[(\[]['"])$""")
_HANDS_REF_ON = re.compile(r"""\w=["']?\$\{?GITHUB_REF(?:_NAME)?\}?["']?(?:\s|$)""")
_LOSES_ENV = re.compile(r"\b(?:docker|podman|ssh|sudo)\b")
_SURELY_BASH = re.compile(r"\$\{?GITHUB_|\b(?:fi|done|esac)$|^\s*(?:export )?\w+=", re.MULTILINE)
_PAYLOAD_READ = re.compile(r"\bcontext\.(?:(issue|payload)\.number|payload\.pull_request)\b")
_PROPERTIES = r"((?:\??\.\w+)*)"
_ALIAS = re.compile(r"\b(?:const|let|var)\s+(\w+)\s*=\s*$")


class ScriptEdit:
    """The changes to one step. What cannot be changed safely stays, and is reported later."""

    def __init__(self, source: Source, step: PlacedStep) -> None:
        self._source, self._step = source, step
        key = _SCRIPT_INPUTS.get(step.action)
        self.path: Path = (*step.path, "with", key) if key else (*step.path, "run")
        script = source.at(self.path)
        self._script = script if isinstance(script, str) else ""
        self.splices: list[Splice] = []
        self.env: dict[str, str] = {}

    def read_variables(self) -> None:
        if "GITHUB_" not in self._script:
            return
        names = dict(_VARIABLES)
        script = blanked(self._script)
        # A ref that is fetched, here or later, has to stay the branch with the approved commit.
        if looks_into_ref(script) and not FETCHES.search(script):
            names |= {} if _HANDS_REF_ON.search(script) else _REF_VARIABLES
        for old, new in names.items():
            places = [found.span() for found in re.finditer(rf"\b{old}\b", script)]
            if places and all(self._is_read(script, start) for start, _ in places):
                self.splices += (Splice(start, end, new) for start, end in places)
                self.env[new] = "${{ github." + old.removeprefix("GITHUB_").lower() + " }}"

    def read_context(self) -> None:
        """The `context` of actions/github-script."""
        if self._step.action != _GITHUB_SCRIPT:
            return
        script = blanked(self._script)
        for found in re.finditer(r"\bcontext\.eventName\b", script):
            self.splices.append(Splice(*found.span(), "process.env.SHUNTER_EVENT_NAME"))
            self.env["SHUNTER_EVENT_NAME"] = "${{ github.event_name }}"
        sent = f"JSON.parse(process.env.{WHOLE_PULL_REQUEST} || 'null')"
        for found in _PAYLOAD_READ.finditer(script):
            line = script[script.rfind("\n", 0, found.start()) + 1 : found.start()]
            # A line that starts with a parenthesis would go on from the one above.
            if not line.strip() or script.startswith(f" || {sent}", found.end()):
                continue
            if found[1] or _reads_what_is_sent(script, found, line):
                instead = f"{sent}?.number" if found[1] else sent
                self.splices.append(Splice(*found.span(), f"({found[0]} || {instead})"))
                self.env[WHOLE_PULL_REQUEST] = "${{ github.event.inputs.pull-request }}"

    def take_out(self, injections: Iterable[Injection]) -> None:
        for each in injections:
            if each.site.path != self.path:
                continue
            name = self._variable_for(each)
            if name and (splice := self._reading(each, name)):
                self.splices.append(splice)
                if each.written != f"env.{name}":
                    self.env[name] = "${{ " + each.written + " }}"

    def _variable_for(self, injection: Injection) -> str | None:
        written = injection.written
        own = self._step.node.get("env") or {}
        if written.removeprefix("env.") in own and re.fullmatch(r"env\.\w+", written):
            return written.removeprefix("env.")
        # A step's `env` cannot read its own entries.
        if {("env", name.lower()) for name in own} & set(reads(injection.expression.tree)):
            return None
        names = [_NAMES.get(written, "SHUNTER_TEXT"), *(f"SHUNTER_TEXT_{n}" for n in range(2, 99))]
        value = "${{ " + written + " }}"
        free = (name for name in names if name not in own and self.env.get(name, value) == value)
        return next(free, None)

    def _reading(self, injection: Injection, name: str) -> Splice | None:
        script = blanked(self._script)
        start, end = injection.expression.start - len("${{"), injection.expression.end + len("}}")
        if "body" in injection.texts and re.search(r"GITHUB_(?:ENV|OUTPUT|PATH)", script):
            return None  # its further lines would set further variables
        before = script[start - 1 : start]
        is_whole_string = before in ("'", '"', "`") and script[end : end + 1] == before
        match self._language():
            case "bash":
                quoting = quoting_at(script, start)
                if quoting is Quoting.CODE or (quoting is Quoting.NONE and injection.words):
                    return None
                if quoting is Quoting.NONE:  # an empty value made no word before either
                    text = f'"${{{name}}}"' if before == "=" else f'${{{name}:+"${name}"}}'
                elif quoting is Quoting.SINGLE and is_whole_string:
                    return Splice(start - 1, end + 1, f'"${{{name}}}"')
                else:
                    text = f"'\"${{{name}}}\"'" if quoting is Quoting.SINGLE else f"${{{name}}}"
                return Splice(start, end, text)
            case "javascript" if script.count("`", 0, start) % 2:
                return Splice(start, end, f"${{process.env.{name}}}")
            case "javascript" if is_whole_string:
                return Splice(start - 1, end + 1, f"process.env.{name}")
            case "javascript" if re.fullmatch(r"tojson\([^()]*\)", injection.written.lower()):
                return Splice(start, end, f"JSON.parse(process.env.{name})")
            case "powershell" if is_whole_string and re.search(r"[=(]\s*$", script[: start - 1]):
                return Splice(start - 1, end + 1, f'"${{env:{name}}}"')
        return None

    def _is_read(self, script: str, start: int) -> bool:
        """Whether this mention of a variable reads it, in a process that has the step's `env`."""
        line = script[script.rfind("\n", 0, start) + 1 : start]
        if not _BEFORE_A_READ.search(line[-30:]):
            return line.lstrip().startswith("#")
        if self._language() != "bash" or not _LOSES_ENV.search(script):
            return True
        return quoting_at(script, script.rfind("$", 0, start)) in (Quoting.NONE, Quoting.DOUBLE)

    def _language(self) -> str | None:
        if self._step.action == _GITHUB_SCRIPT:
            return "javascript"
        source, job = self._source, self._step.path[:2]
        places: list[Path] = [(*self.path[:-1], "shell")]
        if self.path[-1] == "run":
            places += (*job, "defaults", "run", "shell"), ("defaults", "run", "shell")
        if shell := next(filter(None, map(source.at, places)), None):
            program = str(shell).split()[0].rpartition("/")[2]
            return {"sh": "bash", "pwsh": "powershell"}.get(program, program)
        # Windows has PowerShell by default, and every other runner has bash.
        runner = f"{source.at((*job, 'runs-on'))} {source.at((*job, 'strategy'))}".lower()
        may_be_windows = re.search(r"\bwin|\b(?:inputs|needs|vars)\.(?!\S*label-type)", runner)
        return "bash" if not may_be_windows or _SURELY_BASH.search(self._script) else None


def _reads_what_is_sent(script: str, read: re.Match[str], line: str) -> bool:
    """Whether a script reads only properties of the pull request that a dispatch has."""
    rest = script[read.end() :]
    if alias := _ALIAS.search(line[-100:]):
        uses = re.finditer(rf"(?<![\w.]){alias[1]}\b{_PROPERTIES}", rest)
        if not rest.startswith((".", "?.")):
            return all(_is_sent(use[1], rest[: use.start()], rest[use.end() :]) for use in uses)
    properties = re.match(_PROPERTIES, rest)
    assert properties is not None
    return _is_sent(properties[1], line, rest[properties.end() :])


def _is_sent(properties: str, before: str, after: str) -> bool:
    if not properties:  # only a test of whether there is a pull request
        is_tested = after.lstrip().startswith(("&&", "? "))
        return is_tested or before.rstrip().endswith(("!", "if (", "if("))
    value: object = SENT_PULL_REQUEST
    for key in re.findall(r"\w+", properties):
        if not isinstance(value, Mapping):
            return True  # a method of a string or a list
        if key not in value:
            return False
        value = value[key]
    return not isinstance(value, Mapping)
