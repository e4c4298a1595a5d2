"""A token bucket, so that a flood of bad records floods neither the log nor the rejected topic."""

import time


class Throttle:
    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = float(burst)
        self._filled = time.monotonic()

    def take(self, wanted: int = 1) -> int:
        """How many of `wanted` may pass now."""
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._filled) * self._per_second)
        self._filled = now
        granted = min(wanted, int(self._tokens))
        self._tokens -= granted
        return granted
