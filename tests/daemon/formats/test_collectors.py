import json

import pytest

from support.collectors import FORMATS, sample, settings
from support.streams import START, Record, ring, stream_config
from topowatchd.formats.collectors.mapping import Mapping
from topowatchd.formats.collectors.points import decoder_for, read_points
from topowatchd.formats.collectors.selection import Selection
from topowatchd.formats.collectors.template import Template
from topowatchd.text.names import UnknownNames
from topowatchd.topology.slots import Slots


def records_of(*values):
    values = [value.encode() if isinstance(value, str) else value for value in values]
    return [Record("t", 0, offset, None, value) for offset, value in enumerate(values)]


def read(format, metric, *values, measurement=None):
    reader = decoder_for(stream_config(**settings(format)), Selection({None: (metric,)}, measurement))
    points = read_points(reader, records_of(*values))
    columns = (points.series, points.times.tolist(), points.values.tolist(), points.rests.tolist())
    found = [
        (reader.tags(series), time, int(value) + int(rest) if rest else value)
        for series, time, value, rest in zip(*columns, strict=True)
    ]
    return found, [rejection.reason for rejection in points.rejections]


@pytest.mark.parametrize("format", FORMATS)
def test_a_64_bit_counter_keeps_every_digit(format):
    [(_, time, value)], rejected = read(format, FORMATS[format][1], sample("r1", 0, 2**64 - 3, format=format))
    assert (time, value, rejected) == (START, 2**64 - 3, [])


@pytest.mark.parametrize("format", FORMATS)
def test_other_metrics_are_ignored_and_garbage_is_rejected(format):
    assert read(format, "other", sample("r1", 0, 1, format=format)) == ([], [])
    assert read(format, "other", b"\x00\xff", None, b'{"hello": 1}')[1][:2] == ["malformed", "tombstone"]
    assert len(read(format, "hello", b'{"hello": 1}')[1]) == 1


def test_flat_json_with_named_fields_in_lists_and_lines():
    fields = {"time": "at", "metric": "key", "value": "v", "tags": ["queue"]}
    decoder = decoder_for(stream_config(**settings("json"), fields=fields))
    row = {"at": "2027-01-15T08:00:00Z", "key": "out", "v": "5", "router": "r1", "queue": 2, "seq": 9}
    text = f"{json.dumps(row, indent=1)}\n{json.dumps([row | {'key': 'in'}, row | {'v': 6}])}"
    points = read_points(decoder, records_of(text, json.dumps(row | {"key": None}), '{"key": "out", "v": 1}'))
    assert (points.times.tolist(), points.values.tolist()) == ([START] * 2, [5, 6])
    assert decoder.tags(points.series[0]) == {"queue": "2", "router": "r1"}
    assert [rejection.reason for rejection in points.rejections] == ["wrong_type", "bad_time"]


@pytest.mark.parametrize("stamp", [START, START * 10**3, START * 10**6, START * 10**9, "2027-01-15T08:00:00Z"])
def test_telegraf_times_in_any_unit_and_in_a_batch(stamp):
    metric = {"name": "cpu", "fields": {"load": 0.25}, "timestamp": stamp}
    batch = json.dumps({"metrics": [metric, metric | {"name": "disk"}]})
    assert read("telegraf-json", "load", batch, measurement="cpu") == ([({}, START, 0.25)], [])


def test_line_protocol_escapes_strings_and_several_lines():
    lines = (
        b"# a comment\n\n"
        rb'my\ port,a\=b=c\,d\ e,path=C:\tmp note="x,rx\ b=1 \"q\"",rx\ b=-1.5e3,ok=true 1800000000000000000' b"\r\n"
        rb"my\ port xrx\ b=5i,rx\ b=7i 1800000010000000000" b"\n"
        rb"other rx\ b=8i 1800000010000000000"
    )  # fmt: skip
    found, rejected = read("telegraf-line", "rx b", lines, measurement="my port")
    assert found == [({"a=b": "c,d e", "path": r"C:\tmp"}, START, -1500), ({}, START + 10, 7)]
    assert not rejected
    assert read("telegraf-line", "rx", "port rx=1i", "port rx=true 1", "port rx", 'port rx="1')[1] == [
        "bad_time",
        "wrong_type",
        "malformed",
        "malformed",
    ]


