"""The chaos run's traffic and judge on one process. Set CHAOS_SEEDS=100-200 to hunt for faults."""

import logging
import os

import pytest

from benchmarks.chaos.history import history
from benchmarks.chaos.run import HEAVY_FAULTS, USUAL_FAULTS, Trial

FIRST, _, LAST = os.environ.get("CHAOS_SEEDS", "1-4").partition("-")


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
async def test_nothing_is_lost_doubled_or_wrong(run_in_process, caplog, seed):
    faults = HEAVY_FAULTS if seed % 2 else USUAL_FAULTS
    outcome = await run_in_process(Trial(seed=seed, pulls=10, kills=8, faults=faults))

    stories = [history(outcome.record, each.pull) for each in outcome.findings[:1]]
    assert not outcome.findings, "\n".join([*map(str, outcome.findings), *stories])
    assert [each.getMessage() for each in caplog.records if each.levelno >= logging.ERROR] == []
    assert outcome.kills
    assert outcome.record.repo.dispatches
