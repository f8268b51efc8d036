"""One chaos run: a time with faults, a time without, and the judgement."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from benchmarks.chaos.author import create_project
from benchmarks.chaos.crowd import Crowd
from benchmarks.chaos.judge import Finding, judge
from benchmarks.chaos.killer import Killer
from benchmarks.chaos.project import HOUR, MINUTE
from benchmarks.chaos.record import Record
from benchmarks.chaos.stage import Stage
from shunter.simulator import Chaos, GitHub

USUAL_FAULTS = Chaos(
    fail_webhook=0.04,
    lose_webhook=0.04,
    repeat_webhook=0.08,
    delay_webhook=0.15,
    max_webhook_delay=4 * MINUTE,
    error_before=0.03,
    error_after=0.04,
    rate_limit=0.003,
    list_run_late=0.3,
    title_run_late=0.2,
    max_run_lag=4 * MINUTE,
    stale_dispatch=0.15,
    missing_ref=0.03,
)
# Far worse than GitHub ever is. It finds more for each second spent.
HEAVY_FAULTS = replace(
    USUAL_FAULTS,
    fail_webhook=0.1,
    lose_webhook=0.2,
    error_before=0.1,
    error_after=0.12,
    rate_limit=0.01,
)

_ARRIVAL = 2 * MINUTE  # between two pull requests, on average
_FAULTY_TICK, _CALM_TICK = MINUTE, 20 * MINUTE
_FAULTY_TAIL = 20 * MINUTE
# Longer than the slowest way in which the bot makes up for a loss, the hourly redelivery.
_SILENCE = 90 * MINUTE
_LONGEST_CALM = 24 * HOUR
_NO_QUOTA = 10 * MINUTE
_OUTAGE = 3 * HOUR  # of the fleet that a label or the rollout chooses


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    seed: int
    pulls: int
    kills: int
    left_dead: int = 0  # so many of the killed servers never come back
    faults: Chaos = USUAL_FAULTS


@dataclass(frozen=True, slots=True)
class Outcome:
    record: Record
    kills: Counter[str]
    hours: float
    findings: list[Finding]


async def run(stage: Stage, trial: Trial) -> Outcome:
    github, timeline = stage.github, stage.github.timeline
    record = create_project(github)
    await stage.advance(MINUTE)
    began, span = timeline.now(), trial.pulls * _ARRIVAL

    crowd = Crowd(record, trial.seed)
    crowd.arrive(trial.pulls, within=span)
    killer = Killer(stage, trial.seed, left_dead=trial.left_dead)
    killer.plan(trial.kills, within=span)
    _start_faults(github, record.repo.installation.id, trial, span)
    timeline.after(span / 3, lambda: record.start_outage(_OUTAGE))
    faults_end = timeline.now() + _FAULTY_TAIL
    while timeline.now() < faults_end:
        if crowd.busy or timeline.now() < github.limits.blocked_until:
            faults_end = timeline.now() + _FAULTY_TAIL
        await stage.advance(_FAULTY_TICK)
        await killer.revive_due()

    killer.retire()
    github.faults.start_chaos(Chaos())
    timeline.note_activity()
    while timeline.now() < faults_end + _LONGEST_CALM and (
        timeline.busy
        or any(pull.is_queued for pull in record.repo.pull_requests)
        or timeline.now() < timeline.last_activity + _SILENCE
    ):
        await stage.advance(_CALM_TICK)
        await killer.revive_due()
    return Outcome(record, killer.kills, (timeline.now() - began) / HOUR, judge(record))


def _start_faults(github: GitHub, installation: int, trial: Trial, span: float) -> None:
    dice = random.Random(f"{trial.seed}/weather")
    faults, limits = github.faults, github.limits
    faults.start_chaos(replace(trial.faults, seed=trial.seed))
    faults.stale_merge_for = 2 * MINUTE
    # Where GitHub's behaviour is not known, the seed decides.
    faults.dispatch_returns_run = dice.random() < 0.5
    faults.partial_rerun_lists_all_jobs = dice.random() < 0.5
    faults.deleting_branch_cancels_runs = dice.random() < 0.5

    # Once, the hourly quota runs out. The bot is told to wait until the hour is over.
    usual, runs_out = limits.per_hour, dice.uniform(span / 2, span + HOUR)
    github.timeline.after(runs_out, lambda: setattr(limits, "per_hour", 0))
    github.timeline.after(runs_out + _NO_QUOTA, lambda: setattr(limits, "per_hour", usual))

    # Before that, it is short for an hour: others have used nine tenths of a large one.
    def shorten() -> None:
        limits.per_installation[installation] = 10 * usual
        quota = limits.quota(installation, github.timeline.now())
        quota.used, quota.reset = 9 * usual, int(github.timeline.now() + HOUR)
        github.timeline.after(HOUR, limits.per_installation.clear)

    if span / 2 > HOUR:
        github.timeline.after(dice.uniform(0, span / 2 - HOUR), shorten)
