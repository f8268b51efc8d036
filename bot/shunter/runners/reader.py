"""Reading experiments and user lines, for the rollout comment and the config alike.

A mistake never raises. It costs the experiment or entry that holds it, and leaves a warning.
"""

import re
from collections.abc import Iterable

from shunter.budget import spend
from shunter.problems import Problem, nearest
from shunter.runners.rollout import EXPERIMENT_NAME, Experiment, Preference, Rollout
from shunter.yamldoc import YamlMap

SETTINGS = ("rollout_perc", "all_branches", "default", "workflows")
_MAX_WARNINGS = 20  # they are shown on every check
_MAX_STALE_NAMES = 50

_SPELLINGS = {"rollout_percent": "rollout_perc", "rollout_percentage": "rollout_perc"}
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_PERCENT = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)) ?%?")

_LOGIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}(?:\[bot\])?")
_TRAILING_COMMENT = re.compile(r"#|<!--|//|\(")
_EMPHASIS = str.maketrans("", "", "`*")


class _BadSetting(ValueError):
    """The message says what the value should have been."""


class RolloutReader:
    """Collects the parts of a rollout, and the problems met on the way."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self.experiments: dict[str, Experiment] = {}
        self._declared: set[str] = set()
        self._preferences: list[Preference] = []
        self._logins: dict[str, int] = {}

    def warn(self, line: int | None, cause: str, remedy: str = "") -> None:
        spend(10)
        self.problems.append(Problem(self.file, line, cause, remedy, "warning"))

    def read_experiments(self, node: object, line: int) -> bool:
        """Read the value of `experiments`. Returns False if it is of the wrong kind."""
        if node is None:
            return True
        if not isinstance(node, YamlMap):
            remedy = "Write each as `NAME:`, with `rollout_perc: N` indented under it."
            self.warn(line, "`experiments` must map names to their settings.", remedy)
            return False
        for name, settings in node.items():
            self._read_experiment(name, settings, node.line_of(name))
        return True

    def read_user(self, text: str, line: int) -> None:
        """Read `login,exp,-exp,exp:N`, which is a user line from just after its `@`."""
        spend(10 + len(text) // 4 + 6 * text.count(","))
        plain = _TRAILING_COMMENT.split(text, maxsplit=1)[0].translate(_EMPHASIS)
        login, *entries = (part.strip() for part in plain.split(","))
        if not _LOGIN.fullmatch(login):
            cause = f"{_quote(login)} is not a login, so the line is ignored."
            self.warn(line, cause, "Put a comma between the login and each experiment.")
            return
        if not any(entries):
            cause = f"{_quote(login)} has no experiment, so the line has no effect."
            self.warn(line, cause, "Add one after a comma, or remove the line.")
            return
        if plain != text or plain.rstrip().split(",")[0] != login or "\t" in plain.strip():
            tidy = _quote(",".join([login, *filter(None, entries)]))
            self.warn(line, f"The line is read as {tidy}.", "Leave out everything else.")
        earlier = self._logins.setdefault(login.casefold(), line)
        if earlier != line:
            cause = f"{login} is also on line {earlier}, and both lines count."
            self.warn(line, cause, "Join them.")
        for entry in filter(None, entries):
            self._read_entry(login, entry, line)

    def finish(self, readable: bool = True) -> Rollout:
        if readable:
            self._warn_of_undeclared()
        self.problems.sort(key=lambda problem: problem.line or 0)
        warnings = [_as_warning(problem) for problem in self.problems[:_MAX_WARNINGS]]
        if len(self.problems) > _MAX_WARNINGS:
            warnings.append(f"The rollout has {len(self.problems) - _MAX_WARNINGS} more warnings.")
        experiments = tuple(self.experiments.values())
        return Rollout(experiments, _first_entries(self._preferences), tuple(warnings), readable)

    def _read_experiment(self, name: str, node: object, line: int) -> None:
        if not EXPERIMENT_NAME.fullmatch(name):
            remedy = "Use letters, digits, `_` and `-`, and start and end with a letter or digit."
            self.warn(line, f"{_quote(name)} is not a valid name, so it is ignored.", remedy)
            return
        if name in self._declared:
            self.warn(line, f"{_quote(name)} is declared again, and this one counts.", "Keep one.")
        self._declared.add(name)
        if name.isdigit():
            self.warn(line, f"{_quote(name)} looks like a number.", "Put a letter in the name.")
        if node is None:
            self.warn(line, f"{_quote(name)} has no settings.", "Add `rollout_perc: 0` under it.")
            node = YamlMap(line)
        if not isinstance(node, YamlMap):
            cause = f"{_quote(name)} is ignored, as its settings are not a mapping."
            self.warn(line, cause, "Write `rollout_perc: N`, indented under it.")
        elif experiment := self._experiment(name, node):
            self.experiments[name] = experiment

    def _experiment(self, name: str, node: YamlMap) -> Experiment | None:
        percent = 0.0
        switches: dict[str, bool] = {}
        workflows: tuple[str, ...] = ()
        for key, value in node.items():
            line = node.line_of(key)
            setting = self._setting(key, line)
            if setting is None or value is None:
                continue
            try:
                if setting == "rollout_perc":
                    percent = self._rollout_percent(value, line)
                elif setting == "workflows":
                    workflows = _workflows(value)
                else:
                    switches[setting] = _switch(value)
            except _BadSetting as wanted:
                cause = f"{_quote(name)} is ignored, as its `{setting}` cannot be read."
                self.warn(line, cause, f"Write {wanted}.")
                return None
        all_branches, default = switches.get("all_branches", False), switches.get("default", True)
        return Experiment(name, percent, all_branches, default, workflows)

    def _setting(self, key: str, line: int) -> str | None:
        setting = re.sub("[- ]", "_", key.lower())
        setting = _SPELLINGS.get(setting, setting)
        if setting not in SETTINGS:
            guess = nearest(key, SETTINGS)
            remedy = f"Did you mean `{guess}`?" if guess else f"Use {', '.join(SETTINGS)}."
            self.warn(line, f"{_quote(key)} is not a setting, so it is ignored.", remedy)
            return None
        if setting != key:
            self.warn(line, f"{_quote(key)} is read as `{setting}`.", "Spell it that way.")
        return setting

    def _rollout_percent(self, value: object, line: int) -> float:
        percent = _percent(str(value))
        if percent is None:
            raise _BadSetting("a number from 0 to 100, such as 25 or 0.5")
        if percent != value:
            remedy = "Write a number from 0 to 100, without quotes or `%`."
            self.warn(line, f"The percentage {_quote(str(value))} is read as {percent:g}.", remedy)
        return percent

    def _read_entry(self, login: str, entry: str, line: int) -> None:
        signed_name, colon, amount = (part.strip() for part in entry.partition(":"))
        name = signed_name.removeprefix("-")
        opted_in = name == signed_name
        percent = _percent(amount) if colon and opted_in else 100.0
        if percent is None or not EXPERIMENT_NAME.fullmatch(name):
            cause = f"{_quote(entry)} is ignored."
            self.warn(line, cause, "Write `NAME`, `-NAME` or `NAME:PERCENT`, with commas between.")
            return
        if colon and not (opted_in and amount.lstrip("+-").isdigit()):
            tidy = f"{name}:{percent:g}" if opted_in else signed_name
            if tidy != entry:
                self.warn(line, f"{_quote(entry)} is read as {_quote(tidy)}.", "Write it that way.")
        self._preferences.append(Preference(login, name, opted_in, percent, line))

    def _warn_of_undeclared(self) -> None:
        first_lines: dict[str, int] = {}
        for entry in self._preferences:
            if entry.experiment not in self._declared:
                first_lines.setdefault(entry.experiment, entry.line)
        known = list(self.experiments)[:_MAX_STALE_NAMES]
        for name, line in list(first_lines.items())[:_MAX_STALE_NAMES]:
            guess = nearest(name, known)
            remedy = f"Did you mean `{guess}`?" if guess else "Declare it, or remove it here."
            self.warn(line, f"{_quote(name)} is not a declared experiment.", remedy)


def _first_entries(preferences: Iterable[Preference]) -> tuple[Preference, ...]:
    """Of one person's percentages for one experiment, the first counts."""
    first: dict[tuple[str, str, bool], Preference] = {}
    for entry in preferences:
        first.setdefault((entry.login.casefold(), entry.experiment, entry.opted_in), entry)
    return tuple(first.values())


def _percent(text: str) -> float | None:
    match = _PERCENT.fullmatch(text.strip()) if len(text) < 40 else None
    return min(100.0, max(0.0, float(match[1]))) if match else None


def _switch(value: object) -> bool:
    # PyTorch's script reads YAML 1.1, in which `yes` and `on` are true.
    word = {"1": "true", "0": "false"}.get(str(value), str(value).lower())
    if word not in _SWITCHES:
        raise _BadSetting("true or false")
    return _SWITCHES[word]


def _workflows(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if any(item is None or isinstance(item, dict | list) for item in items):
        raise _BadSetting("workflow names with commas between")
    spend(sum(len(str(item)) for item in items) // 4)
    names = (name.strip() for item in items for name in str(item).split(","))
    return tuple(filter(None, names))


def _quote(text: str) -> str:
    """A user's text, short and on one line, and without the `@` that would ping somebody."""
    shown = " ".join(text.replace("@", "").replace("`", "").split())
    return f"`{shown[:57]}...`" if len(shown) > 60 else f"`{shown}`"


def _as_warning(problem: Problem) -> str:
    place = f"Line {problem.line}: " if problem.line else ""
    return f"{place}{problem.cause} {problem.remedy}".rstrip()
