"""The determinator: which experiments are on for a request, and why."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256

from shunter.runners.choices import Choice
from shunter.runners.naming import Naming
from shunter.runners.rollout import Experiment, Preference, Rollout


@dataclass(frozen=True, slots=True)
class Request:
    """`actor` is the person who caused the run, never the App. `branch` is the head branch."""

    repository: str = ""
    pr: int | None = None
    actor: str = ""
    author: str = ""
    branch: str = ""
    fork: bool = False
    canary: bool = False
    workflow: str = ""
    only: tuple[str, ...] = ()  # the workflow's eligible experiments
    without: tuple[str, ...] = ()  # those it opts out of
    choices: tuple[Choice, ...] = ()
    workflow_file: str = ""
    commit: str = ""  # what a run with no pull request draws by, in place of its branch


@dataclass(frozen=True, slots=True)
class Ruling:
    """`reason` completes the sentence "lf is on: ..."."""

    on: bool
    reason: str


Rule = Callable[[Request, str], Ruling | None]


@dataclass(frozen=True, slots=True)
class Decision:
    """`experiments` are those that are on: in `label_type`, or as the fleet named by `table`.

    `chosen` says that a `Choice` set the fleet.
    """

    label_type: str
    experiments: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    chosen: bool = False
    table: str = ""


def draw(repository: str, pr: int | str | None, experiment: str) -> float:
    """A stable number in [0, 100). A run with no pull request draws by commit or branch.

    Changing this function moves open pull requests between fleets.
    """
    digest = sha256(f"{repository.casefold()}\n{pr}\n{experiment}".encode(errors="replace"))
    return int.from_bytes(digest.digest()[:6], "big") * 100 / 2**48


def decide(
    rollout: Rollout,
    request: Request,
    naming: Naming = Naming(),  # noqa: B008 (frozen)
    rules: Sequence[Rule] = (),
) -> Decision:
    """Pick the prefix and the table. This never raises: routing must not block CI."""
    preferences = rollout.for_users((request.author, request.actor)).preferences
    warnings = [*rollout.warnings, *_request_warnings(request, preferences)]
    rulings: dict[str, Ruling] = {}
    chosen: set[str] = set()
    for experiment in _candidates(rollout, request.choices):
        name = experiment.name
        ruling = _by_scope(experiment, request, naming)
        if ruling is None and (ruling := _by_choice(name, request.choices)):
            chosen.add(name)
        ruling = (
            ruling
            or _by_custom_rule(name, request, rules, warnings)
            or _by_preference(name, request, preferences)
            or _by_percentage(experiment, request)
        )
        rulings[name] = ruling

    # A run gets one table, and one experiment beside the fleet. One chosen by hand goes first.
    on = sorted((name for name in rulings if rulings[name].on), key=lambda name: name not in chosen)
    tables = [name for name in on if name in naming.tables]
    others = [name for name in on if name not in (naming.fleet, *tables)]
    for rivals, limit in ((others, "a prefix has room for"), (tables, "a run can use")):
        for name in rivals[1:]:
            rulings[name] = Ruling(False, f"{rivals[0]} is on, and {limit} only one")
            chosen.discard(name)

    enabled = [name for name, ruling in rulings.items() if ruling.on]
    enabled.sort(key=lambda name: name != naming.fleet)
    reasons = [_sentence(name, ruling) for name, ruling in rulings.items()]
    return Decision(
        label_type=naming.prefix(enabled, request.canary),
        experiments=tuple(enabled),
        reasons=tuple(reasons or [_why_no_experiments(rollout)]),
        warnings=tuple(dict.fromkeys(warnings)),
        chosen=not chosen.isdisjoint([naming.fleet, *naming.tables, *enabled])
        or any(choice.refuses_all for choice in request.choices),
        table=tables[0] if tables else "",
    )


def _candidates(rollout: Rollout, choices: Iterable[Choice]) -> Iterable[Experiment]:
    """The declared experiments, then those that only a choice names."""
    experiments = {experiment.name: experiment for experiment in rollout.experiments}
    for choice in choices:
        for name in choice.experiments:
            experiments.setdefault(name, Experiment(name))
    return experiments.values()


def _by_scope(experiment: Experiment, request: Request, naming: Naming) -> Ruling | None:
    on_exception_branch = not request.fork and naming.is_exception_branch(request.branch)
    if on_exception_branch and not experiment.all_branches:
        return Ruling(False, f"it does not apply on the branch {request.branch}")
    if experiment.name in request.without:
        return Ruling(False, "the workflow opts out of it")
    if request.only and experiment.name not in request.only:
        return Ruling(False, f"the workflow takes part only in {', '.join(request.only)}")
    if not request.only and not experiment.default:
        return Ruling(False, "it is only for workflows that name it as eligible")
    return None


def _by_choice(name: str, choices: Sequence[Choice]) -> Ruling | None:
    for choice in choices:
        if choice.refuses(name):
            return Ruling(False, f"{choice.source} turns it off")
    for choice in choices:
        if choice.asks_for(name):
            return Ruling(True, f"{choice.source} asks for it")
    return None


def _by_custom_rule(
    name: str, request: Request, rules: Sequence[Rule], warnings: list[str]
) -> Ruling | None:
    for rule in rules:
        try:
            ruling = rule(request, name)
            if ruling is not None:
                return Ruling(bool(ruling.on), str(ruling.reason))
        except Exception as error:
            # Warnings are shown in public, and an exception's message may hold a secret.
            rule_name = getattr(rule, "__name__", type(rule).__name__)
            warnings.append(
                f"The runner rule {rule_name} raised {type(error).__name__} and was skipped."
            )
    return None


def _by_preference(name: str, request: Request, preferences: Iterable[Preference]) -> Ruling | None:
    relevant = [entry for entry in preferences if entry.experiment == name]
    if not relevant:
        return None
    for entry in relevant:
        if not entry.opted_in:
            return Ruling(False, f"{entry.login} opted out")
    lowest = min(relevant, key=lambda entry: entry.percent)
    if lowest.percent >= 100:
        return Ruling(True, f"{lowest.login} opted in")
    return _by_draw(name, request, lowest.percent, f"{lowest.login} opted in at")


def _by_percentage(experiment: Experiment, request: Request) -> Ruling:
    if not experiment.admits(request.workflow, request.workflow_file):
        return Ruling(False, "its rollout does not cover this workflow")
    return _by_draw(experiment.name, request, experiment.percent, "its rollout is at")


def _by_draw(name: str, request: Request, percent: float, lead: str) -> Ruling:
    reason = f"{lead} {percent:g}%"
    if not 0 < percent < 100:
        return Ruling(percent >= 100, reason)
    if request.pr is not None:
        subject, number = "pull request", draw(request.repository, request.pr, name)
    else:
        subject = "commit" if request.commit else "branch"
        number = draw(request.repository, request.commit or request.branch, name)
    verb = "is" if number < percent else "is not"
    return Ruling(number < percent, f"{reason}, and this {subject} {verb} among the {percent:g}%")


def _request_warnings(request: Request, preferences: Iterable[Preference]) -> Iterator[str]:
    spellings = {login.casefold(): login for login in (request.author, request.actor)}
    for entry in preferences:
        if entry.login not in (request.author, request.actor):
            login = spellings[entry.login.casefold()]
            yield f"Line {entry.line}: {entry.login} is read as {login}. Use that letter case."
    for choice in request.choices:
        if not choice.valid:
            yield f"Part of what {choice.source} asks for is not an experiment, and is ignored."


def _sentence(name: str, ruling: Ruling) -> str:
    return f"{name} is {'on' if ruling.on else 'off'}: {ruling.reason.rstrip('.')}."


def _why_no_experiments(rollout: Rollout) -> str:
    if rollout.readable:
        return "No runner experiment is declared, so the default runners are used."
    return "The rollout could not be read, so the default runners are used."
