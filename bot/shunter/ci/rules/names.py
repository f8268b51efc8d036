"""What the words of a command name: workflows, platforms, jobs, or `all`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shunter import globs
from shunter.ci.inbox import Denied
from shunter.ci.rules.plan import matches_workflow
from shunter.markdown import code, listing
from shunter.problems import nearest
from shunter.results.checks import platform_check
from shunter.results.facts import Job
from shunter.results.platforms import job_key
from shunter.results.verdict import Verdict, WorkflowResult

ALL = "all"


@dataclass(frozen=True, slots=True)
class Selection:
    result: WorkflowResult
    parts: tuple[str, ...] = ()  # the platforms and jobs that were named; none for the whole run


def names_in(words: Sequence[str], verdict: Verdict) -> Sequence[str]:
    """People paste `CI / windows` or `test (3.12)` without quotes."""
    pasted = " ".join(words)
    return [pasted] if len(words) > 1 and meanings(pasted, verdict.results, verdict) else words


def meanings(
    name: str, results: Sequence[WorkflowResult], verdict: Verdict
) -> list[list[Selection]]:
    """What a name can mean among these results, the likeliest first."""
    workflows = [
        Selection(each)
        for each in results
        if matches_workflow(name, each.tracked.workflow, each.tracked.name)
    ]
    everything = [Selection(each) for each in results if name.casefold() == ALL]
    runs = {job.run_id for job in jobs_named([name], verdict)}
    parts = [
        Selection(each, (name,))
        for each in results
        if each.tracked.run and each.tracked.run.id in runs
    ]
    return [found for found in (workflows, everything, parts) if found]


def joined(selections: Iterable[Selection]) -> list[Selection]:
    """One selection for each run."""
    by_key: dict[str, Selection] = {}
    for each in selections:
        before = by_key.get(each.result.tracked.key, each)
        by_key[each.result.tracked.key] = Selection(each.result, widened(before.parts, each.parts))
    return list(by_key.values())


def widened(parts: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*parts, *more])) if parts and more else ()


def jobs_named(parts: Iterable[str], verdict: Verdict, run_id: int | None = None) -> list[Job]:
    """The jobs of the platforms with these names, or else the jobs with these names."""
    found: dict[int, Job] = {}
    for name in map(str.casefold, parts):
        jobs = [
            job
            for each in verdict.platforms
            if _is_called(name, each.name, platform_check(each.name))
            for job in each.jobs
        ]
        everything = (job for each in verdict.platforms for job in each.jobs)
        for job in jobs or (job for job in everything if _is_called(name, *_spellings(job))):
            found[job.id] = job
    return [job for job in found.values() if run_id in (None, job.run_id)]


def unknown_name(command: str, name: str, workflows: Sequence[str], verdict: Verdict) -> Denied:
    platforms = [each.name for each in verdict.platforms]
    known = {job.name: job.name for each in verdict.platforms for job in each.jobs}
    known = {each.rpartition(".")[0]: each for each in workflows} | known
    known = {each: each for each in [*platforms, ALL]} | known
    if guess := nearest(name.removesuffix(".yml").removesuffix(".yaml"), known):
        remedy = f"Did you mean {code(f'/ci {command} {known[guess]}')}?"
    elif workflows:
        remedy = f"Choose from {listing([*workflows[:20], *platforms, ALL], 40)}."
    else:
        remedy = "There is none to choose."
    return Denied(f"No workflow, platform or job here matches {code(name, 80)}. {remedy}")


def _spellings(job: Job) -> list[str]:
    """`linux / test (1, 2)` also goes by `linux / test`, `linux` and `test`."""
    plain = job.name.partition(" (")[0]
    return [job.name, job_key(job.name), plain, *plain.split(" / ")]


def _is_called(name: str, *spellings: str) -> bool:
    folded = map(str.casefold, spellings)
    return any(name == each or globs.matches(name, each) for each in folded)
