"""`CI` follows the verdict's rules on made-up workflows. `make verdicts` plays many more."""

import logging

import pytest

from benchmarks.verdicts.generator import make_case
from benchmarks.verdicts.play import play
from benchmarks.verdicts.reproduction import describe


@pytest.mark.parametrize("seed", range(1, 41))
async def test_no_unearned_pass_and_no_needless_block(seed, caplog):
    case = make_case(seed)
    outcome = await play(case)
    assert not outcome.findings, describe(case, outcome)
    assert outcome.counts["Writes of CI judged"] > 0
    assert [each.getMessage() for each in caplog.records if each.levelno >= logging.ERROR] == []
