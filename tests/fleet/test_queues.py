from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from shunter.fleet.queues import Queues, RunEnded, absorb, buckets_for, measure_waits, report_of
from shunter.fleet.tallies import MAX_LABELS, OTHER_LABELS, OpenBucket, Tally, merge
from shunter.results.facts import Job

T0 = 1_800_000_000


def reports(number, wait, conclusion="success", label="linux"):
    """What GitHub sends over the life of a job."""
    created = T0 + 100 * number
    common = {"id": number, "run_id": 1, "name": "x", "labels": (label,), "created_at": created}
    running = {**common, "had_runner": True, "started_at": created + wait}
    return [
        Job(**common, status="queued", started_at=created),
        Job(**running, status="in_progress"),
        Job(**running, status="completed", conclusion=conclusion, completed_at=created + wait + 50),
    ]


class Tracker:
    def __init__(self):
        self.queues, self.buckets = Queues(), defaultdict(OpenBucket)

    def take(self, items, now):
        buckets = {at: self.buckets[at] for at in buckets_for(items, now)}
        absorb(self.queues, buckets, items)
        measure_waits(self.queues, buckets, now)

    def see(self, job, at):
        self.take([report_of(job, "lane", at)], at)

    @property
    def labels(self):
        return merge(self.buckets.values()).labels


@given(st.lists(st.sampled_from(["success", "failure", "cancelled"]), min_size=1), st.data())
def test_counts_are_the_same_in_any_order_and_with_repeats(conclusions, data):
    events = [each for n, result in enumerate(conclusions) for each in reports(n, 400, result)]
    repeats = data.draw(st.lists(st.sampled_from(events)))
    tracker = Tracker()
    for index, job in enumerate(data.draw(st.permutations(events + repeats))):
        tracker.see(job, T0 + 20_000 + index)
    tally = tracker.labels["linux"]
    assert (tally.started, tally.passed, tally.failed, tracker.queues.waiting) == (
        len(conclusions),
        conclusions.count("success"),
        conclusions.count("failure"),
        {},
    )


def test_a_queued_event_that_comes_after_the_start_does_not_erase_the_wait():
    tracker = Tracker()
    queued, started, _ = reports(0, 600)
    tracker.see(queued, T0 + 5000)
    tracker.see(started, T0 + 5001)
    assert tracker.labels["linux"].median == pytest.approx(600, rel=0.05)


@given(st.lists(st.floats(1, 86400), min_size=1))
def test_a_quantile_is_within_five_percent(waits):
    tally = Tally()
    for wait in waits:
        tally.note_wait(wait)
    assert tally.median == pytest.approx(sorted(waits)[(len(waits) - 1) // 2], rel=0.05)


def test_the_end_of_a_run_clears_jobs_whose_events_were_lost_but_not_a_later_attempts():
    tracker = Tracker()
    tracker.see(reports(0, 0)[0], T0)
    tracker.see(reports(9, 0)[0], T0 + 900)
    tracker.take([RunEnded(T0 + 901, 1, T0 + 800)], T0 + 901)
    assert list(tracker.queues.waiting) == [9]


def test_a_label_for_each_job_cannot_grow_a_bucket_without_end():
    tracker = Tracker()
    jobs = [reports(0, 1, label=f"run-{n}")[1] for n in range(MAX_LABELS + 20)]
    items = [report_of(replace(job, id=n), "lane", T0 + 2) for n, job in enumerate(jobs)]
    tracker.take(items, T0 + 2)
    assert (len(tracker.labels), tracker.labels[OTHER_LABELS].started) == (MAX_LABELS + 1, 20)
