"""How long a pass waits for things, in seconds."""

from zlib import crc32

from shunter.durations import MINUTE

# A request that got no clear answer may have acted. It is not repeated within this time.
GRACE = 5 * MINUTE
# How long a webhook is given to arrive before the API is asked.
WEBHOOK_LAG = MINUTE
# An open run that has been silent for this long is polled.
SILENCE = 20 * MINUTE
# The same, for a pull request's run with a job under way, while the quota is short.
SILENCE_ON_SHORT_QUOTA = 120 * MINUTE
# A job that has been queued for this long has its runner label named on the check.
LONG_QUEUE = 15 * MINUTE
# A run that GitHub should have started, and has not by now, fails the check.
MISSING_RUN = 30 * MINUTE
# A cancelled run that still goes on, through `if: always()`, is cancelled by force.
FORCE_CANCEL = 10 * MINUTE
# A plan on which nothing has run yet is made again when it is older than this.
FRESH_PLAN = 10 * MINUTE
# Open pull requests and merge groups are compared with GitHub's list this often.
SWEEP = 30 * MINUTE
# Job events are gathered for this long, at least and at most, before the checks are updated.
COALESCE = (10.0, MINUTE)
COALESCE_URGENT = 2.0


def staggered(name: str, now: float, shortest: float, longest: float) -> float:
    """When a wait ends. Each name has moments of its own, so that timers set together end apart."""
    period = longest - shortest
    offset = crc32(name.encode()) / 2**32 * period
    return ((now + shortest - offset) // period + 1) * period + offset


def backoff(waited: float, shortest: float, longest: float) -> float:
    """The pause before the next poll, which grows with the time already waited."""
    return min(max(waited / 2, shortest), longest)
