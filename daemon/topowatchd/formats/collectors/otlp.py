"""OpenTelemetry's metrics as JSON and as protobuf."""

from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Raw, Struct
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData, NumberDataPoint, Sum
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from topowatchd.formats.collectors.formats import Decoder, Point, Series
from topowatchd.formats.records import BadRecord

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


class _Otlp(Decoder):
    """A series' tags are its resource's attributes, overridden by its data point's."""

    def is_counter(self, series: Series, kind: str | None) -> bool:
        """Deltas are rates by now. For the rest, `kind` overrules the record, as for a counter sent as a gauge."""
        return series[0] != "delta" and (kind == "counter" if kind else series[0] == _CUMULATIVE)


class OtlpJson(_Otlp):
    def points(self, value: bytes) -> list[Point]:
        points: list[Point] = []
        for group in _decode_request(value).resource_metrics:
            resource = bytes(group.resource.attributes if group.resource else _NO_ATTRIBUTES)
            for scope in group.scope_metrics:
                for metric in scope.metrics:
                    if self.selection[metric.name] and (data := metric.sum or metric.gauge):
                        sums = _decode_data(data)
                        for it in sums.data_points:
                            number = it.as_double if it.as_int is None else it.as_int
                            points += _point(metric.name, b"%b,%b" % (resource, it.attributes), sums, it, number)
        return points

    def tags(self, series: Series) -> dict[str, str]:
        attributes = [attribute for level in _decode_attributes(b"[%b]" % series[2]) for attribute in level or ()]
        return {attribute.key: str(next(iter(attribute.value.values()), "")) for attribute in attributes}


class OtlpProtobuf(_Otlp):
    """Tags are kept as a resource message with all their attributes: joined messages read as one."""

    def points(self, value: bytes) -> list[Point]:
        try:
            request = MetricsData.FromString(value)
        except DecodeError:
            raise BadRecord(
                "malformed", "not OTLP protobuf; with `encoding: otlp_json` the format is otlp-json"
            ) from None
        points: list[Point] = []
        for group in request.resource_metrics:
            resource = Resource(attributes=group.resource.attributes).SerializeToString()
            for metric in (metric for scope in group.scope_metrics for metric in scope.metrics):
                if self.selection[metric.name]:
                    for it in metric.sum.data_points or metric.gauge.data_points:
                        tags = resource + Resource(attributes=it.attributes).SerializeToString()
                        points += _point(metric.name, tags, metric.sum, it, _chosen(it))
        return points

    def tags(self, series: Series) -> dict[str, str]:
        return {it.key: str(_chosen(it.value, "")) for it in Resource.FromString(series[2]).attributes}


def _chosen(message: NumberDataPoint | AnyValue, default: str | None = None) -> Any:
    return getattr(message, field) if (field := message.WhichOneof("value")) else default


def _point(metric: str, tags: bytes, data: _Data | Sum, point: _DataPoint | NumberDataPoint, value: Any) -> list[Point]:
    """None at all if it holds no value."""
    delta = data.aggregation_temporality in _DELTA
    if value is None or point.flags & _NO_RECORDED_VALUE:
        return []
    if delta and isinstance(value, int | float):
        if not 0 < point.start_time_unix_nano < (point.time_unix_nano or 0):
            return []  # a series' first delta covers no known time
        value /= ((point.time_unix_nano or 0) - point.start_time_unix_nano) / 1e9
    elif data.is_monotonic and isinstance(value, int):
        value %= 2**64  # OTLP's integers are signed, and devices' counters are not
    kind = "delta" if delta else _CUMULATIVE if data.is_monotonic else ""
    return [((kind, metric, tags), point.time_unix_nano or None, value)]
