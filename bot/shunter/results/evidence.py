"""What was looked up to explain a run's failures and sort them. It is stored, by run."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from shunter.joblogs import Finding, Location

MAX_ANNOTATIONS = 10  # the runner keeps no more errors of a step


class JobEvidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    needs_log: bool = False  # the verdict depends on it
    needs_base: bool = False  # likewise
    log: Literal["unread", "read", "missing", "skipped"] = "unread"
    log_tries: int = 0
    log_retry_at: float = 0.0
    finding: Finding | None = None
    # Whether the commit merged into has the same failure. `running` is not known yet.
    base: Literal["unknown", "running", "same", "other"] = "unknown"
    base_url: str = ""
    base_error: str = ""  # if the job fails there in another way
    since: str | None = None  # for a push: the earliest commit known to fail in the same way
    in_change: tuple[Location, ...] | None = None  # the finding's places in changed files


class Evidence(Struct, frozen=True, omit_defaults=True):
    errors: dict[int, str] = {}  # a job's error annotations, one on each line
    jobs: dict[int, JobEvidence] = {}
    base_commit: str = ""
    base_seen: str = ""  # a digest of what webhooks had told of the base's run
    base_read_at: float = 0.0

    def of(self, job_id: int) -> JobEvidence:
        return self.jobs.get(job_id) or JobEvidence()

    def with_job(self, job_id: int, **changes: Any) -> "Evidence":
        return replace(self, jobs=self.jobs | {job_id: replace(self.of(job_id), **changes)})
