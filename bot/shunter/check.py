"""The released name of `shunter.validate`."""

from shunter.validate import check_repository, check_rollout, dispatch_obstacle

__all__ = ["check_repository", "check_rollout", "dispatch_obstacle"]
