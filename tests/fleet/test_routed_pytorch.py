"""PyTorch's own `pull.yml`, routed by an App that cannot write to the repository."""

import shutil
from collections import Counter

import pytest
from click.testing import CliRunner

from shunter.cli import main
from shunter.simulator import Rig

CONFIG = """\
runners:
  experiments: {lf: {rollout_perc: 0}}
  users: ["@mira,lf"]
  labels: {runner/lf: lf}
  failover: {queued_over: 30m}
"""


@pytest.fixture(scope="module")
def checkout(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("routed") / "pytorch"
    shutil.copytree(shared / "corpus/repos/seed-pytorch", folder, copy_function=shutil.copyfile)
    for each in (folder, *folder.rglob("*/")):
        each.chmod(0o755)
    (folder / ".github/shunter.yml").write_text(CONFIG)
    result = CliRunner().invoke(main, ["migrate", str(folder), "--no-dispatch", "--write"])
    assert result.exit_code == 0, result.output
    return folder


async def play(checkout, *starved, **options):
    async with Rig() as rig:
        rig.github.set_permission("contents", "read")
        rig.github.set_permission("workflows", None)
        repo = rig.github.create_repository("pytorch/pytorch", folder=checkout)
        for pattern in starved:
            rig.github.runners.starve(pattern)
        pull = repo.open_pull_request(**options)
        await rig.finish()
        assert (repo.dispatches, pull.verdicts["CI"]) == ([], "success")
        assert [str(call) for call in rig.github.calls if call.status == 403] == []
        (run,) = (run for run in pull.runs if run.workflow == "pull.yml")
        shards = [job for job in run.jobs if " / test (" in job.name]
        return run.attempt, Counter(job.labels[0].startswith("lf.") for job in shards)


async def test_a_label_puts_the_shards_on_the_fleet(checkout):
    assert await play(checkout, labels=["runner/lf"]) == (1, {True: 57, False: 7})


async def test_a_starved_run_moves_once(checkout):
    assert await play(checkout, "lf.*", author="mira") == (2, {False: 64})
