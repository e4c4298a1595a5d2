"""How long to wait for records that are known to be there. A slow link looks like a stalled one until they come."""

import time

from topowatchd.sources.source import Outage

_MOST_SECONDS = 3600.0
_SLOW_FOR_SECONDS = 600.0
"""A link that was slow is taken to stay so. Finding that out anew would cost a rebalance with each backlog."""


class Patience:
    def __init__(self, seconds: float) -> None:
        self.seconds = self._usual = seconds
        self._slow_until = 0.0

    def exhausted(self, topic: str, waited: float) -> Outage:
        """The next connection waits twice as long, so that a fetch gets through in the end, at any rate."""
        self.seconds = min(2 * self.seconds, _MOST_SECONDS)
        self._slow_until = time.monotonic() + _SLOW_FOR_SECONDS
        return Outage(f"Kafka: no records came from topic {topic} in {waited:.0f} s; the link is stalled or slow")

    def restore(self) -> None:
        """No records are waiting."""
        if time.monotonic() >= self._slow_until:
            self.seconds = self._usual
