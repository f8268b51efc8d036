"""Prunes the store, and saves the API quotas to it."""

import logging

from shunter.context import Services
from shunter.github.limits import Quota
from shunter.runtime.status import QUOTAS

_LOGGER = logging.getLogger("shunter.runtime")

_DAY = 24 * 3600.0
# GitHub redelivers for three days, and Enterprise Server for seven.
DONE_KEPT = 4 * _DAY
DONE_KEPT_ON_ENTERPRISE = 8 * _DAY
PARKED_KEPT = 30 * _DAY

_PRUNE_EVERY = 600.0
_CHUNK = 500  # small enough that intake does not notice
_QUOTA_KEPT = _DAY


class Upkeep:
    """Sets no timer: an idle store does not grow, and a busy scheduler calls it often."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._prune_at = 0.0
        self._saved: dict[int, Quota] = {}
        enterprise = services.settings.github_api_url.endswith("/api/v3")
        self._done_kept = DONE_KEPT_ON_ENTERPRISE if enterprise else DONE_KEPT

    def pruning_due(self) -> bool:
        return self._services.clock.now() >= self._prune_at

    async def prune(self) -> None:
        now = self._services.clock.now()
        self._prune_at = now + _PRUNE_EVERY
        while await self._store.prune(_CHUNK) == _CHUNK:
            pass
        while await self._store.inbox.prune_done(now - self._done_kept, _CHUNK) == _CHUNK:
            pass
        for delivery in await self._store.inbox.prune_parked(now - PARKED_KEPT):
            _LOGGER.warning("Dropped a delivery parked for 30 days.", extra={"delivery": delivery})

    def save_quotas(self) -> None:
        quotas = self._services.github.quotas()
        for installation, quota in quotas.items():
            if self._saved.get(installation) != quota:
                # Replicas report in any order. The later window wins, and in it the lower count.
                rank = int(quota.reset) % 2**38 * 2**24 - min(quota.remaining, 2**24 - 1)
                self._store.put_later(f"{QUOTAS}{installation}", quota, ttl=_QUOTA_KEPT, rank=rank)
        self._saved = quotas
