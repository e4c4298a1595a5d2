"""Decodes a batch of a collector's records into columns of times and values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatchd.formats.collectors.formats import Decoder, GnmicEvents, PrometheusKafkaAdapter, Series, TelegrafJson
from topowatchd.formats.collectors.line_protocol import LineProtocol
from topowatchd.formats.collectors.otlp import OtlpJson
from topowatchd.formats.records import (
    MAX_MAGNITUDE,
    UNREADABLE,
    BadRecord,
    Record,
    Records,
    Rejection,
    payload,
    unreadable,
)
from topowatchd.text.times import epoch_unit, parse_time

DECODERS: dict[str, type[Decoder]] = {
    "telegraf-json": TelegrafJson,
    "telegraf-line": LineProtocol,
    "gnmic": GnmicEvents,
    "prometheus-kafka-adapter": PrometheusKafkaAdapter,
    "otlp-json": OtlpJson,
}
_COUNTER_LIMIT = 1 << 64


@dataclass(slots=True)
class Points:
    """A value is `whole + rest`, so that a 64-bit counter loses no digit."""

    series: list[Series]
    records: list[Record]
    times: NDArray[np.float64]
    whole: NDArray[np.uint64]
    rest: NDArray[np.float64]
    rejections: list[Rejection]


def read_points(decoder: Decoder, records: Records) -> Points:
    """One bad point is refused alone: the others in its record are used."""
    series, sources, times, wholes, rests, rejections = [], [], [], [], [], []
    per_second = decoder.per_second
    last_time, seconds = object(), math.nan
    for record in records:
        refused = None
        try:
            points = decoder.points(payload(record.value))
        except BadRecord as error:
            points, refused = [], error
        except UNREADABLE as error:
            points, refused = [], unreadable(error)
        for key, time, value in points:
            try:
                if time != last_time:
                    seconds, last_time = _seconds(time, per_second), time
                if type(value) is str and len(value) < 30 and value.isdecimal():
                    value = int(value)
                whole, rest = (value, 0.0) if type(value) is int and 0 <= value < _COUNTER_LIMIT else _split(value)
            except BadRecord as error:
                refused = error
                continue
            if rest == rest:  # NaN is missing
                series.append(key)
                sources.append(record)
                times.append(seconds)
                wholes.append(whole)
                rests.append(rest)
        if refused:
            rejections.append(refused.of(record))
    return Points(series, sources, np.array(times), np.array(wholes, np.uint64), np.array(rests), rejections)


def _seconds(time: Any, per_second: float | None) -> float:
    if type(time) not in (int, float, str):
        raise BadRecord("bad_time", f"time {time!r:.40} is neither a number nor text")
    try:
        return parse_time(time, per_second or (1.0 if isinstance(time, str) else epoch_unit(time)))
    except (ValueError, OverflowError) as error:
        raise BadRecord("bad_time", str(error)) from None


def _split(value: Any) -> tuple[int, float]:
    if value is None:
        return 0, math.nan
    try:
        if type(value) is str:
            value = float(value)
        elif type(value) not in (int, float):
            raise ValueError
    except ValueError:
        raise BadRecord("wrong_type", f"value {value!r:.40} is not a number") from None
    if abs(value) > MAX_MAGNITUDE:
        raise BadRecord("infinite", f"a value is infinite, or beyond {MAX_MAGNITUDE:g}")
    if 0 <= value < _COUNTER_LIMIT:
        return int(value), float(value % 1)
    return 0, float(value)
