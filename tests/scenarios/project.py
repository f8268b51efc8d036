"""A small repository for scenarios: a build with shards behind it, and a few side workflows."""

from textwrap import dedent

CONFIG = ".github/shunter.yml"
MINUTE, HOUR = 60, 3600
DONE, REFUSED = ["eyes", "rocket"], ["eyes", "confused"]
ON_LABELS = "{pull_request: {types: [opened, synchronize, labeled, unlabeled]}}"


def path(workflow):
    return f".github/workflows/{workflow}"


def dispatchable(name, jobs, inputs=("label-type", "pr-number"), on=""):
    declared = "".join(f"      {each}: {{type: string}}\n" for each in ("shunter-run", *inputs))
    return (
        f"name: {name}\nrun-name: ${{{{ inputs.shunter-run }}}}\non:\n{on}"
        f"  workflow_dispatch:\n    inputs:\n{declared}jobs:\n{jobs}"
    )


def native(name, jobs, on="pull_request"):
    return f"name: {name}\non: {on}\njobs:\n{jobs}"


def job(name, runner="linux.large", /, **keys):
    extra = "".join(f"    {key.rstrip('_').replace('_', '-')}: {v}\n" for key, v in keys.items())
    return f'  {name}:\n    runs-on: "{runner}"\n{extra}    steps: [{{run: make}}]\n'


def shards(count):
    return f"{{fail-fast: false, matrix: {{shard: {list(range(1, count + 1))}}}}}"


FLEET = "${{ inputs.label-type }}"
PULL_JOBS = (
    job("linux-build", f"{FLEET}linux.large")
    + job("linux-test", f"{FLEET}linux.large", needs="linux-build", strategy=shards(2))
    + job("win-build", f"{FLEET}windows.large")
)
WORKFLOWS = {
    "pull.yml": dispatchable("pull", PULL_JOBS),
    "trunk.yml": dispatchable("trunk", job("macos-build", f"{FLEET}macos.large")),
    "cuda.yml": dispatchable("cuda", job("cuda-build", "linux.nvidia.gpu"), inputs=()),
    "bench.yml": dispatchable("Benchmarks", job("linux-bench"), inputs=("suite", "token")),
}
JOBS = job("test", "ubuntu-latest") + job("test-win", "windows-2022")
TESTS = {"tests.yml": native("Tests", JOBS)}
LINT = {"lint.yml": native("Lint", job("ruff", "ubuntu-latest"))}
PLAN = """\
workflows:
  pull.yml:
    on:
      pull_request: {branches-ignore: [nightly], paths-ignore: ["docs/**"]}
      merge_group:
  trunk.yml:
    on: {label: ciflow/trunk}
  cuda.yml:
    on:
      pull_request: {paths: ["cuda/**"]}
  bench.yml:
    command_inputs: [suite]
"""
RUNNERS = """\
runners:
  experiments: {lf: {rollout_perc: 0}}
  users: ["@mira,lf"]
  labels: {runner/lf: lf, runner/default: -lf, no-runner-experiments: none}
"""


def config(extra="", *, plan=PLAN, runners=RUNNERS):
    return plan + runners + dedent(extra)


async def create(rig, extra="", *, workflows=None, files=None, name="example/project", **parts):
    """A converted repository. `extra` is added to its config."""
    sources = {path(file): text for file, text in (WORKFLOWS | (workflows or {})).items() if text}
    everything = {CONFIG: config(extra, **parts), **sources, **(files or {})}
    return await install(rig, everything, name)


async def watch(rig, workflows, extra=None):
    """A repository that has changed nothing for Shunter."""
    files = {path(file): text for file, text in workflows.items()}
    return await install(rig, files | ({CONFIG: extra} if extra else {}))


async def install(rig, files, name="example/project"):
    repo = rig.github.create_repository(name, files, installed=False)
    repo.install()
    await rig.advance(1)
    return repo


async def started(rig, repo, **options):
    """A pull request whose runs have begun."""
    pull = repo.open_pull_request(**options)
    await rig.advance(2 * MINUTE)
    return pull


async def finished(rig, repo, **options):
    pull = repo.open_pull_request(**options)
    await rig.finish()
    return pull


async def say(rig, pull, body, by="maintainer"):
    comment = pull.comment(body, by=by)
    await rig.advance(30)
    return comment


def sent(pull):
    return [dispatch.workflow for dispatch in pull.dispatches]


def fleets(pull):
    return [dispatch.inputs.get("label-type") for dispatch in pull.dispatches]


def states(pull):
    return [run.state for run in pull.runs]


def was_ever_green(page):
    passing = ("success", "neutral", "skipped")
    return any(each.name == "CI" and each.conclusion in passing for each in page.check_writes)
