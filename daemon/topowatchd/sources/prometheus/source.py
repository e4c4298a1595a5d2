"""Prometheus as the daemon's source. A stream's position is the time up to which it has been read."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from topowatchd.config import Config
from topowatchd.config.prometheus import PrometheusConfig
from topowatchd.config.stream import StreamConfig
from topowatchd.sources.background import in_background
from topowatchd.sources.prometheus.client import BadQuery, Client
from topowatchd.sources.prometheus.pager import Page, Pager
from topowatchd.sources.source import Delivery, Event, Position, Progress, Share
from topowatchd.stream import Batch, Stream
from topowatchd.topology import Topology

_REQUESTS_AT_ONCE = 4
_RETRY_SECONDS = 60.0
"""After which a query that the server refused is tried again."""


@dataclass(slots=True)
class _Reading:
    pager: Pager
    position: float | None = None
    request: Future[Page] | None = None
    due: float = 0.0
    behind: float | None = None
    """In seconds, as of the last page."""
    falling_behind: bool = False
    refusal: str = ""


class PrometheusSource:
    name = "Prometheus"

    def __init__(self, config: PrometheusConfig) -> None:
        self._settings, self._readings = config, dict[str, _Reading]()
        self._client: Client | None = None
        self._greeting: Future[float] | None = None
        self._shared = False

    @staticmethod
    def feeds(stream: StreamConfig) -> bool:
        return stream.format == "prometheus"

    def configure(self, config: Config, topologies: Mapping[str, Topology]) -> None:
        self._config, former = config, self._readings
        self._readings = {name: _Reading(Pager(config.streams[name], it)) for name, it in topologies.items()}
        for name in former.keys() & topologies.keys():
            self._readings[name].position, self._readings[name].behind = former[name].position, former[name].behind
        self._shared = False

    def seek(self, stream: str, position: Position) -> None:
        reading = self._readings[stream]
        reading.position = position if isinstance(position, float) else None
        reading.request, reading.due, reading.behind = None, 0.0, None

    def poll(self, running: Mapping[str, Stream], timeout: float) -> Sequence[Event]:
        if self._client is None or self._greeting is None:
            self._client = Client(self._settings)
            self._greeting = in_background(self._client.now)
        if not wait([self._greeting], timeout).done:
            return []
        connected_at, now = self._greeting.result(), time.monotonic()
        for reading in self._readings.values():
            if reading.refusal and now >= reading.due:
                reading.refusal, self._shared = "", False
        if not self._shared:
            return [self._share()]
        active = {name: it for name, it in self._readings.items() if name in running and not it.refusal}
        for name, reading in active.items():
            if reading.position is None:
                reading.position = max(connected_at - self._config.backfill, running[name].last_time or 0)
        requests: list[Future[Any]] = self._ask(self._client, list(active.values()))
        wait(requests or [Future()], timeout, FIRST_COMPLETED)
        ready = {name: it for name, it in active.items() if it.request and it.request.done()}
        # A failure comes first, so that no position moves past a page that is then not delivered.
        for reading in ready.values():
            if reading.request and (error := reading.request.exception()) and not isinstance(error, BadQuery):
                raise error
        events = [event for name, reading in ready.items() for event in self._take(name, reading)]
        self._ask(self._client, list(active.values()))
        return events

    def _share(self) -> Share:
        self._shared, refused = True, {name: it.refusal for name, it in self._readings.items() if it.refusal}
        return Share([name for name in self._readings if name not in refused], waiting=refused)

    def _ask(self, client: Client, readings: list[_Reading]) -> list[Future[Page]]:
        """Start the requests that are due, the longest due first. Returns all that are under way."""
        due = sorted((it for it in readings if not it.request and it.due <= time.monotonic()), key=lambda it: it.due)
        for reading in due[: max(_REQUESTS_AT_ONCE - sum(it.request is not None for it in readings), 0)]:
            reading.request = in_background(partial(reading.pager.read, client, reading.position or 0.0))
        return [reading.request for reading in readings if reading.request]

    def _take(self, name: str, reading: _Reading) -> list[Event]:
        request, reading.request = reading.request, None
        assert request is not None
        try:
            window, behind, pause = request.result()
        except BadQuery as error:
            reading.refusal, reading.due, self._shared = str(error), time.monotonic() + _RETRY_SECONDS, False
            return []
        reading.falling_behind = reading.behind is not None and behind >= reading.behind > 0
        reading.position, reading.behind, reading.due = float(window.until), behind, time.monotonic() + pause
        return [Delivery(name, Batch((name, 0), [], window))]

    def progress(self, stream: str) -> Progress:
        if (reading := self._readings.get(stream)) is None:
            return Progress()
        ticks = round((reading.behind or 0) / self._config.streams[stream].period)
        position = () if reading.position is None else reading.position
        return Progress(position, ticks, catching_up=reading.behind != 0, falling_behind=reading.falling_behind)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client, self._greeting, self._shared = None, None, False
        for reading in self._readings.values():
            reading.request, reading.behind = None, None
