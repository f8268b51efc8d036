"""Shows that a workflow does after the edits what it did before, or says where it does not.

The proof reads the edited text anew and shares no rule with the rewriter. It compares the YAML
around the expressions, then each expression's value, and then the jobs that the runs expand to.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from shunter.migrate.gates import ancestors, conjuncts
from shunter.migrate.meaning import View, meaning, never_runs
from shunter.migrate.repository import Reach
from shunter.migrate.routing_workflow import PATH as ROUTING_PATH
from shunter.migrate.scenarios import NONCE, NUMBER, Run, Scenario
from shunter.migrate.sources import Role, Site, Source
from shunter.migrate.text import Path
from shunter.problems import InputError, Problem
from shunter.workflows import Concurrency, Expansion, ExpressionError, Job, expand
from shunter.workflows.expressions import parse, parse_template, to_text

_BY_HAND = "Change it so that it does not depend on that, or convert the workflow with --only."
_OUR_FAULT = "The edit is at fault. Write this part in a plainer way, or convert the file by hand."
_OBJECT = f'{{"number": {NUMBER},'  # the pull request itself
_COMPARED = ("name", "runner", "runner_group", "environment", "continue_on_error")


class Prover:
    """Remembers what it found out about a pair of files, since many workflows share them."""

    def __init__(self) -> None:
        self._file_faults = cache(lambda old, new: list(_structure(old, new)))
        self._pairs = cache(_expression_pairs)
        self._parse = cache(parse)

    def damage(self, before: Reach, after: Reach) -> Iterator[Problem]:
        """Changes beyond expressions, triggers and the determinator's jobs."""
        for path, old in before.sources.items():
            if after.sources[path] is not old:
                yield from self._file_faults(old, after.sources[path])

    def differences(
        self, before: Reach, after: Reach, scenarios: Sequence[Scenario]
    ) -> Iterator[Problem]:
        """For workflows without `damage`."""
        for scenario in scenarios:
            for path, old in before.sources.items():
                new = after.sources[path]
                if new is old and scenario.origin is None:
                    continue
                contexts = scenario.before.contexts(before.workflow, old)
                view = View(scenario, contexts, scenario.after.contexts(after.workflow, new))
                yield from self._values(old, new, view)
                if old.determinators and not new.determinators:
                    yield from _gates(old, new, view)
        expanded_after = cache(partial(_expanded, after))  # one dispatch serves several labels
        for scenario in scenarios:
            if not scenario.expands:
                continue
            try:
                runs = _expanded(before, scenario.before), expanded_after(scenario.after)
            except InputError as error:
                yield from error.problems
            else:
                yield from _runs(before.top, *runs, scenario)

    def _values(self, old: Source, new: Source, view: View) -> Iterator[Problem]:
        scenario = view.scenario
        for (was, now, role), sites in self._pairs(old, new).items():
            if was == now and scenario.origin is None:
                continue
            if scenario.loose and role is not Role.CONDITION:
                continue
            first, second = view.meanings(self._parse(was), self._parse(now), role)
            if first == second:
                continue
            for site in sites:
                if (
                    site.path[-1] == "run"
                    and first.startswith(_OBJECT)
                    and second.startswith(_OBJECT)
                ):
                    continue  # a script gets any object as the word `Object`
                if not never_runs(site.guards, view.before):
                    line = old.line_with(was, site.line, site.text)
                    yield _differs(old.path, line, _shown(was), scenario, first, second)


def _expression_pairs(old: Source, new: Source) -> dict[tuple[str, str, Role], list[Site]]:
    """Each expression with what it became, if it was edited or depends on the event."""
    pairs: dict[tuple[str, str, Role], list[Site]] = {}
    removes = bool(old.determinators) and not new.determinators
    for site in old.kept_sites if removes else old.sites:
        if site.path == ("run-name",) or (removes and _is_job_key(site.path, "if")):
            continue  # compared as a title, and as a gate
        edited = replace(site, text=str(new.at(site.path)))
        for was, now in zip(site.expressions, edited.expressions, strict=True):
            if was != now or any(name in was.lower() for name in ("github", "inputs", "needs")):
                pairs.setdefault((was, now, site.role), []).append(site)
    return pairs


def _is_job_key(path: Path, *keys: str) -> bool:
    return len(path) == 3 and path[0] == "jobs" and path[2] in keys


def _structure(old: Source, new: Source) -> Iterator[Problem]:
    removed = set(old.determinators) - set(new.determinators)
    sites = {site.path: site for site in old.sites}

    def is_exempt(path: Path) -> bool:
        if path[0] == "jobs" and len(path) == 2:
            return str(path[1]).lower() in removed
        if path[0] == "on":  # the caller knows which triggers to expect
            return len(path) == 2 and path[1] != "workflow_call"
        return path == ("run-name",) or (bool(removed) and _is_job_key(path, "if", "needs"))

    for path in changed_paths(old.raw, new.raw, is_exempt):
        if path == ("on",) and not isinstance(old.raw["on"], dict):
            continue
        if path in sites and _same_literals(sites[path], new.at(path)):
            continue
        line = sites[path].line if path in sites else None
        yield Problem(old.path, line, f"`{'.'.join(map(str, path))}` would change.", _OUR_FAULT)
    earlier = ancestors(new.jobs)
    for job_id, needed in ancestors(old.jobs).items():
        if job_id not in removed and needed - removed != earlier.get(job_id):
            yield Problem(old.path, None, f"`{job_id}` would wait for other jobs.", _OUR_FAULT)


