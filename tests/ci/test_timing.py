import random
from collections import Counter

from shunter.ci.timing import COALESCE, staggered

NOW = 1_700_000_000.0


def test_a_staggered_wait_stays_within_its_bounds():
    chance = random.Random(1)
    for number in range(2000):
        now = NOW + chance.uniform(0, 10**6)
        assert 10 - 1e-6 < staggered(f"pr/1/{number}", now, *COALESCE) - now < 60 + 1e-6


def test_lanes_that_hear_of_jobs_together_are_woken_apart():
    seconds = Counter(int(staggered(f"pr/1/{number}", NOW, *COALESCE)) for number in range(500))
    assert len(seconds) >= 50 and max(seconds.values()) <= 25


def test_a_lane_with_endless_job_events_is_woken_every_fifty_seconds():
    times = {round(staggered("pr/1/1", NOW + second, *COALESCE), 3) for second in range(500)}
    assert len(times) in (10, 11)
