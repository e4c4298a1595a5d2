"""One recording, as each collector's raw counters scattered over four partitions, against its snapshots."""

import json
import uuid

import numpy as np
import yaml
from click.testing import CliRunner
from kafka import KafkaProducer

from support.collectors import FORMATS, counter_records, settings
from support.daemons import running
from support.streams import PERIOD, START, planted, ring, snapshot
from topowatchd.cli import main
from topowatchd.config import load_config
from topowatchd.sources.kafka import KafkaTransport

NET = ring(10)
SIGNAL = planted(1100, 10, start=800, stop=900)
LAST_CLOSED = START + (len(SIGNAL) - 5) * PERIOD


def write_config(directory, broker, streams):
    directory.mkdir()
    (directory / "net.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in NET.graph.edges))
    common = {"topology": "net.csv", "period": PERIOD, "false_alarm_every": 10**6}
    document = {
        "kafka": {"brokers": [broker.address], "group": uuid.uuid4().hex, "alarm_topic": broker.new_topic()},
        "streams": {name: common | keys for name, keys in streams.items()},
    }
    (directory / "config.yaml").write_text(yaml.safe_dump(document))
    return directory / "config.yaml"


def alarms_of(config_file, broker):
    """By stream, once the daemon has closed the recording's last ticks."""
    config = load_config(config_file)

    def has_read(view):
        streams = [owned.stream for owned in view.streams.values() if owned.stream]
        return sum((stream.last_time or 0) >= LAST_CLOSED for stream in streams) == len(config.streams)

    with running(config, KafkaTransport(config.kafka)) as service:
        view = service.until(has_read, "all streams to be read")
    assert not any(any(owned.stream.rejected.values()) for owned in view.streams.values())
    records = [json.loads(record.value) for record in broker.read(config.kafka.alarm_topic)]
    return {name: [record for record in records if record["stream"] == name] for name in config.streams}


def test_counters_give_the_same_alarms_as_snapshots(tmp_path, broker):
    rng = np.random.default_rng(0)
    shared, second, snapshots = broker.new_topic(4), broker.new_topic(4), broker.new_topic(4)
    topics = {format: broker.new_topic(4) for format in FORMATS} | {"telegraf-json": shared}
    producer = KafkaProducer(bootstrap_servers=broker.address, linger_ms=100)
    for format, topic in topics.items():
        first, bits = (0, 32) if format == "gnmic" else (2**64 - 10**9, 64)
        for _, column, record in counter_records(SIGNAL, NET.nodes, format, first, bits):
            producer.send(second if topic == shared and column < 3 else topic, record, partition=int(rng.integers(4)))
        for tick, row in enumerate(SIGNAL):
            producer.send(snapshots, snapshot(tick, row), key=format.encode())
    producer.close(60)

    collectors = {format: {"topic": topic, **settings(format)} for format, topic in topics.items()}
    collectors["telegraf-json"]["topic"] = [shared, second]
    collectors["constant"] = collectors["telegraf-json"] | {"metric": "in", "kind": "gauge"}
    config_file = write_config(tmp_path / "counters", broker, collectors)
    found = alarms_of(config_file, broker)
    expected = alarms_of(
        write_config(tmp_path / "snapshots", broker, {name: {"topic": snapshots} for name in FORMATS}), broker
    )
    assert all(expected.values())
    assert found == expected | {"constant": []}

    sampled = CliRunner().invoke(main, ["check", str(config_file), "--sample", "400"], catch_exceptions=False)
    assert sampled.stdout.count("10 of 10 nodes got a value") == len(collectors)
