"""Reads one stream's samples in pages that stay within the server's limits."""

import math
from typing import NamedTuple

import numpy as np

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.selection import Selection
from topowatchd.formats.window import Window
from topowatchd.sources.prometheus.client import BadQuery, Client, TooMuch, TooSlow
from topowatchd.sources.prometheus.queries import evaluated, raw_samples, selector
from topowatchd.ticks.grid import REACH
from topowatchd.topology import Topology

_SAMPLES = 500_000
"""A page aims at this many: a hundredth of Prometheus's default limit, and about 15 MB."""
_FIRST_TICKS, _MOST_TICKS = 8, 10_000
"""A range query may have 11,000 steps."""
_SERIES_A_LINK = 6
_GROWTH, _RELIEF = 4, 1.02
_PATIENCE = 3600
"""Seconds for which a store may receive its samples late, as after an outage of remote writing."""


class Page(NamedTuple):
    window: Window
    behind: float
    """The seconds that are left to read. If none, there will be more after `pause` seconds."""
    pause: float


class Pager:
    """It keeps no position, so a page that is not used costs nothing but its time."""

    def __init__(self, config: StreamConfig, topology: Topology) -> None:
        self._config, self._period = config, float(config.period)
        self._selection = Selection(config.spellings)
        self._selector = selector(config.metrics, config.where)
        self._expected = len(topology.nodes) * (_SERIES_A_LINK if topology.circuits else 1)
        self._ticks, self._ceiling, self._head = float(_FIRST_TICKS), float(_MOST_TICKS), -math.inf

    def read(self, client: Client, since: float) -> Page:
        """The next page after `since`."""
        while True:
            until = since + self._ticks * self._period
            if until > self._head:
                self._head = client.now() - self._config.lateness_seconds
            try:
                return self._page(client, since, math.floor(min(until, self._head) * 1000) / 1000)
            except (TooMuch, TooSlow) as error:
                smallest = self._ticks <= 1
                self._ticks = self._ceiling = max(min(self._ticks, (self._head - since) / self._period) / 2, 1.0)
                if isinstance(error, TooSlow):
                    raise
                if smallest:
                    raise BadQuery(f"{error}. One period is too much for it; narrow the stream with `where`") from None

    def _page(self, client: Client, since: float, until: float) -> Page:
        period, at_head = self._period, until > self._head - 0.002
        first, last = math.floor(since / period + 1e-6) + 1, math.floor(until / period + 1e-6)
        if until <= since or (self._config.query and last < first):
            window = Window(since, [], np.empty(0, np.intp), np.empty(0), np.empty(0))
        elif self._config.query:
            window = evaluated(client, self._config.query, first * period, last * period, period)
            window = window._replace(until=(last + REACH) * period)
        else:
            window = raw_samples(client, self._selector, self._selection, since, until)
        if not at_head:
            self._resize(len(window.times), (until - since) / period)
            return Page(window, self._head - until, 0)
        newest = float(window.times.max(initial=since))
        if newest < until - 2 * period or not len(window.times):
            window = window._replace(until=max(newest, until - _PATIENCE))
        # The next tick can close when the head has passed all of its samples.
        closes = self._head / period - (0 if self._config.query else REACH)
        return Page(window, 0, (math.floor(closes) + 1 - closes) * period + 0.01)

    def _resize(self, samples: int, ticks: float) -> None:
        """An empty stretch says nothing about the next, so the topology bounds a page too."""
        self._ceiling = min(self._ceiling * _RELIEF, _MOST_TICKS)
        fitting = _SAMPLES / (samples / ticks if samples else self._expected)
        self._ticks = max(min(fitting, _GROWTH * self._ticks, self._ceiling), 1.0)
