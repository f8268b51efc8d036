"""Plays a case through the real server, and holds `CI` to the oracle."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from benchmarks.verdicts import oracle
from benchmarks.verdicts.case import MAIN, RELEASE, Act, Case, Condition, Context, Job
from benchmarks.verdicts.files import files_of
from benchmarks.verdicts.findings import Finding, fault_at_rest, fault_of_start, fault_of_write
from benchmarks.verdicts.oracle import Head, Judgement, head_of
from shunter import App, simulator
from shunter.simulator import ApiCall, Rig, Run

_QUIET = 60.0
# Before a wrong check at rest is a finding, the bot gets the time that its slowest poll takes.
_LAST_CHANCE = 35 * 60.0


@dataclass(slots=True)
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    story: list[tuple[float, str]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


@cache
def _app() -> App:
    return App.with_installed_handlers()


async def play(case: Case) -> Outcome:
    async with Rig(_app()) as rig:
        player = _Player(rig, case)
        await player.play()
        return player.outcome


class _Player:
    def __init__(self, rig: Rig, case: Case) -> None:
        self.outcome = Outcome()
        self._rig, self._case = rig, case
        self._repo = rig.github.create_repository("example/project", files_of(case))
        self._heads: dict[str, Head] = {}
        self._trunk: list[Run] = []
        self._judged = self._dispatches = self._acts = 0
        self._starts: dict[tuple[str, str], list[int]] = defaultdict(list)  # `_acts` at each
        self._began = rig.clock.now()
        # A write at the very moment of an act may still answer to what was there before it.
        self._before_act: tuple[float, str, Judgement] | None = None

    async def play(self) -> None:
        await self._prepare()
        self._open()
        self._rig.github.observe_calls(self._judge_writes)
        self._rig.github.observe_calls(self._judge_starts)
        for act in self._case.acts:
            await (self._rest() if act.after is None else self._rig.advance(act.after))
            await self._act(act)
        await self._rest()
        for run in self._repo.runs:
            jobs = ", ".join(f"{job.name} {job.state}" for job in run.jobs)
            cause = f"{run.event} {run.cause.payload.get('action', '')}".strip()
            text = f"{run.workflow} ({cause}) on {head_of(run)[:7]} ends as {run.state}: {jobs}"
            self._note(f"  {text} (attempt {run.attempt})", run.updated_at)

    async def _prepare(self) -> None:
        case, repo = self._case, self._repo
        for job in (job for workflow in case.workflows for job in workflow.jobs):
            self._seal_fate(job)
        repo.hold_fork_runs(case.origin == "held stranger")
        repo.set_role("colleague", "write")
        if case.allow_base:
            repo.commit(changed=["src/trunk.py"])
            self._trunk = repo.runs if case.base == MAIN else []
            await self._calm()
        if case.base == RELEASE:
            repo.commit(changed=["src/release.py"], branch=RELEASE, message="Branch [skip ci]")

    def _seal_fate(self, job: Job) -> None:
        def is_it(each: simulator.Job, *, on_trunk: bool) -> bool:
            return each.plan.key == job.keys[0] and (each.run.branch == MAIN) == on_trunk

        def repeats(each: simulator.Job) -> bool:
            needed = [other for other in each.run.jobs if other.name.partition(" ")[0] in job.needs]
            return each.name == job.name and any(
                other.state == "cancelled"
                or (other.state == "failure" and not other.plan.continue_on_error)
                for other in needed
            )

        def error(test: str) -> str:
            specific = f"FAILED tests/test_{job.name[:-2]}.py::{test} - AssertionError: {test}"
            return oracle.GENERIC_ERROR if job.on_trunk == "generic error" else specific

        repo = self._repo
        repo.set_duration(f"{job.name}*", job.seconds)
        repo.fail_jobs(
            lambda each: is_it(each, on_trunk=False) and self._fails(job, each),
            message=error("test_half"),
        )
        if job.on_trunk:
            test = "test_clock" if job.on_trunk == "other error" else "test_half"
            repo.fail_jobs(partial(is_it, on_trunk=True), message=error(test))
        if job.condition is Condition.SUMMARY:
            repo.fail_jobs(repeats, message=oracle.REPEATED_ERROR)

    def _fails(self, job: Job, each: simulator.Job) -> bool:
        run, head = each.run, head_of(each.run)
        alike = [one for one in self._repo.runs if (one.file, head_of(one)) == (run.file, head)]
        return {
            "": False,
            "always": True,
            "first attempt": each.attempt == 1,
            "first run": run is alike[0],
            "later runs": run is not alike[0],
            "first commit": head == next(iter(self._heads)),
        }[job.fails]

    def _open(self) -> None:
        case = self._case
        self._began = self._rig.clock.now()
        self._pull = self._repo.open_pull_request(
            changed=[f"{case.folder}/change"],
            author="stranger" if case.origin.endswith("stranger") else "colleague",
            fork=case.origin != "branch",
            base=case.base,
            labels=case.labels,
            draft=case.draft,
            title="WIP Add a feature" if case.wip else "Add a feature",
        )
        self._remember(folders=frozenset([case.folder]))
        pull = self._pull
        self._note(
            f"{pull.head[:7]} opens from {case.origin} into {case.base}: changes {case.folder}/, "
            f"title {pull.title!r}, draft {case.draft}, labels {pull.labels}"
        )

    def _remember(self, **changes: Any) -> None:
        pull, origin = self._pull, self._case.origin
        labels = frozenset(pull.labels)
        context = Context(
            "pull_request", "opened", "", pull.is_draft, pull.title, labels, origin != "branch"
        )
        new = Head(pull.head, context, frozenset(), approved=not origin.endswith("stranger"))
        self._heads[pull.head] = replace(
            self._heads.get(pull.head, new), context=context, **changes
        )

    async def _act(self, act: Act) -> None:
        pull, head = self._pull, self._heads[self._pull.head]
        changes: dict[str, Any] = {}
        self._acts += 1
        if act.verb == "close and reopen":
            pull.close()
            await self._rig.advance(5)
            changes["approved"] = not self._case.origin.endswith("stranger")
        self._before_act = (self._rig.clock.now(), head.sha, self._judge(head.sha))
        text: str = act.verb
        match act.verb:
            case "push" | "push docs" | "push [skip ci]":
                folder = "docs" if act.verb == "push docs" else self._case.folder
                pull.push(changed=[f"{folder}/change"], message=act.verb)
                changes = {"folders": head.folders | {folder}, "skip_ci": "skip" in act.verb}
                text += f": {pull.head[:7]}"
            case "toggle label":
                (pull.unlabel if act.label in pull.labels else pull.label)(act.label)
                text = f"labels become {pull.labels}"
            case "toggle draft":
                (pull.mark_ready if pull.is_draft else pull.convert_to_draft)()
                text = f"draft becomes {pull.is_draft}"
            case "toggle WIP" | "reword title":
                toggled = pull.title[4:] if "WIP" in pull.title else f"WIP {pull.title}"
                pull.edit_title(toggled if act.verb == "toggle WIP" else f"{pull.title}!")
                text = f"title becomes {pull.title!r}"
            case "close and reopen":
                pull.reopen()
            case "/ci retry":
                pull.comment(act.verb)
            case "/ci approve":
                pull.comment(f"{act.verb} {pull.head}")
                changes["approved"] = True
            case _:
                text += f": {self._press(act)}"
        self._remember(**changes)
        self._note(text)

    def _press(self, act: Act) -> str:
        """Use a button of the Actions tab, if some run of the head shows it."""
        fits = {
            "cancel": ("queued", "pending", "in_progress"),
            "re-run all": ("success", "failure", "cancelled", "skipped"),
            "re-run failed": ("failure", "cancelled"),
        }[act.verb]
        runs = [
            run
            for run in reversed(self._repo.runs)
            if head_of(run) == self._pull.head and run.state in fits
        ]
        if not runs:
            return "no such run"
        run = runs[act.pick % len(runs)]
        if act.verb == "cancel":
            self._repo.cancel_run(run)
        else:
            ended = any(job.state in fits for job in run.jobs)
            self._repo.rerun(run, failed_only=act.verb == "re-run failed" and ended)
        return f"{run.workflow} of {run.created_at - self._began:.0f} s, on {run.event}"

    def _judge(self, sha: str) -> Judgement:
        now = self._rig.clock.now()
        return oracle.judge(self._case, self._heads[sha], self._repo.runs, self._trunk, now)

    def _judge_writes(self, call: ApiCall, reply: object) -> None:
        if call.method == "GET":
            return
        writes = self._repo.check_writes[self._judged :]
        self._judged += len(writes)
        for write in writes:
            if write.name != "CI" or write.head_sha not in self._heads:
                continue
            self._note(f"  CI on {write.head_sha[:7]}: {write.state}, {write.title}")
            self.outcome.counts["Writes of CI judged"] += 1
            is_current = write.head_sha == self._pull.head and self._pull.is_open
            finding = fault_of_write(write, self._judge(write.head_sha), is_current)
            if finding and self._before_act:
                at, sha, before = self._before_act
                raced = (at, sha) == (write.written_at, write.head_sha)
                if raced and not fault_of_write(write, before, is_current):
                    continue
            self._report(finding)

    def _judge_starts(self, call: ApiCall, reply: object) -> None:
        dispatches = self._repo.dispatches[self._dispatches :] if call.method == "POST" else []
        self._dispatches += len(dispatches)
        stages = {each.file: each for each in self._case.workflows if each.after}
        for dispatch in (each for each in dispatches if each.workflow in stages):
            stage, sha = stages[dispatch.workflow], dispatch.inputs["head-sha"]
            starts = self._starts[stage.file, sha]
            starts.append(self._acts)
            self._note(f"  {stage.file} is dispatched on {sha[:7]}")
            self.outcome.counts["Starts of later stages judged"] += 1
            fault = partial(fault_of_start, stage, len(starts), self._acts - starts[0])
            before = self._before_act
            if not (before and before[:2] == (call.at, sha) and not fault(before[2])):
                self._report(fault(self._judge(sha)))

    async def _calm(self) -> None:
        rig, timeline = self._rig, self._rig.github.timeline
        await rig.settle()
        while timeline.busy or rig.clock.now() < timeline.last_activity + _QUIET:
            await rig.advance(max(timeline.last_activity + _QUIET - rig.clock.now(), 1))

    async def _rest(self) -> None:
        await self._calm()
        if fault_at_rest(self._pull.checks.get("CI"), self._judge(self._pull.head)):
            await self._rig.advance(_LAST_CHANCE)
            await self._calm()
        judgement = self._judge(self._pull.head)
        self._report(fault_at_rest(self._pull.checks.get("CI"), judgement))
        expected = "pass" if judgement.must_pass else "block" if judgement.blocks else "do either"
        self.outcome.counts[f"At rest, CI had to {expected}"] += 1

    def _report(self, finding: Finding | None) -> None:
        if finding:
            self.outcome.findings.append(finding)
            self._note(f"  ^^^ {finding.kind.value}: {finding.text}")

    def _note(self, text: str, at: float | None = None) -> None:
        self.outcome.story.append(((at or self._rig.clock.now()) - self._began, text))
