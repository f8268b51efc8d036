"""Gives all replicas one budget for each installation, and keeps it over a restart."""

import math
import secrets

from shunter.context import Services
from shunter.durations import HOUR
from shunter.github.creations import LearntLimit
from shunter.github.limits import Usage

_FRESH_SECONDS = 5.0


class Budgets:
    """Each process stores its own usage, and adds up that of the others."""

    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._clock = services.clock
        self._github = services.github
        self._process = secrets.token_hex(6)
        self._loaded_at: dict[int, float] = {}
        self._saved: dict[int, Usage] = {}

    async def load(self, installation: int) -> None:
        now = self._clock.now()
        if now < self._loaded_at.get(installation, -math.inf) + _FRESH_SECONDS:
            return
        self._loaded_at[installation] = now
        stored = await self._store.scan(f"usage/{installation}/", Usage)
        others = [usage for key, usage in stored if not key.endswith(self._process)]
        self._github.installation(installation).limits.share(others)

    def save(self, installation: int) -> None:
        usage = self._github.installation(installation).limits.usage()
        if usage != self._saved.get(installation, Usage()):
            self._saved[installation] = usage
            key = f"usage/{installation}/{self._process}"
            self._store.put_later(key, usage, ttl=_needed_for(usage.limits, self._clock.now()))


def _needed_for(limits: tuple[LearntLimit, ...], now: float) -> float:
    return max([2 * HOUR, *(limit.expires - now for limit in limits)])
