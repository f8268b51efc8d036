"""One pull request from its opening to its verdict: what `simulate` and `demo` play."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shunter.config import CONFIG_PATH, BaseConfig, Config, IssueRef, base_named, parse_config
from shunter.problems import InputError
from shunter.simulator.actions.state import MAIN_STEP, Job
from shunter.simulator.actions_tab import EXIT_CODE
from shunter.simulator.edits import DEFAULT_CHANGE
from shunter.simulator.repository import Repository
from shunter.simulator.rig import PATIENCE, Rig
from shunter.simulator.rules import matches, matches_label
from shunter.simulator.state import Json

_NO_EXPERIMENTS = "experiments: {}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    folder: Path
    repo: str = "example/project"
    base: str = "main"
    author: str = "author"
    fork: bool = False
    title: str = "Add a feature"
    labels: tuple[str, ...] = ()
    changed: tuple[str, ...] = (DEFAULT_CHANGE,)
    fail: tuple[str, ...] = ()
    failing_step: str = MAIN_STEP
    failure_message: str = EXIT_CODE
    flaky: tuple[str, ...] = ()
    log: str | bytes | None = None
    starve: tuple[str, ...] = ()
    rollout: str | None = None
    comments: tuple[str, ...] = ()
    commenter: Literal["maintainer", "author", "stranger"] = "maintainer"
    base_config: BaseConfig | None = None  # what the config `extends`


class Simulation:
    """Creates the repository and opens the pull request. `play` lets the rest happen."""

    def __init__(self, rig: Rig, scenario: Scenario) -> None:
        self.rig = rig
        self.scenario = scenario
        self.began_at = rig.clock.now()
        self._calls_before = len(rig.github.calls)
        self.repo = rig.github.create_repository(
            scenario.repo, folder=scenario.folder, default_branch=scenario.base
        )
        self._homes = {scenario.repo.lower(): self.repo}
        self._config = self._set_up_config()
        self._arrange()
        self.pr = self.repo.open_pull_request(
            author=scenario.author,
            fork=scenario.fork,
            branch="my-change" if scenario.base != "my-change" else "my-other-change",
            title=scenario.title,
            labels=dict.fromkeys(scenario.labels),
            changed=scenario.changed,
        )

    def _set_up_config(self) -> Config:
        """A broken config is for the bot to report, on its check."""
        source = self.repo.at(self.scenario.base).read_bytes(CONFIG_PATH) or b""
        base = self.scenario.base_config
        with suppress(InputError):
            if base is not None and (named := base_named(source)):
                ref = named[0]
                if ref.repository.lower() not in self._homes:
                    self._add_home(ref.repository, {ref.path: base.source})
            return parse_config(source, base=base)
        return Config()

    def _add_home(self, name: str, files: dict[str, bytes]) -> Repository:
        self._homes[name.lower()] = self.rig.github.create_repository(name, files, installed=False)
        return self._homes[name.lower()]

    def _arrange(self) -> None:
        scenario, repo = self.scenario, self.repo
        if issue := self._config.runners.rollout:
            home = self._home_of(issue)
            home.open_rollout_issue(scenario.rollout or _NO_EXPERIMENTS, number=issue.number)
        repo.set_determinator_rollout(scenario.rollout or "")
        repo.set_role(scenario.author, None)
        for pattern in scenario.flaky:
            repo.flaky_jobs(pattern, log=scenario.log)
        for pattern in scenario.fail:
            step, message = scenario.failing_step, scenario.failure_message
            repo.fail_jobs(pattern, step=step, message=message, log=scenario.log)
        for pattern in scenario.starve:
            self.rig.github.runners.starve(pattern)

    def _home_of(self, issue: IssueRef) -> Repository:
        name = issue.repository or self.scenario.repo
        return self._homes.get(name.lower()) or self._add_home(name, {})

    async def play(self) -> None:
        failover = self._config.runners.failover
        patience = max(PATIENCE, failover.queued_over + PATIENCE / 2 if failover else 0)
        await self.rig.finish(patience=patience)
        for text in self.scenario.comments:
            self.pr.comment(text.replace("{head}", self.pr.head), by=self._commenter())
            await self.rig.finish(patience=patience)

    def _commenter(self) -> str:
        role, author = self.scenario.commenter, self.scenario.author
        if role == "author":
            return author
        login = role if role != author.lower() else f"another-{role}"
        self.repo.set_role(login, "maintain" if role == "maintainer" else None)
        return login

    @property
    def api_calls(self) -> int:
        return len(self.rig.github.calls) - self._calls_before

    @property
    def jobs(self) -> list[Job]:
        """Those of each workflow's newest run."""
        newest = {run.workflow: run for run in self.repo.runs}
        return [job for run in newest.values() for job in run.jobs]

    @property
    def assumptions(self) -> list[str]:
        unknowns = (note for run in self.repo.runs for note in run.assumptions)
        return [*dict.fromkeys(unknowns), *self._about_rollout(), *self._unused_patterns()]

    def _about_rollout(self) -> Iterator[str]:
        in_issue = self._config.runners.rollout is not None
        is_read = in_issue or any(job.plan.is_determinator for job in self.repo.jobs)
        if is_read and self.scenario.rollout is None:
            yield "the rollout has no experiments, since no --rollout was given"
        elif not is_read and self.scenario.rollout is not None:
            yield "--rollout had no effect: no job reads it, and the config names no rollout issue"

    def _unused_patterns(self) -> Iterator[str]:
        scenario, jobs = self.scenario, self.repo.jobs
        for option, patterns in (("--fail", scenario.fail), ("--flaky", scenario.flaky)):
            for pattern in patterns:
                if not any(matches(pattern, job) for job in jobs):
                    yield f"{option} {pattern} matched no job's full name"
        if scenario.log is not None and not scenario.fail and not scenario.flaky:
            yield "--log had no effect, since neither --fail nor --flaky was given"
        for pattern in scenario.starve:
            if not any(matches_label(pattern, job.wanted) for job in jobs):
                yield f"--starve {pattern} matched no runner label"

    def report(self) -> Json:
        """Everything in it is read from the simulator's side."""
        return {
            "dispatches": [
                {"workflow": each.workflow, "ref": each.ref, "inputs": each.inputs}
                for each in self.repo.dispatches
            ],
            "reruns": [{"workflow": each.workflow} for each in self.repo.reruns],
            "jobs": [
                {
                    "workflow": job.run.workflow,
                    "name": job.name,
                    "runner": list(job.labels),
                    "conclusion": job.conclusion,
                }
                for job in self.jobs
            ],
            "checks": [
                {
                    "name": check.name,
                    "status": check.status,
                    "conclusion": check.conclusion,
                    "title": check.title,
                    "summary": check.summary,
                }
                for check in self.pr.checks.values()
            ],
            "comments": self.pr.replies,
            "api_calls": self.api_calls,
            "assumptions": self.assumptions,
        }
