"""What people did before the upgrade. It is played twice: for fa08096, and for each test.

`trouble` says what goes wrong for the release. A replay ignores it, and repeats the release's
recorded API writes instead. Any edit here needs a new recording: see `record.py`.
"""

from textwrap import indent

MINUTE, HOUR = 60, 3600
PROJECT = "example/project"

_JOBS = """\
jobs:
  linux-build:
    runs-on: "${{ inputs.label-type }}linux.large"
    steps: [{run: make}]
  win-build:
    runs-on: "${{ inputs.label-type }}windows.large"
    steps: [{run: make}]
"""
_INPUTS = "shunter-run: {type: string}\nlabel-type: {type: string}\n"
_WORKFLOW = (
    "run-name: ${{ inputs.shunter-run }}\non:\n  workflow_dispatch:\n    inputs:\n"
    + indent(_INPUTS, " " * 6)
    + _JOBS
)
_CONFIG = """\
workflows:
  pull.yml:
    on: {pull_request: {}, merge_group: {}}
  trunk.yml:
    on: {label: ciflow/trunk}
runners:
  rollout: 100
  variable: RUNNER_PREFIX
  failover: {queued_over: 30m, probe_percent: 0}
"""
_ROLLOUT = "experiments:\n  lf:\n    rollout_perc: 0\n---\n@mira,lf\n"
_ON_PUSH = """\
on: {push: {branches: [main]}}
jobs:
  docs: {runs-on: ubuntu-latest, steps: [{run: make}]}
"""
_FILES = {
    ".github/shunter.yml": _CONFIG,
    ".github/workflows/pull.yml": "name: pull\n" + _WORKFLOW,
    ".github/workflows/trunk.yml": "name: trunk\n" + _WORKFLOW,
    ".github/workflows/post.yml": "name: post\n" + _ON_PUSH,
}

# Each pull request is named for the state in which the release leaves it.
PULLS = (
    "dormant",
    "passed",
    "commanded",
    "diverted",
    "running",
    "rerun_unsent",
    "cancel_unsent",
    "reply_in_doubt",
    "check_in_doubt",
    "dispatch_acted",
    "dispatch_lost",
    "dispatch_unsent",
    "requests_unread",
    "awaits_approval",
    "button_held",
    "events_held",
    "events_new",
)
NUMBERS = {name: number for number, name in enumerate(PULLS, start=1)}


def branch(name):
    return f"shunter/pr-{NUMBERS[name]}"


class Story:
    def __init__(self, github, wait, trouble):
        self.github, self.wait, self.trouble = github, wait, trouble
        self.pulls = {}
        github.set_permission("actions_variables", "write")
        self.repo = github.create_repository(PROJECT, _FILES, installed=False)
        broken = _FILES | {".github/shunter.yml": "workflows: [\n"}
        self.broken = github.create_repository("example/broken", broken, installed=False)
        self.removed = github.create_repository("example/removed", installed=False)
        self.no_rollout = github.create_repository("example/no-rollout", _FILES, installed=False)
        self.repos = [self.repo, self.broken, self.removed, self.no_rollout]

    async def play(self):
        await self._install()
        await self._finished_work()
        await self._work_under_way()
        await self._failing_writes()
        await self._unread_requests()
        await self._unhandled_events()

    def _open(self, name, **options):
        self.pulls[name] = self.repo.open_pull_request(number=NUMBERS[name], title=name, **options)
        return self.pulls[name]

    async def _start(self, name, **options):
        pull = self._open(name, **options)
        await self.wait(MINUTE)
        return pull

    async def _end(self, on_branch, conclusion="success"):
        self.repo.finish_jobs(lambda job: job.run.branch == on_branch, conclusion)
        await self.wait(3 * MINUTE)

    async def _say(self, pull, *commands, by="maintainer"):
        for command in commands:
            pull.comment(command, by=by)
            await self.wait(5)

    async def _install(self):
        self.repo.hold_jobs()
        self.rollout = self.repo.open_rollout_issue(_ROLLOUT, number=100)
        self._open("dormant")
        await self.wait(HOUR)
        self.trouble("start")
        for repo in self.repos:
            repo.install()
        await self.wait(MINUTE)
        self.removed.deselect()
        self.broken.open_pull_request()
        await self.wait(MINUTE)

    async def _finished_work(self):
        passed = await self._start("passed")
        await self._end(branch("passed"))
        self.trouble("park a command, and lose a webhook for good")
        await self._say(passed, "/ci help")
        passed.edit_title("passed at last")
        await self.wait(8 * HOUR)
        self.trouble("none")

        self.repo.commit(changed=["src/main.py"])
        await self.wait(MINUTE)
        await self._end("main")

        pull = await self._start("commanded", fork=True)
        await self._say(pull, f"/ci approve {pull.head}", "/ci runners -lf", "/ci cancel")
        await self.wait(MINUTE)
        await self._say(pull, "/ci retry", "/ci run trunk.yml")
        await self.wait(MINUTE)
        await self._end(branch("commanded"))
        await self._say(pull, "/ci why", "/ci status", "/ci override the docs only")
        await self._say(passed, *["/ci status"] * 6, by="visitor")

    async def _work_under_way(self):
        self.github.runners.starve("lf.*")
        await self._start("diverted", author="mira")
        await self.wait(35 * MINUTE)
        await self._start("rerun_unsent")
        await self._start("button_held")
        self.trouble("fleet statistics are not counted")
        await self._end(branch("rerun_unsent"), "failure")
        await self._end(branch("button_held"), "failure")
        for name in ("running", "cancel_unsent", "reply_in_doubt", "requests_unread"):
            await self._start(name)
        await self._start("awaits_approval", fork=True)
        await self._start("events_held")
        self.group = self.pulls["passed"].enqueue()
        await self.wait(MINUTE)

    async def _failing_writes(self):
        self.trouble("writes fail")
        await self._say(self.pulls["rerun_unsent"], "/ci retry")
        await self._say(self.pulls["cancel_unsent"], "/ci cancel")
        await self._say(self.pulls["reply_in_doubt"], "/ci why")
        for name in ("check_in_doubt", "dispatch_acted", "dispatch_lost", "dispatch_unsent"):
            self._open(name)
        await self.wait(30)

    async def _unread_requests(self):
        self.trouble("timers fail")
        pull = self.pulls["requests_unread"]
        await self._say(pull, "/ci runners -lf", "/ci run trunk.yml", "/ci cancel trunk.yml")
        await self._say(pull, "/ci retry trunk.yml", "/ci why", "/ci status")
        pull = self.pulls["awaits_approval"]
        pull.push()
        await self.wait(MINUTE)
        await self._say(pull, f"/ci approve {pull.head}")
        await self._say(self.pulls["reply_in_doubt"], "/ci override a known failure")
        self.group.destroy()
        self.group = self.pulls["commanded"].enqueue()
        await self.wait(5)

    async def _unhandled_events(self):
        self.trouble("every handler fails")
        pull = self.pulls["events_held"]
        pull.push()
        pull.label("ciflow/trunk")
        pull.convert_to_draft()
        pull.mark_ready()
        pull.review("/ci why")
        await self._say(pull, "/ci help")
        self.pulls["dormant"].close()
        self.pulls["button_held"].press("Retry")
        self.pulls["passed"].rerequest_suite()
        self.no_rollout.rename("renamed")
        self.repo.edit_comment(self.rollout, _ROLLOUT + "@omar,lf\n")
        self.repo.finish_jobs(lambda job: job.run.branch == branch("diverted"))
        await self.wait(5)
        self.trouble("nothing is handled")
        self._open("events_new")
        await self.wait(1)
