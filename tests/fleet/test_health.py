import pytest

from shunter.config import FailoverConfig
from shunter.fleet.health import Health, assess
from shunter.fleet.queues import Activity, Queues, Waiting

POLICY = FailoverConfig(queued_over=30, recovery=100)


def queue(*times, started=0, **activity):
    waiting = {run: Waiting("a", run, "lane", since) for run, since in enumerate(times)}
    return Queues(waiting, {"a": Activity(started, **activity)})


def look(queues, now, health=None, confirmed=range(9)):
    return assess(queues, health or Health(), confirmed, POLICY, now)


@pytest.mark.parametrize(
    ("queues", "confirmed", "starved"),
    [
        (queue(70), [0], True),
        (queue(71), [0], False),
        (queue(10, started=71), [0], False),
        (queue(70), [], False),
        (queue(60, 70), [0], False),
        (queue(60, 61, 62, 63), [0, 1, 2], True),
        (queue(), [], False),
        (queue(70, running=[7, 8]), [0], True),
        (queue(10, running=[7, 8, 9]), [0], False),
        (queue(10, running=[7, 8, 9], freed_at=71), [0], False),
        (queue(10, running=[7, 8, 9], freed_at=70), [0], True),
    ],
)
def test_what_starves_a_label(queues, confirmed, starved):
    assert bool(look(queues, 100, confirmed=confirmed).labels(100, "starved")) == starved


def test_a_full_pool_is_not_excused_for_ever():
    assert look(queue(10, running=[7, 8, 9]), 130).labels(130, "starved") == {"a"}


def test_traffic_returns_in_a_straight_line_from_the_first_start():
    outage = look(queue(started=110), 120, look(queue(70), 100)).outages["a"]
    assert [outage.admitted(now, 10) for now in (119, 120, 170, 220)] == [10, 10, 55, 100]


def test_old_evidence_expires_unless_a_probe_is_waiting():
    health = look(queue(70), 100)
    assert [health.outages["a"].condition(now) for now in (219, 220, 320)] == [
        "starved",
        "recovering",
        "healthy",
    ]
    assert look(queue(215), 216, health).labels(240, "starved") == {"a"}


def test_each_relapse_doubles_the_way_back_up_to_a_limit():
    health, recoveries = Health(), []
    for now in range(100, 600, 100):
        health = look(queue(now - 30), now, health)
        health = look(queue(started=now + 1), now + 2, health)
        recoveries.append(health.outages["a"].recovery)
    assert recoveries == [100, 200, 400, 800, 800]
