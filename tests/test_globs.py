import random
import re
from fnmatch import fnmatchcase

import pytest

from shunter.globs import MAX_LENGTH, matches


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("win-*", "win-2022 / test", True),
        ("win-*", "Win-2022", False),
        ("*", "a\nb", True),
        ("v[0-9].?", "v1.x", True),
        ("[!a]", "a", False),
        ("[", "[", True),
        ("*" * (MAX_LENGTH + 1), "a", False),
        ("[" * 65_000, "[" * 65_000, True),
    ],
    ids=range(8),
)
def test_examples(pattern, text, expected):
    assert matches(pattern, text) is expected


def test_it_reads_patterns_as_fnmatch_does():
    rng = random.Random(1)
    pieces = [*"ab**?[[]]-\\^é", "[!", "[a-c]", "[!a-b]", "[c-a]", "[]a]", "[a-ca-b]"]
    matched = 0
    for _ in range(1500):
        pattern = "".join(rng.choices(pieces, k=rng.randint(0, 5)))
        if re.search("-.!", pattern):
            continue  # fnmatch drops a backward range, and then takes the `!` for a negation
        for _ in range(12):
            text = "".join(rng.choices("aabbc[]!-\\^é", k=rng.randint(0, 3)))
            matched += matches(pattern, text)
            assert matches(pattern, text) == fnmatchcase(text, pattern), (pattern, text)
    assert matched > 500
