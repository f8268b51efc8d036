"""Hands the event that intake has parsed to its lane, which saves unpacking and parsing it anew."""

from collections import OrderedDict

from shunter.events import Event

_MAX_BYTES = 512 * 1024  # of payloads. What does not fit is read from the store


class ParsedEvents:
    def __init__(self) -> None:
        self._events: OrderedDict[str, tuple[Event, int]] = OrderedDict()
        self._bytes = 0

    def keep(self, delivery_id: str, event: Event, size: int) -> None:
        """The oldest make room, since another replica may have handled them."""
        self.take(delivery_id)
        self._events[delivery_id] = event, size
        self._bytes += size
        while self._bytes > _MAX_BYTES:
            self.take(next(iter(self._events)))

    def take(self, delivery_id: str) -> Event | None:
        event, size = self._events.pop(delivery_id, (None, 0))
        self._bytes -= size
        return event
