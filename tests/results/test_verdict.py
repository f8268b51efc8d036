from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from shunter.config import Config, FailuresConfig
from shunter.results.facts import Job, Run, latest_jobs
from shunter.results.summary import fit
from shunter.results.tracked import TrackedRun
from shunter.results.verdict import State, judge

CONCLUSIONS = ["success", "failure", "cancelled", "skipped", "timed_out", "neutral"]


def run(conclusion, attempt=1, status=None, updated_at=0):
    return Run(
        id=1,
        workflow="a.yml",
        event="workflow_dispatch",
        head_sha="a",
        status=status or ("completed" if conclusion else "in_progress"),
        conclusion=conclusion,
        attempt=attempt,
        created_at=0,
        updated_at=updated_at,
    )


def job(number, conclusion, attempt=1, name="linux"):
    status = "completed" if conclusion else "queued"
    return Job(
        id=number, run_id=1, name=name, status=status, conclusion=conclusion, attempt=attempt
    )


@st.composite
def tracked_runs(draw):
    endings = [None, *CONCLUSIONS, "stale", "startup_failure", "action_required"]
    jobs = draw(st.lists(st.sampled_from([None, "success", *CONCLUSIONS]), max_size=3))
    return TrackedRun(
        "a.yml",
        "a.yml",
        dispatched=True,
        run=draw(st.none() | st.builds(run, st.sampled_from(endings))),
        all_jobs=tuple(job(n, each, name=f"linux-{n}") for n, each in enumerate(jobs)),
        listed=draw(st.booleans()),
        retrying=draw(st.booleans()),
        cancelled_by=draw(st.sampled_from(["", "", "ada"])),
    )


def skipped_itself(tracked):
    return tracked.run.conclusion in ("skipped", "success" if tracked.skipped else "")


@given(st.lists(tracked_runs(), min_size=1, max_size=2))
def test_it_passes_exactly_when_every_run_succeeded_and_was_read_in_full(drawn):
    sound = all(
        each.run
        and each.listed
        and (each.run.conclusion == "success" if each.jobs else skipped_itself(each))
        and not (each.retrying or each.cancelled_by)
        and (each.passed or not any(job.finished for job in each.jobs))
        for each in drawn
    )
    assert (judge(drawn, Config()).state is State.PASSED) == bool(sound)


def test_an_allowed_failure_does_not_excuse_a_job_whose_end_is_unknown():
    config = Config(failures=FailuresConfig(allow=("unstable",)))
    shaky = job(1, "failure", name="unstable")
    for other, state in [("success", State.PASSED), (None, State.FAILED)]:
        jobs = (shaky, job(2, other))
        tracked = TrackedRun(
            "a", "a.yml", dispatched=True, run=run("failure"), all_jobs=jobs, listed=True
        )
        assert judge([tracked], config).state is state


@given(
    st.permutations([job(1, "failure"), job(2, "failure"), job(3, "success"), job(4, "success", 2)])
)
def test_rerunning_one_of_several_namesakes_leaves_the_others_failure(jobs):
    assert sorted(each.conclusion for each in latest_jobs(jobs)) == [
        "failure",
        "success",
        "success",
    ]


def test_reports_on_a_run_rank_in_the_order_of_its_life():
    life = [
        run("action_required", updated_at=1),
        run(None, status="queued", updated_at=2),
        run(None, updated_at=2),
        run("failure", updated_at=2),
        run(None, attempt=2, status="queued", updated_at=2),
    ]
    assert all(earlier.rank < later.rank for earlier, later in pairwise(life))


@given(st.lists(st.text(max_size=200), max_size=30))
def test_a_summary_keeps_to_its_limit_and_is_cut_from_the_end(lines):
    text = fit(["first", *lines], 600)
    assert len(text.encode()) <= 600
    assert text.startswith("first")
    assert "were cut" in text or text == "\n".join(["first", *lines]).strip()
