"""One repository: its config, what that config needs of the App, and its rulesets."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from shunter.config import CONFIG_PATH, Config, IssueRef
from shunter.config.parse import read_config
from shunter.github import GitHub, Refused
from shunter.github.models import Repository
from shunter.github.repo import RepoAPI
from shunter.onboarding import grants
from shunter.onboarding.doctor.findings import Finding, counted
from shunter.onboarding.doctor.identity import RemoteApp
from shunter.onboarding.doctor.remote_files import check_branch
from shunter.onboarding.doctor.rulesets import examine_rulesets
from shunter.problems import Problem
from shunter.validate import check_rollout, what_counts
from shunter.validate.counting import Counting

_PROBLEMS_SHOWN = 10


async def examine_repository(
    github: GitHub, app: RemoteApp, repository: Repository, *, enterprise_server: bool
) -> AsyncIterator[Finding]:
    name = repository.full_name
    files, base, problems = await check_branch(
        github, name, repository.default_branch, enterprise_server=enterprise_server
    )
    config = read_config(files.get(CONFIG_PATH, b""), CONFIG_PATH, base)[0] or Config()
    findings = [*_shown("config", problems), *_unmet_needs(config, app)]
    if not any(finding.status == "error" for finding in findings):
        yield Finding("config", "ok", _summary(files, config))
    for finding in findings:
        yield finding
    if counting := what_counts(files, base):
        yield _counting_finding(counting)
    if config.runners.rollout:
        for finding in await _examine_rollout(github, name, config.runners.rollout):
            yield finding
    if grants.is_watch_only(app.permissions):
        yield Finding("rulesets", "skipped", "A watch-only App writes no branch.")
        return
    for finding in await examine_rulesets(github, name, config, in_use=_needs_branch(config)):
        yield finding


def _summary(files: Mapping[str, bytes], config: Config) -> str:
    if CONFIG_PATH not in files:
        return f"There is no {CONFIG_PATH}, so Shunter watches the runs that GitHub starts."
    return f"{CONFIG_PATH} is valid, and lists {counted(len(config.workflows), 'workflow')}."


def _counting_finding(counting: Counting) -> Finding:
    """A workflow that does not count is often a labeller, so only an empty `CI` is a warning."""
    text = " ".join(line.removesuffix(".") + "." for line in counting.lines())
    if counting.require and not any(each.counts == "yes" for each in counting.workflows):
        return Finding("counts", "warning", text, "Do that before you make `CI` a required check.")
    return Finding("counts", "ok", text)


def _needs_branch(config: Config) -> bool:
    """A merge queue has a branch of its own."""
    triggers = [listed.on for listed in config.workflows.values()]
    return any(on.pull_request is not None or on.label or on.merge_group is None for on in triggers)


def _unmet_needs(config: Config, app: RemoteApp) -> Iterator[Finding]:
    page = app.settings_page / "permissions"
    if _needs_branch(config) and grants.is_watch_only(app.permissions):
        yield Finding(
            "config",
            "error",
            "It lists workflows to dispatch, and the App is watch-only.",
            f"Remove `workflows` from it, or add contents: write and workflows: write at {page}",
        )
    if config.runners.variable and app.permissions.get(grants.VARIABLES) != "write":
        yield Finding(
            "config",
            "error",
            "It sets `runners.variable`, and the App may not write Actions variables.",
            f"Remove that key, or set the permission Variables to read and write at {page}",
        )


async def _examine_rollout(github: GitHub, repository: str, issue: IssueRef) -> list[Finding]:
    home = issue.repository or repository
    name = f"{home}#{issue.number}"
    try:
        comment = await RepoAPI(github, home).first_comment(issue.number)
    except Refused as error:
        remedy = f"Correct `runners.rollout`, or add {home} to this installation."
        return [Finding("rollout", "error", f"{name} cannot be read ({error}).", remedy)]
    if comment is None:
        remedy = "Put the rollout in the issue's first comment, not in its description."
        return [Finding("rollout", "error", f"{name} has no comment.", remedy)]
    problems = check_rollout(comment.body or "", name)
    return list(_shown("rollout", problems)) or [Finding("rollout", "ok", f"{name} is valid.")]


def _shown(test: str, problems: Sequence[Problem]) -> Iterator[Finding]:
    errors_first = sorted(problems, key=lambda problem: problem.severity != "error")
    everything = "Run `shunter check` in a checkout to see them all."
    for problem in errors_first[:_PROBLEMS_SHOWN]:
        text = f"{problem.place}: {problem.cause}"
        yield Finding(test, problem.severity, text, problem.remedy or "Correct the file.")
    if rest := errors_first[_PROBLEMS_SHOWN:]:
        yield Finding(test, rest[0].severity, f"And {len(rest)} more.", everything)
