import re

import msgspec
import pytest
import yaml
from google.protobuf import json_format
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from support.collectors import FORMATS, settings
from support.manual import blocks
from support.streams import START, Record, stream_config
from topowatchd.config import parse_config
from topowatchd.stream import Stream
from topowatchd.stream.sampling import describe_sample
from topowatchd.text.times import format_duration, parse_duration
from topowatchd.topology import load_topology


@pytest.mark.parametrize(("text", "seconds"), [("100ms", 0.1), ("10s", 10), ("1h30m", 5400), ("7d", 604_800)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
    assert format_duration(seconds) == text


@pytest.mark.parametrize(
    ("written", "period", "ticks"), [(2000, 10, 2000), ("1d", 10, 8640), (None, 10, 60_480), (None, "1h", 2000)]
)
def test_the_budget_is_ticks_or_a_duration(written, period, ticks):
    assert stream_config(false_alarm_every=written, period=period).budget_ticks == ticks


@pytest.mark.parametrize("time", ["2027-01-15T08:00:00Z", "'2027-01-15T09:00:00+01:00'", "2027-01-15 08:00:00", START])
def test_mute_times_and_numbered_nodes_as_yaml_reads_them(time):
    [mute] = stream_config(**yaml.safe_load(f"mute: [{{nodes: [7, ams], from: {time}}}]")).mute
    assert (mute.nodes, mute.start, mute.until) == (("7", "ams"), START, None)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"period": "10 seconds"}, r"not a duration.*\$.period"),
        ({"period": 0}, "at least 1ms"),
        ({"lateness": -1}, "not be negative"),
        ({"topic": []}, "`topic` is empty"),
        ({"forward_to": "t"}, "must not be a topic that the stream reads"),
        ({"mute": [{"nodes": [False]}]}, "put the word in quotes"),
        ({"mute": [{"nodes": ["a"], "from": 9, "until": 5}]}, "must be after"),
        ({"mute": [{"nodes": ["a"], "from": 5, "every": "1w"}]}, "needs `from` and `until`"),
        ({"mute": [{"nodes": ["a"], "from": 5, "until": 99_999, "every": "1d"}]}, "never ends"),
        ({"mute": [{"until": 5}]}, "needs `nodes` or `links`"),
        ({"metric": "rx"}, "needs a collector's `format`"),
        ({"format": "gnmic"}, "needs `metric`, `node`, `kind`"),
        (settings() | {"signal_on": "links"}, "`node` has no meaning"),
        (settings() | {"interface": "{ifName}"}, "`interface` has no meaning"),
        (settings() | {"node": "host"}, "must name a tag in braces"),
        (settings() | {"node": {"host": None}}, "put it in quotes"),
        (settings() | {"node": "{host|upper}"}, "unknown filter"),
    ],
)
def test_mistakes_are_explained(keys, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        stream_config(**keys)


@pytest.fixture
def documented(tmp_path):
    """The streams on a page, with the topology files that the manual shows."""
    edges, lldp = blocks("connect/topologies.md", "csv")
    (tmp_path / "backbone.csv").write_text(edges)
    (tmp_path / "lldp.csv").write_text(lldp)

    def documented(page):
        for block in blocks(page, "yaml"):
            if block.startswith("streams:"):
                streams = parse_config(
                    {"kafka": {"brokers": ["127.0.0.1:1"]}, **yaml.safe_load(block)}, tmp_path
                ).streams
                for name, config in streams.items():
                    yield Stream(name, config, load_topology(config))

    return documented


def mapped(stream, value):
    if stream.config.format == "otlp-proto":
        record = json_format.Parse(value, MetricsData()).SerializeToString()
    else:
        record = value.encode()
    return "\n".join(describe_sample(stream.name, stream.config, stream.topology, [Record("t", 0, 0, None, record)]))


def test_each_collector_s_record_in_the_manual_maps_to_a_node(documented):
    streams = [*documented("connect/kafka.md"), *documented("operate/reliability.md")]
    records = blocks("connect/kafka.md", "text")
    assert {stream.config.format for stream in streams} == {*FORMATS, "snapshot"} - {"otlp-json"}
    for stream, record in zip(streams[: len(FORMATS) - 1], records, strict=True):
        assert re.search(r"-> 'ams(:Ethernet1)?', (out )?counter at 912", mapped(stream, record))


def test_the_manual_s_snapshots_are_accepted(documented):
    stream, *_ = documented("understand/alarms.md")
    for record in blocks("connect/kafka.md", "json"):
        assert "2 of 3 nodes got a value" in mapped(stream, record)
