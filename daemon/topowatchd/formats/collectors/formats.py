"""One reader for each collector that writes JSON.

A record is decoded only as far as needed. Its tags stay raw bytes, which identify the series, and are
decoded once, when the series is first seen.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw, Struct

from topowatchd.formats.collectors.selection import Selection

Series = tuple[str, str, bytes]
"""Measurement, metric and undecoded tags."""

Point = tuple[Series, Any, Any]
"""A series, with a time and a value as the record gives them."""

_NO_TAGS = Raw(b"{}")
_decode_tags = msgspec.json.Decoder(dict[str, str | int | float | bool | None] | None).decode


class Decoder(ABC):
    """Picks the selected metrics. Bad bytes raise one of `records.UNREADABLE`."""

    per_second: float | None = 1e9
    """The unit of numeric times. None tells it from their size."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    @abstractmethod
    def points(self, value: bytes) -> list[Point]: ...

    def tags(self, series: Series) -> dict[str, str]:
        return {tag: str(text) for tag, text in (_decode_tags(series[2]) or {}).items()}

    def is_counter(self, series: Series, kind: str | None) -> bool:
        return kind != "gauge"

    def _picked(self, measurement: str, fields: dict[str, Any]) -> Iterable[str]:
        return filter(self.selection.__getitem__, fields) if self.selection.measurement in (None, measurement) else ()


class _TelegrafMetric(Struct, gc=False):
    name: str = ""
    tags: Raw = _NO_TAGS
    fields: dict[str, Any] | None = None
    timestamp: Any = None
    metrics: "list[_TelegrafMetric] | None" = None


class TelegrafJson(Decoder):
    per_second = None
    _decode = msgspec.json.Decoder(_TelegrafMetric).decode

    def points(self, value: bytes) -> list[Point]:
        record, points = self._decode(value), []
        for metric in (record,) if record.metrics is None else record.metrics:
            if metric.fields is None:
                raise msgspec.ValidationError("Object missing required field `fields`")
            for name in self._picked(metric.name, metric.fields):
                points.append(((metric.name, name, bytes(metric.tags)), metric.timestamp, metric.fields[name]))
        return points


class _GnmicEvent(Struct, gc=False):
    name: str
    timestamp: Any = None
    tags: Raw = _NO_TAGS
    values: dict[str, Any] = {}


class GnmicEvents(Decoder):
    _decode = msgspec.json.Decoder(list[_GnmicEvent] | _GnmicEvent).decode

    def points(self, value: bytes) -> list[Point]:
        record = self._decode(value)
        return [
            ((event.name, name, bytes(event.tags)), event.timestamp, event.values[name])
            for event in (record if isinstance(record, list) else (record,))
            for name in self._picked(event.name, event.values)
        ]


class _PrometheusSample(Struct, gc=False):
    name: str
    timestamp: Any
    value: Any
    labels: Raw = _NO_TAGS


class PrometheusKafkaAdapter(Decoder):
    per_second = None
    _decode = msgspec.json.Decoder(_PrometheusSample).decode

    def points(self, value: bytes) -> list[Point]:
        sample = self._decode(value)
        if not self.selection[sample.name]:
            return []
        return [(("", sample.name, bytes(sample.labels)), sample.timestamp, sample.value)]
