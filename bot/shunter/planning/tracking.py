"""Which runs count toward a change's verdict."""

from collections import defaultdict
from dataclasses import replace

from shunter.durations import duration
from shunter.fleet.labels import label_of
from shunter.markdown import listing
from shunter.planning import timing
from shunter.planning.plan import Entry
from shunter.planning.situation import RunDetails, Situation
from shunter.planning.watching import is_ignored, key_of, watched_runs
from shunter.results.facts import Job, Run
from shunter.results.tracks import Track
from shunter.results.verdict import Verdict, judge


def verdict_of(situation: Situation) -> Verdict:
    return judge(tracks_of(situation), situation.config, situation.prefixes)


def tracks_of(situation: Situation) -> list[Track]:
    basis = situation.round.basis
    if basis is None or not basis.usable:
        return []
    entries = situation.plan.entries
    tracks = [_dispatched(situation, entry) for entry in entries if entry.dispatched]
    watched = watched_runs(situation)
    for entry in entries:
        if not entry.dispatched and not left_out_of_verdict(situation, entry.workflow):
            key = key_of(situation, entry)
            tracks.append(_awaited(situation, key, entry, watched.pop(key, None)))
    names = {candidate.workflow: candidate.name for candidate in basis.candidates}
    for key, run in sorted(watched.items()):
        why = "started by a push" if run.event != situation.change.kind else ""
        tracks.append(Track(key, run.workflow, names.get(run.workflow, ""), why=why, run=run))
    return [_fill(situation, track) for track in tracks]


def left_out_of_verdict(situation: Situation, workflow: str) -> str:
    """Why a workflow that GitHub starts is not waited for, if it is not."""
    if is_ignored(situation, workflow):
        return "`watch.ignore` in the config leaves it out"
    return "it is disabled" if situation.round.disabled.get(workflow) else ""


def long_queued(track: Track, by: float) -> list[Job]:
    """Jobs that had waited long by that time, while no job began on their labels."""
    began: dict[tuple[str, ...], float] = defaultdict(float)
    for job in track.jobs:
        if job.had_runner:
            began[job.labels] = max(began[job.labels], job.started_at or 0.0)
    return [
        job
        for job in track.jobs
        if job.status == "queued"
        and job.created_at is not None
        and max(job.created_at, began[job.labels]) + timing.LONG_QUEUE <= by
    ]


def starved_jobs(situation: Situation, track: Track) -> list[Job]:
    """Its jobs that are queued on labels on which nothing starts, in any run of the repository."""
    starved = situation.health.labels(situation.now, "starved")
    if not starved or not track.running:
        return []
    for job in track.jobs:  # the repository's lane hears of a start a little later
        label = label_of(job.labels)
        started_at = (job.started_at or 0.0) if job.had_runner else 0.0
        if label in starved and started_at > situation.health.outages[label].since:
            starved.remove(label)
    return [job for job in track.jobs if job.status == "queued" and label_of(job.labels) in starved]


def deadline(situation: Situation, track: Track) -> float:
    """When a track that stays silent counts as stuck."""
    round = situation.round
    dispatch = round.dispatches.get(track.key)
    wished_at = dispatch.wished_at if dispatch else round.began_at
    return max(track.changed_at, wished_at, round.stirred_at) + situation.config.timeout


def _dispatched(situation: Situation, entry: Entry) -> Track:
    track = Track(entry.workflow, entry.workflow, entry.name, True, True, entry.why)
    dispatch = situation.round.dispatches.get(entry.workflow)
    if dispatch is None:
        return replace(track, waiting="starting" if situation.cleared else "waits for approval")
    run = situation.runs.get(dispatch.run_id or 0)
    inputs = [f"{name}={value}" for name, value in dispatch.overrides.items()]
    return replace(
        track,
        why=f"{entry.why} with {listing(inputs)}" if inputs else entry.why,
        run=run if run and run.head_sha == situation.round.commit else None,
        waiting="dispatched" if dispatch.sends else "not started yet",
        obstacle=dispatch.obstacle,
        earlier_attempts=dispatch.earlier_attempts,
        failed_before=frozenset(dispatch.failed_before),
    )


def _awaited(situation: Situation, key: str, entry: Entry, run: Run | None) -> Track:
    track = Track(key, entry.workflow, entry.name, awaited=True, run=run)
    round = situation.round
    if run is not None:
        return track
    if situation.change.mergeable is False:
        obstacle = "GitHub starts no run while the pull request has a merge conflict"
    elif round.listed_at >= round.began_at + timing.MISSING_RUN:
        obstacle = (
            f"the base branch calls for it, and GitHub started no run in "
            f"{duration(timing.MISSING_RUN)}. Push again, or close and reopen; "
            "if this change removes its trigger on purpose, a maintainer can `/ci override`"
        )
    else:
        return replace(track, waiting="waiting for GitHub to start it")
    return replace(track, obstacle=obstacle)


def _fill(situation: Situation, track: Track) -> Track:
    round, run = situation.round, track.run
    halt, rerun = round.halts.get(track.key), round.reruns.get(track.key)
    if halt and (run is None or (halt.run_id in (None, run.id) and run.attempt <= halt.attempt)):
        track = replace(track, cancelled_by=halt.by)
    if run is not None:
        details = situation.details.get(run.id) or RunDetails()
        track = replace(
            track,
            all_jobs=tuple(details.jobs.values()),
            listed=details.listed_attempt >= run.attempt,
            evidence=details.evidence,
            retrying=rerun is not None and (rerun.run_id, rerun.attempt) == (run.id, run.attempt),
            retry_refused=round.refused_retries.get(track.key) == run.attempt,
        )
        if jobs := starved_jobs(situation, track):
            labels = sorted({", ".join(job.labels) for job in jobs})
            track = replace(track, starved_labels=tuple(labels))
    under_way = run is not None or track.key in round.dispatches
    if under_way and not track.finished and situation.now >= deadline(situation, track):
        track = replace(track, stuck=True)
    return track
