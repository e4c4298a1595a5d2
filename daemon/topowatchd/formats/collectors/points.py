"""Decodes a batch of a collector's records into columns of times and values."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.collectors.flat_json import FlatJson
from topowatchd.formats.collectors.formats import Decoder, GnmicEvents, PrometheusKafkaAdapter, Series, TelegrafJson
from topowatchd.formats.collectors.line_protocol import LineProtocol
from topowatchd.formats.collectors.otlp import OtlpJson, OtlpProtobuf
from topowatchd.formats.collectors.selection import Selection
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

_DECODERS: dict[str, type[Decoder]] = {
    "telegraf-json": TelegrafJson,
    "telegraf-line": LineProtocol,
    "gnmic": GnmicEvents,
    "prometheus-kafka-adapter": PrometheusKafkaAdapter,
    "prometheus": PrometheusKafkaAdapter,  # the same labels
    "otlp-json": OtlpJson,
    "otlp-proto": OtlpProtobuf,
}
_EXACT = 1 << 53
_SPEED = re.compile(r"(?:[\w-]+:)?SPEED_(?:(\d{1,5})([MG])B|UNKNOWN)")
"""OpenConfig's port-speed, which is read as Mbit/s."""


@dataclass(slots=True)
class Points:
    """A value is a float and the `rest` that it rounds off, so that a 64-bit counter loses no digit."""

    series: list[Series]
    records: list[Record]
    times: NDArray[np.float64]
    values: NDArray[np.float64]
    rests: NDArray[np.float64]
    rejections: list[Rejection]


def read_points(decoder: Decoder, records: Records) -> Points:
    """One bad point is refused alone: the others in its record are used."""
    series, sources, times, values, rests, rejections = [], [], [], [], [], []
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
                number = value if type(value) is int and 0 <= value < _EXACT else _number(value)
            except BadRecord as error:
                refused = error
                continue
            if number == number:  # NaN is missing
                series.append(key)
                sources.append(record)
                times.append(seconds)
                values.append(number)
                rests.append(value - int(number) if number >= _EXACT and type(value) is int else 0)
        if refused:
            rejections.append(refused.of(record))
    return Points(series, sources, np.array(times), np.array(values, float), np.array(rests, float), rejections)


def _seconds(time: Any, per_second: float | None) -> float:
    if type(time) not in (int, float, str):
        raise BadRecord("bad_time", f"time {time!r:.40} is neither a number nor text")
    try:
        return parse_time(time, per_second or (1.0 if isinstance(time, str) else epoch_unit(time)))
    except (ValueError, OverflowError) as error:
        raise BadRecord("bad_time", str(error)) from None


def _number(value: Any) -> float:
    if value is None:
        return math.nan
    if type(value) is str and (speed := _SPEED.fullmatch(value)):
        return float(speed[1] or "nan") * (1000 if speed[2] == "G" else 1)
    try:
        if type(value) is str:
            value = float(value)
        elif type(value) not in (int, float):
            raise ValueError
    except ValueError:
        raise BadRecord("wrong_type", f"value {value!r:.40} is not a number") from None
    if abs(value) > MAX_MAGNITUDE:
        raise BadRecord("infinite", f"a value is infinite, or beyond {MAX_MAGNITUDE:g}")
    return float(value)


def decoder_for(config: StreamConfig, selection: Selection | None = None) -> Decoder:
    """It picks the stream's own metrics, unless given others."""
    selection = Selection(config.spellings, config.measurement) if selection is None else selection
    return FlatJson(selection, config) if config.format == "json" else _DECODERS[config.format](selection)