def changed_paths(
    was: object, now: object, is_exempt: Callable[[Path], bool], path: Path = ()
) -> Iterator[Path]:
    if was == now:
        return
    if isinstance(was, dict) and isinstance(now, dict):
        for key in dict.fromkeys([*was, *now]):
            if not is_exempt((*path, key)):
                yield from changed_paths(was.get(key), now.get(key), is_exempt, (*path, key))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, item in enumerate(was):
            yield from changed_paths(item, now[index], is_exempt, (*path, index))
    else:
        yield path


def _same_literals(site: Site, text: object) -> bool:
    try:
        edited = parse_template(str(text), site.role is Role.CONDITION)
    except ExpressionError:
        return False
    return isinstance(text, str) and edited.literals == site.template.literals


def _gates(old: Source, new: Source, view: View) -> Iterator[Problem]:
    """A job's condition and those of the jobs before it must still ask for the same things."""
    before, after = all_gates(old, view.before), all_gates(new, view.after)
    for job_id, job in old.jobs.items():
        key = job_id.lower()
        if key in after and before[key] != after[key]:
            first, second = (
                " and ".join(sorted(gates[key])) or "true" for gates in (before, after)
            )
            what = f"the condition of `{job_id}`"
            yield _differs(old.path, job.line_of("if"), what, view.scenario, first, second)


def all_gates(source: Source, contexts: Mapping[str, object]) -> dict[str, set[str]]:
    @cache
    def parts(condition: str) -> set[str]:
        return {meaning(parse(part), contexts, Role.CONDITION) for part in conjuncts(condition)}

    gates = {}
    for job_id in source.jobs:
        counted = map(to_text, source.guards_of(job_id))
        found = {part for condition in counted for part in parts(condition)} - {"true"}
        gates[job_id.lower()] = {"false"} if "false" in found else found
    return gates


def _runs(top: Source, old: Expansion, new: Expansion, scenario: Scenario) -> Iterator[Problem]:
    yield from _jobs(old, new, scenario)
    path, raw = top.path, top.raw
    first, second = _group(old.concurrency, scenario), _group(new.concurrency, scenario)
    if first != second and not scenario.loose:
        yield _differs(path, raw.line_of("concurrency"), "`concurrency`", scenario, first, second)
    if scenario.origin is None and old.run_name != new.run_name:
        titles = old.run_name or "", new.run_name or ""
        yield _differs(path, raw.line_of("run-name"), "`run-name`", scenario, *titles)
    if scenario.origin is not None and NONCE not in (new.run_name or ""):
        cause = "`run-name` would not show `inputs.shunter-run`."
        yield Problem(path, raw.line_of("run-name"), cause, "Add it to the title.")


def _expanded(reach: Reach, run: Run) -> Expansion:
    return expand(
        reach.workflow,
        github=run.github,
        inputs=run.inputs,
        load=reach.load,
        vars=run.variables,
        determinator=lambda _: run.prefix,
        outputs_of=lambda job, _: run.answer if job.path == ROUTING_PATH else None,
    )


def _working_jobs(run: Expansion) -> dict[str, Job]:
    """The jobs that run, but for those that only ask which fleet to use."""
    running = (job for job in run.jobs if not job.skipped)
    return {job.key: job for job in running if not job.is_determinator and job.path != ROUTING_PATH}


def _jobs(old: Expansion, new: Expansion, scenario: Scenario) -> Iterator[Problem]:
    before, after = _working_jobs(old), _working_jobs(new)
    for key in dict.fromkeys([*before, *after]):
        was, now = before.get(key), after.get(key)
        if was is None or now is None:
            job = before.get(key) or after[key]
            states = ("skipped", "run") if was is None else ("run", "skipped")
            yield _differs(job.path, job.line, f"the job `{job.name}`", scenario, *states)
        elif was.error and scenario.origin:
            yield was.error
        else:
            yield from _job_differences(was, now, scenario)


def _job_differences(was: Job, now: Job, scenario: Scenario) -> Iterator[Problem]:
    values = {name: (getattr(was, name), getattr(now, name)) for name in _COMPARED}
    values["error"] = (was.error and was.error.cause, now.error and now.error.cause)
    if not scenario.loose:
        values["concurrency"] = _group(was.concurrency, scenario), _group(now.concurrency, scenario)
    for name, (first, second) in values.items():
        if first != second:
            what = f"the {name.replace('_', ' ')} of `{was.name}`"
            yield _differs(was.path, was.line, what, scenario, _plain(first), _plain(second))


def _group(concurrency: Concurrency | None, scenario: Scenario) -> str:
    if concurrency is None:
        return ""
    suffix = ", cancelling" if concurrency.cancel_in_progress else ""
    return scenario.same_ref(concurrency.group) + suffix


def _plain(value: object) -> str:
    return ", ".join(value) if isinstance(value, tuple) else str(value or "")


def _differs(path: str, line: int, what: str, scenario: Scenario, was: str, now: str) -> Problem:
    cause = f"For {scenario.title}, {what} is {_shown(was)} now and would be {_shown(now)}."
    return Problem(path, line, cause, _BY_HAND)


def _shown(text: str) -> str:
    text = " ".join(text.split())
    return f"`{text if len(text) <= 120 else text[:117] + '...'}`" if text else "empty"
