"""Tells a simulation in a terminal: what happens as it happens, then the final checks."""

import asyncio
import re
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.padding import Padding
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from shunter.logs import printable
from shunter.simulator.actions.state import Dispatch, Run
from shunter.simulator.scenario import Simulation
from shunter.simulator.state import CheckRun

_OVERALL = "CI"
_FLEET = re.compile(r"^#+ Fleet\n((?:- .*\n?)+)", re.MULTILINE)
_SHOWN_FAILURES = 20
_SHOWN_INPUT = 46
# The sign, its stand-in where the terminal has only ASCII, and the colour.
_LOOKS = {
    "success": ("✔", "+", "green"),
    "failure": ("✘", "x", "red"),
    "timed_out": ("✘", "x", "red"),
    "startup_failure": ("✘", "x", "red"),
    "action_required": ("!", "!", "magenta"),
    "cancelled": ("○", "o", "bright_black"),
    "skipped": ("○", "o", "bright_black"),
    "neutral": ("○", "o", "bright_black"),
}
_UNFINISHED = ("●", "*", "yellow")

Line = tuple[str, RenderableType]


class Narrator:
    """`pause` is the real time that a terminal gets to show each change."""

    def __init__(self, simulation: Simulation, console: Console, *, pause: float = 0.0) -> None:
        self._simulation = simulation
        self._console = console
        self._pause = pause if console.is_terminal else 0.0
        self._live = Live(console=console, transient=True, auto_refresh=False)
        self._told: set[object] = set()
        self._failures = 0
        self._fleet = ""
        self._shown: object = None

    async def narrate(self) -> None:
        scenario = self._simulation.scenario
        self._console.rule(_plain(f"{scenario.repo} on a simulated GitHub", "bold"), style="dim")
        self._tell([("event", self._opening())])
        self._simulation.rig.when_settled.append(self._update)
        if self._console.is_terminal:
            self._live.start()
        try:
            await self._simulation.play()
        finally:
            self._live.stop()
        self._conclude()

    def _opening(self) -> Text:
        scenario = self._simulation.scenario
        origin = " from a fork" if scenario.fork else ""
        text = _plain(f"{scenario.author} opens #{self._simulation.pr.number}{origin}: ")
        text += _plain(scenario.title, "bold")
        details = [f"into {scenario.base}", f"changes {_some(scenario.changed)}"]
        if scenario.labels:
            details.append(f"labels {_some(scenario.labels)}")
        return Text("\n").join([text, _plain("; ".join(details), "dim")])

    async def _update(self) -> None:
        self._tell([*self._conversation(), *self._fleet_changes(), *self._runs(), *self._checks()])
        if not self._console.is_terminal:
            return
        simulation = self._simulation
        state = [job.state for job in simulation.jobs], simulation.pr.verdicts
        if state != self._shown:
            self._shown = state
            self._live.update(self._progress(), refresh=True)
            await asyncio.sleep(self._pause)

    def _is_new(self, *fact: object) -> bool:
        known = fact in self._told
        self._told.add(fact)
        return not known

    def _conversation(self) -> Iterator[Line]:
        for comment in self._simulation.pr.comments:
            if self._is_new(comment):
                author = _plain(comment.user.login, "bold")
                if comment.reacted:
                    author += _plain(f"  reactions: {', '.join(comment.reacted)}", "not bold dim")
                yield "comment", Group(author, _markdown(comment.body))

    def _fleet_changes(self) -> Iterator[Line]:
        overall = self._simulation.pr.checks.get(_OVERALL)
        section = _FLEET.search(overall.summary or "") if overall else None
        if section and section[1].strip() != self._fleet:
            self._fleet = section[1].strip()
            lines = (item.removeprefix("- ") for item in self._fleet.splitlines())
            yield "fleet", Group(*map(_markdown, lines))

    def _runs(self) -> Iterator[Line]:
        repo = self._simulation.repo
        dispatches = {dispatch.run: dispatch for dispatch in repo.dispatches}
        for run in repo.runs:
            if self._is_new(run, run.attempt):
                yield _start_of(run, dispatches.get(run))
            for job in run.jobs:
                if job.state == "failure" and not job.carried_over and self._is_new(job):
                    self._failures += 1
                    if self._failures <= _SHOWN_FAILURES:
                        yield "job", self._signed(job.state, job.name, " failed")
            if run.conclusion and self._is_new(run, run.attempt, "ended"):
                cause = f": {run.error}" if run.error else ""
                yield "run", self._signed(run.state, run.workflow, f" {run.state}{cause}")

    def _checks(self) -> Iterator[Line]:
        for check in self._simulation.pr.checks.values():
            # The overall check's title carries the progress, which a terminal shows as bars.
            progress = check.title if check.name == _OVERALL else None
            if self._console.is_terminal and check.conclusion is None:
                continue
            if (progress or check.conclusion) and self._is_new(check.id, check.state, progress):
                yield "check", self._signed(check.state, check.name, f"  {check.title or ''}")

    def _tell(self, lines: list[Line]) -> None:
        if not lines:
            return
        table = Table.grid(padding=(0, 1))
        table.add_column(style="dim", width=8, justify="right")
        table.add_column(style="cyan", width=9)
        table.add_column(overflow="fold")
        for index, (kind, content) in enumerate(lines):
            table.add_row("" if index else self._elapsed(), kind, content)
        self._console.print(table)

    def _elapsed(self) -> str:
        simulation = self._simulation
        minutes, seconds = divmod(int(simulation.rig.clock.now() - simulation.began_at), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"

    def _signed(self, state: str, name: str, rest: str = "") -> Text:
        sign, stand_in, colour = _LOOKS.get(state, _UNFINISHED)
        mark = stand_in if self._console.options.ascii_only else sign
        return Text.assemble(_plain(f"{mark} {name}", colour), _plain(rest))

    def _progress(self) -> RenderableType:
        bars = Table.grid(padding=(0, 1))
        for run in self._simulation.repo.runs:
            if run.conclusion is None:
                done = sum(job.conclusion is not None for job in run.jobs)
                total = len(run.current) + len(run.upcoming)
                bar = ProgressBar(total=total, completed=done, width=30)
                bars.add_row(_plain(run.workflow), bar, f"{done}/{total} jobs")
        checks = self._simulation.pr.checks.values()
        chips = Text("  ").join(
            self._signed(check.state, check.name.removeprefix(f"{_OVERALL} / ")) for check in checks
        )
        return Padding(Group(bars, chips), (1, 0, 0, 9))

    def _conclude(self) -> None:
        console, simulation = self._console, self._simulation
        checks = simulation.pr.checks
        console.print()
        console.rule(Text(f"Checks on {simulation.pr.head[:7]}", "bold"), style="dim")
        table = Table.grid(padding=(0, 2))
        for check in checks.values():
            state = _plain(check.state.replace("_", " "), "dim")
            table.add_row(self._signed(check.state, check.name), state, _plain(check.title or ""))
        console.print(Padding(table, (0, 2), expand=False) if checks else "  None.")
        for check in checks.values():
            if check.summary and not check.name.startswith(f"{_OVERALL} / "):
                console.print()
                console.print(self._summary(check))

        console.print()
        console.print("Assumed", style="bold")
        notes = Table.grid(padding=(0, 1))
        general = "no step runs: a job passes unless told to fail, and its name sets its duration"
        for note in (general, *simulation.assumptions):
            notes.add_row(" -", _plain(note))
        console.print(notes)
        jobs, calls = len(simulation.jobs), simulation.api_calls
        console.print(f"\nJobs: {jobs}. API calls: {calls}. Virtual time: {self._elapsed()}.")

    def _summary(self, check: CheckRun) -> Panel:
        buttons = " ".join(f"[{label}]" for label in check.buttons)
        return Panel(
            _markdown(check.summary or ""),
            title=self._signed(check.state, check.name),
            title_align="left",
            subtitle=_plain(buttons) if buttons else None,
            subtitle_align="right",
            border_style=_LOOKS.get(check.state, _UNFINISHED)[2],
            padding=(0, 2),
        )


def _start_of(run: Run, dispatch: Dispatch | None) -> Line:
    name = _plain(run.workflow, "bold")
    if run.attempt > 1:
        return "re-run", Text.assemble(name, f" attempt {run.attempt}")
    if dispatch is None:
        return "run", Text.assemble(name, f" started by GitHub on {run.event}")
    inputs = (
        _plain(f'{key}: "{_cut(str(value))}"', "dim") for key, value in dispatch.inputs.items()
    )
    return "dispatch", Group(Text.assemble(name, _plain(f" on {dispatch.ref}")), *inputs)


def _cut(value: str) -> str:
    return value if len(value) <= _SHOWN_INPUT else value[: _SHOWN_INPUT - 3] + "..."


def _some(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more


def _plain(text: str, style: str = "") -> Text:
    """Text in which neither Rich's markup nor a terminal's escapes take effect."""
    return Text.assemble((printable(text), style))


def _markdown(source: str) -> Markdown:
    # The bot puts zero-width spaces after `@`, so as to ping nobody.
    lines = source.replace("\u200b", "").splitlines()
    markdown = Markdown("\n".join(map(printable, lines)))
    for token in markdown.parsed:
        # The simulator has no pages behind its links.
        token.children = [
            each for each in token.children or () if not each.type.startswith("link_")
        ]
        # An entity such as `&#27;` has become a character by now.
        for child in token.children:
            child.content = printable(child.content)
    return markdown
