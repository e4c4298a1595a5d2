"""The newest samples that a server holds, for `init` and `check --sample`."""

import numpy as np

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.selection import Selection
from topowatchd.formats.window import Window
from topowatchd.sources.prometheus.client import Client, TooMuch
from topowatchd.sources.prometheus.queries import evaluated, raw_samples, selector

LOOK_BACK = 30 * 86_400
_STALE = 300
"""Seconds for which Prometheus takes a sample to be current."""
_TICKS_AT_LEAST, _TICKS_AT_MOST = 3, 200


def last_seen(client: Client, matching: str) -> float | None:
    """A recent time at which some of these series had a current sample."""
    now, age = client.now(), 0.0
    while age < LOOK_BACK:
        if client.results("query", query=f"count({matching})", time=f"{now - age:.3f}"):
            return now - age
        age += max(_STALE, age / 4)
    # A short history can lie between those moments. The whole stretch costs little, since it is nearly empty.
    times = evaluated(client, f"count({matching})", now - LOOK_BACK, now, _STALE).times
    return float(times[-1]) if len(times) else None


def latest_samples(client: Client, matching: str, selection: Selection, until: float, span: float) -> Window:
    """Of the `span` before `until`, or of as much of it as the server's limits allow."""
    while True:
        try:
            return raw_samples(client, matching, selection, until - span, until)
        except TooMuch:
            if (span := span / 2) < 1:
                raise


def newest_window(client: Client, stream: StreamConfig, series: int, count: int) -> Window | None:
    """About `count` samples, if there are so many `series`. None if the server holds none of the stream's."""
    span = float(np.clip(count // series, _TICKS_AT_LEAST, _TICKS_AT_MOST)) * stream.period
    if stream.query:
        last = client.now() // stream.period * stream.period
        return evaluated(client, stream.query, last - span, last, stream.period)
    matching = selector(stream.metrics, stream.where)
    if (until := last_seen(client, matching)) is None:
        return None
    selection = Selection(stream.spellings)
    window = latest_samples(client, matching, selection, until, span)
    # The newest may be some minutes older than that.
    recent = window.times.max(initial=0) > until - 2 * stream.period
    return window if recent else latest_samples(client, matching, selection, until, span + _STALE)
