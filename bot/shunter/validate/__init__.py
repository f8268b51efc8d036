"""Validation of a repository's config against its workflows. Nothing here does I/O."""

from shunter.validate.dispatch import dispatch_obstacle
from shunter.validate.repository import check_repository, check_rollout, what_counts

__all__ = ["check_repository", "check_rollout", "dispatch_obstacle", "what_counts"]
