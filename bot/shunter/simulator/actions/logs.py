"""The text of a job's log, as the runner would write it."""

import re
import time

from shunter.simulator.actions.state import MAIN_STEP, SET_UP, Job

_MARK = b"\xef\xbb\xbf"
_STAMPED = re.compile(rb"(\xef\xbb\xbf)?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z ")
# The runner starts each block of this size with a byte order mark.
_BLOCK_BYTES = 2 * 1024 * 1024


def job_log(job: Job) -> bytes | None:
    """None until the job ends, and if it never had a runner or lost it."""
    if not _has_log(job):
        return None
    lines = (line for step in job.steps for line in _lines(job, step))
    return _ready_made(job) or _written(job, list(lines))


def step_log(job: Job, position: int) -> bytes | None:
    """`position` counts from 0."""
    steps = list(job.steps)
    if not _has_log(job) or position >= len(steps) or job.steps[steps[position]] == "skipped":
        return None
    step = steps[position]
    return (step == _last_step(job) and _ready_made(job)) or _written(job, _lines(job, step))


def _has_log(job: Job) -> bool:
    lost = "in_progress" in job.steps.values() and job.outcome.log is None
    return job.status == "completed" and job.started_at is not None and not lost


def _last_step(job: Job) -> str:
    return job.outcome.step or MAIN_STEP


def _ready_made(job: Job) -> bytes | None:
    """A log that came from GitHub has its times already, and is served as it is."""
    log = job.outcome.log
    return log if log and _STAMPED.match(log) else None


def _lines(job: Job, step: str) -> list[bytes]:
    if job.steps[step] == "skipped":
        return []
    if step == SET_UP:
        lines = [b"Current runner version: '2.330.0'", f"Complete job name: {job.name}".encode()]
    else:
        lines = [f"##[group]Run {step}".encode(), b"##[endgroup]"]
    if step == _last_step(job):
        log = job.outcome.log or b""
        lines += log.removeprefix(_MARK).removesuffix(b"\n").split(b"\n") if log else []
        for error in job.outcome.errors:
            if (tagged := f"##[error]{error}".encode()) not in log:
                lines += tagged.split(b"\n")
    return lines


def _written(job: Job, lines: list[bytes]) -> bytes:
    second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(job.completed_at)).encode()
    text, next_block = bytearray(), 0
    for number, line in enumerate(lines):
        if len(text) >= next_block:
            next_block = len(text) + _BLOCK_BYTES
            text += _MARK
        text += b"%s.%07dZ %s\n" % (second, number % 10**7, line)
    return bytes(text)
