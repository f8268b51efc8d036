import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.ci.state import Change
from shunter.ci.views import Card, Count, Snapshot, Tally, Workflow
from shunter.dashboard.axis import Axis
from shunter.dashboard.charts import DURATIONS, chart_of
from shunter.dashboard.flaky import flakiness_of
from shunter.dashboard.fleets import SPANS
from shunter.dashboard.timeline import timeline_of
from shunter.results.facts import Job, Run
from shunter.results.verdict import State

HOUR = 3600
moments = st.integers(1, 40 * 24 * HOUR)


@given(st.lists(st.tuples(moments, moments).map(sorted).map(tuple), max_size=8))
def test_an_axis_keeps_moments_in_order_and_within_its_ends(spans):
    axis = Axis(spans)
    places = [axis.place(moment) for moment in sorted(end for span in spans for end in span)]
    assert places == sorted(places)
    assert all(0 <= x <= 100 for x in places)
    assert len(axis.ticks) <= 8


def test_the_night_before_a_retry_is_folded_away():
    axis = Axis([(0, HOUR), (13 * HOUR, 14 * HOUR)])
    (fold,) = axis.folds
    assert fold.seconds == 12 * HOUR
    assert (axis.place(HOUR), axis.place(13 * HOUR)) == (48.08, 51.92)


def test_a_curve_breaks_where_nothing_was_measured():
    chart = chart_of("", DURATIONS, range(0, 4 * HOUR, HOUR), {"lf.": [0, 300, None, 600]})
    assert chart.curves[0].strokes == [[(12.5, 100), (37.5, 50)], [(87.5, 0)]]
    assert chart.rules == [(100, "0"), (50, "5 min"), (0, "10 min")]


@pytest.mark.parametrize("span", SPANS.values())
def test_no_two_ticks_of_a_chart_read_the_same(span):
    for steps in range(6, int(span.seconds // span.step) + 1):
        times = range(5 * span.step, (5 + steps) * span.step, span.step)
        chart = chart_of("", DURATIONS, times, {})
        texts = [time.strftime(chart.tick_format, time.gmtime(tick.at)) for tick in chart.ticks]
        assert len(set(texts)) == len(texts) > 0


def test_many_flakes_outrank_one_flake_in_one_run():
    tallies = [
        Tally("pull.yml", 2, {"often": Count(50, 1, 2, "new"), "steady": Count(9, 4)}),
        Tally("pull.yml", 1, {"often": Count(50, 0, 3, "old"), "once": Count(1, 0, 1)}),
    ]
    often, once = flakiness_of(tallies).jobs
    assert (often.name, often.rate, often.failed, often.last_url) == ("often", 0.05, 1, "new")
    assert once.name == "once"


def lines_of(*jobs, now):
    run = Run(id=1, workflow="a.yml", event="", head_sha="", status="", created_at=1, updated_at=1)
    change = Change(kind="push", head="", branch="main", base="main")
    card = Card(section="trunk", change=change, state=State.PENDING, headline="", began_at=1)
    workflow = Workflow(file="a.yml", state=State.PENDING, run=run)
    (group,) = timeline_of(Snapshot(card=card, workflows=(workflow,)), {1: jobs}, now).groups
    return group.lines


def test_a_queued_job_has_not_run_though_github_gives_it_a_start():
    job = Job(id=1, run_id=1, name="a", status="queued", created_at=10, started_at=10)
    (line,) = lines_of(job, now=70)
    assert (line.last.is_queued, line.last.waited, line.last.ran) == (True, 60, None)


def test_jobs_of_one_name_get_a_line_each():
    jobs = [Job(id=id, run_id=1, name="a", status="queued", created_at=10) for id in (1, 2)]
    assert [len(line.attempts) for line in lines_of(*jobs, now=70)] == [1, 1]
