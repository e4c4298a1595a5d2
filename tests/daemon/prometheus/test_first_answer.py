"""From an operator's own data to a first answer: `init`, then a backtest and a drill."""

import json
import re
import shlex
import time
from contextlib import chdir
from pathlib import Path

import networkx as nx
import pytest
import yaml
from click.testing import CliRunner
from kafka import KafkaProducer
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from support.collectors import FORMATS
from support.daemons import Daemon
from support.stores import if_mib, prometheus_with
from support.waiting import free_port, wait_for
from topowatchd.cli import main
from topowatchd.simulation import Fault, PortSimulator, cables_for
from topowatchd.simulation.files import write_cables

CABLES = cables_for(nx.relabel_nodes(nx.cycle_graph(4), "r{}".format))


def topowatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "300"})


def test_the_readme_s_three_commands_diagnose_a_cut_in_nine_days_of_counters(tmp_path):
    ticks, start = 9 * 1440, (time.time() // 60 - 9 * 1440 - 90) * 60
    polls = PortSimulator(CABLES, [Fault("cut", ("r1", "r2"), ticks - 2000, ticks - 1960)], period=60).polls(ticks)
    series = if_mib(((*poll[:3], {role: poll[3][role] for role in ("in", "out")}) for poll in polls), start, 60)
    series['node_network_transmit_bytes_total{job="node",instance="db1:9100",device="eth0"}'] = [
        (start + 60 * ticks - 60, 1)
    ]
    write_cables(tmp_path / "cables.csv", CABLES)
    readme = (Path(__file__).parents[3] / "README.md").read_text()
    init, replay, run = (
        shlex.split(it, comments=True)[1:]
        for it in re.search(r"```sh\n(topowatch init.*?)\n```", readme, re.S)[1].splitlines()
    )
    with prometheus_with(tmp_path / "store", series) as store, chdir(tmp_path):
        said = topowatch(*(store.url if word.startswith("http") else word for word in init)).stdout
        assert "10 of 10 cabled ports got a value" in said and "silent loss" in said
        assert shlex.split(said.splitlines()[-1])[1:] == replay
        answer = topowatch(*replay).stdout
        assert re.search(r"down +r(1–r2|2–r1) is down", answer) and "Alarms raised: 1." in answer
        assert "Cut link: 20 of 20 diagnosed" in answer

        written = Path(run[1]).read_text()
        assert "exists" in topowatch(*init).stderr and Path(run[1]).read_text() == written
        Path(run[1]).write_text(written + f"listen: 127.0.0.1:{free_port()}\n")
        with Daemon(tmp_path / run[1]) as daemon:
            wait_for(lambda: '"down"' in daemon.get("/api/alarms"), "the daemon to find it too", 120)


def send(broker, records):
    topic, producer = broker.new_topic(2), KafkaProducer(bootstrap_servers=broker.address, linger_ms=100)
    for record in records:
        producer.send(topic, record if isinstance(record, bytes) else record.encode())
    producer.close(60)
    return topic


@pytest.mark.parametrize("format", FORMATS)
def test_init_on_a_topic_of_each_format(broker, tmp_path, format):
    write, metric = FORMATS[format][:2]
    start = (time.time() // 30 - 100) * 30
    polls = PortSimulator(CABLES, [Fault("cut", ("r1", "r2"), 50, 70)], period=30).polls(90)
    records = [write(router, port, start + 30 * row, readings["out"]) for row, router, port, readings in polls]
    if metric in ("out", "out_total"):
        records = [_with_a_usual_name(format, record, metric) for record in records]
    write_cables(tmp_path / "cables.csv", CABLES)
    with chdir(tmp_path):
        said = topowatch(
            "init", "--brokers", broker.address, "--topic", send(broker, records), "--topology", "cables.csv"
        )
        assert "10 of 10 cabled ports got a value" in said.stdout, said.stderr
        stream = yaml.safe_load(Path("topowatch.yaml").read_text())["streams"]["network"]
        assert (stream["format"], stream["period"], stream["signal_on"]) == (format, "30s", "links")
        alarms = topowatch("replay", "--config", "topowatch.yaml", "--since", "10d", "--json").stdout.splitlines()
    assert [(it["kind"], sorted(it["at"])) for it in map(json.loads, alarms)] == [("down", ["r1", "r2"])] * 2


def _with_a_usual_name(format, record, metric):
    if format == "otlp-proto":
        message = MetricsData.FromString(record)
        message.resource_metrics[0].scope_metrics[0].metrics[0].name = "ifHCOutOctets"
        return message.SerializeToString()
    return re.sub(rf"\b{metric}\b", "ifHCOutOctets", record)


def test_init_on_snapshots_takes_the_name_of_their_key(broker, tmp_path):
    topic, producer = broker.new_topic(), KafkaProducer(bootstrap_servers=broker.address)
    for tick in range(9):
        producer.send(
            topic, json.dumps({"time": 1_800_000_000 + 15 * tick, "values": {"r0": 1}}).encode(), key=b"core: 1"
        )
    producer.close(60)
    write_cables(tmp_path / "cables.csv", CABLES)
    topowatch(
        "init",
        "--brokers",
        broker.address,
        "--topic",
        topic,
        "--topology",
        tmp_path / "cables.csv",
        "--output",
        tmp_path / "c.yaml",
    )
    expected = {"topic": topic, "topology": "cables.csv", "period": "15s", "signal_on": "nodes"}
    assert yaml.safe_load((tmp_path / "c.yaml").read_text())["streams"] == {"core: 1": expected}


def test_when_init_cannot_tell_it_lists_what_it_saw_and_the_option_to_give(history, prometheus, tmp_path):
    (tmp_path / "other.csv").write_text(
        (history.directory / "cables.csv").read_text().replace("r0", "hub").replace(",r", ",x").replace("\nr", "\nx")
    )
    options = [
        "init",
        "--prometheus",
        prometheus.url,
        "--topology",
        tmp_path / "other.csv",
        "--output",
        tmp_path / "c.yaml",
    ]
    refused = topowatch(*options)
    assert (refused.exit_code, (tmp_path / "c.yaml").exists()) == (2, False)
    assert all(text in refused.stderr for text in ("'ifHCOutOctets'", "Label 'instance': 'r0.example.net'", "--rename"))
    assert "5 of 20 cabled ports" in topowatch(*options, "--rename", "r0.example.net=hub").stdout


def test_init_finds_the_label_and_the_kind_of_a_signal_on_nodes(history, prometheus, tmp_path):
    options = [
        "--topology",
        history.directory / "cables.csv",
        "--metric",
        "latency_ms",
        "--output",
        tmp_path / "c.yaml",
    ]
    assert "5 of 5 nodes got a value" in topowatch("init", "--prometheus", prometheus.url, *options).stdout
    stream = yaml.safe_load((tmp_path / "c.yaml").read_text())["streams"]["network"]
    assert (stream["node"], stream["kind"], stream["period"]) == ("{site}", "gauge", "1m")
