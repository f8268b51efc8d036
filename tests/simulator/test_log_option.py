"""`shunter simulate --log`."""

import pytest
from click.testing import CliRunner

from shunter.cli import main, simulate
from shunter.simulator.actions.logs import job_log
from shunter.simulator.scenario import Simulation
from tests.simulator.workflows import workflow


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("option", ["--fail", "--flaky"])
def test_the_file_becomes_the_log_of_the_failed_jobs(tmp_path, monkeypatch, option, encoding):
    [(path, text)] = workflow("pull_request").items()
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    (tmp_path / "log").write_text("FAILED tést_half\n", encoding=encoding)
    played = []

    def recording(*arguments):
        played.append(Simulation(*arguments))
        return played[0]

    monkeypatch.setattr(simulate, "Simulation", recording)
    options = [option, "job", "--log", str(tmp_path / "log"), "--json"]
    assert CliRunner().invoke(main, ["simulate", str(tmp_path), *options]).exit_code == 0
    assert "Z FAILED tést_half\n" in job_log(played[0].jobs[0]).decode()
