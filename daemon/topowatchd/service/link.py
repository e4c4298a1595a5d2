"""The state of the connection to one source. After any trouble it backs off, while the other sources go on."""

import logging
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from topowatchd.errors import InputError
from topowatchd.service.view import Connection
from topowatchd.sources.source import CannotRun, Outage, Source

log = logging.getLogger(__name__)

_FIRST_BACKOFF_SECONDS = 0.25
_LAST_BACKOFF_SECONDS = 15.0
_STEADY_SECONDS = 30.0


class Link:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.state = Connection()
        self.has_connected = False
        self._retry_at = time.monotonic()
        self._backoff = _FIRST_BACKOFF_SECONDS

    @property
    def connected(self) -> bool:
        return self.state.connected

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._retry_at

    def note_connected(self) -> None:
        self.state, self.has_connected = Connection(True, "", self.state.outages), True

    @contextmanager
    def guarded(self, on_outage: Callable[["Link"], None]) -> Iterator[None]:
        """Around any use of the connection. What only an operator can mend ends a daemon that has never had it."""
        try:
            yield
        except (Outage, InputError) as error:
            if isinstance(error, CannotRun) or not (self.has_connected or isinstance(error, Outage)):
                raise
            self.state = Connection(False, str(error), self.state.outages + (not self.state.error))
            if time.monotonic() - self._retry_at > _STEADY_SECONDS:
                self._backoff = _FIRST_BACKOFF_SECONDS
            pause = self._backoff * random.uniform(0.5, 1)
            log.warning("%s (connecting again in %.1f s)", error, pause)
            on_outage(self)
            self.source.close()
            self._retry_at, self._backoff = time.monotonic() + pause, min(2 * self._backoff, _LAST_BACKOFF_SECONDS)
