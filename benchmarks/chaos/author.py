"""What people can do to a pull request. Each act goes on the record."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal

from benchmarks.chaos import project
from benchmarks.chaos.project import Area, Fate, Shape
from benchmarks.chaos.record import INSTANT, Change, Command, Record, Story, Verb
from shunter.simulator import Comment, GitHub

Origin = Literal["branch", "pilot", "own fork", "stranger"]
MAINTAINER = "maintainer"


def create_project(github: GitHub) -> Record:
    repo = github.create_repository("example/project", project.FILES, installed=False)
    record = Record(github, repo)
    for job, seconds in project.DURATIONS.items():
        repo.set_duration(job, seconds)
    repo.fail_jobs(record.is_fated_to_fail)
    # Each base has a commit of its own, so that a merge's first parent tells which it is.
    for branch in (project.RELEASE, project.MAIN):
        record.bases[
            repo.commit(changed=[f"src/{branch}.py"], branch=branch, message="[skip ci]")
        ] = branch
    repo.use_merge_queue(timeout=project.QUEUE_TIMEOUT)
    repo.install()
    return record


class Author:
    """Opens a pull request, and acts on it, with a maintainer at hand."""

    def __init__(
        self,
        record: Record,
        number: int,
        *,
        area: Area = "src",
        origin: Origin = "branch",
        labels: Iterable[str] = (),
        fate: Fate = Fate.SOUND,
        head: str | None = None,
    ) -> None:
        """With `head`, it offers another pull request's commit to the release branch."""
        self._record = record
        self._area = area
        self._paths = [f"{area}/change_{number}.txt"]
        login = f"{'stranger' if origin == 'stranger' else 'colleague'}-{number}"
        login = project.PILOT if origin == "pilot" else login
        if origin == "own fork":
            record.repo.set_role(login, "write")
        self.pull = record.repo.open_pull_request(
            changed=self._paths,
            author=login,
            fork=origin in ("own fork", "stranger"),
            number=number,
            labels=labels,
            head=head,
            base=project.RELEASE if head else None,
        )
        self.story = record.stories[number] = Story(self.pull, trusted=origin != "stranger")
        record.fates.setdefault(self.pull.head, fate)
        self._note_change()

    def push(self, fate: Fate, *, force: bool = False) -> None:
        self._record.fates[self.pull.push(changed=self._paths, force=force)] = fate
        self._note_change()

    def toggle_label(self, label: str) -> None:
        if label in self.pull.labels:
            self.pull.unlabel(label)
        else:
            self.pull.label(label)
        self._note_change()

    def retarget(self) -> None:
        self.pull.retarget(project.RELEASE if self.pull.base == project.MAIN else project.MAIN)
        self._note_change()

    def close(self) -> None:
        self.pull.close()
        self._note_change()

    def reopen(self) -> None:
        self.pull.reopen()
        self._note_change()

    def merge(self, fate: Fate = Fate.SOUND) -> None:
        self.story.merge_fate = fate
        self.pull.merge()

    def enqueue(self, fate: Fate = Fate.SOUND) -> None:
        self.story.merge_fate = fate
        self.pull.enqueue()

    def say(self, verb: Verb, argument: str = "", *, by: str = MAINTAINER) -> None:
        words = f"run bench suite={argument}" if verb == "bench" else f"{verb} {argument}"
        self._note_command(verb, argument, by, self.pull.comment(f"/ci {words}".rstrip(), by=by))

    def press(self, verb: Literal["approve", "retry"], *, by: str = MAINTAINER) -> None:
        self.pull.press(verb, by=by)
        self._note_command(verb, self.pull.head, by, None)

    def interject(self, act: Callable[[], None]) -> None:
        """Act while the bot is at work on what it has just read."""
        changes = self.story.changes
        known = len(changes)
        act()
        changes[known:] = [replace(each, at=each.at + INSTANT) for each in changes[known:]]

    def _note_change(self) -> None:
        pull, sent = self.pull, self._record.github.webhooks.sent
        shape = Shape(
            pull.head,
            pull.base,
            self._area,
            frozenset(pull.labels),
            pull.is_open,
            pull.author == project.PILOT,
        )
        webhook = next(each for each in reversed(sent) if each.event == "pull_request")
        self.story.changes.append(Change(webhook.at, shape, webhook))

    def _note_command(self, verb: Verb, argument: str, by: str, comment: Comment | None) -> None:
        webhook = self._record.github.webhooks.sent[-1]
        command = Command(webhook.at, verb, argument, by == MAINTAINER, webhook, comment)
        self.story.commands.append(command)
