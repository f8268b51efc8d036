"""Validation of a repository's config against its workflows. Nothing here does I/O."""

from shunter.validate.dispatch import dispatch_obstacle
from shunter.validate.repository import check_repository, check_rollout

__all__ = ["check_repository", "check_rollout", "dispatch_obstacle"]
