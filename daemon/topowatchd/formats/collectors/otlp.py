"""OpenTelemetry's metrics in their JSON encoding."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from topowatchd.formats.collectors.formats import Decoder, Point, Series

_NO_ATTRIBUTES = Raw(b"[]")
_NO_RECORDED_VALUE = 1
_DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
_CUMULATIVE = "cumulative"


class _Message(Struct, rename="camel", gc=False):
    """OTLP spells its fields in camel case."""


class _DataPoint(_Message):
    attributes: Raw = _NO_ATTRIBUTES
    start_time_unix_nano: int = 0
    time_unix_nano: int | None = None
    as_int: int | None = None
    as_double: Any = None
    flags: int = 0


class _Data(_Message):
    data_points: list[_DataPoint] = []
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_Message):
    name: str = ""
    gauge: Raw = Raw()
    sum: Raw = Raw()


class _Scope(_Message):
    metrics: list[_Metric] = []


class _Resource(_Message):
    attributes: Raw = _NO_ATTRIBUTES


class _ResourceMetrics(_Message):
    resource: _Resource | None = None
    scope_metrics: list[_Scope] = []


class _Request(_Message):
    resource_metrics: list[_ResourceMetrics]


class _Attribute(_Message):
    key: str
    value: dict[str, Any] = {}


_decode_request = msgspec.json.Decoder(_Request).decode
_decode_data = msgspec.json.Decoder(_Data, strict=False).decode  # 64-bit integers come as strings or numbers
_decode_attributes = msgspec.json.Decoder(list[list[_Attribute] | None]).decode


class OtlpJson(Decoder):
    """A series' tags are its resource's attributes, overridden by its data point's."""

    def points(self, value: bytes) -> list[Point]:
        points: list[Point] = []
        for group in _decode_request(value).resource_metrics:
            resource = bytes(group.resource.attributes if group.resource else _NO_ATTRIBUTES)
            for scope in group.scope_metrics:
                for metric in scope.metrics:
                    if self.selection[metric.name] and (data := metric.sum or metric.gauge):
                        points += _points(metric.name, resource, _decode_data(data))
        return points

    def tags(self, series: Series) -> dict[str, str]:
        attributes = [attribute for level in _decode_attributes(b"[%b]" % series[2]) for attribute in level or ()]
        return {attribute.key: str(next(iter(attribute.value.values()), "")) for attribute in attributes}

    def is_counter(self, series: Series, kind: str | None) -> bool:
        """Deltas are rates by now. For the rest, `kind` overrules the record, as for a counter sent as a gauge."""
        return series[0] != "delta" and (kind == "counter" if kind else series[0] == _CUMULATIVE)


def _points(metric: str, resource: bytes, data: _Data) -> list[Point]:
    delta = data.aggregation_temporality in _DELTA
    kind = "delta" if delta else _CUMULATIVE if data.is_monotonic else ""
    points: list[Point] = []
    for point in data.data_points:
        value = point.as_double if point.as_int is None else point.as_int
        if value is None or point.flags & _NO_RECORDED_VALUE:
            continue
        if delta and isinstance(value, int | float):
            if not 0 < point.start_time_unix_nano < (point.time_unix_nano or 0):
                continue  # a series' first delta covers no known time
            value /= ((point.time_unix_nano or 0) - point.start_time_unix_nano) / 1e9
        points.append(((kind, metric, b"%b,%b" % (resource, point.attributes)), point.time_unix_nano, value))
    return points
