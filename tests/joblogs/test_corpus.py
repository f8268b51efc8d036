"""Real logs, with the lines that matter in each."""

import json
import statistics
from pathlib import Path

import pytest

from shunter.joblogs import explain

CORPUS = Path(__file__).parents[3] / "shared/corpus/logs"


def shows(signal, lines):
    return any(
        any(first <= each.line <= last for first, last in signal["lines"])
        or any(text in each.text for text in signal["texts"])
        for each in lines
    )


@pytest.mark.skipif(not CORPUS.exists(), reason="needs ../shared/corpus/logs")
def test_the_cause_is_found_in_most_real_logs():
    headlines, excerpts = [], []
    for name, truth in json.loads((CORPUS / "expected.json").read_text()).items():
        finding, signals = explain((CORPUS / f"{name}.log").read_bytes()), truth["signals"]
        headlines.append(any(shows(each, filter(None, [finding.headline])) for each in signals))
        critical = [each for each in signals if each["critical"]] or signals
        excerpts.append(statistics.mean(shows(each, finding.excerpt) for each in critical))
    assert statistics.mean(headlines) >= 0.8
    assert statistics.mean(excerpts) >= 0.95
