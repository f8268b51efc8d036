"""The budget: what is learnt from a refusal, and what each priority may spend."""

import pytest

from shunter.github import RateLimited, Refused
from shunter.github.limits import Limits, Priority

CONTENT = "You have exceeded a secondary rate limit and are blocked from content creation."
OTHER = "You have exceeded a secondary rate limit."
START, HOUR, DAY = 1_000_000, 3600, 86400


def create(limits, count, now, pause):
    for _ in range(count):
        limits.note_creation(now := now + pause)
    return now


def refused_after(count, pause, wait, message=CONTENT):
    limits = Limits()
    now = create(limits, count, START, pause)
    with pytest.raises(RateLimited):
        limits.observe(now, {"retry-after": str(wait)}, Refused(403, message), write=True)
    return limits


def spend(limits, priority, now, seconds):
    """Try to write once a second, and count the writes."""
    count = 0
    for at in range(now, now + seconds):
        if limits.affords(priority, at):
            limits.note_creation(at)
            count += 1
    return count


def test_nobody_pays_for_a_limit_that_has_not_shown_itself():
    assert spend(Limits(), Priority.LOW, START, 1000) == 1000


@pytest.mark.parametrize(
    ("count", "pause", "wait", "message", "learnt"),
    [
        (500, 3, 2100, CONTENT, [(3600, 500)]),
        (500, 7, 20, CONTENT, [(3600, 500)]),
        (80, 0.5, 20, CONTENT, [(60, 80)]),
        (500, 3, 2100, OTHER, [(3600, 500)]),
        (400, 8, 60, OTHER, []),
        (30, 3, 60, OTHER, []),
        (2, 3, 60, CONTENT, []),
    ],
)
def test_a_refusal_shows_which_limit_there_is(count, pause, wait, message, learnt):
    limits = refused_after(count, pause, wait, message).usage().limits
    assert [(limit.seconds, limit.count) for limit in limits] == learnt


def test_a_second_short_pause_in_a_row_shows_the_hourly_limit():
    limits = refused_after(400, 8, 60, OTHER)
    with pytest.raises(RateLimited):
        limits.observe(START + 3300, {"retry-after": "60"}, Refused(403, OTHER), write=True)
    assert [(limit.seconds, limit.count) for limit in limits.usage().limits] == [(3600, 400)]


@pytest.mark.parametrize(("priority", "allowed"), [(Priority.LOW, 63), (Priority.HIGH, 75)])
def test_what_can_wait_gets_its_share_of_each_ten_minutes(priority, allowed):
    limits = refused_after(500, 3, 2100)
    assert spend(limits, priority, START + DAY, 600) == allowed
    assert limits.affords(Priority.ESSENTIAL, START + DAY + 600)


@pytest.mark.parametrize(("message", "later"), [(CONTENT, 31 * DAY), (OTHER, DAY)])
def test_a_limit_is_forgotten(message, later):
    assert spend(refused_after(500, 3, 2100, message), Priority.LOW, START + later, 600) == 600


@pytest.mark.parametrize(("count", "pause"), [(400, 8), (50, 0.5)])
def test_a_limit_that_only_short_pauses_suggest_is_forgotten_after_an_hour(count, pause):
    limits, now = refused_after(count, pause, 30, OTHER), int(START + count * pause + 31)
    with pytest.raises(RateLimited):
        limits.observe(now, {"retry-after": "30"}, Refused(403, OTHER), write=True)
    assert spend(limits, Priority.LOW, now + 60, 600) < 400
    assert spend(limits, Priority.LOW, now + HOUR, 600) == 600


def test_a_limit_rises_when_github_takes_more():
    limits = refused_after(100, 3, 2100)
    create(limits, 300, START + DAY, 5)
    assert [limit.count for limit in limits.usage().limits] == [300]


def test_replicas_share_the_pause_the_limit_and_the_count():
    first, second = refused_after(500, 3, 2100), Limits()
    second.share([first.usage()])
    with pytest.raises(RateLimited):
        second.check(START + 3000, write=True)
    create(first, 40, START + DAY, 0)
    second.share([first.usage()])
    assert spend(second, Priority.LOW, START + DAY, 500) == 63 - 40


@pytest.mark.parametrize(
    ("remaining", "minutes_left", "afforded"),
    [(4900, 60, 3), (4000, 60, 2), (4000, 30, 3), (900, 1, 2), (200, 1, 1), (200, -1, 3)],
)
def test_the_hourly_quota_is_spread_over_its_hour(remaining, minutes_left, afforded):
    limits = Limits()
    quota = {"limit": 5000, "remaining": remaining, "reset": START + 60 * minutes_left}
    limits.observe(START, {f"x-ratelimit-{k}": str(v) for k, v in quota.items()}, None, write=False)
    assert [each for each in Priority if limits.affords(each, START)] == list(Priority)[:afforded]


def test_two_writes_that_meet_one_short_pause_teach_no_hourly_limit():
    limits = Limits()
    now = create(limits, 300, START, 10)
    for _ in range(2):
        with pytest.raises(RateLimited):
            limits.observe(now, {"retry-after": "30"}, Refused(403, OTHER), write=True)
    assert limits.usage().limits == ()