def test_gnmic_single_events_and_one_bad_value_among_good_ones():
    event = {"name": "s", "timestamp": START * 10**9, "tags": {"source": "r1"}}
    assert read("gnmic", "/x", json.dumps(event | {"values": {"/x": 4}})) == ([({"source": "r1"}, START, 4)], [])
    events = [event | {"values": {"/x": "up"}}, event | {"deletes": ["/x"]}, event | {"values": {"/x": "5"}}]
    assert read("gnmic", "/x", json.dumps(events)) == ([({"source": "r1"}, START, 5)], ["wrong_type"])


def test_prometheus_staleness_is_missing_and_infinity_is_rejected():
    values = [sample("r1", 0, value, format="prometheus-kafka-adapter") for value in ("NaN", "+Inf", "1.5e+03")]
    found, rejected = read("prometheus-kafka-adapter", "out_total", *values)
    assert ([value for *_, value in found], rejected) == ([1500], ["infinite"])


def test_otlp_attributes_on_two_levels_gauges_and_empty_points():
    def attributes(**values):
        return [{"key": key, "value": {"intValue": value}} for key, value in values.items()]

    points = [
        {"attributes": attributes(slot="2"), "timeUnixNano": START * 10**9, "asDouble": 0.5},
        {"timeUnixNano": str(START * 10**9), "asInt": 3},
        {"timeUnixNano": str(START * 10**9), "asInt": "0", "flags": 1},
        {"timeUnixNano": str(START * 10**9), "asDouble": "NaN"},
    ]
    scopes = [{"metrics": [{"name": "load", "gauge": {"dataPoints": points}}]}]
    group = {"resource": {"attributes": attributes(slot=1, rack=9)}, "scopeMetrics": scopes}
    found, _ = read("otlp-json", "load", json.dumps({"resourceMetrics": [group]}))
    assert found == [({"slot": "2", "rack": "9"}, START, 0.5), ({"slot": "1", "rack": "9"}, START, 3)]


@pytest.mark.parametrize("format", ["otlp-json", "otlp-proto"])
def test_otlp_deltas_become_rates_whatever_the_kind(format):
    otlp, config = FORMATS[format][0], stream_config(**settings(format), kind="counter")
    mapping = Mapping(config, decoder_for(config), Slots(ring(3)), UnknownNames())
    records = records_of(otlp("r1", "e0", START, 50, temporality=1, since=START - 10), otlp("r2", "e0", START, 50))
    samples, _, _ = mapping.samples(read_points(mapping.decoder, records), 10)
    assert samples[["value", "counter"]].tolist() == [(5, 0), (50, 1)]


def test_where_rename_unknown_names_and_missing_tags():
    unknown = UnknownNames()
    config = stream_config(**settings(), where={"ifName": "e0"}, rename={"10.0.0.2": "r2"})
    mapping = Mapping(config, decoder_for(config), Slots(ring(3)), unknown)
    untagged = json.dumps({"name": "port", "tags": {"ifName": "e0"}, "fields": {"out": 1}, "timestamp": START})
    records = records_of(sample("10.0.0.2", 0, 1), sample("r1", 0, 1, port="e1"), sample("r9", 0, 1), untagged)
    samples, _, [rejection] = mapping.samples(read_points(mapping.decoder, records), 10)
    assert samples["slot"].tolist() == [2]
    assert list(unknown.names) == ["r9"]
    assert (rejection.reason, rejection.record) == ("missing_tag", records[3])


@pytest.mark.parametrize(
    ("template", "tag", "name"),
    [
        ("{t|host}", "r1.example.net:57400", "r1.example.net"),
        ("{t|host}", "[2001:db8::1]:57400", "2001:db8::1"),
        ("{t|host}", "2001:db8::1", "2001:db8::1"),
        ("{t|short|lower}", "R1.example.net:9100", "r1"),
        ("{t|short}", "10.0.0.1:161", "10.0.0.1"),
        ("site-{t}", "{t}", "site-{t}"),
    ],
)
def test_templates(template, tag, name):
    assert Template(template).fill({"t": tag}) == name
