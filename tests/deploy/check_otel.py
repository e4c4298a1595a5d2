"""The manual's OpenTelemetry example, with a real Collector. That is slow to build, so `make check-otel` runs this."""

import re
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from support.daemons import TOPOWATCH, Daemon, write_config
from support.manual import blocks
from support.requires import require
from support.waiting import wait_for


def documented(containing):
    [block] = (it for it in blocks("connect/kafka.md", "yaml") if containing in it)
    return yaml.safe_load(block)


def sent_on_loopback():
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


@pytest.mark.parametrize("format", ["otlp-proto", "otlp-json"])
def test_the_daemon_reads_this_hosts_own_counters(format, broker, tmp_path):
    topic, collector, before = broker.new_topic(), documented("receivers:"), sent_on_loopback()
    collector["receivers"]["host_metrics"]["collection_interval"] = "1s"
    collector["processors"]["resource_detection"]["system"] = {"hostname_sources": ["os"]}  # asks no name server
    collector["exporters"]["kafka"]["brokers"] = [broker.address]
    collector["exporters"]["kafka"]["metrics"] |= {"topic": topic, "encoding": format.replace("-", "_")}
    (tmp_path / "collector.yaml").write_text(yaml.safe_dump(collector))
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\nams,lo,fra,e1\nfra,e2,par,e1\n")
    streams = documented("format: otlp-proto")["streams"]
    streams["fabric"] |= {"topic": topic, "format": format, "period": "1s", "lateness": "2s"}
    streams["fabric"] |= {"rename": {socket.gethostname(): "ams"}, "where": {"device": "lo"}}
    config = write_config(tmp_path, [], broker.address, streams=streams)

    command = [require("otelcol", how="make check-otel"), "--config", "collector.yaml"]
    with Daemon(config) as daemon, subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            wait_for(lambda: daemon.metric("snapshots_total").get("fabric", 0) >= 5, "the first ticks", 120)
        finally:
            process.kill()
        assert re.findall(r"^topowatch_rejected_total.* [1-9]", daemon.get("/metrics"), re.M) == []

    said = subprocess.check_output([*TOPOWATCH, "check", config, "--sample", "3"], text=True)
    assert before <= int(re.search(r"'ams:lo', out counter at (\d+)", said)[1]) <= sent_on_loopback()
