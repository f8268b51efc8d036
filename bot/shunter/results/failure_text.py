"""The failures in a check: grouped by their cause, each group with its excerpt."""

from collections.abc import Iterable, Mapping, Sequence

from shunter.joblogs import Finding, Location
from shunter.markdown import block, code, link, listing, text
from shunter.results.facts import Job
from shunter.results.triage import Failure, Kind

HEADINGS: dict[Kind, str] = {
    "new": "New failures",
    "infrastructure": "Infrastructure failures",
    "base": "Also failing on the base branch",
    "unstable": "Unstable jobs",
    "cancelled": "Cancelled jobs",
    "tolerated": "Failures that the workflow tolerates",
    "optional": "Optional jobs",
    "repeat": "Summary jobs that repeat another failure",
}
_ALLOWED_BY_CONFIG = ("infrastructure", "base", "unstable")
_EXCERPTS = 5  # in one check, so that the rest of its summary fits
_MAX_ANNOTATIONS = 50  # GitHub takes no more in one request


def failure_sections(failures: Sequence[Failure], platforms: Mapping[int, str]) -> list[str]:
    """`platforms` is by job id. An excerpt is one item, so that a cut leaves no block open."""
    lines, excerpts = [], 0
    for blocks in (True, False):
        for kind, heading in HEADINGS.items():
            chosen = [each for each in failures if each.kind == kind and each.blocks == blocks]
            if not chosen:
                continue
            allowed = not blocks and kind in _ALLOWED_BY_CONFIG
            lines.append(f"### {heading}{', let through by the config' if allowed else ''}")
            groups, others = group_failures(chosen)
            for finding, group in groups:
                lines += [_title(finding, group, platforms), ""]
                if (finding.tests or len(finding.excerpt) > 1) and (
                    excerpts := excerpts + 1
                ) <= _EXCERPTS:
                    lines += [block(_excerpt(finding)), ""]
                lines += [*(_job_line(each, with_error=False) for each in group), ""]
            if others:
                lines += [*(_job_line(each, with_error=True) for each in others), ""]
    return lines


def annotations(failures: Iterable[Failure]) -> tuple[Location, ...]:
    """The places in the change that its own failures point at."""
    places = (place for each in failures if each.kind == "new" for place in each.locations)
    return tuple(dict.fromkeys(places))[:_MAX_ANNOTATIONS]


def job_link(job: Job) -> str:
    return link(code(job.name), job.url)


def group_failures(
    failures: Sequence[Failure],
) -> tuple[list[tuple[Finding, list[Failure]]], list[Failure]]:
    """The groups, the largest first, and the failures whose log adds nothing to one line."""
    groups: dict[object, tuple[Finding, list[Failure]]] = {}
    for each in failures:
        if finding := each.finding:
            key = finding.signature if finding.causes else each.job.id
            groups.setdefault(key, (finding, []))[1].append(each)
    kept = [(found, group) for found, group in groups.values() if group[1:] or found.excerpt[1:]]
    grouped = {each.job.id for _, group in kept for each in group}
    others = [each for each in failures if each.job.id not in grouped]
    return sorted(kept, key=lambda group: -len(group[1])), others


def _title(finding: Finding, group: Sequence[Failure], platforms: Mapping[int, str]) -> str:
    where = f"{len(group)} jobs" if len(group) > 1 else "1 job"
    count = len({platforms.get(each.job.id) for each in group})
    where += f" on {count} platforms" if count > 1 else ""
    if finding.tests:
        names = [name.rpartition("::")[2] if ".py::" in name else name for name in finding.tests]
        return f"{listing(names, 3)} failed in {where}"
    if finding.headline:
        return f"{code(finding.headline.text, 240)} in {where}"
    return f"The log shows no cause in {where}"


def _excerpt(finding: Finding) -> list[str]:
    lines, previous = [], finding.excerpt[0].line
    for each in finding.excerpt:
        lines += ["…", each.text] if each.line > previous + 3 else [each.text]
        previous = each.line
    return lines


def _job_line(failure: Failure, *, with_error: bool) -> str:
    job, since = failure.job, failure.since
    facts = [
        text(failure.detail),
        f"step {code(job.failed_step, 120)}" if job.failed_step else "",
        code(failure.error, 240) if failure.error and with_error else "",
        link("same on the base branch", failure.base_url) if failure.base_url else "",
        f"on the base branch it fails too, with {code(failure.base_error, 120)}"
        if failure.base_error
        else "",
        f"failing since {since[:7]}" if since else "",
        failure.waits_for,
    ]
    return "- " + " · ".join([job_link(job), *filter(None, facts)])
